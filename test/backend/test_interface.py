"""Options, the report, errors and caches."""

import inspect
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace

import opk
import pytest
import torch
import torch.nn.functional as F
from torch._dynamo.exc import BackendCompilerFailed
from torch._inductor import config
from torch._inductor.codegen import triton
from torch._inductor.custom_graph_pass import CustomGraphPass
from torch._inductor.utils import get_fused_kernel_name
from torch.utils._ordered_set import OrderedSet

aten = torch.ops.aten


def mixed(x):
    return (x @ x).sin().cummax(0).values + 1


def run_python(script, *arguments, **variables):
    command = [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)]
    done = subprocess.run(
        command, env=os.environ | variables, text=True, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_cpu_is_left_to_inductor():
    def f(x):
        return F.gelu(F.layer_norm(x, (8,)))

    x = torch.randn(4, 8)
    torch.testing.assert_close(torch.compile(f, backend="opk")(x), f(x))
    assert not opk.report().claimed
    assert {why for _, why in opk.report().left} == {
        "its tensors are on the device 'cpu'"
    }


@pytest.mark.parametrize(
    "mode", ["default", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs"]
)
def test_modes(mode, randn):
    seen = []

    def look(graph):
        seen.append({key: config.get_config_copy()[key] for key in expected})

    expected, x = torch._inductor.list_mode_options(mode), randn(4, 8)
    with config.patch(post_grad_custom_pre_pass=look):
        result = torch.compile(lambda x: x + 1, backend="opk", mode=mode)(x)
    torch.testing.assert_close(result, x + 1)
    assert seen == [expected]


@pytest.mark.parametrize(
    "options",
    [
        {"memory_planning": True},
        {"allow_buffer_reuse": False},
        {"inplace_buffers": False},
        {"reorder_for_peak_memory": False},
        {"reorder_for_locality": False},
        {"graph_partition": False},
        {"pattern_matcher": False},
        {"nan_asserts": True},
        {"combo_kernels": True},
        {"profiler_mark_wrapper_call": True},
        {"fx_graph_cache": False},
        {"emulate_precision_casts": False},
        {"pdl_trigger": False},
    ],
    ids=str,
)
def test_options(options, agree, randn):
    def f(x, total):
        y = (x.sin() @ x).softmax(-1)
        total += y
        return (y @ x).tanh() @ y.cos()

    before = config.get_config_copy()
    assert agree(f, lambda: [randn(6, 6), randn(6, 6)], options=options).claimed
    assert config.get_config_copy() == before


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"mode": "lite"}, "skips the pass of opk"),
        ({"mode": "fast"}, "Unrecognized mode=fast"),
        ({"options": {"cpp_wrapper": True}}, "cannot run with cpp_wrapper=True"),
        ({"options": {"emulat": True}}, "Unexpected optimization option emulat"),
        ({"options": {"strict": 1}}, "'strict' must be True or False"),
    ],
)
def test_refused_options(keywords, message, randn):
    with pytest.raises(BackendCompilerFailed, match=message):
        torch.compile(mixed, backend="opk", **keywords)(randn(4, 4))


class Replace(CustomGraphPass):
    def __init__(self, op):
        self.op = op

    def __call__(self, graph):
        for node in graph.find_nodes(op="call_function", target=aten.sin.default):
            node.target = self.op

    def uuid(self):
        return str(self.op)


@pytest.mark.parametrize("has_key", [False, True])
@pytest.mark.parametrize("is_global", [False, True])
def test_the_users_pass_runs_first(has_key, is_global, compile, randn):
    x = randn(4)
    for op in (aten.cos.default, aten.tanh.default):
        torch.compiler.reset()
        own = {
            "post_grad_custom_post_pass": Replace(op)
            if has_key
            else Replace(op).__call__
        }
        with config.patch(own if is_global else {}):
            result = compile(lambda x: x.sin(), {} if is_global else own)(x)
        torch.testing.assert_close(result, op(x))
    assert opk.report().claimed == {"aten.cos": 1, "aten.tanh": 1}


def test_a_triton_kernels_name_fits_its_cache_file(compile, randn):
    names = []

    def name_all_as_one_kernel(graph):
        kernel = [
            SimpleNamespace(node=SimpleNamespace(origins=OrderedSet(graph.nodes)))
        ]
        for name in (get_fused_kernel_name, triton.get_fused_kernel_name):
            names.append(f"triton_poi_{name(kernel, 'inductor_node')}_1000")

    def f(x):
        for _ in range(20):
            x = x.sin().cos()
        return x

    compile(f, {"post_grad_custom_post_pass": name_all_as_one_kernel})(randn(4))
    assert len(names[0]) > 150 >= len(names[1])


def test_inductor_is_as_before_afterwards(compile, randn):
    x = randn(4, 4)
    compile(mixed)(x)
    opk.report(clear=True)
    torch.testing.assert_close(torch.compile(mixed)(x), mixed(x))
    assert opk.report() == opk.Report()


def test_strict_names_the_op(compile, randn):
    compile(mixed)(randn(4, 4))
    with pytest.raises(BackendCompilerFailed, match=r"aten\.cummax: opk lacks this op"):
        compile(mixed, {"strict": True})(randn(4, 4))


def test_strict_sees_the_backward_graph(compile, randn):
    y = compile(lambda x: x.diagonal().exp(), {"strict": True})(
        randn(4, 4, requires_grad=True)
    )
    with pytest.raises(BackendCompilerFailed, match=r"aten\.diagonal_scatter"):
        y.sum().backward()


def test_the_report(compile, randn):
    expected = """\
        opk took 2 ops, in 2 regions
             1  aten.sin
             1  aten.add
        Inductor has 1 ops
             1  aten.cummax: opk lacks this op"""
    # The later rounds find the graph in the cache, and its code already imported.
    for _ in range(3):
        compile(mixed)(randn(4, 4))
        assert sorted(str(opk.report(clear=True)).splitlines()) == sorted(
            textwrap.dedent(expected).splitlines()
        )
        torch.compiler.reset()


def test_the_report_counts_equal_graphs(compile, randn):
    compile(lambda x: x.sin())(randn(4))
    compile(lambda x: x.sin())(randn(4))
    assert opk.report().claimed == {"aten.sin": 2}


def test_a_second_process_compiles_nothing(device, tmp_path):
    script = """
        import sys, opk, torch
        from torch._dynamo.utils import counters

        def watch(event, arguments):
            if event == "subprocess.Popen" and "opk-" in str(arguments[0]):
                tools.extend({"--version"}.isdisjoint(arguments[1]) * [arguments[0]])

        tools = []
        sys.addaudithook(watch)
        torch.manual_seed(0)
        x = torch.randn(8, 8, device=sys.argv[1], requires_grad=True)
        f = lambda x: (x @ x).softmax(-1).square().sum()
        torch.compile(f, backend="opk", options={"emulate": True})(x).backward()
        print(len(tools), counters["inductor"]["fxgraph_cache_miss"])
        print(opk.report(), x.grad)
    """
    caches = {
        "OPK_CACHE_DIR": str(tmp_path / "opk"),
        "TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "inductor"),
    }
    cold, warm = (run_python(script, device, **caches).split("\n", 1) for _ in "ab")
    assert "0" not in cold[0].split() and warm[0] == "0 0"
    assert warm[1] == cold[1] and "aten.exp" in warm[1]


def embed(table, ids):
    return F.embedding(ids, table) * 2


def embed_elsewhere(table, ids):
    return F.embedding(ids, table) * 2


def index(table, ids):
    return table[ids] * 2


def gather(table, ids):
    return table.gather(0, ids[:, None])


def select(table, ids):
    return table.index_select(0, ids)


def loss(table, ids):
    return F.cross_entropy(table[:2], ids)


def put(table, ids):
    return table.index_put((ids, ids), table[0, :2])


def add(table, ids):
    return table.index_add(0, ids, table[:2])


def copy(table, ids):
    return table.index_copy(1, ids, table[:, :2])


def scatter(table, ids):
    return table.scatter_add(0, ids[:, None], table)


@pytest.mark.parametrize(
    ("f", "bad"),
    [
        *((f, 5) for f in (embed, embed_elsewhere, index, gather, select, loss)),
        *((f, 5) for f in (put, add, copy, scatter)),
        # As in eager, only `x[i]` counts from the end.
        *((f, -6) for f in (index, put)),
        *((f, -1) for f in (embed, gather, select, loss, add, copy, scatter)),
    ],
)
def test_an_index_out_of_range_gives_the_line(f, bad, compile, randn, device):
    line = inspect.getsourcelines(f)[1] + 1
    compiled, table = compile(f), randn(5, 5)
    with pytest.raises(opk.DataError, match=rf"test_interface\.py\W+{line}\b"):
        compiled(table, torch.tensor([1, bad], device=device))
        opk.check()
    ids = torch.tensor([1, 4], device=device)
    torch.testing.assert_close(compiled(table, ids), f(table, ids))


def test_a_module_gives_the_line_that_calls_it(compile, device):
    table = torch.nn.Embedding(5, 4, device=device)

    def f(ids):
        return table(ids) + 1

    line = inspect.getsourcelines(f)[1] + 1
    with pytest.raises(opk.DataError, match=rf"test_interface\.py\W+{line}\b"):
        compile(f)(torch.tensor([7], device=device))
        opk.check()


def test_importing_opk_does_not_import_torch():
    script = "import sys, opk; opk.report(), opk.compile; print('torch' in sys.modules)"
    assert run_python(script) == "False\n"


@pytest.mark.parametrize(
    "change",
    [
        "del torch._inductor.ir.InputsKernel",
        "del torch._TorchCompileInductorWrapper",
    ],
)
def test_another_pytorch_is_told_the_versions(change):
    script = f"""
        import torch, torch._inductor.compile_fx
        torch.__version__ = "2.99.0"
        {change}
        try:
            torch.compile(lambda x: x + 1, backend="opk")(torch.ones(2))
        except Exception as error:
            print(error)
    """
    assert "supports PyTorch 2.11, and this is 2.99.0" in run_python(script)


def test_the_manual_prints_what_it_says(capsys):
    page = (Path(__file__).parents[2] / "docs/pytorch.md").read_text()
    script = "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    exec(script, {})
    said = re.findall(r"print.*  # (.*)", script)
    assert capsys.readouterr().out.splitlines() == said
