"""Functions that choose elements by their indices."""

from collections.abc import Mapping, Sequence

from opk import ir
from opk.ir import Integer, Size, Tensor, ops, require
from opk.ir.extents import is_size, maximum, product

from . import elementwise as e
from .arithmetic import logical_and
from .creation import Operand, arange, as_indices, full
from .dtypes import astype
from .manipulation import expand_dims, flatten, reshape
from .shapes import Axes, Shape, broadcast_shapes, expand, normalize_axis


def positions(x: Tensor, axis: int) -> Tensor:
    """Gives the indices along an axis, in a shape that broadcasts to that of x."""
    axis = normalize_axis(axis, x.ndim)
    indices = ir.assume_shape(arange(0, ir.dim(x, axis), 1, ir.int64), [x.shape[axis]])
    return expand_dims(indices, range(1, x.ndim - axis))


def checked_indices(
    indices: Tensor, n: Size, wraps: bool, skip: Integer | None = None
) -> Tensor:
    """Without `wraps`, moves each negative index but `skip` out of range."""
    indices = as_indices(indices)
    if wraps:
        return indices
    indices = astype(indices, ir.int64)
    is_wrong = e.less(indices, 0)
    if skip is None:
        return e.where(is_wrong, n, indices)
    is_wrong = logical_and(is_wrong, e.not_equal(indices, skip))
    return e.where(is_wrong, ir.finite_range(ir.int64)[1], indices)


def take(
    x: Tensor, indices: Tensor, axis: int | None = None, *, wraps: bool = True
) -> Tensor:
    """An index out of range is a data error, as is a negative one without `wraps`."""
    if axis is None:
        x, axis = flatten(x), 0
    axis = normalize_axis(axis, x.ndim)
    indices = checked_indices(indices, x.shape[axis], wraps)
    shape = x.shape[:axis] + indices.shape + x.shape[axis + 1 :]
    return ops.gather(x, indices, axis=axis, result=x.dtype[shape])


def take_points(
    x: Tensor, indices: Sequence[Tensor], axis: int = 0, *, wraps: bool = True
) -> Tensor:
    """NumPy's `x[:, i, j]`: the indices broadcast, and take the axes from `axis` on."""
    if len(indices) == 1:
        return take(x, indices[0], axis, wraps=wraps)
    axis = normalize_axis(axis, x.ndim)
    extents = x.shape[axis : axis + len(indices)]
    require(len(extents) == len(indices), f"too many indices for the shape {x.shape}")
    offset, is_inside = full((), 0, ir.int64), full((), True, ir.bool_)
    for index, n in zip(indices, extents, strict=True):
        index = astype(as_indices(index), ir.int64)
        if wraps:
            index = e.where(e.less(index, 0), e.add(index, n), index)
        fits = logical_and(e.greater_equal(index, 0), e.less(index, n))
        is_inside = logical_and(is_inside, fits)
        offset = e.add(e.multiply(offset, n), index)
    # An index that leaves its own axis must not land in the next row.
    offset = e.where(is_inside, offset, product(extents))
    return take(flatten(x, axis, axis + len(indices)), offset, axis)


def take_grid(x: Tensor, indices: Mapping[int, Tensor]) -> Tensor:
    """A `take` along each of some axes, in one gather. No index may leave its axis."""
    first, stop = min(indices), max(indices) + 1
    offsets = full((), 0, ir.int64)
    for axis in range(first, stop):
        n = x.shape[axis]
        index = indices[axis] if axis in indices else arange(0, n, 1, ir.int64)
        rows = expand_dims(offsets, range(-index.ndim, 0))
        offsets = index if axis == first else e.add(e.multiply(rows, n), index)
    return take(flatten(x, first, stop), offsets, first)


def require_within(x: Tensor, indices: Tensor, axis: int) -> None:
    """Off the axis, the indices may be smaller than x, but not larger."""
    fits = x.ndim == indices.ndim and not any(
        i != axis and is_size(count - n - 1)
        for i, (count, n) in enumerate(zip(indices.shape, x.shape, strict=True))
    )
    require(fits, f"indices of the shape {indices.shape} do not fit in {x.shape}")


def gather_along(
    x: Tensor, indices: Tensor, axis: int, *, wraps: bool = True
) -> Tensor:
    """As `torch.gather`: the result has the shape of the indices."""
    axis = normalize_axis(axis, x.ndim)
    require_within(x, indices, axis)
    indices = checked_indices(indices, x.shape[axis], wraps)
    return ops.gather_along(x, indices, axis=axis, result=x.dtype[indices.shape])


def shape_across(x: Tensor, axis: int) -> list[Size]:
    """Gives the shape of x, with 1 along an axis."""
    return [1 if i == axis else n for i, n in enumerate(x.shape)]


def take_along_axis(
    x: Tensor, indices: Tensor, axis: int | None = -1, *, wraps: bool = True
) -> Tensor:
    """On the other axes, x and the indices broadcast. With None, x is flattened."""
    if axis is None:
        x, axis = flatten(x), 0
    require(x.ndim == indices.ndim, f"the indices need the rank of {x.shape}")
    axis = normalize_axis(axis, x.ndim)
    lines = broadcast_shapes(shape_across(x, axis), shape_across(indices, axis))
    return gather_along(expand(x, lines), expand(indices, lines), axis, wraps=wraps)


def entries_shape(x: Tensor, indices: Tensor, batch_dims: int = 0) -> Shape:
    """Gives the shape of the entries of x whose coordinates are the indices' rows."""
    has_rows = 0 <= batch_dims < indices.ndim
    require(has_rows, f"the indices need a rank above {batch_dims}, not {indices.ndim}")
    depth = indices.shape[-1]
    if not isinstance(depth, int):
        raise ir.GraphError("a dynamic number of coordinates would decide the rank")
    fits = batch_dims + depth <= x.ndim and ir.may_equal(
        x.shape[:batch_dims], indices.shape[:batch_dims]
    )
    require(fits, f"indices of the shape {indices.shape} do not fit in {x.shape}")
    return indices.shape[:-1] + x.shape[batch_dims + depth :]


def gather_nd(x: Tensor, indices: Tensor, batch_dims: int = 0) -> Tensor:
    """As ONNX's GatherND: the last axis of the indices holds coordinates in x."""
    type = x.dtype[entries_shape(x, indices, batch_dims)]
    return ops.gather_nd(x, as_indices(indices), batch_dims=batch_dims, result=type)


def _diagonals(x: Tensor) -> Tensor:
    require(x.ndim >= 2, f"needs matrices, not the shape {x.shape}")
    return e.subtract(positions(x, -1), positions(x, -2))


def tril(x: Tensor, k: Operand = 0) -> Tensor:
    return e.where(e.less_equal(_diagonals(x), k), x, 0)


def triu(x: Tensor, k: Operand = 0) -> Tensor:
    return e.where(e.greater_equal(_diagonals(x), k), x, 0)


def roll(x: Tensor, shift: Size | Sequence[Size], axis: Axes = None) -> Tensor:
    if axis is None:
        total = sum(shift) if isinstance(shift, Sequence) else shift
        return reshape(roll(flatten(x), total, 0), x.shape)
    axes = [axis] if isinstance(axis, int) else list(axis)
    shifts = shift if isinstance(shift, Sequence) else [shift] * len(axes)
    require(len(shifts) == len(axes), "needs a shift for each axis")
    for i, amount in zip(axes, shifts, strict=True):
        n = x.shape[normalize_axis(i, x.ndim)]
        # `take` counts the negative indices from the end.
        sources = e.subtract(arange(0, n, 1, ir.int64), amount % maximum(n, 1))
        x = take(x, sources, i)
    return x
