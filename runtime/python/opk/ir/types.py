"""Element types and tensor types."""

from __future__ import annotations

import enum
import re
from collections.abc import Iterable
from dataclasses import dataclass

from .extents import Extent


class DType(enum.Enum):
    """An element type. Its name is NumPy's, and its value is MLIR's.

    The members are the rows of ElementTypes.def, but for the storage types.
    """

    bool = "i1"
    int8 = "i8"
    int32 = "i32"
    int64 = "i64"
    float16 = "f16"
    bfloat16 = "bf16"
    float32 = "f32"
    float64 = "f64"

    def __init__(self, spelling: str) -> None:
        self.bits = int(re.findall(r"\d+", spelling)[0])
        self.is_float = "f" in spelling
        self.is_half = self.is_float and self.bits == 16
        self.is_integer = not self.is_float and self.bits > 1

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
