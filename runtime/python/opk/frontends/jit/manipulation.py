"""Functions that rearrange elements. Those that give views in NumPy do so here."""

import itertools
from collections.abc import Sequence
from typing import Any

from opk import ir, library
from opk.ir import Tensor

from . import creation
from .dtypes import promoted_type
from .lifting import lift, require_array, sizes, static
from .tracing import traced
from .values import Array, result_layout, to_tensor, unwrap, wrap
from .views import Broadcast, Buffer, Layout, Permuted, Reshaped, Sliced, View


def _view(x: Array) -> View:
    return require_array(x).ref


@traced
def reshape(x: Array, /, shape: Any, *, copy: bool | None = None) -> Array:
    source, extents = _view(creation.copy(x) if copy else x), sizes(shape)
    view = Reshaped(source, lambda x: library.reshape(x, extents))
    if copy is False:
        view.require_view()
    return Array(view)


def ravel(x: Array, /) -> Array:
    flat = reshape(x, -1)
    assert isinstance(flat.ref, Reshaped)
    # Unlike `reshape`, NumPy's copies a vector that has gaps.
    flat.ref.is_view = x.ref.layout is Layout.DENSE
    return flat


@traced
def expand_dims(x: Array, /, axis: Any = 0) -> Array:
    axis = static(axis)
    return Array(Reshaped(_view(x), lambda x: library.expand_dims(x, axis)))


@traced
def squeeze(x: Array, /, axis: Any = None) -> Array:
    axis = static(axis)
    return Array(Reshaped(_view(x), lambda x: library.squeeze(x, axis)))


@traced
def permute_dims(x: Array, /, axes: Any) -> Array:
    return Array(Permuted(_view(x), static(axes)))


@traced
def moveaxis(x: Array, source: Any, destination: Any, /) -> Array:
    order = library.moved_axes(_view(x).ndim, static(source), static(destination))
    return permute_dims(x, order)


@traced
def swapaxes(x: Array, axis1: int, axis2: int, /) -> Array:
    order = library.swapped_axes(_view(x).ndim, static(axis1), static(axis2))
    return permute_dims(x, order)


def transpose(x: Array, /, axes: Any = None) -> Array:
    """Without `axes`, reverses them."""
    return permute_dims(x, range(_view(x).ndim)[::-1] if axes is None else axes)


def matrix_transpose(x: Array, /) -> Array:
    return swapaxes(x, -2, -1)


@traced
def flip(x: Array, /, axis: Any = None) -> Array:
    axes = library.normalize_axes(static(axis), _view(x).ndim)
    return Array(Sliced(x.ref, dict.fromkeys(axes, slice(None, None, -1))))


@traced
def broadcast_to(x: Any, /, shape: Any) -> Array:
    view = x.ref if isinstance(x, Array) else Buffer(to_tensor(x))
    extents = sizes(shape)
    return Array(Broadcast(view, lambda x: library.broadcast_to(x, extents)))


@traced
def broadcast_shapes(*shapes: Any) -> tuple[Any, ...]:
    return tuple(map(wrap, library.broadcast_shapes(*map(sizes, shapes))))


def broadcast_arrays(*arrays: Array) -> tuple[Array, ...]:
    shape = broadcast_shapes(*(require_array(x).shape for x in arrays))
    return tuple(broadcast_to(x, shape) for x in arrays)


@traced
def unstack(x: Array, /, *, axis: int = 0) -> tuple[Array, ...]:
    return tuple(moveaxis(x, axis, 0))


@traced
def split(x: Array, indices_or_sections: Any, /, axis: int = 0) -> list[Array]:
    """As NumPy's: into so many equal parts, or at these indices."""
    axis = library.normalize_axis(static(axis), _view(x).ndim)
    cuts = indices_or_sections
    if not isinstance(cuts, list | tuple):
        count, n = static(cuts), x.shape[axis]
        ir.require(count > 0 and n % count == 0, f"{n} has no {count} equal parts")
        cuts = [n // count * i for i in range(1, count)]
    bounds = itertools.pairwise([None, *sizes(cuts), None])
    return [Array(Sliced(x.ref, {axis: slice(*pair)})) for pair in bounds]


def _promoted(arrays: Sequence[Any]) -> list[Tensor]:
    arrays = list(arrays)
    dtype = promoted_type(*arrays)
    return [to_tensor(x, dtype) for x in arrays]


@traced
def concat(arrays: Sequence[Array], /, axis: int | None = 0) -> Any:
    return wrap(library.concat(_promoted(arrays), static(axis)), result_layout(arrays))


@traced
def stack(arrays: Sequence[Array], /, axis: int = 0) -> Any:
    return wrap(library.stack(_promoted(arrays), static(axis)), result_layout(arrays))


@traced
def tile(x: Array, repetitions: Any, /) -> Any:
    return wrap(library.tile(to_tensor(x), sizes(repetitions)), result_layout(x))


@traced
def pad(
    x: Array, /, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0
) -> Any:
    """As NumPy's, with the modes "constant", "edge", "reflect" and "wrap"."""
    is_nested = isinstance(pad_width, list | tuple) and any(
        isinstance(pair, list | tuple) for pair in pad_width
    )
    pairs = [sizes(pair) for pair in (pad_width if is_nested else [pad_width])]
    ir.require(all(len(pair) in (1, 2) for pair in pairs), "needs pairs of widths")
    widths = [(pair[0], pair[-1]) for pair in pairs]
    widths *= _view(x).ndim if len(widths) == 1 else 1
    padded = library.pad(to_tensor(x), widths, mode, unwrap(constant_values))
    return wrap(padded, result_layout(x))


@traced
def sliding_window_view(
    x: Array,
    /,
    window_shape: Any,
    axis: Any = None,
    *,
    step: Any = 1,
    dilation: Any = 1,
) -> Array:
    """As NumPy's. Windows are `step` apart, and their elements `dilation` apart."""
    axes = library.normalize_axes(static(axis), _view(x).ndim)
    lengths = sizes(window_shape)
    steps, dilations = (
        each * len(axes) if len(each) == 1 else each
        for each in map(sizes, (step, dilation))
    )
    return Array(
        Broadcast(x.ref, lambda x: library.windows(x, axes, lengths, steps, dilations))
    )


@traced
def diff(
    x: Array, /, n: int = 1, axis: int = -1, *, prepend: Any = None, append: Any = None
) -> Any:
    axis = library.normalize_axis(static(axis), _view(x).ndim)
    edge = [*x.ref.shape[:axis], 1, *x.ref.shape[axis + 1 :]]
    parts = _promoted([part for part in (prepend, x, append) if part is not None])
    y = library.concat(
        [part if part.ndim else library.broadcast_to(part, edge) for part in parts],
        axis,
    )
    subtract = library.not_equal if y.dtype is ir.bool_ else library.subtract
    for _ in range(n):
        ends = (slice(1, None), slice(None, -1))
        y = subtract(*(library.get_slice(y, {axis: part}) for part in ends))
    return wrap(y, result_layout(x))


concatenate = concat
gather_nd = lift(library.gather_nd)
repeat = lift(library.repeat)
roll = lift(library.roll)
take = lift(library.take)
take_along_axis = lift(library.take_along_axis)
tril = lift(library.tril)
triu = lift(library.triu)
