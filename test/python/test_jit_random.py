"""The random numbers of opk.jit. A seed fixes them, so no test fails by chance."""

import math

import numpy as np
import opk
import pytest
from against_numpy import assert_same

COUNT = 4001


def assert_follows(x, distribution):
    """Kolmogorov and Smirnov's test, at a level of 0.1%."""
    levels = np.array([distribution(value) for value in np.sort(x).tolist()])
    assert abs(levels - np.arange(len(x)) / len(x)).max() < 1.95 / math.sqrt(len(x))


def test_a_draw_advances_the_state():
    draw = opk.jit(lambda state, n: opk.random.bits(state, n))
    whole, state = draw(np.int64([7, 5]), 16), np.int64([7, 5])
    assert_same(draw(state, 6), whole[:6])
    assert state.tolist() == [7, 7]
    assert_same(draw(state, 8), whole[8:])


def test_a_loop_carries_its_state():
    @opk.jit
    def last_of_two(state):
        def step(n, _, state):
            return n + 1, opk.random.bits(state, 4), state

        inits = 0, opk.zeros(4, opk.int32), state.copy()
        _, bits, state[...] = opk.while_loop(lambda n, *_: n < 2, step, inits)
        return bits

    state = np.int64([7, 0])
    whole = opk.jit(lambda state: opk.random.bits(state, 8))(state.copy())
    assert_same(last_of_two(state), whole[4:])
    assert state.tolist() == [7, 2]


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", ["float32", "float64", "float16"])
def test_uniform_and_normal_numbers(dtype):
    @opk.jit
    def draw(state):
        return (
            opk.random.uniform(state, COUNT, dtype),
            opk.random.uniform(state, COUNT, dtype, low=2, high=4),
            opk.random.normal(state, COUNT, dtype, mean=1, std=3),
        )

    unit, shifted, normal = results = draw(np.int64([3, 0]))
    assert {x.dtype.name for x in results} == {dtype}
    assert 0 <= unit.min() <= unit.max() < 1
    assert 2 <= shifted.min() <= shifted.max() < 4
    assert (unit != unit.astype("f")).any() == (dtype == "float64")
    assert_follows(unit, lambda x: x)
    assert_follows(shifted, lambda x: (x - 2) / 2)
    assert_follows(normal, lambda x: (1 + math.erf((x - 1) / math.sqrt(18))) / 2)
    assert abs(np.corrcoef(results) - np.eye(3)).max() < 4 / math.sqrt(COUNT)


def test_integers_and_bools():
    @opk.jit
    def draw(state, p):
        return (
            opk.random.randint(state, COUNT, -2, 3, opk.int8),
            opk.random.randint(state, COUNT, 0, 2**50),
            opk.random.bernoulli(state, (COUNT, 3), p),
        )

    small, large, bools = draw(np.int64([3, 0]), np.float32([0, 0.25, 1]))
    assert np.unique(small).tolist() == [-2, -1, 0, 1, 2]
    assert_follows(large, lambda x: x / 2**50)
    assert bools.mean(0).tolist() == [0, pytest.approx(0.25, abs=0.03), 1]


def test_dropout_repeats_from_a_copy_of_its_state():
    @opk.jit
    def f(x, state, p):
        saved = state.copy()
        return opk.dropout(x, state, p), opk.dropout(-x, saved, p)

    x, state = np.ones(COUNT, "float16"), np.int64([1, 0])
    y, again = f(x, state, 0.75)
    assert_same(again, -y)
    assert np.isnan(f(x, state.copy(), 2.0)[0]).all()
    assert np.unique(y).tolist() == [0, 4]
    assert y.mean() == pytest.approx(1, abs=0.1)
    assert (f(x, state, 0.75)[0] != y).any()
    assert_same(f(x, state, 0.0)[0], x)
    assert not f(x, state, 1.0)[0].any()
