"""The types in which eager computes an elementwise op."""

import functools
from typing import Any

from opk import ir
from opk import library as L
from opk.ir import DType, Tensor


def _own_type(x: Any) -> DType:
    if isinstance(x, Tensor | ir.Scalar):
        return x.dtype if isinstance(x, Tensor) else ir.float32
    return (
        ir.bool_
        if isinstance(x, bool)
        else ir.float32
        if isinstance(x, float)
        else ir.int64
    )


def _kind(dtype: DType) -> int:
    return 2 * dtype.is_float + dtype.is_integer


def result_type(*operands: Any) -> DType:
    """As `torch.result_type`: a tensor of rank 0, and then a number, counts only if it
    is of a higher kind than all before it."""

    def rank(x: Any) -> int:
        return (0 if x.ndim else 1) if isinstance(x, Tensor) else 2

    result = None
    for level in sorted(set(map(rank, operands))):
        dtypes = [_own_type(x) for x in operands if rank(x) == level]
        dtype = functools.reduce(L.promote_types, dtypes)
        if result is None or _kind(dtype) > _kind(result):
            result = dtype
    assert result
    return result


def convert(x: Any, dtype: DType) -> Tensor:
    """Gives a tensor or a number as a tensor of `dtype`."""
    if not isinstance(x, Tensor):
        if isinstance(x, int) and dtype.is_integer:
            lowest = 0 if dtype is ir.uint8 else -(2 ** (dtype.bits - 1))
            x = (x - lowest) % 2**dtype.bits + lowest
        return L.full((), x, dtype)
    # Eager reaches a storage type through a wider one, so uint8 wraps.
    is_direct = x.dtype is dtype or not dtype.is_storage
    return L.astype(x if is_direct else L.astype(x, L.compute_type(dtype)), dtype)


def for_arithmetic(x: Any, dtype: DType) -> Tensor:
    """Rounds a tensor, but not a number, to the op's type before widening a float."""
    wide = L.compute_type(dtype) if dtype.is_float else dtype
    return convert(convert(x, dtype) if isinstance(x, Tensor) else x, wide)
