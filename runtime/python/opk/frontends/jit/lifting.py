"""Makes the user's functions from the library's."""

import functools
import inspect
import operator
from collections.abc import Callable
from typing import Any

import opk
from opk import ir, library

from . import trees
from .dtypes import as_dtype
from .tracing import refuse, traced
from .values import Array, Scalar, result_layout, to_tensor, unwrap, unwrap_all, wrap

# The parameters that decide which ops are built, so that no host scalar can fill them.
_STATIC = {
    "axis",
    "axes",
    "axis1",
    "axis2",
    "source",
    "destination",
    "groups",
    "group_size",
    "batch_dims",
}
# NumPy's words for the Array API's.
_SYNONYMS = {"ddof": "correction"}


def static(value: Any) -> Any:
    """Gives an int, or several, or None."""
    if isinstance(value, list | tuple | range):
        return [operator.index(item) for item in value]
    return None if value is None else operator.index(value)


def sizes(shape: Any) -> list[ir.Size]:
    """Gives a shape, or a single extent, as the graph has it."""
    result = unwrap_all(list(shape) if isinstance(shape, list | tuple) else [shape])
    if not all(isinstance(n, int | ir.Extent) for n in result):
        raise refuse(
            f"{shape} is not a shape: its extents must be integers, and cannot come "
            "from a tensor's elements"
        )
    return list(result)


def require_array(x: Any) -> Array:
    if not isinstance(x, Array):
        unwrap_all(x)
        raise refuse(f"needs a tensor, not a {type(x).__name__}")
    return x


def _convert(parameter: inspect.Parameter, value: Any) -> Any:
    if value is None:
        return None
    if parameter.name in _STATIC:
        return static(value)
    if parameter.name == "dtype":
        return as_dtype(value)
    if parameter.annotation is bool:
        return bool(value)
    if parameter.annotation == library.Shape:
        return sizes(value)
    if parameter.annotation == ir.Size:
        is_size = isinstance(size := unwrap(value), int | ir.Extent)
        ir.require(is_size, f"{parameter.name} must be an integer that the host knows")
        return size
    if parameter.annotation is ir.Tensor:
        return to_tensor(opk.asarray(value) if isinstance(value, list) else value)
    takes_tensors = "Tensor" in str(parameter.annotation)
    for item in trees.flatten(value):
        on_device = isinstance(item, Scalar) and isinstance(item.value, ir.Tensor)
        if not takes_tensors and (on_device or isinstance(item, Array)):
            raise refuse(f"{parameter.name} must be a number that the host knows")
    return unwrap_all(value)


def lift(
    function: Callable[..., Any], *, floats: bool = False, name: str | None = None
) -> Callable[..., Any]:
    """The results are new tensors. With `floats`, an integer operand becomes one."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        renamed = {_SYNONYMS.get(key, key): value for key, value in kwargs.items()}
        try:
            bound = signature.bind(*args, **renamed)
        except TypeError as error:
            usage = f"{name or function.__name__}({', '.join(signature.parameters)})"
            raise refuse(f"{usage}: {error}") from None
        for key, value in bound.arguments.items():
            bound.arguments[key] = _convert(signature.parameters[key], value)
        if floats and not (x := bound.arguments["x"]).dtype.is_float:
            dtype = bound.arguments.get("dtype") or ir.float32
            bound.arguments["x"] = library.astype(x, dtype)
        results = function(*bound.args, **bound.kwargs)
        layout = result_layout((args, kwargs))
        return trees.unflatten(
            results, (wrap(x, layout) for x in trees.flatten(results))
        )

    return traced(call, name)
