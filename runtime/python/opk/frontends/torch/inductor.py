"""The backend's use of Inductor's private interfaces. `reuse.py` has the rest."""

import operator
import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any
from unittest import mock

import torch
from torch._functorch import config as autograd_config
from torch._inductor import config, ir, lowering
from torch._inductor.codegen import triton
from torch._inductor.compile_fx import compile_fx, compile_fx_inner
from torch._inductor.custom_graph_pass import CustomGraphPass
from torch._inductor.decomposition import select_decomp_table
from torch._inductor.pattern_matcher import CallFunctionVarArgs, stable_topological_sort
from torch._inductor.utils import GPU_ALIGN_BYTES, get_fused_kernel_name
from torch._inductor.virtualized import V
from torch.fx import Graph, GraphModule, Node
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

from opk._report import Report
from opk.ir import Bounds, to_mlir

from . import hiding, loading, nodes, reuse
from .calls import plan_call
from .layouts import Expr, Layout, to_exprs
from .options import Options
from .region import Region
from .translation import Facts

_UNUSABLE = {
    ("cpp_wrapper", True): "C++ code cannot call opk's regions",
    ("fx_wrapper", True): "an FX wrapper cannot call opk's regions",
    ("use_post_grad_passes", False): 'that, like mode="lite", skips the pass of opk',
}
_MAX_EXTENT = 2**48
_ARITHMETIC = (operator.add, operator.sub, operator.mul, operator.truediv)
_CALLERS = (
    torch.ops.higher_order.cond,
    torch.ops.higher_order.invoke_subgraph,
    torch.ops.higher_order.while_loop,
    torch.ops.higher_order.while_loop_stack_output,
)


class _Pass(CustomGraphPass):  # type: ignore[misc]
    """Runs the user's own pass, if there is one, and then `rewrite`."""

    def __init__(
        self, users: Any, rewrite: Callable[[Graph], None], key: bytes
    ) -> None:
        self.users, self.rewrite, self.key = users, rewrite, key

    def __call__(self, graph: Graph) -> None:
        if self.users:
            self.users(graph)
        self.rewrite(graph)

    def uuid(self) -> object:
        """None turns Inductor's caches off, as a user's pass without a key would."""
        if not self.users:
            return self.key
        key = self.users.uuid() if isinstance(self.users, CustomGraphPass) else None
        return key and (self.key, key)


def _may_fix_a_float(model: GraphModule) -> bool:
    """Whether a Python float that may change goes to more than plain arithmetic.

    In `(x * k).clamp(max=k)`, the clamp takes the value that `k` has now. AOTAutograd's
    cache forgets that, and would give the same code for any other value.
    """
    return any(
        user.target not in _ARITHMETIC
        for node in model.graph.nodes
        if isinstance(value := node.meta.get("example_value"), torch.SymFloat)
        and any(not symbol.is_integer for symbol in value.node.expr.free_symbols)
        for user in node.users
    )


def calls_graphs(node: Node) -> bool:
    """Whether a node only runs other graphs, in which opk may have regions."""
    return node.target in _CALLERS


def is_inlined(graph: Graph) -> bool:
    """Whether a graph becomes a part of another op, as attention's `score_mod` does."""
    return "opk_inlined" in graph.owning_module.meta


def _mark_inlined(module: GraphModule) -> None:
    for node in module.graph.find_nodes(op="get_attr"):
        if isinstance(inner := getattr(module, node.target, None), GraphModule):
            if is_inlined(module.graph) or not all(map(calls_graphs, node.users)):
                inner.meta["opk_inlined"] = True
            _mark_inlined(inner)


def _name_kernel(*arguments: Any) -> str:
    """Triton cuts file names at 150 characters, and Inductor's cache then misses."""
    return str(get_fused_kernel_name(*arguments))[:120]


def _compile_graph(module: GraphModule, *arguments: Any, **keywords: Any) -> Any:
    # The pass sees each graph alone, and inner ones first.
    _mark_inlined(module)
    # A `nested_compile_region` may return its operand, or one tensor twice. Inductor
    # misses that, and would overwrite what the backward graph needs.
    nested = torch.ops.higher_order.invoke_subgraph
    patches = dict.fromkeys(("allow_buffer_reuse", "inplace_buffers"), False)
    has_nested = module.graph.find_nodes(op="call_function", target=nested)
    with (
        config.patch(patches if has_nested else {}),
        mock.patch.object(triton, "get_fused_kernel_name", _name_kernel),
    ):
        return compile_fx_inner(module, *arguments, **keywords)


def compile(
    model: GraphModule,
    inputs: Sequence[Any],
    mode: str | None,
    options: dict[str, Any],
    rewrite: Callable[[Graph], None],
    key: bytes,
    adapt: Callable[[dict[Any, Any]], dict[Any, Any]],
) -> Any:
    """Runs Inductor with `rewrite` as its last pass, and with no global setting.

    `adapt` gives the table of decompositions, from Inductor's own.
    """
    patches = torch._TorchCompileInductorWrapper(mode, options, None).config
    with config.patch(patches):
        for (name, value), why in _UNUSABLE.items():
            if getattr(config, name) == value:
                raise ValueError(
                    f"the opk backend cannot run with {name}={value}: {why}"
                )
        users = config.post_grad_custom_post_pass
        first, last = config.joint_custom_pre_pass, config.joint_custom_post_pass
        table = adapt(select_decomp_table())
    # Set only now: a table made under this option leaves `_foreach_addcdiv` unfused.
    patches.setdefault("emulate_precision_casts", True)
    patches["joint_custom_pre_pass"] = _Pass(first, hiding.hide, key)
    patches["joint_custom_post_pass"] = _Pass(last, hiding.reveal, key)
    patches["post_grad_custom_post_pass"] = _Pass(users, rewrite, key)
    caches = autograd_config.enable_autograd_cache and not _may_fix_a_float(model)
    with autograd_config.patch(enable_autograd_cache=caches):
        return compile_fx(model, inputs, _compile_graph, patches, table)


def reset() -> None:
    if trees := sys.modules.get("torch._inductor.cudagraph_trees"):
        trees.reset_cudagraph_trees()


def records_cuda_graphs() -> bool:
    return bool(config.triton.cudagraphs)


def draws_from_seeds() -> bool:
    """Whether random ops may give other numbers than eager's."""
    return not config.fallback_random


def hint(n: Expr) -> int:
    return int(n if n.is_number else V.fake_mode.shape_env.size_hint(n))


def depends_on_data(node: Node) -> bool:
    value = node.meta.get("val")
    is_symbolic = isinstance(value, torch.SymInt | torch.SymFloat)
    return bool(free_unbacked_symbols(value if is_symbolic else nodes.tensors(node)))


def fuses(node: Node) -> bool:
    """Whether Inductor would put a node in a kernel of its own making."""
    node = nodes.producer(node)
    return (
        node.target in lowering.lowerings
        # Control flow and collectives have lowerings too, but are calls.
        and getattr(node.target, "namespace", None) in ("aten", "prims")
        and node.target not in lowering.fallbacks
        and "should_fallback" not in node.meta
        and not (nodes.is_view(node) or nodes.is_library_op(node))
    )


def run_eagerly(node: Node) -> None:
    node.meta["should_fallback"] = True


def store(node: Node) -> None:
    """Has Inductor put a result in memory, and not compute it again in each reader."""
    node.meta["inductor_realize_to_strides"] = True


def tidy(graph: Graph) -> None:
    stable_topological_sort(graph)
    graph.eliminate_dead_code()


def replace(node: Node, function: Callable[..., Any]) -> None:
    """Puts the trace of `function`, on a node's arguments, in the node's place."""
    match, keywords = CallFunctionVarArgs(node.target).match(node), node.kwargs
    match.replace_by_example(lambda *xs: function(*xs, **keywords), node.args)


def decompose(graph: Graph, targets: Collection[Any]) -> None:
    """Writes out the ops that were kept whole in vain, which Inductor cannot lower."""
    for node in [node for node in graph.nodes if node.target in targets]:
        replace(node, node.target)


@dataclass
class _Header:
    """What generated code does when it is imported, as it also is on a cache hit."""

    lines: list[str] = field(default_factory=list)
    sources: list[tuple[Any, ...]] = field(default_factory=list)
    pdl_trigger: bool = True

    @staticmethod
    def get() -> "_Header":
        root = V.graph
        while hasattr(root, "parent"):
            root = root.parent
        if not hasattr(root, "opk_header"):
            root.opk_header, begin = _Header(), root.init_wrapper_code

            def begin_with_header(
                is_subgraph: bool = False, *xs: Any, **ys: Any
            ) -> None:
                begin(is_subgraph, *xs, **ys)
                if not is_subgraph:
                    root.opk_header.write(root.wrapper_code.header)

            root.init_wrapper_code = begin_with_header
        return root.opk_header  # type: ignore[no-any-return]

    def add_function(self, text: str, device: torch.device) -> str:
        source = loading.Source(text, device.index, self.pdl_trigger)
        if (sourced := tuple(source)) not in self.sources:
            self.sources.append(sourced)
            loading.start(source)
        return f"opk_functions[{self.sources.index(sourced)}]"

    def write(self, code: Any) -> None:
        code.writeline(f"import {loading.__name__} as opk_loading")
        code.writelines(self.lines)
        code.writeline(f"opk_functions = opk_loading.load({self.sources!r})")


def _add_lowering(graph: Graph, lower: Any, inputs: Sequence[Node]) -> Node:
    """Adds a node that is its own lowering, and so needs no op to be registered."""
    lower._inductor_lowering_function = True
    return graph.call_function(lower, tuple(inputs))


def _add_effect(before: Node, effect: Callable[[], None]) -> None:
    """Has a function called at this point of the graph's lowering."""
    with before.graph.inserting_before(before):
        _add_lowering(before.graph, effect, []).is_impure = lambda *_, **__: True


def keep_unfused(write: Node) -> None:
    """Gives a `copy_` into an input a kernel of its own, if it needs one at all."""
    target = str(nodes.base(write.args[0]).target)

    def opk_unfused() -> None:
        V.graph.no_fuse_buffer_names.update(
            x.get_name()
            for x in V.graph.buffers
            if isinstance(x, ir.ComputedBuffer)
            and V.graph.qualify_name(target) in x.get_mutation_names()
        )

    _add_effect(write.graph.output_node(), opk_unfused)


def announce(graph: Graph, report: Report, options: Options) -> None:
    def opk_report() -> None:
        header = _Header.get()
        header.pdl_trigger = options.pdl_trigger
        counts = report.regions, dict(report.claimed), dict(report.left)
        header.lines.append(f"opk_loading.record{counts!r}")

    _add_effect(next(x for x in graph.nodes if x.op != "placeholder"), opk_report)


class _Result(ir.InputsKernel):  # type: ignore[misc]
    """A kernel that never runs, since Inductor takes no plain buffer as computed."""

    def __init__(self, call: "_Call", layout: Any) -> None:
        super().__init__(name=None, layout=layout, inputs=[])
        self.call, self.name = call, V.graph.register_buffer(self)

    def get_defining_op(self) -> "_Call":
        return self.call

    def should_allocate(self) -> bool:
        """False if it may reuse an operand's buffer, which `_Call.codegen` decides."""
        return not (self.call.offer and self is self.call.defined[self.call.offer[0]])


class _Call(ir.ExternKernel):  # type: ignore[misc]
    """A direct call of a region's function, on results that Inductor allocates."""

    def __init__(
        self, function: str, device: Any, inputs: list[Any], scalars: list[Expr]
    ) -> None:
        super().__init__(None, ir.NoneLayout(device=device), inputs, scalars)
        self.function, self.name = function, V.graph.register_buffer(self)
        self.host_inputs: set[int] = set()
        self.defined: list[Any] = []
        self.out: list[Any] = []
        self.offer: tuple[int, int] | None = None
        """A result and an input that may share a buffer."""
        V.graph.register_operation(self)

    def get_outputs(self) -> list[Any]:
        return self.defined

    def codegen(self, wrapper: Any) -> None:
        arguments = [x.codegen_reference() for x in self.inputs]
        if self.offer:
            number, given_up = self.offer
            result = self.defined[number]
            if reuse.try_to_overwrite(wrapper, self, self.inputs[given_up], result):
                arguments[given_up] = self.out[number].codegen_reference()
            else:
                wrapper.codegen_allocation(result)
        for number in self.host_inputs:
            arguments[number] = f"{arguments[number]}.item()"
        arguments += map(wrapper.codegen_python_sizevar, self.constant_args)
        out = (
            "None" if x.get_name() in V.graph.removed_buffers else x.codegen_reference()
            for x in self.out
        )
        self.codegen_comment(wrapper)
        wrapper.writeline(
            f"{self.function}({', '.join([*arguments, 'out=['])}{', '.join(out)}])"
        )


def _view(x: Any, layout: Layout) -> Any:
    storage, own = ir.as_storage_and_layout(x)
    if (tuple(own.size), tuple(own.stride)) == (layout.shape, layout.strides):
        return ir.ExternKernel.unwrap_storage_for_input(x)
    sizes, strides = list(layout.shape), list(layout.strides)
    fixed = ir.FixedLayout(own.device, own.dtype, sizes, strides, own.offset)
    return ir.ReinterpretView(data=storage, layout=fixed)


def _realize(x: Any, eager: torch.Tensor) -> Any:
    """Gives x in memory. Where Inductor has yet to lay it out, it follows eager."""
    x = ir.ExternKernel.realize_input(x)
    if isinstance(x.get_layout(), ir.FlexibleLayout):
        order = ir.get_stride_order([nodes.hint(n) for n in eager.stride()])
        x = ir.ExternKernel.require_stride_order(x, order)
    ir.as_storage_and_layout(x, freeze=True)
    return x


def _find_alignment(x: Any) -> int:
    """Gives what Inductor's own kernels would take for granted, or 0."""
    buffer = ir.as_storage_and_layout(x)[0].data
    # A part of another buffer has a layout of another class.
    if not isinstance(buffer, ir.Buffer) or type(buffer.layout) is not ir.FixedLayout:
        return 0
    # Only on a GPU does Inductor copy an input that is not aligned as it first was.
    is_own = isinstance(buffer, ir.ComputedBuffer | _Result) or buffer.should_allocate()
    is_known = buffer.layout.offset == 0 and (is_own or x.get_device().type == "cuda")
    return GPU_ALIGN_BYTES if is_known and not ir.is_unaligned(x) else 0


def _find_bounds(n: Expr) -> Bounds:
    """Gives the range that the graph's guards hold a size to."""
    known = V.graph.sizevars.shape_env.bound_sympy(n)
    low, high = (
        int(x) if x.is_Integer and 0 < x < _MAX_EXTENT else None
        for x in (known.lower, known.upper)
    )
    return Bounds(low, high)


def _keep_eager_order(node: Node) -> None:
    """Near a convolution, Inductor would copy any saved 4-D tensor to channels last."""
    if not any(map(nodes.is_library_op, node.users)):
        V.graph.nodes_prefer_channels_last.discard(node)
    for view in filter(nodes.is_view, node.users):
        _keep_eager_order(view)


def make_call(graph: Graph, region: Region, inputs: Sequence[Node]) -> Node:
    """Adds a node that Inductor lowers to a call, once it has laid out the inputs."""

    def opk_region(*boxes: Any) -> list[Any]:
        given = list(map(_realize, boxes, region.input_values))
        simplify = V.graph.sizevars.simplify
        strides = [[simplify(n) for n in x.get_stride()] for x in given]
        seen = V.graph.user_visible_output_strides
        fixed = [pick.args[1] for pick in V.graph.current_node.users if pick in seen]
        facts = Facts([*map(_find_alignment, given)], GPU_ALIGN_BYTES, _find_bounds)
        planned = plan_call(region, hint, strides, fixed, facts=facts)
        for pick in V.graph.current_node.users:
            if pick.args[1] not in planned.reordered:
                _keep_eager_order(pick)
        device = region.result_values[0].device
        offer = reuse.offer(region, planned, given)
        text = to_mlir(planned.program.function, locations="data_errors")
        views = list(map(_view, given, planned.inputs))
        function = _Header.get().add_function(text, device)
        for written in region.overwritten.values():
            # This computes, before the call, what Inductor would fuse into later ops.
            V.graph.mark_buffer_mutated(given[written].get_name())
        call = _Call(function, device, views, planned.program.scalars)
        call.host_inputs, call.offer = region.host_inputs, offer
        results = []
        for number, x in enumerate(region.result_values):
            if (target := region.overwritten.get(number)) is not None:
                none = ir.NoneLayout(device=device)
                call.defined.append(ir.MutationOutput(none, given[target], call))
                call.out.append(views[target])
                results.append(boxes[target])
                continue
            shape, own = to_exprs(x.shape), planned.result_strides[number]
            call.defined.append(
                _Result(call, ir.FixedLayout(device, x.dtype, shape, own))
            )
            results.append(ir.TensorBox.create(call.defined[-1]))
            call.out.append(_view(results[-1], planned.results[number]))
        return results

    return _add_lowering(graph, opk_region, inputs)
