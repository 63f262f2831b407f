"""The decorator, and the choice of which extents a program is compiled for."""

import functools
import inspect
import types
from collections.abc import Callable, Iterator
from itertools import starmap
from typing import Any, NamedTuple, overload

from opk import _explain, _module, _native, ir
from opk.ir import TensorType

from . import program, trees
from .dtypes import as_dtype
from .recording import Alias, Leaf, Parameter, Recording, entry_name
from .tracing import SCOPE
from .values import Array


class Variant(NamedTuple):
    """A compiled program, as the extension's dispatcher calls it."""

    guards: list[int]
    """For each extent of each tensor, its value, or else `~i`: it is above 1 and equal
    to extent number i."""

    function: _native.Function | None
    arguments: list[int]
    """The leaf for each of the function's arguments."""

    outputs: list[int]
    """The leaf that each result is written to, or -1 for a new tensor."""

    assemble: trees.Getter
    """Makes the return value from the results, followed by the leaves."""


def _read_leaf(index: int, description: Any, shape: Any = None) -> Leaf:
    if not isinstance(description, tuple):
        return None if description is None else as_dtype(description)
    dtype, given, order, strided, original, alignment = description
    if original != index:
        return Alias(original)
    type = as_dtype(dtype)[given if shape is None else shape]
    return Parameter(type, order, strided, alignment)


def _read_leaves(
    descriptions: list[Any], dimensions: Iterator[int | str]
) -> list[Leaf]:
    return [
        _read_leaf(
            i, x, [next(dimensions) for _ in x[1]] if isinstance(x, tuple) else None
        )
        for i, x in enumerate(descriptions)
    ]


def _build(recording: Recording) -> tuple[ir.Function, list[int], trees.Getter]:
    """Gives a call's program, with its variant's `outputs` and `assemble`."""
    writes = recording.writes()
    returned = trees.flatten(recording.returned)
    leaves = {id(array): index for index, array in recording.arrays.items()}
    new = {id(x): x for x in returned if isinstance(x, Array) and id(x) not in leaves}
    # A framework that has aligned the arguments does the same for what it allocates.
    alignment = max((x.alignment for x in recording.arguments.values()), default=0)
    results = [ir.Result(x.ref.read(), alignment=alignment) for x in new.values()]
    results += writes.values()
    places = {key: len(results) + index for key, index in leaves.items()}
    places |= {key: index for index, key in enumerate(new)}
    graph = recording.graph(results)
    graph.assumed = dict.fromkeys(recording.extents, ir.Bounds(min=2))
    assemble = trees.assembler(
        recording.returned, (places.get(id(x)) for x in returned)
    )
    return graph, [-1] * len(new) + list(writes), assemble


def _compile(recording: Recording, guards: list[int]) -> Variant:
    graph, outputs, assemble = _build(recording)
    function = _module.compile(ir.to_mlir(graph))[graph.name] if outputs else None
    return Variant(guards, function, list(recording.arguments), outputs, assemble)


def _find_culprits(error: Exception, recording: Recording) -> set[str]:
    """Gives the names of the extents whose values Python has asked for."""
    needed = ir.needed([vars(error).get("value", 0)])
    return {name for name, extent in recording.extents.items() if extent in needed}


class JitFunction(_native.Dispatcher):
    """A function under `opk.jit`."""

    __wrapped__: Callable[..., Any]
    __qualname__: str

    def __init__(self, function: Callable[..., Any], max_turns: int) -> None:
        positional = frozenset(
            name
            for name, parameter in inspect.signature(function).parameters.items()
            if parameter.kind is parameter.POSITIONAL_OR_KEYWORD
        )
        super().__init__(entry_name(function), positional, SCOPE, max_turns)
        functools.update_wrapper(self, function)
        # For each signature, the extents so far, with None for those that have changed.
        self._seen: dict[int, list[int | None]] = {}

    def _specialize(
        self,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        descriptions: list[Any],
        signature: int,
    ) -> Variant:
        extents = [n for x in descriptions if isinstance(x, tuple) for n in x[1]]
        before = self._seen.get(signature, extents)
        seen = [
            n if n == old else None for n, old in zip(extents, before, strict=False)
        ]
        # 0 and 1 stay static, as they decide what broadcasts. Dynamic extents that are
        # equal now are taken to stay so, and are named after the first one's position.
        given = [f"n{extents.index(n)}" for n in extents]
        names = {
            name
            for name, n, old in zip(given, extents, seen, strict=True)
            if not old and n > 1
        }
        while True:
            dimensions = [
                name if old is None and name in names else n
                for name, n, old in zip(given, extents, seen, strict=True)
            ]
            recording = Recording(self.__wrapped__)
            try:
                recording.run(
                    args, kwargs, _read_leaves(descriptions, iter(dimensions))
                )
                break
            except Exception as error:
                # Static extents give Python its numbers, and a true error its shapes.
                if not names:
                    raise
                names -= _find_culprits(error, recording) or set(names)
        guards = [n if isinstance(n, int) else ~dimensions.index(n) for n in dimensions]
        variant = _compile(recording, guards)
        self._seen[signature] = seen
        return variant

    def trace(self, *args: Any, **kwargs: Any) -> program.Program:
        """Traces without running.

        A tensor is given as its type, such as `opk.float32["rows", 8]`, or by an
        example. A host scalar is given as `int` or `float`, or by an example.
        """
        positional = len(trees.flatten(args))
        leaves: list[Leaf] = []
        pairs = zip(
            trees.flatten((args, kwargs)), self._describe(args, kwargs), strict=True
        )
        for index, (value, description) in enumerate(pairs):
            if isinstance(description, tuple):
                value = as_dtype(description[0])[description[1]]
            if isinstance(value, TensorType):
                leaves.append(Parameter(value))
            elif index < positional and (value is int or value is float):
                leaves.append(as_dtype(value))
            else:
                leaves.append(_read_leaf(index, description))
        return program.trace(self.__wrapped__, args, kwargs, leaves)

    def explain(self, *args: Any, **kwargs: Any) -> str:
        """Tells how a first call on such arguments would run, without running it."""
        descriptions = self._describe(args, kwargs)
        recording = Recording(self.__wrapped__)
        recording.run(args, kwargs, [*starmap(_read_leaf, enumerate(descriptions))])
        graph, outputs, _ = _build(recording)
        if not outputs:
            return "no launches\nworkspace: 0 bytes\n"
        values = trees.flatten((args, kwargs))
        inputs = [
            x.value.type if isinstance(x.value, ir.Tensor) else values[index]
            for index, x in recording.arguments.items()
        ]
        return _explain.explain(ir.to_mlir(graph), *inputs, in_place=True)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> str:
        return self.__qualname__

    def __repr__(self) -> str:
        return f"<opk.jit of {self.__wrapped__!r}>"


@overload
def jit(function: Callable[..., Any], /, *, max_turns: int = 0) -> JitFunction: ...
@overload
def jit(*, max_turns: int = 0) -> Callable[[Callable[..., Any]], JitFunction]: ...
def jit(function: Callable[..., Any] | None = None, /, *, max_turns: int = 0) -> Any:
    """Compiles a function of tensors into fused kernels, at its first call.

    Positional numbers are host scalars, and keyword-only arguments are static.
    `max_turns` bounds the iterations of each loop, unless it is zero.
    """
    if function is None:
        return functools.partial(jit, max_turns=max_turns)
    return JitFunction(function, max_turns)
