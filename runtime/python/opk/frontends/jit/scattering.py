"""Functions that put elements at indices. Those that NumPy has write in place."""

import functools
from collections.abc import Callable
from typing import Any

from opk import ir, library
from opk.ir import Tensor

from . import elementwise
from .creation import asarray
from .indexing import update_at
from .lifting import lift, require_array, static
from .tracing import traced
from .values import Array, to_tensor


def _converting(function: Callable[..., Tensor]) -> Callable[..., Any]:
    """The updates take the type of x, as in an assignment."""
    lifted = lift(function)

    def call(x: Array, indices: Any, updates: Any, *args: Any, **kwargs: Any) -> Any:
        dtype = require_array(x).dtype
        return lifted(x, indices, asarray(updates, dtype=dtype), *args, **kwargs)

    return traced(functools.wraps(function)(call))


_scatter = _converting(library.scatter)
scatter_along = _converting(library.scatter_along)
scatter_nd = _converting(library.scatter_nd)
embedding_grad = lift(library.embedding_grad)


@traced
@functools.wraps(library.scatter)
def scatter(x: Array, indices: Any, updates: Any, *args: Any, **kwargs: Any) -> Any:
    ranks = {getattr(operand, "ndim", 0) for operand in (x, indices, updates)}
    # These might broadcast, and then mean something else.
    is_pytorchs = len(ranks) == 1 and ranks.pop() > 1
    advice = "for an index for each element, as in torch.scatter, call scatter_along"
    ir.require(not is_pytorchs, f"an index names a whole slice of x: {advice}")
    return _scatter(x, indices, updates, *args, **kwargs)


@traced
def put_along_axis(
    x: Array, indices: Any, values: Any, /, axis: int | None = -1
) -> None:
    """Assigns to what `take_along_axis` reads."""
    view, updates = require_array(x).ref, asarray(values, dtype=x.dtype)
    operands = view.read(), to_tensor(asarray(indices)), to_tensor(updates)
    view.write({}, library.put_along_axis(*operands, static(axis)))


def _at(combine: library.Combine, name: str) -> Callable[..., None]:
    def at(x: Array, index: Any, values: Any, /) -> None:
        """Updates `x[index]` in place, once for each time that an element is named."""
        update_at(require_array(x), index, values, combine)

    return traced(at, f"{name}.at")


elementwise.add.at = _at("add", "add")
elementwise.multiply.at = _at("mul", "multiply")
elementwise.minimum.at = _at("min", "minimum")
elementwise.maximum.at = _at("max", "maximum")
