"""Reads what a rule needs before the launch from a node's inputs and attributes.

`what` names it in a refusal.
"""

from collections.abc import Sequence
from typing import Any

from opk.ir import DType, Extent, GraphError, Size, Tensor, require

from . import folding, scalars
from .model import ELEMENT_TYPES

# Formats give a list of integers as an attribute, a tensor or a list of tensors.
Integers = Tensor | Size | Sequence[Tensor | Size]


def element_type(name: str) -> DType:
    require(name in ELEMENT_TYPES, f"opk has no element type {name}")
    return DType(name)


def depends_on_data(x: object, what: str) -> GraphError:
    source = f", through {x.name!r}" if isinstance(x, Tensor) and x.name else ""
    return GraphError(f"data on the device decides its {what}{source}")


def bounds(x: Integers, what: str) -> list[Any]:
    """Gives the numbers in x, of which some may be on the device."""
    if isinstance(x, int | Extent):
        return [x]
    if not isinstance(x, Tensor):
        return [item for part in x for item in bounds(part, what)]
    elements = folding.symbols(x)
    if elements is None:
        raise depends_on_data(x, what)
    return list(elements.ravel().tolist())


def _numbers(x: Integers, what: str) -> list[Any]:
    items = bounds(x, what)
    if not all(map(scalars.is_host, items)):
        raise depends_on_data(x, what)
    return items


def number(x: Integers, what: str) -> Any:
    """Gives one constant or extent."""
    items = _numbers(x, what)
    require(len(items) == 1, f"needs one number as its {what}, not {len(items)}")
    return items[0]


def integers(x: Integers, what: str) -> list[Size]:
    return [n if isinstance(n, Extent) else int(n) for n in _numbers(x, what)]


def _constants(x: Integers, what: str) -> list[Any]:
    items = _numbers(x, what)
    is_constant = not any(isinstance(n, Extent) for n in items)
    require(is_constant, f"its {what} must be constant")
    return items


def constants(x: Integers, what: str) -> list[int]:
    return [int(item) for item in _constants(x, what)]


def factors(x: Integers, what: str) -> list[float]:
    return [float(item) for item in _constants(x, what)]
