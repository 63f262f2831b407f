"""The launches and bytes of each layer of the benchmark, at full size, with no GPU."""

import re
from concurrent.futures import Future

import pytest
import torch
from model_bench.case import Setup
from model_bench.cases import CASES
from opk import _compiler
from opk.frontends.torch import costs, loading
from torch._subclasses import FakeTensorMode
from torch.utils._pytree import tree_leaves, tree_map

# The most launches in a step, and the most bytes as a multiple of the layer's floor.
LIMITS = {
    "rms_norm": (3, 1.05),
    "add_rms_norm": (3, 1.05),
    "layer_norm": (3, 1.05),
    "swiglu": (2, 1.0),
    "rope": (4, 1.01),
    "cross_entropy": (3, 1.01),
    "softmax": (2, 1.0),
    "bias_gelu": (3, 1.05),
    "group_norm_silu": (9, 1.05),
    # PyTorch saves the mask of the relu, which the floor leaves out.
    "batch_norm_relu": (6, 1.2),
    "rms_norm_int8": (1, 1.01),
    "rms_norm_fp8": (1, 1.01),
    "image_normalise": (1, 1.01),
}


def untouched(x):
    """Takes no memory, since nothing reads or writes it."""
    made = torch.empty_strided(x.shape, x.stride(), dtype=x.dtype)
    return made.requires_grad_(x.requires_grad)


@pytest.fixture
def programs(monkeypatch):
    """Collects each region's text when it is called, and runs nothing."""
    called = []

    def start(source):
        future = Future()
        future.set_result(lambda *_, out: called.append(source.text))
        return future

    monkeypatch.setattr(loading, "start", start)
    return called


@pytest.mark.parametrize("name", LIMITS)
def test_a_layer_moves_little_more_than_its_floor(name, compile, programs):
    with FakeTensorMode():
        workload = CASES[name].build(Setup(small=False))
    arguments = tree_map(untouched, list(workload.calls[0]))
    layer = compile(workload.function, {"strict": True}, dynamic=False)
    results = tree_leaves(layer(*arguments))
    if leaves := [x for x in arguments if x.requires_grad]:
        torch.autograd.grad(results, leaves, [*map(torch.empty_like, results)])

    launches = [n for each in costs.count_launched_bytes(programs) for n in each]
    most_launches, most_bytes = LIMITS[name]
    assert 1 <= len(launches) <= most_launches
    assert 0.95 <= sum(launches) / workload.floor <= most_bytes


def test_a_dynamic_loss_of_shifted_labels_stores_no_logits(compile, programs):
    def loss(logits, labels):
        shifted = torch.nn.functional.pad(labels, (0, 1), value=-100)[:, 1:]
        flat = logits.float().flatten(0, 1)
        return torch.nn.functional.cross_entropy(flat, shifted.flatten())

    logits = torch.empty(4, 512, 32000, dtype=torch.bfloat16)
    labels = torch.empty(4, 512, dtype=torch.int64)
    compile(loss, {"strict": True}, dynamic=True)(logits, labels)

    [program] = programs
    shapes = {"bf16": "4x512x32000xbf16", "i64": "4x512xi64"}
    types = re.findall(r"%arg[.\d]*: (?:tensor<\S*x(\w+)>|i64)", program)
    inputs = [shapes.get(element, "513") for element in types]
    explained = _compiler.dry_run(program, [f"--input={x}" for x in inputs])
    assert int(re.search(r"workspace: (\d+)", explained)[1]) < logits.nbytes / 100


def test_a_dynamic_softmax_between_products_copies_nothing(compile, programs):
    def attend(x, mask):
        return (x @ x.mT + mask).softmax(-1) @ x

    x, mask = torch.empty(8, 12, 256, 64), torch.empty(8, 1, 1, 256)
    torch._dynamo.mark_dynamic(x, [0, 2])
    torch._dynamo.mark_dynamic(mask, [0, 3])
    compile(attend)(x, mask)

    [program] = programs
    inputs = ["--input=12x8x256x256xf32", "--input=8x1x1x256xf32"]
    assert "workspace: 0 bytes" in _compiler.dry_run(program, inputs)
