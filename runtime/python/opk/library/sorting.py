"""Sorting along an axis. Equal elements keep their order, and NaN is the largest."""

from opk import ir
from opk.ir import Size, Tensor, ops, require
from opk.ir.extents import is_size

from .shapes import normalize_axis


def sort(
    x: Tensor, axis: int = -1, *, descending: bool = False
) -> tuple[Tensor, Tensor]:
    """Gives the elements in order, and the index that each had."""
    axis, types = normalize_axis(axis, x.ndim), (x.type, ir.int64[x.shape])
    return ops.sort(x, axis=axis, descending=descending, results=types)


def argsort(x: Tensor, axis: int = -1, *, descending: bool = False) -> Tensor:
    """Gives the indices that sort x."""
    return sort(x, axis, descending=descending)[1]


def top_k(
    x: Tensor, k: Size, axis: int = -1, *, largest: bool = True
) -> tuple[Tensor, Tensor]:
    """Gives the k largest elements, from the largest down, and their indices."""
    axis = normalize_axis(axis, x.ndim)
    n = x.shape[axis]
    fits = not (is_size(-k - 1) or is_size(k - n - 1))
    require(fits, f"cannot take {k} elements from an axis of extent {n}")
    shape = [*x.shape[:axis], k, *x.shape[axis + 1 :]]
    types = x.dtype[shape], ir.int64[shape]
    return ops.top_k(x, k=k, axis=axis, largest=largest, results=types)
