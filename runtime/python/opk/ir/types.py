"""Element types and tensor types."""

from __future__ import annotations

import enum
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from .extents import Extent


class DType(enum.Enum):
    """An element type. Its name is NumPy's, and its value is MLIR's.

    The members are the rows of ElementTypes.def.
    """

    bool = "i1"
    int8 = "i8"
    int32 = "i32"
    int64 = "i64"
    float16 = "f16"
    bfloat16 = "bf16"
    float32 = "f32"
    float64 = "f64"
    uint8 = "ui8"
    float8_e4m3fn = "f8E4M3FN"
    float8_e5m2 = "f8E5M2"

    def __init__(self, spelling: str) -> None:
        self.bits = int(re.findall(r"\d+", spelling)[0])
        self.is_float = "f" in spelling
        self.is_half = self.is_float and self.bits == 16
        self.is_integer = not self.is_float and self.bits > 1
        self.is_storage = self.bits == 8 and spelling != "i8"
        """Whether ops only move, order and convert it."""

    def __getitem__(self, shape: Dimension | Iterable[Dimension]) -> TensorType:
        """Gives a tensor type, as in `float32["rows", 8]`, or `float32[()]`."""
        if isinstance(shape, str) or not isinstance(shape, Iterable):
            return TensorType(self, (shape,))
        return TensorType(self, tuple(shape))

    # Python would otherwise iterate through `__getitem__`, without end.
    __iter__ = None

    def __repr__(self) -> str:
        return f"opk.{self.name}"

    def __str__(self) -> str:
        return self.name


Dimension = int | Extent | str | None
"""None, or a name, stands for an extent of which nothing is known."""


@dataclass(frozen=True)
class TensorType:
    dtype: DType
    shape: tuple[Dimension, ...]

    def __str__(self) -> str:
        """Gives MLIR's spelling."""
        extents = "".join(f"{n}x" if isinstance(n, int) else "?x" for n in self.shape)
        return f"tensor<{extents}{self.dtype.value}>"


bool_, int8, int32, int64 = DType.bool, DType.int8, DType.int32, DType.int64
float16, bfloat16 = DType.float16, DType.bfloat16
float32, float64 = DType.float32, DType.float64
uint8, float8_e4m3fn, float8_e5m2 = DType.uint8, DType.float8_e4m3fn, DType.float8_e5m2


class FloatFormat(NamedTuple):
    digits: int
    """The significand's bits, with the leading one."""
    smallest_normal: float
    largest: float


FLOAT_FORMATS = {
    float16: FloatFormat(11, 2.0**-14, 65504.0),
    bfloat16: FloatFormat(8, 2.0**-126, (2 - 2.0**-7) * 2.0**127),
    float32: FloatFormat(24, 2.0**-126, (2 - 2.0**-23) * 2.0**127),
    float64: FloatFormat(53, 2.0**-1022, (2 - 2.0**-52) * 2.0**1023),
    float8_e4m3fn: FloatFormat(4, 2.0**-6, 448.0),
    float8_e5m2: FloatFormat(3, 2.0**-14, 57344.0),
}


def finite_range(dtype: DType) -> tuple[float, float]:
    """Gives the least and the greatest finite element. Those of integers are ints."""
    if dtype.is_float:
        return -FLOAT_FORMATS[dtype].largest, FLOAT_FORMATS[dtype].largest
    lowest = 0 if dtype in (bool_, uint8) else -(2 ** (dtype.bits - 1))
    return lowest, lowest + 2**dtype.bits - 1
