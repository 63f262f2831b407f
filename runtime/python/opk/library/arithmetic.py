"""Elementwise formulas, with the special values of the Array API."""

import math

from opk import ir
from opk.ir import Tensor

from . import elementwise as e
from .creation import Operand, as_tensor, full_like
from .dtypes import astype, bitcast, require_float, rounded_once, widen
from .elementwise import Elementwise, common_type, where

_floor_divide = Elementwise(None, "arith.floordivsi")
_power = Elementwise("math.powf", "math.ipowi")
_shift_left = Elementwise(None, "arith.shli")
_shift_right = Elementwise(None, "arith.shrsi")


def _tensors(x: Operand, y: Operand) -> tuple[Tensor, Tensor]:
    dtype = common_type(x, y)
    return as_tensor(x, dtype), as_tensor(y, dtype)


def logical_and(x: Tensor, y: Tensor) -> Tensor:
    return e.bitwise_and(astype(x, ir.bool_), astype(y, ir.bool_))


def logical_or(x: Tensor, y: Tensor) -> Tensor:
    return e.bitwise_or(astype(x, ir.bool_), astype(y, ir.bool_))


def logical_xor(x: Tensor, y: Tensor) -> Tensor:
    return e.bitwise_xor(astype(x, ir.bool_), astype(y, ir.bool_))


def logical_not(x: Tensor) -> Tensor:
    return e.equal(x, 0)


def bitwise_invert(x: Tensor) -> Tensor:
    return e.bitwise_xor(x, 255 if x.dtype is ir.uint8 else -1)


def _is_within_width(count: Tensor) -> Tensor:
    return logical_and(e.greater_equal(count, 0), e.less(count, count.dtype.bits))


def bitwise_left_shift(x: Operand, y: Operand) -> Tensor:
    """A count that is negative, or the width or more, shifts every bit out."""
    x, y = _tensors(x, y)
    return where(_is_within_width(y), _shift_left(x, y), 0)


def bitwise_right_shift(x: Operand, y: Operand) -> Tensor:
    x, y = _tensors(x, y)
    if x.dtype is ir.uint8:
        return where(_is_within_width(y), _shift_right(x, y), 0)
    return _shift_right(x, where(_is_within_width(y), y, y.dtype.bits - 1))


def square(x: Tensor) -> Tensor:
    return e.multiply(x, x)


def reciprocal(x: Tensor) -> Tensor:
    require_float(x)
    return e.divide(1, x)


def sign(x: Tensor) -> Tensor:
    """NaN gives NaN, and either zero gives +0."""
    below = x if x.dtype is ir.uint8 else where(e.less(x, 0), -1, e.abs(x))
    return where(e.greater(x, 0), 1, below)


def signbit(x: Tensor) -> Tensor:
    return e.less(e.copysign(1, widen(x)) if x.dtype.is_float else x, 0)


def clip(x: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """NaN in any operand gives NaN. Where the bounds cross, `max` wins."""
    x = x if min is None else e.maximum(x, min)
    return x if max is None else e.minimum(x, max)


def _has_wrong_sign(rest: Tensor, divisor: Operand) -> Tensor:
    is_negative = e.less(as_tensor(divisor, rest.dtype), 0)
    return logical_and(e.not_equal(rest, 0), e.not_equal(e.less(rest, 0), is_negative))


@rounded_once
def remainder(x: Operand, y: Operand) -> Tensor:
    """Python's `%`, which has the sign of y."""
    rest = e.fmod(x, y)
    rest = where(_has_wrong_sign(rest, y), e.add(rest, y), rest)
    return e.copysign(rest, y) if rest.dtype.is_float else rest


@rounded_once
def floor_divide(x: Operand, y: Operand) -> Tensor:
    """Python's `//`. `floor(x / y)` would be wrong where the quotient rounds up."""
    if not common_type(x, y).is_float:
        return _floor_divide(x, y)
    x, y = _tensors(x, y)
    rest, quotient = e.fmod(x, y), e.divide(x, y)
    whole = e.divide(e.subtract(x, rest), y)
    whole = where(_has_wrong_sign(rest, y), e.subtract(whole, 1), whole)
    below = e.floor(whole)
    nearest = where(e.greater(e.subtract(whole, below), 0.5), e.add(below, 1), below)
    return where(e.equal(y, 0), quotient, e.copysign(nearest, quotient))


def _root_base(x: Tensor) -> Tensor:
    """Unlike a square root, a power of ±0.5 takes -0 as +0 and -inf as +inf."""
    return where(e.equal(x, -math.inf), math.inf, where(e.equal(x, 0), 0, x))


def _float_to_integer(x: Tensor, y: Tensor) -> Tensor:
    """A long exponent loses its parity as a float, and the parity gives the sign."""
    size = _power(e.abs(x), astype(y, x.dtype))
    return e.copysign(size, where(e.bitwise_and(y, 1), x, 1))


@rounded_once
def pow(x: Operand, y: Operand) -> Tensor:
    """A tensor of floats may also be raised to a tensor of integers."""
    if isinstance(x, Tensor) and isinstance(y, Tensor):
        if x.dtype.is_float and y.dtype.is_integer:
            return _float_to_integer(x, y)
    elif isinstance(x, Tensor) and isinstance(y, int | float):
        if y in (0, 1):
            return x if y else full_like(x, 1)
        if y in (2, 3):
            return square(x) if y == 2 else e.multiply(square(x), x)
        if x.dtype.is_float and y in (0.5, -0.5):
            return (e.sqrt if y > 0 else e.rsqrt)(_root_base(x))
        if x.dtype.is_float and y == -1:
            return reciprocal(x)
    return _power(x, y)


@rounded_once
def hypot(x: Operand, y: Operand) -> Tensor:
    """Nothing overflows unless the result does, and an infinity wins over NaN."""
    x, y = map(e.abs, _tensors(x, y))
    high, low = e.maximum(x, y), e.minimum(x, y)
    ratio = where(e.equal(high, 0), 0, e.divide(low, high))
    length = e.multiply(high, e.sqrt(e.add(square(ratio), 1)))
    return where(logical_or(e.isinf(x), e.isinf(y)), math.inf, length)


@rounded_once
def logaddexp(x: Operand, y: Operand) -> Tensor:
    # Equal infinities have no difference.
    gap = where(e.equal(x, y), 0, e.abs(e.subtract(x, y)))
    return e.add(e.maximum(x, y), e.log1p(e.exp(e.negative(gap))))


def nextafter(x: Operand, y: Operand) -> Tensor:
    x, y = _tensors(x, y)
    require_float(x)
    ir.require(not x.dtype.is_half, f"cannot take elements of type {x.dtype}")
    integer = ir.int32 if x.dtype is ir.float32 else ir.int64
    bits = bitcast(e.abs(x), integer)
    grows = logical_or(e.equal(x, 0), e.equal(e.less(x, y), e.greater(x, 0)))
    size = bitcast(where(grows, e.add(bits, 1), e.subtract(bits, 1)), x.dtype)
    step = e.copysign(size, where(e.equal(x, 0), y, x))
    is_nan = logical_or(e.isnan(x), e.isnan(y))
    return where(is_nan, math.nan, where(e.equal(x, y), y, step))
