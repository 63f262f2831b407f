"""Casts and random bits."""

import math

import torch
from torch import Tensor

from .. import gpu
from ..problem import DTYPES, Exact, Problem, Spec
from ..workloads import Row

WORD = (1 << 32) - 1


def cast(row: Row) -> Problem:
    shape, to = row.shapes[0], row.attrs["to"]
    return Problem(
        inputs={"x": Spec(shape, row.dtype)},
        results={"y": Spec(shape, to)},
        body="%y = opk.cast %x : ($x) -> $y",
        peer=lambda x: x.to(DTYPES[to]),
        reference=Exact(lambda x: x.to(DTYPES[to])),
    )


def philox(seed: Tensor, counters: Tensor) -> Tensor:
    """Philox4x32-10, on words that are held in i64."""
    zeros = torch.zeros_like(counters)
    a, b, c, d = counters & WORD, counters >> 32 & WORD, zeros, zeros
    for step in range(10):
        p, q = a * 0xD2511F53, c * 0xCD9E8D57
        first = (q >> 32 ^ b ^ seed + step * 0x9E3779B9) & WORD
        third = (p >> 32 ^ d ^ (seed >> 32) + step * 0xBB67AE85) & WORD
        a, b, c, d = first, q & WORD, third, p & WORD
    return torch.stack([a, b, c, d], -1)


def random_bits(row: Row) -> Problem:
    shape = row.shapes[0]
    count = math.prod(shape)

    def reference(state: Tensor) -> Tensor:
        counters = state[1] + torch.arange(-(-count // 4), device=state.device)
        return philox(state[0], counters).flatten()[:count].view(shape)

    return Problem(
        inputs={"state": Spec([2], "i64")},
        results={"y": Spec(shape, "i32")},
        body=f"%y = opk.random_bits %state {{shape = {shape}}} : ($state) -> $y",
        peer=lambda _: torch.rand(shape, device=gpu.DEVICE),
        reference=Exact(reference),
    )


OPS = {op.__name__: op for op in (cast, random_bits)}
