"""The function that `torch.compile` finds under the name "opk"."""

import functools
import hashlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.fx import GraphModule

import opk
from opk import _compiler

from .options import Options, split

SUPPORTED = "2.11"


def _explain_version(error: Exception) -> str:
    return (
        f"opk's backend supports PyTorch {SUPPORTED}, and this is {torch.__version__}, "
        f"whose compiler may have other interfaces: {error}"
    )


try:
    from . import claiming, decompositions, inductor, nodes
except (ImportError, AttributeError) as error:
    raise ImportError(_explain_version(error)) from error


@functools.cache
def _identify_build() -> bytes:
    digest = hashlib.sha256(_compiler.identify_tools().encode())
    package = Path(opk.__file__).parent
    for folder in ("ir", "library", "frontends/torch"):
        for file in sorted((package / folder).rglob("*.py")):
            digest.update(file.read_bytes())
    return digest.digest()


def _identify(model: GraphModule, options: Options) -> bytes:
    """Gives all that the compiled code depends on, and Inductor's cache key lacks.

    That includes the lines which a data error may name: those that take integers.
    And it includes the types that PyTorch's settings give to results.
    """
    lines = [
        nodes.locate(node)
        for module in model.modules()
        if isinstance(module, GraphModule)
        for node in module.graph.nodes
        for operand in node.all_input_nodes
        for x in nodes.tensors(operand, "example_value")
        if not x.is_floating_point()
    ]
    types = [*map(torch.get_autocast_dtype, ("cpu", "cuda")), torch.get_default_dtype()]
    autocasts = list(map(torch.is_autocast_enabled, ("cpu", "cuda")))
    return _identify_build() + repr((options, lines, types, autocasts)).encode()


def _runs_on_gpu(model: GraphModule) -> bool:
    return any(
        x.is_cuda
        for node in model.graph.nodes
        for x in nodes.tensors(node, "example_value")
    )


def backend(
    model: GraphModule,
    inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Callable[..., Any]:
    own, rest = split(options or {})

    def rewrite(graph: torch.fx.Graph) -> None:
        if not inductor.is_inlined(graph):
            claiming.claim(graph, own)
        inductor.decompose(graph, decompositions.KEPT_WHOLE)

    adapt = decompositions.adapt if own.emulate or _runs_on_gpu(model) else dict
    try:
        compiled = inductor.compile(
            model, inputs, mode, rest, rewrite, _identify(model, own), adapt
        )
    except Exception as error:
        # Dynamo steers itself by other exceptions, which must pass.
        cause = getattr(error, "inner_exception", error)
        has_moved = isinstance(cause, AssertionError | AttributeError | TypeError)
        if has_moved and not torch.__version__.startswith(f"{SUPPORTED}."):
            raise opk.CompileError(_explain_version(error)) from error
        raise
    check = opk.check

    def run(*arguments: Any) -> Any:
        results = compiled(*arguments)
        # A CUDA graph's replay makes no call that would raise a data error.
        check(wait=False)
        return results

    return run


backend.reset = inductor.reset  # type: ignore[attr-defined]
