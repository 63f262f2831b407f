"""Pooling, as padding, sliding windows and a reduction, which fuse into one kernel."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from opk import ir
from opk.ir import DType, Number, Size, Tensor, require
from opk.ir.extents import is_size, minimum, product

from . import elementwise as e
from . import reductions as r
from .arithmetic import clip, logical_or
from .creation import Operand, arange, full
from .dtypes import astype, compute_type, require_arithmetic, require_float, widen
from .indexing import positions
from .manipulation import expand_dims, reshape, squeeze
from .padding import pad, windows, windows_grad
from .shapes import Shape, expand, normalize_axes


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
        return pad(dx, [(-low, -high) for low, high in widths])

    def indices(self, shape: Shape) -> Tensor:
        """Gives the windows of each element's row-major index over the pooled axes.

        They broadcast to the windows of the shape. Padding has the greatest integer.
        """
        axes = [s.axis for s in self.slides(len(shape))]
        plane = [n if axis in axes else 1 for axis, n in enumerate(shape)]
        count = product(plane)
        dtype = ir.int32 if is_size(2**31 - 1 - count) else ir.int64
        indices = reshape(arange(0, count, 1, dtype), plane)
        return self.windows(indices, ir.finite_range(dtype)[1])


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


def max_pool_with_indices(x: Tensor, pool: Pool) -> tuple[Tensor, Tensor]:
    """Gives also each first maximum's row-major index over the pooled axes."""
    candidates = pool.windows(x, lowest(x.dtype))
    y, indices = first_maximum(candidates, pool.indices(x.shape), pool.within)
    return y, astype(indices, ir.int64)


def max_pool_with_offsets(x: Tensor, pool: Pool) -> tuple[Tensor, Tensor]:
    """Gives also each first maximum's row-major index in its window, as int32."""
    indices = pool.indices(x.shape)
    is_inside = e.less(indices, ir.finite_range(indices.dtype)[1])
    offsets = reshape(arange(0, product(pool.sizes), 1, ir.int32), pool.sizes)
    offsets = e.where(is_inside, offsets, ir.finite_range(ir.int32)[1])
    return first_maximum(pool.windows(x, lowest(x.dtype)), offsets, pool.within)


def max_pool_grad(shape: Shape, dy: Tensor, indices: Tensor, pool: Pool) -> Tensor:
    """`shape` is the input's, and the indices are those of `max_pool_with_indices`."""
    require_float(dy)
    candidates = pool.indices(shape)
    winners = expand_dims(astype(indices, candidates.dtype), pool.within)
    shares = e.where(e.equal(candidates, winners), expand_dims(dy, pool.within), 0)
    return pool.windows_grad(shape, shares)


def _count(y: Tensor, n: Size, slide: _Slide, with_padding: bool) -> Operand:
    """Gives how many elements each window averages, along one axis."""
    begin, end = (-slide.low, n + slide.high) if with_padding else (0, n)
    if begin == -slide.low and is_size(end - n - slide.high - slide.overhang):
        return slide.size
    starts = e.subtract(e.multiply(positions(y, slide.axis), slide.stride), slide.low)

    def count_before(bound: Size) -> Tensor:
        reach = e.subtract(bound + slide.dilation - 1, starts)
        return clip(e.divide(reach, slide.dilation), 0, slide.size)

    return e.subtract(count_before(end), count_before(begin))


def _averaged(
    y: Tensor, shape: Shape, pool: Pool, with_padding: bool, divisor: Number | None
) -> Tensor:
    if divisor is not None:
        require(divisor != 0, "the divisor must not be 0")
        return e.divide(y, divisor)
    counts = (_count(y, shape[s.axis], s, with_padding) for s in pool.slides(y.ndim))
    total = functools.reduce(e.multiply, counts, full((), 1, ir.int64))
    return e.divide(y, astype(total, y.dtype))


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
    return astype(_averaged(sums, x.shape, pool, count_include_pad, divisor), x.dtype)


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
    shares = _averaged(widen(dy), shape, pool, count_include_pad, divisor)
    shares = expand(expand_dims(shares, pool.within), pool.sizes)
    return astype(pool.windows_grad(shape, shares), dy.dtype)


def lp_pool(x: Tensor, pool: Pool, p: Number = 2) -> Tensor:
    """The p-norm of each window."""
    return r.vector_norm(pool.windows(x), pool.within, ord=p)
