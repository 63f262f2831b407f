"""Runs opk-import in this process, and what it writes with the built tools.

OPK_BUILD names the build folder. OPK_TEST_DEVICE=cuda runs on a GPU.
"""

import contextlib
import io
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
from opk.frontends.importer import cli

TOOLS = Path(os.environ.get("OPK_BUILD", "build")) / "bin"
DEVICE = os.environ.get("OPK_TEST_DEVICE", "emulator")
ARCH = os.environ.get("OPK_TEST_ARCH", "sm_90")


rng = np.random.default_rng(0)


class Failed(Exception):
    """A tool exited with 1. Holds its message."""


def normal(*shape):
    return rng.standard_normal(shape, np.float32)


def save_onnx(folder, graph, opset=18):
    """Saves a graph that is written in ONNX's text syntax."""
    header = f'<ir_version: 9, opset_import: ["" : {opset}, "custom" : 1]> model'
    onnx.save(onnx.parser.parse_model(header + graph), folder / "model.onnx")
    return folder / "model.onnx"


def opk_import(model, output, *options):
    with contextlib.redirect_stderr(io.StringIO()) as message:
        code = cli.main([str(model), "-o", str(output), *map(str, options)])
    if code == 1:
        raise Failed(message.getvalue())
    assert (code, message.getvalue()) == (0, "")
    return output


def tool(name, *arguments):
    done = subprocess.run([TOOLS / name, *arguments], capture_output=True, text=True)
    if done.returncode == 1:
        raise Failed(done.stderr)
    assert done.returncode == 0, done.stderr
    return done.stdout


def compiled(program, *options):
    module = program.with_suffix(".opk")
    tool("opk-compile", program, f"--arch={ARCH}", "-o", module, *options)
    return module


def as_stored(x):
    """The floats that NumPy lacks travel as f32."""
    is_foreign = x.dtype.name.startswith(("bfloat", "float8"))
    return x.astype(np.float32) if is_foreign else x


def run(program, inputs, result_count, entry="forward"):
    with tempfile.TemporaryDirectory() as folder:
        options = [f"--device={DEVICE}", f"--entry={entry}"]
        for i, array in enumerate(inputs):
            np.save(f"{folder}/x{i}.npy", array)
            options.append(f"--input={folder}/x{i}.npy")
        outputs = [f"{folder}/y{i}.npy" for i in range(result_count)]
        tool("opk-run", program, *options, *(f"--output={y}" for y in outputs))
        return [np.load(y) for y in outputs]


def assert_agree(actual, expected, rtol=1e-5, atol=1e-6):
    """Two lists of arrays have the same types and shapes, and close values."""
    for i, (x, y) in enumerate(zip(actual, expected, strict=True)):
        assert (x.dtype, x.shape) == (y.dtype, y.shape), f"result {i}"
        if x.dtype.kind == "f":
            np.testing.assert_allclose(x, y, rtol, atol, err_msg=f"result {i}")
        else:
            np.testing.assert_array_equal(x, y, f"result {i}")


def ops_in(text):
    return re.findall(r"= (?:opk|math)\.(\w+)", text)


def steps_of(program):
    manifest = json.loads(
        program.with_name(f"{program.stem}-manifest.json").read_text()
    )
    assert manifest["version"] == 1
    return manifest["steps"]


def functions_of(program):
    """The text of each function."""
    return program.read_text().split("func.func @")[1:]


def stitch(module, steps, tensors, run_outside):
    """Takes a manifest's steps as an engine would, adding to `tensors`."""
    for step in steps:
        if "function" not in step:
            tensors.update(run_outside(step["node"], tensors))
            continue
        inputs = [tensors[x["name"]] for x in step["inputs"]]
        results = run(module, inputs, len(step["outputs"]), step["function"])
        listed = step["inputs"] + step["outputs"]
        for entry, array in zip(listed, inputs + results, strict=True):
            extents = zip(entry["shape"], array.shape, strict=True)
            assert all(declared in (None, extent) for declared, extent in extents)
            tensors[entry["name"]] = array
    return tensors
