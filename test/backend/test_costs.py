"""What opk takes and declines, on graphs of a GPU that need none."""

from unittest import mock

import pytest
import torch
from opk import _report
from opk.frontends.torch import claiming, decompositions, inductor
from opk.frontends.torch.options import Options
from torch._inductor.decomposition import select_decomp_table
from torch._inductor.virtualized import V
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

aten, prims = torch.ops.aten, torch.ops.prims
ROWS = (16384, 2048)
PASSES = "opk would take longer to move the data"
NEIGHBOUR = "Inductor fuses it with an op that is left"


@pytest.fixture
def claim(monkeypatch):
    monkeypatch.setattr(
        inductor, "announce", lambda _, report, __: _report.record(report)
    )
    table = decompositions.adapt(select_decomp_table())

    def claim(function, *shapes, indices=()):
        with FakeTensorMode() as mode, V.set_fake_mode(mode):
            inputs = [torch.empty(shape, device="cuda") for shape in shapes]
            inputs += [
                inputs[0].new_empty(shape, dtype=torch.long) for shape in indices
            ]
            graph = make_fx(function, table)(*inputs).graph
            claiming.claim(graph, Options())
        return _report.report()

    return claim


def test_takes_a_norm(claim):
    report = claim(
        lambda x, y: aten.native_layer_norm(x + y, ROWS[1:], None, None, 1e-5),
        ROWS,
        ROWS,
    )
    assert (report.regions, dict(report.left)) == (1, {})


def test_takes_a_map_and_its_column_sums(claim):
    def f(x):
        y = x.exp()
        return y, y.sum(0)

    assert claim(f, ROWS).claimed == {"aten.exp": 1, "aten.sum": 1}


def test_declines_sums_of_rows_and_of_columns(claim):
    report = claim(lambda x: (x.sum(0), x.sum(1)), ROWS)
    assert (report.regions, dict(report.left)) == (0, {("aten.sum", PASSES): 2})


@pytest.mark.parametrize("axis", [0, 1])
def test_takes_a_join_along_any_axis(claim, axis):
    assert claim(lambda x, y: torch.cat((-x, y), axis).exp(), ROWS, ROWS).regions == 1


def test_takes_windows_that_slide_along_rows(claim):
    report = claim(lambda x: aten.avg_pool2d(x, [2, 2]), (128, 64, 112, 112))
    assert report.regions == 1


def test_declines_half_of_a_chain(claim):
    report = claim(lambda x: x.erfinv().exp(), ROWS)
    assert report.left == {
        ("aten.erfinv", "opk lacks this op"): 1,
        ("aten.exp", NEIGHBOUR): 1,
    }


def test_a_refusal_stops_at_a_product(claim):
    def f(x, w):
        residual = x.erfinv().exp()
        return (residual + residual @ w).softmax(-1)

    report = claim(f, ROWS, (ROWS[1], ROWS[1]))
    assert report.left["aten.exp", NEIGHBOUR] == 1
    assert report.claimed["aten.add"] == report.regions == 1


def test_a_convolutions_bias_joins_the_next_region(claim):
    def f(x, w, bias):
        return aten.convolution(
            x, w, bias, [1, 1], [0, 0], [1, 1], False, [0, 0], 1
        ).relu()

    report = claim(f, (64, 32, 56, 56), (64, 32, 1, 1), (64,))
    assert (report.regions, report.claimed) == (1, {"aten.add": 1, "aten.relu": 1})


def test_takes_an_embeddings_gradient(claim):
    def f(dy, ids):
        return aten.embedding_dense_backward(dy, ids, 32000, -1, False)

    assert not claim(f, ROWS, indices=[ROWS[:1]]).left


def test_takes_a_write_to_a_cache_since_it_costs_only_its_updates(claim):
    def f(cache, keys, positions):
        return cache.copy_(cache.index_copy(2, positions, keys * 2))

    report = claim(f, (8, 8, 4096, 128), (8, 8, 1, 128), indices=[(1,)])
    assert (report.regions, dict(report.left)) == (1, {})


def test_declines_to_sort_an_index_for_each_element(claim):
    def f(x, ids):
        return torch.zeros_like(x).scatter_add(1, ids, x)

    assert claim(f, ROWS, indices=[ROWS]).left["aten.scatter_add", PASSES] == 1


def test_takes_routing_and_sampling(claim):
    def f(x, y):
        return x.softmax(-1).topk(8), y.softmax(-1).multinomial(1)

    assert not claim(f, (32768, 128), (64, 128256)).left


@pytest.mark.parametrize("is_saved", [False, True])
def test_declines_a_draw_whose_seed_is_saved(claim, is_saved):
    def f(x):
        seeds = prims.inductor_seeds(2, x.device)
        drawn = prims.inductor_random(
            ROWS, prims.inductor_lookup_seed(seeds, 1), "rand"
        )
        return x * (drawn > 0.1), seeds if is_saved else None

    assert ("prims.inductor_random" in claim(f, ROWS).claimed) != is_saved


def test_declines_a_draw_from_a_saved_seed(claim):
    def f(dy, seeds):
        drawn = prims.inductor_random(
            ROWS, prims.inductor_lookup_seed(seeds, 1), "rand"
        )
        return dy * (drawn > 0.1)

    assert "prims.inductor_random" not in claim(f, ROWS, indices=[(2,)]).claimed


def test_the_tensors_of_a_list_share_a_region(claim):
    report = claim(lambda *xs: torch._foreach_mul(xs, 2), (64, 64), (64,), (3, 5))
    assert (report.regions, report.claimed, report.left) == (1, {"aten.mul": 3}, {})


def test_declines_all_lists_if_it_may_lack_an_op_of_one(claim):
    def f(*xs):
        return torch._foreach_lgamma(torch._foreach_mul(xs, 2))

    left = {op for op, _ in claim(f, ROWS, ROWS).left}
    assert left == {"aten._foreach_mul", "aten._foreach_lgamma"}


@pytest.mark.parametrize(("first", "second"), [(7, 7), (7, 0), (0, 7)])
def test_a_gradient_is_stored_once_whichever_products_are_padded(claim, first, second):
    def f(logits, w, x):
        grad = logits.exp()
        rows = aten.constant_pad_nd(grad, [0, first, 0, 0]) if first else grad
        dx = aten.mm(rows, w)
        turned = aten.permute(grad, [1, 0])
        turned = aten.constant_pad_nd(turned, [0, 0, 0, second]) if second else turned
        return dx, aten.mm(turned, x), aten.sum(grad, [0], True)

    with mock.patch.object(inductor, "make_call", wraps=inductor.make_call) as calls:
        report = claim(f, (4096, 5001), (5001 + first, 64), (4096, 64))
    stored = [x.shape for call in calls.mock_calls for x in call.args[1].result_values]
    assert [shape for shape in stored if shape[0] > 1] == [(4096, 5008)]
    assert not report.left
