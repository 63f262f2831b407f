"""Padding and sliding windows."""

from collections.abc import Sequence
from typing import Any, Literal, get_args

from opk.ir import Size, Tensor, may_equal, ops, require
from opk.ir.extents import is_size

from .creation import Operand, full
from .dtypes import astype, number_type, require_arithmetic
from .shapes import normalize_axes

PadMode = Literal["constant", "edge", "reflect", "wrap"]


def pad(
    x: Tensor,
    widths: Sequence[tuple[Size, Size]],
    mode: PadMode = "constant",
    value: Operand = 0,
) -> Tensor:
    """As `numpy.pad`, with a pair for each axis. A negative width crops."""
    require(len(widths) == x.ndim, f"needs a pair of widths for each of {x.ndim} axes")
    modes = get_args(PadMode)
    require(mode in modes, f"has no mode {mode!r}; choose from {modes}")
    if all(low == high == 0 for low, high in widths):
        return x
    shape = [n + low + high for n, (low, high) in zip(x.shape, widths, strict=True)]
    fits = not any(is_size(-n - 1) for n in shape)
    require(fits, f"the widths {list(widths)} crop more than all of {x.shape}")
    fill = full((), value, x.dtype) if mode == "constant" else None
    lows, highs = zip(*widths, strict=True)
    return ops.pad(
        x, value=fill, low=lows, high=highs, mode=mode, result=x.dtype[shape]
    )


class _Windows:
    """The attributes of `opk.windows`, and the shape of its result."""

    def __init__(
        self,
        x: Tensor,
        axes: Sequence[int],
        sizes: Sequence[Size],
        strides: Sequence[Size] | None,
        dilations: Sequence[Size] | None,
    ) -> None:
        axes, ones = normalize_axes(axes, x.ndim), [1] * len(axes)
        given = {
            "sizes": sizes,
            "strides": ones if strides is None else strides,
            "dilations": ones if dilations is None else dilations,
        }
        for name, values in given.items():
            require(len(values) == len(axes), f"needs {len(axes)} {name}, not {values}")
            are_positive = all(n > 0 for n in values if isinstance(n, int))
            require(are_positive, f"the {name} {values} must be positive")
        self.attributes: dict[str, Any] = {"axes": axes, **given}
        self.shape = [*x.shape, *sizes]
        for axis, size, stride, dilation in zip(axes, *given.values(), strict=True):
            n, span = x.shape[axis], (size - 1) * dilation + 1
            fits = not is_size(span - n - 1)
            require(fits, f"a window of {span} is longer than its axis of {n}")
            self.shape[axis] = (n - span + stride) // stride


def windows(
    x: Tensor,
    axes: Sequence[int],
    sizes: Sequence[Size],
    strides: Sequence[Size] | None = None,
    dilations: Sequence[Size] | None = None,
) -> Tensor:
    """Each of `axes` counts positions, and adds a last axis within the window."""
    each = _Windows(x, axes, sizes, strides, dilations)
    return ops.windows(x, **each.attributes, result=x.dtype[each.shape])


def windows_grad(
    x: Tensor,
    dy: Tensor,
    axes: Sequence[int],
    sizes: Sequence[Size],
    strides: Sequence[Size] | None = None,
    dilations: Sequence[Size] | None = None,
) -> Tensor:
    """Sums, for each element of x, the windows that hold it. x gives only its shape."""
    require_arithmetic(dy.dtype)
    each, dtype = _Windows(x, axes, sizes, strides, dilations), number_type(dy.dtype)
    fits = may_equal(dy.shape, each.shape)
    require(fits, f"the windows have the shape {tuple(each.shape)}, not {dy.shape}")
    dx = ops.windows_grad(
        astype(x, dtype), astype(dy, dtype), **each.attributes, result=dtype[x.shape]
    )
    return astype(dx, dy.dtype)
