"""What each of ONNX's casts and quantisations becomes."""

from typing import Any

from opk import ir
from opk import library as L
from opk.frontends.importer.model import Rule
from opk.ir import DType, Tensor, require

from .dtypes import element_type


def _cast(x: Tensor, dtype: DType, saturate: int = 1, round_mode: str = "") -> Tensor:
    """Only fp8 saturates. `round_mode` concerns a type that opk lacks."""
    is_fp8 = dtype.is_float and dtype.is_storage
    return L.astype(x, dtype, saturate=is_fp8 and bool(saturate))


def _bitcast(x: Tensor, to: int) -> Tensor:
    """A bool takes a byte."""
    x, dtype = L.astype(x, ir.int8) if x.dtype is ir.bool_ else x, element_type(to)
    return L.astype(L.bitcast(x, ir.int8 if dtype is ir.bool_ else dtype), dtype)


def _granularity(axis: int, block_size: int, scale: Tensor) -> dict[str, Any]:
    """A single scale serves the whole tensor, whatever the axis is."""
    if block_size:
        return {"axis": axis, "group_size": block_size}
    require(scale.ndim <= 1, f"needs a block size for the scales {scale.type}")
    return {} if scale.shape in ((), (1,)) else {"axis": axis}


def _parameters(scale: Tensor, zero: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """Exporters write a single number with rank 0 or 1."""
    if scale.shape in ((), (1,)):
        return L.reshape(scale, []), zero and L.reshape(zero, [])
    return scale, zero and L.require_shape(zero, scale.shape)


def _quantize(
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Tensor:
    """The division is in f32, which is as precise as a node can ask for."""
    dtype = zero_point.dtype if zero_point else ir.uint8
    if output_dtype:
        is_same = not zero_point or element_type(output_dtype) is dtype
        require(is_same, "its zero point is not of its output type")
        dtype = element_type(output_dtype)
    x = x if x.dtype.is_float else L.astype(x, ir.float32)
    options = _granularity(axis, block_size, scale)
    return L.quantize(
        x, *_parameters(scale, zero_point), dtype, saturate=bool(saturate), **options
    )


def _dequantize(
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    dtype = element_type(output_dtype) if output_dtype else scale.dtype
    options = _granularity(axis, block_size, scale)
    return L.dequantize(x, *_parameters(scale, zero_point), dtype, **options)


RULES: dict[str, Rule] = {
    "Cast": lambda x, to, **options: _cast(x, element_type(to), **options),
    "CastLike": lambda x, like, **options: _cast(x, like.dtype, **options),
    "BitCast": _bitcast,
    "QuantizeLinear": _quantize,
    "DequantizeLinear": _dequantize,
    "DynamicQuantizeLinear": L.quantize_dynamic_asymmetric,
}
