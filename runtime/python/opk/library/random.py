"""Random numbers, as pure functions of a state: the int64 tensor `[seed, offset]`.

A draw of any kind uses the offsets up to that of `next_state(state, shape)`.
"""

import math

from opk import ir
from opk.ir import DType, Tensor, ops, require
from opk.ir.extents import product

from . import elementwise as e
from .creation import Operand, arange, as_indices, as_tensor, full
from .dtypes import astype, compute_type, require_arithmetic, require_float, widen
from .shapes import Shape, broadcast_to, own_shape

# An element that needs several words takes each from another state, whose seed and
# offset are greater by a multiple of this. Any large number would do.
_STATE_STEP = 0x1E3779B97F4A7C15


def _checked(state: Tensor) -> Tensor:
    is_state = state.dtype is ir.int64 and ir.may_equal(state.shape, [2])
    cause = f"a random state is [seed, offset] in int64, not a {state.type}"
    require(is_state, cause)
    return ir.assume_shape(state, [2])


def random_bits(state: Tensor, shape: Shape) -> Tensor:
    """Gives int32 words, from Philox4x32-10."""
    return ops.random_bits(_checked(state), shape=shape, result=ir.int32[shape])


def next_state(state: Tensor, shape: Shape) -> Tensor:
    """Gives the state that follows a draw of this shape."""
    blocks = (product(shape) + 3) // 4
    return e.add(_checked(state), e.multiply(arange(0, 2, 1, ir.int64), blocks))


def _integers(state: Tensor, shape: Shape, bits: int, stream: int = 0) -> Tensor:
    """Gives numbers of up to 63 bits. Streams 0 and 1 are independent."""

    def words(i: int, bits: int) -> Tensor:
        y = random_bits(e.add(_checked(state), i * _STATE_STEP) if i else state, shape)
        return e.bitwise_and(y if bits < 32 else astype(y, ir.int64), 2**bits - 1)

    if bits < 32:
        return words(stream, bits)
    high = astype(words(stream + 2, bits - 32), ir.int64)
    return e.bitwise_or(e.multiply(high, 2**32), words(stream, 32))


def _fractions(state: Tensor, shape: Shape, dtype: DType, stream: int = 0) -> Tensor:
    """Gives numbers in [0, 1) that are exact in `dtype`, in its compute type."""
    require(dtype.is_float, f"needs a floating-point type, not {dtype}")
    require_arithmetic(dtype)
    digits = ir.FLOAT_FORMATS[dtype].digits
    whole = astype(_integers(state, shape, digits, stream), compute_type(dtype))
    return e.multiply(whole, 2.0**-digits)


def _parameter(value: Operand, shape: Shape, dtype: DType) -> Tensor:
    if not isinstance(value, Tensor) or not value.ndim:
        return full((), value, dtype)
    return broadcast_to(astype(value, dtype), shape)


def uniform(
    state: Tensor,
    shape: Shape,
    dtype: DType = ir.float32,
    low: Operand = 0.0,
    high: Operand = 1.0,
) -> Tensor:
    """Draws evenly from [low, high)."""
    u = _fractions(state, shape, dtype)
    if (low, high) == (0, 1):
        return astype(u, dtype)
    low, high = (_parameter(bound, shape, u.dtype) for bound in (low, high))
    y = astype(e.add(e.multiply(u, e.subtract(high, low)), low), dtype)
    return e.where(e.equal(y, astype(high, dtype)), astype(low, dtype), y)


def normal(
    state: Tensor,
    shape: Shape,
    dtype: DType = ir.float32,
    mean: Operand = 0.0,
    std: Operand = 1.0,
) -> Tensor:
    """Draws from a normal distribution, by the Box-Muller transform."""
    require_arithmetic(dtype)
    wide = ir.float32 if dtype.is_half else dtype
    u, v = (_fractions(state, shape, wide, stream) for stream in (0, 1))
    radius = e.sqrt(e.multiply(e.log(e.subtract(1, u)), -2))
    y = e.multiply(radius, e.cos(e.multiply(v, 2 * math.pi)))
    y = y if std == 1 else e.multiply(y, _parameter(std, shape, wide))
    return astype(y if mean == 0 else e.add(y, _parameter(mean, shape, wide)), dtype)


def randint(
    state: Tensor, shape: Shape, low: Operand, high: Operand, dtype: DType = ir.int64
) -> Tensor:
    """Draws integers from [low, high), as remainders of 63 random bits."""
    if isinstance(low, int) and isinstance(high, int):
        require(low < high, f"there is no integer from {low} up to {high}")
        require(high - low < 2**63, "the range must have fewer than 2**63 integers")
        least, most = ir.finite_range(dtype)
        fits = least <= low and high - 1 <= most
        require(fits, f"the integers from {low} up to {high} do not fit in {dtype}")
    low, high = (_parameter(bound, shape, ir.int64) for bound in (low, high))
    drawn = e.fmod(_integers(state, shape, 63), e.subtract(high, low))
    return astype(e.add(drawn, low), dtype)


def bernoulli(state: Tensor, shape: Shape, p: Operand = 0.5) -> Tensor:
    """Draws bools that are true with probability p."""
    return e.less(uniform(state, shape), _parameter(p, shape, ir.float32))


def _keep_probability(p: Operand, dtype: DType) -> Operand:
    if isinstance(p, int | float):
        require(0 <= p <= 1, f"the probability {p} is not from 0 to 1")
        return 1 - p
    dropped = full((), p, dtype)
    is_valid = e.bitwise_and(e.greater_equal(dropped, 0), e.less_equal(dropped, 1))
    return e.where(is_valid, e.subtract(1, dropped), math.nan)


def dropout_grad(dy: Tensor, mask: Tensor, p: Operand = 0.5) -> Tensor:
    """Zeroes what the mask drops, and divides the rest by 1 - p, as dropout does."""
    require_float(dy)
    wide = widen(dy)
    kept = as_tensor(_keep_probability(p, wide.dtype), wide.dtype)
    scale = e.where(mask, e.divide(1, kept), e.multiply(kept, 0))
    return astype(e.multiply(wide, scale), dy.dtype)


def dropout_with_mask(
    x: Tensor, state: Tensor, p: Operand = 0.5
) -> tuple[Tensor, Tensor]:
    """Gives also the mask, which is true where an element is kept."""
    mask = bernoulli(state, own_shape(x), _keep_probability(p, ir.float32))
    mask = ir.assume_shape(mask, x.shape)
    return dropout_grad(x, mask, p), mask


def dropout(x: Tensor, state: Tensor, p: Operand = 0.5) -> Tensor:
    """Zeroes each element with probability p, and divides the others by 1 - p.

    A p that only the call knows, and that is not from 0 to 1, gives NaN.
    """
    return dropout_with_mask(x, state, p)[0]


def sample(
    logits: Tensor,
    uniform: Tensor,
    *,
    top_k: Operand | None = None,
    top_p: Operand | None = None,
) -> Tensor:
    """Draws a token from the softmax of each row, given a number in [0, 1) for it.

    A token is kept if fewer than `top_k` are likelier (0 is no limit), and those sum to
    less than `top_p`. Both broadcast to the rows.
    """
    require_float(logits)
    require(logits.ndim, "the logits need an axis of tokens")
    rows = logits.shape[:-1]
    fits = ir.may_equal(uniform.shape, rows)
    require(
        fits, f"needs a uniform number for each of {rows} rows, not {uniform.shape}"
    )
    require_float(uniform)
    if uniform.dtype is ir.float64:
        # Rounding must not reach 1.
        uniform = e.minimum(uniform, 1 - 2.0**-24)
    is_float = (
        top_k.dtype.is_float
        if isinstance(top_k, Tensor | ir.Scalar)
        else isinstance(top_k, float)
    )
    require(not is_float, "top_k must be an integer")
    k = None if top_k is None else as_indices(as_tensor(top_k, ir.int64))
    p = None if top_p is None else astype(as_tensor(top_p, ir.float32), ir.float32)
    u = astype(uniform, ir.float32)
    return ops.sample(logits, u, top_k=k, top_p=p, result=ir.int64[rows])
