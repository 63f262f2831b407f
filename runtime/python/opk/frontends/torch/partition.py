"""Groups the nodes that opk claims into regions, and says where each runs.

A node runs as soon as the nodes that stay outside allow, so that all who read one
tensor meet in one region. But what only leads to other claimed nodes, or needs nothing
but the graph's inputs, waits for its first reader, so that its result is not stored,
or not for long. Views and cheap elementwise nodes are made again by each region that
reads them.

A node's *place* is the number of the node before which it runs.
"""

import bisect
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass

from torch.fx import Graph, Node

from . import nodes
from .region import Region

# The most that a node which is made again may read, for each byte of its result.
_RECOMPUTED_BYTES = 1.25
# Reading a smaller tensor again costs less than a launch.
_LARGE_BYTES = 1 << 20

# The largest tensor of a part that shares its launch with unrelated ones, and the most
# tensors that they have together.
_BATCHED_BYTES, _BATCHED_TENSORS = 48 << 20, 2048

_Nodes = dict[Node, None]
"""A set that keeps its order."""


@dataclass
class Part:
    """A region, in its place in the graph."""

    region: Region
    own: list[Node]
    """The members that no other region makes again."""
    before: Node
    stand_ins: dict[Node, Node]
    """For a member that is copied to an input, the result in place that has it."""
    split_bytes: int
    """The bytes that pass to or from a node that Inductor would have fused with it."""


class Partition:
    def __init__(
        self, graph: Graph, claimed: Set[Node], fuses: Callable[[Node], bool]
    ) -> None:
        """`fuses` says if Inductor would put a node in a kernel of its own making."""
        self._nodes = list(graph.nodes)
        self._number = {node: i for i, node in enumerate(self._nodes)}
        self._fuses = fuses
        self.claimed = set(claimed)
        # How many kernels that nothing fuses with must run, in turn, before a node.
        self._depth: dict[Node, int] = {}
        for node in self._nodes:
            depth = max(map(self._depth.__getitem__, node.all_input_nodes), default=0)
            is_kernel = nodes.does_work(node) or nodes.is_library_op(node)
            is_apart = is_kernel and not (node in claimed or fuses(node))
            self._depth[node] = depth + is_apart
        self._place_all()
        while unsafe := [x for x in self._writes if not self._is_safe_write(x)]:
            self.claimed.difference_update(unsafe)
            self._place_all()

    def _place_all(self) -> None:
        mutations = [node for node in self._nodes if nodes.mutates(node)]
        self._writes = [node for node in mutations if node in self.claimed]
        # Nothing moves across these, but for a write, which `_is_safe_write` checks.
        self._barriers = [self._number[x] for x in mutations if x not in self.claimed]
        self._barriers.append(len(self._nodes) - 1)
        self._find_sources()
        self._find_readers()
        work = [x for x in self._nodes if x in self.claimed and x not in self._remade]
        self._place: dict[Node, int] = {}
        for node in work:
            self._place[node] = self._find_earliest(node)
        for node in reversed(work):
            if node is nodes.producer(node) and not nodes.mutates(node):
                self._sink(node)
        self._place_writes()

    def _count_barriers(self, node: Node) -> int:
        """Counts those before it."""
        return bisect.bisect_left(self._barriers, self._number[node])

    def _needs_memory(self, node: Node, barriers: int) -> bool:
        """Whether some reader cannot compute the node for itself."""
        return any(
            self._needs_memory(user, barriers)
            if user in self.claimed and nodes.is_view(user)
            else self._count_barriers(user) != barriers
            or not (user in self.claimed or self._fuses(user))
            for user in node.users
        )

    def _find_sources(self) -> None:
        """A node's sources are its operands, or theirs if they are made again."""
        self._remade: set[Node] = set()
        self._sources: dict[Node, _Nodes] = {}
        for node in filter(self.claimed.__contains__, self._nodes):
            sources = self._sources[node] = dict.fromkeys(
                source
                for x in nodes.operands(node)
                for source in (self._sources[x] if x in self._remade else [x])
            )
            is_cheap = nodes.picks_seed(node) or (
                nodes.is_elementwise(node)
                and not (nodes.mutates(node) or nodes.is_slow(node))
                and sum(map(nodes.count_bytes, sources))
                <= _RECOMPUTED_BYTES * nodes.count_bytes(node)
            )
            if nodes.is_view(node) or (
                is_cheap and not self._needs_memory(node, self._count_barriers(node))
            ):
                self._remade.add(node)

    def _find_readers(self) -> None:
        """The converse of sources, for every node."""
        self._readers: dict[Node, _Nodes] = {}
        for node in reversed(self._nodes):
            self._readers[node] = dict.fromkeys(
                reader
                for x in node.users
                for reader in (self._readers[x] if x in self._remade else [x])
                if reader.op == "output" or nodes.tensors(reader) or reader.is_impure()
            )

    def _find_after(self, node: Node) -> int:
        """Gives the first place at which a node has run."""
        if node in self._place:
            return self._place[node]
        # The seeds are drawn before all else.
        is_given = not node.op.startswith("call") or nodes.draws_seeds(node)
        return 0 if is_given else self._number[nodes.producer(node)] + 1

    def _find_earliest(self, node: Node) -> int:
        places = [self._find_after(source) for source in self._sources[node]]
        if (barriers := self._count_barriers(node)) and not nodes.mutates(node):
            places.append(self._barriers[barriers - 1] + 1)
        return max(places, default=0)

    def _sink(self, node: Node) -> None:
        """Moves a node, and those that pick its results, down to its first reader."""
        results = [x for x in node.users if nodes.producer(x) is node] or [node]
        readers = [
            reader
            for result in results
            for reader in self._readers[result]
            if reader.op != "output" and not nodes.mutates(reader)
        ]
        # A reduction stays early, beside the other readers of its large operand.
        shrinks = max(4 * nodes.count_bytes(node), _LARGE_BYTES) < max(
            map(nodes.count_bytes, self._sources[node]), default=0
        )
        leads_on = readers and all(x in self.claimed for x in readers) and not shrinks
        if self._place[node] == 0 or leads_on:
            place = min(
                [self._place.get(x, self._number[x]) for x in readers]
                + [self._barriers[self._count_barriers(node)]]
            )
            self._place.update(dict.fromkeys([node, *results], place))

    def _list_earlier_readers(self, write: Node) -> list[Node]:
        readers = self._readers[write.args[0]]
        return [x for x in readers if x is not write and x.op != "output"]

    def _place_writes(self) -> None:
        """A write follows all that read the old value, which may be other writes."""
        has_moved = True
        while has_moved:
            has_moved = False
            for write in self._writes:
                earlier = [*self._sources[write], *self._list_earlier_readers(write)]
                place = max(map(self._find_after, earlier))
                has_moved |= place > self._place[write]
                self._place[write] = max(place, self._place[write])
        for write in self._writes:
            self._place[write] = self._place[write] or self._barriers[0]

    def _is_safe_write(self, write: Node) -> bool:
        """Whether a `copy_` into an input may run early, and in a region."""
        target, source = write.args[:2]
        source = nodes.base(source)
        # Inductor makes its own ops work in place, if it sees where their results go.
        return (
            target.op == "placeholder"
            and (source in self.claimed or source.op != "call_function")
            and self._place[write] <= self._barriers[0]
            and not any(
                nodes.is_view(reader)
                or (reader.args[:1] == (target,) and nodes.mutates(reader))
                or (
                    self._number[reader] > self._number[write]
                    and reader not in self._writes
                )
                for reader in self._list_earlier_readers(write)
            )
        )

    def list_parts(self) -> list[Part]:
        stages: defaultdict[int, list[Node]] = defaultdict(list)
        for node, place in self._place.items():
            stages[place].append(node)
        return [
            self._make_part(own, self._nodes[place])
            for place in sorted(stages)
            for own in self._split(stages[place])
        ]

    def batch(self, parts: Iterable[Part]) -> list[Part]:
        """Gives the small parts of a place one region, so that they share a launch."""
        batches: list[list[Part]] = []
        latest: dict[object, list[Part]] = {}
        room: Counter[object] = Counter()
        for part in parts:
            region = part.region
            device = region.result_values[0].device
            key = (part.before, device) if _is_small_map(region) else region
            if (tensors := len(region.inputs) + len(region.results)) > room[key]:
                latest[key], room[key] = [], _BATCHED_TENSORS
                batches.append(latest[key])
            latest[key].append(part)
            room[key] -= tensors
        return [
            self._make_part([x for part in batch for x in part.own], batch[0].before)
            if batch[1:]
            else batch[0]
            for batch in batches
        ]

    def _split(self, stage: list[Node]) -> Iterable[list[Node]]:
        """Keeps together the nodes that share a result, or an input that matters."""
        leaders: dict[Node, Node] = {}

        def find(node: Node) -> Node:
            while (leader := leaders.setdefault(node, node)) is not node:
                leaders[node] = node = leaders[leader]
            return node

        shared = {*stage, *(write.args[0] for write in self._writes)}
        for node in stage:
            sizes = {x: nodes.count_bytes(x) for x in self._sources[node]}
            most = max([nodes.count_bytes(node), *sizes.values()])
            for source, size in sizes.items():
                if source in shared or 4 * size >= most:
                    leaders[find(source)] = find(node)
        parts: defaultdict[Node, list[Node]] = defaultdict(list)
        for node in stage:
            parts[find(node)].append(node)
        return parts.values()

    def _make_part(self, own: list[Node], before: Node) -> Part:
        inside, pending = set(own), list(own)
        while pending:
            remade = self._remade.intersection(pending.pop().all_input_nodes) - inside
            inside |= remade
            pending += remade
        outside = {x: [y for y in self._readers[x] if y not in inside] for x in own}
        stand_ins = {
            source: write
            for write in filter(nodes.mutates, own)
            if _can_stand_in(write, source := write.args[1], outside.get(source, []))
        }
        results = [x for x in own if nodes.mutates(x) or outside[x]]
        results = [x for x in results if x not in stand_ins]
        region = Region(sorted(inside, key=self._number.__getitem__), results)
        return Part(region, own, before, stand_ins, self._count_split_bytes(region))

    def _count_split_bytes(self, region: Region) -> int:
        depth = max(map(self._depth.__getitem__, region.members))

        def is_beside(node: Node) -> bool:
            """Whether Inductor has the node, and could fuse it with the region."""
            is_left = node not in self.claimed
            return is_left and self._depth[node] == depth and self._fuses(node)

        split = set(filter(is_beside, region.inputs))
        for member in region.members:
            if any(map(is_beside, self._readers[member])):
                is_remade = member in self._remade
                split.update(self._sources[member] if is_remade else [member])
        return sum(map(nodes.count_bytes, split))


def _is_small_map(region: Region) -> bool:
    largest = max(map(nodes.count_bytes, [*region.inputs, *region.results]))
    return largest <= _BATCHED_BYTES and not any(
        nodes.reduces(x) or nodes.scatters(x) for x in region.members
    )


def _can_stand_in(write: Node, source: Node, readers: list[Node]) -> bool:
    """Whether the readers of what is copied to an input may read that input."""
    written, value = write.meta["val"], source.meta["val"]
    return (
        bool(readers)
        and not any(x.op == "output" or nodes.is_view(x) for x in readers)
        and (written.dtype, str(written.shape)) == (value.dtype, str(value.shape))
    )
