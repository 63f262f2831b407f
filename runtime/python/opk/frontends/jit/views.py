"""NumPy's views and assignment, over a graph whose tensors never change.

A buffer holds the latest tensor of some memory. A view reads by applying its step to
its parent's latest tensor, and writes by passing the window up to its parent. So
`cache[layer].T[i] = k` becomes one `opk.set_value` on the cache.
"""

import abc
import enum
from collections.abc import Callable, Sequence

from opk import ir, library
from opk.ir import Size, Tensor
from opk.ir.extents import exact_quotient
from opk.library import Combine, Key, Span

from .tracing import SCOPE, refuse


class Layout(enum.IntEnum):
    """What is sure of the strides that NumPy would have."""

    ANY = 0
    ROW_MAJOR = 1
    """The axes are in order, but there may be gaps."""
    DENSE = 2


def kept_axes(ndim: int, key: Key) -> list[int]:
    """Gives the axes that a key does not drop."""
    return [i for i in range(ndim) if isinstance(key.get(i, slice(None)), slice | Span)]


Places = Sequence[Tensor | int]
"""For each axis of a view, indices that broadcast to a scatter's updates, or else the
axis of the updates that runs along the whole of it."""


def _indices(place: Tensor | int, updates: Tensor) -> Tensor:
    return place if isinstance(place, Tensor) else library.positions(updates, place)


def _scattered(x: Tensor, places: Places, updates: Tensor, combine: Combine) -> Tensor:
    """The axes at either end that x and the updates share need no indices."""
    before = next(i for i, place in enumerate(places) if place != i)
    after = next(
        i for i, place in enumerate(places[::-1]) if place != updates.ndim - 1 - i
    )
    indices = [_indices(place, updates) for place in places[before : x.ndim - after]]
    points = updates.shape[before : updates.ndim - after]
    indices = [
        library.broadcast_to(
            library.squeeze(index, range(-min(after, index.ndim), 0)), points
        )
        for index in indices
    ]
    return library.put_points(x, indices, updates, before, combine=combine)


class View(abc.ABC):
    buffer: "Buffer"

    def __init__(self, first: Tensor, layout: Layout) -> None:
        self.dtype, self.shape, self.ndim = first.dtype, first.shape, first.ndim
        self.layout = layout
        self.scope = SCOPE.get()

    @abc.abstractmethod
    def read(self) -> Tensor: ...

    @abc.abstractmethod
    def write(self, key: Key, value: Tensor) -> None:
        """The key's axes count from the front, and `value` has its window's rank."""

    def scatter(self, places: Places, updates: Tensor, combine: Combine) -> None:
        self.write({}, _scattered(self.read(), places, updates, combine))


class Buffer(View):
    def __init__(
        self, value: Tensor, layout: Layout = Layout.DENSE, is_argument: bool = False
    ) -> None:
        super().__init__(value, layout)
        self.buffer, self.is_argument = self, is_argument
        self.first = self.value = value

    @property
    def is_written(self) -> bool:
        return self.value is not self.first

    def read(self) -> Tensor:
        return self.value

    def write(self, key: Key, value: Tensor) -> None:
        if SCOPE.get() is not self.scope:
            raise refuse(
                "a branch or a loop cannot assign to a tensor from outside it: assign "
                "to a copy(), and return that"
            )
        self.value = library.set_slice(self.value, key, value)


class Derived(View):
    def __init__(
        self, parent: View, step: Callable[[Tensor], Tensor], layout: Layout
    ) -> None:
        self.parent, self.step, self.buffer = parent, step, parent.buffer
        self.source, self.latest = self.buffer.value, step(parent.read())
        super().__init__(self.latest, min(layout, parent.layout))

    def read(self) -> Tensor:
        if self.source is self.buffer.value:
            return self.latest
        value = ir.assume_shape(self.step(self.parent.read()), self.shape)
        # What a region computes is out of scope after it.
        if SCOPE.get() is self.scope:
            self.source, self.latest = self.buffer.value, value
        return value


class Sliced(Derived):
    def __init__(self, parent: View, key: Key) -> None:
        self.key = key
        last = max(key, default=0)
        has_gaps = kept_axes(last, key) or any(
            isinstance(part, slice) and part.step not in (None, 1)
            for part in key.values()
        )
        layout = Layout.ROW_MAJOR if has_gaps else Layout.DENSE
        super().__init__(parent, lambda x: library.get_slice(x, key), layout)

    def assign_back(self) -> bool:
        """Takes `parent[key] = self`, and tells whether nothing is left to write."""
        return True

    def write(self, key: Key, value: Tensor) -> None:
        axes = kept_axes(self.parent.ndim, self.key)
        inner = {axes[axis]: part for axis, part in key.items()}
        if inner.keys().isdisjoint(self.key):
            self.parent.write({**self.key, **inner}, value)
        else:
            self.parent.write(self.key, library.set_slice(self.read(), key, value))

    def scatter(self, places: Places, updates: Tensor, combine: Combine) -> None:
        outer = dict(zip(kept_axes(self.parent.ndim, self.key), places, strict=True))
        for axis, part in self.key.items():
            if not isinstance(part, slice | Span):
                outer[axis] = library.as_tensor(part, ir.int64)
                continue
            # They count from the end, so that a 0 can only be an index out of range.
            n = self.parent.shape[axis]
            window = library.get_slice(library.arange(-n, 0, 1, ir.int64), {0: part})
            indices = library.take(window, _indices(outer[axis], updates))
            outer[axis] = library.where(library.equal(indices, 0), n, indices)
        self.parent.scatter([outer[axis] for axis in sorted(outer)], updates, combine)


class IndexedOnDevice(Sliced):
    """`x[i]` for a tensor i of rank 0: a copy in NumPy, and a view in PyTorch.

    Only what gives one result either way is allowed, such as `x[i] += y`.
    """

    _CAUSE = "with a tensor i, x[i] is a view in PyTorch and a copy in NumPy"
    written: Tensor | None = None
    scatter = View.scatter

    def assign_back(self) -> bool:
        is_latest = self.buffer.value is self.written
        if is_latest and self.scope:
            self.scope.doubts.pop(self, None)
        return is_latest

    def read(self) -> Tensor:
        if self.source is not self.buffer.value:
            raise refuse(f"{self._CAUSE}, and x has changed since: keep x[i].copy()")
        return self.latest

    def write(self, key: Key, value: Tensor) -> None:
        super().write(key, value)
        self.written = self.buffer.value
        advice = "assign to x[i, j] in one step, or to x[i].copy()"
        if self.scope:
            self.scope.doubts[self] = refuse(f"{self._CAUSE}: {advice}")


class Permuted(Derived):
    def __init__(self, parent: View, order: Sequence[int]) -> None:
        self.order = order = library.normalize_axes(order, parent.ndim)
        layout = Layout.DENSE if order == sorted(order) else Layout.ANY
        super().__init__(parent, lambda x: library.permute_dims(x, order), layout)

    def write(self, key: Key, value: Tensor) -> None:
        axes = [self.order[axis] for axis in kept_axes(self.ndim, key)]
        value = library.permute_dims(value, inverse_permutation(axes))
        self.parent.write({self.order[i]: part for i, part in key.items()}, value)

    def scatter(self, places: Places, updates: Tensor, combine: Combine) -> None:
        outer = [places[axis] for axis in inverse_permutation(self.order)]
        self.parent.scatter(outer, updates, combine)


def inverse_permutation(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def _only_splits(source: Sequence[Size], target: Sequence[Size]) -> bool:
    """Whether a reshape merges no axes, so that any strides can express it."""
    rest: Size | None = 1
    remaining = [n for n in source if n != 1]
    for n in target:
        if rest == 1 and n != 1 and remaining:
            rest = remaining.pop(0)
        if rest is None or (rest := exact_quotient(rest, n)) is None:
            return False
    return True


class Reshaped(Derived):
    """Where strides decide between a view and a copy, neither side may be written."""

    def __init__(self, parent: View, step: Callable[[Tensor], Tensor]) -> None:
        super().__init__(parent, step, Layout.DENSE)
        self.is_view = parent.layout is Layout.DENSE or _only_splits(
            parent.shape, self.shape
        )

    def require_view(self) -> None:
        if not self.is_view:
            raise refuse(
                "a reshape of a tensor that may not be contiguous is a view for some "
                "strides and a copy for others, so neither can be assigned to while "
                "the other is in use: reshape a copy() of it"
            )

    def read(self) -> Tensor:
        if self.source is not self.buffer.value:
            self.require_view()
        return super().read()

    def write(self, key: Key, value: Tensor) -> None:
        self.require_view()
        whole = library.set_slice(self.read(), key, value)
        self.parent.write({}, library.reshape(whole, self.parent.shape))


class Broadcast(Derived):
    def __init__(self, parent: View, step: Callable[[Tensor], Tensor]) -> None:
        super().__init__(parent, step, Layout.ROW_MAJOR)

    def write(self, key: Key, value: Tensor) -> None:
        raise refuse(
            "a broadcast or a sliding window is read-only: assign to a copy() of it"
        )
