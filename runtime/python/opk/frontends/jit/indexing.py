"""NumPy's indexing and assignment."""

from typing import Any

from opk import ir, library
from opk.ir import Extent, Tensor
from opk.library import Combine, Span

from .creation import asarray
from .elementwise import split_offset
from .tracing import refuse, traced
from .values import Array, result_layout, to_tensor, unwrap, wrap
from .views import IndexedOnDevice, Layout, Permuted, Reshaped, Sliced, View


def _read_slice(part: slice) -> slice | Span:
    start, stop, step = bounds = [unwrap(n) for n in (part.start, part.stop, part.step)]
    if isinstance(start, Tensor) and isinstance(stop, Tensor) and step in (None, 1):
        (base, low), (other, high) = split_offset(start), split_offset(stop)
        if base is other:
            return Span(start, ir.extents.maximum(high - low, 0))
    if any(isinstance(n, Tensor) for n in bounds):
        raise refuse(
            "a tensor's elements cannot decide a slice's length: write x[i : i + n], "
            "where n is a number"
        )
    if not all(isinstance(n, int | Extent | None) for n in bounds):
        raise refuse("the bounds of a slice must be integers")
    return slice(start, stop, step)


def _read_part(part: Any) -> Any:
    if isinstance(part, slice):
        return _read_slice(part)
    if isinstance(part, list | tuple | range):
        part = asarray(part, dtype=None if len(part) else ir.int64)
    value = unwrap(part)
    if isinstance(value, Tensor) and value.dtype is ir.bool_:
        raise refuse(
            "a mask would let a tensor's elements decide a shape: write "
            "opk.where(mask, x, y), or x[mask] = number"
        )
    is_integer = isinstance(value, int | Extent) and not isinstance(value, bool)
    is_integer |= isinstance(value, Tensor) and value.dtype.is_integer
    if not is_integer and value is not None and value is not ...:
        raise refuse(f"cannot index with {part!r}", IndexError)
    return value


def _is_array(part: Any) -> bool:
    return isinstance(part, Tensor) and part.ndim > 0


class Selection:
    """An index, as a view and the integer tensors that then pick points from it.

    The tensors take the view's axes from `axis` on.
    `is_kept` says that the user gets the view.
    """

    def __init__(self, view: View, index: Any, is_kept: bool = False) -> None:
        parts = [
            _read_part(p) for p in (index if isinstance(index, tuple) else [index])
        ]
        places = [
            i for i, p in enumerate(parts) if isinstance(p, int | Extent | Tensor)
        ]
        self.is_element = len(places) == len(parts) == view.ndim
        self.key: dict[int, Any] = {}
        self.indices = [part for part in parts if _is_array(part)]
        new_axes, picked = self._sort_parts(view, parts)
        self.is_plain = not new_axes and not picked
        is_on_device = any(isinstance(part, Tensor) for part in self.key.values())
        kind = IndexedOnDevice if is_kept and is_on_device else Sliced
        self.view: View = kind(view, self.key)
        if new_axes:
            self.view = Reshaped(self.view, lambda x: library.expand_dims(x, new_axes))
        self.axis = picked[0] if picked else 0
        # NumPy puts the points first if anything stands between the indices.
        if picked and places[-1] - places[0] >= len(places):
            others = [axis for axis in range(self.view.ndim) if axis not in picked]
            self.view, self.axis = Permuted(self.view, picked + others), 0

    def _sort_parts(self, view: View, parts: list[Any]) -> tuple[list[int], list[int]]:
        """Fills the key. Gives the result's axes that are new, and that are picked."""
        spare = view.ndim - sum(part is not None and part is not ... for part in parts)
        if spare < 0:
            raise refuse(f"too many indices for the shape {view.shape}", IndexError)
        if parts.count(...) > 1:
            raise refuse("an index can have only one ellipsis", IndexError)
        new_axes, picked = [], []
        axis = place = 0
        for part in parts:
            if part is ...:
                axis, place = axis + spare, place + spare
                continue
            if part is None:
                new_axes.append(place)
            elif _is_array(part):
                picked.append(place)
            elif part != slice(None):
                self.key[axis] = part
                n = view.shape[axis]
                if isinstance(part, int) and isinstance(n, int) and not -n <= part < n:
                    cause = f"index {part} is outside axis {axis}, of extent {n}"
                    raise refuse(cause, IndexError)
            axis += part is not None
            place += part is None or _is_array(part) or isinstance(part, slice | Span)
        return new_axes, picked


def _get_item(x: Array, index: Any) -> Array:
    selection = Selection(x.ref, index, is_kept=True)
    view = selection.view
    if selection.indices:
        points = library.take_points(view.read(), selection.indices, selection.axis)
        layout = Layout.ANY if selection.axis else result_layout([Array(view), index])
        result: Array = wrap(points, layout)
        return result
    # NumPy copies a single element.
    return wrap(view.read()) if selection.is_element else Array(view)


def _with_rank(value: Tensor, ndim: int) -> Tensor:
    value = library.squeeze(value, range(value.ndim - ndim))
    return library.expand_dims(value, range(ndim - value.ndim))


def _scatter(selection: Selection, value: Tensor, combine: Combine) -> None:
    view, axis = selection.view, selection.axis
    points = library.broadcast_shapes(*(index.shape for index in selection.indices))
    rest = view.shape[axis + len(selection.indices) :]
    shape = view.shape[:axis] + points + rest
    updates = library.broadcast_to(_with_rank(value, len(shape)), shape)
    after = range(-len(rest), 0)
    indices = [library.expand_dims(index, after) for index in selection.indices]
    places = [*range(axis), *indices, *(len(shape) + i for i in after)]
    view.scatter(places, updates, combine)


def update_at(x: Array, index: Any, value: Any, combine: Combine) -> None:
    """NumPy's `add.at` and its like."""
    selection = Selection(x.ref, index)
    if not selection.indices:
        # With one more index, there is a point to scatter to.
        selection = Selection(Reshaped(selection.view, library.expand_dims), [0])
    _scatter(selection, to_tensor(asarray(value, dtype=x.dtype)), combine)


def _set_masked(view: View, mask: Tensor, value: Tensor) -> None:
    if mask.ndim > view.ndim or not ir.may_equal(mask.shape, view.shape[: mask.ndim]):
        raise refuse(
            f"a mask of shape {mask.shape} cannot index {view.shape}", IndexError
        )
    rest = view.shape[mask.ndim :]
    if any(n != 1 for n in value.shape[: max(0, value.ndim - len(rest))]):
        raise refuse("x[mask] takes one value for all: write opk.where(mask, y, x)")
    mask = library.require_shape(mask, view.shape[: mask.ndim])
    mask = library.expand_dims(mask, range(mask.ndim, view.ndim))
    value = library.broadcast_to(_with_rank(value, len(rest)), rest)
    view.write({}, library.where(mask, value, view.read()))


def _set_item(x: Array, index: Any, value: Any) -> None:
    if isinstance(value, list | tuple):
        value = asarray(value, dtype=x.dtype)
    if isinstance(index, Array) and index.dtype is ir.bool_:
        return _set_masked(x.ref, index.ref.read(), to_tensor(value, x.dtype))
    selection = Selection(x.ref, index)
    view, source = selection.view, value.ref if isinstance(value, Array) else None
    # `x[i] += y` has written through the view already, when it assigns that view.
    if (
        isinstance(source, Sliced)
        and selection.is_plain
        and (source.parent, source.key) == (x.ref, selection.key)
        and source.assign_back()
    ):
        return None
    tensor = to_tensor(value, x.dtype)
    if selection.indices:
        return _scatter(selection, tensor, "set")
    tensor = _with_rank(tensor, view.ndim)
    if isinstance(view, Reshaped):
        tensor = library.broadcast_to(tensor, view.shape)
    return view.write({}, tensor)


get_item = traced(_get_item, "indexing")
set_item = traced(_set_item, "assignment")
