"""The examples that are written with opk.jit."""

import runpy
from pathlib import Path

import numpy as np
from against_numpy import assert_same, numbers
from launches import count_launches

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_decoding_step():
    path = EXAMPLES / "decode_step.py"
    assert len(path.read_text().splitlines()) < 40
    step = runpy.run_path(path)

    def rope(x, position):
        z = (x[..., :4] + 1j * x[..., 4:]) * np.exp(1j * position * 0.1 ** np.arange(4))
        return np.concat([z.real, z.imag], axis=-1)

    x, residual, w = numbers(2, 3, 16)[0], numbers(3, 16), numbers(16)
    h = x + residual
    y = step["add_norm"](x, residual, w)
    assert_same(residual, h)
    assert_same(y, h / np.sqrt((h * h).mean(-1, keepdims=True) + 1e-6) * w, rtol=1e-5)
    gate, up = x[:, :8], x[:, 8:]
    assert_same(step["swiglu"](x), gate / (1 + np.exp(-gate)) * up, rtol=1e-5)

    for batch, position in ((3, 1), (4, np.array(4))):
        qkv = numbers(batch, 8, 8)
        expected = numbers(2, batch, 2, 5, 8)
        cache = dict(zip("kv", expected.copy(), strict=True))
        q = step["rotate_and_cache"](qkv.reshape(batch, 64), cache, position)
        expected[0, :, :, position] = rope(qkv[:, 4:6], position)
        expected[1, :, :, position] = qkv[:, 6:]
        # The bound of a sum of two products of magnitude 9.
        np.testing.assert_allclose(q, rope(qkv[:, :4], position), atol=18e-5)
        np.testing.assert_allclose([cache["k"], cache["v"]], expected, atol=18e-5)


def test_each_row_is_sampled_by_its_own_settings():
    next_tokens = runpy.run_path(EXAMPLES / "sample_tokens.py")["next_tokens"]
    p = np.float32([0.05, 0.3, 0.1, 0.3, 0.25])
    # The temperature, top_k and top_p, and what the chances are in proportion to.
    cases = [
        (0, 0, 1, [0, 1, 0, 0, 0]),
        (1, 0, 1, p),
        (0.5, 0, 1, p**2),
        (1, 3, 1, p * (p > 0.2)),
        (1, 0, 0.9, p * (p > 0.07)),
        (2, 4, 0.4, p > 0.27),
    ]
    *settings, chances = zip(*cases, strict=True)
    draws, state = 200, np.int64([1, 0])
    settings = [
        np.repeat(x, draws).astype(t) for x, t in zip(settings, "fif", strict=True)
    ]
    logits = np.tile(np.log(p), (len(cases) * draws, 1))
    tokens = next_tokens(logits, *settings, state)
    assert state.tolist() == [1, len(tokens) // 4]
    for row, chance in zip(tokens.reshape(-1, draws), chances, strict=True):
        chance = np.divide(chance, np.sum(chance))
        deviations = np.bincount(row, minlength=len(p)) - draws * chance
        assert (abs(deviations) <= 4 * np.sqrt(draws * chance * (1 - chance))).all()


def test_sampling_takes_two_launches():
    next_tokens = runpy.run_path(EXAMPLES / "sample_tokens.py")["next_tokens"]
    settings = [np.ones(2, type) for type in "fif"]
    logits = numbers(2, 32000, dtype="float16")
    assert count_launches(next_tokens, logits, *settings, np.int64([1, 0])) == 2


def test_tokens_go_to_their_experts_and_back():
    example = runpy.run_path(EXAMPLES / "route_experts.py")
    generator = np.random.default_rng(0)
    x, scores, gains = (
        generator.standard_normal(s, "f") for s in ((9, 4), (9, 6), (6, 4))
    )
    choices = np.argsort(-scores)[:, :2]
    assert_same(example["dispatch"](x, scores, k=2)[1], np.sort(choices, None))
    weights = np.exp(np.take_along_axis(scores, choices, 1))[..., None]
    h = x[:, None] * gains[choices]
    expected = x + (weights * h / (1 + np.exp(-h))).sum(1) / weights.sum(1)
    example["layer"](x, scores, gains)
    np.testing.assert_allclose(x, expected, rtol=1e-5, atol=1e-6)
