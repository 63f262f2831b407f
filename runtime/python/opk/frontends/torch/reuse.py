"""Lets a region write a large result over an operand that nothing needs afterwards."""

import functools
import math
from dataclasses import replace
from typing import Any

from torch._inductor import config, ir
from torch._inductor.codegen.wrapper import can_match_buffer_size
from torch._inductor.virtualized import V

from opk import library as L
from opk.ir import Argument, Result, Tensor, to_mlir

from . import costs, nodes
from .calls import Call
from .region import Region

# A smaller result adds too little to the peak to be worth a run of the compiler.
LEAST_BYTES = 64 * 2**20


@functools.cache
def _costs_nothing(apart: str, in_place: str) -> bool:
    """Whether the program can do without a copy through the workspace."""
    without, with_alias = costs.count_launched_bytes([apart, in_place])
    return without == with_alias


def _may_be_given_up(x: Any) -> bool:
    """Whether x is all of a buffer that the graph owns."""
    storage, layout = ir.as_storage_and_layout(x)
    buffer = storage.data
    return (
        isinstance(buffer, ir.Buffer)
        and type(buffer.layout) is ir.FixedLayout
        and layout.offset == buffer.layout.offset == 0
        and isinstance(buffer, ir.DonatedBuffer | ir.OperationBuffer)
    )


def offer(region: Region, planned: Call, given: list[Any]) -> tuple[int, int] | None:
    """Gives a result and an input that may share a buffer.

    The program is told so, and then returns that result in the input's shape.
    """
    function = planned.program.function
    number = max(
        range(len(region.results)), key=lambda i: nodes.count_bytes(region.results[i])
    )
    size, result = nodes.count_bytes(region.results[number]), function.results[number]
    if size < LEAST_BYTES or region.overwritten or not config.inplace_buffers:
        return None
    assert isinstance(result, Result)
    names, layout = [x.get_name() for x in given], planned.results[number]
    if any(
        ir.as_storage_and_layout(x)[0].get_inputs_that_alias_output() for x in given
    ):
        return None
    for i, (x, argument) in enumerate(zip(given, function.arguments, strict=False)):
        if (
            isinstance(argument, Argument)
            and isinstance(argument.value, Tensor)
            and not argument.strided
            and argument.value.dtype == result.value.dtype
            and math.prod(planned.inputs[i].shape) == math.prod(layout.shape)
            and names.count(names[i]) == 1
            and _may_be_given_up(x)
        ):
            results = [*function.results]
            value = L.reshape(result.value, argument.value.shape)
            results[number] = replace(result, value=value, may_alias=i)
            shared = replace(function, results=results)
            if _costs_nothing(
                *(to_mlir(f, locations="none") for f in (function, shared))
            ):
                function.results = results
                own = planned.inputs[i]
                planned.results[number] = replace(
                    layout, shape=own.shape, strides=own.strides
                )
                return number, i
    return None


def try_to_overwrite(wrapper: Any, call: Any, operand: Any, result: Any) -> bool:
    """Gives `result` the buffer of `operand`, if `call` is the last to need that."""
    scheduler, name = V.graph.scheduler, operand.get_name()
    known = scheduler.name_to_donated_buffer.get(name) or scheduler.name_to_buf[name]
    done = {*scheduler.completed_operations, *V.graph.removed_operations}
    if (
        {x.node.get_name() for x in known.users} - done != {call.get_operation_name()}
        or name in V.graph.mutated_buffers
        or not wrapper.can_reuse(known.node)
        or not can_match_buffer_size(known.node, result)
    ):
        return False
    wrapper.codegen_inplace_reuse(known.node, result)
    return True
