"""Resizing, with the arguments of `torch.nn.functional.interpolate`."""

import math
from dataclasses import replace
from typing import Any

from opk import ir, library
from opk.ir import Size
from opk.library import Filter

from .lifting import sizes
from .spatial import for_each, spatial_axes, wrap_like
from .tracing import traced
from .values import Array, to_tensor, unwrap_all


def _scaled(n: Any, scale: Any) -> Size:
    advice = "make it a keyword-only argument, or give a size"
    ir.require(isinstance(scale, int | float), f"scale_factor must be static: {advice}")
    ir.require(0 < scale < math.inf, f"cannot scale by {scale}")
    numerator, denominator = scale.as_integer_ratio()
    # Any other product is rounded as a float, which makes the extent static.
    is_exact = denominator <= 2**10
    return sizes(n * numerator // denominator if is_exact else int(int(n) * scale))[0]


def _resampling(mode: str, align_corners: bool, antialias: bool) -> dict[str, Any]:
    kinds = {
        "nearest": Filter("nearest", "floor"),
        "nearest-exact": Filter("nearest", "round_prefer_ceil"),
        "linear": Filter("linear"),
        "cubic": Filter("cubic"),
    }
    kind = mode.removeprefix("bi").removeprefix("tri")
    ir.require(kind in kinds, f"has no mode {mode!r}; it has {', '.join(kinds)}")
    filter, coordinates = (
        kinds[kind],
        "asymmetric" if kind == "nearest" else "half_pixel",
    )
    if align_corners or antialias:
        option = "align_corners" if align_corners else "antialias"
        ir.require(filter.mode != "nearest", f"the mode {mode!r} has no {option}")
        ir.require(not (align_corners and antialias), "antialias has no align_corners")
    if antialias:
        filter = replace(filter, cubic_a=-0.5, exclude_outside=True, antialias=True)
    return {
        "filter": filter,
        "coordinates": "align_corners" if align_corners else coordinates,
    }


def _target(
    x: Array, size: Any, scale_factor: Any, axes: Any
) -> tuple[list[Size], dict[str, Any]]:
    ir.require(
        (size is None) != (scale_factor is None), "needs a size or a scale_factor"
    )
    axes, scales = spatial_axes(x, scale_factor if size is None else size, axes), None
    if size is None:
        scales = for_each(unwrap_all(scale_factor), axes)
        size = [
            _scaled(x.shape[i], scale) for i, scale in zip(axes, scales, strict=True)
        ]
    extents = sizes(for_each(size, axes))
    # PyTorch copies an image whose size stays, whatever the scales.
    stays = extents == [x.ref.shape[axis] for axis in axes]
    return extents, {"axes": axes, "scales": None if stays else scales}


@traced
def interpolate(
    x: Array,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    *,
    align_corners: bool = False,
    antialias: bool = False,
    axes: Any = None,
) -> Any:
    """Resizes to `size`, or by `scale_factor`."""
    extents, options = _target(x, size, scale_factor, axes)
    options |= _resampling(mode, align_corners, antialias)
    return wrap_like(library.resize(to_tensor(x), extents, **options), x)


@traced
def interpolate_grad(
    x: Array,
    dy: Array,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    *,
    align_corners: bool = False,
    antialias: bool = False,
    axes: Any = None,
) -> Any:
    """The gradient of `interpolate`."""
    extents, options = _target(x, size, scale_factor, axes)
    options |= _resampling(mode, align_corners, antialias)
    new = dict(zip(options["axes"], extents, strict=True))
    shape = [new.get(axis, n) for axis, n in enumerate(x.ref.shape)]
    slopes = library.require_shape(to_tensor(dy), shape)
    return wrap_like(library.resize_grad(x.ref.shape, slopes, **options), x)
