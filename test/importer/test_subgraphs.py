"""Divides models with --subgraphs, and stitches them together again."""

import json
from collections import Counter
from pathlib import Path

import huggingface_hub
import numpy as np
import onnx
import onnxruntime
import paddle
import pytest
from onnx.reference import ReferenceEvaluator
from paddle.static import InputSpec

from tools import (
    Failed,
    assert_agree,
    compiled,
    functions_of,
    opk_import,
    ops_in,
    save_onnx,
    steps_of,
    stitch,
)

rng = np.random.default_rng(0)


def divide(model, folder):
    program = opk_import(model, folder / "model.mlir", "--subgraphs")
    return program, steps_of(program)


def outside(steps):
    return [step["op"] for step in steps if "op" in step]


def assert_agrees_with_onnx_runtime(model, program, steps, *calls):
    proto, module = onnx.load(model), compiled(program)
    weights = {x.name: onnx.numpy_helper.to_array(x) for x in proto.graph.initializer}
    opsets = {"": proto.opset_import[0].version}

    def run_outside(index, tensors):
        node = proto.graph.node[index]
        results = ReferenceEvaluator(node, opsets).run(None, tensors)
        return zip(node.output, results, strict=True)

    session = onnxruntime.InferenceSession(model)
    for inputs in calls:
        tensors = stitch(module, steps, weights | inputs, run_outside)
        results = [tensors[x.name] for x in proto.graph.output]
        assert_agree(results, session.run(None, inputs), rtol=1e-4, atol=1e-4)


def assert_fused(program, counts):
    """Each of the ops is opk's own, and follows an add in the same function."""
    functions = [ops_in(text) for text in functions_of(program)]
    found = Counter(op for ops in functions for op in ops)
    assert {op: found[op] for op in counts} == counts
    assert not found.keys() & {"erf", "reduce_mean", "sqrt"}
    for ops in functions:
        assert all("add" in ops[: ops.index(op)] for op in counts if op in ops)


def test_minilm(tmp_path):
    model = huggingface_hub.hf_hub_download(
        "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"
    )
    program, steps = divide(model, tmp_path)
    assert outside(steps) == ["MatMul"] * 48
    assert len(steps) - 48 == 1 + 6 * 6
    assert_fused(program, {"layer_norm": 13, "gelu": 6, "softmax": 6})

    def inputs(batch, length):
        mask = np.ones((batch, length), np.int64)
        mask[0, -2:] = 0
        return {
            "input_ids": rng.integers(0, 30522, mask.shape),
            "attention_mask": mask,
            "token_type_ids": rng.integers(0, 2, mask.shape),
        }

    assert_agrees_with_onnx_runtime(model, program, steps, inputs(2, 5), inputs(1, 7))


class Transformer(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.words = paddle.nn.Embedding(50, 32, padding_idx=0)
        self.places = paddle.nn.Embedding(20, 32)
        layer = paddle.nn.TransformerEncoderLayer(32, 4, 96, activation="gelu")
        self.encoder = paddle.nn.TransformerEncoder(layer, 2)

    def forward(self, ids, mask):
        x = self.words(ids) + self.places(paddle.arange(paddle.shape(ids)[1]))
        return self.encoder(x, mask.unsqueeze([1, 2]))


def test_paddle_transformer(tmp_path):
    paddle.seed(0)
    layer = Transformer()
    layer.eval()
    for weight in layer.parameters():
        weight.set_value(paddle.randn(weight.shape) * 0.3)
    specs = [InputSpec([None, None], *x) for x in (("int64", "ids"), ("bool", "mask"))]
    paddle.jit.save(layer, str(tmp_path / "model"), specs)

    program, steps = divide(tmp_path / "model.json", tmp_path)
    assert outside(steps) == ["matmul"] * 16
    assert_fused(program, {"layer_norm": 4, "gelu": 2, "softmax": 2})

    saved = json.loads((tmp_path / "model.json").read_text())
    ops = saved["program"]["regions"][0]["blocks"][0]["ops"]
    names = {op["O"]["%"]: op["A"][3] for op in ops if op["#"] == "p"}
    weights = {weight.name: weight.numpy() for weight in layer.parameters()}

    def run_outside(index, tensors):
        op = ops[index]
        x, y = (tensors[names.get(z["%"], f"%{z['%']}")] for z in op["I"])
        flags = {a["N"]: a["AT"]["D"] for a in op["A"] if a["N"] != "struct_name"}
        product = paddle.matmul(paddle.to_tensor(x), paddle.to_tensor(y), **flags)
        return {f"%{op['O'][0]['%']}": product.numpy()}

    module, loaded = compiled(program), paddle.jit.load(str(tmp_path / "model"))
    for shape in [(2, 5), (3, 2)]:
        ids = rng.integers(1, 50, shape)
        ids[0, -1] = 0
        inputs = {"ids": ids, "mask": ids != 0}
        tensors = stitch(module, steps, weights | inputs, run_outside)
        expected = loaded(*map(paddle.to_tensor, inputs.values())).numpy()
        result = tensors[f"%{ops[-1]['I'][0]['%']}"]
        assert_agree([result], [expected], rtol=1e-4, atol=1e-4)


X = {"x": rng.standard_normal((3, 3), np.float32)}

# A graph, the nodes of each function, and the ops that stay outside.
DIVISIONS = {
    "no_cycle_through_the_engine": (
        "a = Exp(x) b = MatMul(a, a) c = Neg(a) y = Add(b, c)",
        [[0, 2], [3]],
        ["MatMul"],
    ),
    "independent_runs_share_a_function": (
        "a = Exp(x) b = Neg(x) y = MatMul(a, b)",
        [[0, 1]],
        ["MatMul"],
    ),
    "shapes_are_computed_where_they_are_used": (
        """s = Shape(x) a = MatMul(x, x) b = Tile(a, s) c = MatMul(b, b)
        y = Tile(c, s)""",
        [[0, 2], [0, 4]],
        ["MatMul", "MatMul"],
    ),
    "the_engine_keeps_the_shapes_that_it_needs": (
        "a = Exp(x) s = Shape(a) b = MatMul(s, s) c = Cast <to = 1> (b) y = Add(a, c)",
        [[0], [3, 4]],
        ["Shape", "MatMul"],
    ),
    "a_shape_from_data_stays_outside": (
        """a = Relu(x) b = NonZero(a) c = Cast <to = 1> (b)
        d = ReduceMax <keepdims = 0> (c) zero = Constant <value_float = 0.0> ()
        e = Range(zero, d, d) y = Add(x, e)""",
        [[0], [2, 3], [6]],
        ["NonZero", "Constant", "Range"],
    ),
    "a_window_sees_its_bounds_across_stages": (
        """a = ArgMax <axis = 0, keepdims = 0> (x) b = ReduceMin(a)
        one = Constant <value_ints = [1]> () c = Add(b, one) d = MatMul(x, x)
        y = Slice(d, b, c)""",
        [[0, 1], [2, 3, 5]],
        ["MatMul"],
    ),
    "no_function_only_copies": (
        "a = MatMul(x, x) b = Identity(a) c = MatMul(b, b) d = Identity(c) y = Neg(d)",
        [[3, 4]],
        ["MatMul", "Identity", "MatMul"],
    ),
    "indexing_and_padding_stay_with_their_neighbours": (
        """a = MatMul(x, x) k = Constant <value_ints = [2]> () b, i = TopK(a, k)
        c = ScatterElements <axis = 1> (x, i, b)
        p = Constant <value_ints = [1, 0, 0, 1]> () y = Pad <mode = "edge"> (c, p)""",
        [[1, 2, 3, 4, 5]],
        ["MatMul"],
    ),
    "a_type_that_opk_lacks_stays_outside": (
        "a = Abs(x) b = Cast <to = 5> (a) c = Cast <to = 1> (b) y = Neg(c)",
        [[0], [3]],
        ["Cast", "Cast"],
    ),
}


@pytest.mark.parametrize("name", DIVISIONS)
def test_division(tmp_path, name):
    body, functions, left = DIVISIONS[name]
    model = save_onnx(tmp_path, f"(float[3,3] x) => (float[A,B] y) {{ {body} }}")
    program, steps = divide(model, tmp_path)
    assert [step["nodes"] for step in steps if "function" in step] == functions
    assert outside(steps) == left
    assert_agrees_with_onnx_runtime(model, program, steps, X)


def test_the_manifest_is_as_the_manual_shows(tmp_path):
    graph = """(float[N,2] x, float[2,3] w) => (float[N,3] y) {
        ["the product"] a = MatMul(x, w)
        y = Relu(a)
    }"""
    _, steps = divide(save_onnx(tmp_path, graph), tmp_path)
    manual = (Path(__file__).parents[2] / "docs/importing.md").read_text()
    shown = manual.partition("```json")[2].partition("```")[0]
    assert steps == json.loads(shown)["steps"]


def test_nothing_to_import_is_refused(tmp_path):
    model = save_onnx(tmp_path, "(float[2,2] x) => (float[2,2] y) { y = MatMul(x, x) }")
    with pytest.raises(Failed, match=r"no part of the model:\n  node 0 \(MatMul\)"):
        divide(model, tmp_path)
    assert list(tmp_path.iterdir()) == [model]
