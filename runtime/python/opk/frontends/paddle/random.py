"""What each of Paddle's ops that draw random numbers becomes.

The reader turns their seeds into a stream, which a rule takes as `state`.
"""

from typing import Any

import numpy as np

from opk import ir
from opk import library as L
from opk.frontends.importer.folding import folded
from opk.frontends.importer.formulas import State
from opk.frontends.importer.model import Rule, Stream
from opk.frontends.importer.operands import Integers, element_type, integers, number
from opk.ir import Tensor, require


def stream(attributes: dict[str, Any], name: str) -> Stream:
    """Takes the seed out of the attributes. With one, every call draws the same."""
    seed = attributes.pop("seed", 0)
    is_fixed = bool(attributes.pop("fix_seed", seed))
    return Stream(f"seed {seed}" if is_fixed else name, is_fixed)


def _dropout(
    x: Tensor, seed: Tensor | None, p: Tensor, *, is_test: bool, mode: str, state: State
) -> list[Tensor]:
    """It scales either in training, or else in inference."""
    scales_in_training = mode == "upscale_in_train"
    if is_test and scales_in_training:
        return [x]
    rate = number(p, "rate")
    if is_test:
        return [L.rounded_once(L.multiply)(x, float(1 - np.float32(rate)))]
    require(seed is None, "opk takes no seed from a tensor")
    y, mask = L.dropout_with_mask(x, state(), rate)
    return [y if scales_in_training else L.where(mask, x, 0), L.astype(mask, ir.uint8)]


def _uniform(shape: Integers, *bounds: Tensor, dtype: str, state: State) -> Tensor:
    low, high = (folded(L.reshape(bound, [])) for bound in bounds)
    return L.uniform(state(), integers(shape, "shape"), element_type(dtype), low, high)


RULES: dict[str, Rule] = {
    "dropout": _dropout,
    "uniform": _uniform,
    "gaussian": lambda shape, mean, std, dtype, state: L.normal(
        state(), integers(shape, "shape"), element_type(dtype), mean, std
    ),
    "randint": lambda shape, low, high, dtype, state: L.randint(
        state(), integers(shape, "shape"), low, high, element_type(dtype)
    ),
    "bernoulli": lambda p, state: L.astype(L.bernoulli(state(), p.shape, p), p.dtype),
}
