"""The package's element types are those of the compiler's table."""

import re
from collections import namedtuple
from pathlib import Path

import opk
import pytest
from opk.ir import DType

TABLE = Path(__file__).parents[2] / "include/opk/Support/ElementTypes.def"
Row = namedtuple("Row", "name kind bits fraction largest compute dlpack numpy npy")
ROWS = [
    Row(*re.split(r", +", fields.replace('"', "")))
    for fields in re.findall(
        r'^OPK_ELEMENT_TYPE\([^"]*(.*)\)$', TABLE.read_text(), re.MULTILINE
    )
]


def test_the_names_are_the_tables():
    assert [(t.value, t.name) for t in DType] == [(r.name, r.numpy) for r in ROWS]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)
def test_a_type_is_as_its_row_says(row):
    dtype = DType(row.name)
    assert getattr(opk, row.numpy) is dtype
    assert dtype.bits == int(row.bits)
    assert dtype.is_integer == (row.kind in ("Integer", "Unsigned"))
    assert dtype.is_float == (row.kind == "Float")
    if dtype.is_float:
        assert opk.finfo(dtype).eps == 2.0 ** -int(row.fraction)
        assert opk.finfo(dtype).max == float.fromhex(row.largest)
