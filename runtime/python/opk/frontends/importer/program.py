"""Gives the text of a model's functions, if the compiler would take it."""

import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from opk import ir
from opk.ir import Op, Tensor, Value, literals, require

# What the compiler takes, as docs/limits.md has it.
MIB = 2**20
MAX_CONSTANT_BYTES = 16 * MIB
MAX_TEXT_BYTES = 64 * MIB
MAX_OPERANDS = 4096
MAX_NESTING = 8


@dataclass
class Function:
    """Its arguments and results carry the model's names for them."""

    name: str
    arguments: Sequence[tuple[str, Tensor]]
    results: Sequence[tuple[str, Tensor]]
    dims: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The names of some arguments' extents."""


def _entry_point(function: Function) -> ir.Function:
    arguments, results = function.arguments, function.results
    require(
        len(arguments) + len(results) <= MAX_OPERANDS,
        f"@{function.name} would have more than {MAX_OPERANDS} inputs and outputs",
    )
    comments = [f'takes "{name}"' for name, _ in arguments]
    comments += [f'gives "{name}"' for name, _ in results]
    inputs = [ir.Argument(x, dims=function.dims.get(name, ())) for name, x in arguments]
    return ir.Function(function.name, inputs, [x for _, x in results], comments)


def _shorten_name(x: Value) -> None:
    """Drops what PyTorch's exporter appends, and keeps an argument's number."""
    x.name = x.name.removesuffix("_output_0")
    if x.op is None and (number := re.fullmatch(r"%?([0-9]+)", x.name)):
        x.name = f"x{number[1]}"


def _nesting(ops: Iterable[Op]) -> int:
    regions = [region for op in ops for region in op.regions]
    edges = [edge for x in regions for edge in ((x.start, 1), (x.end, -1))]
    return max(itertools.accumulate(step for _, step in sorted(edges)), default=0)


def _constant_bytes(op: Op) -> int:
    if op.name != "arith.constant" or not isinstance(op.results[0], Tensor):
        return 0
    values = op.attributes["value"]
    count: int = 1 if literals.is_splat(values) else values.size
    return count * math.ceil(op.results[0].dtype.bits / 8)


def text(functions: Sequence[Function], advice: str) -> str:
    """`advice` says what to do if the program is too large to compile."""

    def require_within(what: str, size: int, most: int) -> None:
        excess = f"{math.ceil(size / MIB)} MiB, and opk compiles at most {most // MIB}"
        require(size <= most, f"the program's {what} would take {excess}; {advice}")

    entry_points = [_entry_point(function) for function in functions]
    results = (x for function in functions for _, x in function.results)
    values = [x for x in ir.needed(results) if isinstance(x, Value)]
    ops = {x.op for x in values if x.op}
    require(
        _nesting(ops) <= MAX_NESTING,
        f"nests conditionals and loops more than {MAX_NESTING} deep",
    )
    require_within("constants", sum(map(_constant_bytes, ops)), MAX_CONSTANT_BYTES)
    for x in values:
        _shorten_name(x)
    program = ir.to_mlir(*entry_points)
    require_within("text", len(program), MAX_TEXT_BYTES)
    return program
