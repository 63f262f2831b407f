"""Tensors from numbers, host scalars and shapes."""

import math

from numpy.typing import ArrayLike

from opk import ir
from opk.ir import (
    DType,
    Extent,
    Number,
    Scalar,
    Size,
    Tensor,
    extents,
    glue,
    ops,
    require,
)

from .dtypes import astype, number_type
from .shapes import Shape, expand, own_shape

Operand = Tensor | Number
"""A number, or a host scalar, takes the element type of the tensor beside it."""


def constant(values: ArrayLike, dtype: DType) -> Tensor:
    return glue.constant(values, dtype)


def _require_fit(number: float, dtype: DType) -> None:
    if dtype.is_integer:
        lowest, highest = ir.finite_range(dtype)
        require(lowest <= number < highest + 1, f"{number} does not fit in {dtype}")


def full(shape: Shape, fill_value: Operand, dtype: DType) -> Tensor:
    """A tensor as `fill_value` has rank 0."""
    if isinstance(fill_value, Tensor):
        require(fill_value.ndim == 0, f"cannot fill a tensor with a {fill_value.type}")
        return expand(astype(fill_value, dtype), shape)
    if isinstance(fill_value, Extent):
        fill_value = glue.scalar(fill_value)
    if isinstance(fill_value, Scalar):
        return astype(glue.splat(fill_value, shape), dtype)
    _require_fit(fill_value, dtype)
    static = [n for n in shape if isinstance(n, int)]
    if len(static) == len(shape):
        return glue.constant(fill_value, dtype, static)
    if dtype.is_storage:
        return expand(glue.constant(fill_value, dtype), shape)
    return glue.splat(glue.scalar(fill_value, dtype), shape)


def full_like(x: Tensor, fill_value: Operand, dtype: DType | None = None) -> Tensor:
    return ir.assume_shape(full(own_shape(x), fill_value, dtype or x.dtype), x.shape)


def as_tensor(x: Operand, dtype: DType) -> Tensor:
    """Gives a tensor as it is, and anything else with rank 0."""
    return x if isinstance(x, Tensor) else full((), x, dtype)


def _count(start: Number, stop: Number, step: Number) -> Size | None:
    if isinstance(start, Scalar) or isinstance(stop, Scalar):
        return None
    if not isinstance(step, int | float):
        return None
    if isinstance(start, float) or isinstance(stop, float) or isinstance(step, float):
        if isinstance(start, Extent) or isinstance(stop, Extent):
            return None
        is_finite = all(map(math.isfinite, (start, stop, step)))
        require(is_finite, "the bounds of a range must be finite")
        return max(0, math.ceil((stop - start) / step))
    distance = stop - start if step > 0 else start - stop
    return (extents.maximum(distance, 0) + abs(step) - 1) // abs(step)


def arange(start: Number, stop: Number, step: Number, dtype: DType) -> Tensor:
    require(step != 0, "a range cannot have a step of 0")
    counted = number_type(dtype)
    type = counted[[_count(start, stop, step)]]
    return astype(ops.range(start=start, end=stop, step=step, result=type), dtype)


def eye(rows: Size, columns: Size, dtype: DType, k: ir.Integer = 0) -> Tensor:
    type = (ir.bool_ if dtype.is_storage else dtype)[rows, columns]
    return astype(ops.eye(rows=rows, cols=columns, offset=k, result=type), dtype)


def one_hot(
    indices: Tensor, depth: Size, dtype: DType, allow_out_of_range: bool = False
) -> Tensor:
    rows = ops.one_hot(
        as_indices(indices),
        depth=depth,
        allow_out_of_range=allow_out_of_range,
        result=(ir.bool_ if dtype.is_storage else dtype)[*indices.shape, depth],
    )
    return astype(rows, dtype)


def as_indices(x: Tensor) -> Tensor:
    require(x.dtype.is_integer, f"indices must be integers, not {x.dtype}")
    return astype(x, ir.int32) if x.dtype.bits == 8 else x
