"""The command line, its refusals, and names that could pass for code."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import paddle
import pytest
from opk.frontends.onnx import rules as onnx_rules
from opk.frontends.paddle import rules as paddle_rules

from tools import (
    Failed,
    assert_agree,
    compiled,
    opk_import,
    ops_in,
    run,
    save_onnx,
    steps_of,
    tool,
)

SOURCE = Path(__file__).parents[2]
MANUAL = (SOURCE / "docs/importing.md").read_text()
NEGATE = "(float[2] x) => (float[2] y) { y = Neg(x) }"
RESHAPE = "(float[6] x, int64[2] s) => (float[A,B] y) { y = Reshape(x, s) }"


def command(folder, *arguments, prelude=""):
    code = f"{prelude}\nimport opk.frontends.importer.__main__"
    paths = os.pathsep.join(map(os.path.abspath, sys.path))
    return subprocess.run(
        [sys.executable, "-B", "-c", code, *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": paths},
        capture_output=True,
        text=True,
    )


def assert_refused(model, message, *options):
    """The message matches, and an earlier program is left as it was."""
    program = model.parent / "out.mlir"
    program.write_text("earlier")
    before = set(model.parent.iterdir())
    with pytest.raises(Failed, match=message):
        opk_import(model, program, *options)
    assert (set(model.parent.iterdir()), program.read_text()) == (before, "earlier")


def test_writes_beside_the_caller_or_to_standard_output(tmp_path):
    save_onnx(tmp_path, NEGATE)
    assert command(tmp_path, "model.onnx").returncode == 0
    text = (tmp_path / "model.mlir").read_text()
    assert "func.func @forward(%x: tensor<2xf32>)" in text
    assert command(tmp_path, "model.onnx", "-o", "-").stdout == text


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["model.onnx", "--bind", "s"],
        ["model.onnx", "--subgraphs", "-o", "-"],
        ["model.onnx", "-o", "./model.onnx"],
    ],
)
def test_wrong_usage(tmp_path, arguments):
    done = command(tmp_path, *arguments)
    assert (done.returncode, done.stderr[:6]) == (2, "usage:")


def test_missing_library_is_named(tmp_path):
    save_onnx(tmp_path, NEGATE)
    done = command(
        tmp_path, "model.onnx", prelude="import sys; sys.modules['onnx'] = None"
    )
    assert done.returncode == 1 and "pip install onnx" in done.stderr


def test_bind(tmp_path):
    model = save_onnx(tmp_path, RESHAPE)
    program = opk_import(model, tmp_path / "out.mlir", "--bind", "s=[-1,2]")
    x = np.arange(6, dtype=np.float32)
    assert_agree(run(program, [x], 1), [x.reshape(3, 2)])


@pytest.mark.parametrize(
    ("binding", "message"),
    [
        ("t=1", r"'t' is not among \['x', 's'\]"),
        ("s=6", r"needs the shape \[2\], not \[\]"),
        ("s=[1.5,4]", "does not hold values of type i64"),
        ("s=[1,", "cannot read"),
        ("s=missing.npy", "No such file"),
        (
            "s=[4,2]",
            r"node 0 \(Reshape\): cannot give tensor<6xf32> the shape \[4, 2\]",
        ),
    ],
)
def test_bad_binding(tmp_path, binding, message):
    assert_refused(save_onnx(tmp_path, RESHAPE), message, "--bind", binding)


def test_lists_every_op_that_opk_lacks(tmp_path):
    graph = """(float[2,2] x, bool p) => (float[2,2] y) {
        ["first"] a = MatMul(x, x)
        b = MatMul(a, a)
        c = custom.Twist(b)
        unused = Det(x)
        y = If(p) <then_branch = f () => (float[2,2] d) { d = Gemm(c, c) },
                   else_branch = g () => (float[2,2] e) { e = Neg(c) }>
    }"""
    message = """opk lacks these ops:
  Gemm: node 0 (Gemm)
  MatMul: node 0 (MatMul 'first') and 1 more
  custom.Twist: node 2 (custom.Twist)
--subgraphs"""
    assert_refused(save_onnx(tmp_path, graph), re.escape(message))


LOOP = "y = Loop({}) <body = turn (int64 i, bool c, float[2] v) => ({}) {{ {} }}>"

REFUSALS = [
    ("y = Reshape(x, n)", "node 0 (Reshape): data on the device decides its shape"),
    ("m = Add(n, n) y = Slice(x, n, m)", "node 1 (Slice): data on the device decides"),
    ("y = Add(x, z)", "node 0 (Add): nothing before it gives its input 'z'"),
    ("y = Neg(a) a = Neg(x)", "node 0 (Neg): nothing before it gives its input 'a'"),
    ("a = Neg(x)", "nothing gives the output 'y'"),
    ("y = Add(x)", "node 0 (Add): Node"),
    ("y = Add(x, n)", "node 0 (Add): mixes the types tensor<2xf32>, tensor<1xi64>"),
    ("y = Add(x, w)", "node 0 (Add): the shapes [2] and [3] do not broadcast"),
    ("y = Softmax <axis = 4> (x)", "node 0 (Softmax): tensor<2xf32> has no axis 4"),
    ("y = Neg <twist = 1> (x)", "node 0 (Neg): Unrecognized attribute: twist"),
    ("y = Cast <to = 5> (x)", "node 0 (Cast): opk has no element type int16"),
    ("y = Cast <to = 7> (x)", "node 0 (Cast): declares f32, but gives i64"),
    ("y, i = TopK(x, n)", "node 0 (TopK): data on the device decides its length"),
    ('y = Resize(x, "", x)', "node 0 (Resize): data on the device decides its scales"),
    ("y = Resize(x)", "node 0 (Resize): needs either scales or sizes"),
    (
        "y = MaxPool <kernel_shape = [2]> (x)",
        "node 0 (MaxPool): needs a size, a stride",
    ),
    (
        'y = ScatterND <reduction = "or"> (x, n, x)',
        "(ScatterND): has no reduction 'or'",
    ),
    ("y = QuantizeLinear <axis = 0> (x, w)", "node 0 (QuantizeLinear): "),
    ("y = Swish(x)", "node 0 (Swish): opset 18 has no such op"),
    (
        """y = If(p) <then_branch = f () => (float[2] a) { a = Neg(x) },
                      else_branch = g () => (float[3] b) { b = Neg(w) }>""",
        "node 0 (If): its branches give (tensor<2xf32>) and (tensor<3xf32>)",
    ),
    (
        LOOP.format("n, p, x", "bool c, float[4] u", "u = Concat <axis = 0> (v, v)"),
        "node 0 (Loop): an iteration takes and gives",
    ),
    (
        LOOP.format("n, p, x", "bool c, float[2] u", "u = Add(v, w)"),
        "node 0 (Loop): node 0 (Add): the shapes",
    ),
    (
        "last, "
        + LOOP.format("n, p, x", "bool c, float[2] v, float[2] u", "u = Neg(v)"),
        "node 0 (Loop): data on the device decides the length of its scan outputs",
    ),
]


@pytest.mark.parametrize(("body", "message"), REFUSALS)
def test_refusal_names_the_node_and_the_cause(tmp_path, body, message):
    inputs = "float[2] x, float[3] w, int64[1] n, bool p"
    model = save_onnx(tmp_path, f"({inputs}) => (float[2] y) {{ {body} }}")
    assert_refused(model, re.escape(message))


@pytest.mark.parametrize(
    ("opset", "message"), [(10, "opk needs 11 or later"), (99, "knows none after")]
)
def test_opset_out_of_range(tmp_path, opset, message):
    graph = "(float[2] x) => (float[2] y) { y = Softmax(x) }"
    assert_refused(save_onnx(tmp_path, graph, opset), message)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("old.pdmodel", "format of Paddle 2; load the model in Paddle 3"),
        ("model.pdiparams", "name the .json file"),
        ("empty.onnx", "is not an ONNX model"),
    ],
)
def test_wrong_kind_of_file(tmp_path, name, message):
    (tmp_path / name).touch()
    assert_refused(tmp_path / name, message)


def test_suffixes_may_be_capitals(tmp_path):
    spec = paddle.static.InputSpec([None, 4])
    paddle.jit.save(paddle.nn.LayerNorm(4), str(tmp_path / "K"), [spec])
    model = (tmp_path / "K.json").rename(tmp_path / "K.JSON")
    text = opk_import(model, tmp_path / "out.mlir").read_text()
    assert ops_in(text) == ["layer_norm"]
    (tmp_path / "K.pdiparams").rename(tmp_path / "K.PDIPARAMS")
    assert opk_import(model, tmp_path / "out.mlir").read_text() == text


def test_model_of_another_domain_has_its_ops_listed(tmp_path):
    text = """<ir_version: 9, opset_import: ["ai.onnx.ml" : 3]>
        model (float[2] x) => (float[2] y) { y = ai.onnx.ml.Binarizer(x) }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "model.onnx")
    assert_refused(tmp_path / "model.onnx", "lacks these ops:\n  ai.onnx.ml.Binarizer")


def with_weight(folder, w):
    op = "And" if w.dtype == bool else "Add"
    type = "bool" if w.dtype == bool else "float"
    model = save_onnx(folder, f"({type}[1] x) => (y) {{ y = {op}(x, w) }}")
    proto = onnx.load(model)
    proto.graph.initializer.append(onnx.numpy_helper.from_array(w, "w"))
    onnx.save(proto, model)
    return model


@pytest.mark.parametrize(
    ("make", "excess"),
    [
        (lambda: np.arange(2**22 + 1, dtype=np.float32), "constants would take 17 MiB"),
        (lambda: np.arange(10_000_000) == 0, "text would take 67 MiB"),
    ],
)
def test_weights_too_large_to_compile_are_refused(tmp_path, make, excess):
    model = with_weight(tmp_path, make())
    assert_refused(model, f"{excess}.*--subgraphs")
    compiled(opk_import(model, tmp_path / "parts.mlir", "--subgraphs"))


def test_large_weight_of_one_number_compiles(tmp_path):
    model = with_weight(tmp_path, np.ones(2**24, np.float32))
    compiled(opk_import(model, tmp_path / "out.mlir"))


def test_too_many_inputs_are_refused(tmp_path):
    inputs = ", ".join(f"float x{i}" for i in range(4096))
    model = save_onnx(tmp_path, f"({inputs}) => (float y) {{ y = Neg(x0) }}")
    assert_refused(model, "more than 4096 inputs and outputs")


def test_nesting_is_refused_where_the_compiler_would(tmp_path):
    def nested(depth):
        body = "y0 = Neg(x)"
        for i in range(depth):
            body = f"""y{i + 1} = If(p) <then_branch = f () => (y{i}) {{ {body} }},
                else_branch = g () => (z{i}) {{ z{i} = Abs(x) }}>"""
        return save_onnx(tmp_path, f"(float x, bool p) => (y{depth}) {{ {body} }}")

    compiled(opk_import(nested(8), tmp_path / "out.mlir"))
    assert_refused(nested(9), "more than 8 deep")


def test_missing_files(tmp_path):
    assert_refused(tmp_path / "absent.onnx", "No such file")
    with pytest.raises(Failed, match="there is no folder"):
        opk_import(save_onnx(tmp_path, NEGATE), tmp_path / "absent/out.mlir")


def test_weights_in_another_file(tmp_path):
    model = save_onnx(tmp_path, "(float[2] x) => (float[2] y) { y = Add(x, w) }")
    proto, w = onnx.load(model), np.float32([1, 2])
    proto.graph.initializer.append(onnx.numpy_helper.from_array(w, "w"))
    onnx.save(
        proto, model, save_as_external_data=True, location="w.bin", size_threshold=0
    )
    assert_agree(run(opk_import(model, tmp_path / "a.mlir"), [w], 1), [w + w])
    (tmp_path / "w.bin").unlink()
    assert_refused(model, "w.bin")


def test_program_is_not_written_without_its_manifest(tmp_path):
    (tmp_path / "out-manifest.json").mkdir()
    assert_refused(save_onnx(tmp_path, NEGATE), "is not a plain file", "--subgraphs")


@pytest.mark.parametrize("options", [[], ["--subgraphs"]])
def test_any_damaged_byte_gives_a_message_or_a_program(tmp_path, options):
    graph = """(float[N,4] x) => (float[N,2] y) <int64[1] a = {1}, int64[1] b = {3}> {
        s = Slice(x, a, b, a)
        y = LeakyRelu <alpha = 0.5> (s)
    }"""
    model = save_onnx(tmp_path, graph)
    data, refused = model.read_bytes(), 0
    for place in range(len(data)):
        for flip in (0x01, 0x08, 0x80):
            model.write_bytes(
                data[:place] + bytes([data[place] ^ flip]) + data[place + 1 :]
            )
            try:
                opk_import(model, tmp_path / "out.mlir", *options)
            except Failed:
                refused += 1
    assert refused > len(data)


@pytest.mark.parametrize("options", [[], ["--subgraphs"]])
def test_names_stay_text(tmp_path, options):
    names = [
        'x"\n}\nfunc.func @extra() {',
        "*/ int extra; /* \\",
        "名前\r",
        "a.b",
        "a/b",
        "0",
    ]
    values = [onnx.helper.make_tensor_value_info(name, 1, [2]) for name in names]
    node = onnx.helper.make_node("Sum", names[:-1], names[-1:], name=names[0])
    graph = onnx.helper.make_graph([node], names[1], values[:-1], values[-1:])
    onnx.save(onnx.helper.make_model(graph), tmp_path / "model.onnx")
    program = opk_import(tmp_path / "model.onnx", tmp_path / "out.mlir", *options)

    parsed = tool("opk-opt", program)
    assert (parsed.count("func.func"), ops_in(parsed)) == (1, ["add"] * 4)
    tool("opk-compile", program, "--emit=header", "-o", tmp_path / "out.h")
    header = (tmp_path / "out.h").read_text()
    assert "int extra;" not in header and "@extra" not in header
    if options:
        (step,) = steps_of(program)
        assert [x["name"] for x in step["inputs"] + step["outputs"]] == names


def test_the_manuals_commands_work(tmp_path):
    model = save_onnx(tmp_path, NEGATE)
    shutil.copy(model, tmp_path / "head.onnx")
    spec = paddle.static.InputSpec([None, 4])
    paddle.jit.save(paddle.nn.Linear(4, 4), str(tmp_path / "encoder"), [spec])
    pages = (SOURCE / "README.md").read_text() + MANUAL
    commands = re.findall(r"^opk-import (.*?) +# Writes (.*)", pages, re.MULTILINE)
    assert len(commands) == 3
    for arguments, promise in commands:
        assert command(tmp_path, *arguments.split()).returncode == 0
        for name in re.findall(r"[\w-]+\.\w+", promise):
            assert (tmp_path / name).is_file()
    compiled(tmp_path / "encoder.mlir")


def test_the_manual_lists_every_op():
    rows = re.findall(r"\| .* \| (.*) \| (.*) \|", MANUAL.partition("## Ops")[2])[1:]
    for column, table in enumerate([onnx_rules.RULES, paddle_rules.RULES]):
        assert {op for row in rows for op in row[column].split(", ")} == set(table)
