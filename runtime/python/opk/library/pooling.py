"""Pooling, as padding, sliding windows and a reduction, which fuse into one kernel."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from opk import ir
from opk.ir import DType, Number, Size, Tensor, require
from opk.ir.extents import is_size, minimum, product

from . import elementwise as e
from . import reductions as r
from .arithmetic import logical_or
from .creation import Operand, arange, full
from .dtypes import astype, compute_type, require_arithmetic, require_float, widen
from .manipulation import expand_dims, reshape, squeeze
from .padding import pad, windows, windows_grad
from .shapes import Shape, expand, normalize_axes
from .slicing import get_slice


class _Slide(NamedTuple):
    """How a window moves along one axis."""

    axis: int
    size: Size
    stride: Size
    dilation: Size
    low: Size
    high: Size
    overhang: Size
    """What `ceil_mode` adds to `high`."""


@dataclass(frozen=True)
class Pool:
    """The windows of a pooling op. Each sequence has an item for each pooled axis."""

    sizes: Sequence[Size]
    strides: Sequence[Size] | None = None
    """The sizes, by default."""
    pads: Sequence[tuple[Size, Size]] | None = None
    dilations: Sequence[Size] | None = None
    ceil_mode: bool = False
    """Whether a last window may overhang, if it starts before the high padding."""
    axes: Sequence[int] | None = None
    """The last ones, by default."""

    @property
    def within(self) -> range:
        """The axes of `windows` that run within a window."""
        return range(-len(self.sizes), 0)

    def slides(self, ndim: int) -> list[_Slide]:
        count = len(self.sizes)
        require(count, "needs an axis to pool")
        axes = normalize_axes(self.axes or self.within, ndim)
        strides, dilations = self.strides or self.sizes, self.dilations or [1] * count
        pads = self.pads or [(0, 0)] * count
        named = {"axes": axes, "strides": strides, "dilations": dilations, "pads": pads}
        for name, values in named.items():
            require(len(values) == count, f"needs {count} {name}, not {values}")
        slides = []
        for axis, size, stride, dilation, (low, high) in zip(
            axes, self.sizes, strides, dilations, pads, strict=True
        ):
            is_cropped = is_size(-low - 1) or is_size(-high - 1)
            require(not is_cropped, f"the padding {low, high} is negative")
            room = minimum(stride - 1, (size - 1) * dilation - high)
            overhang = room if self.ceil_mode else 0
            slides.append(_Slide(axis, size, stride, dilation, low, high, overhang))
        return slides

    def _widths(self, ndim: int) -> list[tuple[Size, Size]]:
        widths = {s.axis: (s.low, s.high + s.overhang) for s in self.slides(ndim)}
        return [widths.get(axis, (0, 0)) for axis in range(ndim)]

    def windows(self, x: Tensor, fill: Operand = 0) -> Tensor:
        """Gives the windows of x, padded with `fill`."""
        axes, sizes, strides, dilations, *_ = zip(*self.slides(x.ndim), strict=True)
        padded = pad(x, self._widths(x.ndim), value=fill)
        return windows(padded, axes, sizes, strides, dilations)

    def windows_grad(self, shape: Shape, dy: Tensor) -> Tensor:
        """Sums, for each element of a shape, the windows that hold it."""
        axes, sizes, strides, dilations, *_ = zip(*self.slides(len(shape)), strict=True)
        widths = self._widths(len(shape))
        padded = pad(full(shape, 0, dy.dtype), widths)
        dx = windows_grad(padded, dy, axes, sizes, strides, dilations)
        inside = (
            slice(low, low + n) for n, (low, _) in zip(shape, widths, strict=True)
        )
        return ir.assume_shape(get_slice(dx, dict(enumerate(inside))), shape)


def lowest(dtype: DType) -> float:
    """Gives the element that leaves a maximum alone."""
    require_arithmetic(dtype)
    return -math.inf if dtype.is_float else ir.finite_range(dtype)[0]


def first_maximum(
    x: Tensor, labels: Tensor, axes: Sequence[int]
) -> tuple[Tensor, Tensor]:
    """Gives the maximum over some axes, and the least label of those that equal it."""
    best = r.max(x, axes, keepdims=True)
    wins = logical_or(e.equal(x, best), e.isnan(x))
    label = r.min(e.where(wins, labels, ir.finite_range(labels.dtype)[1]), axes)
    return squeeze(best, axes), label


def max_pool(x: Tensor, pool: Pool) -> Tensor:
    return r.max(pool.windows(x, lowest(x.dtype)), pool.within)


def _progression(
    first: Size, step: Size, count: Size, after: int, dtype: DType
) -> Tensor:
    """Gives `count` integers along an axis that has `after` more behind it."""
    values = ir.assume_shape(arange(first, first + count * step, step, dtype), [count])
    return expand_dims(values, range(-after, 0))


def _index_type(shape: Shape, pool: Pool) -> DType:
    """Holds any row-major index over the pooled axes, with their padding."""
    slides = pool.slides(len(shape))
    count = product(shape[s.axis] + s.low + s.high + s.overhang for s in slides)
    return ir.int32 if is_size(2**30 - count) else ir.int64


def _strides(shape: Shape, pool: Pool) -> list[Size]:
    """Gives each pooled axis's stride in a row-major index over them all."""
    axes = [s.axis for s in pool.slides(len(shape))]
    return [product(shape[i] for i in axes if i > axis) for axis in axes]


def _winners(x: Tensor, pool: Pool) -> tuple[Tensor, list[Tensor], list[Tensor]]:
    """Gives the maxima, and on each axis their windows' starts and places in them."""
    dtype = _index_type(x.shape, pool)
    labels = reshape(arange(0, product(pool.sizes), 1, dtype), pool.sizes)
    y, label = first_maximum(pool.windows(x, lowest(x.dtype)), labels, pool.within)
    starts, places = [], []
    for i, s in enumerate(pool.slides(x.ndim)):
        place = e.fmod(e.divide(label, product(pool.sizes[i + 1 :])), s.size)
        start = _progression(
            -s.low, s.stride, y.shape[s.axis], x.ndim - s.axis - 1, dtype
        )
        if s.low != 0:
            # Where the padding wins, all tie, so the first real element will do.
            first = e.subtract(s.dilation - 1, start)
            first = first if s.dilation == 1 else e.divide(first, s.dilation)
            place = e.maximum(place, first)
        starts.append(start)
        places.append(place)
    return y, starts, places


def _dot(tensors: Sequence[Tensor], factors: Sequence[Size]) -> Tensor:
    return functools.reduce(e.add, map(e.multiply, tensors, factors))


def max_pool_with_indices(x: Tensor, pool: Pool) -> tuple[Tensor, Tensor]:
    """Gives also each first maximum's row-major index over the pooled axes."""
    y, starts, places = _winners(x, pool)
    coordinates = [
        e.add(start, e.multiply(place, s.dilation))
        for start, place, s in zip(starts, places, pool.slides(x.ndim), strict=True)
    ]
    return y, astype(_dot(coordinates, _strides(x.shape, pool)), ir.int64)


def max_pool_with_offsets(x: Tensor, pool: Pool) -> tuple[Tensor, Tensor]:
    """Gives also each first maximum's row-major index in its window, as int32."""
    y, _, places = _winners(x, pool)
    strides = [product(pool.sizes[i + 1 :]) for i in range(len(places))]
    return y, astype(_dot(places, strides), ir.int32)


def max_pool_grad(shape: Shape, dy: Tensor, indices: Tensor, pool: Pool) -> Tensor:
    """`shape` is the input's, and the indices are those of `max_pool_with_indices`."""
    require_float(dy)
    dtype, count = _index_type(shape, pool), len(pool.sizes)
    # The index of each element of each window. In the padding it may be a real
    # element's, but the padding's gradient is cropped.
    terms = []
    for i, (s, stride) in enumerate(
        zip(pool.slides(dy.ndim), _strides(shape, pool), strict=True)
    ):
        after = dy.ndim - s.axis - 1 + count
        terms += [
            _progression(
                -s.low * stride, s.stride * stride, dy.shape[s.axis], after, dtype
            ),
            _progression(0, s.dilation * stride, s.size, count - i - 1, dtype),
        ]
    winners = expand_dims(astype(indices, dtype), pool.within)
    wins = e.equal(functools.reduce(e.add, terms), winners)
    return pool.windows_grad(shape, e.where(wins, expand_dims(dy, pool.within), 0))


def max_pool_grad_from_offsets(
    shape: Shape, dy: Tensor, offsets: Tensor, pool: Pool
) -> Tensor:
    """The same with the offsets of `max_pool_with_offsets`, which takes less work."""
    require_float(dy)
    labels = reshape(arange(0, product(pool.sizes), 1, ir.int32), pool.sizes)
    wins = e.equal(labels, expand_dims(astype(offsets, ir.int32), pool.within))
    return pool.windows_grad(shape, e.where(wins, expand_dims(dy, pool.within), 0))


def _divisor(shape: Shape, pool: Pool, with_padding: bool, dtype: DType) -> Operand:
    """Gives how many elements each window averages."""
    slides = pool.slides(len(shape))
    if all(s.overhang == 0 and (with_padding or s.low == s.high == 0) for s in slides):
        return product(pool.sizes)
    if with_padding:
        extra = {s.axis: s.low + s.high for s in slides}
        shape = [n + extra.get(axis, 0) for axis, n in enumerate(shape)]
        pool = replace(pool, pads=[(0, s.overhang) for s in slides], ceil_mode=False)
    return r.sum(pool.windows(full(shape, 1, dtype)), pool.within)


def avg_pool(
    x: Tensor,
    pool: Pool,
    *,
    count_include_pad: bool = True,
    divisor: Number | None = None,
) -> Tensor:
    """The overhang of `ceil_mode` never counts. `divisor` replaces the count."""
    require_float(x)
    sums = r.sum(pool.windows(x), pool.within, dtype=compute_type(x.dtype))
    require(divisor != 0, "the divisor must not be 0")
    count = divisor or _divisor(x.shape, pool, count_include_pad, sums.dtype)
    return astype(e.divide(sums, count), x.dtype)


def avg_pool_grad(
    shape: Shape,
    dy: Tensor,
    pool: Pool,
    *,
    count_include_pad: bool = True,
    divisor: Number | None = None,
) -> Tensor:
    """`shape` is the input's."""
    require_float(dy)
    require(divisor != 0, "the divisor must not be 0")
    wide, axes = widen(dy), [s.axis for s in pool.slides(dy.ndim)]
    plane = [n if axis in axes else 1 for axis, n in enumerate(shape)]
    count = divisor or _divisor(plane, pool, count_include_pad, wide.dtype)
    shares = expand(expand_dims(e.divide(wide, count), pool.within), pool.sizes)
    return astype(pool.windows_grad(shape, shares), dy.dtype)


def lp_pool(x: Tensor, pool: Pool, p: Number = 2) -> Tensor:
    """The p-norm of each window."""
    return r.vector_norm(pool.windows(x), pool.within, ord=p)
