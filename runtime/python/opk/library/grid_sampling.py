"""Sampling an image at the points of a grid."""

import functools
import itertools
from collections.abc import Iterator
from typing import Literal, NamedTuple, get_args

from opk import ir
from opk.ir import Size, Tensor, require
from opk.ir.extents import maximum

from . import elementwise as e
from .arithmetic import clip, logical_and, remainder
from .creation import Operand
from .dtypes import astype, compute_type, promote_types, require_float
from .indexing import take_along_axis
from .manipulation import expand_dims, flatten, reshape
from .resizing import Filter, Mode
from .shapes import require_shape
from .slicing import unstack

Padding = Literal["zeros", "border", "reflection"]

_OFFSETS = {"nearest": [0], "linear": [0, 1], "cubic": [-1, 0, 1, 2]}


class _Tap(NamedTuple):
    """An element along one axis that takes part in each point's value."""

    place: Tensor
    weight: Operand
    is_inside: Tensor


def _reflected(index: Tensor, n: Size, align_corners: bool) -> Tensor:
    """The mirrors stand at the centres of the end elements, or at their outer edges."""
    period = maximum(2 * n - 2, 1) if align_corners else 2 * n
    phase = remainder(index, period)
    return e.minimum(phase, e.subtract(period if align_corners else period - 1, phase))


def _taps(
    points: Tensor, n: Size, filter: Filter, padding: Padding, align_corners: bool
) -> Iterator[_Tap]:
    fractions = e.multiply(e.add(points, 1), 0.5)
    if align_corners:
        places = e.multiply(fractions, n - 1)
    else:
        places = e.subtract(e.multiply(fractions, n), 0.5)
    # Beyond its reach from the ends, the filter sees the same wherever it is.
    places = places if padding == "reflection" else clip(places, -3, n + 2)
    is_nearest = filter.mode == "nearest"
    first = e.round(places) if is_nearest else e.floor(places)
    for offset in _OFFSETS[filter.mode]:
        index = e.add(astype(first, ir.int64), offset)
        distance = e.subtract(e.subtract(places, first), offset)
        if padding == "reflection":
            index = _reflected(index, n, align_corners)
        inside = clip(index, 0, n - 1)
        weight = 1 if is_nearest else filter.weight(distance)
        yield _Tap(inside, weight, e.equal(inside, index))


def grid_sample(
    x: Tensor,
    grid: Tensor,
    mode: Mode = "linear",
    padding: Padding = "zeros",
    *,
    align_corners: bool = False,
) -> Tensor:
    """Samples x, which is [batch, channels, *extents], as `torch.grid_sample` does.

    The grid is [batch, *new extents, coordinates]. The coordinates run from -1 to 1,
    and that along the last axis comes first.
    """
    require_float(x)
    require_float(grid)
    require(padding in get_args(Padding), f"has no padding {padding!r}")
    fits = x.ndim == grid.ndim > 2
    require(fits, f"cannot sample the shape {x.shape} at a grid of {grid.shape}")
    grid = require_shape(grid, [x.shape[0], *grid.shape[1:-1], x.ndim - 2])
    dtype, filter = compute_type(promote_types(x.dtype, grid.dtype)), Filter(mode)
    rows = flatten(astype(grid, dtype), 1, x.ndim - 1)
    points = unstack(expand_dims(rows, 1), -1)[::-1]
    axes = [
        _taps(each, n, filter, padding, align_corners)
        for each, n in zip(points, x.shape[2:], strict=True)
    ]
    planes, terms = flatten(x, 2), []
    for taps in itertools.product(*axes):
        index = taps[0].place
        for tap, n in zip(taps[1:], x.shape[3:], strict=True):
            index = e.add(e.multiply(index, n), tap.place)
        term = astype(take_along_axis(planes, index), dtype)
        if padding == "zeros":
            is_inside = functools.reduce(logical_and, (tap.is_inside for tap in taps))
            term = e.where(is_inside, term, 0)
        terms.append(functools.reduce(e.multiply, (tap.weight for tap in taps), term))
    y = astype(functools.reduce(e.add, terms), x.dtype)
    return reshape(y, [*x.shape[:2], *grid.shape[1:-1]])
