"""What each of Paddle's casts and quantisations becomes.

Its quantised tensors stay floats. A scale is the magnitude that `qmax` stands for, and
the zero point is not used.
"""

from collections.abc import Callable

from opk import ir
from opk import library as L
from opk.frontends.importer.model import Rule
from opk.frontends.importer.operands import element_type
from opk.ir import Tensor, require

_FP8 = {ir.finite_range(t)[1]: t for t in (ir.float8_e4m3fn, ir.float8_e5m2)}


def _cast(x: Tensor, *, dtype: str) -> Tensor:
    type = element_type(dtype)
    return L.astype(x, type, saturate=type in _FP8.values())


def _quantize(x: Tensor, scale: Tensor, qmax: int, round_type: int) -> Tensor:
    """Ties go to even, or with a round type of 1 away from zero."""
    inverse = L.reciprocal(
        L.where(L.less_equal(scale, 1e-30), L.add(scale, 1e-6), scale)
    )
    y = L.multiply(x, L.multiply(inverse, qmax))
    if round_type == 1:
        y = L.clip(y, -qmax, qmax)
        is_half_or_more = L.greater_equal(L.abs(L.subtract(y, L.trunc(y))), 0.5)
        return L.where(is_half_or_more, L.add(L.trunc(y), L.sign(y)), L.trunc(y))
    if qmax in _FP8:
        return L.astype(L.astype(y, _FP8[qmax], saturate=True), x.dtype)
    return L.clip(L.round(y), -qmax - 1, qmax)


def _dequantize(x: Tensor, scale: Tensor, qmax: int, round_type: int) -> Tensor:
    return L.dequantize(x, L.divide(scale, qmax), dtype=x.dtype)


def _linear(convert: Callable[[Tensor, Tensor, int, int], Tensor]) -> Rule:
    def rule(
        x: Tensor,
        scale: Tensor,
        *unused: Tensor | None,
        quant_axis: int,
        bit_length: int,
        qmin: int,
        qmax: int,
        round_type: int,
        is_test: bool,
        only_observer: bool,
    ) -> Tensor:
        require(is_test, "is in training mode")
        if only_observer:
            return x
        dtype = x.dtype if x.dtype.bits >= 16 and x.dtype.is_float else scale.dtype
        wide = L.astype(x, L.compute_type(dtype))
        if quant_axis < 0:
            scale = L.astype(L.reshape(scale, []), wide.dtype)
        else:
            scale = L.along(
                L.flatten(scale), wide, L.normalize_axis(quant_axis, x.ndim)
            )
        return L.astype(convert(wide, scale, qmax, round_type), dtype)

    return rule


RULES: dict[str, Rule] = {
    "cast": _cast,
    "quantize_linear": _linear(_quantize),
    "dequantize_linear": _linear(_dequantize),
}
