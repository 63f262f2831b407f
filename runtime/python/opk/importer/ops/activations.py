"""Activation functions, as opk's own ops or as formulas of maps."""

from ..ir import FLOATS, Tensor
from . import maps
from .known import constant
from .syntax import opk

_exp, _tanh = maps.MATH["exp"], maps.MATH["tanh"]


def gelu(x: Tensor, approximate: bool = False) -> Tensor:
    x.expect(FLOATS)
    return opk("gelu", [x], (x.dtype, x.shape), approximate=approximate)


def prelu(x: Tensor, slope: Tensor, axis: int | None = None) -> Tensor:
    """`slope` is as `opk.prelu` takes it."""
    x.expect(FLOATS)
    return opk("prelu", maps.as_tensors([x, slope]), (x.dtype, x.shape), axis=axis)


def relu(x: Tensor) -> Tensor:
    return maps.maximum(x, 0)


def leaky_relu(x: Tensor, slope: float) -> Tensor:
    return prelu(x, constant(slope, x.dtype))


def elu(x: Tensor, alpha: float = 1.0) -> Tensor:
    return maps.where(maps.greater(x, 0), x, maps.multiply(maps.expm1(x), alpha))


def celu(x: Tensor, alpha: float = 1.0) -> Tensor:
    below = maps.multiply(maps.expm1(maps.divide(x, alpha)), alpha)
    return maps.where(maps.greater(x, 0), x, below)


def selu(x: Tensor, alpha: float, scale: float) -> Tensor:
    return maps.multiply(elu(x, alpha), scale)


def sigmoid(x: Tensor) -> Tensor:
    decay = _exp(maps.negate(maps.widen(x)))
    return maps.cast(maps.divide(1, maps.add(decay, 1)), x.dtype)


def hard_tanh(x: Tensor, low: float, high: float) -> Tensor:
    return maps.minimum(maps.maximum(x, low), high)


def hard_sigmoid(x: Tensor, slope: float, offset: float) -> Tensor:
    return hard_tanh(maps.add(maps.multiply(x, slope), offset), 0, 1)


def swish(x: Tensor, alpha: float = 1.0) -> Tensor:
    return maps.multiply(x, sigmoid(x if alpha == 1 else maps.multiply(x, alpha)))


def hard_swish(x: Tensor) -> Tensor:
    return maps.multiply(x, hard_sigmoid(x, 1 / 6, 0.5))


def softplus(x: Tensor) -> Tensor:
    return maps.add(relu(x), maps.log1p(_exp(maps.negate(maps.absolute(x)))))


def softsign(x: Tensor) -> Tensor:
    return maps.divide(x, maps.add(maps.absolute(x), 1))


def mish(x: Tensor) -> Tensor:
    return maps.multiply(x, _tanh(softplus(x)))
