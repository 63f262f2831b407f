"""Restates some nodes in terms that opk has rules for, or fuses better."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from . import inductor, nodes
from .nodes import aten

# What a `_foreach` op does at each position, if not the ATen op of the same name.
_UNLIKE_NAMESAKE: dict[str, Callable[..., Any]] = {
    "add": lambda x, y, alpha=1: torch.add(x, y, alpha=alpha),
    "addcdiv": lambda x, y, z, value=1: torch.addcdiv(x, y, z, value=value),
    "addcmul": lambda x, y, z, value=1: torch.addcmul(x, y, z, value=value),
    "maximum": torch.clamp_min,
    "minimum": torch.clamp_max,
    "norm": lambda x, ord=2, dtype=None: torch.linalg.vector_norm(x, ord, dtype=dtype),
    "zero": torch.zeros_like,
}


def _find(graph: Graph, op: Any) -> list[Node]:
    return list(graph.find_nodes(op="call_function", target=op.default))


def split_off_biases(graph: Graph) -> None:
    """On a GPU a convolution's bias is added apart, so it can join the next region."""
    for node in _find(graph, aten.convolution):
        bias, result = node.args[2], node.meta["val"]
        if bias is None or not result.is_cuda:
            continue
        shape = [-1, *[1] * (result.ndim - 2)]
        with graph.inserting_before(node.next):
            column = graph.call_function(aten.reshape.default, (bias, shape))
            total = graph.call_function(aten.add.Tensor, (node, column))
        node.replace_all_uses_with(total, lambda user: user is not total)  # noqa: B023
        node.update_arg(2, None)
        column.meta.update(node.meta, val=bias.meta["val"].reshape(shape))
        total.meta.update(node.meta)


def _is_reshape(x: Node, size: Any, stride: Any, offset: Any = None) -> bool:
    """Whether `as_strided` shows all of a contiguous tensor, in the same order."""
    value = x.meta["val"]
    size, stride, offset = torch.fx.map_arg((size, stride, offset), nodes.value)

    def count_if_dense(size: Sequence[Any], stride: Sequence[Any]) -> Any:
        count = 1
        for n, step in zip(size[::-1], stride[::-1], strict=True):
            if not (statically_known_true(n == 1) or _are_equal(step, count)):
                return None
            count *= n
        return count

    counts = count_if_dense(value.shape, value.stride()), count_if_dense(size, stride)
    return (
        all(n is not None for n in counts)
        and _are_equal(*counts)
        and (offset is None or _are_equal(offset, value.storage_offset()))
    )


def _are_equal(x: Any, y: Any) -> bool:
    return bool(statically_known_true(x == y))


def find_reshapes(graph: Graph) -> None:
    """Group norm and adaptive pooling spell reshapes as `as_strided`."""
    for node in _find(graph, aten.as_strided):
        if not node.kwargs and _is_reshape(*node.args):
            node.target, node.args = aten.reshape.default, node.args[:2]
    for node in _find(graph, aten.as_strided_scatter):
        x, source, *window = node.args
        is_alike = x.meta["val"].dtype == source.meta["val"].dtype
        is_flat = x.meta["val"].ndim == 1
        if is_alike and is_flat and not node.kwargs and _is_reshape(x, *window):
            with graph.inserting_before(node):
                flat = graph.call_function(aten.reshape.default, (source, [-1]))
            flat.meta.update(node.meta)
            node.target, node.args = aten.clone.default, (flat,)


def _apply_to_each(op: Any, *arguments: Any, **keywords: Any) -> list[Any]:
    count = next(len(x) for x in arguments if isinstance(x, list | tuple))
    columns = [x if isinstance(x, list | tuple) else [x] * count for x in arguments]
    # Inductor would take a list of one for a single tensor.
    return [*(op(*row, **keywords) for row in zip(*columns, strict=True)), None]


def expand_lists(graph: Graph, is_wanted: Callable[[Node], bool]) -> None:
    """Writes each wanted `_foreach` op as one op for each of its tensors."""
    producers = dict.fromkeys(map(nodes.producer, graph.nodes))
    for node in list(filter(nodes.is_foreach, producers)):
        name = nodes.name(node).removeprefix("aten._foreach_")
        op = _UNLIKE_NAMESAKE.get(name) or getattr(aten, name, None)
        # These overloads take their numbers from a tensor of the CPU.
        reads_host = node.target in (
            aten._foreach_addcdiv.Tensor,
            aten._foreach_addcmul.Tensor,
        )
        if op and is_wanted(node) and not (reads_host or nodes.mutates(node)):
            inductor.replace(node, functools.partial(_apply_to_each, op))
