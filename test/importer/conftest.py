import random

import numpy as np
import onnxruntime
import pytest

from tools import assert_agree, compiled, opk_import, run, save_onnx


def pytest_addoption(parser):
    parser.addoption(
        "--all", action="store_true", help="run each sweep whole, and not a seeded part"
    )


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "sweep(key): without --all, runs one case of those that share a key"
    )


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if config.getoption("--all"):
        return
    groups = {}
    for item in items:
        if mark := item.get_closest_marker("sweep"):
            groups.setdefault((item.originalname, *mark.args), []).append(item)
    # Each group has a seed of its own, so that a new case changes no other's choice.
    for key, group in groups.items():
        group.remove(random.Random(repr(key)).choice(group))
    left = {item for group in groups.values() for item in group}
    config.hook.pytest_deselected(items=list(left))
    items[:] = [item for item in items if item not in left]


@pytest.fixture
def check(tmp_path):
    """Compares an ONNX model with ONNX Runtime, and gives the program's text."""

    def check(text, *calls, opset=18, options=()):
        model = save_onnx(tmp_path, text, opset)
        program = opk_import(model, tmp_path / "model.mlir")
        # ONNX Runtime's own patterns change the edges that are tested here.
        settings = onnxruntime.SessionOptions()
        settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel(0)
        module = compiled(program, *options)
        session = onnxruntime.InferenceSession(model, settings)
        names = [x.name for x in session.get_inputs()]
        for call in calls:
            inputs = [np.asarray(x) for x in call]
            expected = session.run(None, dict(zip(names, inputs, strict=True)))
            assert_agree(run(module, inputs, len(expected)), expected, atol=1e-5)
        return program.read_text()

    return check
