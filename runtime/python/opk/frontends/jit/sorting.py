"""Sorting, which is always stable, and puts NaN above every number."""

from opk import library
from opk.ir import Tensor

from .lifting import lift


def _sorted(x: Tensor, axis: int | None, descending: bool) -> tuple[Tensor, Tensor]:
    if axis is None:
        x, axis = library.flatten(x), 0
    return library.sort(x, axis, descending=descending)


def _sort(
    x: Tensor, axis: int | None = -1, *, descending: bool = False, stable: bool = True
) -> Tensor:
    """Gives the elements in order."""
    return _sorted(x, axis, descending)[0]


def _argsort(
    x: Tensor, axis: int | None = -1, *, descending: bool = False, stable: bool = True
) -> Tensor:
    """Gives the indices that sort x."""
    return _sorted(x, axis, descending)[1]


argsort = lift(_argsort, name="argsort")
sort = lift(_sort, name="sort")
top_k = lift(library.top_k)
