"""Layouts and promises through Python, and explanations of calls."""

import re

import numpy as np
import opk
import pytest
import torch

CHANNELS_LAST = """
!x = tensor<?x3x?xf32>
func.func @f(%x: !x {opk.layout = [0, 2, 1]}) -> (!x {opk.layout = [2, 0, 1]}) {
  %y = opk.softmax %x {axis = 1} : (!x) -> !x
  return %y : !x
}
"""


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy])
def test_a_result_is_allocated_in_its_layout(convert):
    x = np.random.default_rng(0).random((2, 5, 3), np.float32).transpose(0, 2, 1)
    y = np.asarray(opk.compile(CHANNELS_LAST).f(convert(x)))
    assert y.transpose(2, 0, 1).flags.c_contiguous
    np.testing.assert_allclose(y, np.exp(x) / np.exp(x).sum(1, keepdims=True), 1e-5)


def test_another_layout_is_refused():
    with pytest.raises(opk.ArgumentError, match=r"argument 0 .* its opk\.layout"):
        opk.compile(CHANNELS_LAST).f(np.zeros((2, 3, 5), np.float32))


def test_only_a_module_that_needs_format_2_has_it(tmp_path):
    def version(text):
        opk.compile(text).save(tmp_path / "f.opk")
        return int.from_bytes((tmp_path / "f.opk").read_bytes()[4:8], "little")

    assert version(CHANNELS_LAST) == 2
    assert version(re.sub(r"{opk.layout[^}]*}", "", CHANNELS_LAST)) == 1


@opk.jit
def add(x, y):
    return x + y


def test_a_trace_names_its_extents():
    rows = opk.float32["rows", 8]
    program = add.trace(rows, rows)
    assert str(program).count('opk.dims = ["rows", ""]') == 2
    with pytest.raises(opk.ArgumentError, match=r'"rows" is 2 .* but 1 '):
        program.compile().add(np.zeros((2, 8), "f"), np.zeros((1, 8), "f"))


def test_jit_takes_any_alignment_after_an_aligned_call():
    x = np.arange(65, dtype=np.float32)
    for start in (0, 1, 0):
        part = x[start : start + 64]
        np.testing.assert_array_equal(add(part, x[:64]), part + x[:64])


def test_explains_a_jit_function():
    @opk.jit
    def crossed(x, scale):
        return opk.softmax(opk.softmax(x * scale, axis=1), axis=0)

    text = opk.explain(crossed, np.zeros((64, 96), np.float32), 0.5)
    assert re.findall(r"^launch (\d):", text, re.MULTILINE) == ["0", "1"]
    assert re.findall(r"moves (\d+) bytes", text) == ["49152", "49152"]
    assert "the two reduce different dimensions" in text
    assert text.splitlines()[-1].startswith("workspace: ")


def test_explains_an_assignment_as_in_place():
    @opk.jit
    def put(x, row):
        x[3] = row

    text = opk.explain(put, np.zeros((1000, 8), "f"), np.zeros(8, "f"))
    assert re.findall(r"moves (\d+) bytes", text) == ["64"]


def test_explains_a_program_by_its_types():
    program = CHANNELS_LAST.replace("[2, 0, 1]", "[0, 2, 1]")
    text = opk.explain(program, opk.float32[1000, 3, 1000], entry="f")
    assert "moves 24000000 bytes" in text


def test_explain_names_what_it_cannot_take():
    with pytest.raises(TypeError, match="or a program's text, not a function"):
        opk.explain(lambda x: x)
    with pytest.raises(TypeError, match="not a list"):
        opk.explain(CHANNELS_LAST, [1])
    with pytest.raises(TypeError, match="a number for each extent"):
        opk.explain(CHANNELS_LAST, opk.float32["n", 3, 4])
    with pytest.raises(opk.CompileError, match="has rank 1"):
        opk.explain(CHANNELS_LAST, opk.float32[3])
