"""Scans, counting and selection."""

from dataclasses import replace

import torch
from torch import Tensor

from ..problem import Exact, Expected, Problem, Spec, literal
from ..workloads import Row
from .common import held_rows


def signs(x: Tensor) -> None:
    x.bernoulli_().mul_(2).sub_(1)


def cumsum(row: Row) -> Problem:
    """Checked on signs, whose sums do not round until they are stored."""
    axis, x = row.attrs["axis"], Spec(row.shapes[0], row.dtype, probe=signs)

    def reference(x: Tensor) -> Tensor:
        return x.movedim(axis, -1).contiguous().float().cumsum(-1).movedim(-1, axis)

    return Problem(
        inputs={"x": x},
        results={"y": x},
        body=f"%y = opk.cumsum %x {{axis = {axis}}} : ($x) -> $y",
        peer=lambda x: x.cumsum(axis),
        reference=Exact(reference),
    )


def cumprod(row: Row) -> Problem:
    shape = row.shapes[0]
    axis = range(len(shape))[row.attrs["axis"]]
    x = Spec(shape, row.dtype, fill=lambda x: x.normal_(1, 0.001), probe=signs)

    def reference(x: Tensor) -> Tensor:
        negatives = (x.movedim(axis, -1) < 0).contiguous().cumsum(-1)
        return (1 - negatives % 2 * 2).movedim(-1, axis)

    return Problem(
        inputs={"x": x},
        results={"y": x},
        body=f"%y = opk.cumprod %x {{axis = {axis}}} : ($x) -> $y",
        peer=lambda x: x.cumprod(axis),
        reference=Exact(reference),
    )


def cumprod_grad(row: Row) -> Problem:
    shape = row.shapes[0]
    axis = range(len(shape))[row.attrs["axis"]]
    split = next((other for other in range(len(shape)) if other != axis), None)
    # The bound of a long line would let any result pass. On signs, nothing rounds.
    dy = Spec(shape, row.dtype, split, probe=signs)
    x = replace(dy, fill=lambda x: x.normal_(1, 0.001))

    def lines(x: Tensor) -> Tensor:
        """PyTorch takes up to a second to scan along any axis but the last."""
        return x.movedim(axis, -1).contiguous().double()

    def backward(x: Tensor, out: Tensor, dy: Tensor, axis: int = axis) -> Tensor:
        """What PyTorch does once it has seen, on the host, that x has no zero."""
        return (out * dy).flip(axis).cumsum(axis).flip(axis) / x

    def reference(x: Tensor, out: Tensor, dy: Tensor) -> list[Expected]:
        dx = backward(lines(x), lines(out), lines(dy), -1).movedim(-1, axis)
        return [Expected(dx, dx.new_zeros(()))]

    return Problem(
        inputs={"x": x, "out": dy, "dy": dy},
        results={"dx": dy},
        body=f"%dx = opk.cumprod_grad %x, %out, %dy {{axis = {axis}}}"
        " : ($x, $out, $dy) -> $dx",
        forward=lambda x, out, _: out.copy_(lines(x).cumprod(-1).movedim(-1, axis)),
        peer=backward,
        reference=reference,
    )


def count_bins(x: Tensor, bins: int, low: float, high: float) -> Tensor:
    """In the op's own arithmetic, for finite data whose products do not overflow."""
    is_exact = not x.is_floating_point() and low % 1 == high % 1 == 0
    dtype = torch.int64 if is_exact else torch.promote_types(x.dtype, torch.float32)
    x = x.flatten().to(dtype)
    # As tensors, since PyTorch divides by a number by way of its reciprocal.
    first, last = x.aminmax() if low == high else x.new_tensor([low, high])
    scaled = (x[(x >= first) & (x <= last)] - first) * bins
    if first == last:
        places = torch.full_like(scaled, bins // 2)
    else:
        places = scaled // (last - first) if is_exact else scaled / (last - first)
    return torch.bincount(places.long().clamp_max(bins - 1), minlength=bins)


def histogram(row: Row) -> Problem:
    bins, low, high = int(row.attrs["bins"]), row.attrs["min"], row.attrs["max"]
    x = Spec(row.shapes[0], row.dtype)
    if low == high:
        x = replace(x, traffic=held_rows(replace(x, shape=[x.count])).traffic)
    attributes = f"bins = {bins}, min = {literal(low)}, max = {literal(high)}"
    return Problem(
        inputs={"x": x},
        results={"counts": Spec([bins], "i64")},
        body=f"%counts = opk.histogram %x {{{attributes}}} : ($x) -> $counts",
        peer=lambda x: torch.histc(x, bins, low, high),
        can_capture_peer=low != high,
        reference=Exact(lambda x: count_bins(x, bins, low, high)),
    )


def kthvalue(row: Row) -> Problem:
    shape, k = row.shapes[0], int(row.attrs["k"])
    axis = range(len(shape))[row.attrs["axis"]]
    values = Spec(shape[:axis] + shape[axis + 1 :], row.dtype)

    def reference(x: Tensor) -> tuple[Tensor, Tensor]:
        value = x.sort(axis).values.narrow(axis, k - 1, 1)
        first = (x == value).byte().argmax(axis, keepdim=True)
        return x.gather(axis, first).squeeze(axis), first.squeeze(axis)

    return Problem(
        inputs={"x": Spec(shape, row.dtype)},
        results={"values": values, "indices": replace(values, dtype="i64")},
        body=f"%values, %indices = opk.kthvalue %x {{k = {k}, axis = {axis}}}"
        " : ($x) -> ($values, $indices)",
        peer=lambda x: torch.kthvalue(x, k, axis),
        reference=Exact(reference),
    )


OPS = {op.__name__: op for op in (cumsum, cumprod, cumprod_grad, histogram, kthvalue)}
