"""What ONNX and Paddle both ask of an op, beyond the library's function for it."""

import functools
import math
import weakref
from collections.abc import Callable, Sequence

import numpy as np

from opk import ir
from opk import library as L
from opk.ir import Tensor, glue, literals, require

from .folding import constant, folded, only_number

Body = Callable[..., Sequence[Tensor]]
"""Builds the results of a branch or a loop from its arguments."""

State = Callable[[], Tensor]
"""Gives the state of a node's random numbers."""

# The functions that both formats and the library call by one name.
MATH: dict[str, Callable[..., Tensor]] = {
    name: getattr(L, name)
    for name in (
        *("exp", "log", "erf", "sin", "cos", "tan", "asin", "acos", "atan"),
        *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
    )
}

_plain: weakref.WeakKeyDictionary[Tensor, Tensor] = weakref.WeakKeyDictionary()


def standing_for(simple: Tensor, exact: Tensor) -> Tensor:
    """Gives `exact`, in which patterns see the formula `simple`."""
    _plain[exact] = simple
    return exact


def plain(x: Tensor) -> Tensor | None:
    """Gives the formula of x with no care for rounding or special values."""
    return _plain.get(x)


def total(*terms: Tensor) -> Tensor:
    def fold(*terms: Tensor) -> Tensor:
        return functools.reduce(L.add, terms)

    return L.rounded_once(fold)(*terms) if len(terms) > 2 else fold(*terms)


def _integer_to_float(x: Tensor, exponent: Tensor) -> Tensor:
    """A whole exponent gives an exact result, as a power of floats need not."""
    real = L.astype(exponent, ir.float64)
    is_whole = L.logical_and(L.equal(L.floor(real), real), L.less(L.abs(real), 2.0**63))
    whole = L.astype(L.where(is_whole, real, 0), ir.int64)
    rounded = L.astype(L.pow(L.astype(x, ir.float64), real), ir.int64)
    return L.where(is_whole, L.pow(L.astype(x, ir.int64), whole), rounded)


def power(x: Tensor, exponent: Tensor) -> Tensor:
    """The exponent may be of any type, and the result has that of x."""
    known = only_number(exponent) if exponent.ndim <= x.ndim else None
    if known == 2:
        return L.square(x)
    if known == 3:
        return standing_for(L.multiply(L.square(x), x), L.pow(x, 3))
    if known in (0.5, -0.5) and x.dtype.is_float:
        return standing_for((L.sqrt if known > 0 else L.rsqrt)(x), L.pow(x, known))
    if known is not None and literals.stored(known, x.dtype).item() == known:
        exponent = constant(known, x.dtype)
    if x.dtype.is_float and exponent.dtype.is_integer:
        return L.pow(x, exponent)
    if exponent.dtype.is_float and not x.dtype.is_float:
        return L.astype(_integer_to_float(x, exponent), x.dtype)
    dtype = L.promote_types(x.dtype, exponent.dtype)
    return L.astype(L.pow(L.astype(x, dtype), L.astype(exponent, dtype)), x.dtype)


def running_averages(
    averages: Sequence[Tensor], news: Sequence[Tensor], momentum: float
) -> list[Tensor]:
    """Gives a batch norm's statistics after a step of training, each in its type."""

    def step(old: Tensor, new: Tensor) -> Tensor:
        kept = L.multiply(
            L.require_shape(L.astype(old, new.dtype), new.shape), momentum
        )
        return L.astype(L.add(kept, L.multiply(new, 1 - momentum)), old.dtype)

    return list(map(step, averages, news))


def passing_over(x: Tensor, mask: Tensor, find: Callable[..., Tensor]) -> Tensor:
    """Gives floats, of which `argmax` or `argmin` will prefer any to the masked."""
    return L.where(mask, -math.inf if find is L.argmax else math.inf, x)


def is_row(w: Tensor, x: Tensor, axis: int, is_one_way: bool) -> bool:
    """Whether w, broadcast against x, is sure to be one row from `axis` on.

    If only w may stretch, any static extent of it but 1 must be that of x too.
    """
    row = x.shape[axis:]
    extra = w.ndim - len(row)
    return (
        len(row) <= w.ndim <= x.ndim
        and all(extent == 1 for extent in w.shape[:extra])
        and all(
            own == n or (is_one_way and isinstance(own, int) and own != 1)
            for own, n in zip(w.shape[extra:], row, strict=True)
        )
    )


def as_row(w: Tensor, x: Tensor, axis: int) -> Tensor:
    """Gives a weight for each element of a row in the shape that a norm's op takes."""
    row = x.shape[axis:]
    w = folded(L.squeeze(w, range(w.ndim - len(row))))
    return ir.assume_shape(w, row) if w.ndim == len(row) else L.reshape(w, row)


def shortest(epsilon: float, x: Tensor) -> float:
    """Formats keep it as an f32, which 1e-05 describes better than 9.99...e-06."""
    is_same = x.dtype is not ir.float64 and float(np.float32(epsilon)) == epsilon
    return float(str(np.float32(epsilon))) if is_same else epsilon


def hidden(x: Tensor) -> Tensor:
    """Gives x with nothing known of its elements, as a loop's body would see it."""
    return glue.convert("tensor.cast", x, x.dtype)


def predicate(x: Tensor) -> Tensor:
    """Gives a condition with rank 0."""
    require(x.dtype is ir.bool_, f"needs i1, not {x.type}")
    return folded(L.reshape(x, []))


def conditional(condition: Tensor, then: Body, otherwise: Body) -> Sequence[Tensor]:
    """A constant condition leaves only its branch."""
    condition = predicate(condition)
    if (is_true := only_number(condition)) is not None:
        return then() if is_true else otherwise()
    return L.cond(condition, then, otherwise)
