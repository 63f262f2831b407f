"""Functions that rearrange a tensor's elements."""

from collections.abc import Sequence

from opk import ir
from opk.ir import Extent, Size, Tensor, ops, require
from opk.ir.extents import exact_quotient, is_size, product

from .dtypes import astype
from .shapes import (
    Axes,
    Shape,
    aligned,
    normalize_axes,
    normalize_axis,
    require_shape,
)


def _in_own_terms(x: Tensor, shape: Shape) -> list[Size]:
    """Spells sizes as products of the `dim`s of x, through which a reshape fuses."""
    unused = [axis for axis, n in enumerate(x.shape) if isinstance(n, Extent)]
    sizes = []
    for size in shape:
        rest = size
        axes: list[int] = []
        for axis in unused:
            quotient = exact_quotient(rest, x.shape[axis])
            if isinstance(rest, Extent) and quotient is not None:
                rest, axes = quotient, [*axes, axis]
        if isinstance(rest, int):
            size = product(ir.dim(x, axis) for axis in axes) * rest
            unused = [axis for axis in unused if axis not in axes]
        sizes.append(size)
    return sizes


def reshape(x: Tensor, shape: Shape) -> Tensor:
    """One extent may be -1, and 0 means 0."""
    shape = tuple(shape)
    require(shape.count(-1) <= 1, "a reshape can infer only one extent")
    is_valid = all(n >= -1 for n in shape if isinstance(n, int))
    require(is_valid, f"no tensor has the shape {shape}")
    count, given = product(x.shape), product(n for n in shape if n != -1)
    inferred = exact_quotient(count, given)
    if isinstance(count, int) and isinstance(given, int):
        fits = inferred is not None if -1 in shape else count == given
        require(fits, f"cannot reshape {x.shape} to {shape}")
    if inferred is not None:
        shape = tuple(inferred if n == -1 else n for n in shape)
    if shape == x.shape:
        return x
    # An extent that may be negative may be -1 at launch.
    type = x.dtype[(n if is_size(n) else None for n in shape)]
    return ops.reshape(x, shape=_in_own_terms(x, shape), result=type)


def flatten(x: Tensor, start: int = 0, stop: int | None = None) -> Tensor:
    """Merges the axes in `start:stop`."""
    after = () if stop is None else x.shape[stop:]
    return reshape(x, [*x.shape[:start], product(x.shape[start:stop]), *after])


def squeeze(x: Tensor, axis: Axes = None) -> Tensor:
    """With no axis, drops every extent of 1."""
    if axis is None:
        is_static = all(isinstance(n, int) for n in x.shape)
        require(is_static, "a dynamic extent would decide the rank: name the axes")
        axis = [i for i, n in enumerate(x.shape) if n == 1]
    axes = normalize_axes(axis, x.ndim)
    ones = [1 if i in axes else n for i, n in enumerate(x.shape)]
    require(ir.may_equal(x.shape, ones), f"cannot drop the axes {axes} of {x.shape}")
    kept = [n for i, n in enumerate(x.shape) if i not in axes]
    return reshape(require_shape(x, ones), kept)


def expand_dims(x: Tensor, axis: int | Sequence[int] = 0) -> Tensor:
    """The axes are those of the result."""
    axes = [axis] if isinstance(axis, int) else axis
    shape = list(x.shape)
    for i in sorted(normalize_axes(axes, x.ndim + len(axes))):
        shape.insert(i, 1)
    return reshape(x, shape)


def along(w: Tensor, x: Tensor, axis: int) -> Tensor:
    """Lines up a vector with an axis of x, in the type of x."""
    w = require_shape(astype(w, x.dtype), [x.shape[axis]])
    return expand_dims(w, range(1, x.ndim - axis))


def permute_dims(x: Tensor, axes: Sequence[int]) -> Tensor:
    order = normalize_axes(axes, x.ndim)
    require(len(order) == x.ndim, f"{axes} does not permute {x.ndim} axes")
    if order == sorted(order):
        return x
    return ops.transpose(x, perm=order, result=x.dtype[(x.shape[i] for i in order)])


def moved_axes(ndim: int, source: Axes, destination: Axes) -> list[int]:
    """Gives the permutation of `moveaxis`."""
    sources, places = (normalize_axes(axis, ndim) for axis in (source, destination))
    require(len(sources) == len(places), "needs a destination for each source")
    order = [axis for axis in range(ndim) if axis not in sources]
    for place, axis in sorted(zip(places, sources, strict=True)):
        order.insert(place, axis)
    return order


def moveaxis(x: Tensor, source: Axes, destination: Axes) -> Tensor:
    return permute_dims(x, moved_axes(x.ndim, source, destination))


def swapped_axes(ndim: int, axis1: int, axis2: int) -> list[int]:
    """Gives the permutation of `swapaxes`."""
    i, j = normalize_axis(axis1, ndim), normalize_axis(axis2, ndim)
    return [{i: j, j: i}.get(axis, axis) for axis in range(ndim)]


def swapaxes(x: Tensor, axis1: int, axis2: int) -> Tensor:
    return permute_dims(x, swapped_axes(x.ndim, axis1, axis2))


def tile(x: Tensor, repetitions: Shape) -> Tensor:
    shape = [n * count for n, count in aligned(x.shape, repetitions)]
    return ops.tile(x, repeats=repetitions, result=x.dtype[shape])


def repeat(x: Tensor, repeats: Size, axis: int | None = None) -> Tensor:
    """Repeats each element."""
    if axis is None:
        x, axis = flatten(x), 0
    axis = normalize_axis(axis, x.ndim)
    counts = [repeats, *[1] * (x.ndim - axis - 1)]
    return flatten(tile(expand_dims(x, axis + 1), counts), axis, axis + 2)
