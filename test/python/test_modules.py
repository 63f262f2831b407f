"""Compiling, loading, and the cache."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path

import numpy as np
import opk
import pytest
from opk import _targets

COMPILER = Path(opk.__file__).with_name("bin") / "opk-compile"
PROGRAM = """
func.func @f() -> tensor<f32> {
  %y = arith.constant dense<7.0> : tensor<f32>
  return %y : tensor<f32>
}
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("OPK_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def python(script):
    return subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True
    )


def test_functions_have_any_name():
    names = ["f", "a.b", "keys", "__getitem__"]
    module = opk.compile("".join(f'func.func @"{n}"() {{ return }}' for n in names))
    assert list(module) == [module[name].name for name in names] == names
    assert module.f is module["f"]
    with pytest.raises(AttributeError, match=r"no function 'g'; it has \['f', 'a.b'"):
        module.g()


def test_load(tmp_path):
    path = tmp_path / "f.opk"
    subprocess.run([COMPILER, "-", "-o", path], input=PROGRAM.encode(), check=True)
    assert opk.load(path).f() == 7
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(opk.ModuleError, match=r"f\.opk: the module is cut short"):
        opk.load(path)
    with pytest.raises(FileNotFoundError):
        opk.load(tmp_path / "missing.opk")


def test_refusals_leave_no_entry(cache):
    with pytest.raises(opk.CompileError, match=r":4:10: error: use of undeclared"):
        opk.compile(PROGRAM.replace("return %y", "return %z"))
    with pytest.raises(opk.CompileError, match="unknown architecture 'sm_1'"):
        opk.compile(PROGRAM, arch="sm_1")
    with pytest.raises(TypeError, match="text must be a str"):
        opk.compile(Path("f.mlir"))
    assert not cache.exists()


def test_a_stripped_module_cannot_be_emulated():
    with pytest.raises(opk.ModuleError, match="stripped"):
        opk.compile(PROGRAM, strip=True).f(like=np.empty(0))


@pytest.mark.parametrize("triggers", [True, False])
def test_the_trigger_of_dependent_launches_may_be_left_out(cache, program, triggers):
    opk.compile(program.read_text(), pdl_trigger=triggers)
    (entry,) = cache.iterdir()
    assert (b"griddepcontrol.launch_dependents" in entry.read_bytes()) == triggers


def test_the_cache_is_read(cache):
    opk.compile(PROGRAM)
    (first,) = cache.iterdir()
    opk.compile(PROGRAM.replace("7.0", "8.0"))
    (second,) = set(cache.iterdir()) - {first}
    second.replace(first)
    assert opk.compile(PROGRAM).f() == 8


def test_the_key(cache, tmp_path, monkeypatch):
    opk.compile(PROGRAM, arch=["sm_80", "sm_90"])
    opk.compile(PROGRAM, arch=["sm_90", "sm_80"])
    opk.compile(PROGRAM, arch="sm_80")
    opk.compile(PROGRAM, arch="sm_80", strip=True)
    assert len(list(cache.iterdir())) == 3

    report = subprocess.check_output([COMPILER, "--version"], text=True)
    toolkit = Path(report.partition("CUDA toolkit: ")[2].strip())
    (tmp_path / "nvvm").symlink_to(toolkit / "nvvm")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/ptxas").write_text(f'#!/bin/sh\nexec "{toolkit}/bin/ptxas" "$@"')
    (tmp_path / "bin/ptxas").chmod(0o755)
    monkeypatch.setenv("CUDA_ROOT", str(tmp_path))
    opk.compile(PROGRAM, arch="sm_80")
    assert len(list(cache.iterdir())) == 4


def test_a_hit_starts_no_process(cache, monkeypatch):
    opk.compile(PROGRAM)
    monkeypatch.delattr(subprocess, "Popen")
    assert opk.compile(PROGRAM).f() == 7


def test_a_damaged_entry_is_replaced(cache):
    opk.compile(PROGRAM)
    (entry,) = cache.iterdir()
    whole = entry.read_bytes()
    entry.write_bytes(whole[:100])
    assert opk.compile(PROGRAM).f() == 7
    assert entry.read_bytes() == whole


def test_a_cache_that_cannot_be_written(cache):
    cache.touch()
    with pytest.warns(UserWarning, match="cannot write its cache"):
        assert opk.compile(PROGRAM).f() == 7


def test_processes_share_the_cache(cache):
    script = f"import opk; print(opk.compile({PROGRAM!r}).f())"
    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(python, [script] * 4))
    assert {(run.stdout, run.stderr) for run in runs} == {("7.0\n", "")}
    assert [entry.suffix for entry in cache.iterdir()] == [".opk"]


def test_the_architectures_are_the_compilers():
    with pytest.raises(opk.CompileError) as caught:
        opk.compile(PROGRAM, arch="sm_1")
    listed = str(caught.value).partition("choose from ")[2].splitlines()[0]
    assert listed == ", ".join(f"sm_{number}" for number in _targets.KNOWN)


def test_an_architecture_may_be_a_number(cache):
    for arch in ("sm_80", 80, "80", [80, "sm_80"]):
        assert opk.compile(PROGRAM, arch=arch).f() == 7
    assert len(list(cache.iterdir())) == 1


@pytest.mark.parametrize(
    ("call", "error", "advice"),
    [
        (lambda: opk.compile(PROGRAM, arch=9.0), TypeError, '"sm_90" or 90'),
        (lambda: opk.compile(PROGRAM, arch=[None]), TypeError, '"sm_90" or 90'),
        (lambda: opk.compile(PROGRAM, arch=(9, 0)), opk.CompileError, "choose from"),
        (lambda: opk.compile(PROGRAM, arch=[]), ValueError, "arch is empty"),
        (lambda: opk.compile("f.mlir"), opk.CompileError, "is a file's name"),
        (lambda: opk.compile(PROGRAM)["g"], KeyError, "no function 'g'; it has"),
    ],
)
def test_a_mistake_is_told_what_to_write(call, error, advice):
    with pytest.raises(error, match=advice):
        call()


def test_a_program_is_not_loaded(program):
    with pytest.raises(opk.ModuleError, match=r"pass a program's text to opk\.compile"):
        opk.load(program)


def test_pytorch_is_not_imported():
    script = f"import opk, sys; opk.compile({PROGRAM!r}).f(); "
    script += "opk.jit(opk.exp)(1.0); print(*sys.modules)"
    assert {"opk", "torch"} & {*python(script).stdout.split()} == {"opk"}


def test_the_source_tree_imports_without_the_extension(monkeypatch):
    monkeypatch.setenv(
        "PYTHONPATH", os.fspath(Path(__file__).parents[2] / "runtime/python")
    )
    assert python("import opk; print(opk.Error.__name__)").stdout == "Error\n"


def test_a_tuning_file_is_read_anew_for_each_compilation(tmp_path):
    text = (
        "func.func @f(%x: tensor<8xf32>) -> tensor<8xf32> {return %x : tensor<8xf32>}"
    )
    path = tmp_path / "f.tuning.json"
    with pytest.raises(opk.CompileError, match="cannot be read"):
        opk.compile(text, tuning=path)
    path.write_text("{")
    with pytest.raises(opk.CompileError, match="is not a tuning file"):
        opk.compile(text, tuning=path)
    header = {"format": "opk-tuning", "opk": version("opk"), "gpu": "an A100"}
    functions = {"f": {"digest": "0", "kernels": []}}
    path.write_text(json.dumps(header | {"architecture": 80, "functions": functions}))
    with pytest.raises(opk.CompileError, match="@f has changed"):
        opk.compile(text, tuning=path)
    with pytest.raises(opk.CompileError, match="is for another GPU"):
        opk.compile(text, tuning=path, arch=90)
