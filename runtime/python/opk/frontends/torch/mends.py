"""Changes to a graph where Inductor would not give eager's result.

Some ops it computes wrongly, and they run as in eager unless opk claims them.

The other faults are in writes. The graph is functional but for a `copy_` into each
input that changes, and Inductor removes its clones. After that it makes scatters and
the like work in place, without seeing all who still need the old elements. So the
clones that matter are put back.
"""

import operator
from collections import Counter, defaultdict
from collections.abc import Collection

import torch
from torch.fx import Graph, Node
from torch.utils._pytree import tree_leaves

from . import hiding, inductor, nodes
from .nodes import aten

_SCATTERS = {
    "aten.as_strided_scatter",
    "aten.diagonal_scatter",
    "aten.select_scatter",
    "aten.slice_scatter",
    "aten.index_add",
    "aten.index_copy",
    "aten.index_put",
    "aten._unsafe_index_put",
}
"""Inductor may let these overwrite their first operand."""

_Views = tuple[str, ...]
"""The views that lead from a base to a tensor."""
_Read = tuple[Node, _Views | None]
"""A base, and the view of it that is read element for element, if there is one."""


def _is_miscompiled(node: Node) -> bool:
    name = nodes.name(node)
    if node.op != "call_function" or node.target is operator.getitem:
        return False
    if name in ("aten.remainder", "aten.fmod") or (
        name == "aten.div" and node.kwargs.get("rounding_mode") == "floor"
    ):
        # It starts from a quotient that has been rounded.
        return any(x.is_floating_point() for x in nodes.tensors(node))
    if name in ("aten.argmax", "aten.argmin") or node.target in (
        aten.max.dim,
        aten.min.dim,
    ):
        # It counts over several axes in the order of memory, and its tiled loops on
        # the CPU lose the index.
        x = node.args[0].meta["val"]
        axis = node.args[1] if len(node.args) > 1 else node.kwargs.get("dim")
        return bool(x.ndim > 1 and (axis is None or x.is_cpu))
    # Its C++ code drops this rounding once more.
    return hiding.is_passing_rounding(node) and node.meta["val"].is_cpu


def _clone(node: Node, before: Node) -> Node:
    with node.graph.inserting_before(before):
        clone = node.graph.call_function(aten.clone.default, (node,))
    clone.meta["val"] = node.meta["val"].clone()
    return clone


def _is_scatter(node: Node) -> bool:
    return nodes.name(node) in _SCATTERS


def _is_foreach(node: Node) -> bool:
    return nodes.is_foreach(node) and not nodes.name(node).endswith(("_norm", "_max"))


def _list_targets(node: Node) -> list[Node]:
    """Gives the operands that Inductor may let a node overwrite.

    The node's last results are their new values.
    """
    if node.target is torch.ops.higher_order.auto_functionalized_v2:
        return list(node.kwargs["_all_bases"])
    if node.op != "call_function" or node.target is operator.getitem:
        return []
    if _is_foreach(node) and isinstance(node.args[0], list | tuple):
        return list(node.args[0])
    return [node.args[0]] if _is_scatter(node) else []


def _find_target(result: Node) -> Node | None:
    """Gives the operand whose memory a result may take."""
    node = nodes.producer(result)
    targets = _list_targets(node)
    if node is result or not targets:
        return targets[0] if _is_scatter(node) else None
    number = result.args[1] - (len(node.meta["val"]) - len(targets))
    return targets[number] if number >= 0 else None


def _spare(node: Node, spared: Collection[Node]) -> None:
    """Makes a node work on clones of some of its targets."""
    targets = [_clone(x, node) if x in spared else x for x in _list_targets(node)]
    if "_all_bases" in node.kwargs:
        node.update_kwarg("_all_bases", targets)
    else:
        node.update_arg(0, targets[0] if _is_scatter(node) else targets)


def _list_writes(graph: Graph) -> list[Node]:
    return list(graph.find_nodes(op="call_function", target=aten.copy_.default))


def _save_overwritten_sources(graph: Graph) -> None:
    """In `b.mul_(2); a.copy_(old_b)`, the input `b` stands for its old elements."""
    writes: dict[Node, Node] = {}
    for write in _list_writes(graph):
        target, source = write.args[:2]
        if earlier := writes.get(nodes.base(source)):
            write.update_arg(1, _clone(source, earlier))
        writes.setdefault(nodes.base(target), write)


def _store_new_values(graph: Graph) -> None:
    """After `y += z`, a kernel that computed the sum again would add to the new y."""
    for write in _list_writes(graph):
        source = write.args[1]
        if len(source.users) > 1 and inductor.fuses(source) and not _is_foreach(source):
            inductor.store(source)


def _is_read_elsewhere(node: Node, is_moved: bool = False) -> bool:
    """Whether a kernel of Inductor's may read an element at another's position."""
    for user in node.users:
        if nodes.is_view(user) or user.target is aten.clone.default:
            if _is_read_elsewhere(user, is_moved or nodes.is_view(user)):
                return True
        elif inductor.fuses(user):
            is_aligned = nodes.is_elementwise(user) or _is_foreach(user)
            if is_moved or not (is_aligned or nodes.mutates(user)):
                return True
    return False


def _keep_writes_apart(graph: Graph) -> None:
    """Inductor may fuse a write with a kernel that still needs other old elements."""
    for write in _list_writes(graph):
        if _is_read_elsewhere(write.args[0]):
            inductor.keep_unfused(write)


def _spare_inputs(graph: Graph) -> None:
    """An op may work in an input only if that input alone keeps its result."""
    sources = {write.args[0]: write.args[1] for write in _list_writes(graph)}
    kept = [*graph.output_node().all_input_nodes, *sources.values()]
    keepers = Counter(map(nodes.base, kept))
    safe = set()
    for target, source in sources.items():
        chain = [nodes.base(source)]
        while earlier := _find_target(chain[-1]):
            chain.append(nodes.base(earlier))
        if chain.pop() is target and sum(keepers[x] for x in chain) == 1:
            safe.update(chain)
    for result in list(graph.nodes):
        target, node = _find_target(result), nodes.producer(result)
        # A foreach op works in place only if its own result is written back.
        if (
            target in sources
            and result not in safe
            and (sources[target] is result or not _is_foreach(node))
        ):
            _spare(node, [target])


def _list_views(node: Node) -> _Views:
    if not nodes.is_view(node):
        return ()
    return (*_list_views(node.args[0]), f"{nodes.name(node)}{node.args[1:]}")


def _list_operands(node: Node, position: int) -> list[Node]:
    """Gives what a foreach op reads for one of its results."""
    own = [x[position] if isinstance(x, list | tuple) else x for x in node.args]
    return [x for x in own if isinstance(x, Node)]


class _Overlaps:
    """Keeps an op in place from reading elements that it has already written.

    Inductor may compute an operand in the op's own kernel. So `x[1:] = x.flip(0)[1:]`
    is at risk, while `x[1:] += 1` reads each element where it writes it.
    """

    def __init__(self, graph: Graph) -> None:
        self._bases = {nodes.base(x) for y in graph.nodes for x in _list_targets(y)}
        self._reads: defaultdict[Node, set[_Read]] = defaultdict(set)

    def visit(self, node: Node) -> None:
        if _is_scatter(node):
            self._mend_scatter(node)
        elif _list_targets(node):
            (self._mend_foreach if _is_foreach(node) else self._mend_own_op)(node)
        elif node.op == "call_function":
            self._reads[node] = self._find_reads(node)
        if (base := nodes.base(node)) in self._bases:
            self._reads[node] = {x for x in self._reads[node] if x[0] is not base}
            self._reads[node].add((base, _list_views(node)))

    def _find_reads(self, node: Node) -> set[_Read]:
        producer = nodes.producer(node)
        operands, is_aligned = node.all_input_nodes, nodes.is_elementwise(node)
        if _is_foreach(node) and node is not producer:
            operands, is_aligned = _list_operands(producer, node.args[1]), True
        elif torch.Tag.reduction in getattr(producer.target, "tags", ()) or not (
            nodes.is_view(node) or inductor.fuses(node)
        ):
            return set()
        reads = {read for x in operands for read in self._reads[x]}
        return reads if is_aligned else {(base, None) for base, _ in reads}

    def _mend_scatter(self, node: Node) -> None:
        target = node.args[0]
        view = nodes.name(node).removesuffix("_scatter")
        base, window = (
            nodes.base(target),
            (*_list_views(target), f"{view}{node.args[2:]}"),
        )
        self._reads[node] = set(self._reads[target])
        for x in node.all_input_nodes:
            if x is target:
                if target in tree_leaves(node.args[1:]):
                    _spare(node, [target])
            elif any(y is base and views != window for y, views in self._reads[x]):
                # A part is cheaper to clone than the whole.
                node.replace_input_with(x, clone := _clone(x, node))
                inductor.run_eagerly(clone)
            else:
                self._reads[node] |= {
                    (y, None) for y, _ in self._reads[x] if y is not base
                }

    def _mend_foreach(self, node: Node) -> None:
        targets = _list_targets(node)
        misread = {
            base
            for position, target in enumerate(targets)
            for x in _list_operands(node, position)
            for base, views in self._reads[x]
            if base is not target or views != ()
        }
        _spare(node, misread)

    def _mend_own_op(self, node: Node) -> None:
        """Its operands are all in memory, so only a view can overlap."""
        leaves = tree_leaves(node.kwargs)
        uses = Counter(nodes.base(x) for x in leaves if isinstance(x, Node))
        _spare(node, [x for x in _list_targets(node) if uses[nodes.base(x)] > 1])


def mend(graph: Graph) -> None:
    _spare_inputs(graph)
    _save_overwritten_sources(graph)
    _store_new_values(graph)
    _keep_writes_apart(graph)
    overlaps = _Overlaps(graph)
    for node in list(graph.nodes):
        overlaps.visit(node)
    inductor.tidy(graph)
    for node in filter(_is_miscompiled, graph.nodes):
        inductor.run_eagerly(node)
