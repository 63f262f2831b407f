"""Runs the node tests that come with the onnx package.

Every case is taken whose op has a rule. So are the expansions into simpler ops of
the ops in REQUIRED. A case either passes or is refused for a reason in LEFT_OUT.
"""

import re
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from opk.frontends.importer import folding, translate
from opk.frontends.importer.model import Constant
from opk.frontends.onnx import reader as onnx_reader
from opk.frontends.onnx import rules as onnx_rules

from tools import Failed, assert_agree, opk_import, run

DATA = Path(onnx.__file__).parent / "backend/test/data/node"

REQUIRED = {
    *("PRelu", "LayerNormalization", "Gelu", "ReduceLogSumExp", "ReduceL1"),
    *("ReduceL2", "ReduceProd", "ReduceMin", "ReduceMax", "Tile", "Expand", "Slice"),
    *("OneHot", "Range", "EyeLike", "CumSum", "CumProd", "If", "Loop"),
}

# The inputs that decide a shape, and so are bound at import.
BOUND = {
    "Reduce.*|Tile|Expand|Reshape|Squeeze|Unsqueeze|Split|OneHot|Cum.*": [1],
    "ConstantOfShape": [0],
    "Dropout": [2],
    "Loop": [0, 1],
    "Pad": [1, 3],
    "Range": [0, 1, 2],
    "Slice": [1, 2, 3, 4],
}

# The cases' names, and the reason that opk-import gives.
LEFT_OUT = {
    r".*_(int16|uint\d+|ui\d+)(_.*)?": "opk has no element type u?int",
    r"bitwise_(and_i16_3d|xor_i16_3d|not_3d|not_4d)": "opk has no element type u?int",
    r"cast(like)?_.*(FLOAT8|FLOAT4|INT4|INT2).*": "opk has no element type",
    r"equal_string.*": "opk has no element type string",
    r"identity_(opt|sequence)": "is not a tensor",
    r"if_opt|if_seq|loop13_seq|loop16_seq_none": "Sequence(Construct|Insert)",
    r"(edge|reflect|wrap)_pad": "opk has no padding of the mode",
    r"training_dropout.*|batchnorm_.*_training_mode": "is in training mode",
}


def array(path):
    values = onnx.numpy_helper.to_array(onnx.load_tensor(path))
    return values.astype(np.float32) if values.dtype == ml_dtypes.bfloat16 else values


def arrays(folder, kind):
    count = len(list(folder.glob(f"test_data_set_0/{kind}_*.pb")))
    return [array(folder / f"test_data_set_0/{kind}_{i}.pb") for i in range(count)]


def find_cases():
    for folder in sorted(DATA.iterdir()):
        plain, is_expanded, _ = folder.name.partition("_expanded")
        nodes = onnx.load(DATA / plain / "model.onnx").graph.node
        op = nodes[-1].op_type
        if op in (REQUIRED if is_expanded else onnx_rules.RULES):
            yield folder.name.removeprefix("test_"), op


CASES = dict(find_cases())


def reason(name):
    return next((why for key, why in LEFT_OUT.items() if re.fullmatch(key, name)), None)


def test_every_rule_has_a_case():
    assert {op for name, op in CASES.items() if not reason(name)} == set(
        onnx_rules.RULES
    )
    assert set(onnx_rules.RULES) >= REQUIRED
    assert all(any(re.fullmatch(key, name) for name in CASES) for key in LEFT_OUT)


@pytest.mark.parametrize("name", CASES)
def test_case(name, tmp_path):
    folder = DATA / f"test_{name}"
    model, program = folder / "model.onnx", tmp_path / "case.mlir"
    places = [i for key in BOUND if re.fullmatch(key, CASES[name]) for i in BOUND[key]]
    options = []
    for i, declared in enumerate(onnx.load(model).graph.input):
        if i in places:
            np.save(
                tmp_path / f"{i}.npy", array(folder / f"test_data_set_0/input_{i}.pb")
            )
            options += ["--bind", f"{declared.name}={tmp_path}/{i}.npy"]

    if reason(name):
        with pytest.raises(Failed, match=reason(name)) as refusal:
            opk_import(model, program, *options)
        cause = str(refusal.value).partition("model.onnx: ")[2]
        pytest.skip(f"{name}: {' '.join(cause.split())}")
    opk_import(model, program, *options)
    inputs = [x for i, x in enumerate(arrays(folder, "input")) if i not in places]
    expected = arrays(folder, "output")
    # The tolerances are those of ONNX's own runner.
    assert_agree(run(program, inputs, len(expected)), expected, rtol=1e-3, atol=1e-7)


def test_constant_inputs_fold_to_the_same_results():
    folded = 0
    for name in filter(lambda name: not reason(name), CASES):
        folder = DATA / f"test_{name}"
        graph = onnx_reader.read(folder / "model.onnx").graph
        for key, values in zip(graph.inputs, arrays(folder, "input"), strict=True):
            graph.weights[key] = Constant(graph.types[key].dtype, values)
        graph.inputs.clear()
        results = translate.whole(graph).results
        for (_, x), expected in zip(results, arrays(folder, "output"), strict=True):
            if folding.is_host(x):
                assert_agree([folding.elements(x)], [expected], rtol=1e-3, atol=1e-7)
                folded += 1
    assert folded > 200
