"""Rules for pooling, and for the resizing that Inductor does not write out."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from opk import ir
from opk import library as L
from opk.ir import Size, Tensor
from opk.ir.extents import product

from .table import aten, rule

Sizes = Size | Sequence[Size]
"""One number stands for all pooled axes."""


def _pool(
    rank: int,
    size: Sizes,
    stride: Sizes = (),
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
) -> L.Pool:
    def spread(sizes: Sizes) -> list[Size]:
        given = list(sizes) if isinstance(sizes, Sequence) else [sizes]
        return given * rank if len(given) == 1 else given

    pads = [(n, n) for n in spread(padding)]
    return L.Pool(spread(size), spread(stride), pads, spread(dilation), ceil_mode)


def max_pool(rank: int, out: Any, x: Tensor, *window: Any) -> Sequence[Tensor]:
    return L.max_pool_with_indices(x, _pool(rank, *window))


def max_pool_backward(rank: int, out: Any, dy: Tensor, x: Tensor, *rest: Any) -> Tensor:
    """A region may give it Inductor's int8 offsets, in place of ATen's indices."""
    *window, indices = rest
    gradient = (
        L.max_pool_grad_from_offsets if indices.dtype is ir.int8 else L.max_pool_grad
    )
    return gradient(out.shape, dy, indices, _pool(rank, *window))


@rule("prims._low_memory_max_pool_with_offsets.default")
def max_pool_with_offsets(
    out: Any, x: Tensor, size: Sequence[Size], *rest: Any
) -> Sequence[Tensor]:
    """Inductor saves, for the backward pass, each maximum's index in its window."""
    return L.max_pool_with_offsets(x, _pool(len(size), size, *rest))


@rule("prims._low_memory_max_pool_offsets_to_indices.default")
def offsets_to_indices(out: Any, offsets: Tensor, *lists: Sequence[Size]) -> Tensor:
    sizes, rank = lists[0], len(lists[0])
    wide, indices = L.astype(offsets, ir.int32), L.full((), 0, ir.int64)
    for i, (size, n, stride, padding, dilation) in enumerate(zip(*lists, strict=True)):
        within = L.fmod(L.divide(wide, product(sizes[i + 1 :])), size)
        start = L.subtract(L.multiply(L.positions(offsets, i - rank), stride), padding)
        place = L.add(start, L.multiply(L.astype(within, ir.int64), dilation))
        indices = L.add(L.multiply(indices, n), place)
    return indices


def _averaging(
    rank: int,
    size: Sizes,
    stride: Sizes = (),
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor: Size | None = None,
) -> dict[str, Any]:
    pool = _pool(rank, size, stride, padding, 1, ceil_mode)
    return {"pool": pool, "count_include_pad": count_include_pad, "divisor": divisor}


def avg_pool(rank: int, out: Any, x: Tensor, *rest: Any) -> Tensor:
    return L.avg_pool(x, **_averaging(rank, *rest))


def avg_pool_backward(rank: int, out: Any, dy: Tensor, x: Tensor, *rest: Any) -> Tensor:
    return L.avg_pool_grad(out.shape, dy, **_averaging(rank, *rest))


def adaptive_avg_pool(rank: int, out: Any, x: Tensor, sizes: Any) -> Tensor:
    return L.adaptive_avg_pool(x, out.shape[-rank:])


def adaptive_avg_pool_backward(rank: int, out: Any, dy: Tensor, x: Tensor) -> Tensor:
    return L.adaptive_avg_pool_grad(out.shape, dy, range(-rank, 0))


def adaptive_max_pool(rank: int, out: Any, x: Tensor, sizes: Any) -> Sequence[Tensor]:
    return L.adaptive_max_pool_with_indices(x, out[0].shape[-rank:])


def adaptive_max_pool_backward(
    rank: int, out: Any, dy: Tensor, x: Tensor, indices: Tensor
) -> Tensor:
    zeros = L.full(out.shape, 0, out.dtype)
    planes = (L.flatten(each, dy.ndim - rank) for each in (zeros, indices, dy))
    dx, indices, dy = planes
    return L.reshape(L.scatter_along(dx, indices, dy, -1, combine="add"), out.shape)


_BY_NAME: dict[str, Any] = {
    "max_pool{}d_with_indices": max_pool,
    "max_pool{}d_with_indices_backward": max_pool_backward,
    "avg_pool{}d": avg_pool,
    "avg_pool{}d_backward": avg_pool_backward,
    "_adaptive_avg_pool{}d": adaptive_avg_pool,
    "_adaptive_avg_pool{}d_backward": adaptive_avg_pool_backward,
    "adaptive_max_pool{}d": adaptive_max_pool,
    "adaptive_max_pool{}d_backward": adaptive_max_pool_backward,
}
for _name, _function in _BY_NAME.items():
    for _rank in (2, 3):
        rule(getattr(aten, _name.format(_rank)))(partial(_function, _rank))


def _placement(
    old: L.Shape, new: L.Shape, align_corners: bool, *scales: float | None
) -> dict[str, Any]:
    """With antialiasing, `align_corners` changes only the scales."""
    if align_corners:
        sizes: list[Any] = [*old[-2:], *new[-2:]]
        has_corners = all(isinstance(n, int) and n > 1 for n in sizes)
        ir.require(has_corners, "opk aligns the corners of static images only")
        scales = tuple((sizes[i + 2] - 1) / (sizes[i] - 1) for i in range(2))
    # Eager copies along an axis whose extent stays, whatever its scale.
    axes = zip(old[-2:], new[-2:], [*scales, None, None], strict=False)
    return {"axes": (-2, -1), "scales": [None if n == m else s for n, m, s in axes]}


def resize(filter: L.Filter, out: Any, x: Tensor, sizes: Any, *rest: Any) -> Tensor:
    ir.require(x.dtype.is_float, "eager resizes integers in fixed point")
    return L.resize(x, out.shape[-2:], filter, **_placement(x.shape, out.shape, *rest))


def resize_backward(
    filter: L.Filter, out: Any, dy: Tensor, sizes: Any, shape: Any, *rest: Any
) -> Tensor:
    return L.resize_grad(
        out.shape, dy, filter, **_placement(out.shape, dy.shape, *rest)
    )


_FILTERS = {
    "bilinear": L.Filter("linear", exclude_outside=True, antialias=True),
    "bicubic": L.Filter("cubic", cubic_a=-0.5, exclude_outside=True, antialias=True),
}
for _name, _filter in _FILTERS.items():
    rule(getattr(aten, f"_upsample_{_name}2d_aa"))(partial(resize, _filter))
    rule(getattr(aten, f"_upsample_{_name}2d_aa_backward"))(
        partial(resize_backward, _filter)
    )
