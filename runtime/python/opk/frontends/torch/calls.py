"""Settles a region's layouts, and so its program."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import sympy
import torch

from .layouts import Expr, Hint, Layout, dense_strides, find_order, to_exprs
from .region import Region
from .translation import Facts, Program, translate


@dataclass
class Call:
    program: Program
    inputs: list[Layout]
    results: list[Layout]
    result_strides: list[list[Expr]]
    """Those with which the caller allocates each result that is not in place."""
    reordered: set[int]
    """The numbers of the results whose axes do not lie in eager's order."""


def _order_in_eager(x: torch.Tensor, hint: Hint) -> list[int]:
    return find_order(to_exprs(x.shape), to_exprs(x.stride()), hint)


def _choose_order(
    result: torch.Tensor, inputs: Sequence[tuple[torch.Tensor, Layout]], hint: Hint
) -> Sequence[int]:
    """Eager's order, unless Inductor has made a like input channels-last instead."""
    order = _order_in_eager(result, hint)
    alike = [
        (x, layout)
        for x, layout in inputs
        if to_exprs(x.shape) == to_exprs(result.shape)
        and _order_in_eager(x, hint) == order
    ]
    return next((x.order for _, x in alike if list(x.order) != order), order)


def plan_call(
    region: Region,
    hint: Hint,
    strides: Sequence[Sequence[Expr]] | None = None,
    fixed: Sequence[int] = (),
    simplify: Callable[[Expr], Expr] = sympy.sympify,
    facts: Facts | None = None,
) -> Call:
    """`strides` are those of the inputs, if they are not eager's.

    The results numbered in `fixed` keep eager's order. `simplify` rewrites each size.
    """
    values = region.input_values
    strides = strides or [to_exprs(x.stride()) for x in values]
    inputs = [
        Layout.of(to_exprs(x.shape), own, hint, splits=True)
        for x, own in zip(values, strides, strict=True)
    ]
    results, result_strides, reordered = [], [], set()
    for number, x in enumerate(region.result_values):
        shape = to_exprs(x.shape)
        like = [] if number in fixed else list(zip(values, inputs, strict=True))
        order = list(_choose_order(x, like, hint))
        if order != _order_in_eager(x, hint):
            reordered.add(number)
        result_strides.append(dense_strides(shape, order))
        results.append(
            inputs[region.overwritten[number]]
            if number in region.overwritten
            else Layout.of(shape, result_strides[-1], hint, splits=False)
        )
    program = translate(region, inputs, results, simplify, facts)
    return Call(program, inputs, results, result_strides, reordered)
