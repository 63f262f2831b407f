"""How the ops that Inductor writes out differ under opk."""

from collections.abc import Callable
from typing import Any

import torch

from . import inductor
from .nodes import aten, prims

Table = dict[Any, Callable[..., Any]]

KEPT_WHOLE = (
    aten.col2im.default,
    aten.embedding_dense_backward.default,
    aten.gelu.default,
    aten.gelu_backward.default,
    aten.im2col.default,
    aten.index_add.default,
    aten.index_copy.default,
    aten.index_select.default,
    aten.native_layer_norm.default,
    aten.native_layer_norm_backward.default,
    aten.reflection_pad1d.default,
    aten.reflection_pad2d.default,
    aten.reflection_pad3d.default,
    aten.replication_pad1d.default,
    aten.replication_pad2d.default,
    aten.replication_pad3d.default,
    aten.unfold_backward.default,
)
"""Inductor would write these out, which is slower, or lets a negative index pass."""


def _bernoulli(x: torch.Tensor, p: Any = 0.5, *, generator: Any = None) -> Any:
    if generator is not None:
        return NotImplemented
    return (torch.rand_like(x, dtype=torch.float32) < p).to(x.dtype)


def _uniform(
    x: torch.Tensor, low: Any = 0, high: Any = 1, *, generator: Any = None
) -> Any:
    if generator is not None or x.dtype != torch.float32:
        return NotImplemented
    drawn = low + (high - low) * torch.rand_like(x)
    # Rounding must not reach the upper bound.
    return torch.where(drawn < high, drawn, low)


def _normal(
    shape: Any, *, mean: Any, std: Any, dtype: torch.dtype, device: Any, **rest: Any
) -> Any:
    if rest.get("generator") is not None or dtype.itemsize > 4 or dtype.is_complex:
        return NotImplemented
    return (mean + std * torch.randn(shape, dtype=torch.float32, device=device)).to(
        dtype
    )


def _normal_like(x: torch.Tensor, mean: Any = 0, std: Any = 1, **rest: Any) -> Any:
    drawn = _normal(x.shape, mean=mean, std=std, dtype=x.dtype, device=x.device, **rest)
    return drawn if drawn is NotImplemented else aten.copy(x, drawn)


# Inductor would run these as in eager. As `rand` and `randn` they have seeds, and fuse.
_DRAWS: Table = {
    aten.bernoulli.p: _bernoulli,
    aten.bernoulli.Tensor: _bernoulli,
    aten.normal_functional.default: _normal_like,
    aten.uniform.default: _uniform,
    prims.normal.default: _normal,
}


def adapt(table: Table) -> Table:
    table = {op: f for op, f in table.items() if op not in KEPT_WHOLE}
    return table | _DRAWS if inductor.draws_from_seeds() else table
