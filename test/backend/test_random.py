"""Random ops, whose numbers are opk's own, from seeds of PyTorch's generator."""

import itertools
import math

import opk
import pytest
import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint

STRICT = {"strict": True}
COUNT = 4096
# A right draw is this many standard errors off once in millions of seeds.
ERRORS = 5

# Each has a function of a tensor of ones, and the mean and variance of its elements.
DRAWS = {
    "rand": (torch.rand_like, 1 / 2, 1 / 12),
    "rand again": (torch.rand_like, 1 / 2, 1 / 12),
    "randn": (torch.randn_like, 0, 1),
    "randint": (lambda x: torch.randint_like(x, -3, 7), 1.5, 99 / 12),
    "long randint": (
        lambda x: torch.randint(2**40, x.shape, device=x.device) / 2**40,
        1 / 2,
        1 / 12,
    ),
    "bernoulli": (lambda x: torch.bernoulli(x / 4), 1 / 4, 3 / 16),
    "bernoulli_": (lambda x: x.clone().bernoulli_(0.25), 1 / 4, 3 / 16),
    "dropout": (lambda x: F.dropout(x, 0.25), 1, 1 / 3),
    "dropout1d": (lambda x: F.dropout1d(x[:, None], 0.25)[:, 0], 1, 1 / 3),
    "uniform_": (lambda x: x.clone().uniform_(-1, 3), 1, 4 / 3),
    "normal": (lambda x: torch.normal(x, 2.0), 1, 4),
    "normal_": (lambda x: x.clone().normal_(-1, 3), -1, 9),
    "exponential_": (lambda x: x.clone().exponential_(2), 1 / 2, 1 / 4),
    "multinomial": (
        lambda x: torch.stack([x, 0 * x, 3 * x], 1).multinomial(1)[:, 0],
        3 / 2,
        3 / 4,
    ),
}


def draw_all(x):
    return [function(x).float() for function, _, _ in DRAWS.values()]


def test_draws_have_their_moments_and_are_independent(compile, device):
    compiled, x = compile(draw_all, STRICT), torch.ones(COUNT, device=device)
    calls = [dict(zip(DRAWS, compiled(x), strict=True)) for _ in range(2)]
    for name, (_, mean, variance) in DRAWS.items():
        y = calls[0][name].double()
        for values, expected in (y, mean), ((y - mean) ** 2, variance):
            error = values.std() / math.sqrt(COUNT)
            assert abs(values.mean() - expected) <= ERRORS * error, name
    # A shifted stream would show in the neighbours.
    rows = [
        y.roll(shift) for call in calls for y in call.values() for shift in (0, 1, 4)
    ]
    correlations = torch.stack(rows).corrcoef().fill_diagonal_(0)
    assert correlations.abs().max() < ERRORS / math.sqrt(COUNT)


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_seed_repeats_the_draws(dynamic, compile, randn):
    def f(x):
        return F.dropout(x, 0.5), torch.randn_like(x), x.exp().multinomial(1)

    def draw(seed):
        torch.manual_seed(seed)
        return [compiled(x) for x in (*inputs, *inputs)]

    compiled = compile(f, STRICT, dynamic=dynamic)
    inputs = [randn(rows, 9) for rows in ([30, 41] if dynamic else [30])]
    draws = draw(1)
    torch.testing.assert_close(draw(1), draws, rtol=0, atol=0)
    for one, other in itertools.combinations([*draws, *draw(2)], 2):
        assert not any(map(torch.equal, one, other))


@pytest.mark.parametrize("options", [STRICT, {"emulate": False}], ids=str)
@pytest.mark.parametrize("recomputes", [False, True])
def test_dropout_has_one_mask_in_both_directions(recomputes, options, compile, randn):
    def drop(x):
        return F.dropout(x.exp(), 0.25)

    def f(x):
        return checkpoint(drop, x, use_reentrant=False) if recomputes else drop(x)

    x = randn(64, 64).t().requires_grad_()
    y = compile(f, options)(x)
    torch.testing.assert_close(y, x.exp() * (y != 0) / 0.75)
    torch.testing.assert_close(torch.autograd.grad(y.sum(), x)[0], y)
    assert 0.2 < (y == 0).float().mean() < 0.3
    if options is STRICT:
        assert opk.report().claimed["prims.inductor_random"] == 1 + recomputes


def test_all_readers_of_a_random_number_get_the_same(compile, device):
    def f(x):
        number = torch.rand(())
        return x * number, (x * number.half()).erfinv()

    ours, theirs = compile(f)(torch.ones(4, device=device))
    torch.testing.assert_close(ours.half().float().erfinv(), theirs)


@pytest.mark.parametrize("weight", [-1, math.nan, math.inf, 0])
def test_multinomial_refuses_invalid_weights(weight, compile, device):
    weights = torch.tensor([[1.0, 2.0], [weight, 0.0]], device=device)
    with pytest.raises(opk.DataError, match=r"test_random\.py") as error:
        compile(lambda x: x.multinomial(1))(weights)
        opk.check()
    assert error.value.index == 1


def test_several_samples_of_a_row_are_left(agree, randn):
    report = agree(lambda x: x.exp().multinomial(3), lambda: [randn(4, 8)])
    assert [op for op, _ in report.left] == ["aten.multinomial"]


def test_eagers_random_numbers(agree, randn):
    def f(x):
        y = F.dropout(x.exp(), 0.5) + torch.rand_like(x) * torch.rand_like(x)
        return y, y.multinomial(1)

    options = {"fallback_random": True}
    assert agree(f, lambda: [randn(4, 8, requires_grad=True)], options=options).claimed
