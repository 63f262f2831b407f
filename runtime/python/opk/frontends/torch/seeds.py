"""The seeds of a graph's random ops.

Inductor draws a seed for each op from PyTorch's generator, all in one call. That call
stays, so `torch.manual_seed` and CUDA graphs work as they do in eager. An op's numbers
are then a pure function of its seed, which is the key of a Philox stream of its own.
"""

import contextlib
from collections.abc import Iterator

from torch.fx import Graph, Node

from . import inductor, nodes
from .nodes import aten, prims


def is_drawn_twice(node: Node) -> bool:
    """Whether a random op's seed passes from the forward graph to the backward one.

    opk and Inductor make different numbers of a seed, so one of them must do both.
    """

    def is_shared(x: Node) -> bool:
        is_saved = any(user.op == "output" for user in x.users)
        return (
            is_saved or x.op == "placeholder" or any(map(is_shared, nodes.operands(x)))
        )

    return nodes.is_random(node) and any(map(is_shared, nodes.operands(node)))


def hoist(graph: Graph) -> None:
    """Draws the seeds first, so that the call does not part the ops around it."""
    first = next(node for node in graph.nodes if node.op != "placeholder")
    for node in list(filter(nodes.draws_seeds, graph.nodes)):
        if node is not first:
            first.prepend(node)


@contextlib.contextmanager
def lent_to_multinomials(graph: Graph) -> Iterator[None]:
    """Inductor gives `multinomial` no seed, so meanwhile it has one as `generator`."""
    found = graph.find_nodes(op="call_function", target=aten.multinomial.default)
    borrowers = [x for x in found if x.users and not x.kwargs]
    for node in borrowers if inductor.draws_from_seeds() else ():
        value = node.meta["val"]
        with graph.inserting_before(node):
            seed = graph.call_function(prims.inductor_seeds.default, (1, value.device))
        seed.meta["val"] = value.new_empty(1)
        node.kwargs = {"generator": seed}
        # Of these two, the one that ends up unused must count as dead code.
        node.is_impure = seed.is_impure = lambda *_, **__: False
    yield
    for node in borrowers:
        node.kwargs = {}
