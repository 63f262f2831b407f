"""PyTorch's tensors: on the emulator, and on a GPU where there is one."""

import runpy
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import opk
import pytest

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
assert_close = torch.testing.assert_close


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def device(request):
    return request.param


@pytest.fixture(scope="module")
def example():
    return runpy.run_path(Path(__file__).parents[2] / "examples/torch_layer_norm.py")


def test_results_are_torchs_own(module, device):
    x = torch.nn.Parameter(torch.randn(3, 8, device=device))
    result = module.add(x[:, 2:7], x[0, :5])
    assert_close(result, x[:, 2:7] + x[0, :5])
    assert type(result) is torch.Tensor
    assert result.is_contiguous()
    assert result.untyped_storage().resizable()


@pytest.mark.parametrize(
    "spelling, dtype",
    [
        ("ui8", torch.uint8),
        ("f8E4M3FN", torch.float8_e4m3fn),
        ("f8E5M2", torch.float8_e5m2),
    ],
)
def test_storage_types(spelling, dtype, device):
    wide, narrow = "tensor<?xf32>", f"tensor<?x{spelling}>"
    casts = opk.compile(f"""
        func.func @f(%x: {wide}, %y: {narrow}) -> ({narrow}, {wide}) {{
          %narrow = opk.cast %x : ({wide}) -> {narrow}
          %wide = opk.cast %y : ({narrow}) -> {wide}
          return %narrow, %wide : {narrow}, {wide}
        }}""")
    x = torch.linspace(0, 255, 1000, device=device)
    y = x.to(dtype)
    narrowed, widened = casts.f(x, y)
    assert narrowed.dtype == dtype
    assert torch.equal(narrowed.view(torch.uint8), y.view(torch.uint8))
    assert torch.equal(widened, y.float())


def test_in_place(module, device):
    x = torch.ones(3, 8, device=device)
    assert module.add(x, torch.ones(8, device=device), out=x) is x
    assert (x == 2).all()


def test_bf16_and_like(module, device):
    x = torch.randn(2, device=device)
    assert_close(module.to_bf16(x), x.bfloat16())
    counted, _ = module.scalars(3, 0, like=x)
    assert_close(counted, torch.arange(3, dtype=torch.int32, device=device))


def test_beside_numpy(module):
    result = module.add(torch.ones(1, 2), np.ones(2, np.float32))
    assert_close(result, torch.full((1, 2), 2.0))


def test_data_errors(module, device):
    x, indices = torch.ones(4, device=device), torch.arange(5000, device=device)
    module.take(x, indices)
    with pytest.raises(opk.DataError, match="at index 4"):
        opk.check()
    assert module.take(x, indices).sum().item() == 4
    with pytest.raises(opk.DataError, match="at index 4"):
        module.sum(x)


def test_a_new_thread(module, device):
    x, out = torch.ones(4, device=device), torch.zeros((), device=device)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(module.sum, x, out=out).result() == 4


def test_the_examples_gradients(example, device):
    shapes = [(2, 5, 48), (48,), (48,)]
    x, w, b = inputs = [
        torch.randn(s, device=device, requires_grad=True) for s in shapes
    ]
    ours = example["layer_norm"](x, w, b)
    theirs = torch.nn.functional.layer_norm(x, [48], w, b)
    dy = torch.randn_like(x)
    assert_close(
        [ours, *torch.autograd.grad(ours, inputs, dy)],
        [theirs, *torch.autograd.grad(theirs, inputs, dy)],
        atol=1e-4,
        rtol=1e-4,
    )


def test_the_example_trains(example, device):
    eager, compiled = (example["train"](device, compiled) for compiled in (False, True))
    assert eager[-1] < eager[0] / 10
    assert compiled == pytest.approx(eager, rel=1e-2)


@needs_gpu
def test_a_side_stream(module):
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.zeros(300_000, device="cuda")
        # Loading a kernel, or a first allocation, may wait for the device.
        assert module.sum(x.add_(0)) == 0
        torch.cuda._sleep(400_000_000)
        total = module.sum(x.add_(1))
        assert not torch.cuda.current_stream().query()
        assert total == 300_000


@needs_gpu
def test_cupy_waits_for_a_call_on_pytorchs_stream(module):
    cupy = pytest.importorskip("cupy", reason="CuPy is not installed")
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
        x, total = torch.ones(8, device="cuda"), cupy.zeros((), "float32")
        # Loading a kernel, or a first allocation, may wait for the device.
        assert module.sum(x.add_(0), out=total).copy().item() == 8
        torch.cuda._sleep(400_000_000)
        module.sum(x.add_(1), out=total)
        assert not torch.cuda.current_stream().query()
        assert total.copy().item() == 16


@needs_gpu
def test_errors_of_two_functions_are_both_raised(module):
    x, indices = torch.ones(4, device="cuda"), torch.tensor([4], device="cuda")
    limit = torch.tensor(100, device="cuda")

    def fail_twice():
        module.take(x, indices)
        module.power_of_two_above(limit, max_turns=3)

    graph, _ = capture(fail_twice)
    graph.replay()
    ops = set()
    for _ in range(2):
        with pytest.raises(opk.DataError) as caught:
            opk.check()
        ops.add(caught.value.op)
    assert ops == {"opk.gather", "opk.while"}


def capture(call):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        return graph, call()


@needs_gpu
def test_a_graph(module):
    x = torch.zeros(300_000, device="cuda")
    graph, total = capture(lambda: module.sum(x))
    for value in (3, 20):
        x.fill_(value)
        graph.replay()
        assert total == 300_000 * value


@needs_gpu
@pytest.mark.parametrize("rows", [1, 300, 9000])
def test_calls_that_overlap_keep_their_order_in_a_graph_or_not(module, rows):
    x, y, z = torch.zeros(3, rows, 1024, device="cuda")
    one = torch.ones(1024, device="cuda")

    def add_200():
        for _ in range(50):
            module.add(x, one, out=y)
            module.add(y, one, out=x)
            z.copy_(x)
            module.add(z, one, out=z)
            torch.add(z, 1, out=x)

    add_200()
    graph, _ = capture(add_200)
    graph.replay()
    assert (x == 400).all()


@needs_gpu
def test_a_loop_in_a_graph(module):
    limit = torch.tensor(0, device="cuda")
    graph, power = capture(lambda: module.power_of_two_above(limit))
    for value, above in [(3, 4), (20, 32)]:
        limit.fill_(value)
        graph.replay()
        assert power == above


@needs_gpu
def test_a_data_error_in_a_graph_of_a_modules_first_call(program):
    module = opk.compile(program.read_text() + "func.func @unused() { return }")
    x, indices = torch.ones(4, device="cuda"), torch.tensor([0, 4], device="cuda")
    graph, taken = capture(lambda: module.take(x, indices))
    for _ in range(2):
        graph.replay()
        with pytest.raises(opk.DataError, match="at index 1"):
            opk.check()
    assert taken.tolist() == [1, 0]
