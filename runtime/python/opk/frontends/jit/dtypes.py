"""The Array API's functions of element types."""

import functools
from typing import Any, NamedTuple

import numpy as np

from opk import ir, library
from opk.ir import DType

from .tracing import refuse
from .values import Array, Scalar, default_dtype, dtype_of, rank_of_kind

_PYTHON_TYPES = {bool: ir.bool_, int: ir.int64, float: ir.float64}


def as_dtype(dtype: Any) -> DType:
    """Takes also NumPy's and PyTorch's types, their names, and Python's types."""
    if isinstance(dtype, DType):
        return dtype
    if isinstance(dtype, type) and dtype in _PYTHON_TYPES:
        return _PYTHON_TYPES[dtype]
    name = getattr(dtype, "__name__", str(dtype)).rpartition(".")[2]
    if name not in DType.__members__:
        known = ", ".join(DType.__members__)
        raise refuse(f"opk has no element type {name}; it has {known}")
    return DType[name]


def _type_of(x: Any) -> DType:
    return x.dtype if isinstance(x, Array) else as_dtype(x)


def result_type(*operands: Any) -> DType:
    """A number counts only if its kind comes after that of every tensor."""
    is_number = [isinstance(x, Scalar | int | float | np.generic) for x in operands]
    pairs = list(zip(operands, is_number, strict=True))
    strong = [_type_of(x) for x, is_weak in pairs if not is_weak]
    dtype = functools.reduce(library.promote_types, strong, ir.bool_)
    weak = [default_dtype(x) for x, is_weak in pairs if is_weak]
    return max([dtype, *weak], key=rank_of_kind)


def promoted_type(*operands: Any) -> DType:
    """As `result_type`, for values alone."""
    for x in operands:
        dtype_of(x)
    return result_type(*operands)


def can_cast(source: Any, target: Any, /) -> bool:
    source, target = _type_of(source), as_dtype(target)
    is_one_kind = rank_of_kind(source) == rank_of_kind(target)
    return is_one_kind and library.promote_types(source, target) is target


def isdtype(dtype: Any, kind: Any) -> bool:
    dtype = as_dtype(dtype)
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    kinds = {
        "bool": dtype is ir.bool_,
        "signed integer": dtype.is_integer and dtype is not ir.uint8,
        "unsigned integer": dtype is ir.uint8,
        "integral": dtype.is_integer,
        "real floating": dtype.is_float,
        "complex floating": False,
        "numeric": dtype is not ir.bool_,
    }
    return kinds[kind] if kind in kinds else dtype is as_dtype(kind)


class FloatInfo(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


class IntegerInfo(NamedTuple):
    bits: int
    max: int
    min: int
    dtype: DType


def finfo(type: Any, /) -> FloatInfo:
    dtype = _type_of(type)
    if not dtype.is_float:
        raise refuse(f"finfo needs a floating-point type, not {dtype}", ValueError)
    digits, smallest_normal, most = ir.FLOAT_FORMATS[dtype]
    eps = 2.0 ** (1 - digits)
    return FloatInfo(dtype.bits, eps, most, -most, smallest_normal, dtype)


def iinfo(type: Any, /) -> IntegerInfo:
    dtype = _type_of(type)
    info = np.iinfo(dtype.name)
    return IntegerInfo(dtype.bits, info.max, info.min, dtype)
