"""Decides whether opk would run a region at least as fast as Inductor.

Both are bound by memory. The compiler counts what opk's kernels move. Inductor is taken
to move each input and result once, to make one more pass for sums over columns, and to
move nothing where the region's edge cuts through a kernel that it would have fused.
Sorts and scatters cost each side what the constants below say.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import sympy
import torch
from torch.fx import Graph, Node

from opk import _compiler, ir

from . import nodes
from .calls import plan_call
from .layouts import Expr, Hint
from .nodes import aten
from .partition import Part
from .region import Region

# What memory moves in the time that one more launch adds. One of opk's starts before
# the last has ended.
_LAUNCH_BYTES, _DEPENDENT_LAUNCH_BYTES = 3_000_000, 2_000_000
# How much further from the memory's limit Inductor's kernels are, on the whole.
_INDUCTOR_FACTOR = 1.1
# What memory moves while opk sorts a scatter's indices: at the least, and for each.
_SORT_BYTES, _INDEX_BYTES = 8_000_000, 150
# How much longer than opk PyTorch takes to sort, select or sample, at the least.
_ORDERING_FACTOR = 2
# Inductor loops over a row, which it then reads again for the results. The cache no
# longer has one of more elements than this.
_LONGEST_CACHED_ROW = 1 << 15
# Inductor's gradient of a max pool is bound by its arithmetic on indices. That adds
# the time of at least so many passes over its result.
_POOL_GRADIENT_PASSES = 4

_LOOKUPS = (
    aten.embedding.default,
    aten.gather.default,
    aten.index.Tensor,
    aten.index_select.default,
)
_NORM_GRADIENT = aten.native_layer_norm_backward.default
_NORMS = (aten.native_layer_norm.default, _NORM_GRADIENT)
_EMBEDDING_GRADIENT = aten.embedding_dense_backward.default
_ORDERINGS = ("aten.kthvalue", "aten.multinomial", "aten.sort", "aten.topk")
_UPDATES = (aten.slice_scatter.default, aten.select_scatter.default)


def _takes_a_shape(node: Node) -> bool:
    """Whether it is a gradient that reads only the shape of the forward op's input."""
    return bool(re.search(r"(pool|pad)\dd.*_backward", nodes.name(node)))


def _count_read_bytes(node: Node) -> int:
    """Counts the part of a tensor that the rest of its region needs."""
    whole = nodes.count_bytes(node)

    def count(user: Node) -> int:
        if nodes.is_view(user):
            return _count_read_bytes(user)
        if user.args[0] is not node:
            is_shape = _takes_a_shape(user) and user.args[1] is node
            return 0 if is_shape else whole
        if user.target in _LOOKUPS:
            return nodes.count_bytes(user)
        return 0 if nodes.mutates(user) or nodes.scatters(user) else whole

    return min(whole, sum(map(count, node.users)))


def _is_in_place(node: Node) -> bool:
    """Whether it is a scatter that Inductor may let write into the region's input."""
    node = nodes.base(node.args[1] if nodes.mutates(node) else node)
    if not nodes.scatters(node):
        return False
    target = nodes.base(node.args[0])
    return target.op == "placeholder" or _is_in_place(target)


def _count_least_bytes(region: Region) -> int:
    reads = sum(map(_count_read_bytes, region.body.find_nodes(op="placeholder")))
    results = region.body.output_node().args[0]
    return reads + sum(nodes.count_bytes(x) for x in results if not _is_in_place(x))


def _count_elements(node: Node) -> int:
    return nodes.hint(node.meta["val"].numel())


def _count_totals(reduction: Node) -> int:
    """Counts the elements of its last result, which a norm has for each row too."""
    value = reduction.meta["val"]
    if reduction.target is _NORM_GRADIENT:
        return _count_elements(reduction.args[3])
    return nodes.hint((value[-1] if isinstance(value, Sequence) else value).numel())


def _reduces_rows(node: Node) -> bool | None:
    """Whether it reduces the innermost axes in memory. None if it is no reduction."""
    if node.target in _NORMS:
        return True
    if torch.Tag.reduction not in getattr(node.target, "tags", ()):
        return None
    x, axes = node.args[0].meta["val"], node.args[1] if node.args[1:] else None
    steps = {i: nodes.hint(n) for i, n in enumerate(x.stride()) if n != 0}
    moving = [axis for axis in steps if nodes.hint(x.shape[axis]) > 1]
    if not moving or axes in (None, []):
        return True
    axes = [axes] if isinstance(axes, int) else axes
    reduced = {axis % x.ndim for axis in axes}.intersection(moving)
    return reduced == {*sorted(moving, key=steps.__getitem__)[: len(reduced)]}


def _estimate_orderings(region: Region) -> int:
    """The compiler does not count the kernels that sort, select or sample."""
    return sum(
        nodes.count_bytes(node.args[0]) + nodes.count_bytes(node) + _LAUNCH_BYTES
        for node in region.members
        if nodes.name(node) in _ORDERINGS and nodes.producer(node) is node
    )


def _estimate_opk(
    region: Region, launches: Sequence[int], sorted_indices: int
) -> float:
    uncounted = _estimate_orderings(region)
    if sorted_indices:
        uncounted += _SORT_BYTES + sorted_indices * _INDEX_BYTES
    return sum(launches) + len(launches) * _DEPENDENT_LAUNCH_BYTES + uncounted


def _estimate_atomics(node: Node) -> int:
    """Gives what Inductor's scatter adds to the least that its region must move.

    It stores the target, updates that in a second launch, and reads it in a third.
    """
    whole = nodes.count_bytes(node)
    if node.target is _EMBEDDING_GRADIENT:
        updates = nodes.count_bytes(node.args[0])
        if node.meta["val"].element_size() == 2:
            # It sums in f32, and converts the sums.
            return 4 * (updates + whole) + 2 * _LAUNCH_BYTES
        return 2 * updates + _LAUNCH_BYTES
    if not nodes.scatters(node):
        return 0
    updates = nodes.count_bytes(nodes.operands(node)[-1])
    if _is_in_place(node):
        return updates
    is_read = any(user.op != "output" for user in node.users)
    return 2 * updates + _LAUNCH_BYTES + is_read * (2 * whole + _LAUNCH_BYTES)


def _list_ancestors(starts: Iterable[Node], ends: Collection[Node] = ()) -> set[Node]:
    found: set[Node] = set()
    pending = list(starts)
    while pending:
        new = set(pending.pop().all_input_nodes) - found
        found |= new
        pending += new.difference(ends)
    return found


def _estimate_rereads(body: Graph, reductions: Collection[Node]) -> int:
    """Gives what it costs to read, at other places, what a reduction has led to."""
    return sum(
        nodes.count_bytes(node.args[0]) + _LAUNCH_BYTES
        for node in body.nodes
        if node.target in _LOOKUPS or "pool" in nodes.name(node)
        if nodes.producer(node) is node
        and not _list_ancestors([node.args[0]]).isdisjoint(reductions)
    )


def _estimate_pool_gradients(body: Graph) -> int:
    return _POOL_GRADIENT_PASSES * sum(
        nodes.count_bytes(node)
        for node in body.nodes
        if re.search(r"max_pool\dd.*_backward", nodes.name(node))
    )


def _is_read_again(reduction: Node, region: Region) -> bool:
    """Whether a reduction of rows needs a second pass through memory for its results.

    That is so if they are long, or if another reduction merges several of them.
    """
    size = _count_elements(reduction.args[0])
    outputs = region.body.output_node().args[0]
    needed = _list_ancestors(x for x in outputs if _count_elements(x) >= size)
    if reduction not in needed:
        return False
    totals = [
        _count_totals(node)
        for node in needed
        if _reduces_rows(node) is not None
        and (node is reduction or reduction in _list_ancestors([node]))
    ]
    return size > _LONGEST_CACHED_ROW * min(totals)


def _estimate_inductor(region: Region) -> float:
    """Gives the bytes that Inductor would move, with each launch counted as bytes too.

    A sum over columns reads its operands once more, unless it can share the pass of a
    sum over rows that it does not depend on. It also takes a second launch to merge.
    """
    body = region.body
    kinds = {node: _reduces_rows(node) for node in body.nodes}
    sizes = {x: _count_elements(x.args[0]) for x in kinds if kinds[x] is not None}
    large = [x for x, size in sizes.items() if 8 * size >= max(sizes.values())]
    rows = {node for node in large if kinds[node]}
    columns = [node for node in large if not kinds[node]]
    apart = [node for node in columns if rows <= _list_ancestors([node])]
    apart += [x for x in rows if _is_read_again(x, region)]
    stored = {*body.find_nodes(op="placeholder"), *body.output_node().args[0]}
    again = sum(map(nodes.count_bytes, _list_ancestors(apart, stored) & stored))
    written = max(map(_count_elements, region.results))
    if not rows and all(written < sizes[x] for x in columns):
        again = 0  # The region only sums columns, so their pass is the first.
    launches = 1 + bool(apart) + len(columns) + len(sizes) - len(large)
    launches += 2 * sum(node.target is _NORM_GRADIENT for node in rows)
    launches += sum(node.target is aten.cumsum.default for node in body.nodes)
    moved = _count_least_bytes(region) + again + sum(map(_estimate_atomics, body.nodes))
    moved += _ORDERING_FACTOR * _estimate_orderings(region)
    moved += _estimate_rereads(body, sizes) + _estimate_pool_gradients(body)
    return _INDUCTOR_FACTOR * moved + launches * _LAUNCH_BYTES


def _translate_static(region: Region, hint: Hint) -> ir.Function:
    """Gives a region's program at the sizes of the first call."""

    def settle(n: Expr) -> Expr:
        return sympy.Integer(hint(n)) if n.is_integer else n

    return plan_call(region, hint, simplify=settle).program.function


def _count_sorted_indices(function: ir.Function) -> int:
    results = [x.value if isinstance(x, ir.Result) else x for x in function.results]
    ops = [x.op for x in ir.needed(results) if isinstance(x, ir.Tensor) and x.op]
    indices: list[Any] = [
        op.operands[1]
        for op in ops
        if op.name.startswith("opk.scatter") and not op.attributes.get("unique")
    ]
    return sum(math.prod(x.shape) for x in indices)


def _merge_batches(kernels: Sequence[dict[str, Any]]) -> list[int]:
    """The kernels of a batch share a launch for each of their stages."""
    launches: Counter[object] = Counter()
    for i, kernel in enumerate(kernels):
        stage = kernel["kernel"].partition(" (")[2]
        launch = (kernel["batch"], stage) if "batch" in kernel else i
        launches[launch] += kernel["bytes"]
    return list(launches.values())


def count_launched_bytes(programs: Sequence[str]) -> list[list[int]]:
    """Gives the bytes of each launch of each program."""
    module = "".join(
        text.replace("@region", f"@region{i}", 1) for i, text in enumerate(programs)
    )
    passes = ["--opk-to-schedules", "--opk-print-traffic", "-o", "/dev/null"]
    launches = json.loads(_compiler.run_passes(module, passes)) if module else {}
    return [_merge_batches(launches[f"region{i}"]) for i in range(len(programs))]


def _updates_an_input(region: Region) -> bool:
    return any(
        node.target in _UPDATES and nodes.base(node.args[0]).op == "placeholder"
        for node in region.body.nodes
    )


class Judge:
    """Judges the parts of one graph, and asks the compiler about each only once."""

    def __init__(self, hint: Hint) -> None:
        self._hint = hint
        self._estimates: dict[tuple[Node | None, ...], float] = {}

    def _estimate(self, regions: Sequence[Region]) -> list[float]:
        keys = [(*region.members, None, *region.results) for region in regions]
        new = {
            key: (region, _translate_static(region, self._hint))
            for key, region in zip(keys, regions, strict=True)
            if key not in self._estimates
        }
        texts = {key: ir.to_mlir(f, locations="none") for key, (_, f) in new.items()}
        programs = list(dict.fromkeys(texts.values()))
        counts = dict(zip(programs, count_launched_bytes(programs), strict=True))
        for key, (region, function) in new.items():
            indices = _count_sorted_indices(function)
            self._estimates[key] = _estimate_opk(region, counts[texts[key]], indices)
        return [self._estimates[key] for key in keys]

    def find_losses(self, parts: Sequence[Part]) -> list[tuple[Part, str]]:
        """Gives the parts that are better left to Inductor, each with the reason."""
        losses = []
        estimates = self._estimate([part.region for part in parts])
        for part, own in zip(parts, estimates, strict=True):
            alone = _estimate_inductor(part.region)
            saved = 2 * part.split_bytes + (_LAUNCH_BYTES if part.split_bytes else 0)
            if _updates_an_input(part.region):
                losses.append((part, "Inductor may update the tensor in place"))
            elif own > alone:
                losses.append((part, "opk would take longer to move the data"))
            elif own > alone - saved:
                losses.append((part, "Inductor fuses it with an op that is left"))
        return losses
