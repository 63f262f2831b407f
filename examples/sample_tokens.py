"""Draws the next token of each sequence, with that sequence's own settings."""

from typing import Any

import numpy as np
import opk
from opk import Array


@opk.jit
def next_tokens(
    logits: Array, temperature: Array, top_k: Array, top_p: Array, state: Array
) -> Any:
    """A temperature of 0 takes the likeliest token, and a `top_k` of 0 is no limit.

    `state` is `[seed, offset]`. Each call advances it, on the device.
    """
    is_greedy = temperature == 0
    scaled = logits.astype(opk.float32) / opk.where(is_greedy, 1, temperature)[:, None]
    uniform = opk.random.uniform(state, logits.shape[0])
    # Of several likeliest tokens, a draw of 0 takes the first.
    return opk.sample(
        scaled,
        opk.where(is_greedy, 0, uniform),
        top_k=opk.where(is_greedy, 1, top_k),
        top_p=top_p,
    )


if __name__ == "__main__":
    logits = np.tile(np.log([0.1, 0.4, 0.2, 0.3]), (4, 1)).astype(np.float16)
    temperature = np.array([0, 1, 1, 2], np.float32)
    top_k = np.array([0, 2, 0, 0], np.int32)
    top_p = np.array([1, 1, 0.8, 1], np.float32)
    state = np.array([42, 0], np.int64)
    for _ in range(5):
        print(next_tokens(logits, temperature, top_k, top_p, state))
