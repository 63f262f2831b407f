"""Rules for reductions and scans."""

from collections.abc import Callable, Sequence
from typing import Any

from opk import library as L
from opk.ir import Tensor, TensorType

from .table import aten, rule, with_an_axis

Dims = int | Sequence[int] | None


def _axes(x: Tensor, dim: Dims) -> Dims:
    """To ATen no axis means all of them, and a tensor of rank 0 has an axis."""
    return None if x.ndim == 0 or dim == [] or dim == () else dim


def _accumulation(reduce: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def apply(
        out: TensorType, x: Tensor, dim: Dims = None, keepdim: bool = False
    ) -> Tensor:
        return reduce(x, _axes(x, dim), dtype=out.dtype, keepdims=keepdim)

    return apply


def _selection(reduce: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def apply(
        out: TensorType, x: Tensor, dim: Dims = None, keepdim: bool = False
    ) -> Tensor:
        return reduce(x, _axes(x, dim), keepdims=keepdim)

    return apply


rule(aten.sum, aten.sum.dim_IntList)(_accumulation(L.sum))
rule(aten.mean, aten.mean.dim)(_accumulation(L.mean))
rule(aten.prod, aten.prod.dim_int)(_accumulation(L.prod))
rule(aten.amax, aten.max)(_selection(L.max))
rule(aten.amin, aten.min)(_selection(L.min))
rule(aten.argmax)(_selection(L.argmax))
rule(aten.argmin)(_selection(L.argmin))


def _scan(scan: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def apply(out: Any, x: Tensor, dim: int) -> Tensor:
        return L.reshape(scan(with_an_axis(L.astype(x, out.dtype)), dim), out.shape)

    return apply


rule(aten.cumsum)(_scan(L.cumsum))
rule(aten.cumprod)(_scan(L.cumprod))


@rule(aten.any, aten.any.dim, aten.any.dims)
def any_(out: TensorType, x: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    return L.any(x, dim if x.ndim else None, keepdims=keepdim)


@rule(aten.max.dim)
def max_with_index(
    out: Any, x: Tensor, dim: int, keepdim: bool = False
) -> list[Tensor]:
    return [_selection(f)(out, x, dim, keepdim) for f in (L.max, L.argmax)]


@rule(aten.min.dim)
def min_with_index(
    out: Any, x: Tensor, dim: int, keepdim: bool = False
) -> list[Tensor]:
    return [_selection(f)(out, x, dim, keepdim) for f in (L.min, L.argmin)]


@rule(aten.var.correction)
def var(
    out: Any,
    x: Tensor,
    dim: Dims = None,
    *,
    correction: Any = None,
    keepdim: bool = False,
) -> Tensor:
    correction = 1 if correction is None else correction
    return L.var(x, _axes(x, dim), correction=correction, keepdims=keepdim)


@rule(aten.var_mean.correction)
def var_mean(
    out: Any,
    x: Tensor,
    dim: Dims = None,
    *,
    correction: Any = None,
    keepdim: bool = False,
) -> list[Tensor]:
    x = L.widen(x)
    mean, _ = L.moments(x, _axes(x, dim), keepdims=keepdim)
    return [var(out, x, dim, correction=correction, keepdim=keepdim), mean]


@rule("prims.prepare_softmax_online.default")
def prepare_softmax(out: Any, x: Tensor, dim: int) -> list[Tensor]:
    peak = L.max(x, _axes(x, dim), keepdims=True)
    terms = L.exp(L.subtract(x, peak))
    return [peak, L.sum(terms, _axes(x, dim), keepdims=True)]
