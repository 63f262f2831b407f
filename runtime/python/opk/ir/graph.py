"""Values, ops, regions and functions.

There is no builder and no insertion point: a value points at the op that gives it, and
ops stand in the order in which they were made. Only those that a function's results
need are printed, so a front end may make more than it uses. Threads share nothing but
the counter that numbers the ops.
"""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from opk._errors import GraphError

from .extents import Extent, Size, dim
from .types import DType, TensorType

MAX_RANK = 8
MAX_ELEMENTS = 2**48

_serials = itertools.count()


def require(condition: object, cause: str) -> None:
    if not condition:
        raise GraphError(cause)


class Location(NamedTuple):
    file: str
    line: int
    column: int = 0


_location: ContextVar[Location | None] = ContextVar("location", default=None)


@contextlib.contextmanager
def located(location: Location | None) -> Iterator[None]:
    """Gives a location to the ops that this thread makes meanwhile."""
    token = _location.set(location)
    try:
        yield
    finally:
        _location.reset(token)


class Value:
    """A result of an op, or else an argument of a function or a region."""

    def __init__(self, dtype: DType, name: str, op: Op | None) -> None:
        self.dtype, self.op = dtype, op
        self.name = name
        """Any text. The printer makes an identifier of it."""
        self.serial = next(_serials)


class Scalar(Value):
    """A host scalar. A function's arguments are of type int64 or float64."""

    def __init__(self, dtype: DType, name: str = "", *, op: Op | None = None) -> None:
        super().__init__(dtype, name, op)

    def __repr__(self) -> str:
        return f"<host scalar {self.dtype}>"


class Tensor(Value):
    """Where its type leaves an extent unknown, its shape has its own `dim`."""

    def __init__(
        self, type: TensorType, name: str = "", *, op: Op | None = None
    ) -> None:
        super().__init__(type.dtype, name, op)
        self.ndim = len(type.shape)
        require(self.ndim <= MAX_RANK, f"opk has no tensors of rank {self.ndim}")
        known = [n for n in type.shape if isinstance(n, int) and n]
        if min(known, default=0) < 0 or math.prod(known) > MAX_ELEMENTS:
            raise GraphError(f"no tensor has the shape {type.shape}")
        self.type = type
        self.shape: tuple[Size, ...] = tuple(
            n if isinstance(n, int | Extent) else dim(self, axis)
            for axis, n in enumerate(type.shape)
        )
        self.type = TensorType(type.dtype, self.shape)

    def __repr__(self) -> str:
        return f"<{self.type}>"


Operand = Value | Size
"""An extent, or an int, stands for a host scalar of type `index`."""


class Region:
    """Holds the ops that `body` makes, from tensors of the given types."""

    def __init__(
        self, body: Callable[..., Iterable[Tensor]], types: Iterable[TensorType] = ()
    ) -> None:
        self.start = next(_serials)
        self.arguments = tuple(Tensor(type) for type in types)
        self.results = tuple(body(*self.arguments))
        self.end = next(_serials)


class Op:
    """`clauses` are the operands that go by name: optional tensors and host scalars."""

    def __init__(
        self,
        name: str,
        operands: Iterable[Operand],
        types: Iterable[TensorType | DType],
        attributes: Mapping[str, Any] | None = None,
        clauses: Mapping[str, Sequence[Operand]] | None = None,
        regions: Iterable[Region] = (),
    ) -> None:
        self.name, self.operands, self.regions = name, tuple(operands), tuple(regions)
        self.attributes, self.clauses = attributes or {}, clauses or {}
        self.location = _location.get()
        self.serial = next(_serials)
        self.results: tuple[Any, ...] = tuple(
            Scalar(type, op=self) if isinstance(type, DType) else Tensor(type, op=self)
            for type in types
        )

    @property
    def all_operands(self) -> list[Operand]:
        return [*self.operands, *itertools.chain(*self.clauses.values())]

    def __repr__(self) -> str:
        return f"<{self.name}>"


@dataclass(frozen=True)
class Argument:
    value: Value
    strided: bool = False
    dims: Sequence[str] = ()
    """A name or "" for each extent. Extents of one name are equal."""
    alignment: int = 0
    """The bytes to which its address is aligned, if that is known."""


@dataclass(frozen=True)
class Result:
    value: Tensor
    strided: bool = False
    may_alias: int | None = None
    """The number of the argument whose buffer it may be given."""
    alignment: int = 0


class Bounds(NamedTuple):
    """What is promised of a named extent."""

    min: int | None = None
    max: int | None = None


@dataclass
class Function:
    """An entry point. A bare value is an argument or a result with no attributes."""

    name: str
    arguments: Sequence[Argument | Value]
    results: Sequence[Result | Tensor]
    comments: Sequence[str] = field(default_factory=list)
    assumed: Mapping[str, Bounds] = field(default_factory=dict)


def needed(results: Iterable[Operand]) -> set[Value | Extent]:
    """Gives the results, and all that they are computed from."""
    found: set[Value | Extent] = set()
    pending = list(results)
    while pending:
        x = pending.pop()
        if isinstance(x, int) or x in found:
            continue
        found.add(x)
        if isinstance(x, Extent):
            pending += x.operands
        elif x.op:
            pending += x.op.all_operands
            pending += [y for region in x.op.regions for y in region.results]
    return found
