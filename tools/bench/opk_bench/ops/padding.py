"""Joining, padding, sliding windows and pooling."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from ..problem import Exact, Problem, Spec
from ..workloads import Row

# PyTorch's names for the modes.
MODES = {"edge": "replicate", "wrap": "circular"}


def concat(row: Row) -> Problem:
    axis, shape = row.attrs["axis"], list(row.shapes[0])
    shape[axis] = sum(part[axis] for part in row.shapes)
    parts = {f"x{i}": Spec(part, row.dtype) for i, part in enumerate(row.shapes)}
    values, types = (", ".join(sign + name for name in parts) for sign in "%$")
    return Problem(
        inputs=parts,
        results={"y": Spec(shape, row.dtype)},
        body=f"%y = opk.concat {values} {{axis = {axis}}} : ({types}) -> $y",
        peer=lambda *xs: torch.cat(xs, axis),
        reference=Exact(lambda *xs: torch.cat(xs, axis)),
    )


def pad(row: Row) -> Problem:
    """PyTorch's modes other than "constant" pad the last one to three dimensions."""
    shape, (low, high) = row.shapes[0], (row.attrs["low"], row.attrs["high"])
    mode = row.attrs.get("mode", "constant")
    first = next(i for i in range(len(shape)) if low[i] or high[i])
    widths = [
        n for i in range(len(shape) - 1, first - 1, -1) for n in (low[i], high[i])
    ]

    def peer(x: Tensor) -> Tensor:
        return functional.pad(x, widths, MODES.get(mode, mode))

    padded = [sum(sizes) for sizes in zip(shape, low, high, strict=True)]
    return Problem(
        inputs={"x": Spec(shape, row.dtype)},
        results={"y": Spec(padded, row.dtype)},
        body=f'%y = opk.pad %x {{low = {low}, high = {high}, mode = "{mode}"}}'
        " : ($x) -> $y",
        peer=peer,
        reference=Exact(peer),
    )


class Sliding:
    """A row's window, on a tensor of `shape`."""

    def __init__(self, row: Row, shape: list[int]) -> None:
        axes, sizes, strides = (row.attrs[key] for key in ("axes", "sizes", "strides"))
        self.steps = list(zip(axes, sizes, strides, strict=True))
        self.attributes = f"{{axes = {axes}, sizes = {sizes}, strides = {strides}}}"
        self.x = Spec(shape, row.dtype)
        windows = self.view(torch.empty(shape, device="meta"))
        self.y = Spec(list(windows.shape), row.dtype)

    def view(self, x: Tensor) -> Tensor:
        for step in self.steps:
            x = x.unfold(*step)
        return x

    def sum_back(self, dy: Tensor) -> Tensor:
        for axis, size, stride in reversed(self.steps):
            shape = list(dy.shape[:-1])
            shape[axis] = self.x.shape[axis]
            dy = torch.ops.aten.unfold_backward(dy, shape, axis, size, stride)
        return dy


def windows(row: Row) -> Problem:
    window = Sliding(row, row.shapes[0])
    return Problem(
        inputs={"x": window.x},
        results={"y": window.y},
        body=f"%y = opk.windows %x {window.attributes} : ($x) -> $y",
        peer=lambda x: window.view(x).clone(memory_format=torch.contiguous_format),
        reference=Exact(window.view),
    )


def windows_grad(row: Row) -> Problem:
    window = Sliding(row, row.shapes[0])
    return Problem(
        inputs={"dy": replace(window.y, probe=lambda dy: dy.random_(-2, 3))},
        shape_only={"x": window.x},
        results={"dx": window.x},
        body=f"%dx = opk.windows_grad %x, %dy {window.attributes} : ($x, $dy) -> $dx",
        peer=window.sum_back,
        reference=Exact(window.sum_back),
    )


def fused_max_pool(row: Row) -> Problem:
    """Of images whose channels come before their `axes`, or after."""
    shape, axes, padding = row.shapes[0], row.attrs["axes"], row.attrs["padding"]
    amounts = [padding * (axis in axes) for axis in range(len(shape))]
    window = Sliding(
        row, [n + 2 * more for n, more in zip(shape, amounts, strict=True)]
    )
    channels = 1 if axes == [2, 3] else 3

    def peer(x: Tensor) -> Tensor:
        sizes, strides = row.attrs["sizes"], row.attrs["strides"]
        y = functional.max_pool2d(x.movedim(channels, 1), sizes, strides, padding)
        return y.movedim(1, channels)

    return Problem(
        inputs={"x": Spec(shape, row.dtype)},
        temporaries={"fill": Spec([], row.dtype), "padded": window.x, "all": window.y},
        results={"y": Spec(window.y.shape[:4], row.dtype)},
        body="%fill = arith.constant dense<-1.0e4> : $fill\n"
        f"  %padded = opk.pad %x value(%fill) {{low = {amounts}, high = {amounts}}}"
        " : ($x, $fill) -> $padded\n"
        f"  %all = opk.windows %padded {window.attributes} : ($padded) -> $all\n"
        "  %y = opk.reduce_max %all {axes = [4, 5]} : ($all) -> $y",
        peer=peer,
        reference=Exact(peer),
    )


OPS = {op.__name__: op for op in (concat, pad, windows, windows_grad, fused_max_pool)}
