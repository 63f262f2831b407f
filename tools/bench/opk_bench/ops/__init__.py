"""For each op that can be run: its program, its peer and its reference.

To add an op, write one function from a row to a Problem in its family's file.
"""

from dataclasses import replace

from ..problem import DTYPES, Problem
from ..workloads import BenchError, Row
from . import (
    algorithms,
    conversions,
    fused,
    indexing,
    maps,
    matrices,
    movement,
    norms,
    ordering,
    padding,
    reductions,
    regions,
)

OPS = maps.OPS | movement.OPS | reductions.OPS | norms.OPS | fused.OPS
OPS |= algorithms.OPS | matrices.OPS | regions.OPS
OPS |= conversions.OPS | indexing.OPS | ordering.OPS | padding.OPS


def problem_of(row: Row) -> Problem:
    dtype = "i1" if row.dtype == "bool" else row.dtype
    try:
        if dtype not in DTYPES:
            raise ValueError(f"no type {dtype}")
        return OPS[row.op](replace(row, dtype=dtype))
    except (ValueError, LookupError, TypeError, ArithmeticError) as error:
        raise BenchError(f"{row.id} does not fit {row.op}: {error!r}") from None
