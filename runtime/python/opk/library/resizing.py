"""Resampling and resizing, in the terms of ONNX's Resize."""

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from opk import ir
from opk.ir import DType, Number, Size, Tensor, require
from opk.ir.extents import maximum

from . import elementwise as e
from . import reductions as r
from .arithmetic import clip
from .creation import arange, as_tensor, full
from .dtypes import astype, compute_type, require_arithmetic, require_float, widen
from .indexing import take_grid
from .manipulation import expand_dims
from .scattering import scatter
from .shapes import Shape, normalize_axes, normalize_axis
from .slicing import stack

Mode = Literal["nearest", "linear", "cubic"]
Rounding = Literal["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]
Coordinates = Literal[
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
]


_Tap = tuple[Tensor, Tensor]
"""An index and a weight for each new element."""

# The most elements that one pass over memory blends: those of a bicubic filter.
_MAX_TAPS = 16


@dataclass(frozen=True)
class Filter:
    """How a value is made from the elements around its coordinate."""

    mode: Mode = "linear"
    rounding: Rounding = "round_prefer_floor"
    """Which element is the nearest."""
    cubic_a: float = -0.75
    exclude_outside: bool = False
    """Whether only elements within the axis count. Otherwise its ends repeat."""
    antialias: bool = False
    """Whether the filter widens as the axis shrinks."""

    def __post_init__(self) -> None:
        require(self.mode in get_args(Mode), f"has no mode {self.mode!r}")
        is_known = self.rounding in get_args(Rounding)
        require(is_known, f"has no rounding {self.rounding!r}")

    def nearest(self, places: Tensor, n: Size) -> Tensor:
        match self.rounding:
            case "floor":
                whole = e.floor(places)
            case "ceil":
                whole = e.ceil(places)
            case "round_prefer_floor":
                whole = e.ceil(e.subtract(places, 0.5))
            case "round_prefer_ceil":
                whole = e.floor(e.add(places, 0.5))
        return clip(astype(whole, ir.int64), 0, n - 1)

    def weight(self, distance: Tensor) -> Tensor:
        """The triangle, or Keys' cubic."""
        t, a = e.abs(distance), self.cubic_a
        if self.mode == "linear":
            return e.maximum(e.subtract(1, t), 0)
        near = _polynomial(t, [a + 2, -a - 3, 0, 1])
        far = _polynomial(t, [a, -5 * a, 8 * a, -4 * a])
        return e.where(e.less(t, 1), near, e.where(e.less(t, 2), far, 0))


def _polynomial(t: Tensor, coefficients: Sequence[float]) -> Tensor:
    y = full((), coefficients[0], t.dtype)
    for coefficient in coefficients[1:]:
        y = e.add(e.multiply(y, t), coefficient)
    return y


def _taps(places: Tensor, n: Size, filter: Filter, scale: Number | None) -> list[_Tap]:
    """Gives the indices and weights whose products sum to each place's value.

    A narrow filter gives a pair of vectors for each tap, so its sum is elementwise.
    A widened one gives one pair of matrices, with a column for each tap.
    """
    radius, m = 1 if filter.mode == "linear" else 2, places.shape[0]
    reach: Size = radius
    if filter.antialias and isinstance(scale, int | float):
        reach = math.ceil(radius / min(scale, 1))
    elif filter.antialias:
        reach = maximum((radius * n + m - 1) // maximum(m, 1), radius)
    is_wide = reach != radius
    if is_wide:
        places = expand_dims(places, 1)
        offsets = [arange(1 - reach, reach + 1, 1, ir.int64)]
    else:
        offsets = [full((), i, ir.int64) for i in range(1 - radius, radius + 1)]
    below = e.floor(places)
    fraction, indices, weights = e.subtract(places, below), [], []
    for offset in offsets:
        index = e.add(astype(below, ir.int64), offset)
        distance = e.subtract(astype(offset, places.dtype), fraction)
        if is_wide:
            ratio = _ratio(m, n, places.dtype) if scale is None else scale
            distance = e.multiply(
                distance, e.minimum(as_tensor(ratio, places.dtype), 1)
            )
        weight = filter.weight(distance)
        indices.append(clip(index, 0, n - 1))
        if filter.exclude_outside:
            weight = e.where(e.equal(indices[-1], index), weight, 0)
        weights.append(weight)
    if is_wide or filter.exclude_outside:
        total = functools.reduce(e.add, weights)
        total = r.sum(total, 1, keepdims=True) if is_wide else total
        weights = [e.divide(weight, total) for weight in weights]
    return list(zip(indices, weights, strict=True))


def _ratio(a: Number, b: Number, dtype: DType) -> Tensor:
    return e.divide(full((), a, dtype), b)


def _lined_up(weights: Tensor, x: Tensor, axis: int) -> Tensor:
    after = range(weights.ndim, weights.ndim + x.ndim - axis - 1)
    return expand_dims(astype(weights, compute_type(x.dtype)), after)


def _blend(x: Tensor, taps: dict[int, list[_Tap]], chosen: dict[int, Tensor]) -> Tensor:
    """Sums over the taps of the axes that have no indices chosen yet."""
    if len(chosen) == len(taps):
        return widen(take_grid(x, chosen))
    axis = list(taps)[len(chosen)]
    terms = (
        e.multiply(
            _blend(x, taps, chosen | {axis: indices}), _lined_up(weights, x, axis)
        )
        for indices, weights in taps[axis]
    )
    return functools.reduce(e.add, terms)


def resample(
    x: Tensor,
    places: Mapping[int, Tensor],
    filter: Filter,
    scales: Mapping[int, Number | None] | None = None,
) -> Tensor:
    """Gives the values at a vector of coordinates along each of some axes.

    Element i is at i. A scale is for `antialias`, and defaults to the ratio of the new
    extent to the old. Integers are rounded and clamped.
    """
    axes = dict(zip(normalize_axes(places, x.ndim), places, strict=True))
    for axis, key in axes.items():
        require_float(places[key])
        require(
            places[key].ndim == 1, f"needs a vector of coordinates, not {places[key]}"
        )
        require(x.shape[axis] != 0, f"axis {axis} of the shape {x.shape} is empty")
    if not axes:
        return x
    if filter.mode == "nearest":
        return take_grid(
            x, {i: filter.nearest(places[k], x.shape[i]) for i, k in axes.items()}
        )
    require_arithmetic(x.dtype)
    y = x if x.dtype.is_float else astype(x, ir.float32)
    narrow: dict[int, list[_Tap]] = {}
    for axis, key in sorted(axes.items()):
        taps = _taps(places[key], x.shape[axis], filter, (scales or {}).get(key))
        if len(taps) == 1:
            y = r.sum(_blend(y, {axis: taps}, {}), axis + 1)
            continue
        if math.prod(map(len, [taps, *narrow.values()])) > _MAX_TAPS:
            y, narrow = _blend(y, narrow, {}), {}
        narrow[axis] = taps
    y = _blend(y, narrow, {}) if narrow else y
    return (
        astype(y, x.dtype)
        if x.dtype.is_float
        else astype(e.round(y), x.dtype, saturate=True)
    )


def interpolate(
    x: Tensor, axis: int, places: Tensor, filter: Filter, scale: Number | None = None
) -> Tensor:
    """As `resample`, along one axis."""
    return resample(x, {axis: places}, filter, {axis: scale})


def interpolate_grad(
    n: Size,
    dy: Tensor,
    axis: int,
    places: Tensor,
    filter: Filter,
    scale: Number | None = None,
) -> Tensor:
    """The gradient of `interpolate`, for an input whose extent along the axis is n."""
    require_float(dy)
    axis = normalize_axis(axis, dy.ndim)
    shape = [*dy.shape[:axis], n, *dy.shape[axis + 1 :]]
    if filter.mode == "nearest":
        indices, shares = filter.nearest(places, n), dy
    else:
        columns = zip(*_taps(places, n, filter, scale), strict=True)
        indices, weights = (c[0] if len(c) == 1 else stack(c, 1) for c in columns)
        wide = expand_dims(widen(dy), axis + 1)
        shares = e.multiply(wide, _lined_up(weights, dy, axis))
    dx = scatter(full(shape, 0, shares.dtype), indices, shares, axis, combine="add")
    return astype(dx, dy.dtype)


def _places(
    n: Size, m: Size, scale: Number | None, coordinates: Coordinates, dtype: DType
) -> Tensor:
    """Gives the coordinate, among n elements, of each of m new ones."""
    require(coordinates in get_args(Coordinates), f"has no coordinates {coordinates!r}")
    i = astype(arange(0, m, 1, ir.int64), dtype)
    if coordinates == "align_corners":
        return e.multiply(i, _ratio(n - 1, maximum(m - 1, 1), dtype))
    if scale is None:
        step = _ratio(n, m, dtype)
    else:
        step = astype(_ratio(1, scale, ir.float64), dtype)
    if coordinates == "asymmetric":
        return e.multiply(i, step)
    places = e.subtract(e.multiply(e.add(i, 0.5), step), 0.5)
    if coordinates == "half_pixel_symmetric":
        return e.add(places, e.multiply(e.subtract(n, e.multiply(step, m)), 0.5))
    if coordinates == "pytorch_half_pixel":
        return e.where(e.equal(full((), m, ir.int64), 1), 0, places)
    return places


def _steps(
    shape: Shape,
    sizes: Shape,
    axes: Sequence[int] | None,
    scales: Sequence[Number | None] | None,
    coordinates: Coordinates,
    dtype: DType,
) -> Iterator[tuple[int, Tensor, Number | None]]:
    """Gives each axis that changes, with its coordinates and its scale."""
    axes = normalize_axes(axes or range(-len(sizes), 0), len(shape))
    scales = scales or [None] * len(axes)
    for name, values in ("sizes", sizes), ("scales", scales):
        require(len(values) == len(axes), f"needs {len(axes)} {name}, not {values}")
    for axis, m, scale in zip(axes, sizes, scales, strict=True):
        is_valid = not isinstance(scale, int | float) or scale > 0
        require(is_valid, f"the scale {scale} is not positive")
        if m != shape[axis] or scale not in (None, 1):
            yield axis, _places(shape[axis], m, scale, coordinates, dtype), scale


def _place_type(dtype: DType, filter: Filter) -> DType:
    """As in PyTorch, so that the same element is the nearest."""
    return dtype if dtype is ir.float64 and filter.mode != "nearest" else ir.float32


def resize(
    x: Tensor,
    sizes: Shape,
    filter: Filter,
    *,
    axes: Sequence[int] | None = None,
    scales: Sequence[Number | None] | None = None,
    coordinates: Coordinates = "half_pixel",
) -> Tensor:
    """Gives the last axes, or `axes`, new extents. Integers are rounded and clamped.

    A scale, where one is given, places the new elements instead of the extents' ratio.
    """
    dtype = _place_type(x.dtype, filter)
    steps = list(_steps(x.shape, sizes, axes, scales, coordinates, dtype))
    places = {axis: each for axis, each, _ in steps}
    return resample(x, places, filter, {axis: scale for axis, _, scale in steps})


def resize_grad(
    shape: Shape,
    dy: Tensor,
    filter: Filter,
    *,
    axes: Sequence[int],
    scales: Sequence[Number | None] | None = None,
    coordinates: Coordinates = "half_pixel",
) -> Tensor:
    """The gradient of `resize`, for an input of the given shape."""
    sizes = [dy.shape[axis] for axis in normalize_axes(axes, dy.ndim)]
    dx, dtype = widen(dy), _place_type(dy.dtype, filter)
    for axis, places, scale in _steps(shape, sizes, axes, scales, coordinates, dtype):
        dx = interpolate_grad(shape[axis], dx, axis, places, filter, scale)
    return astype(dx, dy.dtype)
