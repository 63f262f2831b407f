"""Rules for ops that read or write elements by their indices."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from opk import ir
from opk import library as L
from opk.ir import Size, Tensor, TensorType

from .promotion import convert
from .table import aten, rule, with_an_axis

Indices = Sequence[Tensor | None]
"""None stands for a whole axis."""

_COMBINES: dict[str | None, Any] = {
    None: "set",
    "add": "add",
    "sum": "add",
    "mean": "add",
    "multiply": "mul",
    "prod": "mul",
    "amin": "min",
    "amax": "max",
}


@rule(aten.embedding)
def embedding(
    out: TensorType, weight: Tensor, indices: Tensor, *_: Any, **__: Any
) -> Tensor:
    return L.take(weight, indices, 0, wraps=False)


@rule(aten.embedding_dense_backward)
def embedding_backward(
    out: TensorType,
    dy: Tensor,
    indices: Tensor,
    rows: Size,
    padding: Size,
    scales: bool,
) -> Tensor:
    skipped = None if padding == -1 else padding
    return L.embedding_grad(dy, indices, rows, skipped, scale_by_frequency=scales)


@rule(aten.index_select)
def index_select(out: Any, x: Tensor, dim: int, index: Tensor) -> Tensor:
    taken = L.take(with_an_axis(x), L.flatten(index), dim, wraps=False)
    return L.reshape(taken, out.shape)


@rule(aten.gather)
def gather(
    out: Any, x: Tensor, dim: int, index: Tensor, sparse_grad: bool = False
) -> Tensor:
    if 0 in index.shape:
        return L.full(out.shape, 0, out.dtype)
    taken = L.gather_along(with_an_axis(x), with_an_axis(index), dim, wraps=False)
    return L.reshape(taken, out.shape)


def _is_mask(index: Tensor) -> bool:
    return index.dtype.bits < 32


def _arrange(x: Tensor, indices: Indices) -> tuple[list[int], list[Tensor], int]:
    """Gives an order of x's axes in which the indexed ones are neighbours, their
    indices, and the first of them."""
    given = {axis: each for axis, each in enumerate(indices) if each is not None}
    ir.require(not any(map(_is_mask, given.values())), "a mask decides a size")
    order, first = list(range(x.ndim)), min(given)
    # Indices with a slice between them put their axes first.
    if max(given) - first >= len(given):
        order, first = sorted(order, key=lambda axis: axis not in given), 0
    return order, list(given.values()), first


@rule(aten.index.Tensor, aten._unsafe_index.Tensor)
def index(out: TensorType, x: Tensor, indices: Indices) -> Tensor:
    order, points, first = _arrange(x, indices)
    return L.take_points(L.permute_dims(x, order), points, first)


def _clip(x: Tensor, indices: Indices) -> Indices:
    return [
        i and L.clip(L.astype(i, ir.int64), -n, n - 1)
        for i, n in zip(indices, x.shape, strict=False)
    ]


@rule(aten._unsafe_masked_index)
def masked_index(
    out: Any, x: Tensor, mask: Tensor, indices: Indices, fill: Any
) -> Tensor:
    """Where the mask is false, an index may be out of range."""
    fill = convert(fill, out.dtype)
    if 0 in x.shape:
        return L.full(out.shape, fill, out.dtype)
    return L.where(mask, index(out, x, _clip(x, indices)), fill)


def _may_skip_ordering(combine: str) -> bool:
    """Of several values for one place, PyTorch by default keeps any."""
    return combine == "set" and not torch.are_deterministic_algorithms_enabled()


def _put_by_mask(
    x: Tensor, axis: int, mask: Tensor, value: Tensor, accumulate: bool
) -> Tensor:
    ir.require(all(n == 1 for n in value.shape), "a mask decides a size")
    mask = L.expand_dims(L.astype(mask, ir.bool_), range(mask.ndim, x.ndim - axis))
    value = L.reshape(value, ())
    return L.where(mask, L.add(x, value) if accumulate else value, x)


@rule(aten.index_put)
def index_put(
    out: TensorType,
    x: Tensor,
    indices: Indices,
    values: Tensor,
    accumulate: bool = False,
) -> Tensor:
    values = convert(values, x.dtype)
    given = [(axis, each) for axis, each in enumerate(indices) if each is not None]
    if len(given) == 1 and _is_mask(given[0][1]):
        return _put_by_mask(x, *given[0], values, accumulate)
    order, points, first = _arrange(x, indices)
    rank = x.ndim - len(points) + max(each.ndim for each in points)
    combine = _COMBINES["add" if accumulate else None]
    y = L.put_points(
        L.permute_dims(x, order),
        points,
        L.squeeze(values, range(values.ndim - rank)),
        first,
        combine=combine,
        unique=_may_skip_ordering(combine),
    )
    return L.permute_dims(y, [order.index(axis) for axis in range(x.ndim)])


@rule(aten._unsafe_masked_index_put_accumulate)
def masked_index_add(
    out: TensorType, x: Tensor, mask: Tensor, indices: Indices, values: Tensor
) -> Tensor:
    if 0 in x.shape:
        return x
    return index_put(out, x, _clip(x, indices), L.where(mask, values, 0), True)


def _identity(combine: str, dtype: ir.DType) -> float:
    if combine in ("add", "mul"):
        return int(combine == "mul")
    ends = (-torch.inf, torch.inf) if dtype.is_float else ir.finite_range(dtype)
    return ends[combine == "min"]


def _reduce_into(
    scatter: Any, x: Tensor, updates: Any, reduce: str | None, include_self: bool = True
) -> Tensor:
    """`scatter` is a function of the library that lacks only x and the updates."""
    y, combine = with_an_axis(x), _COMBINES[reduce]
    if not include_self:
        y = scatter(y, updates=_identity(combine, x.dtype), unique=True)
    if reduce != "mean":
        y = scatter(
            y, updates=updates, combine=combine, unique=_may_skip_ordering(combine)
        )
        return L.reshape(y, x.shape)
    wide = L.compute_type(x.dtype) if x.dtype.is_float else x.dtype
    sums = scatter(L.astype(y, wide), updates=L.astype(updates, wide), combine="add")
    counts = scatter(L.full_like(y, include_self, ir.int32), updates=1, combine="add")
    divide = L.divide if wide.is_float else L.floor_divide
    return L.reshape(divide(sums, L.astype(L.maximum(counts, 1), wide)), x.shape)


@rule(
    aten.scatter.src,
    aten.scatter.value,
    aten.scatter.reduce,
    aten.scatter.value_reduce,
    aten.scatter_reduce.two,
)
def scatter(
    out: TensorType,
    x: Tensor,
    dim: int,
    index: Tensor,
    source: Any,
    reduce: str | None = None,
    *,
    include_self: bool = True,
) -> Tensor:
    if 0 in index.shape:
        return x
    index, updates = with_an_axis(index), convert(source, x.dtype)
    if updates.ndim:
        # The source may be larger than the index.
        part = L.get_slice(updates, dict(enumerate(map(slice, index.shape))))
        updates = ir.assume_shape(part, index.shape)
    along = partial(L.scatter_along, indices=index, axis=dim, wraps=False)
    return _reduce_into(along, x, updates, reduce, include_self)


rule(aten.scatter_add)(partial(scatter, reduce="add"))


@rule(aten.index_copy, aten.index_reduce)
def index_reduce(
    out: TensorType,
    x: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    reduce: str | None = None,
    *,
    include_self: bool = True,
) -> Tensor:
    entries = partial(L.scatter, indices=L.flatten(index), axis=dim, wraps=False)
    return _reduce_into(entries, x, source, reduce, include_self)


@rule(aten.index_add)
def index_add(
    out: TensorType,
    x: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    *,
    alpha: Any = 1,
) -> Tensor:
    source = source if alpha == 1 else L.multiply(source, convert(alpha, x.dtype))
    return index_reduce(out, x, dim, index, source, "add")
