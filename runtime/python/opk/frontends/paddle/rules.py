"""What each Paddle op becomes. A rule's parameters have Paddle's attribute names."""

import math
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from opk import ir
from opk import library as L
from opk.frontends.importer import formulas, shapes
from opk.frontends.importer.folding import constant, folded, only_number
from opk.frontends.importer.formulas import Body
from opk.frontends.importer.model import Rule
from opk.frontends.importer.operands import (
    Integers,
    constants,
    element_type,
    integers,
    number,
)
from opk.ir import DType, Tensor, require

from . import indexing, losses, movement, norms, pooling, quantization, random, resizing

DTYPES = {
    **{dtype.name: dtype.value for dtype in DType},
    "Undefined(ALL_DTYPE)": None,
}


def _full(shape: Integers, value: Tensor | float, dtype: DType) -> Tensor:
    fill = (
        L.astype(value, dtype) if isinstance(value, Tensor) else constant(value, dtype)
    )
    return shapes.full(integers(shape, "shape"), fill)


def _values(*_: Tensor, shape: list[int], dtype: str, values: list[Any]) -> Tensor:
    return constant(np.reshape(values, shape), element_type(dtype))


def _arange(*limits: Tensor, dtype: str) -> Tensor:
    """Paddle converts the bounds to the result's type, and counts the steps in it."""
    type = element_type(dtype)
    start, end, step = (
        number(
            x if type.is_float and only_number(x) is None else L.astype(x, type),
            "length",
        )
        for x in limits
    )
    is_constant = all(isinstance(n, float) for n in (start, end, step))
    if type is ir.float32 and step and is_constant:
        steps = (np.float32(end) - np.float32(start)) / np.float32(step)
        end = start + (math.ceil(steps) - 0.5) * step
    return L.arange(start, end, step, type)


def _number_like(value: Tensor, x: Tensor) -> Tensor:
    """Gives an operand that stands for an attribute, with rank 0 and the type of x."""
    return folded(L.astype(L.reshape(value, []), x.dtype))


def _scale(x: Tensor, scale: Tensor, *, bias: float, bias_after_scale: bool) -> Tensor:
    factor = only_number(scale)
    if not x.dtype.is_float:
        is_whole = factor is not None and factor % 1 == 0 and bias % 1 == 0
        require(is_whole, "scales integers by what may be a fraction")

    def shifted(x: Tensor) -> Tensor:
        """Even a bias of 0 is added to floats, and makes +0 of -0."""
        if bias:
            return L.add(x, constant(bias, x.dtype))
        return formulas.standing_for(x, L.add(x, bias)) if x.dtype.is_float else x

    @L.rounded_once
    def formula(x: Tensor) -> Tensor:
        x = x if bias_after_scale else shifted(x)
        if factor != 1:
            x = L.multiply(x, _number_like(scale, x))
        return shifted(x) if bias_after_scale else x

    return formula(x)


def _add_n(inputs: Sequence[Tensor]) -> Tensor:
    return formulas.total(*(L.require_shape(x, inputs[0].shape) for x in inputs))


def _pow(x: Tensor, *, y: float) -> Tensor:
    """Paddle converts the exponent to the type that it computes in."""
    return formulas.power(x, constant(y, L.compute_type(x.dtype)))


def _clip(x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    low, high = _number_like(low, x), _number_like(high, x)
    is_ordered = only_number(L.less_equal(low, high))
    require(is_ordered is not False, "its min is above its max")
    return L.clip(x, low, high)


def _round(x: Tensor, *, decimals: int = 0) -> Tensor:
    require(decimals == 0, "opk rounds only to whole numbers")
    return L.round(x)


def _floor_divide(x: Tensor, y: Tensor) -> Tensor:
    require(x.dtype.is_integer, f"cannot take elements of type {x.dtype.value}")
    return L.floor_divide(x, y)


@L.rounded_once
def _lerp(x: Tensor, y: Tensor, weight: Tensor) -> Tensor:
    """One formula serves every weight, where `opk.lerp` has two."""
    require(x.dtype.is_float, f"cannot take elements of type {x.dtype.value}")
    return L.add(x, L.multiply(weight, L.subtract(y, x)))


def _equal(x: Tensor, y: Tensor) -> Tensor:
    """To Paddle, two f32 or f64 that are less than 1e-8 apart are equal."""
    if x.dtype not in (ir.float32, ir.float64):
        return L.equal(x, y)
    # The nearest f32 to 1e-8 is below it.
    is_within = L.less_equal if x.dtype is ir.float32 else L.less
    is_near = is_within(L.abs(L.subtract(x, y)), 1e-8)
    return L.logical_or(L.equal(x, y), is_near)


def _relu(x: Tensor) -> Tensor:
    """NaN gives 0."""
    return L.fmax(x, 0) if x.dtype.is_float else L.relu(x)


def _prelu(x: Tensor, alpha: Tensor, *, data_format: str, mode: str) -> Tensor:
    if mode == "all":
        return L.prelu(x, L.reshape(alpha, []))
    if mode == "channel":
        axis = L.normalize_axis(-1 if data_format == "NHWC" else 1, x.ndim)
        return L.prelu(x, L.reshape(alpha, [x.shape[axis]]), axis)
    return L.prelu(x, L.reshape(alpha, x.shape[1:]))


def _reduce(
    reduce: Callable[..., Tensor],
    x: Tensor,
    axis: Integers,
    *,
    keepdim: bool,
    reduce_all: bool = False,
) -> Tensor:
    """No axes means all of them."""
    axes = None if reduce_all or x.ndim == 0 else constants(axis, "axes") or None
    return reduce(x, axes, keepdims=keepdim)


def _sum(x: Tensor, axis: Integers, *, dtype: str | None, keepdim: bool) -> Tensor:
    type = element_type(dtype) if dtype else None
    return _reduce(partial(L.sum, dtype=type), x, axis, keepdim=keepdim)


def _product(x: Tensor, axis: Integers, **options: bool) -> Tensor:
    return _reduce(partial(L.prod, dtype=x.dtype), x, axis, **options)


def _has_elements(x: Tensor) -> Tensor:
    return folded(L.greater(shapes.size_of(x), 0))


def _logsumexp(x: Tensor, axis: Integers, **options: Any) -> Tensor:
    """A row whose greatest element is infinite gives NaN."""
    y = _reduce(L.logsumexp, x, axis, **options)
    return L.where(L.logical_and(L.isinf(y), _has_elements(x)), math.nan, y)


def _p_norm(
    x: Tensor,
    *,
    porder: float,
    axis: int,
    epsilon: float,
    keepdim: bool,
    asvector: bool,
) -> Tensor:
    """Only the gradient uses `epsilon`. Any norm of nothing is 0."""
    y = _reduce(
        partial(L.vector_norm, ord=porder),
        x,
        axis,
        keepdim=keepdim,
        reduce_all=asvector,
    )
    return y if porder >= 0 else L.where(_has_elements(x), y, 0)


def _arg_extreme(
    find: Callable[..., Tensor],
    x: Tensor,
    axis: Tensor,
    *,
    keepdims: bool,
    flatten: bool,
    dtype: str,
) -> Tensor:
    """NaN is passed over."""
    if x.dtype.is_float:
        x = formulas.passing_over(x, L.isnan(x), find)
    index = find(x, None if flatten else movement.one_axis(axis), keepdims=keepdims)
    return L.astype(index, element_type(dtype))


def _cumsum(
    x: Tensor, axis: Tensor, *, flatten: bool, exclusive: bool, reverse: bool
) -> Tensor:
    rows = L.flatten(x) if flatten or not x.ndim else x
    y = L.cumsum(rows, movement.one_axis(axis), exclusive=exclusive, reverse=reverse)
    return y if flatten else L.reshape(y, x.shape)


def _histogram(
    x: Tensor,
    weight: Tensor | None = None,
    *,
    bins: int,
    min: float,
    max: float,
    density: bool = False,
) -> Tensor:
    require(not weight and not density, "opk's histogram has no weights or density")
    if not x.dtype.is_float:
        min, max = math.trunc(min), math.trunc(max)
    require(bins > 0 and min <= max, f"has {bins} bins from {min} to {max}")
    return L.histogram(x, bins, min, max)


def _matrix_rank(
    x: Tensor, tol: Tensor | float, *, use_default_tol: bool, hermitian: bool
) -> Tensor:
    if use_default_tol:
        return L.matrix_rank(x, hermitian=hermitian)
    atol = tol if isinstance(tol, Tensor) else max(tol, 0.0)
    return L.matrix_rank(x, atol=atol, rtol=0.0, hermitian=hermitian)


def _matrix_rank_atol_rtol(
    x: Tensor, atol: Tensor, rtol: Tensor | None, *, hermitian: bool
) -> Tensor:
    relative = only_number(rtol) if rtol else None
    require(relative is not None or not rtol, "its rtol must be one constant")
    return L.matrix_rank(x, atol=atol, rtol=relative, hermitian=hermitian)


_unset: weakref.WeakSet[Tensor] = weakref.WeakSet()


def unset(shape: list[int], value: float, dtype: str) -> Tensor:
    """Stands for a variable that a loop is the first to assign."""
    x = formulas.hidden(constant(value, element_type(dtype)))
    _unset.add(x)
    return x


def _while(first: Tensor, *inits: Tensor, body: Body) -> Sequence[Tensor]:
    """The body gives the next predicate before the carried values."""

    def iteration(_: Tensor, *carried: Tensor) -> list[Tensor]:
        more, *results = body(*carried)
        return [formulas.predicate(more), *results]

    carried = [formulas.predicate(first), *inits]
    if any(x in _unset for x in inits):
        # An iteration that is not part of the loop shows their shapes.
        sample = iteration(*(x if x in _unset else formulas.hidden(x) for x in carried))
        carried = [
            shapes.full(like.shape, constant(0, x.dtype)) if x in _unset else x
            for x, like in zip(carried, sample, strict=True)
        ]
    return L.while_loop(lambda more, *_: more, iteration, carried)[1:]


RULES: dict[str, Rule] = {
    # Lists of tensors
    "builtin.combine": lambda *tensors: [list(tensors)],
    "builtin.split": lambda tensors: tensors,
    # Constants and shapes
    "full": lambda shape, value, dtype: _full(shape, value, element_type(dtype)),
    "full_int_array": lambda value, dtype: constant(value, element_type(dtype)),
    "full_like": lambda x, value, dtype: _full(
        x.shape, value, element_type(dtype or x.dtype.value)
    ),
    "fill": lambda x, value: _full(x.shape, value, x.dtype),
    "full_with_tensor": lambda value, shape, dtype: _full(
        shape, value, element_type(dtype)
    ),
    "assign_value": _values,
    "arange": _arange,
    "eye": lambda rows, columns, dtype: L.eye(
        integers(rows, "shape")[0], integers(columns, "shape")[0], element_type(dtype)
    ),
    "one_hot": lambda x, depth: L.one_hot(x, integers(depth, "depth")[0], ir.float32),
    "shape": lambda x: shapes.shape_of(x, ir.int32),
    "shape64": lambda x: shapes.shape_of(x),
    "numel": shapes.size_of,
    # Copies
    "assign": lambda x: x,
    "assign_out": lambda x, target: x,
    "share_data": lambda x: x,
    # Arithmetic
    "add": L.add,
    "subtract": L.subtract,
    "multiply": L.multiply,
    "divide": L.divide,
    "floor_divide": _floor_divide,
    "remainder": L.remainder,
    "add_n": _add_n,
    "scale": _scale,
    "increment": L.rounded_once(lambda x, value: L.add(x, constant(value, x.dtype))),
    "pow": _pow,
    "elementwise_pow": formulas.power,
    "square": L.square,
    "minimum": L.minimum,
    "maximum": L.maximum,
    "fmin": L.fmin,
    "fmax": L.fmax,
    "clip": _clip,
    "lerp": _lerp,
    "abs": L.abs,
    "floor": L.floor,
    "ceil": L.ceil,
    "round": _round,
    "sqrt": L.sqrt,
    "rsqrt": L.rsqrt,
    "log1p": L.log1p,
    "reciprocal": L.reciprocal,
    **formulas.MATH,
    # Comparisons and logic
    "equal": _equal,
    "not_equal": lambda x, y: L.logical_not(_equal(x, y)),
    "less_than": L.less,
    "less_equal": L.less_equal,
    "greater_than": L.greater,
    "greater_equal": L.greater_equal,
    "isnan": L.isnan,
    "isinf": L.isinf,
    "isfinite": L.isfinite,
    "logical_and": L.logical_and,
    "logical_or": L.logical_or,
    "logical_xor": L.logical_xor,
    "logical_not": L.logical_not,
    "bitwise_and": L.bitwise_and,
    "bitwise_or": L.bitwise_or,
    "bitwise_xor": L.bitwise_xor,
    "bitwise_not": L.bitwise_invert,
    "where": L.where,
    # Activations
    "relu": _relu,
    "leaky_relu": lambda x, negative_slope: L.leaky_relu(x, negative_slope),
    "prelu": _prelu,
    "gelu": L.gelu,
    "sigmoid": L.sigmoid,
    "silu": L.silu,
    "swish": L.silu,
    "relu6": lambda x: L.clip(x, 0, 6),
    "elu": L.elu,
    "celu": L.celu,
    "selu": L.selu,
    "hardtanh": lambda x, t_min, t_max: L.clip(x, t_min, t_max),
    "hardsigmoid": L.hard_sigmoid,
    "hardswish": L.hard_swish,
    "softsign": L.softsign,
    "softmax": L.softmax,
    "log_softmax": L.log_softmax,
    # Reductions
    "sum": _sum,
    "prod": _product,
    "mean": partial(_reduce, L.mean),
    "mean_all": lambda x: L.mean(x),
    "min": partial(_reduce, L.min),
    "max": partial(_reduce, L.max),
    "amin": partial(_reduce, L.min),
    "amax": partial(_reduce, L.max),
    "any": partial(_reduce, L.any),
    "all": partial(_reduce, L.all),
    "logsumexp": _logsumexp,
    "p_norm": _p_norm,
    "frobenius_norm": lambda x, axis, keep_dim, reduce_all: _reduce(
        L.vector_norm, x, axis, keepdim=keep_dim, reduce_all=reduce_all
    ),
    "argmax": partial(_arg_extreme, L.argmax),
    "argmin": partial(_arg_extreme, L.argmin),
    # Scans, counting, selection and matrices
    "cumsum": _cumsum,
    "cumprod": lambda x, dim, exclusive, reverse: L.cumprod(
        x, dim, exclusive=exclusive, reverse=reverse
    ),
    "histogram": _histogram,
    "kthvalue": lambda x, k, axis, keepdim: L.kthvalue(x, k, axis, keepdims=keepdim),
    "inverse": L.inv,
    "matrix_rank": _matrix_rank,
    "matrix_rank_tol": _matrix_rank,
    "matrix_rank_atol_rtol": _matrix_rank_atol_rtol,
    # Control flow
    "if": formulas.conditional,
    "while": _while,
    **indexing.RULES,
    **losses.RULES,
    **movement.RULES,
    **norms.RULES,
    **pooling.RULES,
    **quantization.RULES,
    **random.RULES,
    **resizing.RULES,
}


def rule(op: str) -> Rule | None:
    """The form of an op that works in place has an underscore after its name."""
    return RULES.get(op.removesuffix("_"))
