"""Runs a Python function on traced values, and gives what it did as a graph."""

import enum
import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from opk import ir
from opk._errors import TraceError
from opk.ir import DType, Tensor, TensorType

from . import trees
from .tracing import new_scope
from .values import Array, Scalar, to_tensor, unwrap
from .views import Buffer, Layout, Permuted, Sliced, View, inverse_permutation


@dataclass(frozen=True)
class Parameter:
    """A tensor argument. Extents of one name are equal."""

    type: TensorType
    order: tuple[int, ...] = ()
    """The axes as the program is given them, where the rank is an added one."""
    strided: bool = False
    alignment: int = 0


@dataclass(frozen=True)
class Alias:
    """A tensor argument that is the same view as an earlier leaf."""

    leaf: int


Leaf = Parameter | Alias | DType | None
"""An item of the arguments. An element type is a host scalar's, and None is static."""


def entry_name(function: Callable[..., Any]) -> str:
    name = getattr(function, "__name__", "")
    return name if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) else "main"


def _leaf_names(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> Iterator[str]:
    names = list(inspect.signature(function).parameters) or [""]
    named = [(names[min(i, len(names) - 1)], x) for i, x in enumerate(args)]
    for name, value in [*named, *kwargs.items()]:
        yield from [name] * len(trees.flatten(value))


class Recording:
    """One trace. `extents` gets the extent that each name stands for."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.extents: dict[str, ir.Size] = {}
        self.arguments: dict[int, ir.Argument] = {}
        """The program's arguments, by their leaves."""
        self.arrays: dict[int, Array] = {}
        self.returned: Any = None

    def _add_tensor(self, index: int, name: str, parameter: Parameter) -> Array:
        shape = [*parameter.type.shape, 1]
        order = parameter.order or range(len(shape) - 1)
        dimensions = [shape[axis] for axis in order]
        raw = Tensor(parameter.type.dtype[dimensions], name)
        self.arguments[index] = ir.Argument(
            raw,
            parameter.strided,
            [n if isinstance(n, str) else "" for n in dimensions],
            parameter.alignment,
        )
        named = [
            self.extents.setdefault(n, own) if isinstance(n, str) else own
            for n, own in zip(dimensions, raw.shape, strict=True)
        ]
        layout = Layout.ROW_MAJOR if parameter.strided else Layout.DENSE
        view: View = Buffer(ir.assume_shape(raw, named), layout, is_argument=True)
        if len(order) == len(shape):
            view = Sliced(view, {view.ndim - 1: 0})
        if parameter.order:
            view = Permuted(view, inverse_permutation(order[: view.ndim]))
        self.arrays[index] = Array(view)
        return self.arrays[index]

    def _add(self, index: int, name: str, leaf: Leaf, value: Any) -> Any:
        if isinstance(leaf, Parameter):
            return self._add_tensor(index, name, leaf)
        if isinstance(leaf, Alias):
            return self.arrays[leaf.leaf]
        if leaf is None:
            return value
        scalar = ir.Scalar(leaf, name)
        self.arguments[index] = ir.Argument(scalar)
        return Scalar(scalar if leaf.is_float else ir.extent(scalar, is_size=False))

    def run(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], leaves: list[Leaf]
    ) -> None:
        """Leaves in `returned` a tree in which every traced value is an array."""
        names = _leaf_names(self.function, args, kwargs)
        items = zip(names, leaves, trees.flatten((args, kwargs)), strict=True)
        with new_scope():
            values = [self._add(index, *item) for index, item in enumerate(items)]
            given = trees.unflatten((args, kwargs), values)
            returned = self.function(*given[0], **given[1])
            self.returned = trees.unflatten(
                returned, map(self._finish, trees.flatten(returned))
            )
        is_kept = trees.structure(given) == trees.structure((args, kwargs)) and all(
            a is b for a, b in zip(trees.flatten(given), values, strict=True)
        )
        if not is_kept:
            raise TraceError(
                f"{entry_name(self.function)} changes a list or a dict among its "
                "arguments, which the caller would not see: return the new tensor, or "
                "assign to the old one's elements, as in state[key][...] = x"
            )

    def _finish(self, value: Any) -> Any:
        if isinstance(value, Scalar):
            return Array(Buffer(to_tensor(value, value.dtype)))
        if isinstance(value, Array) or _is_constant(unwrap(value)):
            return value
        raise TraceError(
            f"{entry_name(self.function)} cannot return a {type(value).__name__}: "
            "return tensors, in lists, tuples and dicts"
        )

    def writes(self) -> dict[int, ir.Result]:
        """Gives a result in place for each leaf that was assigned to."""
        return {
            index: ir.Result(buffer.value, argument.strided, number, argument.alignment)
            for number, (index, argument) in enumerate(self.arguments.items())
            if index in self.arrays
            and (buffer := self.arrays[index].ref.buffer).is_written
        }

    def graph(self, results: list[ir.Result]) -> ir.Function:
        arguments = list(self.arguments.values())
        return ir.Function(entry_name(self.function), arguments, results)


def _is_constant(value: Any) -> bool:
    """Any other object might hold traced values, or be changed by the caller."""
    return isinstance(value, int | float | str | bytes | enum.Enum | None)
