"""Regions that write a result over an operand which is no longer needed."""

import pytest
import torch
import torch.nn.functional as F
from opk.frontends.torch import reuse


@pytest.fixture(autouse=True)
def overwrites(monkeypatch):
    """Tells, for each offer of a buffer, whether it was taken."""
    taken, attempt = [], reuse.try_to_overwrite

    def record(*arguments):
        taken.append(attempt(*arguments))
        return taken[-1]

    monkeypatch.setattr(reuse, "LEAST_BYTES", 0)
    monkeypatch.setattr(reuse, "try_to_overwrite", record)
    return taken


@pytest.fixture
def matrices(randn):
    return lambda: (randn(24, 24), randn(24, 24))


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_product_is_overwritten(agree, matrices, overwrites, dynamic):
    agree(lambda x, w: (x @ w).softmax(-1), matrices, matrices, dynamic=dynamic)
    assert overwrites == [True]


@pytest.mark.parametrize("dynamic", [False, True])
def test_the_gradient_of_a_loss_overwrites_the_logits(
    agree, randn, overwrites, dynamic
):
    def make():
        x = randn(4, 6, 16).bfloat16().requires_grad_()
        labels = torch.randint(40, (24,), device=x.device)
        return x, randn(16, 40).bfloat16(), labels

    def loss(x, w, labels):
        return F.cross_entropy((x @ w).float().flatten(0, 1), labels)

    agree(loss, make, make, dynamic=dynamic)
    assert overwrites[-1]


def returned(x, w):
    y = x @ w
    return y, y.softmax(-1)


def view_returned(x, w):
    y = x @ w
    return y[2:], y.softmax(-1)


def read_later(x, w):
    y = x @ w
    return y.softmax(-1) @ y


def transposed(x, w):
    return (x @ w).T.contiguous()


def an_input(x, w):
    return x.softmax(-1) @ w


def a_part(x, w):
    return (x @ w)[:12].softmax(-1)


@pytest.mark.parametrize(
    "function", [returned, view_returned, read_later, transposed, an_input, a_part]
)
def test_what_is_still_needed_is_kept(agree, matrices, overwrites, function):
    agree(function, matrices, matrices)
    assert not any(overwrites)
