"""Conversions between element types, and their promotion."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from opk import ir
from opk.ir import DType, Scalar, Tensor, glue, ops, require

from .shapes import own_shape

P = ParamSpec("P")
V = TypeVar("V", Tensor, Scalar)


def promote_types(x: DType, y: DType) -> DType:
    """As the Array API. A float beside an integer keeps its type, as in PyTorch."""
    if x is not y and (x.is_float, x.bits) == (y.is_float, y.bits):
        return ir.float32 if x.is_float else ir.int32
    return max(x, y, key=lambda dtype: (dtype.is_float, dtype.bits))


def _conversion(source: DType, target: DType) -> str:
    sign = "ui" if source is ir.bool_ else "si"
    if source.is_float and target.is_float:
        return "extf" if target.bits > source.bits else "truncf"
    if source.is_float or target.is_float:
        return "fptosi" if source.is_float else f"{sign}tofp"
    return f"ext{sign}" if target.bits > source.bits else "trunci"


def astype(x: V, dtype: DType, *, saturate: bool = False) -> V:
    """A float is truncated to an integer, which is unspecified if it does not fit.

    With `saturate`, whatever does not fit becomes the nearest finite value.
    """
    if saturate or (x.dtype is not dtype and (x.dtype.is_storage or dtype.is_storage)):
        if isinstance(x, Scalar):
            raise ir.GraphError(f"the host cannot convert {x.dtype} to {dtype}")
        return ops.cast(x, saturate=saturate, result=dtype[x.shape])
    if x.dtype is dtype:
        return x
    if dtype is ir.bool_:
        zero: Any = glue.scalar(0, x.dtype)
        if isinstance(x, Tensor):
            zero = glue.splat(zero, own_shape(x))
        return glue.compare("une" if x.dtype.is_float else "ne", x, zero)
    if x.dtype.is_half and dtype.is_half:
        x = astype(x, ir.float32)
    return glue.convert(f"arith.{_conversion(x.dtype, dtype)}", x, dtype)


def bitcast(x: Tensor, dtype: DType) -> Tensor:
    require(x.dtype.bits == dtype.bits, f"{x.dtype} and {dtype} differ in width")
    if x.dtype is not dtype and ir.uint8 in (x.dtype, dtype):
        # Only a conversion, which wraps, changes an integer's signedness.
        if x.dtype is ir.uint8:
            return bitcast(astype(x, ir.int8), dtype)
        return astype(bitcast(x, ir.int8), dtype)
    return x if x.dtype is dtype else glue.convert("arith.bitcast", x, dtype)


def require_arithmetic(dtype: DType) -> None:
    is_fp8 = dtype.is_float and dtype.is_storage
    require(not is_fp8, f"{dtype} has no arithmetic: convert it with astype first")


def require_float(x: Tensor) -> None:
    require(x.dtype.is_float, f"needs floating-point elements, not {x.dtype}")
    require_arithmetic(x.dtype)


def compute_type(dtype: DType) -> DType:
    if dtype is ir.uint8:
        return ir.int32
    return ir.float32 if dtype.is_half or dtype.is_storage else dtype


def number_type(dtype: DType) -> DType:
    """Gives the narrowest type that holds `dtype`, of those that all ops take."""
    if dtype.bits >= 16:
        return dtype
    return ir.float32 if dtype.is_float else ir.int32


def widen(x: Tensor) -> Tensor:
    """Makes float32 of a half or of fp8, and int32 of uint8."""
    return astype(x, compute_type(x.dtype))


def rounded_once(formula: Callable[P, Tensor]) -> Callable[P, Tensor]:
    """Runs a formula in float32 where its first tensor is a half."""

    @functools.wraps(formula)
    def apply(*operands: Any, **options: Any) -> Tensor:
        dtype = next(x.dtype for x in operands if isinstance(x, Tensor))
        if not dtype.is_half:
            return formula(*operands, **options)
        wide: Any = [
            widen(x) if isinstance(x, Tensor) and x.dtype is dtype else x
            for x in operands
        ]
        return astype(formula(*wide, **options), dtype)

    return apply
