"""Windows of a tensor, and the functions that are put together from them."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from opk import ir
from opk.ir import Size, Tensor, ops, require
from opk.ir.extents import is_size, maximum, minimum

from . import elementwise as e
from .creation import Operand, as_indices, as_tensor, full
from .dtypes import astype
from .manipulation import expand_dims, flatten, reshape, squeeze
from .shapes import Axes, broadcast_to, normalize_axes, normalize_axis, require_shape

# Beyond any extent, and far from overflow.
_END = 10**18


class Span(NamedTuple):
    """`start : start + length : step`, with a start on the device.

    The step is positive. To leave x is a data error.
    """

    start: Tensor
    length: Size
    step: Size = 1


Key = Mapping[int, "slice | Size | Tensor | Span"]
"""What to take along some axes. A slice is Python's, and its bounds are sizes.

An index drops its axis, and counts from the end if it is negative. Out of range, a size
refuses the launch, and a tensor of one element is a data error.
"""


def _length(n: Size, start: Size, stop: Size, step: Size) -> Size | None:
    """Gives the length of a slice, where the signs of its bounds are known."""
    if not isinstance(step, int):
        return None
    if isinstance(n, int) and isinstance(start, int) and isinstance(stop, int):
        return len(range(n)[start:stop:step])
    if step < 0:
        is_whole = start in (-1, _END) and stop == -_END
        return (n - step - 1) // -step if is_whole else None
    if not all(is_size(bound) or is_size(-bound - 1) for bound in (start, stop)):
        return None
    last = n if stop == _END else minimum(stop, n) if is_size(stop) else n + stop
    # This form shows that `x[-1:]` has at most one element.
    behind = minimum(stop - n, 0) if is_size(stop) and stop != _END else last - n
    length = last - start if is_size(start) else minimum(last, behind - start)
    return (maximum(length, 0) + step - 1) // step


def _bounds(part: slice) -> tuple[Size, Size, Size]:
    step = 1 if part.step is None else part.step
    require(step != 0, "a slice cannot have a step of 0")
    # Bounds are clamped, so the ends of the range stand for those of the axis.
    forward = 1 if is_size(step) else minimum(maximum(step, 0), 1)
    start = (1 - forward) * _END if part.start is None else part.start
    stop = (2 * forward - 1) * _END if part.stop is None else part.stop
    start, stop, step = (
        max(-_END, min(n, _END)) if isinstance(n, int) else n
        for n in (start, stop, step)
    )
    return start, stop, step


def _after(index: Size, n: Size) -> Size:
    """Gives the stop of a slice that holds one index. After -1, that is not 0."""
    if isinstance(index, int) and isinstance(n, int):
        require(-n <= index < n, f"the index {index} is outside an axis of extent {n}")
    stop = index + 1
    if is_size(index):
        return stop
    return stop + n * (1 - minimum(maximum(stop, -stop), 1))


def _shift(start: Tensor, n: Size, length: Size) -> Tensor:
    """A window counts from the end if all of it does."""
    start = astype(reshape(as_indices(start), [1]), ir.int64)
    return e.where(e.less_equal(start, -length), e.add(start, n), start)


class Window:
    """A key, as the attributes of `opk.slice` and the shape of its result."""

    def __init__(self, x: Tensor, key: Key) -> None:
        lengths: list[Size | None] = list(x.shape)
        bounds: dict[int, tuple[Size, Size, Size]] = {}
        shifts: dict[int, Tensor] = {}
        dropped = []
        for axis, part in zip(normalize_axes(key, x.ndim), key.values(), strict=True):
            n = x.shape[axis]
            if isinstance(part, slice):
                lengths[axis] = _length(n, *_bounds(part))
                if lengths[axis] != n or part.step not in (None, 1):
                    bounds[axis] = _bounds(part)
            elif isinstance(part, Span):
                fits = not isinstance(n - part.length, int) or is_size(n - part.length)
                require(fits, f"an axis of extent {n} has no {part.length} elements")
                bounds[axis] = 0, part.length, part.step
                lengths[axis] = _length(n, *bounds[axis])
                shifts[axis] = _shift(part.start, n, part.length + 1)
            else:
                dropped.append(axis)
                if isinstance(part, Tensor):
                    shifts[axis], part = _shift(part, n, 1), 0
                bounds[axis] = part, _after(part, n), 1
        self.shape = [n for axis, n in enumerate(lengths) if axis not in dropped]
        self.is_whole = not bounds
        starts, ends, steps = ([each[i] for each in bounds.values()] for i in range(3))
        self.attributes: dict[str, Any] = {
            "axes": list(bounds),
            "starts": starts,
            "ends": ends,
            "steps": steps if any(step != 1 for step in steps) else None,
            "decrease_axes": dropped or None,
        }
        if shifts:
            zero = full([1], 0, ir.int64)
            self.attributes["shift"] = concat([shifts.get(i, zero) for i in bounds])


def get_slice(x: Tensor, key: Key) -> Tensor:
    window = Window(x, key)
    if window.is_whole:
        return x
    return ops.slice(x, **window.attributes, result=x.dtype[window.shape])


def set_slice(x: Tensor, key: Key, value: Operand) -> Tensor:
    """Gives x with a window replaced by `value`, which broadcasts to it."""
    window = Window(x, key)
    value = as_tensor(value, e.common_type(x, value))
    fits = all(n == 1 for n in value.shape[: max(0, value.ndim - len(window.shape))])
    fits &= all(
        own == 1 or ir.may_equal([own], [n])
        for own, n in zip(value.shape[::-1], window.shape[::-1], strict=False)
    )
    require(fits, f"the shape {value.shape} does not fit {tuple(window.shape)}")
    value = squeeze(value, range(value.ndim - len(window.shape)))
    if window.is_whole:
        return broadcast_to(value, x.shape)
    return ops.set_value(x, value, **window.attributes, result=x.type)


def flip(x: Tensor, axis: Axes = None) -> Tensor:
    axes = normalize_axes(axis, x.ndim)
    return get_slice(x, dict.fromkeys(axes, slice(None, None, -1)))


def _resized(x: Tensor, axis: int, extent: Size) -> list[Size]:
    return [*x.shape[:axis], extent, *x.shape[axis + 1 :]]


def concat(parts: Sequence[Tensor], axis: int | None = 0) -> Tensor:
    """With None as `axis`, the parts are flattened."""
    require(parts, "needs at least one tensor")
    if axis is None:
        parts, axis = [flatten(x) for x in parts], 0
    first, axis = parts[0], normalize_axis(axis, parts[0].ndim)
    for x in parts:
        fits = x.ndim == first.ndim and ir.may_equal(
            _resized(x, axis, 0), _resized(first, axis, 0)
        )
        require(fits, f"cannot join {first.shape} and {x.shape} along axis {axis}")
    if len(parts) == 1:
        return first
    shape = _resized(first, axis, sum(x.shape[axis] for x in parts))
    return ops.concat(parts, axis=axis, result=e.common_type(*parts)[shape])


def stack(parts: Sequence[Tensor], axis: int = 0) -> Tensor:
    return concat([expand_dims(x, axis) for x in parts], axis)


def split(x: Tensor, lengths: Sequence[Size], axis: int = 0) -> list[Tensor]:
    """The lengths must add up to the extent."""
    axis = normalize_axis(axis, x.ndim)
    ends = list(itertools.accumulate((maximum(n, 0) for n in lengths), initial=0))
    # A slice would hide a wrong total or a negative length, by cutting a part short.
    for total in (sum(lengths), ends[-1]):
        x = require_shape(x, _resized(x, axis, total))
    return [
        ir.assume_shape(get_slice(x, {axis: slice(a, b)}), _resized(x, axis, b - a))
        for a, b in itertools.pairwise(ends)
    ]


def unstack(x: Tensor, axis: int = 0) -> list[Tensor]:
    n = x.shape[normalize_axis(axis, x.ndim)]
    if not isinstance(n, int):
        raise ir.GraphError("a dynamic extent would decide the number of results")
    return [get_slice(x, {axis: i}) for i in range(n)]
