"""Elementwise functions that are one op each. They broadcast, and do not promote.

uint8 is computed in int32, and wraps. fp8 can be compared, but has no arithmetic.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from opk import ir
from opk.ir import DType, Extent, GraphError, Scalar, Tensor, glue, ops, require

from .creation import Operand, as_tensor, full_like
from .dtypes import astype, require_arithmetic, widen
from .shapes import aligned, broadcast_arrays, broadcast_shapes


def common_type(*operands: Operand) -> DType:
    """Gives the one element type of the tensors, which must hold the numbers too."""
    dtypes = [x.dtype for x in operands if isinstance(x, Tensor)]
    require(dtypes, "needs a tensor among its operands")
    for dtype in dtypes:
        require(dtype is dtypes[0], f"cannot mix {dtypes[0]} and {dtype}")
    has_fraction = any(
        x.dtype.is_float
        if isinstance(x, Scalar)
        else isinstance(x, float) and not x.is_integer()
        for x in operands
    )
    require(dtype.is_float or not has_fraction, f"cannot mix {dtype} and a float")
    return dtype


def _of_one_shape(operands: Sequence[Operand], dtype: DType) -> list[Tensor]:
    tensors = broadcast_arrays(*(x for x in operands if isinstance(x, Tensor)))
    like, stretched = tensors[0], iter(tensors)
    return [
        next(stretched) if isinstance(x, Tensor) else full_like(like, x, dtype)
        for x in operands
    ]


def _shares_extents(operands: Sequence[Operand]) -> bool:
    """Whether symbolic extents meet, and only ones that are known to be equal.

    An op of opk would allow for each of them to be 1, and glue does not.
    """
    columns = [
        [n for n in column if n != 1]
        for column in aligned(*(x.shape for x in operands if isinstance(x, Tensor)))
    ]
    return all(len(set(column)) <= 1 for column in columns) and any(
        len(column) > 1 and isinstance(column[0], Extent) for column in columns
    )


def _broadcasting(
    builder: Callable[..., Tensor], operands: Sequence[Operand], dtype: DType
) -> Tensor:
    tensors = [as_tensor(x, dtype) for x in operands]
    shape = broadcast_shapes(*(x.shape for x in tensors))
    return builder(*tensors, result=dtype[shape])


def _widened(operands: Sequence[Operand]) -> list[Operand]:
    return [widen(x) if isinstance(x, Tensor) else x for x in operands]


@dataclass(frozen=True)
class Elementwise:
    """The glue for each kind of element, and the op of opk that also broadcasts."""

    floats: str | None
    integers: str | None = None
    bools: str | None = None
    builder: Callable[..., Tensor] | None = None

    def choose(self, dtype: DType) -> str:
        others = self.integers if dtype.is_integer else self.bools
        if name := self.floats if dtype.is_float else others:
            return name
        raise GraphError(f"cannot take elements of type {dtype}")

    def __call__(self, *operands: Operand) -> Tensor:
        dtype = common_type(*operands)
        name = self.choose(dtype)
        if dtype.is_storage:
            require_arithmetic(dtype)
            tensors = [as_tensor(x, dtype) for x in operands]
            return astype(self(*_widened(tensors)), dtype)
        if self.builder and dtype.bits > 8 and not _shares_extents(operands):
            return _broadcasting(self.builder, operands, dtype)
        return glue.elementwise(name, *_of_one_shape(operands, dtype))


class Comparison(Elementwise):
    """Holds a predicate for each kind of element."""

    def __call__(self, *operands: Operand) -> Tensor:
        dtype = common_type(*operands)
        if dtype.is_storage:
            return self(*_widened(operands))
        return glue.compare(self.choose(dtype), *_of_one_shape(operands, dtype))


add = Elementwise("arith.addf", "arith.addi", "arith.ori", ops.add)
subtract = Elementwise("arith.subf", "arith.subi", None, ops.sub)
multiply = Elementwise("arith.mulf", "arith.muli", "arith.andi", ops.mul)
divide = Elementwise("arith.divf", "arith.divsi", None, ops.div)
"""Integers truncate, and a divisor of zero is a data error."""
fmod = Elementwise("arith.remf", "arith.remsi")
"""The remainder with the sign of the dividend."""
minimum = Elementwise("arith.minimumf", "arith.minsi", "arith.andi")
maximum = Elementwise("arith.maximumf", "arith.maxsi", "arith.ori")
fmax = Elementwise("arith.maxnumf", "arith.maxsi", "arith.ori")

equal = Comparison("oeq", "eq", "eq")
not_equal = Comparison("une", "ne", "ne")
less = Comparison("olt", "slt", "ult")
less_equal = Comparison("ole", "sle", "ule")
greater = Comparison("ogt", "sgt", "ugt")
greater_equal = Comparison("oge", "sge", "uge")

bitwise_and = Elementwise(None, "arith.andi", "arith.andi")
bitwise_or = Elementwise(None, "arith.ori", "arith.ori")
bitwise_xor = Elementwise(None, "arith.xori", "arith.xori")

acos = Elementwise("math.acos")
acosh = Elementwise("math.acosh")
asin = Elementwise("math.asin")
asinh = Elementwise("math.asinh")
atan = Elementwise("math.atan")
atan2 = Elementwise("math.atan2")
atanh = Elementwise("math.atanh")
cbrt = Elementwise("math.cbrt")
copysign = Elementwise("math.copysign")
cos = Elementwise("math.cos")
cosh = Elementwise("math.cosh")
erf = Elementwise("math.erf")
erfc = Elementwise("math.erfc")
exp = Elementwise("math.exp")
exp2 = Elementwise("math.exp2")
expm1 = Elementwise("math.expm1")
fma = Elementwise("math.fma")
log = Elementwise("math.log")
log10 = Elementwise("math.log10")
log1p = Elementwise("math.log1p")
log2 = Elementwise("math.log2")
rsqrt = Elementwise("math.rsqrt")
sin = Elementwise("math.sin")
sinh = Elementwise("math.sinh")
sqrt = Elementwise("math.sqrt")
tan = Elementwise("math.tan")
tanh = Elementwise("math.tanh")


def fmin(x: Operand, y: Operand) -> Tensor:
    dtype = common_type(x, y)
    require_arithmetic(dtype)
    return _broadcasting(ops.fmin, [x, y], dtype) if dtype.is_float else minimum(x, y)


def lerp(x: Operand, y: Operand, weight: Operand) -> Tensor:
    dtype = common_type(x, y, weight)
    require(dtype.is_float, f"cannot take elements of type {dtype}")
    require_arithmetic(dtype)
    return _broadcasting(ops.lerp, [x, y, weight], dtype)


def where(condition: Tensor, x: Operand, y: Operand) -> Tensor:
    """x or y is a tensor, whose type the result has."""
    dtype = common_type(x, y)
    operands = [astype(condition, ir.bool_), x, y]
    if _shares_extents(operands):
        return glue.select(*_of_one_shape(operands, dtype))
    return _broadcasting(ops.where, operands, dtype)


def _of_floats(name: str, x: Tensor) -> Tensor:
    """Integers are left as they are."""
    require_arithmetic(x.dtype)
    return glue.elementwise(name, x) if x.dtype.is_float else x


def floor(x: Tensor) -> Tensor:
    return _of_floats("math.floor", x)


def ceil(x: Tensor) -> Tensor:
    return _of_floats("math.ceil", x)


def trunc(x: Tensor) -> Tensor:
    return _of_floats("math.trunc", x)


def round(x: Tensor) -> Tensor:
    """A tie goes to the even neighbour."""
    return _of_floats("math.roundeven", x)


def abs(x: Tensor) -> Tensor:
    if x.dtype.is_integer and x.dtype is not ir.uint8:
        return glue.elementwise("math.absi", x)
    return _of_floats("math.absf", x)


def negative(x: Tensor) -> Tensor:
    return _of_floats("arith.negf", x) if x.dtype.is_float else subtract(0, x)


def _test(name: str, x: Tensor, of_integers: bool) -> Tensor:
    if x.dtype.is_float:
        return glue.elementwise(name, widen(x) if x.dtype.is_storage else x)
    return full_like(x, of_integers, ir.bool_)


def isnan(x: Tensor) -> Tensor:
    return _test("math.isnan", x, False)


def isinf(x: Tensor) -> Tensor:
    return _test("math.isinf", x, False)


def isfinite(x: Tensor) -> Tensor:
    return _test("math.isfinite", x, True)
