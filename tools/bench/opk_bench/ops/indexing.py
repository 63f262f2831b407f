"""Gathers and scatters whose indices are drawn at random."""

import math
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from ..problem import Exact, Fill, Problem, Spec
from ..workloads import Row

# Takes x, the indices and the updates, and writes to x.
Update = Callable[[Tensor, Tensor, Tensor], Tensor]


def drawn_below(extent: int, row: Row) -> Fill:
    """With `skewed`, an index is as likely as its reciprocal, like words in a text."""

    def fill(indices: Tensor) -> None:
        share = torch.rand(indices.shape, device=indices.device)
        skewed = row.attrs.get("skewed")
        drawn = (extent + 1) ** share - 1 if skewed else share * extent
        indices.copy_(drawn).clamp_(0, extent - 1)

    return fill


def coordinates_in(shape: list[int], row: Row) -> Fill:
    def fill(indices: Tensor) -> None:
        for extent, column in zip(shape, indices.unbind(-1), strict=False):
            drawn_below(extent, row)(column)

    return fill


def touched(x: Spec, elements: int) -> Spec:
    """A tensor of which a call needs no more than so many elements."""
    return replace(x, traffic=min(x.size, replace(x, shape=[elements]).size))


def gather_along(row: Row) -> Problem:
    (shape, taken), axis = row.shapes, row.attrs["axis"]
    return Problem(
        inputs={
            "x": touched(Spec(shape, row.dtype), math.prod(taken)),
            "indices": Spec(taken, "i64", fill=drawn_below(shape[axis], row)),
        },
        results={"y": Spec(taken, row.dtype)},
        body=f"%y = opk.gather_along %x, %indices {{axis = {axis}}}"
        " : ($x, $indices) -> $y",
        peer=lambda x, indices: x.gather(axis, indices),
        reference=Exact(lambda x, indices: x.gather(axis, indices)),
    )


def gather_nd(row: Row) -> Problem:
    shape, places = row.shapes
    y = Spec(places[:-1] + shape[places[-1] :], row.dtype)

    def take(x: Tensor, indices: Tensor) -> Tensor:
        return x[indices.unbind(-1)]

    return Problem(
        inputs={
            "x": touched(Spec(shape, row.dtype), y.count),
            "indices": Spec(places, "i64", fill=coordinates_in(shape, row)),
        },
        results={"y": y},
        body="%y = opk.gather_nd %x, %indices : ($x, $indices) -> $y",
        peer=take,
        reference=Exact(take),
    )


def scattering(
    row: Row, indices: Spec, shape: list[int], put: Update, add: Update
) -> Problem:
    """In place, and checked on small whole numbers, whose sums do not round."""
    adds = row.attrs["combine"] == "add"
    updates = Spec(shape, row.dtype, probe=lambda u: u.random_(-2, 3))
    y = touched(replace(updates, shape=row.shapes[0]), updates.count)
    attributes = f'combine = "{row.attrs["combine"]}"'
    attributes += f", axis = {row.attrs['axis']}" if "axis" in row.attrs else ""
    attributes += ", unique = true" * row.attrs.get("unique", False)

    def reference(x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        if adds:
            return add(x.double(), indices, updates.double())
        # PyTorch's deterministic scatters let the last update win too.
        torch.use_deterministic_algorithms(True)
        try:
            return put(x.clone(), indices, updates)
        finally:
            torch.use_deterministic_algorithms(False)

    return Problem(
        inputs={
            "x": y if adds else replace(y, traffic=0),
            "indices": indices,
            "updates": updates,
        },
        results={"y": y},
        in_place=True,
        body=f"%y = opk.{row.op} %x, %indices, %updates {{{attributes}}}"
        " : ($x, $indices, $updates) -> $y",
        peer=add if adds else put,
        reference=Exact(reference),
    )


def along(shape: list[int], indices: list[int], axis: int, row: Row) -> Spec:
    """Indices for an axis, which differ along it if the row says `unique`."""
    extent, own = shape[row.attrs["axis"]], indices[axis]

    def fill_unique(target: Tensor) -> None:
        lines = target.movedim(axis, -1)
        scores = torch.rand([*lines.shape[:-1], extent], device=target.device)
        lines.copy_(scores.topk(own).indices)

    fill = fill_unique if row.attrs.get("unique") else drawn_below(extent, row)
    return Spec(indices, "i64", fill=fill)


def scatter(row: Row) -> Problem:
    (shape, count), axis = row.shapes, row.attrs["axis"]
    return scattering(
        row,
        along(shape, count, 0, row),
        shape[:axis] + count + shape[axis + 1 :],
        put=lambda x, indices, updates: x.index_copy_(axis, indices, updates),
        add=lambda x, indices, updates: x.index_add_(axis, indices, updates),
    )


def scatter_along(row: Row) -> Problem:
    (shape, named), axis = row.shapes, row.attrs["axis"]
    return scattering(
        row,
        along(shape, named, axis, row),
        named,
        put=lambda x, indices, updates: x.scatter_(axis, indices, updates),
        add=lambda x, indices, updates: x.scatter_add_(axis, indices, updates),
    )


def scatter_nd(row: Row) -> Problem:
    shape, places = row.shapes
    return scattering(
        row,
        Spec(places, "i64", fill=coordinates_in(shape, row)),
        places[:-1] + shape[places[-1] :],
        put=lambda x, indices, updates: x.index_put_(indices.unbind(-1), updates),
        add=lambda x, indices, updates: x.index_put_(
            indices.unbind(-1), updates, accumulate=True
        ),
    )


OPS = {
    op.__name__: op
    for op in (gather_along, gather_nd, scatter, scatter_along, scatter_nd)
}
