"""Functions that put elements at their indices, with the same bits on every run."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal, get_args

from opk import ir
from opk.ir import Integer, Size, Tensor, ops, require

from . import elementwise as e
from .creation import Operand, as_indices, as_tensor, full
from .dtypes import astype, number_type, require_arithmetic, widen
from .indexing import (
    checked_indices,
    entries_shape,
    positions,
    require_within,
)
from .manipulation import expand_dims, flatten, reshape
from .shapes import (
    Shape,
    broadcast_arrays,
    broadcast_to,
    normalize_axis,
)
from .slicing import stack

Combine = Literal["set", "add", "mul", "min", "max"]
"""Under "set" the last update wins. Under the others the old element takes part."""


def _scatter(
    builder: Callable[..., Tensor],
    x: Tensor,
    updates: Operand,
    shape: Shape,
    combine: Combine,
) -> Tensor:
    ways = get_args(Combine)
    require(combine in ways, f"cannot combine by {combine!r}; choose from {ways}")
    dtype = e.common_type(x, updates)
    updates = broadcast_to(as_tensor(updates, dtype), shape)
    if combine != "set" and dtype is not ir.int8:
        require_arithmetic(dtype)
        dtype = number_type(dtype)
    wide, updates = astype(x, dtype), astype(updates, dtype)
    return astype(
        builder(wide, updates=updates, combine=combine, result=wide.type), x.dtype
    )


def scatter(
    x: Tensor,
    indices: Tensor,
    updates: Operand,
    axis: int = 0,
    *,
    combine: Combine = "set",
    unique: bool = False,
    skip: Integer | None = None,
    wraps: bool = True,
) -> Tensor:
    """The inverse of `take`, to whose result the updates broadcast.

    `unique` promises that no index repeats. One that equals `skip` writes nothing.
    """
    axis = normalize_axis(axis, x.ndim)
    indices = checked_indices(indices, x.shape[axis], wraps, skip)
    shape = x.shape[:axis] + indices.shape + x.shape[axis + 1 :]
    build = partial(ops.scatter, indices=indices, axis=axis, unique=unique, skip=skip)
    return _scatter(build, x, updates, shape, combine)


def scatter_along(
    x: Tensor,
    indices: Tensor,
    updates: Operand,
    axis: int,
    *,
    combine: Combine = "set",
    unique: bool = False,
    skip: Integer | None = None,
    wraps: bool = True,
) -> Tensor:
    """The inverse of `gather_along`. The updates broadcast to the indices."""
    axis = normalize_axis(axis, x.ndim)
    require_within(x, indices, axis)
    indices = checked_indices(indices, x.shape[axis], wraps, skip)
    build = partial(
        ops.scatter_along, indices=indices, axis=axis, unique=unique, skip=skip
    )
    return _scatter(build, x, updates, indices.shape, combine)


def scatter_nd(
    x: Tensor,
    indices: Tensor,
    updates: Operand,
    *,
    combine: Combine = "set",
    unique: bool = False,
    skip: Integer | None = None,
) -> Tensor:
    """The inverse of `gather_nd`, to whose result the updates broadcast."""
    build = partial(
        ops.scatter_nd, indices=as_indices(indices), unique=unique, skip=skip
    )
    return _scatter(build, x, updates, entries_shape(x, indices), combine)


def put_along_axis(
    x: Tensor,
    indices: Tensor,
    updates: Operand,
    axis: int | None = -1,
    *,
    combine: Combine = "set",
) -> Tensor:
    """The inverse of `take_along_axis`. On the other axes, the indices broadcast."""
    if axis is None:
        flat = put_along_axis(flatten(x), indices, updates, combine=combine)
        return reshape(flat, x.shape)
    require(x.ndim == indices.ndim, f"the indices need the rank of {x.shape}")
    axis = normalize_axis(axis, x.ndim)
    shape = [*x.shape[:axis], indices.shape[axis], *x.shape[axis + 1 :]]
    return scatter_along(
        x, broadcast_to(indices, shape), updates, axis, combine=combine
    )


def put_points(
    x: Tensor,
    indices: Sequence[Tensor],
    updates: Operand,
    axis: int = 0,
    *,
    combine: Combine = "set",
    unique: bool = False,
    wraps: bool = True,
) -> Tensor:
    """The inverse of `take_points`: NumPy's `x[:, i, j] = updates`."""
    if len(indices) == 1:
        return scatter(
            x, indices[0], updates, axis, combine=combine, unique=unique, wraps=wraps
        )
    axis = normalize_axis(axis, x.ndim)
    require(axis + len(indices) <= x.ndim, f"too many indices for the shape {x.shape}")
    # The leading axes get indices too. After a transpose, x could not be set in place.
    rank = axis + max(index.ndim for index in indices)
    leading = [
        expand_dims(flatten(positions(x, i)), range(1, rank - i)) for i in range(axis)
    ]
    given = [
        astype(checked_indices(index, n, wraps), ir.int64)
        for index, n in zip(indices, x.shape[axis:], strict=False)
    ]
    coordinates = stack(broadcast_arrays(*leading, *given), -1)
    return scatter_nd(x, coordinates, updates, combine=combine, unique=unique)


def embedding_grad(
    dy: Tensor,
    indices: Tensor,
    rows: Size,
    padding_index: Integer | None = None,
    *,
    scale_by_frequency: bool = False,
) -> Tensor:
    """The gradient of `take(table, indices, 0)`, for a table of `rows` rows.

    The row at `padding_index` gets none. A negative index is a data error.
    """
    add = partial(scatter, combine="add", skip=padding_index, wraps=False)
    row = dy.shape[indices.ndim :]
    total = add(full([rows, *row], 0, dy.dtype), indices, dy)
    if not scale_by_frequency:
        return total
    counts = add(full([rows, *[1] * len(row)], 0, ir.int32), indices, 1)
    wide = widen(total)
    return astype(e.divide(wide, astype(e.maximum(counts, 1), wide.dtype)), dy.dtype)
