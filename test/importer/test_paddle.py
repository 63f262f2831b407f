"""Models that Paddle saves, compared with what Paddle computes from them."""

import ml_dtypes
import numpy as np
import paddle
import paddle.nn.functional as F
import pytest
from opk.frontends.paddle import random as paddle_random
from opk.frontends.paddle import reader as paddle_reader
from opk.frontends.paddle import rules as paddle_rules
from paddle.nn.quant.format import LinearDequanter
from paddle.pir_utils import IrGuard
from paddle.static import InputSpec
from paddle_cases import CASES, INPUTS, OF_ANY_IMAGE, inputs_of, linear
from paddle_tools import paddle_results, save

from tools import Failed, assert_agree, compiled, normal, opk_import, ops_in, rng, run

INF, P = float("inf"), paddle


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_paddle(tmp_path, name):
    model = save(tmp_path, CASES[name], inputs_of(name))
    program = opk_import(model, tmp_path / "model.mlir")
    expected = paddle_results(model, INPUTS)
    actual = run(program, inputs_of(name).values(), len(expected))
    assert_agree(actual, expected, atol=1e-5)


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=pytest.mark.sweep("images")) for x in OF_ANY_IMAGE]
)
def test_images_may_have_dynamic_extents(tmp_path, name):
    model = save(tmp_path, CASES[name], inputs_of(name), is_dynamic=True)
    module = compiled(opk_import(model, tmp_path / "model.mlir"), "--schedule=fallback")
    for shape in [(2, 3, 10, 6), (1, 2, 5, 4)]:
        image = normal(*shape)
        expected = paddle_results(model, {"image": image})
        assert_agree(run(module, [image], len(expected)), expected, atol=1e-5)


def test_every_rule_has_a_case(tmp_path):
    models = (save(tmp_path, CASES[name], inputs_of(name)) for name in CASES)
    graphs = [paddle_reader.read(model).graph for model in models]
    ops = {node.op.removesuffix("_") for graph in graphs for node in graph.nodes}
    elsewhere = {"if", "while", "dequantize_linear", *paddle_random.RULES} - {"dropout"}
    assert set(paddle_rules.RULES) - ops == elsewhere


@pytest.mark.parametrize("axis", [-1, 1])
def test_dequantize_agrees_with_eager_paddle(tmp_path, axis):
    """In a saved model, Paddle runs the kernel of `quantize_linear` for it."""
    x, scale = (INPUTS["x"] * 40).round(), abs(INPUTS["v"])[: 4 if axis > 0 else 1]
    layer = LinearDequanter(scale, 0.0, axis)
    model = save(
        tmp_path,
        lambda x, s: linear(P._C_ops.dequantize_linear, x, s, axis),
        {"x": x, "s": scale},
    )
    actual = run(opk_import(model, tmp_path / "model.mlir"), [x, scale], 1)
    assert_agree(actual, [layer(P.to_tensor(x)).numpy()])


@pytest.mark.parametrize("dtype", ["uint8", "float8_e4m3fn", "float8_e5m2"])
def test_weights_of_storage_types(tmp_path, dtype):
    weight = P.to_tensor(np.arange(256, dtype=np.uint8)).view(dtype)

    class Table(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            self.register_buffer("weight", weight)

        def forward(self, x):
            return x * self.weight.cast("float32")

    paddle.jit.save(Table(), str(tmp_path / "model"), [InputSpec([])])
    program = opk_import(tmp_path / "model.json", tmp_path / "model.mlir")
    expected = np.arange(256, dtype=np.uint8).view(getattr(ml_dtypes, dtype, dtype))
    assert_agree(run(program, [np.float32(1)], 1), [expected.astype(np.float32)])


def imported(folder, function, *specs):
    """The program of a function, and what Paddle makes of it for some inputs."""
    with IrGuard(), paddle.static.program_guard(paddle.static.Program()):
        feeds = [
            paddle.static.data(x, *spec) for x, spec in zip("xy", specs, strict=False)
        ]
        executor, prefix = paddle.static.Executor(P.CPUPlace()), str(folder / "model")
        paddle.static.save_inference_model(prefix, feeds, [function(*feeds)], executor)
    program = opk_import(folder / "model.json", folder / "model.mlir")
    return program, lambda *xs: paddle_results(
        folder / "model.json", dict(zip("xy", xs, strict=False))
    )


MATRIX = [-1, -1], "float32"


def test_embedding_of_a_negative_id_is_a_data_error(tmp_path):
    program, _ = imported(tmp_path, F.embedding, ([2], "int32"), ([4, 4], "float32"))
    with pytest.raises(Failed, match=r"data error in opk\.gather.* index 1"):
        run(program, [np.int32([3, -1]), INPUTS["x"][0]], 1)


def test_clip_to_an_empty_interval_is_refused(tmp_path):
    with pytest.raises(Failed, match="its min is above its max"):
        imported(tmp_path, lambda x: P.clip(x, 3, 2), MATRIX)


def test_spelled_out_gelu_becomes_one_op(tmp_path):
    program, expected = imported(
        tmp_path, lambda x: x * 0.5 * (P.erf(x * 0.5**0.5) + 1), MATRIX
    )
    assert ops_in(program.read_text()) == ["gelu"]
    x = np.float32([[-INF, INF, -2, 0.5]])
    assert_agree(run(program, [x], 1), expected(x))


def test_squeeze_of_a_dynamic_extent_is_refused(tmp_path):
    with pytest.raises(Failed, match="the dynamic extent of axis 0 decides its rank"):
        imported(tmp_path, lambda x: x.squeeze(0), MATRIX)


@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (lambda x: x[:, -1:].squeeze(1), (3, 4)),
        (lambda x: x.reshape([P.shape(x)[1], P.shape(x)[0]]), (3, 0)),
        (lambda x: x.reshape([0, -1]), (0, 3)),
    ],
)
def test_dynamic_extents_agree_with_paddle(tmp_path, function, shape):
    program, expected = imported(tmp_path, function, MATRIX)
    x = rng.standard_normal(shape, np.float32)
    assert_agree(run(program, [x], 1), expected(x))


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: P.concat([x, y], 1),
        lambda x, y: P.stack([x, y]),
        lambda x, y: P.add_n([x, y]),
        lambda x, y: x.expand_as(y),
        lambda x, y: x.expand([1, 4]) + y,
        lambda x, y: P.split(x, 2)[0] + y,
        lambda x, y: P.split(x, [4, -1])[0] + y,
    ],
)
def test_dynamic_extents_that_paddle_forbids_are_refused(tmp_path, function):
    program, expected = imported(tmp_path, function, MATRIX, MATRIX)
    module, inputs = compiled(program), [INPUTS["x"][0, :3], INPUTS["y"][0, :1]]
    with pytest.raises(ValueError, match="InvalidArgument"):
        expected(*inputs)
    with pytest.raises(Failed, match="extent"):
        run(module, inputs, 1)


class Recurrence(paddle.nn.Layer):
    """Has weights, a dynamic batch, and Python's own `if` and `while`."""

    def __init__(self):
        super().__init__()
        self.norm = paddle.nn.LayerNorm(4)
        self.bend = paddle.nn.PReLU(4)
        self.table = self.create_parameter([20, 4])
        self.register_buffer("offset", paddle.to_tensor(INPUTS["v"]))

    def forward(self, x, n):
        y = self.bend(self.norm(x))
        i = paddle.zeros([], "int64")
        while i < n:
            row = y[i] + self.offset
            if row.max() > 1.2:
                row = row * self.table[i]
            y[i] = row
            i += 1
        return y.reshape([paddle.shape(x)[0], 2, -1]), i


class Explicit(paddle.nn.Layer):
    def forward(self, x, n):
        def halve(i, x):
            return i + 1, paddle.static.nn.cond(x.sum() > 0, lambda: x / 2, lambda: -x)

        start = [paddle.zeros([1], "int64"), x]
        return paddle.static.nn.while_loop(lambda i, x: i < n, halve, start)


class Nested(paddle.nn.Layer):
    def forward(self, x, n):
        for j in range(x.shape[0]):
            i = paddle.zeros([], "int64")
            while i < n:
                step = x * x[j].mean()
                if step.max() < 1:
                    x = x + step
                i += 1
        return x, n + 1


SPECS = [InputSpec([None, 4], name="x"), InputSpec([], "int64", name="n")]


@pytest.mark.parametrize("layer", [Recurrence, Explicit, Nested])
def test_control_flow(tmp_path, layer):
    paddle.seed(0)
    prefix = str(tmp_path / "model")
    paddle.jit.save(layer(), prefix, SPECS)
    program = opk_import(tmp_path / "model.json", tmp_path / "model.mlir")
    assert {"while", "conditional_block"} <= set(ops_in(program.read_text()))
    module = compiled(program)
    for rows, turns in [(6, 6), (3, 1), (2, 0)]:
        inputs = {"x": rng.standard_normal((rows, 4), np.float32), "n": np.array(turns)}
        expected = paddle_results(tmp_path / "model.json", inputs)
        assert_agree(run(module, inputs.values(), 2), expected, atol=1e-5)


class Overwriting(paddle.nn.Layer):
    def forward(self, x, n):
        y = x * 2
        z = paddle.static.nn.cond(n > 0, lambda: paddle._C_ops.tanh_(y), lambda: x)
        return y + z


def test_overwriting_an_outer_tensor_is_refused(tmp_path):
    paddle.jit.save(Overwriting(), str(tmp_path / "model"), SPECS)
    with pytest.raises(Failed, match=r"node \d+ \(add\): reads a tensor that a branch"):
        opk_import(tmp_path / "model.json", tmp_path / "model.mlir")


@pytest.mark.parametrize(
    ("suffix", "damage", "message"),
    [
        (".pdiparams", lambda data: data[:-1], "ends within the weight '"),
        (".pdiparams", lambda data: data + data, "holds more weights than the model"),
        (".pdiparams", lambda data: data[4:], "does not hold the weight '"),
        (".pdiparams", None, "its weights are missing"),
        (".json", lambda data: data[:-9], "is not a whole Paddle 3 program"),
        (".json", lambda data: b"[]", "is not a whole Paddle 3 program"),
        (
            ".json",
            lambda data: data.replace(b'"N":"epsilon"', b'"M":"epsilon"'),
            r"node \d+ \(layer_norm\) is damaged",
        ),
        (
            ".json",
            lambda data: data.replace(b'"N":"epsilon"', b'"N":"novelty"'),
            r"node \d+ \(layer_norm.*\): is not in a form that opk knows",
        ),
        (
            ".json",
            lambda data: data.replace(b'"D":1},"N":"begin', b'"D":"1}"},"N":"begin'),
            r"node \d+ \(layer_norm.*\): has a malformed input or attribute",
        ),
    ],
)
def test_damaged_files(tmp_path, suffix, damage, message):
    paddle.jit.save(paddle.nn.LayerNorm(4), str(tmp_path / "model"), SPECS[:1])
    path = tmp_path / f"model{suffix}"
    data = path.read_bytes()
    path.unlink()
    if damage:
        path.write_bytes(damage(data))
    with pytest.raises(Failed, match=message):
        opk_import(tmp_path / "model.json", tmp_path / "model.mlir")
    assert not (tmp_path / "model.mlir").exists()
