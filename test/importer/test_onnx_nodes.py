"""Runs the node tests that come with the onnx package.

Each case passes, or has its reason in `onnx_cases.py`. All are imported, and without
`--all`, one of each op is compiled and run.
"""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_cases import BOUND, CASES, DATA, DIFFERENT, LACKING, REFUSED, look_up
from opk.frontends.importer import folding, translate
from opk.frontends.importer.model import SEED, Constant
from opk.frontends.onnx import reader as onnx_reader
from opk.frontends.onnx import rules as onnx_rules

from tools import Failed, as_stored, assert_agree, opk_import, run

# The tolerances of ONNX's own runner.
TOLERANCES = {"rtol": 1e-3, "atol": 1e-7}

# The ops of which ONNX has no case that can pass. `test_onnx_layers.py` has them.
UNTESTED = {
    *("Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform"),
    *("RandomUniformLike", "GlobalLpPool"),
}


def lacking(name):
    return sorted(CASES[name].ops - set(onnx_rules.RULES))


LEFT_OUT = [x for x in CASES if lacking(x) or look_up(REFUSED | DIFFERENT, x)]
PASSING = sorted(set(CASES) - set(LEFT_OUT))


def array(name, kind, i):
    proto = onnx.load_tensor(DATA / f"test_{name}/test_data_set_0/{kind}_{i}.pb")
    return as_stored(onnx.numpy_helper.to_array(proto))


def arrays(name, kind):
    count = len(list(DATA.glob(f"test_{name}/test_data_set_0/{kind}_*.pb")))
    return [array(name, kind, i) for i in range(count)]


def imported(name, folder):
    """Gives the program, and the places of the inputs that are not bound."""
    case, options, free = CASES[name], [], []
    for i, input in enumerate(case.inputs):
        if re.fullmatch(look_up(BOUND, case.op) or "", input.formal):
            np.save(folder / f"{i}.npy", array(name, "input", i))
            options += ["--bind", f"{input.name}={folder}/{i}.npy"]
        else:
            free.append(i)
    return opk_import(case.model, folder / "case.mlir", *options), free


def test_the_tables_are_current():
    assert {CASES[x].op for x in PASSING} >= set(onnx_rules.RULES) - UNTESTED
    assert all(any(re.fullmatch(k, x) for x in CASES) for k in REFUSED | DIFFERENT)
    assert not any(look_up(LACKING, op) for op in onnx_rules.RULES)


def test_every_case_that_should_pass_imports(tmp_path):
    for name in PASSING:
        imported(name, tmp_path)
    manual = (Path(__file__).parents[2] / "docs/importing.md").read_text()
    assert f"Of the {len(CASES):,} node tests" in manual
    assert f"{len(PASSING):,} import and pass" in manual


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=pytest.mark.sweep(CASES[x].op)) for x in PASSING]
)
def test_case(name, tmp_path):
    program, free = imported(name, tmp_path)
    inputs, expected = [array(name, "input", i) for i in free], arrays(name, "output")
    if SEED in program.read_text():
        inputs.append(np.int64(0))
    assert_agree(run(program, inputs, len(expected)), expected, **TOLERANCES)


@pytest.mark.parametrize("name", LEFT_OUT)
def test_left_out(name, tmp_path):
    if ops := lacking(name):
        with pytest.raises(Failed, match="opk lacks these ops"):
            opk_import(CASES[name].model, tmp_path / "case.mlir")
        reasons = {look_up(LACKING, op.rpartition(".")[2]) for op in ops}
        assert None not in reasons, ops
        reason = "; ".join(sorted(reasons))
    elif reason := look_up(REFUSED, name):
        with pytest.raises(Failed, match=reason) as refusal:
            imported(name, tmp_path)
        reason = re.search(f"{reason}.*", str(refusal.value))[0]
    else:
        imported(name, tmp_path)
        reason = look_up(DIFFERENT, name)
    pytest.skip(reason)


def test_constant_inputs_fold_to_the_same_results():
    folded = 0
    for name in PASSING:
        graph = onnx_reader.read(CASES[name].model).graph
        for key, values in zip(graph.inputs, arrays(name, "input"), strict=False):
            graph.weights[key] = Constant(graph.types[key].dtype, values)
        graph.inputs = [key for key in graph.inputs if key == SEED]
        results = translate.whole(graph).results
        for (_, x), expected in zip(results, arrays(name, "output"), strict=True):
            if folding.is_host(x):
                assert_agree([folding.elements(x)], [expected], **TOLERANCES)
                folded += 1
    assert folded > 300
