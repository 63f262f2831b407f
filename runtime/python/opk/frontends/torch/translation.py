"""Writes a region as an opk program, by the table of ATen rules."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch.fx import Node
from torch.fx.node import map_aggregate

from opk import ir
from opk import library as L

from . import aten, nodes
from .layouts import Expr, Layout, to_expr, to_exprs
from .region import Region


class Program(NamedTuple):
    function: ir.Function
    scalars: list[Expr]
    """The arguments that follow the region's inputs."""


@dataclass(frozen=True)
class Facts:
    """What the caller knows, beyond the layouts."""

    inputs: Sequence[int]
    """The alignment of each, or 0."""
    results: int
    """The alignment of those that it allocates."""
    bound: Callable[[Expr], ir.Bounds]


class _Translator:
    def __init__(self, simplify: Callable[[Expr], Expr]) -> None:
        self._simplify = simplify
        self._extents: dict[Expr, ir.Size] = {}
        self.scalars: dict[Expr, ir.Scalar] = {}
        self._values: dict[Node, Any] = {}

    def _size(self, n: Expr) -> ir.Size:
        """What no argument has as an extent, the caller computes."""
        n = self._simplify(n)
        if n.is_Integer:
            return int(n)
        if n not in self._extents:
            if n.is_Mul and all(factor.is_integer for factor in n.args):
                return ir.extents.product(map(self._size, n.args))
            if n.is_Pow and n.exp.is_Integer and n.exp > 0:
                return ir.extents.product([self._size(n.base)] * int(n.exp))
            scalar = self.scalars[n] = ir.Scalar(ir.int64)
            self._extents[n] = ir.extent(scalar, is_size=bool(n.is_nonnegative))
        return self._extents[n]

    def _shape(self, shape: Sequence[Expr]) -> list[ir.Size]:
        return [self._size(n) for n in shape]

    def _type(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return aten.to_dtype(value.dtype)[self._shape(to_exprs(value.shape))]
        return value and tuple(map(self._type, value))

    def _operand(self, x: Any) -> Any:
        if isinstance(x, Node):
            return self._values[x]
        if isinstance(x, torch.SymInt):
            return self._size(to_expr(x))
        if isinstance(x, torch.SymFloat):
            n = self._simplify(to_expr(x))
            return (
                float(n)
                if n.is_number
                else self.scalars.setdefault(n, ir.Scalar(ir.float64))
            )
        ir.require(not isinstance(x, complex | torch.SymBool), f"opk cannot take {x}")
        return x

    def declare(self, node: Node, layout: Layout) -> ir.Tensor:
        sizes = [self._simplify(n) for n in layout.shape]
        dtype = aten.to_dtype(node.meta["val"].dtype)
        x = ir.Tensor(dtype[[int(n) if n.is_Integer else None for n in sizes]])
        for n, extent in zip(sizes, x.shape, strict=True):
            if not n.is_Mul:
                self._extents.setdefault(n, extent)
        return x

    def declare_number(self, node: Node) -> ir.Scalar:
        dtype = aten.to_dtype(node.meta["val"].dtype)
        scalar = ir.Scalar(ir.float64 if dtype.is_float else ir.int64)
        self._values[node] = L.astype(L.full((), scalar, scalar.dtype), dtype)
        return scalar

    def unpack(self, node: Node, x: ir.Tensor, layout: Layout, is_named: bool) -> None:
        """A check of its shape tells the compiler what the extents' names do not."""
        has_products = any(self._simplify(n).is_Mul for n in layout.shape)
        restate = ir.assume_shape if is_named and not has_products else L.require_shape
        x = restate(x, self._shape(layout.shape))
        x = L.reshape(x, self._shape(layout.ordered_shape))
        x = L.permute_dims(x, sorted(range(x.ndim), key=layout.order.__getitem__))
        self._values[node] = L.broadcast_to(x, self._type(node.meta["val"]).shape)

    def pack(self, node: Node, layout: Layout) -> ir.Tensor:
        x = L.permute_dims(self._values[node], layout.order)
        return L.reshape(x, self._shape(layout.shape))

    def translate(self, node: Node) -> None:
        arguments, keywords = map_aggregate((node.args, node.kwargs), self._operand)
        if node.target is operator.getitem:
            self._values[node] = arguments[0][arguments[1]]
            return
        with ir.located(nodes.locate(node)):
            self._values[node] = aten.apply(
                node.target, self._type(node.meta["val"]), arguments, keywords
            )


def _promise(
    function: ir.Function, shapes: Sequence[Sequence[Expr]], facts: Facts
) -> None:
    """Names the sizes by their order, so that equal regions still have one text."""
    names: dict[Expr, str] = {}

    def name(n: Expr) -> str:
        return "" if n.is_Integer else names.setdefault(n, f"n{len(names)}")

    def align(x: ir.Result) -> ir.Result:
        own = facts.results if x.may_alias is None else facts.inputs[x.may_alias]
        return replace(x, alignment=own)

    function.arguments = [
        replace(x, dims=[*map(name, shapes[i])], alignment=facts.inputs[i])
        if isinstance(x, ir.Argument)
        else x
        for i, x in enumerate(function.arguments)
    ]
    function.results = [align(x) for x in function.results if isinstance(x, ir.Result)]
    function.assumed = {text: facts.bound(n) for n, text in names.items()}


def translate(
    region: Region,
    inputs: Sequence[Layout],
    results: Sequence[Layout],
    simplify: Callable[[Expr], Expr],
    facts: Facts | None,
) -> Program:
    """`simplify` is applied to each size, and may make it static."""
    translator = _Translator(simplify)
    placeholders = list(
        zip(region.body.find_nodes(op="placeholder"), inputs, strict=True)
    )
    arguments = [
        translator.declare_number(node)
        if i in region.host_inputs
        else translator.declare(node, layout)
        for i, (node, layout) in enumerate(placeholders)
    ]
    for (node, layout), x in zip(placeholders, arguments, strict=True):
        if isinstance(x, ir.Tensor):
            translator.unpack(node, x, layout, is_named=facts is not None)
    for node in region.body.nodes:
        if node.op == "call_function":
            translator.translate(node)
    returned = zip(region.body.output_node().args[0], results, strict=True)
    packed = [
        ir.Result(
            translator.pack(node, layout), layout.is_strided, region.overwritten.get(i)
        )
        for i, (node, layout) in enumerate(returned)
    ]
    taken = [
        ir.Argument(x, layout.is_strided) if isinstance(x, ir.Tensor) else x
        for x, layout in zip(arguments, inputs, strict=True)
    ]
    function = ir.Function("region", [*taken, *translator.scalars.values()], packed)
    if facts:
        _promise(function, [[*map(simplify, x.shape)] for x in inputs], facts)
    return Program(function, list(translator.scalars))
