"""What each of ONNX's ops that resample becomes.

`library.resize` multiplies by the rounded ratio of two extents, as PyTorch does. Here a
coordinate is a quotient, so that one which ONNX puts on a boundary is exactly there.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from opk import ir
from opk import library as L
from opk.frontends.importer import folding, scalars, shapes
from opk.frontends.importer.model import Rule
from opk.frontends.importer.operands import factors, integers
from opk.ir import DType, Size, Tensor, require
from opk.ir.extents import maximum


class _Axis(NamedTuple):
    """An axis of n elements becomes one of m, and is stretched by `up / down`."""

    n: Size
    m: Size
    up: float | Size
    down: Size = 1


def _fitted(old: Sequence[Size], bounds: Sequence[Size], policy: str) -> list[_Axis]:
    """Gives every axis the least or the greatest of the ratios of bound to extent."""
    require(policy in ("not_larger", "not_smaller"), f"has no policy {policy!r}")
    predicate = "slt" if policy == "not_larger" else "sgt"
    up, down = bounds[0], old[0]
    for m, n in zip(bounds[1:], old[1:], strict=True):
        wins = scalars.compare(predicate, m * down, up * n)
        up, down = scalars.select(wins, m, up), scalars.select(wins, n, down)
    return [_Axis(n, (2 * n * up + down) // (2 * down), up, down) for n in old]


def _plan(
    old: Sequence[Size], scales: Tensor | None, sizes: Tensor | None, policy: str
) -> list[_Axis]:
    require(bool(scales) != bool(sizes), "needs either scales or sizes")
    given: list[Any] = (
        integers(sizes, "shape") if sizes else factors(scales or [], "scales")
    )
    require(len(given) == len(old), f"resizes {len(old)} axes, not {len(given)}")
    pairs = zip(old, given, strict=True)
    if scales:
        return [_Axis(n, shapes.scaled(n, s, ir.float32), s) for n, s in pairs]
    if policy != "stretch":
        return _fitted(old, given, policy)
    return [_Axis(n, m, m, n) for n, m in pairs]


def _coordinates(axis: _Axis, mode: str, dtype: DType) -> Tensor:
    """Gives the place, among the old elements, of each new one."""
    n, m, up, down = axis
    i = L.astype(L.arange(0, m, 1, ir.int64), dtype)

    def shrunk(length: Tensor) -> Tensor:
        return L.divide(L.multiply(length, down), up)

    centres = shrunk(L.add(i, 0.5))
    match mode:
        case "asymmetric":
            return shrunk(i)
        case "align_corners":
            return L.divide(L.multiply(i, n - 1), maximum(m - 1, 1))
        case "tf_half_pixel_for_nn":
            return centres
        case "half_pixel":
            return L.subtract(centres, 0.5)
        case "pytorch_half_pixel":
            return L.where(_is_one(m), 0, L.subtract(centres, 0.5))
        case "half_pixel_symmetric":
            margin = L.multiply(L.subtract(n, shrunk(L.full((), m, dtype))), 0.5)
            return L.add(L.subtract(centres, 0.5), margin)
    raise ir.GraphError(f"has no coordinate transformation {mode!r}")


def _is_one(m: Size) -> Tensor:
    return folding.constant(scalars.compare("eq", m, 1), ir.bool_)


def _cropped(axis: _Axis, start: Tensor, end: Tensor) -> Tensor:
    """Spreads the new elements between two fractions of the axis. One is halfway."""
    corners = _coordinates(axis, "align_corners", start.dtype)
    spread = L.where(
        _is_one(axis.m), L.divide(L.full_like(start, axis.n - 1), 2), corners
    )
    first = L.multiply(start, axis.n - 1)
    return L.add(first, L.multiply(spread, L.subtract(end, start)))


def _region(roi: Tensor | None, count: int, dtype: DType) -> list[tuple[Tensor, ...]]:
    """Gives the start and the end of each axis."""
    if roi is None:
        raise ir.GraphError("needs a roi to crop to")
    ends = L.unstack(L.astype(L.require_shape(roi, [2 * count]), dtype))
    return [tuple(map(folding.folded, ends[i::count])) for i in range(count)]


def _scale(axis: _Axis) -> float | None:
    """Gives the scale for antialiasing. None is that of the extents."""
    if (axis.up, axis.down) == (axis.m, axis.n):
        return None
    if isinstance(axis.up, ir.Extent) or isinstance(axis.down, ir.Extent):
        raise ir.GraphError("opk cannot antialias and keep a dynamic aspect ratio")
    return axis.up / axis.down


def _present(x: Tensor | None) -> Tensor | None:
    """Before opset 13, an empty tensor stands for an absent one."""
    return None if x is None or 0 in x.shape else x


def _resize(
    x: Tensor,
    roi: Tensor | None = None,
    scales: Tensor | None = None,
    sizes: Tensor | None = None,
    *,
    cubic_coeff_a: float = -0.75,
    extrapolation_value: float = 0.0,
    antialias: int = 0,
    axes: list[int] | None = None,
    coordinate_transformation_mode: str = "half_pixel",
    exclude_outside: int = 0,
    keep_aspect_ratio_policy: str = "stretch",
    mode: Any = "nearest",
    nearest_mode: Any = "round_prefer_floor",
) -> Tensor:
    along, own = L.normalize_axes(axes, x.ndim), L.own_shape(x)
    old = [x.shape[i] for i in along]
    plan = _plan(old, _present(scales), _present(sizes), keep_aspect_ratio_policy)
    filter = L.Filter(
        mode, nearest_mode, cubic_coeff_a, bool(exclude_outside), bool(antialias)
    )
    dtype = ir.float64 if x.dtype is ir.float64 else ir.float32
    is_crop = coordinate_transformation_mode == "tf_crop_and_resize"
    region = _region(_present(roi), len(along), dtype) if is_crop else [()] * len(along)
    places, outside = {}, []
    for i, axis, ends in zip(along, plan, region, strict=True):
        is_whole = [*map(folding.only_number, ends)] in ([], [0, 1])
        is_same = axis.up == axis.down or (axis.up, axis.down) == (own[i], axis.n)
        if is_whole and is_same:
            continue
        if is_crop:
            places[i] = _cropped(axis, *ends)
            is_out = L.not_equal(places[i], L.clip(places[i], 0, axis.n - 1))
            outside.append(L.expand_dims(is_out, range(1, x.ndim - i)))
        else:
            places[i] = _coordinates(axis, coordinate_transformation_mode, dtype)
    widening = dict(zip(along, map(_scale, plan), strict=True)) if antialias else None
    y = L.resample(x, places, filter, widening)
    if not outside:
        return y
    fill = L.astype(L.constant(extrapolation_value, ir.float32), x.dtype)
    return L.where(functools.reduce(L.logical_or, outside), fill, y)


def _upsample(x: Tensor, scales: Tensor, mode: str = "nearest") -> Tensor:
    return _resize(
        x,
        scales=scales,
        coordinate_transformation_mode="asymmetric",
        mode=mode,
        nearest_mode="floor",
    )


def _grid_sample(
    x: Tensor,
    grid: Tensor,
    align_corners: int = 0,
    mode: Any = "linear",
    padding_mode: Any = "zeros",
) -> Tensor:
    """Before opset 20, the modes are "bilinear" and "bicubic"."""
    mode = mode.removeprefix("bi")
    return L.grid_sample(x, grid, mode, padding_mode, align_corners=bool(align_corners))


RULES: dict[str, Rule] = {
    "Resize": _resize,
    "Upsample": _upsample,
    "GridSample": _grid_sample,
}
