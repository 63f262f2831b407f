"""Rules for sorting and selection."""

from collections.abc import Iterable
from typing import Any

from opk import library as L
from opk.ir import Size, Tensor

from .table import aten, rule, with_an_axis


def _shaped(out: Any, results: Iterable[Tensor]) -> list[Tensor]:
    return [L.reshape(x, type.shape) for x, type in zip(results, out, strict=True)]


@rule(aten.sort, aten.sort.stable)
def sort(
    out: Any, x: Tensor, dim: int = -1, descending: bool = False, *, stable: Any = None
) -> list[Tensor]:
    return _shaped(out, L.sort(with_an_axis(x), dim, descending=descending))


@rule(aten.topk)
def topk(
    out: Any,
    x: Tensor,
    k: Size,
    dim: int = -1,
    largest: bool = True,
    sorted: bool = True,
) -> list[Tensor]:
    return _shaped(
        out, L.top_k(with_an_axis(x), k if x.ndim else 1, dim, largest=largest)
    )


@rule(aten.kthvalue)
def kthvalue(
    out: Any, x: Tensor, k: Size, dim: int = -1, keepdim: bool = False
) -> list[Tensor]:
    return _shaped(out, L.kthvalue(with_an_axis(x), k, dim))
