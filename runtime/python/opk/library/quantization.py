"""Linear quantisation, where x is about `(q - zero_point) * scale`.

The scale and the zero point broadcast to x, and a vector of them runs along `axis`.
With `group_size`, they have an element for each group of that many along `axis`, of
which the last may be short.
"""

from opk import ir
from opk.ir import DType, Tensor, require
from opk.ir.extents import exact_quotient

from . import elementwise as e
from . import reductions as r
from .creation import Operand, full
from .dtypes import astype, compute_type, number_type, require_float, widen
from .manipulation import expand_dims, repeat, reshape
from .padding import pad
from .shapes import Axes, broadcast_to, normalize_axis, require_shape
from .slicing import get_slice


def _group_axis(x: Tensor, axis: Axes, group_size: int) -> int:
    require(group_size > 0, f"a group cannot have {group_size} elements")
    if not isinstance(axis, int | None):
        raise ir.GraphError(f"groups run along one axis, not along {axis}")
    return normalize_axis(-1 if axis is None else axis, x.ndim)


def _grouped(x: Tensor, axis: int, group_size: int) -> Tensor:
    """Splits an axis into groups and their elements. Zeros fill the last group."""
    n = x.shape[axis]
    groups = (n + group_size - 1) // group_size
    if (whole := exact_quotient(n, group_size)) is not None:
        groups = whole
    missing = groups * group_size - n
    x = pad(x, [(0, missing if i == axis else 0) for i in range(x.ndim)])
    return reshape(x, [*x.shape[:axis], groups, group_size, *x.shape[axis + 1 :]])


def _spread(
    parameter: Operand, x: Tensor, axis: int | None, group_size: int | None
) -> Tensor:
    """Gives each element of x its scale or its zero point, in the type of x."""
    if not isinstance(parameter, Tensor) or not parameter.ndim:
        return full((), parameter, x.dtype)
    parameter = astype(parameter, x.dtype)
    if group_size is not None:
        axis = _group_axis(x, axis, group_size)
        n = x.shape[axis]
        groups = (n + group_size - 1) // group_size
        fits = parameter.ndim == x.ndim and ir.may_equal(
            [parameter.shape[axis]], [groups]
        )
        require(
            fits,
            f"{x.shape} has {groups} groups on axis {axis}, unlike {parameter.shape}",
        )
        wanted = [groups if i == axis else m for i, m in enumerate(parameter.shape)]
        parameter = repeat(require_shape(parameter, wanted), group_size, axis)
        wanted[axis] = n
        parameter = ir.assume_shape(get_slice(parameter, {axis: slice(n)}), wanted)
    elif axis is not None and parameter.ndim == 1:
        after = x.ndim - normalize_axis(axis, x.ndim)
        parameter = expand_dims(parameter, range(1, after))
    return broadcast_to(parameter, x.shape)


def quantize(
    x: Tensor,
    scale: Operand,
    zero_point: Operand | None = None,
    dtype: DType = ir.int8,
    *,
    axis: int | None = None,
    group_size: int | None = None,
    saturate: bool = True,
) -> Tensor:
    """Rounds `x / scale` to nearest even. Only fp8 can overflow, without `saturate`."""
    require_float(x)
    wide = widen(x)
    y = e.divide(wide, _spread(scale, wide, axis, group_size))
    y = y if dtype.is_float else e.round(y)
    if zero_point is not None:
        y = e.add(y, _spread(zero_point, wide, axis, group_size))
    return astype(y, dtype, saturate=saturate or not dtype.is_float)


def dequantize(
    x: Tensor,
    scale: Operand,
    zero_point: Operand | None = None,
    dtype: DType = ir.float32,
    *,
    axis: int | None = None,
    group_size: int | None = None,
) -> Tensor:
    """Gives `(x - zero_point) * scale`."""
    require(dtype.is_float, f"needs a floating-point type, not {dtype}")
    if zero_point is not None:
        x = astype(x, number_type(x.dtype))
        x = e.subtract(x, _spread(zero_point, x, axis, group_size))
    wide = astype(x, compute_type(dtype))
    return astype(e.multiply(wide, _spread(scale, wide, axis, group_size)), dtype)


def _greatest(x: Tensor, axis: Axes, group_size: int | None) -> Tensor:
    """Gives a maximum that is at least 0, in the shape of a scale."""
    if group_size is None:
        return e.maximum(r.max(x, axis, keepdims=axis is not None), 0)
    axis = _group_axis(x, axis, group_size)
    return e.maximum(r.max(_grouped(x, axis, group_size), axis + 1), 0)


def _scale(length: Tensor, steps: float) -> Tensor:
    """Where all is zero, any scale would do but 0."""
    scale = e.divide(length, steps)
    return e.where(e.equal(scale, 0), 1, scale)


def quantize_dynamic(
    x: Tensor,
    dtype: DType = ir.int8,
    *,
    axis: Axes = None,
    group_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Gives also the scale, which takes the greatest magnitude to the end of `dtype`.

    The elements along `axis` share a scale, or each group of them does. By default all
    do, and groups run along the last axis.
    """
    require_float(x)
    require(
        ir.finite_range(dtype)[0] < 0, f"{dtype} has no sign, so needs a zero point"
    )
    greatest = _greatest(e.abs(widen(x)), axis, group_size)
    scale = _scale(greatest, ir.finite_range(dtype)[1])
    along = _group_axis(x, axis, group_size) if group_size else None
    return quantize(x, scale, None, dtype, axis=along, group_size=group_size), scale


def quantize_dynamic_asymmetric(
    x: Tensor,
    dtype: DType = ir.uint8,
    *,
    axis: Axes = None,
    group_size: int | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Gives also the scale and the zero point that fit the range of x, and 0."""
    require_float(x)
    require(dtype.is_integer, f"a zero point needs an integer type, not {dtype}")
    wide, (least, most) = widen(x), ir.finite_range(dtype)
    above, below = (_greatest(y, axis, group_size) for y in (wide, e.negative(wide)))
    scale = _scale(e.add(above, below), most - least)
    zero = astype(e.round(e.add(e.divide(below, scale), least)), dtype, saturate=True)
    along = _group_axis(x, axis, group_size) if group_size else None
    return (
        quantize(x, scale, zero, dtype, axis=along, group_size=group_size),
        scale,
        zero,
    )
