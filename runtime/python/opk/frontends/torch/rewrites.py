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


# The most arguments and results of a program.
_MOST_TENSORS = 4096
_OF_OPTIMIZERS = {
    *("abs", "add", "addcdiv", "addcmul", "clamp_max", "clamp_min", "copy", "div"),
    *("lerp", "maximum", "minimum", "mul", "neg", "norm", "pow", "reciprocal"),
    *("rsqrt", "sign", "sqrt", "sub", "zero"),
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


def _add_node(before: Node, op: Any, *arguments: Any, **keywords: Any) -> Node:
    with before.graph.inserting_before(before):
        node = before.graph.call_function(op, arguments, keywords)
    value = op(*torch.fx.map_arg(arguments, nodes.value), **keywords)
    node.meta.update(before.meta, val=value)
    return node


def _is_product(node: Node) -> bool:
    return nodes.name(node) in ("aten.mm", "aten.addmm")


def _pads_for_products(node: Node) -> bool:
    """Whether it is a matrix that Inductor has padded to align a product's rows."""
    widths = node.args[1]
    return (
        node.meta["val"].ndim == 2
        and node.args[2:] in ((), (0,))
        and not node.kwargs
        and len(widths) == 4
        and all(isinstance(n, int) and n >= 0 for n in widths)
        and widths[0] == widths[2] == 0
        and all(map(_is_product, node.users))
    )


def share_paddings(graph: Graph) -> None:
    """Pads each matrix once, as it lies in memory, for all who read it.

    Inductor pads the operands of only some products, and after their transposes. A
    matrix such as the gradient of a loss would then be stored once for each reader.
    """
    shared: dict[tuple[Node, int, int], Node] = {}
    for node in filter(_pads_for_products, _find(graph, aten.constant_pad_nd)):
        x, is_turned = node.args[0], False
        _, right, _, below = node.args[1]
        while _is_transpose(x):
            x, right, below, is_turned = x.args[0], below, right, not is_turned
        if not x.meta["val"].is_contiguous() or _may_change(x):
            continue
        if (key := (x, right, below)) not in shared:
            widths = [0, right, 0, below]
            shared[key] = _add_node(
                min(x.users), aten.constant_pad_nd.default, x, widths
            )
        padded = shared[key]
        if is_turned:
            padded = _add_node(node, aten.permute.default, padded, [1, 0])
        node.replace_all_uses_with(padded)
        graph.erase_node(node)
    for (x, right, below), padded in shared.items():
        if below == 0 and right and nodes.base(x).op != "placeholder":
            _read_padded(x, padded, right)


def _is_transpose(node: Node) -> bool:
    return node.target is aten.permute.default and list(node.args[1]) == [1, 0]


def _may_change(x: Node) -> bool:
    return any(map(nodes.mutates, nodes.base(x).users))


def _read_padded(x: Node, padded: Node, right: int) -> None:
    """Lets products and column sums read the padded matrix, so that x is not stored."""

    def crop(value: Node, before: Node) -> Node:
        return _add_node(before, aten.slice.Tensor, value, -1, 0, -right)

    for user in [user for user in x.users if padded < user]:
        if _is_product(user):
            user.replace_input_with(x, crop(padded, user))
        elif _is_transpose(user) and all(map(_is_product, user.users)):
            turned = _add_node(user, user.target, crop(padded, user), [1, 0])
            user.replace_all_uses_with(turned)
        elif user.target is aten.sum.dim_IntList and user.args[1] == [0]:
            sums = _add_node(user, user.target, padded, *user.args[1:], **user.kwargs)
            user.replace_all_uses_with(crop(sums, user))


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


def _find_namesake(node: Node) -> Callable[..., Any] | None:
    """Gives what a `_foreach` op does at each position, if it can be written out."""
    name = nodes.name(node).removeprefix("aten._foreach_")
    # These overloads take their numbers from a tensor of the CPU.
    reads_host = node.target in (
        aten._foreach_addcdiv.Tensor,
        aten._foreach_addcmul.Tensor,
    )
    if reads_host or nodes.mutates(node):
        return None
    return _UNLIKE_NAMESAKE.get(name) or getattr(aten, name, None)


def _is_of_optimizers(node: Node) -> bool:
    """Whether opk is sure to take all that a `_foreach` op is written out as."""
    values = [x for each in (node, *node.all_input_nodes) for x in nodes.tensors(each)]
    return (
        nodes.name(node).removeprefix("aten._foreach_") in _OF_OPTIMIZERS
        and _find_namesake(node) is not None
        and all(x.is_floating_point() and x.element_size() > 1 for x in values)
    )


def is_of_list(node: Node) -> bool:
    """Whether `expand_lists` made it, for one tensor of a `_foreach` op."""
    return "opk_of_list" in node.meta


def expand_lists(
    graph: Graph, is_wanted: Callable[[Node], bool], all_or_none: bool
) -> None:
    """Writes each wanted `_foreach` op as one op for each of its tensors."""
    producers = dict.fromkeys(map(nodes.producer, graph.nodes))
    wanted = [node for node in producers if nodes.is_foreach(node) and is_wanted(node)]
    # One region may read and write every input.
    ends = 2 * len(graph.find_nodes(op="placeholder"))
    ends += len(graph.output_node().all_input_nodes)
    is_sure = ends <= _MOST_TENSORS and all(map(_is_of_optimizers, wanted))
    if not wanted or (all_or_none and not is_sure):
        return
    old = set(graph.nodes)
    for node in wanted:
        if op := _find_namesake(node):
            inductor.replace(node, functools.partial(_apply_to_each, op))
    for node in set(graph.nodes) - old:
        node.meta["opk_of_list"] = True
