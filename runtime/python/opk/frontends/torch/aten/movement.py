"""Rules for views, and for ops that move or create elements."""

from collections.abc import Sequence
from typing import Any

from opk import ir
from opk import library as L
from opk.ir import Size, Tensor, TensorType

from .promotion import convert
from .table import aten, prims, rule


@rule(aten.reshape, aten.unsqueeze, aten.squeeze, aten.squeeze.dim, aten.squeeze.dims)
def reshape(out: Any, x: Tensor, *_: Any) -> Tensor:
    return L.reshape(x, out.shape)


@rule(aten.permute)
def permute(out: TensorType, x: Tensor, dims: Sequence[int]) -> Tensor:
    return L.permute_dims(x, dims)


@rule(aten.expand)
def expand(out: Any, x: Tensor, size: Any, implicit: bool = False) -> Tensor:
    return L.broadcast_to(x, out.shape)


@rule(aten.copy, aten.copy_)
def copy(out: Any, target: Tensor, x: Tensor, non_blocking: bool = False) -> Tensor:
    leading = range(max(x.ndim - target.ndim, 0))
    return L.broadcast_to(convert(L.squeeze(x, leading), out.dtype), out.shape)


@rule(aten.slice.Tensor)
def get_slice(
    out: Any,
    x: Tensor,
    dim: int = 0,
    start: Any = None,
    end: Any = None,
    step: Size = 1,
) -> Tensor:
    y, length = L.get_slice(x, {dim: slice(start, end, step)}), out.shape[dim]
    if isinstance(length, int) or length.kind != "dim" or length == x.shape[dim]:
        return y
    # Only a check tells the compiler that the length is another tensor's extent.
    return L.require_shape(ir.assume_shape(y, L.own_shape(y)), out.shape)


@rule(aten.slice_scatter)
def set_slice(
    out: TensorType,
    x: Tensor,
    src: Tensor,
    dim: int = 0,
    start: Any = None,
    end: Any = None,
    step: Size = 1,
) -> Tensor:
    return L.set_slice(x, {dim: slice(start, end, step)}, L.astype(src, x.dtype))


@rule(aten.select.int)
def select(out: TensorType, x: Tensor, dim: int, index: Size) -> Tensor:
    return L.get_slice(x, {dim: index})


@rule(aten.select_scatter)
def set_index(out: TensorType, x: Tensor, src: Tensor, dim: int, index: Size) -> Tensor:
    return L.set_slice(x, {dim: index}, L.astype(src, x.dtype))


@rule(aten.split.Tensor, aten.split_with_sizes)
def split(out: Any, x: Tensor, sizes: Any, dim: int = 0) -> list[Tensor]:
    return L.split(x, [part.shape[dim] for part in out], dim)


@rule(aten.unbind.int)
def unbind(out: Any, x: Tensor, dim: int = 0) -> list[Tensor]:
    return [L.get_slice(x, {dim: i}) for i in range(len(out))]


@rule(aten.cat)
def cat(out: Any, tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    # An empty vector may stand beside tensors of any rank.
    parts = [L.astype(x, out.dtype) for x in tensors if x.shape != (0,)]
    return L.concat(parts, dim) if parts else L.full(out.shape, 0, out.dtype)


@rule(prims.rev)
def flip(out: TensorType, x: Tensor, dims: Sequence[int]) -> Tensor:
    return L.flip(x, dims)


@rule(aten.repeat)
def repeat(out: TensorType, x: Tensor, repeats: Sequence[Size]) -> Tensor:
    return L.tile(x, repeats) if repeats else x


@rule(aten.full)
def full(out: Any, size: Any, fill_value: Any) -> Tensor:
    return L.full(out.shape, convert(fill_value, out.dtype), out.dtype)


@rule(aten.scalar_tensor)
def scalar_tensor(out: TensorType, value: Any) -> Tensor:
    return convert(value, out.dtype)


@rule(prims.iota)
def iota(out: TensorType, length: Size, *, start: Size, step: Size) -> Tensor:
    return L.arange(start, start + length * step, step, out.dtype)
