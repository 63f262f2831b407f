"""Runs the rules of a graph's nodes."""

import hashlib
import inspect
from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterable, MutableMapping
from functools import partial
from typing import Any

from opk import ir
from opk import library as L
from opk.ir import GraphError, Tensor, require

from . import scalars
from .folding import folded
from .model import MALFORMED, SEED, Constant, Graph, Node, Stream, Type, printable
from .operands import element_type
from .patterns import recognise
from .program import Function
from .wording import restated

# A name stands for a tensor, a list of them, or the reason why opk cannot use it.
Item = Tensor | list[Tensor] | GraphError
Scope = MutableMapping[str, Item]


def _admit(name: str, make: Callable[[], Tensor]) -> Item:
    try:
        x = make()
    except GraphError as refusal:
        return GraphError(f"the tensor {name!r}: {refusal}")
    x.name = name
    return x


def argument(name: str, type: Type | None) -> Item:
    """A tensor that comes from outside the function."""
    if type is None or type.shape is None:
        return GraphError(f"{name!r} is not a tensor of known rank")
    dtype, shape = type.dtype, type.shape
    return _admit(name, lambda: Tensor(element_type(dtype)[shape]))


def constant(x: Constant) -> Tensor:
    return L.constant(x.values, element_type(x.dtype))


def weights(graph: Graph) -> dict[str, Item]:
    return {
        name: _admit(name, partial(constant, weight))
        for name, weight in graph.weights.items()
        if name in graph.used
    }


def read(scope: Scope, name: str) -> Any:
    if isinstance(item := scope[name], GraphError):
        raise GraphError(*item.args)
    return item


def _call(graph: Graph, outer: Scope, *arguments: Tensor) -> list[Tensor]:
    count = len(graph.inputs)
    require(len(arguments) == count, f"its graph takes {count} values")
    given = dict(zip(graph.inputs, arguments, strict=True))
    for name, x in given.items():
        x.name = x.name or name
    scope = ChainMap(weights(graph) | given, outer)
    if arguments:
        scope[SEED] = GraphError("opk draws no random numbers in a loop")
    run(graph.nodes, graph, scope)
    return [read(scope, name) for name in graph.outputs]


def _state(stream: Stream, scope: Scope) -> Tensor:
    """The seed is Philox's key, and the name hashes to one of its 2^64 counters."""
    name = stream.name.encode(errors="backslashreplace")
    digest = hashlib.blake2b(name, digest_size=8).digest()
    offset = L.constant([0, int.from_bytes(digest, "little", signed=True)], ir.int64)
    if stream.is_fixed:
        return offset
    return L.where(L.constant([True, False], ir.bool_), read(scope, SEED), offset)


def _attribute(value: Any, scope: Scope) -> Any:
    if isinstance(value, Graph):
        return partial(_call, value, scope)
    return partial(_state, value, scope) if isinstance(value, Stream) else value


def _simplified(x: Tensor) -> Tensor:
    x = recognise(folded(x))
    return ir.assume_shape(x, [n if scalars.is_short(n) else None for n in x.shape])


def _apply(node: Node, scope: Scope) -> list[Item]:
    if node.rule is None:
        raise GraphError("opk lacks this op")
    inputs = [read(scope, name) if name else None for name in node.inputs]
    attributes = {key: _attribute(x, scope) for key, x in node.attributes.items()}
    try:
        inspect.signature(node.rule).bind(*inputs, **attributes)
    except TypeError as error:
        raise GraphError(f"is not in a form that opk knows: {error}") from None
    try:
        results = node.rule(*inputs, **attributes)
        results = [results] if isinstance(results, Tensor) else results
        return [_simplified(x) if isinstance(x, Tensor) else x for x in results]
    except GraphError as refusal:
        raise GraphError(restated(str(refusal), inputs)) from refusal
    except MALFORMED as error:
        raise GraphError(f"has a malformed input or attribute: {error}") from error


def evaluate(node: Node, graph: Graph, scope: Scope) -> None:
    """Adds the node's outputs to the scope."""
    results = _apply(node, scope)
    for name in node.outputs[len(results) :]:
        require(name not in graph.used, f"opk does not compute its output {name!r}")
    for name, x in zip(node.outputs, results, strict=False):
        if isinstance(x, Tensor):
            declared, given = graph.types.get(name, Type.of(x)).dtype, x.dtype.value
            require(declared == given, f"declares {declared}, but gives {given}")
            x.name = x.name or name
        scope[name] = x


def run(nodes: Iterable[Node], graph: Graph, scope: Scope) -> None:
    for node in nodes:
        try:
            evaluate(node, graph, scope)
        except GraphError as refusal:
            raise GraphError(f"{node}: {refusal}") from refusal


def _require_every_op(graph: Graph) -> None:
    lacking = defaultdict(list)
    for node in graph.walk():
        if node.rule is None:
            lacking[node.op].append(node)
    lines = [
        f"  {printable(op)}: {first}" + (f" and {len(rest)} more" if rest else "")
        for op, (first, *rest) in sorted(lacking.items())
    ]
    advice = "--subgraphs imports the parts between them."
    require(not lacking, "\n".join(["opk lacks these ops:", *lines, advice]))


def whole(graph: Graph) -> Function:
    """The graph as one function."""
    _require_every_op(graph)
    scope = weights(graph)
    scope |= {name: argument(name, graph.types.get(name)) for name in graph.inputs}
    run(graph.nodes, graph, scope)
    arguments, results = (
        [(name, read(scope, name)) for name in names]
        for names in (graph.inputs, graph.outputs)
    )
    for name, x in results:
        require(isinstance(x, Tensor), f"the output {name!r} is not a tensor")
    # A dropout in inference mode has a stream, and draws nothing from it.
    if SEED in graph.inputs and scope[SEED] not in ir.needed(x for _, x in results):
        arguments = [(name, x) for name, x in arguments if name != SEED]
    return Function("forward", arguments, results, graph.dims)
