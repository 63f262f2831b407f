"""Facts about the nodes of an FX graph."""

import math
import operator
import re
from pathlib import Path
from typing import Any

import torch
from torch.fx import Node
from torch.utils._pytree import tree_leaves

from opk import ir

aten, prims = torch.ops.aten, torch.ops.prims

_LIBRARY_OP = re.compile(
    r"(^|[._])((add|badd)?b?mm(_plus_mm)?|(add)?mv|v?dot|linear|attention"
    r"|convolution|conv\dd|conv_transpose\dd)($|_)"
)
_SCATTER = re.compile(
    r"aten\.(scatter(_add|_reduce)?|index_(add|copy|reduce)|.*index_put(_accumulate)?)"
)
_FRAME = re.compile(r'File "(.*)", line (\d+)')
_TORCH = f"{Path(torch.__file__).parent}/"


def tensors(node: Node, key: str = "val") -> list[torch.Tensor]:
    """Gives the fake tensors that describe a node's results."""
    value = node.meta.get(key)
    leaves = [value] if isinstance(value, torch.Tensor) else tree_leaves(value)
    return [x for x in leaves if isinstance(x, torch.Tensor)]


def value(node: Node) -> Any:
    return node.meta["val"]


def operands(node: Node) -> list[Node]:
    """Gives the nodes whose tensors a node takes."""
    return [operand for operand in node.all_input_nodes if tensors(operand)]


def hint(n: Any) -> int:
    """Gives a size's value in the first call. Unlike `int`, this adds no guard."""
    return n if isinstance(n, int) else int(n.node.hint or 1)


def count_bytes(node: Node) -> int:
    return sum(math.prod(map(hint, x.shape)) * x.element_size() for x in tensors(node))


def producer(node: Node) -> Node:
    """Gives the node with several results that `node` picks from, or else `node`."""
    return node.args[0] if node.target is operator.getitem else node


def name(node: Node) -> str:
    target = producer(node).target
    if packet := getattr(target, "overloadpacket", None):
        return str(packet)
    return str(getattr(target, "__name__", target))


def is_view(node: Node) -> bool:
    target = producer(node).target
    return target is aten._unsafe_view.default or getattr(target, "is_view", False)


def base(node: Node) -> Node:
    """Gives the node whose memory a chain of views shows."""
    while is_view(node):
        node = node.args[0]
    return node


def is_elementwise(node: Node) -> bool:
    """Whether an element of its result needs at most one of each operand."""
    return (
        torch.Tag.pointwise in getattr(node.target, "tags", ())
        or node.target in (prims.convert_element_type.default, aten.gelu.default)
        or not operands(node)
    )


def reduces(node: Node) -> bool:
    is_tagged = torch.Tag.reduction in getattr(node.target, "tags", ())
    return is_tagged or "layer_norm" in name(node)


def is_slow(node: Node) -> bool:
    """Whether it is an elementwise function that takes dozens of instructions."""
    return name(node) in ("aten.cos", "aten.sin", "aten.tan")


def mutates(node: Node) -> bool:
    schema = getattr(node.target, "_schema", None)
    return schema.is_mutable if schema else "mutation" in name(node)


def scatters(node: Node) -> bool:
    """Whether it gives its first operand, with new elements at some indices."""
    return bool(_SCATTER.fullmatch(name(node)))


def is_foreach(node: Node) -> bool:
    return name(node).startswith("aten._foreach_")


def draws_seeds(node: Node) -> bool:
    return name(node) == "prims.inductor_seeds"


def picks_seed(node: Node) -> bool:
    return name(node) == "prims.inductor_lookup_seed"


def is_random(node: Node) -> bool:
    """Whether it makes numbers of a seed."""
    return name(node) in ("prims.inductor_random", "prims.inductor_randint")


def is_library_op(node: Node) -> bool:
    """Whether it stays PyTorch's: a product, attention, a convolution, or the seeds."""
    return bool(_LIBRARY_OP.search(name(node))) or draws_seeds(node)


def does_work(node: Node) -> bool:
    """Whether it takes a kernel, or a part of one, that is not a library op's."""
    return (
        node.op == "call_function"
        and node.target is not operator.getitem
        and bool(tensors(node))
        and not (is_view(node) or is_library_op(node))
        and not name(node).startswith("aten.empty")
    )


def locate(node: Node) -> ir.Location | None:
    """Gives the innermost line of the node's stack trace that is not PyTorch's own."""
    frames = _FRAME.findall(node.meta.get("stack_trace") or "")
    own = [frame for frame in frames if not frame[0].startswith(_TORCH)] or frames
    return ir.Location(own[-1][0], int(own[-1][1])) if own else None
