"""`mode="reduce-overhead"`, where a call replays a CUDA graph."""

import inspect
import itertools

import opk
import pytest
import torch
import torch.nn.functional as F
from torch._dynamo.utils import counters
from torch.utils.checkpoint import checkpoint

pytestmark = pytest.mark.skipif(
    not torch.cuda.is_available(), reason="CUDA graphs need a GPU"
)

# The first call warms up, the second records, and the others replay.
CALLS = 5
STRICT = {"options": {"strict": True, "triton.cudagraphs": True}}


@pytest.fixture(autouse=True)
def graphs_are_used():
    counters.clear()
    yield
    assert opk.report().claimed
    assert not counters["inductor"]["cudagraph_skips"]


def count_replays(call):
    with torch.profiler.profile() as profile:
        call()
        torch.cuda.synchronize()
    return sum("GraphLaunch" in event.name for event in profile.events())


@pytest.mark.parametrize("keywords", [{"mode": "reduce-overhead"}, STRICT], ids=str)
def test_results(keywords, randn):
    def f(x, w):
        return F.gelu(F.layer_norm(x, (256,)) @ w).softmax(-1)

    compiled = torch.compile(f, backend="opk", **keywords)
    for _ in range(CALLS):
        x, w = randn(64, 256), randn(256, 128) / 16
        torch.testing.assert_close(compiled(x, w), f(x, w))
    assert count_replays(lambda: compiled(x, w)) == 1


def test_each_shape_has_its_graph(randn):
    def f(x):
        return x.softmax(-1) * x.shape[0]

    compiled = torch.compile(f, backend="opk", dynamic=True, **STRICT)
    for rows in [8, 24, 5] * CALLS:
        x = randn(rows, 100)
        torch.testing.assert_close(compiled(x), f(x))


def test_gradients(randn):
    model = torch.nn.Sequential(
        torch.nn.Linear(64, 64), torch.nn.LayerNorm(64), torch.nn.GELU()
    ).cuda()
    compiled = torch.compile(model, backend="opk", **STRICT)
    weights = list(model.parameters())
    for _ in range(CALLS):
        torch.compiler.cudagraph_mark_step_begin()
        x, seed = randn(8, 64), randn(8, 64)
        torch.testing.assert_close(
            torch.autograd.grad(compiled(x), weights, seed),
            torch.autograd.grad(model(x), weights, seed),
        )


def test_an_input_is_written_at_each_replay(randn):
    def f(total, x):
        total.mul_(0.5).add_(x.softmax(-1))
        return total.sum(-1)

    total, expected = torch.zeros(2, 16, 64, device="cuda")
    total = total.clone()
    torch._dynamo.mark_static_address(total)
    compiled = torch.compile(f, backend="opk", **STRICT)
    for _ in range(CALLS):
        x = randn(16, 64)
        torch.testing.assert_close(compiled(total, x), f(expected, x))
        torch.testing.assert_close(total, expected)
    assert count_replays(lambda: compiled(total, x)) == 1


def test_an_index_out_of_range_gives_the_line(randn):
    def f(table, ids):
        return F.embedding(ids, table) * 2

    line = inspect.getsourcelines(f)[1] + 1
    compiled = torch.compile(f, backend="opk", **STRICT)
    table, ids = randn(10, 32), torch.arange(4, device="cuda")
    for _ in range(CALLS):
        torch.testing.assert_close(compiled(table, ids), f(table, ids))
    with pytest.raises(opk.DataError, match=rf"test_cuda_graphs\.py\W+{line}\b"):
        compiled(table, ids + 7)
        # The error arrives when the kernel has run, and the next call raises it.
        torch.cuda.synchronize()
        compiled(table, ids)
    torch.testing.assert_close(compiled(table, ids), f(table, ids))


def test_each_replay_draws_new_numbers(randn):
    def f(x):
        noise = torch.rand_like(x) + torch.randn_like(x)
        return F.dropout(x, 0.5), noise, x.softmax(-1).multinomial(1)

    def draw():
        torch.manual_seed(3)
        return [[y.clone() for y in compiled(x)] for _ in range(CALLS)]

    compiled, x = torch.compile(f, backend="opk", **STRICT), randn(64, 256)
    draw()
    assert count_replays(lambda: compiled(x)) == 1
    draws = draw()
    torch.testing.assert_close(draw(), draws, rtol=0, atol=0)
    for one, other in itertools.combinations(draws, 2):
        assert not any(map(torch.equal, one, other))


def test_a_replayed_backward_pass_draws_the_same_mask(randn):
    def f(x):
        return checkpoint(lambda x: F.dropout(x.exp(), 0.5), x, use_reentrant=False)

    compiled = torch.compile(f, backend="opk", **STRICT)
    x = randn(64, 256, requires_grad=True)
    for _ in range(CALLS):
        torch.compiler.cudagraph_mark_step_begin()
        y = compiled(x)
        expected = y.detach().clone()
        torch.testing.assert_close(torch.autograd.grad(y.sum(), x)[0], expected)
