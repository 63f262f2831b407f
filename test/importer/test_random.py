"""Models that draw random numbers, and so take a seed.

A frequency or a moment may be five standard errors from what it should be.
"""

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest
from paddle_tools import save

from tools import Failed, compiled, opk_import, run, save_onnx, steps_of

N = 4096


def assert_mean(draws, mean, deviation):
    assert abs(draws.mean(dtype=float) - mean) < 5 * deviation / draws.size**0.5


def assert_frequency(events, p):
    assert_mean(events, p, (p * (1 - p)) ** 0.5)


def assert_uniform(x, low, high):
    assert low <= x.min() and x.max() < high
    assert_frequency(x < low + (high - low) / 4, 0.25)
    assert_mean(x, (low + high) / 2, (high - low) / 12**0.5)


def assert_normal(x, mean, deviation):
    assert_mean(x, mean, deviation)
    assert_frequency(abs(x - mean) < deviation, 0.6827)


def imported(folder, graph, *options):
    return opk_import(save_onnx(folder, graph), folder / "model.mlir", *options)


def test_onnx_distributions(tmp_path):
    graph = f"""(float[M] p) => (a, b, c, d, e, f)
        <float[1,3] logits = {{0, -1000, 1.0986123}}> {{
        a = RandomUniform <shape = [{N}], low = -1.0, high = 3.0> ()
        b = RandomUniformLike <dtype = 11> (p)
        c = RandomNormal <shape = [{N}], mean = 2.0, scale = 3.0> ()
        d = RandomNormalLike(p)
        e = Bernoulli <dtype = 9> (p)
        f = Multinomial <sample_size = {N}> (logits)
    }}"""
    module = compiled(imported(tmp_path, graph), "--schedule=fallback")
    results = run(module, [np.full(N, 0.2, np.float32), np.int64(1)], 6)
    assert [x.dtype.char for x in results] == list("fdff?i")
    a, b, c, d, e, f = results
    assert_uniform(a, -1, 3)
    assert_uniform(b, 0, 1)
    assert_normal(c, 2, 3)
    assert_normal(d, 0, 1)
    assert_frequency(e, 0.2)
    assert f.shape == (1, N) and set(f.flat) == {0, 2}
    assert_frequency(f == 0, 0.25)


def test_each_node_and_each_seed_has_numbers_of_its_own(tmp_path):
    draw = f"RandomUniform <shape = [{N}]"
    graph = f"""() => (a, b, c, d) {{
        a = {draw}> () b = {draw}> ()
        c = {draw}, seed = 2.0> () d = {draw}, seed = 2.0> ()
    }}"""
    module = compiled(imported(tmp_path, graph))
    first, again, other = (run(module, [np.int64(seed)], 4) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    np.testing.assert_array_equal(first[2], first[3])
    for x in (first[1], first[2], other[0]):
        assert_frequency((first[0] < 0.5) == (x < 0.5), 0.5)
        assert np.isin(first[0], x).mean() < 0.01


DROPOUT = f"""(float[{N}] x, float ratio, bool is_training) => (y, mask) {{
    y, mask = Dropout(x, ratio, is_training)
}}"""


def test_dropout_takes_its_mode_and_its_ratio_from_the_device(tmp_path):
    module, x = compiled(imported(tmp_path, DROPOUT)), np.arange(N, dtype=np.float32)
    y, mask = run(module, [x, np.float32(0.75), True, np.int64(0)], 2)
    assert_frequency(mask, 0.25)
    np.testing.assert_array_equal(y, x * mask * 4)
    y, mask = run(module, [x, np.float32(0.75), False, np.int64(0)], 2)
    assert mask.all() and (y == x).all()


@pytest.mark.parametrize("binding", ["is_training=false", "ratio=0", "opk.seed=5"])
def test_a_model_takes_the_seed_only_if_it_needs_one(tmp_path, binding):
    assert 'takes "opk.seed"' in imported(tmp_path, DROPOUT).read_text()
    assert "opk.seed" not in imported(tmp_path, DROPOUT, "--bind", binding).read_text()


def test_the_manifest_lists_the_seed(tmp_path):
    graph = """(float[2,2] x) => (y) {
        a = Dropout(x) b = Neg(a) c = MatMul(b, b) d = RandomNormalLike(c) y = Add(c, d)
    }"""
    first, _, last = steps_of(imported(tmp_path, graph, "--subgraphs"))
    assert [x["name"] for x in first["inputs"]] == ["x"]
    assert {"name": "opk.seed", "type": "i64", "shape": []} in last["inputs"]


def test_a_loop_draws_nothing(tmp_path):
    graph = """(float[2] x, int64 n) => (y) {
        y = Loop(n, "", x) <body = f (int64 i, bool c, float[2] v) => (d, w)
            { d = Identity(c) w = Dropout(v) }>
    }"""
    assert "opk.seed" not in imported(tmp_path, graph).read_text()
    with pytest.raises(
        Failed, match=r"1 \(Bernoulli\): .* no random numbers in a loop"
    ):
        imported(tmp_path, graph.replace("Dropout", "Bernoulli"))


def test_paddle_distributions(tmp_path):
    def draws(p):
        return [
            paddle.uniform([N], min=-1, max=3),
            paddle.normal(2.0, 3.0, [N]),
            paddle.randint(-2, 2, [N]),
            paddle.bernoulli(p),
            paddle.uniform([N], seed=7),
        ]

    p = np.full(N, 0.2, np.float32)
    program = opk_import(save(tmp_path, draws, {"p": p}), tmp_path / "model.mlir")
    module = compiled(program)
    first, second = (run(module, [p, np.int64(seed)], 5) for seed in (1, 2))
    assert_uniform(first[0], -1, 3)
    assert_normal(first[1], 2, 3)
    assert set(first[2]) == {-2, -1, 0, 1}
    assert_frequency(first[2] == 1, 0.25)
    assert_frequency(first[3], 0.2)
    is_fixed = [(a == b).all() for a, b in zip(first, second, strict=True)]
    assert is_fixed == [False] * 4 + [True]


@pytest.mark.parametrize(
    ("mode", "scale"), [("upscale_in_train", 4), ("downscale_in_infer", 1)]
)
def test_paddle_dropout_in_training(tmp_path, mode, scale):
    x = np.arange(1, N + 1, dtype=np.float32)
    model = save(tmp_path, lambda x: F.dropout(x, 0.75, mode=mode), {"x": x})
    # Paddle saves every dropout in inference mode.
    text = model.read_text()
    model.write_text(text.replace('true},"N":"is_test"', 'false},"N":"is_test"'))
    (y,) = run(opk_import(model, tmp_path / "model.mlir"), [x, np.int64(0)], 1)
    assert_frequency(y != 0, 0.25)
    np.testing.assert_array_equal(y, x * (y != 0) * scale)
