"""Numbers, arrays and strings as MLIR writes them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .types import (
    FLOAT_FORMATS,
    DType,
    bfloat16,
    bool_,
    float8_e4m3fn,
    float8_e5m2,
    float64,
)

Elements = NDArray[Any]

_NOT_IN_NUMPY = bfloat16, float8_e4m3fn, float8_e5m2


def _rounded(values: Elements, dtype: DType) -> Elements:
    digits, smallest_normal, largest = FLOAT_FORMATS[dtype]
    wide = values.astype(np.float64)
    # The exponent of the last digit. Denormals have that of the smallest normal.
    last = np.frexp(np.maximum(np.abs(wide), smallest_normal))[1] - digits
    wide = np.ldexp(np.rint(np.ldexp(wide, -last)), last)
    overflow = np.copysign(np.nan if dtype is float8_e4m3fn else np.inf, wide)
    return np.asarray(np.where(np.abs(wide) > largest, overflow, wide), np.float32)


def stored(values: ArrayLike, dtype: DType) -> Elements:
    """Gives a copy, rounded to an element type. float32 holds bfloat16 and fp8."""
    with np.errstate(all="ignore"):
        if dtype in _NOT_IN_NUMPY:
            return _rounded(np.asarray(values), dtype)
        return np.asarray(values).astype(dtype.name, order="C")


def _fp8_bits(values: Elements, dtype: DType) -> Elements:
    if dtype is float8_e5m2:
        magnitudes = np.abs(values).astype(np.float16).view(np.uint16) >> 8
    else:
        # This gives float16's exponent the bias of the type's: 7, for 15.
        magnitudes = (np.abs(values) / 2**8).astype(np.float16).view(np.uint16) >> 7
    magnitudes = np.where(np.isnan(values), 0x7F, magnitudes)
    return np.asarray(magnitudes | np.signbit(values) * np.uint8(0x80), np.uint8)


def _bytes(values: Elements, dtype: DType) -> bytes:
    if dtype is bfloat16:
        values = np.asarray(values.view(np.uint32) >> 16, np.uint16)
    elif dtype in _NOT_IN_NUMPY:
        values = _fp8_bits(values, dtype)
    return values.astype(values.dtype.newbyteorder("<")).tobytes()


def number(value: ArrayLike, dtype: DType) -> str:
    element = stored(value, dtype)
    if not dtype.is_float:
        return str(element.item()).lower()
    # MLIR reads a decimal as an f64 and rounds that, and has no inf or nan.
    digits = np.format_float_scientific(element.flat[0], trim="0")
    if not np.isfinite(element) or stored(float(digits), dtype) != element:
        return "0x" + _bytes(element, dtype)[::-1].hex().upper()
    return digits if "e" in (short := repr(float(digits))) else short


def is_splat(values: Elements) -> bool:
    bits = values.view(f"u{values.itemsize}")
    return bool(bits.size and (bits == bits.flat[0]).all())


def is_long(values: Elements) -> bool:
    """Whether a constant has too many elements to read."""
    return values.size > 64 and not is_splat(values)


def _nested(values: Elements, dtype: DType) -> str:
    if values.ndim == 0:
        return number(values, dtype)
    return f"[{', '.join(_nested(row, dtype) for row in values)}]"


def dense(values: Elements, dtype: DType) -> str:
    if is_splat(values):
        return f"dense<{number(values.flat[0], dtype)}>"
    if not is_long(values):
        return f"dense<{_nested(values, dtype) if values.size else ''}>"
    if dtype is bool_:
        return f"dense<{str(values.tolist()).lower()}>"
    return f'dense<"0x{_bytes(values, dtype).hex()}">'


def attribute(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(attribute, value))}]"
    if isinstance(value, float):
        text = number(value, float64)
        return f"{text} : f64" if text.startswith("0x") else text
    return string(value) if isinstance(value, str) else str(value).lower()


def string(text: str) -> str:
    """Quotes any text, so that it cannot end its string or its line."""
    characters = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02X}"
        for byte in text.encode(errors="backslashreplace")
    )
    return f'"{"".join(characters)}"'
