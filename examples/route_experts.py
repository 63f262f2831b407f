"""A mixture-of-experts layer, with a stand-in for the experts' matrix products."""

from typing import Any

import numpy as np
import opk
from opk import Array


@opk.jit
def dispatch(x: Array, scores: Array, *, k: int = 2) -> Any:
    """Copies each token to its k likeliest experts, with an expert's rows together.

    Gives the rows, and the expert, the token and the weight of each.
    """
    weights, choices = opk.top_k(opk.softmax(scores.astype(opk.float32)), k)
    weights /= weights.sum(-1, keepdims=True)
    experts = choices.reshape(-1)
    order = opk.argsort(experts)
    tokens = order // k
    return x[tokens], experts[order], tokens, weights.reshape(-1)[order]


@opk.jit
def run_experts(rows: Array, experts: Array, gains: Array) -> Any:
    """A grouped matrix product goes here."""
    return opk.silu(rows * gains[experts])


@opk.jit
def combine(residual: Array, rows: Array, tokens: Array, weights: Array) -> None:
    """Adds each row to its token, in place, with the same bits on every run."""
    opk.add.at(residual, tokens, rows * weights[:, None])


def layer(x: Any, scores: Any, gains: Any, k: int = 2) -> None:
    rows, experts, tokens, weights = dispatch(x, scores, k=k)
    combine(x, run_experts(rows, experts, gains), tokens, weights)


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    x, scores, gains = (
        generator.standard_normal(shape, np.float32)
        for shape in ((6, 4), (6, 8), (8, 4))
    )
    print("the rows' experts:", dispatch(x, scores)[1])
    layer(x, scores, gains)
    print(x)
