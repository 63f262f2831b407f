"""What each of Paddle's ops that resample becomes."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from opk import ir
from opk import library as L
from opk.frontends.importer import scalars, shapes
from opk.frontends.importer.model import Rule
from opk.frontends.importer.operands import Integers, factors, integers
from opk.ir import Number, Size, Tensor, glue, require
from opk.ir.extents import product

from .layouts import spatial_axes

_METHODS = ("nearest", "linear", "bilinear", "trilinear", "bicubic")


def _sampling(
    method: str, align_corners: bool, align_mode: int, antialias: bool
) -> tuple[L.Filter, L.Coordinates]:
    require(method in _METHODS, f"has no method {method!r}")
    mode: Any = method.removeprefix("bi").removeprefix("tri")
    filter = L.Filter(mode, "round_prefer_ceil" if align_corners else "floor")
    if antialias:
        filter = L.Filter(mode, cubic_a=-0.5, exclude_outside=True, antialias=True)
    if align_corners:
        return filter, "align_corners"
    if antialias:
        return filter, "half_pixel"
    if mode == "nearest" or (mode == "linear" and align_mode == 1):
        return filter, "asymmetric"
    return filter, "half_pixel" if method == "linear" else "pytorch_half_pixel"


def _unless_same(
    scales: Sequence[float], old: Sequence[Size], new: Sequence[Size]
) -> Sequence[Number]:
    """Where no extent changes, Paddle copies x, whatever the scales are."""
    is_same = product(map(partial(scalars.compare, "eq"), old, new))
    if is_same == 0 or not all(1 <= scale < 2 for scale in scales):
        return scales
    if is_same == 1:
        return [1] * len(scales)
    test, one = L.astype(glue.scalar(is_same), ir.bool_), glue.scalar(1, ir.float64)
    return [glue.select(test, one, glue.scalar(s, ir.float64)) for s in scales]


def _interpolate(
    x: Tensor,
    out_size: Tensor | None,
    size_tensor: Integers | None,
    scale_tensor: Tensor | None,
    *,
    data_format: str,
    out_d: int,
    out_h: int,
    out_w: int,
    scale: list[float],
    interp_method: str,
    align_corners: bool,
    align_mode: int,
    antialias: bool = False,
) -> Tensor:
    """Sizes in tensors come before scales, and those before sizes in attributes."""
    axes = spatial_axes(x, data_format)
    old, scales = [x.shape[axis] for axis in axes], None
    new: Sequence[Size] = [out_d, out_h, out_w][-len(axes) :]
    if sizes := size_tensor or out_size:
        new = integers(sizes, "shape")
    elif given := factors(scale_tensor, "scales") if scale_tensor else scale:
        given = given * len(axes) if len(given) == 1 else given
        new = [shapes.scaled(n, s, ir.float64) for n, s in zip(old, given, strict=True)]
        scales = _unless_same(given, old, new)
    filter, coordinates = _sampling(interp_method, align_corners, align_mode, antialias)
    return L.resize(x, new, filter, axes=axes, scales=scales, coordinates=coordinates)


RULES: dict[str, Rule] = {
    **{f"{method}_interp": _interpolate for method in _METHODS},
    "interp_antialias": partial(_interpolate, antialias=True),
    "grid_sample": lambda x, grid, mode, padding_mode, align_corners: L.grid_sample(
        x, grid, mode.removeprefix("bi"), padding_mode, align_corners=align_corners
    ),
}
