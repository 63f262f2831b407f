"""Rules for elementwise ops."""

from collections.abc import Callable
from typing import Any

import torch

from opk import ir
from opk import library as L
from opk.ir import Tensor, TensorType

from .promotion import convert, for_arithmetic, result_type
from .table import aten, prims, rule

Formula = Callable[..., Tensor]


def _overloads(name: str) -> list[Any]:
    """Gives the overloads of an ATen op that are elementwise on tensors."""
    packet = getattr(aten, name)
    ops = [getattr(packet, overload) for overload in packet.overloads()]
    return [
        op for op in ops if torch.Tag.pointwise in op.tags and not op._schema.is_mutable
    ]


def _arithmetic(formula: Formula) -> Formula:
    """Makes a rule of a formula whose operands all take the result's compute type."""

    def apply(out: TensorType, *operands: Any, **options: Any) -> Tensor:
        wide = [x if x is None else for_arithmetic(x, out.dtype) for x in operands]
        return formula(*wide, **options)

    return apply


def _test(formula: Formula) -> Formula:
    """The same where they take a type of their own, since the result is bool."""

    def apply(out: TensorType, *operands: Any) -> Tensor:
        dtype = result_type(*operands)
        return formula(*(convert(x, dtype) for x in operands))

    return apply


_SAME_NAME = """abs acos acosh asin asinh atan atan2 atanh bitwise_and bitwise_or
    bitwise_xor bitwise_left_shift bitwise_right_shift ceil copysign cos cosh erf erfc
    exp exp2 expm1 floor hypot log log10 log1p log2 maximum minimum reciprocal relu
    rsqrt sigmoid sin sinh sqrt tan tanh trunc"""
_ARITHMETIC: dict[str, Formula] = {
    **{name: getattr(L, name) for name in _SAME_NAME.split()},
    "bitwise_not": L.bitwise_invert,
    "clamp_max": L.minimum,
    "clamp_min": L.maximum,
    "mul": L.multiply,
    "neg": L.negative,
    "sign": lambda x: L.where(L.isnan(x), 0, L.sign(x)),
}
_SAME_TEST = "isinf isnan logical_and logical_not logical_or logical_xor signbit"
_TESTS: dict[str, Formula] = {
    "eq": L.equal,
    "ne": L.not_equal,
    "lt": L.less,
    "le": L.less_equal,
    "gt": L.greater,
    "ge": L.greater_equal,
    **{name: getattr(L, name) for name in _SAME_TEST.split()},
}
for _name, _formula in _ARITHMETIC.items():
    rule(*_overloads(_name))(_arithmetic(_formula))
for _name, _formula in _TESTS.items():
    rule(*_overloads(_name))(_test(_formula))
rule(aten.round)(_arithmetic(L.round))


def _modulo(formula: Formula) -> Formula:
    """Eager rounds a number to the result's type here, unlike in other arithmetic."""
    return lambda out, *xs: _arithmetic(formula)(
        out, *(convert(x, out.dtype) for x in xs)
    )


rule(*_overloads("fmod"))(_modulo(L.fmod))
rule(*_overloads("remainder"))(_modulo(L.remainder))


def _scaled(y: Tensor, alpha: Any) -> Tensor:
    return y if alpha == 1 else L.multiply(y, convert(alpha, y.dtype))


@rule(aten.add.Tensor, aten.add.Scalar)
def add(out: TensorType, x: Any, y: Any, alpha: Any = 1) -> Tensor:
    return L.add(
        for_arithmetic(x, out.dtype), _scaled(for_arithmetic(y, out.dtype), alpha)
    )


@rule(aten.sub.Tensor, aten.sub.Scalar)
def sub(out: TensorType, x: Any, y: Any, alpha: Any = 1) -> Tensor:
    return L.subtract(
        for_arithmetic(x, out.dtype), _scaled(for_arithmetic(y, out.dtype), alpha)
    )


@rule(
    aten.div.Tensor,
    aten.div.Scalar,
    aten.div.Tensor_mode,
    aten.div.Scalar_mode,
    aten.true_divide.Tensor,
)
def div(out: TensorType, x: Any, y: Any, rounding_mode: str | None = None) -> Tensor:
    dividend, divisor = for_arithmetic(x, out.dtype), for_arithmetic(y, out.dtype)
    if rounding_mode == "floor":
        return L.floor_divide(dividend, divisor)
    # Eager on a GPU multiplies by the reciprocal of a number too.
    if out.dtype.is_float and not isinstance(y, Tensor):
        quotient = L.multiply(dividend, L.reciprocal(divisor))
    else:
        quotient = L.divide(dividend, divisor)
    return L.trunc(quotient) if rounding_mode else quotient


@rule(aten.pow.Tensor_Scalar, aten.pow.Tensor_Tensor, aten.pow.Scalar)
def pow(out: TensorType, x: Any, y: Any) -> Tensor:
    base = for_arithmetic(x, out.dtype)
    if not isinstance(y, int | float):
        return L.pow(base, for_arithmetic(y, out.dtype))
    # Eager takes these as roots, which differ from powers at -0 and -inf.
    return {0.5: L.sqrt, -0.5: L.rsqrt}.get(y, lambda x: L.pow(x, y))(base)


@rule(aten.addcmul)
def addcmul(out: TensorType, *operands: Tensor, value: Any = 1) -> Tensor:
    x, y, z = (for_arithmetic(x, out.dtype) for x in operands)
    return L.add(x, _scaled(L.multiply(y, z), value))


@rule("prims.fma.default")
def fma(out: TensorType, *operands: Any) -> Tensor:
    x, y, z = (for_arithmetic(x, out.dtype) for x in operands)
    return L.fma(x, y, z) if out.dtype.is_float else L.add(L.multiply(x, y), z)


@rule(aten.where.self)
def where(out: TensorType, condition: Tensor, x: Any, y: Any) -> Tensor:
    return L.where(condition, convert(x, out.dtype), convert(y, out.dtype))


@rule(prims.convert_element_type, aten.clone, aten.lift_fresh_copy)
def same_elements(out: TensorType, x: Tensor, *_: Any) -> Tensor:
    return convert(x, out.dtype)


@rule(aten.view.dtype)
def bitcast(out: TensorType, x: Tensor, _: torch.dtype) -> Tensor:
    ir.require(ir.bool_ not in (x.dtype, out.dtype), "opk has no bytes of a bool")
    return L.bitcast(x, out.dtype)
