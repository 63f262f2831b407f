"""PyTorch's features that change what a graph holds."""

import opk
import pytest
import torch
import torch.nn.functional as F
from opk.frontends.torch import aten, decompositions
from torch._functorch import config as autograd_config
from torch._higher_order_ops import scan
from torch.nn.attention.flex_attention import flex_attention
from torch.utils.checkpoint import checkpoint


@pytest.fixture
def operands(randn):
    return lambda: [
        randn(4, 8, requires_grad=True),
        (randn(8, 8) / 3).requires_grad_(),
    ]


def layer(x, w):
    return F.gelu(F.layer_norm(x, (8,)) @ w).softmax(-1)


@pytest.mark.parametrize("is_inside", [False, True])
def test_autocast(is_inside, compile, operands, device):
    def f(x, w):
        h = F.gelu(x @ w) * 3
        return h, F.mse_loss(h, x)

    def inside(x, w):
        with torch.autocast(device, dtype):
            return f(x, w)

    def step(function):
        with torch.autocast(device, dtype, enabled=not is_inside):
            h, loss = function(*given)
        # The gradients have passed through the narrow type.
        return h, loss, [x.to(dtype) for x in torch.autograd.grad(loss, given)]

    given, function = operands(), inside if is_inside else f
    # The second type must not find the code of the first in a cache.
    for dtype in (torch.bfloat16, torch.float16):  # noqa: B007
        torch.testing.assert_close(step(compile(function)), step(function))
    assert opk.report().claimed and not opk.report().left


def test_checkpointing(agree, operands):
    def f(x, w):
        for _ in range(2):
            x = checkpoint(layer, x, w, use_reentrant=False)
        return x

    report = agree(f, operands, options={"strict": True})
    # The backward graph runs some of the forward one again.
    assert report.claimed["aten.gelu"] > 2


def test_graph_breaks(agree, operands):
    def f(x, w):
        x = layer(x, w)
        torch._dynamo.graph_break()
        x = x + 1
        return layer(x, w) if x.sum() > 0 else x

    assert agree(f, operands).claimed["aten.gelu"] == 2


@pytest.mark.parametrize("needs_gradient", [False, True])
def test_cond(needs_gradient, agree, randn):
    def f(x, w):
        x = x.tanh()
        return 2 * torch.cond(x.sum() > 0, layer, lambda x, w: x.sin() @ w, (x, w))

    def make(shift):
        return [
            x.requires_grad_(needs_gradient)
            for x in (randn(4, 8) + shift, randn(8, 8) / 3)
        ]

    report = agree(f, lambda: make(3), lambda: make(-3), fullgraph=True)
    assert "cond" not in report.describe_left()
    assert report.claimed["aten.sin"] and report.claimed["aten.gelu"]


def test_while_loop(agree, randn):
    def f(x):
        (y,) = torch.while_loop(
            lambda x: x.sum() < 99, lambda x: (x * 2 + 1,), (x.abs(),)
        )
        return y - x

    assert agree(f, lambda: [randn(4, 8)], fullgraph=True).claimed["aten.mul"]


def test_a_region_that_is_compiled_once(agree, operands):
    block = torch.compiler.nested_compile_region(layer)

    def f(x, w):
        return block(block(x + 1, w), w) * 2

    report = agree(f, operands, fullgraph=True, options={"strict": True})
    assert report.claimed["aten.gelu"]


def test_a_function_with_its_own_gradient(agree, operands):
    class Round(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return x.round()

        @staticmethod
        def backward(context, gradient):
            return gradient.clamp(-1, 1)

    assert agree(lambda x, w: Round.apply(x * 3) @ w, operands).claimed


@torch.library.custom_op("opk_test::accumulate", mutates_args=["total"])
def accumulate(total: torch.Tensor, x: torch.Tensor) -> None:
    total += x


def test_a_custom_op_that_writes(agree, randn):
    def f(total, x):
        before, own = total * 2, x.exp()
        accumulate(total, own)
        accumulate(own, before)
        total.mul_(3)
        return before + total, own + 1

    assert agree(f, lambda: [randn(4, 8), randn(4, 8)], fullgraph=True).claimed


def test_transforms(agree, randn):
    f = torch.vmap(torch.func.grad(lambda x, w: layer(x, w)[0]), (0, None))
    assert agree(f, lambda: [randn(4, 8), randn(8, 8) / 3], fullgraph=True).claimed


def test_inference_mode(compile, randn):
    with torch.inference_mode():
        x, w = randn(4, 8), randn(8, 8)
        expected = layer(x + 1, w)
        result = compile(lambda x, w: layer(x.add_(1), w))(x, w)
    torch.testing.assert_close(result, expected)
    assert opk.report().claimed


@autograd_config.patch(donated_buffer=False)
def test_a_gradient_twice(compile, operands):
    given = operands()
    ours, eagers = compile(layer)(*given)[0, 0], layer(*given)[0, 0]
    for _ in range(2):
        torch.testing.assert_close(
            torch.autograd.grad(ours, given, retain_graph=True),
            torch.autograd.grad(eagers, given, retain_graph=True),
        )
    assert opk.report().claimed


def test_constants(agree, randn, device):
    def f(x):
        short = torch.tensor([1.0, 2.0, 3.0], device=device)
        long = torch.tensor(
            [[0.5 * i + j for j in range(3)] for i in range(9)], device=device
        )
        return x * short + long + torch.tensor(2.5, device=device)

    assert agree(f, lambda: [randn(9, 3)]).claimed


def test_complex_numbers_are_left(agree, randn):
    def f(x, y):
        z = torch.view_as_complex(x * 2) * torch.view_as_complex(y)
        return torch.view_as_real(z + z).exp(), z.conj().imag + 1, z.real * 2

    report = agree(f, lambda: [randn(4, 2) / 3, randn(4, 2) / 3])
    assert report.claimed and report.left


def test_ops_that_are_kept_whole_and_then_left(agree, randn):
    def f(x, w, index):
        y = F.layer_norm(x, x.shape[-1:], w, w)
        return F.gelu(y, approximate="tanh").index_select(1, index)

    def make(n):
        x, w = randn(n, *[1] * 7, 4, requires_grad=True), randn(4, requires_grad=True)
        return x, w, torch.zeros(2, dtype=torch.int64, device=x.device)

    assert agree(f, lambda: make(3), lambda: make(5), dynamic=True).left


@pytest.mark.usefixtures("slow")
def test_windows_and_scatters_that_are_kept_whole_and_then_left(
    agree, randn, device, monkeypatch
):
    for op in decompositions.KEPT_WHOLE:
        monkeypatch.delitem(aten.RULES, str(op))

    def f(x, table, cache, ids):
        y = F.pad(F.pad(x, (1, 2, 2, 1), "reflect"), (1, 0, 0, 1), "replicate")
        cache.index_add_(0, ids, cache.t().clone()[:3])
        rows = F.embedding(ids, table, padding_idx=1)
        return F.unfold(y, 2).unfold(2, 3, 2) * 2, cache.index_copy(0, ids, rows)

    def make():
        x, table = (
            randn(1, 2, 4, 4, requires_grad=True),
            randn(5, 4, requires_grad=True),
        )
        return x, table, randn(4, 4), torch.tensor([3, 1, 0], device=device)

    left = {op for op, _ in agree(f, make).left}
    assert {"aten.col2im", "aten.index_add", "aten.embedding_dense_backward"} <= left


def test_frozen_weights(compile, randn, device):
    nn = torch.nn
    model = nn.Sequential(
        nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.GELU(), nn.LayerNorm(3), nn.Softmax(1)
    )
    model, x = model.to(device).eval(), randn(2, 3, 5, 5)
    with (
        torch.no_grad(),
        torch.backends.cudnn.flags(enabled=True, allow_tf32=False),
        torch._inductor.config.patch(freezing=True),
    ):
        torch.testing.assert_close(compile(model)(x), model(x))
    assert opk.report().claimed


def test_flex_attention(agree, randn):
    def f(q, bias):
        scale = bias.exp()
        y = flex_attention(q * 0.5, q + 1, q, lambda s, b, h, i, j: s.tanh() + scale[h])
        return y + 1

    assert agree(f, lambda: [randn(1, 2, 16, 16), randn(2)], fullgraph=True).claimed


def test_scan(agree, randn):
    def step(total, x):
        total = F.gelu(total + x)
        return total, total * 2

    def f(x):
        return scan(step, x[0].exp(), x)

    assert agree(f, lambda: [randn(4, 8)], fullgraph=True).claimed
