"""A model as its file has it, in a form that is the same for every format."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from opk.ir import DType, GraphError, Tensor
from opk.ir.literals import Elements

ELEMENT_TYPES = {dtype.value for dtype in DType}

# Takes a node's inputs in order and its attributes by name, and gives a tensor
# or several. An absent input is None, a graph is a `formulas.Body`, and a stream is a
# `formulas.State`.
Rule = Callable[..., Any]

SEED = "opk.seed"
"""The name of the input that a model gains if it draws random numbers."""

# What comes of a file that has a value of the wrong kind in some place.
MALFORMED = (
    ArithmeticError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
)


class Type(NamedTuple):
    """`dtype` is MLIR's name, or else the format's own. None is an unknown rank."""

    dtype: str
    shape: tuple[int | None, ...] | None

    @staticmethod
    def of(x: Tensor) -> Type:
        shape = tuple(n if isinstance(n, int) else None for n in x.shape)
        return Type(x.dtype.value, shape)


class Constant(NamedTuple):
    dtype: str
    values: Elements


class Stream(NamedTuple):
    """An attribute of a node that may draw random numbers.

    Streams of different names are independent. A fixed one does not depend on `SEED`.
    """

    name: str
    is_fixed: bool = False


@dataclass(eq=False)
class Node:
    op: str
    name: str
    # The place among its graph's nodes in the file.
    index: int
    # An empty name is an absent tensor.
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any]
    # None, if opk lacks the op.
    rule: Rule | None

    def __str__(self) -> str:
        return label(self.index, self.op, self.name)

    @property
    def graphs(self) -> list[Graph]:
        return [x for x in self.attributes.values() if isinstance(x, Graph)]

    @property
    def reads(self) -> list[str]:
        """Its inputs, the outer tensors that its graphs use, and its streams' seed."""
        outer = [name for graph in self.graphs for name in graph.captures]
        outer += [SEED for x in self.attributes.values() if isinstance(x, Stream)]
        return [name for name in self.inputs + outer if name]


@dataclass
class Graph:
    inputs: list[str]
    outputs: list[str]
    nodes: list[Node]
    weights: dict[str, Constant] = field(default_factory=dict)
    # What the file declares.
    types: dict[str, Type] = field(default_factory=dict)
    dims: dict[str, list[str]] = field(default_factory=dict)
    """For some inputs, a name or "" for each extent. Extents of one name are equal."""

    def __post_init__(self) -> None:
        """Drops the nodes that no output needs."""
        self.used = set(self.outputs)
        live = []
        for node in reversed(self.nodes):
            if not self.used.isdisjoint(node.outputs):
                live.append(node)
                self.used.update(node.reads)
        own = {*self.inputs, *self.weights, *(x for n in live for x in n.outputs)}
        self.nodes = live[::-1]
        self.captures = sorted(self.used - own)

    def walk(self) -> Iterator[Node]:
        for node in self.nodes:
            yield node
            for graph in node.graphs:
                yield from graph.walk()

    def check_order(self, outer: Container[str] = ()) -> None:
        """Refuses to read a tensor before it is given, or to give one twice."""
        given = {*self.inputs, *self.weights, *(x for x in self.captures if x in outer)}
        for node in self.nodes:
            for name in node.inputs:
                if name and name not in given:
                    raise GraphError(
                        f"{node}: nothing before it gives its input {name!r}"
                    )
            for graph in node.graphs:
                graph.check_order(given)
            for name in filter(None, node.outputs):
                if name in given:
                    raise GraphError(f"{node}: gives {name!r} a second time")
                given.add(name)
        for name in self.outputs:
            if name not in given:
                raise GraphError(f"nothing gives the output {name!r}")


# The types of a node's outputs, from the types and constants among its inputs.
Inference = Callable[
    [Node, Mapping[str, Type], Mapping[str, Elements]], dict[str, Type]
]


@dataclass
class Model:
    graph: Graph
    # For the nodes that opk lacks, where the file declares too little.
    infer: Inference = lambda node, types, constants: {}

    def __post_init__(self) -> None:
        if SEED in self.graph.captures:
            self.graph.inputs.append(SEED)
            self.graph.types[SEED] = Type("i64", ())


def label(index: int, op: str, name: str = "") -> str:
    """How a message names a node."""
    return f"node {index} ({printable(op)}{f' {name!r}' if name else ''})"


def printable(text: str) -> str:
    return repr(text)[1:-1]


def refusing(cause: str) -> Rule:
    """The rule for a node that cannot be imported, whatever its inputs are."""

    def rule(*inputs: object, **attributes: object) -> Sequence[object]:
        raise GraphError(cause)

    return rule
