"""The integers of small tensors, as ints and extents that wrap as their type does.

Models keep shapes in tensors, so an element may be a host scalar. It may also stand for
an integer on the device, which is followed only through sums and products, so that it
cancels in the length of a window `i : i + c`.
"""

import itertools
import operator
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from opk import ir
from opk import library as L
from opk.ir import DType, Extent, Scalar, Size, extents, glue, require
from opk.ir.graph import MAX_ELEMENTS

Range = tuple[int, int]


class _OnDevice(Scalar):
    """Stands for an element of a tensor, and is never printed."""


def on_device(dtype: DType) -> Extent:
    return ir.extent(_OnDevice(dtype), is_size=False)


def _nodes(x: object) -> Iterator[object]:
    yield x
    if isinstance(x, Extent):
        for operand in x.operands:
            yield from _nodes(operand)


def is_host(x: object) -> bool:
    return not any(isinstance(node, _OnDevice) for node in _nodes(x))


def is_short(x: Size) -> bool:
    """Whether x may stay a formula. Without a limit, those grow with the model."""
    nodes = list(itertools.islice(_nodes(x), 1, 65))
    return len(nodes) < 64 and all(abs(n) < 2**32 for n in nodes if isinstance(n, int))


def _scalar(x: Size) -> Scalar:
    if isinstance(x, Extent) and x.kind == "scalar":
        scalar: Scalar = x.operands[0]
        return scalar
    return glue.scalar(x)


def _extent(x: Scalar) -> Extent:
    return ir.extent(L.astype(x, ir.int64), is_size=x.dtype is ir.bool_)


def _operand(x: Any, name: str) -> Any:
    """Gives what the conversion `name` makes x from, or None."""
    x = x.operands[0] if isinstance(x, Extent) and x.kind == "scalar" else x
    is_match = isinstance(x, Scalar) and x.op and x.op.name == name
    return x.op.operands[0] if is_match else None


def _range_of(dtype: DType) -> Range:
    lowest, highest = ir.finite_range(dtype)
    return int(lowest), int(highest)


_ANY = _range_of(ir.int64)
_MONOTONE: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "mul": operator.mul,
    "min": min,
    "max": max,
    "floordiv": operator.floordiv,
}


def span(x: Size) -> Range:
    """Gives the least and the greatest that x could be."""
    if isinstance(x, int):
        return x, x
    if x.kind in ("dim", "broadcast"):
        return 0, MAX_ELEMENTS
    if x.kind == "scalar":
        narrow = _operand(x, "arith.extsi") or _operand(x, "arith.extui")
        return _range_of((narrow or _scalar(x)).dtype)
    (low, high), *others = map(span, x.operands)
    for other in others:
        if x.kind == "floordiv" and other[0] <= 0:
            return _ANY
        ends = [_MONOTONE[x.kind](a, b) for a in (low, high) for b in other]
        low, high = min(ends), max(ends)
    # One that may wrap may be anything.
    return (low, high) if _ANY[0] <= low and high <= _ANY[1] else _ANY


def least(x: Size) -> int:
    return span(x)[0]


def _fits(x: Size, dtype: DType) -> bool:
    (low, high), (lowest, highest) = span(x), _range_of(dtype)
    return lowest <= low and high <= highest


# What an integer on the device is once it has been wrapped to 32 bits.
_narrowed: weakref.WeakValueDictionary[Size, Extent] = weakref.WeakValueDictionary()


def wrapped(x: Size, dtype: DType) -> Size:
    """Gives x as an element of some type holds it."""
    if isinstance(x, int):
        lowest = _range_of(dtype)[0]
        return (x - lowest) % (1 << dtype.bits) + lowest
    if dtype is ir.bool_ or _fits(x, dtype):
        return x
    if is_host(x):
        return _extent(L.astype(_scalar(x), dtype))
    # What the device adds up is a new unknown, the same in `i` and in `i + c`.
    terms: Sequence[Extent] = x.operands if x.kind == "add" else [x]
    device = sum(term for term in terms if not is_host(term))
    if _fits(device, dtype):
        return x
    return x - device + _narrowed.setdefault(device, on_device(dtype))


def unwrapped(x: Size) -> Size:
    """Gives the extent that was wrapped to make x, or else x."""
    wide = _operand(_operand(x, "arith.extsi"), "arith.trunci")
    return _operand(wide, "arith.index_cast") or x


def _truncate(x: Size, y: Size) -> Size:
    return x // y if (least(x) < 0) == (least(y) < 0) else -(-x // y)


# By the names of `arith`. Only those of `RING` hold for extents that may wrap.
RING: dict[str, Callable[[Any, Any], Size]] = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
}
_DIVISIONS: dict[str, Callable[[Any, Any], Size]] = {
    "arith.divsi": _truncate,
    "arith.floordivsi": operator.floordiv,
    "arith.remsi": lambda x, y: x - _truncate(x, y) * y,
}
_BITWISE: dict[str, Callable[[Any, Any], Size]] = {
    "arith.andi": operator.and_,
    "arith.ori": operator.or_,
    "arith.xori": operator.xor,
}
BINARY = RING | _DIVISIONS | _BITWISE
BINARY |= {"arith.minsi": extents.minimum, "arith.maxsi": extents.maximum}


def binary(name: str, x: Size, y: Size) -> Size:
    """Computes an op of `BINARY`, as a formula where that is sure to be right."""
    require(y != 0 or name not in _DIVISIONS, "divides by zero")
    if isinstance(x, int) and isinstance(y, int):
        return BINARY[name](x, y)
    are_sizes = least(x) >= 0 and least(y) >= (1 if name in _DIVISIONS else 0)
    has_formula = name in RING or (are_sizes and name not in _BITWISE)
    if has_formula and is_short(result := BINARY[name](x, y)):
        return result
    if not (is_host(x) and is_host(y)):
        return on_device(ir.int64)
    return _extent(glue.elementwise(name, _scalar(x), _scalar(y)))


def maximum(x: Size, y: Size) -> Size:
    return binary("arith.maxsi", x, y)


def relation(predicate: str) -> Callable[[Any, Any], Any]:
    """Gives Python's operator for a predicate of `arith`, such as "slt" or "oeq"."""
    function: Callable[[Any, Any], Any] = getattr(operator, predicate[-2:])
    return function


def compare(predicate: str, x: Size, y: Size) -> Size:
    """Gives 1 or 0."""
    may_wrap = x != y and _ANY in (span(x), span(y))
    low, high = _ANY if may_wrap else span(x - y)
    differences = low, max(low, min(0, high)), high
    outcomes = {int(relation(predicate)(n, 0)) for n in differences}
    if len(outcomes) == 1:
        return outcomes.pop()
    return _extent(glue.compare(predicate, _scalar(x), _scalar(y)))


def select(condition: Size, x: Size, y: Size) -> Size:
    if isinstance(condition, int) or x == y:
        return x if condition else y
    test = _operand(condition, "arith.extui") or L.astype(_scalar(condition), ir.bool_)
    return _extent(glue.select(test, _scalar(x), _scalar(y)))
