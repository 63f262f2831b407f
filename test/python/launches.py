"""Counts the launches of a jit function, with `opk-run --explain`."""

import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from opk import _tools


def count_launches(function, *arrays):
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "program.mlir")
        program.write_text(str(function.trace(*arrays)))
        command = [_tools.FOLDER / "opk-run", program, "--explain"]
        for i, array in enumerate(arrays):
            np.save(path := Path(folder, f"{i}.npy"), array)
            command += ["--input", path]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
    count = len(re.findall(r"^ *launch \d+:", done.stdout, re.MULTILINE))
    assert count, done.stdout
    return count
