"""Rules for random ops, each of which Inductor has given a seed of its own."""

from typing import Any

from opk import ir
from opk import library as L
from opk.ir import Size, Tensor, TensorType

from .table import aten, rule


def _state(seed: Tensor) -> Tensor:
    return L.pad(L.reshape(seed, [1]), [(0, 1)])


@rule("prims.inductor_lookup_seed.default")
def lookup_seed(out: TensorType, seeds: Tensor, index: int) -> Tensor:
    return L.get_slice(seeds, {0: index})


@rule("prims.inductor_random.default")
def random(out: Any, size: Any, seed: Tensor, mode: str) -> Tensor:
    draw = {"rand": L.uniform, "randn": L.normal}[mode]
    return draw(_state(seed), out.shape, out.dtype)


@rule("prims.inductor_randint.default")
def randint(out: Any, low: Size, high: Size, size: Any, seed: Tensor) -> Tensor:
    return L.randint(_state(seed), out.shape, low, high)


@rule(aten.multinomial)
def multinomial(
    out: Any,
    weights: Tensor,
    count: Size,
    replacement: bool = False,
    *,
    generator: Any = None,
) -> Tensor:
    """`generator` is a seed. The logarithms of invalid weights are a data error."""
    ir.require(count == 1, "opk draws only one sample from each row")
    if not isinstance(generator, Tensor):
        raise ir.GraphError("it must draw eager's numbers")
    uniform = L.uniform(_state(generator), weights.shape[:-1])
    return L.reshape(L.sample(L.log(L.widen(weights)), uniform), out.shape)
