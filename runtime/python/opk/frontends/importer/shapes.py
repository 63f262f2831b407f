"""Shapes and windows as both formats give them: in tensors."""

import math
from collections.abc import Sequence
from typing import Any

from opk import ir
from opk import library as L
from opk.ir import DType, Extent, Size, Tensor, glue, literals, require

from . import scalars
from .folding import constant, folded
from .operands import Integers, bounds, depends_on_data, integers


def shape_of(x: Tensor, dtype: DType = ir.int64, axes: slice = slice(None)) -> Tensor:
    """Uses the `dim`s of x itself, which mean the same in any subgraph."""
    return constant(L.own_shape(x)[axes], dtype)


def size_of(x: Tensor) -> Tensor:
    return L.prod(shape_of(x))


def full(shape: Sequence[Size], value: Tensor) -> Tensor:
    return L.full(shape, folded(L.reshape(value, [])), value.dtype)


def stretched(x: Tensor, shape: Sequence[Size]) -> Tensor:
    """Broadcasts x to `shape`, and keeps its static extents in the type."""
    return ir.assume_shape(L.broadcast_to(x, shape), L.broadcast_shapes(x.shape, shape))


def scaled(n: Size, factor: float, dtype: DType) -> Size:
    """Gives an extent times a factor: rounded to a type of float, and then down."""
    require(0 < factor < math.inf, f"the scale {factor} is not a positive number")
    if isinstance(n, int):
        return int(literals.stored(n * factor, dtype))
    up, down = factor.as_integer_ratio()
    # Such a product needs no rounding, and its formula tells the compiler more.
    if max(up, down) <= 64:
        return n * up // down
    real = L.astype(glue.scalar(n), dtype)
    stretched = glue.elementwise("arith.mulf", real, glue.scalar(factor, dtype))
    return ir.extent(L.astype(stretched, ir.int64))


def new_shape(x: Tensor, shape: Integers) -> tuple[Tensor, list[Size]]:
    """Reads the shape for a reshape of x, and finds the extents of x in it.

    A reshape fuses only if the compiler sees them as they were. So those that a model
    has passed through i32 are put back, and x is checked at launch for one that i32
    does not hold.
    """
    sizes, own = integers(shape, "shape"), L.own_shape(x)
    sources = [scalars.unwrapped(size) for size in sizes]
    narrowed = {n: size for n, size in zip(sources, sizes, strict=True) if n != size}
    checked = [narrowed.get(n, size) for n, size in zip(own, x.shape, strict=True)]
    # An extent that is a sum would not cancel where a -1 is inferred.
    factors = [
        None if isinstance(n, Extent) and n.kind == "add" else n for n in x.shape
    ]
    x = ir.assume_shape(L.require_shape(x, checked), factors)
    extents = dict(zip(own, x.shape, strict=True))
    return x, [extents.get(n, size) for n, size in zip(sources, sizes, strict=True)]


def copying_zeros(x: Tensor, shape: Sequence[Size]) -> list[Size]:
    """Gives a shape in which 0 stood for the extent of x in that place."""
    require(0 not in shape[x.ndim :], f"a 0 in its shape has no extent in {x.type}")
    copied = [
        own
        if size == own
        else scalars.select(scalars.compare("eq", size, 0), own, size)
        for size, own in zip(shape, x.shape, strict=False)
    ]
    return [*copied, *shape[x.ndim :]]


def _as_vector(x: Integers) -> Tensor:
    if isinstance(x, Tensor):
        return L.astype(L.flatten(x), ir.int64)
    if isinstance(x, Sequence):
        return L.concat([_as_vector(part) for part in x])
    return constant([x], ir.int64)


def window(
    x: Tensor,
    axes: Sequence[int],
    starts: Integers,
    ends: Integers,
    steps: Integers | None = None,
    dropped: Sequence[int] = (),
) -> dict[int, Any]:
    """Gives a `library.Key`. The axes in `dropped` take the index at their start."""
    firsts, lasts = bounds(starts, "bounds"), bounds(ends, "bounds")
    strides = [1] * len(axes) if steps is None else integers(steps, "steps")
    require(
        len(axes) == len(firsts) == len(lasts) == len(strides),
        f"needs a start, an end and a step for each of the axes {list(axes)}",
    )
    axes, dropped = L.normalize_axes(axes, x.ndim), L.normalize_axes(dropped, x.ndim)
    require({*dropped} <= {*axes}, f"has no index for each of the axes {dropped}")
    key: dict[int, Any] = {}
    for i, axis in enumerate(axes):
        start, end, step = firsts[i], lasts[i], strides[i]
        if scalars.is_host(start) and (axis in dropped or scalars.is_host(end)):
            key[axis] = start if axis in dropped else slice(start, end, step)
            continue
        key[axis] = L.get_slice(_as_vector(starts), {0: slice(i, i + 1)})
        if axis not in dropped:
            length = end - start
            is_fixed = scalars.is_host(length) and scalars.least(length) >= 0
            if not is_fixed or scalars.least(step) <= 0:
                source = ends if scalars.is_host(start) else starts
                raise depends_on_data(source, "length")
            key[axis] = L.Span(key[axis], length, step)
    return key
