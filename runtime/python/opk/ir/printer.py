"""Writes functions as MLIR text, in the ops' custom syntax.

The text depends only on the ops that the results need, and on their order. An op that
repeats an earlier one is printed once.
"""

import functools
import re
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from opk._errors import GraphError

from . import literals
from .extents import Extent
from .graph import (
    Argument,
    Bounds,
    Function,
    Op,
    Operand,
    Region,
    Result,
    Tensor,
    Value,
    needed,
)
from .ops import RAISING
from .types import bool_

Locations = Literal["all", "data_errors", "none"]

_WIDTH = 100
_NAME_LENGTH = 32
_INDEX_OPS = {
    "add": "addi",
    "mul": "muli",
    "floordiv": "floordivsi",
    "min": "minsi",
    "max": "maxsi",
}
_CONVERSION = re.compile(r"tensor\.cast|arith\.(ext|trunc|\w+tofp|fpto|\w+cast)\w*")
_DIVISION = re.compile(r"opk\.div|arith\.\w*(div|rem)\w+")


def can_raise_data_error(op: Op) -> bool:
    if _DIVISION.fullmatch(op.name):
        return not op.results[0].dtype.is_float
    if op.name in ("opk.slice", "opk.set_value"):
        return "shift" in op.clauses
    return op.name in RAISING


def _type(x: Operand) -> str:
    if isinstance(x, Tensor):
        return str(x.type)
    return x.dtype.value if isinstance(x, Value) else "index"


def _types(values: Iterable[Operand]) -> str:
    return ", ".join(map(_type, values))


def _dictionary(entries: Iterable[str]) -> str:
    text = ", ".join(filter(None, entries))
    return f" {{{text}}}" if text else ""


def _symbol(name: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)
    return f"@{name if is_plain else literals.string(name)}"


def _stem(value: Value) -> str:
    """Gives the end of a value's name as an identifier, or else its op's name."""
    words = re.findall("[A-Za-z0-9]+", value.name)[-_NAME_LENGTH:]
    while words and (len("_".join(words)) > _NAME_LENGTH or words[0][0].isdigit()):
        del words[0]
    return "_".join(words) or (value.op.name.partition(".")[2] if value.op else "arg")


def _nest(results: Sequence[Tensor]) -> dict[Region | None, list[Op]]:
    """Sorts the live ops into their regions. None has the function's own."""
    ops = {x.op for x in needed(results) if isinstance(x, Value) and x.op}
    outer: list[Op] = []
    contents: dict[Region | None, list[Op]] = {None: outer}
    for op in sorted(ops, key=lambda op: op.serial):
        later: list[Op] = []
        for region in reversed(op.regions):
            inner: list[Op] = []
            while outer and outer[-1].serial > region.start:
                last = outer.pop()
                (inner if last.serial < region.end else later).append(last)
            contents[region] = inner[::-1]
        outer += [*reversed(later), op]
    return contents


class _FunctionPrinter:
    def __init__(self, locations: Locations, constants: dict[str, str]) -> None:
        self.locations = locations
        self.constants = constants
        """The functions that give the long constants, by their bodies."""
        self.counts: dict[str, int] = {}
        self.contents: dict[Region | None, list[Op]] = {}
        self.lines: list[str] = []
        # What is in scope: each operand's name, and each op's results by its text.
        self.names: ChainMap[Operand, str] = ChainMap()
        self.printed: ChainMap[str, list[str]] = ChainMap()

    def fresh(self, stem: str) -> str:
        count = self.counts[stem] = self.counts.get(stem, -1) + 1
        return f"%{stem}.{count}" if count else f"%{stem}"

    def emit(self, stems: Iterable[str], text: str, suffix: str = "") -> list[str]:
        """Prints an op, unless its twin is in scope, and names its results."""
        if text not in self.printed:
            names = self.printed[text] = [self.fresh(stem) for stem in stems]
            line = f"{', '.join(names)} = {text}"
            if len(line) > _WIDTH and "\n" not in line:
                line = "\n    : ".join(line.rsplit(" : ", 1))
            self.lines += (line + suffix).split("\n")
        return self.printed[text]

    def use(self, x: Operand) -> str:
        if x not in self.names:
            if isinstance(x, Value):
                raise GraphError(
                    f"{x!r} is used outside the function, the branch or the loop that "
                    "it belongs to"
                )
            self.names[x] = self.index(x)
        return self.names[x]

    def uses(self, operands: Iterable[Operand]) -> str:
        return ", ".join(map(self.use, operands))

    def index(self, x: int | Extent) -> str:
        """Prints the ops that compute an extent."""

        def emit(stem: str, text: str) -> str:
            return self.emit([stem], text)[0]

        def combine(a: str, b: str) -> str:
            assert isinstance(x, Extent)
            if x.kind != "broadcast":
                return emit("size", f"arith.{_INDEX_OPS[x.kind]} {a}, {b} : index")
            is_one = emit("is_one", f"arith.cmpi eq, {a}, {self.use(1)} : index")
            return emit("size", f"arith.select {is_one}, {b}, {a} : index")

        if isinstance(x, int):
            return emit(f"c{x:d}".replace("-", "_"), f"arith.constant {x:d} : index")
        first = x.operands[0]
        if x.kind == "dim":
            return emit("dim", f"tensor.dim {self.uses(x.operands)} : {_type(first)}")
        if x.kind == "scalar":
            return emit("size", f"arith.index_cast {self.use(first)} : i64 to index")
        return functools.reduce(combine, map(self.use, x.operands))

    def constant(self, op: Op) -> str:
        [result], values = op.results, op.attributes["value"]
        type = _type(result)
        if not isinstance(result, Tensor):
            number = literals.number(values, result.dtype)
            return f"{op.name} {number}" + f" : {type}" * (result.dtype is not bool_)
        text = f"{op.name} {literals.dense(values, result.dtype)} : {type}"
        if not literals.is_long(values):
            return text
        body = f"() -> {type} {{\n  %values = {text}\n  return %values : {type}\n}}\n"
        symbol = self.constants.setdefault(body, f"@constant.{len(self.constants)}")
        return f"func.call {symbol}() : () -> {type}"

    def glue(self, op: Op) -> str:
        first, *rest = op.operands
        result = _type(op.results[0])
        if op.name == "tensor.splat":
            extents = f"[{self.uses(rest)}]" if rest else ""
            return f"{op.name} {self.use(first)}{extents} : {result}"
        types = _type(first)
        if _CONVERSION.fullmatch(op.name):
            types += f" to {result}"
        elif op.name == "arith.select":
            types += f", {result}"
        predicate = "".join(f"{word}, " for word in op.attributes.values())
        return f"{op.name} {predicate}{self.uses(op.operands)} : {types}"

    def standard(self, op: Op) -> str:
        parts = [op.name, self.uses(op.operands)]
        parts += [f"{key}({self.uses(values)})" for key, values in op.clauses.items()]
        attributes = _dictionary(
            f"{key} = {literals.attribute(value)}"
            for key, value in op.attributes.items()
        )
        results = _types(op.results)
        results = results if len(op.results) == 1 else f"({results})"
        head = " ".join(filter(None, parts))
        return f"{head}{attributes} : ({_types(op.all_operands)}) -> {results}"

    def conditional(self, op: Op) -> str:
        head = f"{op.name} {self.uses(op.operands)} : {_types(op.operands)}"
        first, second = (self.region(region, []) for region in op.regions)
        return f"{head} -> {_types(op.results)} {first} else {second}"

    def loop(self, op: Op) -> str:
        carried = op.regions[-1].arguments
        names = [self.fresh(_stem(x) if x.name else "carried") for x in carried]
        pairs = zip(names, op.operands, strict=True)
        inits = ", ".join(f"{name} = {self.use(init)}" for name, init in pairs)
        test, body = (self.region(region, names) for region in op.regions)
        return f"{op.name} ({inits}) : {_types(op.results)} cond {test} do {body}"

    def spell(self, op: Op) -> str:
        match op.name:
            case "arith.constant":
                return self.constant(op)
            case "opk.conditional_block":
                return self.conditional(op)
            case "opk.while":
                return self.loop(op)
        return self.standard(op) if op.name.startswith("opk.") else self.glue(op)

    def location(self, op: Op) -> str:
        if not op.location or self.locations == "none":
            return ""
        if self.locations == "data_errors" and not can_raise_data_error(op):
            return ""
        file, line, column = op.location
        return f" loc({literals.string(file)}:{line:d}:{column:d})"

    def op(self, op: Op) -> None:
        if op.name == "tensor.cast" and _types(op.operands) == _types(op.results):
            names = [self.use(op.operands[0])]
        else:
            names = self.emit(map(_stem, op.results), self.spell(op), self.location(op))
        self.names.update(zip(op.results, names, strict=True))

    def block(self, ops: list[Op], terminator: str, results: Sequence[Tensor]) -> str:
        outer, self.lines = self.lines, []
        for op in ops:
            self.op(op)
        values = f" {self.uses(results)} : {_types(results)}" if results else ""
        lines, self.lines = [*self.lines, terminator + values], outer
        return "{\n" + "".join(f"  {line}\n" for line in lines) + "}"

    def region(self, region: Region, names: Sequence[str]) -> str:
        self.names, self.printed = self.names.new_child(), self.printed.new_child()
        self.names.update(zip(region.arguments, names, strict=True))
        text = self.block(self.contents[region], "opk.yield", region.results)
        self.names, self.printed = self.names.parents, self.printed.parents
        return text

    def argument(self, argument: Argument | Value) -> str:
        x = argument if isinstance(argument, Argument) else Argument(argument)
        name = self.names[x.value] = self.fresh(_stem(x.value))
        names = ", ".join(map(literals.string, x.dims))
        facts = [f"opk.dims = [{names}]" * any(x.dims), *_placement(x)]
        return f"{name}: {_type(x.value)}{_dictionary(facts)}"

    def function(self, function: Function) -> str:
        results = [x if isinstance(x, Result) else Result(x) for x in function.results]
        values = [x.value for x in results]
        self.contents = _nest(values)
        arguments = [self.argument(x) for x in function.arguments]
        types = ", ".join(map(_declare_result, results))
        types = types if len(results) == 1 and "{" not in types else f"({types})"
        start = f"func.func {_symbol(function.name)}("
        head = f"{start}{', '.join(arguments)}) -> {types}"
        if len(head) > _WIDTH:
            listed = ",".join(f"\n    {argument}" for argument in arguments)
            head = f"{start}{listed})\n    -> {types}"
        head += _assumptions(function.assumed)
        comments = "".join(
            f"// {line.encode('unicode_escape').decode()}\n"
            for line in function.comments
        )
        return f"{comments}{head} {self.block(self.contents[None], 'return', values)}\n"


def _placement(x: Argument | Result) -> list[str]:
    alignment = f"opk.alignment = {x.alignment:d}" * bool(x.alignment)
    return ["opk.strided" * x.strided, alignment]


def _assumptions(assumed: Mapping[str, Bounds]) -> str:
    entries = (
        f"{literals.string(name)} ={_dictionary(promises)}"
        for name, bounds in assumed.items()
        if (promises := [f"{k} = {n:d}" for k, n in bounds._asdict().items() if n])
    )
    text = _dictionary(entries)
    return text and f"\n    attributes {{opk.assume ={text}}}"


def _declare_result(x: Result) -> str:
    alias = "" if x.may_alias is None else f"opk.may_alias = {x.may_alias:d}"
    return _type(x.value) + _dictionary([alias, *_placement(x)])


def to_mlir(*functions: Function, locations: Locations = "all") -> str:
    """Gives a program's text.

    With `locations="data_errors"`, only the ops that can raise one have a location, so
    that most edits of the user's file leave the text, and its cached module, alone.
    """
    constants: dict[str, str] = {}
    texts = [_FunctionPrinter(locations, constants).function(f) for f in functions]
    texts += [f"func.func private {name}{body}" for body, name in constants.items()]
    return "\n".join(texts)
