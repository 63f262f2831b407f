"""Replaces by calls of opk all the nodes of a graph that it should run."""

import operator
from collections import Counter

import torch
from torch.fx import Graph, Node

from opk import CompileError, ir
from opk._report import Report

from . import aten, costs, inductor, mends, nodes, rewrites, seeds
from .calls import plan_call
from .options import Options
from .partition import Part, Partition
from .region import Region, is_number

_FOLLOWS = "it only serves ops that are left"


def _find_wrong_device(node: Node, options: Options) -> str | None:
    operands = nodes.operands(node)
    # A CUDA graph would keep the value that a host scalar had when it was recorded.
    if not inductor.records_cuda_graphs():
        operands = [x for x in operands if not is_number(x, node)]
    devices = {x.device for each in (node, *operands) for x in nodes.tensors(each)}
    if len(devices) != 1:
        return "its tensors are on several devices"
    # A CPU scalar that a GPU op reads is computed in that op's region, not emulated.
    emulates = options.emulate and not any(is_number(node, x) for x in node.users)
    if (device := devices.pop()).type not in ("cuda", "cpu" if emulates else ""):
        return f"its tensors are on the device {device.type!r}"
    return None


def _find_obstacle(node: Node, options: Options) -> str | None:
    """Gives the reason why opk cannot run a node, if there is one."""
    if nodes.is_foreach(node) and not options.claims_all:
        return "opk cannot take all the lists of this graph"
    if not aten.has_rule(node.target):
        return "opk lacks this op"
    if reason := _find_wrong_device(node, options):
        return reason
    if seeds.is_drawn_twice(node) and not options.claims_all:
        return "the backward graph may draw its numbers again"
    values = [x for each in (node, *node.all_input_nodes) for x in nodes.tensors(each)]
    if any(x.layout != torch.strided or x.is_neg() for x in values):
        return "a tensor is sparse, or lazily negated"
    picks = [user for user in node.users if user.target is operator.getitem]
    region = Region([node, *picks], [])
    read = (x for member in region.members for x in member.all_input_nodes)
    if any(map(inductor.depends_on_data, (node, *read))):
        return "data decides a size"
    try:
        plan_call(region, inductor.hint)
    except ir.GraphError as error:
        return str(error)
    return None


def _find_obstacles(graph: Graph, options: Options) -> dict[Node, str | None]:
    obstacles: dict[Node, str | None] = {}
    for node in graph.nodes:
        if node.op == "call_function" and nodes.tensors(node):
            obstacles[node] = (
                obstacles.get(node.args[0], _FOLLOWS)
                if node.target is operator.getitem
                else _find_obstacle(node, options)
            )
    return obstacles


def _insert_call(graph: Graph, part: Part, replacements: dict[Node, Node]) -> None:
    region = part.region
    inputs = [replacements.get(node, node) for node in region.inputs]
    with graph.inserting_before(part.before):
        call = inductor.make_call(graph, region, inputs)
        call.meta["val"] = region.result_values
        for number, node in enumerate(region.results):
            replacements[node] = graph.call_function(operator.getitem, (call, number))
            replacements[node].meta["val"] = node.meta["val"]
    for source, write in part.stand_ins.items():
        replacements[source] = replacements[write]
    for node in (*region.results, *part.stand_ins):
        if nodes.mutates(node):
            # It stays, to keep the call alive. Inductor sees that it copies nothing.
            node.args = (node.args[0], replacements[node])
        else:
            node.replace_all_uses_with(replacements[node])


def _choose_parts(
    graph: Graph, obstacles: dict[Node, str | None], options: Options
) -> list[Part]:
    """Adds to `obstacles` the nodes that Inductor would run faster."""
    judge = costs.Judge(inductor.hint)
    # What is left to Inductor may make its neighbours lose too.
    while True:
        possible = {node for node, reason in obstacles.items() if reason is None}
        partition = Partition(graph, possible, inductor.fuses)
        parts = partition.list_parts()
        # Inductor would take a launch for each tensor of a list that is written out.
        judged = [x for x in parts if not any(map(rewrites.is_of_list, x.own))]
        if options.claims_all or not (losses := judge.find_losses(judged)):
            return partition.batch(parts)
        for part, reason in losses:
            obstacles.update(dict.fromkeys(part.own, reason))


def _prepare(graph: Graph, options: Options) -> None:
    def is_ours(node: Node) -> bool:
        return not _find_wrong_device(node, options)

    rewrites.expand_lists(graph, is_ours, all_or_none=not options.claims_all)
    rewrites.find_reshapes(graph)
    rewrites.share_paddings(graph)
    mends.mend(graph)
    # Inductor's online softmax leaves a dead `exp`.
    graph.eliminate_dead_code()
    rewrites.split_off_biases(graph)


def _list_computed(graph: Graph) -> list[Node]:
    """Gives the nodes that do work, but for those that stay only for their sizes."""
    read: set[Node] = set()
    for node in reversed(graph.nodes):
        if node in read or node.op == "output" or node.is_impure():
            if not nodes.name(node).startswith("aten.sym_"):
                read.update(node.all_input_nodes)
            read.add(node)
    return [node for node in graph.nodes if node in read and nodes.does_work(node)]


def claim(graph: Graph, options: Options) -> None:
    _prepare(graph, options)
    replacements: dict[Node, Node] = {}
    with seeds.lent_to_multinomials(graph):
        seeds.hoist(graph)
        obstacles = _find_obstacles(graph, options)
        parts = _choose_parts(graph, obstacles, options)
        members = {node for part in parts for node in part.region.members}
        claimed = Counter(map(nodes.name, filter(nodes.does_work, members)))
        for part in parts:
            _insert_call(graph, part, replacements)
    inductor.tidy(graph)

    report = Report(len(parts), claimed)
    for node in _list_computed(graph):
        if inductor.calls_graphs(node):
            continue
        if node in obstacles and node not in replacements:
            reason = "it cannot be written early" if nodes.mutates(node) else _FOLLOWS
            report.left[nodes.name(node), obstacles[node] or reason] += 1
    if options.strict and report.left:
        raise CompileError(f"these ops are left to Inductor:{report.describe_left()}")
    inductor.announce(graph, report, options)
