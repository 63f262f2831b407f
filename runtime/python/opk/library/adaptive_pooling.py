"""Pooling to given sizes, over the last axes or over `axes`.

Of m bins on an axis of n, bin i has the elements from ⌊i·n/m⌋ up to ⌈(i + 1)·n/m⌉.
"""

import math
from collections.abc import Sequence

from opk import ir
from opk.ir import Size, Tensor, require
from opk.ir.extents import exact_quotient, is_size, product

from . import elementwise as e
from . import reductions as r
from .creation import arange, full
from .dtypes import astype, compute_type, require_float, widen
from .indexing import positions, take_grid
from .manipulation import expand_dims, reshape
from .pooling import (
    Pool,
    avg_pool,
    first_maximum,
    max_pool,
    max_pool_with_indices,
)
from .shapes import Shape, expand, normalize_axes


def _targets(shape: Shape, sizes: Shape, axes: Sequence[int] | None) -> dict[int, Size]:
    axes = normalize_axes(axes or range(-len(sizes), 0), len(shape))
    require(len(axes) == len(sizes), f"needs {len(axes)} sizes, not {sizes}")
    for axis, m in zip(axes, sizes, strict=True):
        is_empty = is_size(-m) or shape[axis] == 0
        require(not is_empty, f"cannot pool {shape[axis]} elements into {m}")
    return dict(zip(axes, sizes, strict=True))


def _even_pool(shape: Shape, targets: dict[int, Size]) -> Pool | None:
    """Gives the plain pool that has these bins, if the sizes are known to divide."""
    lengths = [exact_quotient(shape[axis], m) for axis, m in targets.items()]
    sizes = [length for length in lengths if length is not None]
    return Pool(sizes, axes=list(targets)) if sizes == lengths else None


def _bounds(bins: Tensor, n: Size, m: Size) -> tuple[Tensor, Tensor]:
    scaled = e.multiply(bins, n)
    return e.divide(scaled, m), e.divide(e.add(scaled, n + m - 1), m)


def _members(n: Size, m: Size) -> tuple[Tensor, Tensor]:
    """Gives a row of indices for each bin, and says which are no repeat of its last."""
    divisor = math.gcd(n, m) if isinstance(n, int) and isinstance(m, int) else 1
    longest = (n + 2 * m - divisor - 1) // m
    start, stop = _bounds(expand_dims(arange(0, m, 1, ir.int64), 1), n, m)
    members = e.add(start, arange(0, longest, 1, ir.int64))
    return e.minimum(members, e.subtract(stop, 1)), e.less(members, stop)


def _bins(x: Tensor, targets: dict[int, Size]) -> Tensor:
    """Splits each pooled axis into bins and their elements."""
    return take_grid(x, {i: _members(x.shape[i], m)[0] for i, m in targets.items()})


def _within(targets: dict[int, Size]) -> list[int]:
    """Gives the axes of `_bins` that run within a bin."""
    return [axis + i + 1 for i, axis in enumerate(sorted(targets))]


def _bin_sums(x: Tensor, targets: dict[int, Size]) -> Tensor:
    bins = _bins(x, targets)
    for axis, within in zip(sorted(targets), _within(targets), strict=True):
        _, counts = _members(x.shape[axis], targets[axis])
        bins = e.where(expand_dims(counts, range(within + 1 - bins.ndim, 0)), bins, 0)
    return r.sum(bins, _within(targets), dtype=compute_type(x.dtype))


def _per_element(y: Tensor, shape: Shape, targets: dict[int, Size]) -> Tensor:
    """Divides each bin's value by its number of elements."""
    count = full((), 1, ir.int64)
    for axis, m in targets.items():
        start, stop = _bounds(positions(y, axis), shape[axis], m)
        count = e.multiply(count, e.subtract(stop, start))
    return e.divide(y, astype(count, y.dtype))


def adaptive_avg_pool(
    x: Tensor, sizes: Shape, axes: Sequence[int] | None = None
) -> Tensor:
    require_float(x)
    targets = _targets(x.shape, sizes, axes)
    if all(m == 1 for m in sizes):
        return r.mean(x, list(targets), keepdims=True)
    if pool := _even_pool(x.shape, targets):
        return avg_pool(x, pool)
    return astype(_per_element(_bin_sums(x, targets), x.shape, targets), x.dtype)


def adaptive_avg_pool_grad(shape: Shape, dy: Tensor, axes: Sequence[int]) -> Tensor:
    """`shape` is the input's."""
    require_float(dy)
    sizes = [dy.shape[axis] for axis in normalize_axes(axes, dy.ndim)]
    targets = _targets(shape, sizes, axes)
    shares = _per_element(widen(dy), shape, targets)
    if all(m == 1 for m in sizes):
        return expand(astype(shares, dy.dtype), shape)
    # The bins that hold an element are that element's bin, with n and m exchanged.
    return astype(_bin_sums(shares, {axis: shape[axis] for axis in targets}), dy.dtype)


def adaptive_max_pool(
    x: Tensor, sizes: Shape, axes: Sequence[int] | None = None
) -> Tensor:
    targets = _targets(x.shape, sizes, axes)
    if pool := _even_pool(x.shape, targets):
        return max_pool(x, pool)
    return r.max(_bins(x, targets), _within(targets))


def adaptive_max_pool_with_indices(
    x: Tensor, sizes: Shape, axes: Sequence[int] | None = None
) -> tuple[Tensor, Tensor]:
    """Gives also each first maximum's row-major index over the pooled axes."""
    targets = _targets(x.shape, sizes, axes)
    if pool := _even_pool(x.shape, targets):
        return max_pool_with_indices(x, pool)
    plane = [n if axis in targets else 1 for axis, n in enumerate(x.shape)]
    indices = reshape(arange(0, product(plane), 1, ir.int64), plane)
    return first_maximum(_bins(x, targets), _bins(indices, targets), _within(targets))
