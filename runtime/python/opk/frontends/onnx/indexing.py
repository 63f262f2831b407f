"""What each of ONNX's ops that take or put elements by indices becomes."""

from opk import ir
from opk import library as L
from opk.frontends.importer.model import Rule
from opk.frontends.importer.operands import number
from opk.ir import Tensor, require

_REDUCTIONS: dict[str, L.Combine] = {
    "none": "set",
    "add": "add",
    "mul": "mul",
    "min": "min",
    "max": "max",
}


def _combine(reduction: str) -> L.Combine:
    require(reduction in _REDUCTIONS, f"has no reduction {reduction!r}")
    return _REDUCTIONS[reduction]


def _scatter_elements(
    x: Tensor, indices: Tensor, updates: Tensor, axis: int = 0, reduction: str = "none"
) -> Tensor:
    updates = L.require_shape(updates, indices.shape)
    return L.scatter_along(x, indices, updates, axis, combine=_combine(reduction))


def _scatter_nd(
    x: Tensor, indices: Tensor, updates: Tensor, reduction: str = "none"
) -> Tensor:
    combine, shape = _combine(reduction), L.entries_shape(x, indices)
    return L.scatter_nd(x, indices, L.require_shape(updates, shape), combine=combine)


def _by_sample(indices: Tensor, x: Tensor, axis: int) -> Tensor:
    """Lines up a vector of indices with an axis of x."""
    return L.along(indices, L.full_like(x, 0, ir.int64), axis)


def _tensor_scatter(
    cache: Tensor,
    update: Tensor,
    starts: Tensor | None = None,
    axis: int = -2,
    mode: str = "linear",
) -> Tensor:
    """Writes each sample's update along `axis`, from that sample's start on."""
    require(mode in ("linear", "circular"), f"has no mode {mode!r}")
    axis = L.normalize_axis(axis, cache.ndim)
    require(axis, "its axis must not be that of the batch")
    require(update.ndim == cache.ndim, f"its update needs the rank of {cache.type}")
    shape = [*cache.shape[:axis], update.shape[axis], *cache.shape[axis + 1 :]]
    update = L.require_shape(update, shape)
    places = L.positions(update, axis)
    if starts:
        places = L.add(places, _by_sample(starts, update, 0))
    if mode == "circular":
        places = L.remainder(places, cache.shape[axis])
    places = L.broadcast_to(places, shape)
    return L.scatter_along(cache, places, update, axis, unique=True, wraps=False)


def _reverse_sequence(
    x: Tensor, lengths: Tensor, batch_axis: int = 1, time_axis: int = 0
) -> Tensor:
    require({batch_axis, time_axis} == {0, 1}, "its axes must be 0 and 1")
    times = L.positions(x, time_axis)
    last = L.subtract(_by_sample(lengths, x, batch_axis), 1)
    sources = L.where(L.less_equal(times, last), L.subtract(last, times), times)
    return L.gather_along(x, L.broadcast_to(sources, x.shape), time_axis)


def _top_k(
    x: Tensor, k: Tensor, axis: int = -1, largest: int = 1, sorted: int = 1
) -> tuple[Tensor, Tensor]:
    return L.top_k(x, number(k, "length"), axis, largest=bool(largest))


RULES: dict[str, Rule] = {
    "Gather": lambda x, indices, axis=0: L.take(x, indices, axis),
    "GatherElements": lambda x, indices, axis=0: L.gather_along(x, indices, axis),
    "GatherND": L.gather_nd,
    "Scatter": _scatter_elements,
    "ScatterElements": _scatter_elements,
    "ScatterND": _scatter_nd,
    "TensorScatter": _tensor_scatter,
    "ReverseSequence": _reverse_sequence,
    "TopK": _top_k,
}
