"""Runs the tables of special values against ONNX Runtime and Paddle.

The rows of one format, kind of inputs and element type make one model. What a node
of 16-bit floats should give is what the library gives in f32, rounded once. Without
`--all`, each format and kind of inputs runs in one of its types.
"""

import json
import re
from collections import defaultdict

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import paddle
import pytest
import special_layers
import special_values
from onnx.reference import ReferenceEvaluator
from onnxruntime.capi import onnxruntime_pybind11_state as onnxruntime_errors
from opk.frontends.importer import folding, translate
from opk.frontends.importer.model import SEED, Constant
from opk.frontends.onnx import random as onnx_random
from opk.frontends.onnx import reader as onnx_reader
from opk.frontends.onnx import rules as onnx_rules
from opk.frontends.paddle import random as paddle_random
from opk.frontends.paddle import reader as paddle_reader
from opk.frontends.paddle import rules as paddle_rules
from paddle.pir_utils import IrGuard
from special_inputs import FLOATS, HALVES

from tools import as_stored, compiled, opk_import, run

OPSET = 26
TABLE = special_values.TABLE + special_layers.TABLE


def widened(inputs, dtypes, wide):
    return {
        name: x.astype(wide) if x.dtype.name in dtypes else x
        for name, x in inputs.items()
    }


class Onnx:
    # The last two ops are gone from the opset.
    ops = set(onnx_rules.RULES) - set(onnx_random.RULES) - {"Scatter", "Upsample"}

    @staticmethod
    def model(rows, inputs):
        declared = [
            onnx.helper.make_tensor_value_info(
                name, onnx.helper.np_dtype_to_tensor_dtype(x.dtype), [None] * x.ndim
            )
            for name, x in inputs.items()
        ]
        whole = onnx.helper.make_graph([], "model", declared, [])
        for place, row in enumerate(rows):
            # Each row gets names of its own.
            text = re.sub(
                rf"\b(?![{''.join(inputs)}]\b)([a-z]0?)\b", rf"\1_{place}", row.use
            )
            nodes = onnx.parser.parse_graph(f"row () => () {{ {text} }}").node
            whole.node.extend(nodes)
            for name in (x for node in nodes for x in node.output if x[0] in "rsu"):
                whole.output.add(name=name)
        opsets = [onnx.helper.make_opsetid("", OPSET)]
        return onnx.helper.make_model(whole, ir_version=10, opset_imports=opsets)

    @classmethod
    def save(cls, rows, inputs, folder):
        onnx.save(cls.model(rows, inputs), folder / "model.onnx")
        return folder / "model.onnx"

    read = staticmethod(onnx_reader.read)

    @classmethod
    def library(cls, row, example):
        """ONNX's reference stands in for a type that ONNX Runtime lacks."""
        model = cls.model([row], example)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        try:
            session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        except onnxruntime_errors.NotImplemented:
            session = ReferenceEvaluator(model)
        return lambda inputs: session.run(None, inputs)


class Paddle:
    ops = set(paddle_rules.RULES) - set(paddle_random.RULES)

    @staticmethod
    def model(rows, inputs):
        program = paddle.static.Program()
        with IrGuard(), paddle.static.program_guard(program):
            feeds = {
                name: paddle.static.data(name, [-1] * x.ndim, x.dtype.name)
                for name, x in inputs.items()
            }
            results = paddle.utils.flatten([row.use(**feeds) for row in rows])
        return program, list(feeds.values()), results

    @classmethod
    def save(cls, rows, inputs, folder):
        program, feeds, results = cls.model(rows, widened(inputs, HALVES, np.float32))
        with IrGuard():
            executor = paddle.static.Executor(paddle.CPUPlace())
            paddle.static.save_inference_model(
                str(folder / "model"), feeds, results, executor, program=program
            )
        if (dtype := inputs["x"].dtype.name) in HALVES:
            cls.narrow(folder / "model.json", dtype)
        return folder / "model.json"

    @staticmethod
    def narrow(path, dtype):
        """Makes halves of a model's f32, since Paddle for CPUs builds few ops on them.

        The operands that stand for attributes stay f32, as do a norm's statistics.
        """
        document = json.loads(path.read_text())
        ops = document["program"]["regions"][0]["blocks"][0]["ops"]
        element = {"float16": "t_f16", "bfloat16": "t_bf16"}[dtype]
        for op in ops:
            if op["#"] == "1.full" and op["O"][0]["TT"]["D"][1] == [1]:
                continue
            statistics = op["O"][1:] if "norm" in op["#"] else []
            text = json.dumps(op).replace("t_f32", element).replace("float32", dtype)
            op.update(json.loads(text))
            op["O"][1 : 1 + len(statistics)] = statistics
        path.write_text(json.dumps(document))

    read = staticmethod(paddle_reader.read)

    @classmethod
    def library(cls, row, example):
        program, _, results = cls.model([row], example)
        executor = paddle.static.Executor(paddle.CPUPlace())

        def call(inputs):
            with IrGuard():
                return executor.run(program, dict(inputs), results)

        return call


def format_of(row):
    return Onnx if isinstance(row.use, str) else Paddle


GROUPS = defaultdict(list)
for row in TABLE:
    for dtype in row.dtypes:
        GROUPS[format_of(row), row.inputs, dtype].append(row)


def right_results(row, calls):
    """For each set of inputs, a list of arrays."""
    with np.errstate(all="ignore"):
        if row.right:
            calls = [widened(inputs, FLOATS, np.longdouble) for inputs in calls]
            return [paddle.utils.flatten(row.right(**inputs)) for inputs in calls]
        calls = [widened(inputs, HALVES, np.float32) for inputs in calls]
        return list(map(format_of(row).library(row, calls[0]), calls))


def mistakes(row, dtype, actual, right):
    """Describes the elements that differ. `dtype` is opk's, which NumPy may lack."""
    right = np.asarray(right)
    if right.dtype == np.longdouble:
        with np.errstate(over="ignore"):
            right = right.astype(actual.dtype)
    if dtype in ("f16", "bf16"):
        half = {"f16": np.float16, "bf16": ml_dtypes.bfloat16}[dtype]
        with np.errstate(over="ignore"):
            right = right.astype(half).astype(actual.dtype)
    if (actual.dtype, actual.shape) != (right.dtype, right.shape):
        return f"{actual.dtype}{actual.shape}, not {right.dtype}{right.shape}"
    is_right = actual == right
    if actual.dtype.kind == "f":
        rtol, atol = TOLERANCES[dtype]
        is_right = np.isclose(
            actual.astype(float), right.astype(float), rtol, atol, equal_nan=True
        )
        is_zero = (actual == 0) & (right == 0) & (not row.any_zero)
        is_right &= ~is_zero | (np.signbit(actual) == np.signbit(right))
    wrong = [tuple(map(int, at)) for at in np.argwhere(~is_right)]
    return ", ".join(f"{actual[at]}, not {right[at]} at {at}" for at in wrong[:8])


# Relative and absolute. A half may be the neighbour of the right one.
TOLERANCES = {
    "f16": (2**-10, 1e-6),
    "bf16": (2**-7, 1e-6),
    "f32": (1e-5, 1e-6),
    "f64": (1e-12, 1e-14),
}


def folded(path, source, inputs):
    """The model's results where its inputs are constants."""
    graph = source.read(path).graph
    for name in graph.inputs:
        values = np.int64(0) if name == SEED else inputs[name]
        graph.weights[name] = Constant(graph.types[name].dtype, values)
    graph.inputs.clear()
    return [x for _, x in translate.whole(graph).results]


@pytest.mark.parametrize(
    ("source", "kind", "dtype"),
    [
        pytest.param(*key, marks=pytest.mark.sweep(*(x.__name__ for x in key[:2])))
        for key in GROUPS
    ],
    ids=lambda x: getattr(x, "__name__", x),
)
def test_rows(source, kind, dtype, tmp_path, monkeypatch):
    rows, calls = GROUPS[source, kind, dtype], kind(dtype)
    path = source.save(rows, calls[0], tmp_path)
    graph = source.read(path).graph
    assert {row.op for row in rows} <= {x.op.removesuffix("_") for x in graph.walk()}
    # One kernel serves every shape, which compiles eight times as fast.
    module = compiled(opk_import(path, tmp_path / "model.mlir"), "--schedule=fallback")
    rights = [right_results(row, calls) for row in rows]

    # So that the importer folds whatever it can.
    monkeypatch.setattr(folding, "SMALL", 10_000)
    found = []
    for i, inputs in enumerate(calls):
        expected = [
            (row, y) for row, ys in zip(rows, rights, strict=True) for y in ys[i]
        ]
        given = [as_stored(inputs[name]) for name in graph.inputs if name != SEED]
        results = zip(
            expected,
            run(module, given, len(expected)),
            folded(path, source, inputs),
            strict=True,
        )
        for (row, right), actual, x in results:
            known = folding.constant_elements(x)
            ways = {"run": actual} | ({} if known is None else {"folded": known})
            for way, values in ways.items():
                if text := mistakes(row, x.dtype.value, values, right):
                    found.append(f"{row.op}, {way} on inputs {i}: {text}")
    assert not found, "\n".join(found)


@pytest.mark.parametrize("source", [Onnx, Paddle])
def test_every_op_that_draws_nothing_has_a_row(source):
    assert {row.op for row in TABLE if format_of(row) is source} >= source.ops


def test_a_row_says_why_it_does_not_follow_the_library():
    assert all(bool(row.why) == bool(row.right) for row in TABLE)
