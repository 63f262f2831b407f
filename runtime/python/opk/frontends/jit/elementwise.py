"""Elementwise functions, with promotion."""

import operator
import weakref
from collections.abc import Callable, Sequence
from typing import Any, Protocol, cast

from opk import ir, library
from opk.ir import DType, Extent, Size, Tensor, extents, glue

from .dtypes import promoted_type
from .lifting import lift
from .tracing import traced
from .values import Array, Scalar, dtype_of, result_layout, to_tensor, unwrap, wrap

Function = Callable[..., Any]

# What the host computes, so that the result can still be an extent or an attribute.
_ON_INTEGERS: dict[str, Function] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "negative": operator.neg,
    "abs": lambda n: extents.maximum(n, -n),
    "minimum": extents.minimum,
    "maximum": extents.maximum,
}
_ON_FLOATS = {
    "add": "arith.addf",
    "subtract": "arith.subf",
    "multiply": "arith.mulf",
    "divide": "arith.divf",
    "negative": "arith.negf",
}
_COMPARISONS: dict[str, Function] = {
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
}

# Each integer tensor of rank 0 that is another plus a size.
_offsets: weakref.WeakKeyDictionary[Tensor, tuple[Tensor, Size]]
_offsets = weakref.WeakKeyDictionary()


def split_offset(x: Tensor) -> tuple[Tensor, Size]:
    """Sees through `i + n`, so that `x[i : i + n]` has a length."""
    return _offsets.get(x, (x, 0))


def _note_offset(name: str, operands: Sequence[Any], result: Tensor) -> None:
    x, n = (
        operands[::-1]
        if name == "add" and isinstance(operands[1], Tensor)
        else operands
    )
    if isinstance(x, Tensor) and isinstance(n, int | Extent):
        base, offset = split_offset(x)
        _offsets[result] = base, _ON_INTEGERS[name](offset, n)


def _host_float(x: Any) -> ir.Scalar:
    if isinstance(x, Extent):
        x = glue.scalar(x)
    if isinstance(x, ir.Scalar):
        return library.astype(x, ir.float64)
    return glue.scalar(x, ir.float64)


def _on_host(name: str, operands: Sequence[Any]) -> Any:
    """Gives None for what is left to the device."""
    if any(isinstance(x, Tensor) for x in operands):
        return None
    if all(isinstance(x, int | Extent) for x in operands):
        if name in _ON_INTEGERS:
            return _ON_INTEGERS[name](*operands)
        if name in _COMPARISONS and isinstance(gap := operands[0] - operands[1], int):
            return _COMPARISONS[name](gap, 0)
        if name == "pow" and isinstance(operands[1], int) and 0 <= operands[1] <= 8:
            return extents.product([operands[0]] * operands[1])
    if name in _ON_FLOATS:
        return glue.elementwise(_ON_FLOATS[name], *map(_host_float, operands))
    return None


def _compute_type(name: str, operands: Sequence[Any], floats: bool) -> DType:
    dtype = promoted_type(*operands)
    if floats and not dtype.is_float:
        dtype = ir.float32
    if not any(isinstance(x, Array) for x in operands):
        is_real = dtype.is_float or (name == "pow" and _is_negative(operands[1]))
        return ir.float64 if is_real else dtype
    # A number that does not fit in the tensor's type can still be compared with it.
    is_doubtful = (
        name in _COMPARISONS
        and dtype.is_integer
        and any(
            isinstance(x, Scalar)
            or (isinstance(x, int) and x.bit_length() >= dtype.bits)
            for x in operands
        )
    )
    return ir.int64 if is_doubtful else dtype


def _is_negative(x: Any) -> bool:
    return isinstance(x, int) and x < 0


def _converted(operands: Sequence[Any], dtype: DType) -> list[Any]:
    """Leaves numbers as they are, unless there is nothing else."""
    values = [unwrap(x) for x in operands]
    if not any(isinstance(x, Tensor) for x in values):
        values[0] = library.as_tensor(values[0], dtype)
    return [library.astype(x, dtype) if isinstance(x, Tensor) else x for x in values]


class Combiner(Protocol):
    """A function of two arrays that also scatters. `scattering` sets `at`."""

    at: Callable[..., None]

    def __call__(self, x: Any, y: Any, /) -> Any: ...


def _promoting(name: str, *, floats: bool = False) -> Function:
    """With `floats`, integers become float32."""
    function = getattr(library, name)

    def call(*operands: Any) -> Any:
        dtype = _compute_type(name, operands, floats)
        has_array = any(isinstance(x, Array) for x in operands)
        if not has_array:
            known = _on_host(name, [unwrap(x) for x in operands])
            if known is not None:
                return wrap(known)
        values = _converted(operands, dtype)
        if name == "pow" and dtype.is_integer:
            ir.require(not _is_negative(values[1]), "an integer has no negative power")
        if name.startswith("logical"):
            values = [library.as_tensor(x, dtype) for x in values]
        result = function(*values)
        if name in ("add", "subtract") and dtype.is_integer and not result.ndim:
            _note_offset(name, values, result)
        return wrap(result, result_layout(operands)) if has_array else Scalar(result)

    call.__doc__ = f"`{name}`, element by element."
    return traced(call, name)


@traced
def where(condition: Any, x1: Any, x2: Any, /) -> Any:
    operands = condition, x1, x2
    has_array = any(isinstance(x, Array) for x in operands)
    dtype = promoted_type(x1, x2) if has_array else _compute_type("", (x1, x2), False)
    mask = to_tensor(condition, dtype_of(condition))
    result = library.where(mask, *_converted((x1, x2), dtype))
    return wrap(result, result_layout(operands)) if has_array else Scalar(result)


def clip(x: Any, /, min: Any = None, max: Any = None) -> Any:
    x = positive(x) if min is None else maximum(x, min)
    return x if max is None else minimum(x, max)


@traced
def positive(x: Any, /) -> Any:
    return wrap(unwrap(x), result_layout(x)) if isinstance(x, Array) else x


abs = _promoting("abs")
add = cast(Combiner, _promoting("add"))
bitwise_and = _promoting("bitwise_and")
bitwise_invert = _promoting("bitwise_invert")
bitwise_left_shift = _promoting("bitwise_left_shift")
bitwise_or = _promoting("bitwise_or")
bitwise_right_shift = _promoting("bitwise_right_shift")
bitwise_xor = _promoting("bitwise_xor")
ceil = _promoting("ceil")
equal = _promoting("equal")
floor = _promoting("floor")
floor_divide = _promoting("floor_divide")
fmax = _promoting("fmax")
fmin = _promoting("fmin")
fmod = _promoting("fmod")
greater = _promoting("greater")
greater_equal = _promoting("greater_equal")
isfinite = _promoting("isfinite")
isinf = _promoting("isinf")
isnan = _promoting("isnan")
less = _promoting("less")
less_equal = _promoting("less_equal")
logical_and = _promoting("logical_and")
logical_not = _promoting("logical_not")
logical_or = _promoting("logical_or")
logical_xor = _promoting("logical_xor")
maximum = cast(Combiner, _promoting("maximum"))
minimum = cast(Combiner, _promoting("minimum"))
multiply = cast(Combiner, _promoting("multiply"))
negative = _promoting("negative")
not_equal = _promoting("not_equal")
pow = _promoting("pow")
relu = _promoting("relu")
remainder = _promoting("remainder")
round = _promoting("round")
sign = _promoting("sign")
signbit = _promoting("signbit")
square = _promoting("square")
subtract = _promoting("subtract")
trunc = _promoting("trunc")

power = pow
conj = real = positive

acos = _promoting("acos", floats=True)
acosh = _promoting("acosh", floats=True)
asin = _promoting("asin", floats=True)
asinh = _promoting("asinh", floats=True)
atan = _promoting("atan", floats=True)
atan2 = _promoting("atan2", floats=True)
atanh = _promoting("atanh", floats=True)
cbrt = _promoting("cbrt", floats=True)
copysign = _promoting("copysign", floats=True)
cos = _promoting("cos", floats=True)
cosh = _promoting("cosh", floats=True)
divide = _promoting("divide", floats=True)
erf = _promoting("erf", floats=True)
erfc = _promoting("erfc", floats=True)
exp = _promoting("exp", floats=True)
exp2 = _promoting("exp2", floats=True)
expm1 = _promoting("expm1", floats=True)
fma = _promoting("fma", floats=True)
hypot = _promoting("hypot", floats=True)
lerp = _promoting("lerp", floats=True)
log = _promoting("log", floats=True)
log10 = _promoting("log10", floats=True)
log1p = _promoting("log1p", floats=True)
log2 = _promoting("log2", floats=True)
logaddexp = _promoting("logaddexp", floats=True)
nextafter = _promoting("nextafter", floats=True)
reciprocal = _promoting("reciprocal", floats=True)
rsqrt = _promoting("rsqrt", floats=True)
sin = _promoting("sin", floats=True)
sinh = _promoting("sinh", floats=True)
sqrt = _promoting("sqrt", floats=True)
tan = _promoting("tan", floats=True)
tanh = _promoting("tanh", floats=True)

celu = lift(library.celu, floats=True)
elu = lift(library.elu, floats=True)
gelu = lift(library.gelu, floats=True)
hard_sigmoid = lift(library.hard_sigmoid, floats=True)
hard_swish = lift(library.hard_swish, floats=True)
leaky_relu = lift(library.leaky_relu, floats=True)
log_sigmoid = lift(library.log_sigmoid, floats=True)
mish = lift(library.mish, floats=True)
prelu = lift(library.prelu, floats=True)
selu = lift(library.selu, floats=True)
sigmoid = lift(library.sigmoid, floats=True)
silu = lift(library.silu, floats=True)
softplus = lift(library.softplus, floats=True)
softsign = lift(library.softsign, floats=True)
