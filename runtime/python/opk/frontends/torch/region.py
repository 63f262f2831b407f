"""Some nodes of a graph, copied out so that they can become one call."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import torch
from torch.fx import Graph, Node

from . import aten, nodes


def is_number(node: Node, reader: Node) -> bool:
    """Whether an op on a GPU takes a tensor of the CPU, as a Python float becomes."""
    value = node.meta.get("val")
    return any(x.is_cuda for x in nodes.tensors(reader)) and (
        isinstance(value, torch.Tensor) and value.is_cpu and value.ndim == 0
    )


def _add_arithmetic(members: Sequence[Node]) -> tuple[list[Node], set[Node]]:
    """Adds the nodes that compute the members' numbers, and also gives all numbers."""
    added: list[Node] = []
    numbers: set[Node] = set()

    def visit(node: Node, reader: Node) -> None:
        operands = nodes.operands(node)
        numbers.add(node)
        if (
            aten.has_rule(node.target)
            and not (nodes.mutates(node) or nodes.is_random(node))
            and all(is_number(x, reader) for x in operands)
        ):
            for x in operands:
                if x not in numbers:
                    visit(x, reader)
            added.append(node)

    for member in members:
        for x in member.all_input_nodes:
            if is_number(x, member) and x not in numbers and x not in members:
                visit(x, member)
    return [*added, *members], numbers


def _take_offsets(body: Graph) -> None:
    """Gives a pool's gradient the offsets that Inductor would turn into indices."""
    for node in body.nodes:
        if not re.fullmatch(
            r"aten.max_pool\dd_with_indices_backward", nodes.name(node)
        ):
            continue
        _, x, size, stride, padding, dilation, _, indices = node.args
        extents = list(nodes.value(x).shape[-len(size) :])
        if nodes.name(indices) == "prims._low_memory_max_pool_offsets_to_indices" and (
            str(indices.args[1:]) == str((size, extents, stride, padding, dilation))
        ):
            node.update_arg(7, indices.args[0])


class Region:
    """`inputs` and `results` are nodes of the whole graph, and `body` a graph apart.

    The body has a placeholder for each input, and holds sizes as symbolic numbers. A
    result that is a `copy_` overwrites the input which that names.
    """

    def __init__(self, members: Sequence[Node], results: Collection[Node]) -> None:
        members, numbers = _add_arithmetic(members)
        self.members, self.results = members, list(results)
        self.inputs: list[Node] = []
        self.body = Graph()
        copies: dict[Node, Any] = {}
        inside = set(members)
        for operand in (x for node in members for x in node.all_input_nodes):
            if operand in inside or operand in copies:
                continue
            if nodes.tensors(operand):
                self.inputs.append(operand)
                copies[operand] = self.body.placeholder(operand.name)
                copies[operand].meta["val"] = operand.meta["val"]
            else:
                copies[operand] = operand.meta.get("val")
        for node in members:
            copies[node] = self.body.node_copy(node, copies.__getitem__)
        self.body.output([copies[node] for node in results])
        _take_offsets(self.body)
        self.overwritten = {
            number: self.inputs.index(node.args[0])
            for number, node in enumerate(results)
            if nodes.mutates(node)
        }
        """For each result in place, the number of its input."""
        self.host_inputs = {i for i, x in enumerate(self.inputs) if x in numbers}
        """The numbers of the inputs that are passed as host scalars."""

    @property
    def input_values(self) -> list[Any]:
        return [node.meta["val"] for node in self.body.find_nodes(op="placeholder")]

    @property
    def result_values(self) -> list[Any]:
        return [node.meta["val"] for node in self.body.output_node().args[0]]
