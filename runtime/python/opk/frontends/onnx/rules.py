"""What each ONNX op becomes.

A rule's parameters have ONNX's names and defaults. The reader supplies the defaults
that are floats, since a decimal here would not be the f32 that ONNX has.
"""

import functools
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from onnx import TensorProto

from opk import ir
from opk import library as L
from opk.frontends.importer import formulas, scalars, shapes, translate
from opk.frontends.importer.folding import constant, folded, only_number
from opk.frontends.importer.formulas import Body
from opk.frontends.importer.model import Constant, Rule
from opk.frontends.importer.operands import (
    Integers,
    bounds,
    constants,
    element_type,
    integers,
    number,
)
from opk.ir import DType, Tensor, require
from opk.ir.extents import product

# opk's name for each element type, or ONNX's where opk has none. ONNX's names are
# NumPy's, but for two.
_SPELLINGS = {"float": "f32", "double": "f64"} | {t.name: t.value for t in DType}
DTYPES: dict[int, str] = {
    code: _SPELLINGS.get(name.lower(), name.lower())
    for name, code in TensorProto.DataType.items()
}


LARGEST_BFLOAT16 = float.fromhex("0x1.fep127")


def dtype_name(code: int) -> str:
    return DTYPES.get(code, str(code))


def _dtype(code: int) -> DType:
    return element_type(dtype_name(code))


def _constant(**attributes: Any) -> Tensor:
    ((key, value),) = attributes.items()
    if key == "value":
        return translate.constant(value)
    require(key.startswith(("value_float", "value_int")), f"opk reads no {key}")
    return constant(value, ir.float32 if "float" in key else ir.int64)


def _constant_of_shape(shape: Tensor, value: Constant | None = None) -> Tensor:
    fill = _constant(value=value) if value else constant(0, ir.float32)
    return shapes.full(integers(shape, "shape"), fill)


def _dropout(
    x: Tensor, ratio: object = None, training: Tensor | None = None, seed: int = 0
) -> list[Tensor]:
    require(not (training and number(training, "mode")), "is in training mode")
    return [x, shapes.full(x.shape, constant(True, ir.bool_))]


def _fold(combine: Callable[[Tensor, Tensor], Tensor]) -> Rule:
    return lambda *inputs: functools.reduce(combine, inputs)


@L.rounded_once
def _mean(*inputs: Tensor) -> Tensor:
    return L.divide(formulas.total(*inputs), len(inputs))


def _clip(x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    """An absent bound is the end of the type, which for a float is finite."""
    if not x.dtype.is_float:
        return L.clip(x, low, high)
    is_numpy = x.dtype is not ir.bfloat16
    largest = float(np.finfo(x.dtype.name).max) if is_numpy else LARGEST_BFLOAT16
    return L.clip(x, low or -largest, high or largest)


def _is_inf(x: Tensor, detect_negative: int = 1, detect_positive: int = 1) -> Tensor:
    # Nothing equals NaN.
    low = -math.inf if detect_negative else math.nan
    high = math.inf if detect_positive else math.nan
    return L.logical_or(L.equal(x, low), L.equal(x, high))


def _gelu(x: Tensor, approximate: str = "none") -> Tensor:
    require(approximate in ("none", "tanh"), f"has no form {approximate!r}")
    return L.gelu(x, approximate == "tanh")


def _reduction(reduce: Callable[..., Tensor]) -> Rule:
    def rule(
        x: Tensor,
        axes: Integers | None = None,
        keepdims: int = 1,
        noop_with_empty_axes: int = 0,
    ) -> Tensor:
        given = _axes(axes) or ([] if noop_with_empty_axes else None)
        return reduce(x, given, keepdims=bool(keepdims))

    return rule


def _sum(x: Tensor, axes: L.Axes, keepdims: bool) -> Tensor:
    return L.sum(x, axes, dtype=x.dtype, keepdims=keepdims)


def _product(x: Tensor, axes: L.Axes, keepdims: bool) -> Tensor:
    return L.prod(x, axes, dtype=x.dtype, keepdims=keepdims)


def _sum_of_magnitudes(x: Tensor, axes: L.Axes, keepdims: bool) -> Tensor:
    return _sum(L.abs(x), axes, keepdims)


@L.rounded_once
def _sum_of_squares(x: Tensor, axes: L.Axes, keepdims: bool) -> Tensor:
    return _sum(L.square(x), axes, keepdims)


@L.rounded_once
def _log_of_sum(x: Tensor, axes: L.Axes, keepdims: bool) -> Tensor:
    return L.log(_sum(x, axes, keepdims))


def _axes(axes: Integers | None) -> list[int] | None:
    """An empty list is as good as none."""
    return constants(axes or [], "axes") or None


def _scan(
    scan: Callable[..., Tensor],
    x: Tensor,
    axis: Tensor,
    exclusive: int = 0,
    reverse: int = 0,
) -> Tensor:
    along = constants(axis, "axis")[0]
    return scan(x, along, exclusive=bool(exclusive), reverse=bool(reverse))


def _arg_extreme(
    find: Callable[..., Tensor],
    x: Tensor,
    axis: int = 0,
    keepdims: int = 1,
    select_last_index: int = 0,
) -> Tensor:
    """The text is silent on NaN. In ONNX Runtime it wins only as the first element."""
    places, numbers = L.positions(x, axis), x
    if x.dtype.is_float:
        is_passed = L.logical_and(L.isnan(x), L.greater(places, 0))
        numbers = formulas.passing_over(x, is_passed, find)
    if not select_last_index:
        return find(numbers, axis, keepdims=bool(keepdims))
    best = (L.max if find is L.argmax else L.min)(numbers, axis, keepdims=True)
    return L.argmax(L.where(L.equal(x, best), places, 0), axis, keepdims=bool(keepdims))


def _flat_softmax(
    softmax: Callable[[Tensor], Tensor], x: Tensor, axis: int = 1
) -> Tensor:
    """Before opset 13, a row is all the axes from `axis` on."""
    rows = L.flatten(x, L.normalize_axis(axis, x.ndim))
    return L.reshape(softmax(rows), x.shape)


def _weight(w: Tensor | None, x: Tensor, axis: int) -> Tensor | None:
    """A norm's weight may have any shape that broadcasts to x."""
    is_row = w and formulas.is_row(w, x, axis, is_one_way=True)
    return formulas.as_row(w, x, axis) if w and is_row else w


def _layer_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    *,
    epsilon: float,
    axis: int = -1,
    stash_type: int = TensorProto.FLOAT,
) -> list[Tensor]:
    axis, epsilon = L.normalize_axis(axis, x.ndim), formulas.shortest(epsilon, x)
    y, mean, variance = L.layer_norm_with_statistics(
        x, _weight(scale, x, axis), _weight(bias, x, axis), epsilon, axis
    )
    return [y] + [
        L.astype(L.expand_dims(z, range(axis, x.ndim)), _dtype(stash_type))
        for z in (mean, L.rsqrt(L.add(variance, epsilon)))
    ]


def _batch_norm(
    x: Tensor,
    *weights: Tensor,
    epsilon: float,
    momentum: float,
    training_mode: int = 0,
) -> Tensor:
    require(not training_mode, "is in training mode")
    scale, bias, mean, variance = weights
    return L.batch_norm(x, mean, variance, scale, bias, epsilon)


def _stashed(x: Tensor, stash_type: int) -> Tensor:
    """`x`, for statistics that are at least as precise as a node asks for."""
    return L.astype(x, ir.float64) if stash_type == TensorProto.DOUBLE else x


def _rms_norm(
    x: Tensor,
    scale: Tensor,
    epsilon: float,
    axis: int = -1,
    stash_type: int = TensorProto.FLOAT,
) -> Tensor:
    """The result has the type of the scale."""
    x = _stashed(L.astype(x, L.promote_types(x.dtype, scale.dtype)), stash_type)
    y = L.rms_norm(x, _weight(scale, x, axis), formulas.shortest(epsilon, x), axis)
    return L.astype(y, scale.dtype)


def _group_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    num_groups: int,
    epsilon: float,
    stash_type: int = TensorProto.FLOAT,
) -> Tensor:
    y = L.group_norm(_stashed(x, stash_type), num_groups, scale, bias, epsilon)
    return L.astype(y, x.dtype)


def _group_norm_by_group(
    x: Tensor, scale: Tensor, bias: Tensor, num_groups: int, epsilon: float
) -> Tensor:
    """Before opset 21, the weights have a value for each group."""
    batch, channels, *rest = x.shape
    rows = L.reshape(x, [batch, num_groups, product([channels // num_groups, *rest])])
    return L.reshape(L.instance_norm(rows, scale, bias, epsilon), x.shape)


def _reshape(x: Tensor, shape: Tensor, allowzero: int = 0) -> Tensor:
    x, sizes = shapes.new_shape(x, shape)
    return L.reshape(x, sizes if allowzero else shapes.copying_zeros(x, sizes))


def _tile(x: Tensor, repeats: Tensor) -> Tensor:
    counts = integers(repeats, "repeats")
    require(len(counts) == x.ndim, f"needs a count for each axis of {x.type}")
    return L.tile(x, counts)


def _flatten(x: Tensor, axis: int = 1) -> Tensor:
    require(abs(axis) <= x.ndim, f"{x.type} has no axis {axis}")
    parts = x.shape[:axis], x.shape[axis:]
    return L.reshape(x, [product(part) for part in parts])


def _slice(
    x: Tensor,
    starts: Tensor,
    ends: Tensor,
    axes: Tensor | None = None,
    steps: Tensor | None = None,
) -> Tensor:
    along = constants(axes, "axes") if axes else range(len(bounds(starts, "bounds")))
    key = shapes.window(x, along, starts, ends, steps)
    # Backwards from before the first element, ONNX takes that one, and Python none.
    for axis, part in key.items():
        if scalars.least(part.step) < 0 and scalars.least(part.start) < -1:
            start = scalars.maximum(part.start, -x.shape[axis])
            key[axis] = slice(start, part.stop, part.step)
    return L.get_slice(x, key)


def _split(
    x: Tensor,
    split: Integers | None = None,
    *,
    axis: int = 0,
    num_outputs: int,
    is_even: bool = False,
) -> list[Tensor]:
    """Since opset 18, the last of the equal parts may be shorter."""
    if split:
        lengths = integers(split, "lengths")
        require(len(lengths) == num_outputs, "needs a length for each of its outputs")
        return L.split(x, lengths, axis)
    extent, others = x.shape[L.normalize_axis(axis, x.ndim)], num_outputs - 1
    length = (extent + others) // num_outputs
    last = length if is_even else extent - length * others
    return L.split(x, [length] * others + [last], axis)


def _pad(
    x: Tensor,
    pads: Tensor,
    value: Tensor | None = None,
    axes: Tensor | None = None,
    mode: str = "constant",
) -> Tensor:
    require(mode == "constant", f"opk has no padding of the mode {mode!r}")
    along = L.normalize_axes(constants(axes, "axes") if axes else None, x.ndim)
    widths, count = integers(pads, "shape"), len(along)
    pairs = dict(
        zip(along, zip(widths[:count], widths[count:], strict=True), strict=True)
    )
    fill = folded(L.reshape(value, [])) if value else 0
    return L.pad(x, [pairs.get(axis, (0, 0)) for axis in range(x.ndim)], value=fill)


def _one_hot(indices: Tensor, depth: Tensor, values: Tensor, axis: int = -1) -> Tensor:
    (count,) = integers(depth, "depth")
    indices = L.astype(indices, ir.int64)
    indices = L.where(L.less(indices, 0), L.add(indices, count), indices)
    is_hot = L.one_hot(indices, count, ir.bool_, allow_out_of_range=True)
    off, on = map(folded, L.split(values, [1, 1]))
    return L.where(L.moveaxis(is_hot, -1, axis), on, off)


def _range(start: Tensor, limit: Tensor, delta: Tensor, stash_type: int = 1) -> Tensor:
    first, end, step = (number(x, "length") for x in (start, limit, delta))
    return L.arange(first, end, step, start.dtype)


def _eye_like(x: Tensor, dtype: int | None = None, k: int = 0) -> Tensor:
    require(x.ndim == 2, f"needs a matrix, not {x.type}")
    rows, columns = x.shape
    return L.eye(rows, columns, _dtype(dtype) if dtype else x.dtype, k)


def _loop(
    limit: Tensor | None, cond: Tensor | None = None, *inits: Tensor, body: Body
) -> Sequence[Tensor]:
    require(limit or cond, "has neither a trip count nor a condition")
    zero, yes = constant(0, ir.int64), constant(True, ir.bool_)
    first = formulas.predicate(cond) if cond else yes
    # In an iteration the condition is true. One that is not part of the loop shows
    # whether it stays so, and the shapes of the scan outputs.
    inner = folded(L.reshape(yes, cond.shape)) if cond else yes
    stays, *sample = body(formulas.hidden(zero), inner, *map(formulas.hidden, inits))
    is_counted = only_number(first) is True and only_number(stays) is True
    require(cond or is_counted, "its body has a condition, but the loop has none")
    scans = []
    for row in sample[len(inits) :]:
        require(
            limit and is_counted,
            "data on the device decides the length of its scan outputs: they need a "
            "trip count, and a condition that is always true",
        )
        iterations = scalars.maximum(number(limit or zero, "trip count"), 0)
        scans.append(shapes.full([iterations, *row.shape], constant(0, row.dtype)))

    def goes_on(i: Tensor, more: Tensor, *carried: Tensor) -> Tensor:
        has_room = L.less(i, L.reshape(limit, [])) if limit else yes
        return has_room if is_counted else L.logical_and(has_room, more)

    def iteration(i: Tensor, more: Tensor, *carried: Tensor) -> list[Tensor]:
        count = len(inits)
        more, *results = body(i, inner, *carried[:count])
        rows = zip(carried[count:], results[count:], strict=True)
        filled = [L.set_slice(scan, {0: i}, row) for scan, row in rows]
        return [L.add(i, 1), formulas.predicate(more), *results[:count], *filled]

    return L.while_loop(goes_on, iteration, [zero, first, *inits, *scans])[2:]


RULES: dict[str, Rule] = {
    # Constants and shapes
    "Constant": _constant,
    "ConstantOfShape": _constant_of_shape,
    "EyeLike": _eye_like,
    "OneHot": _one_hot,
    "Range": _range,
    "Shape": lambda x, start=0, end=None: shapes.shape_of(x, axes=slice(start, end)),
    "Size": shapes.size_of,
    # Copies and casts. The attributes that are ignored concern 8-bit floats.
    "Identity": lambda x: x,
    "Dropout": _dropout,
    "Cast": lambda x, to, saturate=1, round_mode="": L.astype(x, _dtype(to)),
    "CastLike": lambda x, like, saturate=1, round_mode="": L.astype(x, like.dtype),
    # Arithmetic
    "Add": L.add,
    "Sub": L.subtract,
    "Mul": L.multiply,
    "Div": L.divide,
    "Pow": formulas.power,
    "Mod": lambda x, y, fmod=0: (L.fmod if fmod else L.remainder)(x, y),
    "Sum": formulas.total,
    "Min": _fold(L.minimum),
    "Max": _fold(L.maximum),
    "Mean": _mean,
    "Clip": _clip,
    "Neg": L.negative,
    "Abs": L.abs,
    "Sign": L.sign,
    "Floor": L.floor,
    "Ceil": L.ceil,
    "Round": L.round,
    "Sqrt": L.sqrt,
    "Reciprocal": L.reciprocal,
    **{name.capitalize(): function for name, function in formulas.MATH.items()},
    # Comparisons and logic
    "Equal": L.equal,
    "Less": L.less,
    "Greater": L.greater,
    "LessOrEqual": L.less_equal,
    "GreaterOrEqual": L.greater_equal,
    "IsNaN": L.isnan,
    "IsInf": _is_inf,
    "And": L.logical_and,
    "Or": L.logical_or,
    "Xor": L.logical_xor,
    "Not": L.logical_not,
    "BitwiseAnd": L.bitwise_and,
    "BitwiseOr": L.bitwise_or,
    "BitwiseXor": L.bitwise_xor,
    "BitwiseNot": L.bitwise_invert,
    "Where": L.where,
    # Activations and norms
    "Relu": L.relu,
    "LeakyRelu": lambda x, alpha: L.leaky_relu(x, alpha),
    "PRelu": lambda x, slope: L.leaky_relu(x, shapes.stretched(slope, x.shape)),
    "Gelu": _gelu,
    "Sigmoid": L.sigmoid,
    "Softplus": L.softplus,
    "Swish": L.silu,
    "Elu": L.elu,
    "Celu": L.celu,
    "Selu": lambda x, alpha, gamma: L.selu(x, alpha, gamma),
    "HardSigmoid": lambda x, alpha, beta: L.hard_sigmoid(x, alpha, beta),
    "HardSwish": L.hard_swish,
    "Softsign": L.softsign,
    "Mish": L.mish,
    "Softmax": L.softmax,
    "LogSoftmax": L.log_softmax,
    "LayerNormalization": _layer_norm,
    "RMSNormalization": _rms_norm,
    "BatchNormalization": _batch_norm,
    "InstanceNormalization": lambda x, scale, bias, epsilon: L.instance_norm(
        x, scale, bias, epsilon
    ),
    "GroupNormalization": _group_norm,
    # Reductions and scans
    "ReduceSum": _reduction(_sum),
    "ReduceProd": _reduction(_product),
    "ReduceMean": _reduction(L.mean),
    "ReduceMin": _reduction(L.min),
    "ReduceMax": _reduction(L.max),
    "ReduceLogSumExp": _reduction(L.logsumexp),
    "ReduceL1": _reduction(_sum_of_magnitudes),
    "ReduceL2": _reduction(L.vector_norm),
    "ReduceSumSquare": _reduction(_sum_of_squares),
    "ReduceLogSum": _reduction(_log_of_sum),
    "GlobalAveragePool": lambda x: L.mean(x, range(2, x.ndim), keepdims=True),
    "GlobalMaxPool": lambda x: L.max(x, range(2, x.ndim), keepdims=True),
    "ArgMax": partial(_arg_extreme, L.argmax),
    "ArgMin": partial(_arg_extreme, L.argmin),
    "CumSum": partial(_scan, L.cumsum),
    "CumProd": partial(_scan, L.cumprod),
    # Data movement
    "Reshape": _reshape,
    "Flatten": _flatten,
    "Squeeze": lambda x, axes=None: L.squeeze(x, _axes(axes)),
    "Unsqueeze": lambda x, axes: L.expand_dims(x, constants(axes, "axes")),
    "Transpose": lambda x, perm=None: L.permute_dims(x, perm or range(x.ndim)[::-1]),
    "Expand": lambda x, shape: L.expand(x, integers(shape, "shape")),
    "Tile": _tile,
    "Concat": lambda *parts, axis: L.concat(parts, axis),
    "Split": _split,
    "Slice": _slice,
    "Pad": _pad,
    "Gather": lambda x, indices, axis=0: L.take(x, indices, axis),
    "Trilu": lambda x, k=None, upper=1: (L.triu if upper else L.tril)(x, k or 0),
    # Control flow
    "If": lambda cond, then_branch, else_branch: formulas.conditional(
        cond, then_branch, else_branch
    ),
    "Loop": _loop,
}

# The ops whose meaning has changed: the opset that changed it, and the earlier rule.
EARLIER: dict[str, tuple[int, Rule]] = {
    "Softmax": (13, partial(_flat_softmax, L.softmax)),
    "LogSoftmax": (13, partial(_flat_softmax, L.log_softmax)),
    "Split": (18, partial(_split, is_even=True)),
    "GroupNormalization": (21, _group_norm_by_group),
}
