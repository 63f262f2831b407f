"""The arguments that pooling and resizing share.

Both work on `axes`, or else on the last axes, one for each size. A single number stands
for every axis after the batch's and the channels'.
"""

from typing import Any

from opk import ir, library

from .lifting import require_array, static
from .values import Array, result_layout, wrap


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple)


def spatial_axes(x: Array, given: Any, axes: Any) -> list[int]:
    ndim = require_array(x).ndim
    if axes is not None:
        return library.normalize_axes(static(axes), ndim)
    if _is_sequence(given):
        return library.normalize_axes(range(-len(given), 0), ndim)
    advice = "give a size for each axis"
    ir.require(ndim > 2, f"{x.ref.shape} has no axis after the channels': {advice}")
    return list(range(2, ndim))


def for_each(value: Any, axes: list[int]) -> list[Any]:
    values = list(value) if _is_sequence(value) else [value] * len(axes)
    ir.require(len(values) == len(axes), f"needs {len(axes)} values, not {value}")
    return values


def wrap_like(y: Any, x: Array) -> Any:
    layout = result_layout(x)
    return tuple(wrap(z, layout) for z in y) if _is_sequence(y) else wrap(y, layout)
