"""Reductions, scans and selection along axes."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from opk import ir
from opk.ir import DType, Integer, Number, Size, Tensor, ops, require
from opk.ir.extents import product

from . import elementwise as e
from .creation import full
from .dtypes import (
    astype,
    compute_type,
    number_type,
    require_arithmetic,
    require_float,
    rounded_once,
    widen,
)
from .manipulation import flatten, reshape
from .shapes import Axes, normalize_axes, normalize_axis


def _reduced(x: Tensor, axes: list[int], keepdims: bool) -> list[Size]:
    if keepdims:
        return [1 if axis in axes else n for axis, n in enumerate(x.shape)]
    return [n for axis, n in enumerate(x.shape) if axis not in axes]


def _reduce(
    builder: Callable[..., Tensor],
    x: Tensor,
    axis: Axes,
    keepdims: bool,
    dtype: DType | None = None,
    **attributes: Any,
) -> Tensor:
    axes = sorted(normalize_axes(axis, x.ndim))
    type = (dtype or x.dtype)[_reduced(x, axes, keepdims)]
    return builder(x, axes=axes, keepdim=keepdims, **attributes, result=type)


def _as_number(x: Tensor) -> Tensor:
    return astype(x, number_type(x.dtype))


def _accumulate(
    builder: Callable[..., Tensor],
    x: Tensor,
    axis: Axes,
    keepdims: bool,
    dtype: DType | None,
) -> Tensor:
    dtype = dtype or (x.dtype if x.dtype.is_float else ir.int64)
    require_arithmetic(dtype)
    if x.dtype.is_half and dtype is ir.float32:
        return _reduce(builder, x, axis, keepdims, dtype)
    return astype(_reduce(builder, _as_number(astype(x, dtype)), axis, keepdims), dtype)


def sum(
    x: Tensor, axis: Axes = None, *, dtype: DType | None = None, keepdims: bool = False
) -> Tensor:
    """Integers and bools give int64, unless `dtype` says otherwise."""
    return _accumulate(ops.reduce_sum, x, axis, keepdims, dtype)


def prod(
    x: Tensor, axis: Axes = None, *, dtype: DType | None = None, keepdims: bool = False
) -> Tensor:
    return _accumulate(ops.reduce_prod, x, axis, keepdims, dtype)


def mean(
    x: Tensor, axis: Axes = None, *, dtype: DType | None = None, keepdims: bool = False
) -> Tensor:
    require((dtype or x.dtype).is_float, f"has no mean of type {dtype or x.dtype}")
    return _accumulate(ops.reduce_mean, x, axis, keepdims, dtype)


def _extreme(
    builder: Callable[..., Tensor], x: Tensor, axis: Axes, keepdims: bool
) -> Tensor:
    if not x.dtype.is_storage:
        return _reduce(builder, x, axis, keepdims)
    y = _reduce(builder, widen(x), axis, keepdims)
    # Over nothing it is an end of the wider range.
    return astype(y, x.dtype, saturate=x.dtype is not ir.float8_e5m2)


def min(x: Tensor, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Over nothing it is the highest value of the type."""
    return _extreme(ops.reduce_min, x, axis, keepdims)


def max(x: Tensor, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Over nothing it is the lowest value of the type."""
    return _extreme(ops.reduce_max, x, axis, keepdims)


def any(x: Tensor, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    x = widen(x) if x.dtype.is_storage else x
    return _reduce(ops.reduce_any, x, axis, keepdims, ir.bool_)


def all(x: Tensor, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    x = widen(x) if x.dtype.is_storage else x
    return _reduce(ops.reduce_all, x, axis, keepdims, ir.bool_)


def count_nonzero(x: Tensor, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    return sum(astype(x, ir.bool_), axis, keepdims=keepdims)


def logsumexp(x: Tensor, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    require_float(x)
    return _reduce(ops.logsumexp, x, axis, keepdims)


def vector_norm(
    x: Tensor, axis: Axes = None, *, keepdims: bool = False, ord: Number = 2
) -> Tensor:
    require_float(x)
    return _reduce(ops.p_norm, x, axis, keepdims, p=ord)


def moments(
    x: Tensor, axis: Axes = None, *, keepdims: bool = False
) -> tuple[Tensor, Tensor]:
    """Gives the mean and the variance, from one read. Those of a half are float32."""
    require_float(x)
    axes = sorted(normalize_axes(axis, x.ndim))
    type = compute_type(x.dtype)[_reduced(x, axes, keepdims)]
    return ops.moments(x, axes=axes, keepdim=keepdims, results=(type, type))


@rounded_once
def var(
    x: Tensor, axis: Axes = None, *, correction: Number = 0, keepdims: bool = False
) -> Tensor:
    """The squared deviations from the mean, over `max(n - correction, 0)`."""
    axes = normalize_axes(axis, x.ndim)
    _, variance = moments(x, axes, keepdims=keepdims)
    if correction == 0:
        return variance
    count = full((), product(x.shape[i] for i in axes), x.dtype)
    degrees = e.maximum(e.subtract(count, correction), 0)
    return e.multiply(variance, e.divide(count, degrees))


@rounded_once
def std(
    x: Tensor, axis: Axes = None, *, correction: Number = 0, keepdims: bool = False
) -> Tensor:
    return e.sqrt(var(x, axis, correction=correction, keepdims=keepdims))


def _find(
    builder: Callable[..., Tensor], x: Tensor, axis: int | None, keepdims: bool
) -> Tensor:
    if axis is None:
        index = _find(builder, flatten(x), 0, False)
        return reshape(index, [1] * x.ndim) if keepdims else index
    axis = normalize_axis(axis, x.ndim)
    require(x.shape[axis] != 0, f"axis {axis} of the shape {x.shape} is empty")
    type = ir.int64[_reduced(x, [axis], keepdims)]
    return builder(_as_number(x), axis=axis, keepdim=keepdims, result=type)


def argmax(x: Tensor, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    return _find(ops.argmax, x, axis, keepdims)


def argmin(x: Tensor, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    return _find(ops.argmin, x, axis, keepdims)


def kthvalue(
    x: Tensor, k: Integer, axis: int = -1, *, keepdims: bool = False
) -> tuple[Tensor, Tensor]:
    """Gives the k-th smallest element, counted from 1, and its index."""
    axis = normalize_axis(axis, x.ndim)
    wide = x if x.dtype.is_storage else _as_number(x)
    if isinstance(k, int) and isinstance(n := x.shape[axis], int):
        require(1 <= k <= n, f"an axis of extent {n} has no element number {k}")
    shape = _reduced(x, [axis], keepdims)
    types = wide.dtype[shape], ir.int64[shape]
    values, indices = ops.kthvalue(
        wide, k=k, axis=axis, keepdim=keepdims, results=types
    )
    return astype(values, x.dtype), indices


def _softmax(x: Tensor, axis: int, log: bool) -> Tensor:
    require_float(x)
    y = ops.softmax(x, axis=normalize_axis(axis, x.ndim), log=log, result=x.type)
    # The compiler finds that this is the softmax's own reduction, so it is free.
    total = logsumexp(x, axis, keepdims=True)
    return e.where(e.equal(total, -math.inf), math.nan, y)


def softmax(x: Tensor, axis: int = -1) -> Tensor:
    """A row of -inf gives NaN, as in every framework. `opk.softmax` gives 0."""
    return _softmax(x, axis, log=False)


def log_softmax(x: Tensor, axis: int = -1) -> Tensor:
    return _softmax(x, axis, log=True)


def _scan(
    op: Callable[..., Tensor],
    x: Tensor,
    axis: int,
    *,
    exclusive: bool = False,
    reverse: bool = False,
) -> Tensor:
    """Integers keep their type."""
    require_arithmetic(x.dtype)
    axis, wide = normalize_axis(axis, x.ndim), _as_number(x)
    y = op(wide, axis=axis, exclusive=exclusive, reverse=reverse, result=wide.type)
    return astype(y, x.dtype)


cumsum, cumprod = partial(_scan, ops.cumsum), partial(_scan, ops.cumprod)


def histogram(x: Tensor, bins: Size = 100, min: Number = 0, max: Number = 0) -> Tensor:
    """Gives the counts. Equal bounds stand for the least and the greatest element."""
    type = ir.int64[bins]
    return ops.histogram(_as_number(x), bins=bins, min=min, max=max, result=type)
