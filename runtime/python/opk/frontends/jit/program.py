"""Programs that are traced ahead of time."""

from collections.abc import Callable
from typing import Any

from opk import _module, ir

from . import trees
from .recording import Leaf, Recording
from .values import Array


class Program:
    """A traced function. It prints as MLIR.

    Its entry point takes the tensors and host scalars in order. It gives the returned
    tensors, and then each other argument that was assigned to.
    """

    def __init__(self, function: ir.Function) -> None:
        self._function = function

    def __str__(self) -> str:
        return ir.to_mlir(self._function, locations="data_errors")

    def compile(self, **options: Any) -> _module.Module:
        """Takes the options of `opk.compile`, such as `arch`."""
        return _module.compile(ir.to_mlir(self._function), **options)


def _graph(recording: Recording) -> ir.Function:
    writes = recording.writes()
    leaves = {id(recording.arrays[index]): index for index in writes}
    results = []
    for x in trees.flatten(recording.returned):
        if isinstance(x, Array):
            written = writes.pop(leaves.get(id(x), -1), None)
            results.append(written or ir.Result(x.ref.read()))
    return recording.graph([*results, *writes.values()])


def trace(
    function: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    leaves: list[Leaf],
) -> Program:
    recording = Recording(function)
    recording.run(args, kwargs, leaves)
    return Program(_graph(recording))
