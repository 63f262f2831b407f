"""Sorting, top-k and sampling."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from ..check import tolerance
from ..problem import Exact, Judge, Problem, Spec
from ..workloads import BenchError, Row


def ordering(row: Row, k: int, op: str, peer: Callable[[Tensor], object]) -> Problem:
    """The first k in descending order."""
    shape, axis = list(row.shapes[0]), row.attrs["axis"]
    shape[axis] = k
    values = Spec(shape, row.dtype)

    def reference(x: Tensor) -> tuple[Tensor, ...]:
        # PyTorch's radix sort tells the zeros apart.
        order = (x + 0).sort(dim=axis, descending=True, stable=True).indices
        indices = order.narrow(axis, 0, k)
        return x.gather(axis, indices), indices

    return Problem(
        inputs={"x": Spec(row.shapes[0], row.dtype)},
        results={"values": values, "indices": replace(values, dtype="i64")},
        body=f"%values, %indices = {op} : ($x) -> ($values, $indices)",
        peer=peer,
        reference=Exact(reference),
    )


def sort(row: Row) -> Problem:
    axis = row.attrs["axis"]
    op = f"opk.sort %x {{axis = {axis}, descending = true}}"
    return ordering(row, row.shapes[0][axis], op, lambda x: x.sort(axis, True))


def top_k(row: Row) -> Problem:
    k, axis = row.attrs["k"], row.attrs["axis"]
    op = f"opk.top_k %x {{k = {k}, axis = {axis}}}"
    return ordering(row, k, op, lambda x: x.topk(k, axis))


def keep_likeliest(p: Tensor, k: int, share: float) -> Tensor:
    """`p`, with zeros for the tokens that `opk.sample` drops."""
    ranked = p.sort(-1, descending=True).values
    stays = (ranked.cumsum(-1) - ranked < share)[..., :k]
    return p * (p >= ranked.gather(-1, stays.sum(-1, keepdim=True) - 1))


def sample(row: Row) -> Problem:
    shape, share = row.shapes[0], row.attrs["top_p"]
    k = min(row.attrs.get("top_k", shape[-1]), shape[-1])
    deviation, slack = row.attrs["deviation"], tolerance("f32")
    limits = {"top_p": Spec([], "f32", fill=lambda p: p.fill_(share))}
    if "top_k" in row.attrs:
        limits = {"top_k": Spec([], "i32", fill=lambda count: count.fill_(k))} | limits

    def peer(logits: Tensor, uniform: Tensor, *_: Tensor) -> Tensor:
        p = logits.float().softmax(-1)
        ranked, order = p.topk(k) if k < shape[-1] else p.sort(-1, descending=True)
        sums = (ranked * (ranked.cumsum(-1) - ranked < share)).cumsum(-1)
        rank = (sums[..., :-1] <= uniform[..., None] * sums[..., -1:]).sum(-1, True)
        return order.gather(-1, rank)

    def check(logits: Tensor, uniform: Tensor, *others: Tensor) -> None:
        """Within rounding of `top_p`, a token may be kept or not."""
        p, token = logits.double().softmax(-1), others[-1][..., None]
        is_right = torch.zeros_like(token, dtype=torch.bool)
        for bound in torch.linspace(share - slack, share + slack, 17).tolist():
            kept = keep_likeliest(p, k, bound)
            kept /= kept.sum(-1, keepdim=True)
            own, end = kept.gather(-1, token), kept.cumsum(-1).gather(-1, token)
            is_near = (uniform[..., None] - end + own / 2).abs() <= own / 2 + slack
            is_right |= is_near & (own > 0)
        if not is_right.all():
            raise BenchError(f"wrong result: {int((~is_right).sum())} tokens")

    operands = " ".join(f"{name}(%{name})" for name in limits)
    types = ", ".join(f"${name}" for name in limits)
    return Problem(
        inputs={
            "logits": Spec(shape, row.dtype, fill=lambda x: x.normal_(0, deviation)),
            "uniform": Spec(shape[:-1], "f32", fill=Tensor.uniform_),
            **limits,
        },
        results={"tokens": Spec(shape[:-1], "i64")},
        body=f"%tokens = opk.sample %logits, %uniform {operands}"
        f" : ($logits, $uniform, {types}) -> $tokens",
        peer=peer,
        reference=Judge(check),
    )


OPS = {op.__name__: op for op in (sort, top_k, sample)}
