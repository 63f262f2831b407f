"""PyTorch's own samples of each op, through the backend and in eager.

Values, types and strides agree, forward and backward, and opk does the work. Without
`--all`, a seeded part of the entries runs a few samples each, in one of its types.
"""

import functools
import random
from dataclasses import dataclass, field, replace

import opk
import pytest
import torch
import torch.nn.functional as F
from opk.frontends.torch import aten
from torch._prims_common import suggest_memory_format
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.opinfo import core
from torch.testing._internal.opinfo.core import BinaryUfuncInfo, UnaryUfuncInfo
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

FLOATS = """
    abs acos acosh add addcdiv addcmul asin asinh atan atan2 atanh ceil clamp clamp_max
    clamp_min copysign cos cosh div.floor_rounding div.no_rounding_mode
    div.trunc_rounding eq erf erfc exp exp2 expm1 floor floor_divide fmod ge gt hypot
    isinf isnan le lerp log log10 log1p log2 logical_and logical_not logical_or
    logical_xor lt masked_fill maximum minimum mul ne neg pow reciprocal remainder round
    rsqrt sigmoid sign signbit sin sinh sqrt sub tan tanh trunc where F.relu F.silu

    __getitem__ cat clone constant_pad_nd double expand flip full gather index_select
    permute repeat reshape roll select select_scatter slice slice_scatter
    split split_with_sizes squeeze squeeze.multiple tril unbind unsqueeze view
    F.embedding _unsafe_masked_index stack

    unfold unfold_copy F.unfold F.pad.circular F.pad.reflect F.pad.replicate
    F.pad.replicate_negative

    _unsafe_masked_index_put_accumulate index_add index_copy index_fill index_put
    index_reduce.amax index_reduce.amin index_reduce.mean index_reduce.prod put scatter
    scatter_add scatter_reduce.amax scatter_reduce.amin scatter_reduce.mean
    scatter_reduce.prod scatter_reduce.sum take take_along_dim

    F.adaptive_avg_pool1d F.adaptive_avg_pool2d F.adaptive_avg_pool3d
    F.adaptive_max_pool1d F.adaptive_max_pool2d F.adaptive_max_pool3d F.avg_pool1d
    F.avg_pool2d F.avg_pool3d F.max_pool1d F.max_pool2d F.max_pool3d

    _upsample_bilinear2d_aa F.interpolate.area F.interpolate.bicubic
    F.interpolate.bilinear F.interpolate.linear F.interpolate.nearest
    F.interpolate.nearest-exact F.interpolate.trilinear

    amax amin any argmax argmin logsumexp max.reduction_no_dim max.reduction_with_dim
    mean min.reduction_no_dim min.reduction_with_dim prod sum var var_mean
    cumsum std_mean

    log_softmax native_layer_norm softmax F.gelu F.glu F.layer_norm F.rms_norm
    F.batch_norm F.group_norm

    F.binary_cross_entropy F.binary_cross_entropy_with_logits F.cross_entropy
    F.huber_loss F.kl_div F.l1_loss F.mse_loss F.multi_margin_loss F.nll_loss
    F.smooth_l1_loss
"""
# In bf16, the first four have ties, among which any index would do, and the gradients
# of the last two round at other steps once they are traced.
ONLY_F32 = "argsort kthvalue sort topk cumprod F.instance_norm"
INTEGERS = """
    arange bitwise_and bitwise_left_shift bitwise_not bitwise_or bitwise_right_shift
    bitwise_xor
"""
# These run in uint8 too.
BYTES = """
    __getitem__ add amax any argmax bitwise_left_shift bitwise_not bitwise_right_shift
    cat clamp constant_pad_nd cumsum div.floor_rounding div.no_rounding_mode double eq
    flip full gather index_put lt max.reduction_with_dim maximum mul neg pow remainder
    scatter scatter_add scatter_reduce.amax sign sub sum unfold where F.max_pool2d
"""

SEEDED_SHARE = 0.35
SEEDED_SAMPLES = 3
SAMPLES_IN_A_GRAPH = 24
# The max pools have up to 1,440, of which even `--all` takes a seeded part.
MOST_SAMPLES = 240

INFOS = {info.full_name.replace("nn.functional.", "F."): info for info in op_db}
ops = torch.ops


@dataclass(frozen=True)
class Entry:
    samples: str
    """The name of the op whose samples it takes."""
    function: object = None
    """What it calls on them, if not that op."""
    dtypes: tuple = (torch.float32, torch.bfloat16)
    has_gradient: bool = True
    is_dynamic: bool = False
    options: dict = field(default_factory=dict)


def flip_sign_bit(x):
    if x.dtype == torch.bfloat16:
        return x.view(torch.float16).neg().view(x.dtype)
    integer = torch.int32 if x.dtype == torch.float32 else torch.int64
    return (x.view(integer) ^ torch.iinfo(integer).min).view(x.dtype)


def copy_into_part(x, y):
    result = x.expand(2, *torch.broadcast_shapes(x.shape, y.shape)).clone()
    result[1] = y
    return result


def fold_again(x, *window):
    return F.fold(F.unfold(x, *window).flip(-1), x.shape[-2:], *window)


def multiply_and_add(x, dim, index, source):
    doubled = x.scatter(dim, index, 2, reduce="multiply")
    return doubled.scatter(dim, index, source, reduce="add")


def pool_large_windows(x, *_, **__):
    """Inductor leaves a max pool as it is, if a window has over 25 elements."""
    return F.max_pool2d(x, 6, 2, 1, return_indices=True)


ENTRIES = {
    **{name: Entry(name) for name in FLOATS.split()},
    **{
        name: Entry(name, dtypes=(torch.int32, torch.int64))
        for name in INTEGERS.split()
    },
    **{name: Entry(name, dtypes=(torch.float32,)) for name in ONLY_F32.split()},
    # No sample of PyTorch's reaches the rules that these do.
    "addcmul.whole": Entry("addcmul", options={"emulate_precision_casts": True}),
    "copy": Entry("mul", copy_into_part, has_gradient=False),
    "copy_": Entry("abs", lambda x: x.mul_(3).neg(), has_gradient=False),
    "fold": Entry("F.unfold", fold_again),
    "fma": Entry(
        "addcmul", lambda *xs, value=1: ops.prims.fma(*xs), has_gradient=False
    ),
    "max_pool2d.large": Entry("F.avg_pool2d", pool_large_windows),
    "prepare_softmax_online": Entry(
        "F.glu", lambda *xs: ops.prims.prepare_softmax_online(*xs), has_gradient=False
    ),
    "scalar_tensor": Entry(
        "abs",
        lambda x: x + torch.scalar_tensor(x.numel(), dtype=x.dtype, device=x.device),
        is_dynamic=True,
    ),
    "scatter.reduce": Entry("scatter_add", multiply_and_add, has_gradient=False),
    "true_divide": Entry("div.no_rounding_mode", ops.aten.true_divide.Tensor),
    "upsample_bicubic2d_aa": Entry(
        "_upsample_bilinear2d_aa", ops.aten._upsample_bicubic2d_aa
    ),
    "view.dtype": Entry("abs", flip_sign_bit, has_gradient=False),
}
for _name in BYTES.split():
    _entry = ENTRIES[_name]
    ENTRIES[_name] = replace(_entry, dtypes=(*_entry.dtypes, torch.uint8))


@dataclass(eq=False)
class Call:
    function: object
    arguments: tuple
    keywords: dict

    @property
    def tensors(self):
        return tensors_in((self.arguments, self.keywords))

    def run(self, tensors):
        """Takes as many tensors from an iterator as it has, in place of its own."""
        arguments, keywords = tree_map_only(
            torch.Tensor, lambda _: next(tensors), (self.arguments, self.keywords)
        )
        results = tensors_in(self.function(*arguments, **keywords))
        # A view is no work until something reads it.
        return [torch.neg(x) if x._is_view() else x for x in results]

    def __str__(self):
        def describe(x):
            return f"{x.dtype}{list(x.shape)} with strides {x.stride()}"

        operands = self.arguments, self.keywords
        return str(tree_map_only(torch.Tensor, describe, operands))


def tensors_in(tree):
    return [x for x in tree_leaves(tree) if isinstance(x, torch.Tensor)]


def copy_of(x):
    """Unlike `clone`, this keeps any strides."""
    copy = (
        x.detach()
        .new_empty(0)
        .set_(x.untyped_storage().clone(), x.storage_offset(), x.shape, x.stride())
    )
    return copy.requires_grad_(x.requires_grad)


def list_calls_with_numbers(info, call):
    """A binary op's samples have only tensors, and ATen has overloads for numbers."""
    x, y = (each.detach() for each in call.arguments)
    first, second = x.flatten()[0].item(), y.flatten()[0].item()
    packet = getattr(ops.aten, info.name)
    for op in (getattr(packet, name) for name in packet.overloads()):
        if aten.has_rule(op):
            kinds = [str(each.type) for each in op._schema.arguments]
            takes_mode = "Optional[str]" in kinds
            if takes_mode == ("rounding_mode" in call.keywords):
                if kinds[:2] == ["Tensor", "number"]:
                    yield Call(op, (call.arguments[0], second), call.keywords)
                elif kinds[:2] == ["number", "Tensor"]:
                    yield Call(op, (first, y), call.keywords)


def list_special_samples(info, dtype, device):
    """Zeros, infinities, NaN, and small and large values."""
    if not isinstance(info, UnaryUfuncInfo | BinaryUfuncInfo):
        return
    arity = "unary" if isinstance(info, UnaryUfuncInfo) else "binary"
    kinds = ["small"] + ["large"] * (dtype.itemsize > 1)
    for kind in kinds + ["extremal"] * dtype.is_floating_point:
        generate = getattr(core, f"generate_elementwise_{arity}_{kind}_value_tensors")
        yield from generate(info, device=device, dtype=dtype, requires_grad=False)


def is_declined(name, call):
    """opk has no size that a mask decides, and no empty norm."""
    if name in ("__getitem__", "index_put"):
        return any(x.element_size() == 1 for x in tensors_in(call.arguments[1]))
    return name.endswith("layer_norm") and 0 in call.arguments[1]


def cannot_be_traced(name, call):
    """PyTorch fails to make one graph of these, whatever the backend."""
    if name == "index_fill":
        return isinstance(call.arguments[3], torch.Tensor)
    if name == "index_reduce.mean":
        return call.arguments[0].shape == (1,) and call.arguments[0].stride() != (1,)
    return name in ("put", "take") and call.arguments[1].ndim == 0


def list_calls(name, dtype, device):
    entry = ENTRIES[name]
    info = INFOS[entry.samples]
    has_gradient = entry.has_gradient and dtype.is_floating_point
    has_gradient &= dtype in info.supported_backward_dtypes(device)
    samples = list(info.sample_inputs(device, dtype, requires_grad=has_gradient))
    samples += [sample.noncontiguous() for sample in samples[::3]]
    if not entry.function:
        samples += list_special_samples(info, dtype, device)
    calls = [
        Call(entry.function or info.op, (sample.input, *sample.args), sample.kwargs)
        for sample in samples
    ]
    if isinstance(info, BinaryUfuncInfo) and not entry.function:
        calls += list_calls_with_numbers(info, calls[3])
    if (name, dtype, device) == ("softmax", torch.bfloat16, "cpu"):
        # Eager rounds twice along an outer axis, and the gradient magnifies that.
        for x, axis in (call.arguments for call in calls):
            x.requires_grad_(axis in (-1, x.ndim - 1))
    return [x for x in calls if not (is_declined(name, x) or cannot_be_traced(name, x))]


class Dispatched(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.ops = set()

    def __torch_dispatch__(self, op, types, arguments=(), keywords=None):
        self.ops.add(op)
        return op(*arguments, **(keywords or {}))


def choose(calls, seed):
    """Gives a few calls, with one for each set of ATen ops that eager runs."""
    shuffled = random.Random(seed).sample(calls, len(calls))
    # Inductor removes much of the work on a tensor with one element, or none.
    shuffled.sort(key=lambda call: any(x.numel() < 2 for x in call.tensors[:1]))
    kinds = {}
    for call in shuffled:
        copies = list(map(copy_of, call.tensors))
        with Dispatched() as seen:
            call.run(iter(copies))
        kinds.setdefault((frozenset(seen.ops), len(call.tensors)), call)
    rest = [x for x in shuffled if x not in kinds.values()]
    return [*kinds.values(), *rest[: max(SEEDED_SAMPLES - len(kinds), 0)]]


def differentiate(results, inputs):
    """Gives the gradient of each input, for seeded gradients of the results."""
    results = [x for x in tensors_in(results) if x.requires_grad]
    seeded = torch.Generator().manual_seed(0)
    # Sums of a few quarters are exact, so their order does not matter even in bf16.
    # Any backend would copy a gradient of another layout.
    weights = [
        (torch.randint(-8, 9, x.shape, generator=seeded) / 4).to(
            x, memory_format=suggest_memory_format(x)
        )
        for x in results
    ]
    wanted = [x for x in inputs if x.requires_grad]
    found = iter(
        torch.autograd.grad(results, wanted, weights, materialize_grads=True)
        if results
        else ()
    )
    return [next(found, None) if x.requires_grad else None for x in inputs]


def evaluate(function, calls, convert=lambda x: x, stored_as=None):
    """Gives for each call its results, its inputs afterwards, and their gradients.

    With `stored_as`, the backward pass reads results that are rounded to that type.
    """
    inputs = [
        convert(copy_of(x).detach()).requires_grad_(x.requires_grad)
        for call in calls
        for x in call.tensors
    ]
    results = function(*inputs)
    for x in tensors_in(results):
        if stored_as and x.grad_fn:
            x.data.copy_(x.to(stored_as))
    pairs = zip(inputs, differentiate(results, inputs), strict=True)
    return [
        tensors_in([own, [next(pairs) for _ in call.tensors]])
        for call, own in zip(calls, results, strict=True)
    ]


def strides(x):
    return [
        step for n, step in zip(x.shape, x.stride(), strict=True) if n > 1 and x.numel()
    ]


def widen(x):
    return x.double() if x.is_floating_point() else x


def compare(actual, eager, *wide):
    """Where eager loses precision, a value between its own and one in f64 is right."""
    assert (actual.dtype, actual.shape) == (eager.dtype, eager.shape)
    expected = eager
    if eager.is_floating_point():
        ends = [x.to(eager.dtype) for x in (eager, *wide)]
        nearest = actual.clamp(
            functools.reduce(torch.fmin, ends), functools.reduce(torch.fmax, ends)
        )
        expected = torch.where(actual.isnan(), eager, nearest)
    torch.testing.assert_close(actual, expected, equal_nan=True)
    assert strides(actual) == strides(eager)


def check_graph(calls, entry, dtype, reached):
    """Compiles the calls as one function, and gives what disagrees with eager."""

    def run_all(*tensors):
        remaining = iter(tensors)
        return [call.run(remaining) for call in calls]

    def record(graph):
        reached.update(
            str(node.target) for node in graph.nodes if node.users or node.is_impure()
        )

    torch.compiler.reset()
    opaque = torch.compiler.allow_in_graph(run_all)
    compiled = torch.compile(
        lambda *tensors: opaque(*tensors),
        backend="opk",
        fullgraph=True,
        dynamic=entry.is_dynamic,
        options={
            "emulate": True,
            "post_grad_custom_post_pass": record,
            **entry.options,
        },
    )
    outcomes = (
        evaluate(compiled, calls),
        evaluate(run_all, calls),
        evaluate(run_all, calls, widen),
        # A gradient such as logsumexp's magnifies the rounding of the result.
        evaluate(run_all, calls, widen, stored_as=dtype),
    )
    faults = []
    for call, *tensors in zip(calls, *outcomes, strict=True):
        for number, versions in enumerate(zip(*tensors, strict=True)):
            try:
                compare(*versions)
            except AssertionError as error:
                faults.append(f"tensor {number} of {call}: {error}")
    return faults


@functools.cache
def check_entry(name, dtype, device, runs_all):
    """Gives the faults, opk's report, and the ops in the graphs that opk was given."""
    entry = ENTRIES[name]
    calls = list_calls(name, dtype, device)
    if not runs_all:
        calls = choose(calls, name)
    elif len(calls) > MOST_SAMPLES:
        calls = random.Random(name).sample(calls, MOST_SAMPLES)
    faults, reached = [], set()
    opk.report(clear=True)
    for start in range(0, len(calls), SAMPLES_IN_A_GRAPH):
        part = calls[start : start + SAMPLES_IN_A_GRAPH]
        faults += check_graph(part, entry, dtype, reached)
    return faults, opk.report(), reached


def list_cases(runs_all):
    return [
        (name, dtype)
        for name, entry in ENTRIES.items()
        if runs_all or random.Random(f"{name} runs").random() < SEEDED_SHARE
        for dtype in (
            entry.dtypes if runs_all else [random.Random(name).choice(entry.dtypes)]
        )
    ]


def is_in_eager(name, dtype, device):
    return dtype in INFOS[ENTRIES[name].samples].supported_dtypes(device)


def pytest_generate_tests(metafunc):
    if "name" in metafunc.fixturenames:
        cases = list_cases(metafunc.config.getoption("--all"))
        metafunc.parametrize(
            "name, dtype", cases, ids=lambda x: str(x).removeprefix("torch.")
        )


def test_agrees_with_eager(name, dtype, device, pytestconfig):
    if not is_in_eager(name, dtype, device):
        pytest.skip("eager lacks this type on this device")
    faults, report, _ = check_entry(
        name, dtype, device, pytestconfig.getoption("--all")
    )
    assert not faults, "\n".join(faults)
    assert report.claimed
    # On a GPU, a list of indices becomes a tensor of the CPU.
    excused = "only serves", "on several devices"
    left = [why for _, why in report.left if not any(x in why for x in excused)]
    assert not left, report.describe_left()


def test_every_rule_is_reached(device, pytestconfig):
    if not pytestconfig.getoption("--all"):
        pytest.skip("it needs every entry: give --all")
    reached = set()
    for name, dtype in list_cases(runs_all=True):
        if is_in_eager(name, dtype, device):
            reached |= check_entry(name, dtype, device, True)[2]
    # test_random.py has the rules that cannot agree with eager.
    own = {op for op, f in aten.RULES.items() if f.__module__ != aten.random.__name__}
    assert not own - reached, f"no entry reaches {' '.join(sorted(own - reached))}"
