"""Decides whether opk would run a region at least as fast as Inductor.

Both are bound by memory. The compiler counts what opk's kernels move. Inductor is taken
to move each input and result once, to make one more pass for sums over columns, and to
move nothing where the region's edge cuts through a kernel that it would have fused.
"""

import json
from collections.abc import Collection, Iterable, Sequence

import sympy
import torch
from torch.fx import Node

from opk import _compiler, ir

from . import nodes
from .calls import plan_call
from .layouts import Expr, Hint
from .nodes import aten
from .partition import Part
from .region import Region

# What memory moves in the time that one more launch adds.
_LAUNCH_BYTES = 3_000_000
# How much further from the memory's limit Inductor's kernels are, on the whole.
_INDUCTOR_FACTOR = 1.1
# How much longer a kernel of opk takes where it concatenates along the innermost axis.
_JOINING_FACTOR = 1.25

_LOOKUPS = (
    aten.embedding.default,
    aten.gather.default,
    aten.index.Tensor,
    aten.index_select.default,
)
_NORM_GRADIENT = aten.native_layer_norm_backward.default
_NORMS = (aten.native_layer_norm.default, _NORM_GRADIENT)
_UPDATES = (aten.slice_scatter.default, aten.select_scatter.default)


def _count_read_bytes(node: Node) -> int:
    """Counts the part of a tensor that the rest of its region needs."""
    whole = nodes.count_bytes(node)

    def count(user: Node) -> int:
        if nodes.is_view(user):
            return _count_read_bytes(user)
        if user.args[0] is not node:
            return whole
        if user.target in _LOOKUPS:
            return nodes.count_bytes(user)
        return 0 if nodes.mutates(user) else whole

    return min(whole, sum(map(count, node.users)))


def _count_least_bytes(region: Region) -> int:
    reads = sum(map(_count_read_bytes, region.body.find_nodes(op="placeholder")))
    return reads + sum(map(nodes.count_bytes, region.results))


def _count_elements(node: Node) -> int:
    return nodes.hint(node.meta["val"].numel())


def _reduces_rows(node: Node) -> bool | None:
    """Whether it reduces the axis that is innermost in memory. None if no reduction."""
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
    return min(moving, key=steps.__getitem__) in {axis % x.ndim for axis in axes}


def _joins_rows(node: Node) -> bool:
    """Whether it concatenates along the axis that is innermost in memory."""
    if node.target is not aten.cat.default:
        return False
    return (
        nodes.hint(node.meta["val"].stride(node.args[1] if node.args[1:] else 0)) == 1
    )


def _estimate_opk(region: Region, launches: Sequence[int]) -> float:
    factor = _JOINING_FACTOR if any(map(_joins_rows, region.members)) else 1
    return factor * sum(launches) + len(launches) * _LAUNCH_BYTES


def _list_ancestors(starts: Iterable[Node], ends: Collection[Node] = ()) -> set[Node]:
    found: set[Node] = set()
    pending = list(starts)
    while pending:
        new = set(pending.pop().all_input_nodes) - found
        found |= new
        pending += new.difference(ends)
    return found


def _estimate_inductor(region: Region) -> float:
    """Gives the bytes that Inductor would move, with each launch counted as bytes too.

    A sum over columns reads its operands once more, unless it can share the pass of a
    sum over rows that it does not depend on. It also takes a second launch to merge.
    """
    body = region.body
    kinds = {node: _reduces_rows(node) for node in body.nodes}
    rows = {node for node, kind in kinds.items() if kind}
    columns = [node for node, kind in kinds.items() if kind is False]
    apart = [node for node in columns if rows <= _list_ancestors([node])]
    stored = {*body.find_nodes(op="placeholder"), *body.output_node().args[0]}
    again = sum(map(nodes.count_bytes, _list_ancestors(apart, stored) & stored))
    written = max(map(_count_elements, region.results))
    if not rows and all(written < _count_elements(x.args[0]) for x in columns):
        again = 0  # The region only sums columns, so their pass is the first.
    launches = 1 + bool(apart) + len(columns)
    launches += 2 * sum(node.target is _NORM_GRADIENT for node in rows)
    moved = _count_least_bytes(region) + again
    return _INDUCTOR_FACTOR * moved + launches * _LAUNCH_BYTES


def _write_static(region: Region, hint: Hint) -> str:
    """Gives a region's program at the sizes of the first call."""

    def settle(n: Expr) -> Expr:
        return sympy.Integer(hint(n)) if n.is_integer else n

    function = plan_call(region, hint, simplify=settle).program.function
    return ir.to_mlir(function, locations="none")


def _count_launched_bytes(programs: Sequence[str]) -> list[list[int]]:
    """Gives the bytes of each launch of each program."""
    module = "".join(
        text.replace("@region", f"@region{i}", 1) for i, text in enumerate(programs)
    )
    passes = ["--opk-to-schedules", "--opk-print-traffic", "-o", "/dev/null"]
    launches = json.loads(_compiler.run_passes(module, passes)) if module else {}
    return [[x["bytes"] for x in launches[f"region{i}"]] for i in range(len(programs))]


def _updates_an_input(region: Region) -> bool:
    return any(
        node.target in _UPDATES and nodes.base(node.args[0]).op == "placeholder"
        for node in region.body.nodes
    )


class Judge:
    """Judges the parts of one graph, and asks the compiler about each only once."""

    def __init__(self, hint: Hint) -> None:
        self._hint = hint
        self._launches: dict[tuple[Node | None, ...], list[int]] = {}

    def _list_launches(self, regions: Sequence[Region]) -> list[list[int]]:
        keys = [(*region.members, None, *region.results) for region in regions]
        new = {
            key: _write_static(region, self._hint)
            for key, region in zip(keys, regions, strict=True)
            if key not in self._launches
        }
        programs = list(dict.fromkeys(new.values()))
        counts = dict(zip(programs, _count_launched_bytes(programs), strict=True))
        self._launches.update((key, counts[text]) for key, text in new.items())
        return [self._launches[key] for key in keys]

    def find_losses(self, parts: Sequence[Part]) -> list[tuple[Part, str]]:
        """Gives the parts that are better left to Inductor, each with the reason."""
        losses = []
        launched = self._list_launches([part.region for part in parts])
        for part, launches in zip(parts, launched, strict=True):
            own = _estimate_opk(part.region, launches)
            alone = _estimate_inductor(part.region)
            saved = 2 * part.split_bytes + (_LAUNCH_BYTES if part.split_bytes else 0)
            if _updates_an_input(part.region):
                losses.append((part, "Inductor may update the tensor in place"))
            elif own > alone:
                losses.append((part, "opk would take longer to move the data"))
            elif own > alone - saved:
                losses.append((part, "Inductor fuses it with an op that is left"))
        return losses
