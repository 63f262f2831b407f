"""Rules for padding and sliding windows."""

from collections.abc import Callable, Sequence
from typing import Any

from opk import ir
from opk import library as L
from opk.ir import Size, Tensor, TensorType
from opk.ir.extents import maximum, minimum

from .promotion import convert
from .table import aten, rule

Widths = list[tuple[Size, Size]]


def _widths(x: Tensor, pad: Sequence[Size]) -> Widths:
    """ATen's pairs start from the last axis."""
    pairs = list(zip(pad[-2::-2], pad[::-2], strict=True))
    return [(0, 0)] * (x.ndim - len(pairs)) + pairs


def _bound(widths: Widths, bound: Callable[[Size, Size], Size]) -> Widths:
    return [(bound(low, 0), bound(high, 0)) for low, high in widths]


@rule(aten.constant_pad_nd)
def pad(out: TensorType, x: Tensor, pad: Sequence[Size], value: Any = 0) -> Tensor:
    return L.pad(x, _widths(x, pad), value=convert(value, x.dtype))


def _extension(mode: Any) -> Callable[..., Tensor]:
    def apply(out: TensorType, x: Tensor, pad: Sequence[Size]) -> Tensor:
        """Eager crops last, so what it crops may show in the padding."""
        widths = _widths(x, pad)
        return L.pad(L.pad(x, _bound(widths, maximum), mode), _bound(widths, minimum))

    return apply


rule(aten.reflection_pad1d, aten.reflection_pad2d, aten.reflection_pad3d)(
    _extension("reflect")
)
rule(aten.replication_pad1d, aten.replication_pad2d, aten.replication_pad3d)(
    _extension("edge")
)


@rule(
    aten.replication_pad1d_backward,
    aten.replication_pad2d_backward,
    aten.replication_pad3d_backward,
)
def replication_pad_backward(
    out: Any, dy: Tensor, x: Tensor, pad: Sequence[Size]
) -> Tensor:
    """The first and the last element along each axis sum their copies."""
    widths = _widths(x, pad)
    dx = L.pad(L.widen(dy), [(-a, -b) for a, b in _bound(widths, minimum)])
    for axis, (low, high) in enumerate(_bound(widths, maximum)):
        if low == high == 0:
            continue
        n = out.shape[axis]
        before, dx, after = L.split(dx, [low, n, high], axis)
        for copies, edge in ((before, 0), (after, n - 1)):
            total = L.sum(copies, axis, keepdims=True)
            dx = L.where(L.equal(L.positions(dx, axis), edge), L.add(dx, total), dx)
    return dx


@rule(aten.unfold)
def unfold(out: Any, x: Tensor, dim: int, size: Size, step: Size) -> Tensor:
    if 0 in out.shape:
        return L.full(out.shape, 0, out.dtype)
    return L.windows(x, [dim], [size], [step]) if x.ndim else L.reshape(x, out.shape)


@rule(aten.unfold_backward)
def unfold_backward(
    out: Any, dy: Tensor, shape: Any, dim: int, size: Size, step: Size
) -> Tensor:
    zeros = L.full(out.shape, 0, out.dtype)
    if 0 in dy.shape:
        return zeros
    if not out.shape:
        return L.reshape(dy, ())
    return L.windows_grad(zeros, dy, [dim], [size], [step])


def _margins(x: Tensor, padding: Sequence[Size]) -> Widths:
    return [(n, n) for n in (*[0] * (x.ndim - 2), *padding)]


def _swap_places_and_window(x: Tensor) -> Tensor:
    return L.moveaxis(x, [-2, -1], [-4, -3])


Pair = Sequence[Size]


@rule(aten.im2col)
def im2col(
    out: Any, x: Tensor, size: Pair, dilation: Pair, padding: Pair, stride: Pair
) -> Tensor:
    windows = L.windows(
        L.pad(x, _margins(x, padding)), [-2, -1], size, stride, dilation
    )
    return L.reshape(_swap_places_and_window(windows), out.shape)


@rule(aten.col2im)
def col2im(
    out: Any,
    columns: Tensor,
    image: Pair,
    size: Pair,
    dilation: Pair,
    padding: Pair,
    stride: Pair,
) -> Tensor:
    ir.require(out.dtype is not ir.bool_, "opk sums no bools")
    x = L.full(out.shape, 0, out.dtype)
    x, window = L.pad(x, _margins(x, padding)), ([-2, -1], size, stride, dilation)
    shape = _swap_places_and_window(L.windows(x, *window)).shape
    y = L.windows_grad(x, _swap_places_and_window(L.reshape(columns, shape)), *window)
    return L.pad(y, _margins(y, [-n for n in padding]))
