"""What each of Paddle's ops that take or put elements by indices becomes."""

import math
from collections.abc import Sequence

from opk import ir
from opk import library as L
from opk.frontends.importer.model import Rule
from opk.frontends.importer.operands import Integers, number
from opk.ir import Tensor, require

from .movement import one_axis


def _gather(x: Tensor, index: Tensor, axis: Integers) -> Tensor:
    """A column of indices counts as a vector."""
    index = L.squeeze(index, [1]) if index.ndim == 2 else index
    return L.take(x, index, one_axis(axis))


def _embedding(
    ids: Tensor, table: Tensor, *, padding_idx: int, sparse: bool = False
) -> Tensor:
    """A negative id does not count from the end."""
    ids = L.astype(ids, ir.int64)
    rows = L.take(table, ids, 0, wraps=False)
    if padding_idx == -1:
        return rows
    return L.where(L.expand_dims(L.equal(ids, padding_idx), -1), 0, rows)


def _cropped(x: Tensor, extents: Sequence[ir.Size]) -> Tensor:
    """Paddle ignores the updates that lie beyond the indices."""
    x = L.get_slice(x, {axis: slice(n) for axis, n in enumerate(extents)})
    return L.require_shape(x, [*extents, *x.shape[len(extents) :]])


def _scatter(x: Tensor, index: Tensor, updates: Tensor, *, overwrite: bool) -> Tensor:
    """Without `overwrite`, a row becomes the sum of its updates."""
    index = L.squeeze(index, [1]) if index.ndim == 2 else index
    updates = L.require_shape(_cropped(updates, index.shape), index.shape + x.shape[1:])
    if overwrite:
        return L.scatter(x, index, updates)
    # Equal updates need no order.
    return L.scatter(L.scatter(x, index, 0, unique=True), index, updates, combine="add")


def _scatter_nd_add(x: Tensor, index: Tensor, updates: Tensor) -> Tensor:
    updates = L.require_shape(updates, L.entries_shape(x, index))
    return L.scatter_nd(x, index, updates, combine="add")


_REDUCTIONS: dict[str, L.Combine] = {
    "assign": "set",
    "add": "add",
    "mean": "add",
    "mul": "mul",
    "multiply": "mul",
    "amin": "min",
    "amax": "max",
}


def _identity(combine: L.Combine, dtype: ir.DType) -> float:
    lowest, highest = (
        (-math.inf, math.inf) if dtype.is_float else ir.finite_range(dtype)
    )
    return {"add": 0, "mul": 1, "min": highest, "max": lowest}[combine]


@L.rounded_once
def _put_along_axis(
    x: Tensor,
    indices: Tensor,
    values: Tensor,
    *,
    axis: int,
    reduce: str,
    include_self: bool,
) -> Tensor:
    require(reduce in _REDUCTIONS, f"has no reduction {reduce!r}")
    combine, values = _REDUCTIONS[reduce], _cropped(values, indices.shape)
    if not include_self and combine != "set":
        x = L.scatter_along(x, indices, _identity(combine, x.dtype), axis, unique=True)
    y = L.scatter_along(x, indices, values, axis, combine=combine)
    if reduce != "mean":
        return y
    counts = L.full_like(x, int(include_self), ir.int32)
    counts = L.maximum(L.scatter_along(counts, indices, 1, axis, combine="add"), 1)
    divide = L.divide if x.dtype.is_float else L.floor_divide
    return divide(y, L.astype(counts, x.dtype))


def _index_add(x: Tensor, index: Tensor, values: Tensor, *, axis: int) -> Tensor:
    values = L.require_shape(values, L.take(x, index, axis).shape)
    return L.scatter(x, index, values, axis, combine="add")


def _index_put(
    x: Tensor, indices: Sequence[Tensor], values: Tensor, *, accumulate: bool
) -> Tensor:
    has_mask = any(index.dtype is ir.bool_ for index in indices)
    require(not has_mask, "data on the device decides how many places its mask has")
    return L.put_points(x, indices, values, combine="add" if accumulate else "set")


def _argsort(
    x: Tensor, *, axis: int, descending: bool, stable: bool = False
) -> list[Tensor]:
    results = L.sort(_as_vector(x), axis, descending=descending)
    return [L.reshape(y, x.shape) for y in results]


def _top_k(
    x: Tensor, k: Integers, *, axis: int, largest: bool, sorted: bool
) -> list[Tensor]:
    results = L.top_k(_as_vector(x), number(k, "length"), axis, largest=largest)
    return [y if x.ndim else L.reshape(y, []) for y in results]


def _as_vector(x: Tensor) -> Tensor:
    """Paddle lets a tensor of rank 0 have an axis."""
    return x if x.ndim else L.reshape(x, [1])


RULES: dict[str, Rule] = {
    "gather": _gather,
    "gather_nd": lambda x, index: L.gather_nd(x, index),
    "index_select": L.take,
    "index_sample": lambda x, index: L.gather_along(x, index, 1, wraps=False),
    "take_along_axis": lambda x, indices, axis: L.gather_along(x, indices, axis),
    "embedding": _embedding,
    "embedding_with_scaled_gradient": _embedding,
    "scatter": _scatter,
    "scatter_nd_add": _scatter_nd_add,
    "put_along_axis": _put_along_axis,
    "index_add": _index_add,
    "index_put": _index_put,
    "argsort": _argsort,
    "topk": _top_k,
}
