"""Functions that make tensors. They take `device` and ignore it: a call has one."""

from typing import Any

import numpy as np

from opk import ir, library

from . import trees
from .dtypes import as_dtype, promoted_type
from .lifting import require_array, sizes
from .tracing import refuse, traced
from .values import Array, Traced, default_dtype, result_layout, to_tensor, unwrap
from .views import Buffer, Layout


def _new(x: ir.Tensor, layout: Layout = Layout.DENSE) -> Array:
    return Array(Buffer(x, layout))


def _choose(dtype: Any, default: ir.DType) -> ir.DType:
    return default if dtype is None else as_dtype(dtype)


def _stacked(values: Any, dtype: ir.DType) -> ir.Tensor:
    if isinstance(values, list | tuple):
        return library.stack([_stacked(value, dtype) for value in values])
    return to_tensor(values, dtype)


@traced
def asarray(
    obj: Any, /, *, dtype: Any = None, device: Any = None, copy: bool | None = None
) -> Array:
    """Numbers, lists and tensors of the host become constants of the program."""
    if isinstance(obj, Array):
        dtype = _choose(dtype, obj.dtype)
        if copy is False and dtype is not obj.dtype:
            raise refuse("a conversion needs a copy", ValueError)
        return astype(obj, dtype, copy=bool(copy))
    leaves = trees.flatten(obj)
    if any(isinstance(leaf, Traced) for leaf in leaves):
        return _new(_stacked(obj, _choose(dtype, promoted_type(*leaves))))
    values = np.asarray(obj)
    is_typed = any(hasattr(leaf, "dtype") for leaf in leaves)
    default = values.dtype if is_typed or values.dtype.kind != "f" else ir.float32
    return _new(library.constant(values, as_dtype(default if dtype is None else dtype)))


@traced
def astype(
    x: Array,
    dtype: Any,
    /,
    *,
    copy: bool = True,
    device: Any = None,
    saturate: bool = False,
) -> Array:
    """With `saturate`, what does not fit becomes the nearest finite value."""
    if saturate:
        y = library.astype(to_tensor(x), as_dtype(dtype), saturate=True)
        return _new(y, result_layout(x))
    if not copy and require_array(x).dtype is as_dtype(dtype):
        return x
    return _new(to_tensor(x, as_dtype(dtype)), result_layout(x))


@traced
def bitcast(x: Array, dtype: Any, /) -> Array:
    """Gives the same bits, as another type of their width."""
    return _new(library.bitcast(to_tensor(x), as_dtype(dtype)), result_layout(x))


@traced
def copy(x: Array, /) -> Array:
    return _new(require_array(x).ref.read())


@traced
def full(
    shape: Any, fill_value: Any, *, dtype: Any = None, device: Any = None
) -> Array:
    dtype = _choose(dtype, default_dtype(fill_value))
    value = unwrap(fill_value)
    if isinstance(value, ir.Tensor):
        return _new(library.broadcast_to(library.astype(value, dtype), sizes(shape)))
    return _new(library.full(sizes(shape), value, dtype))


def zeros(shape: Any, dtype: Any = None, *, device: Any = None) -> Array:
    return full(shape, 0.0, dtype=dtype)


def ones(shape: Any, dtype: Any = None, *, device: Any = None) -> Array:
    return full(shape, 1.0, dtype=dtype)


@traced
def full_like(
    x: Array, /, fill_value: Any, *, dtype: Any = None, device: Any = None
) -> Array:
    filled = full(require_array(x).shape, fill_value, dtype=_choose(dtype, x.dtype))
    return _new(filled.ref.read(), result_layout(x))


def zeros_like(x: Array, /, dtype: Any = None, *, device: Any = None) -> Array:
    return full_like(x, 0, dtype=dtype)


def ones_like(x: Array, /, dtype: Any = None, *, device: Any = None) -> Array:
    return full_like(x, 1, dtype=dtype)


empty, empty_like = zeros, zeros_like


@traced
def arange(
    start: Any,
    /,
    stop: Any = None,
    step: Any = 1,
    *,
    dtype: Any = None,
    device: Any = None,
) -> Array:
    bounds = (0, start, step) if stop is None else (start, stop, step)
    first, last, stride = values = [unwrap(bound) for bound in bounds]
    if any(isinstance(value, ir.Tensor) for value in values):
        raise refuse("a tensor's elements cannot decide a length: write i + arange(n)")
    dtype = _choose(dtype, promoted_type(*bounds))
    return _new(library.arange(first, last, stride, dtype))


@traced
def linspace(
    start: Any,
    stop: Any,
    /,
    num: Any,
    *,
    dtype: Any = None,
    device: Any = None,
    endpoint: bool = True,
) -> Array:
    [count] = sizes(num)
    steps = ir.extents.maximum(count - bool(endpoint), 1)
    weights = library.divide(library.arange(0, count, 1, ir.float64), steps)
    ends = (to_tensor(end, ir.float64) for end in (start, stop))
    points, dtype = (
        library.lerp(next(ends), next(ends), weights),
        _choose(dtype, ir.float32),
    )
    return _new(
        library.astype(points if dtype.is_float else library.floor(points), dtype)
    )


@traced
def eye(
    n_rows: Any,
    n_cols: Any = None,
    /,
    k: Any = 0,
    *,
    dtype: Any = None,
    device: Any = None,
) -> Array:
    rows, columns, offset = sizes([n_rows, n_rows if n_cols is None else n_cols, k])
    return _new(library.eye(rows, columns, _choose(dtype, ir.float32), offset))


@traced
def one_hot(indices: Array, /, depth: Any, *, dtype: Any = None) -> Array:
    """An index outside `[0, depth)` is a data error."""
    dtype = _choose(dtype, ir.float32)
    return _new(library.one_hot(to_tensor(indices), sizes(depth)[0], dtype))


@traced
def meshgrid(*arrays: Array, indexing: str = "xy") -> tuple[Array, ...]:
    ir.require(indexing in ("xy", "ij"), f"has no indexing {indexing!r}")
    axes = list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    lines = [
        library.expand_dims(library.flatten(to_tensor(x)), sorted({*axes} - {axis}))
        for x, axis in zip(arrays, axes, strict=True)
    ]
    return tuple(map(_new, library.broadcast_arrays(*lines)))
