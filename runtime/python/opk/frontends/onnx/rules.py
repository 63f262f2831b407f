"""What each ONNX op becomes. The larger families have modules of their own.

A rule's parameters have ONNX's names and defaults. The reader supplies the defaults
that are floats, since a decimal here would not be the f32 that ONNX has.
"""

import functools
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from opk import ir
from opk import library as L
from opk.frontends.importer import formulas, scalars, shapes, translate
from opk.frontends.importer.folding import constant, folded, only_number
from opk.frontends.importer.formulas import Body
from opk.frontends.importer.model import Constant, Rule
from opk.frontends.importer.operands import (
    Integers,
    constants,
    integers,
    number,
)
from opk.ir import Tensor, require

from . import indexing, movement, norms, pooling, quantization, random, resizing
from .dtypes import element_type


def _constant(**attributes: Any) -> Tensor:
    ((key, value),) = attributes.items()
    if key == "value":
        return translate.constant(value)
    require(key.startswith(("value_float", "value_int")), f"opk reads no {key}")
    return constant(value, ir.float32 if "float" in key else ir.int64)


def _constant_of_shape(shape: Tensor, value: Constant | None = None) -> Tensor:
    fill = _constant(value=value) if value else constant(0, ir.float32)
    return shapes.full(integers(shape, "shape"), fill)


def _fold(combine: Callable[[Tensor, Tensor], Tensor]) -> Rule:
    return lambda *inputs: functools.reduce(combine, inputs)


@L.rounded_once
def _mean(*inputs: Tensor) -> Tensor:
    return L.divide(formulas.total(*inputs), len(inputs))


def _clip(x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    """An absent bound is the end of the type, which for a float is finite."""
    if not x.dtype.is_float:
        return L.clip(x, low, high)
    lowest, highest = ir.finite_range(x.dtype)
    return L.clip(x, low or lowest, high or highest)


def _is_inf(x: Tensor, detect_negative: int = 1, detect_positive: int = 1) -> Tensor:
    # Nothing equals NaN.
    low = -math.inf if detect_negative else math.nan
    high = math.inf if detect_positive else math.nan
    return L.logical_or(L.equal(x, low), L.equal(x, high))


def _bit_shift(x: Tensor, y: Tensor, direction: str) -> Tensor:
    require(direction in ("LEFT", "RIGHT"), f"has no direction {direction!r}")
    return (L.bitwise_left_shift if direction == "LEFT" else L.bitwise_right_shift)(
        x, y
    )


@L.rounded_once
def _shrink(x: Tensor, bias: float, lambd: float) -> Tensor:
    below = L.where(L.less(x, -lambd), L.add(x, bias), 0)
    return L.where(L.greater(x, lambd), L.subtract(x, bias), below)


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
        given = constants(axes or [], "axes") or ([] if noop_with_empty_axes else None)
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


def _hardmax(x: Tensor, axis: int = -1) -> Tensor:
    first = L.argmax(x, axis, keepdims=True)
    return L.astype(L.equal(L.positions(x, axis), first), x.dtype)


def _flat_softmax(
    softmax: Callable[[Tensor], Tensor], x: Tensor, axis: int = 1
) -> Tensor:
    """Before opset 13, a row is all the axes from `axis` on."""
    rows = L.flatten(x, L.normalize_axis(axis, x.ndim))
    return L.reshape(softmax(rows), x.shape)


def _cross_entropy(
    x: Tensor,
    labels: Tensor,
    weight: Tensor | None = None,
    ignore_index: int | None = None,
    reduction: Any = "mean",
) -> list[Tensor]:
    """Gives also the log-probabilities."""
    loss = L.cross_entropy(
        x, labels, weight, ignore_index=ignore_index, reduction=reduction
    )
    return [loss, L.log_softmax(x, 1)]


@L.rounded_once
def _rotary_embedding(
    x: Tensor,
    cos: Tensor,
    sin: Tensor,
    position_ids: Tensor | None = None,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> Tensor:
    """x is [batch, heads, length, size], or [batch, length, heads * size]."""
    require(x.ndim in (3, 4), f"needs rank 3 or 4, not {x.type}")
    require(x.ndim == 4 or num_heads > 0, f"needs num_heads for {x.type}")
    heads = x
    if x.ndim == 3:
        heads = L.reshape(x, [*x.shape[:2], num_heads, x.shape[2] // num_heads])
    outer, half = heads.shape[:3], (rotary_embedding_dim or heads.shape[3]) // 2

    def angles(table: Tensor) -> Tensor:
        rows = L.take(table, position_ids, 0, wraps=False) if position_ids else table
        rows = L.require_shape(rows, [*rows.shape[:2], half])
        return L.broadcast_to(
            L.expand_dims(rows, 1 if x.ndim == 4 else 2), [*outer, half]
        )

    turned, kept = L.split(heads, [2 * half, heads.shape[3] - 2 * half], 3)
    pairs, axis = ([half, 2], 4) if interleaved else ([2, half], 3)
    a, b = L.unstack(L.reshape(turned, [*outer, *pairs]), axis)
    cos, sin = angles(cos), angles(sin)
    real = L.subtract(L.multiply(a, cos), L.multiply(b, sin))
    imaginary = L.add(L.multiply(a, sin), L.multiply(b, cos))
    turned = L.flatten(L.stack([real, imaginary], axis), 3)
    return L.reshape(
        turned if kept.shape[3] == 0 else L.concat([turned, kept], 3), x.shape
    )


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
    return L.eye(rows, columns, element_type(dtype) if dtype else x.dtype, k)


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
    "Identity": lambda x: x,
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
    "BitShift": _bit_shift,
    "Where": L.where,
    # Activations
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
    "ThresholdedRelu": L.rounded_once(
        lambda x, alpha: L.where(L.greater(x, alpha), x, 0)
    ),
    "Shrink": _shrink,
    "Softmax": L.softmax,
    "LogSoftmax": L.log_softmax,
    "Hardmax": _hardmax,
    "RotaryEmbedding": _rotary_embedding,
    # Losses
    "NegativeLogLikelihoodLoss": partial(L.nll_loss, ignore_index=None),
    "SoftmaxCrossEntropyLoss": _cross_entropy,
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
    "ArgMax": partial(_arg_extreme, L.argmax),
    "ArgMin": partial(_arg_extreme, L.argmin),
    "CumSum": partial(_scan, L.cumsum),
    "CumProd": partial(_scan, L.cumprod),
    # Control flow
    "If": lambda cond, then_branch, else_branch: formulas.conditional(
        cond, then_branch, else_branch
    ),
    "Loop": _loop,
    **indexing.RULES,
    **movement.RULES,
    **norms.RULES,
    **pooling.RULES,
    **quantization.RULES,
    **random.RULES,
    **resizing.RULES,
}

# The ops whose meaning has changed: the opset that changed it, and the earlier rule.
EARLIER: dict[str, tuple[int, Rule]] = {
    "Softmax": (13, partial(_flat_softmax, L.softmax)),
    "LogSoftmax": (13, partial(_flat_softmax, L.log_softmax)),
    "Split": (18, partial(movement.split, is_even=True)),
    "GroupNormalization": (21, norms.group_norm_by_group),
    "Dropout": (12, random.no_dropout),
    "Hardmax": (13, partial(_flat_softmax, _hardmax)),
}

# The ops whose rules hold before opset 11, which changed them: from which opset on.
OLDEST = {"AveragePool": 1, "MaxPool": 1, "Scatter": 9, "Upsample": 9}
