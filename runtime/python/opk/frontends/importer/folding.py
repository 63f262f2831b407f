"""Follows the elements of small tensors through the ops that give them.

They are numbers, or the extents of `scalars`. So a shape that a model computes as a
tensor is known at import, or on the host before a launch.
"""

import functools
import math
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opk import ir
from opk import library as L
from opk.ir import DType, Extent, Op, Scalar, Tensor, literals
from opk.ir.literals import Elements

from . import scalars

SMALL = 64
"""The most elements that are followed one by one."""

INDICES = (ir.int32, ir.int64)

_followed: weakref.WeakKeyDictionary[Tensor, Elements | None]
_unknowns: weakref.WeakKeyDictionary[Tensor, Elements]
_followed, _unknowns = weakref.WeakKeyDictionary(), weakref.WeakKeyDictionary()


def _key(
    x: Elements,
    axes: Sequence[int],
    starts: Sequence[int],
    ends: Sequence[int],
    steps: Sequence[int] | None = None,
    decrease_axes: Sequence[int] = (),
) -> tuple[Any, ...]:
    key: list[int | slice] = [slice(None)] * x.ndim
    for i, axis in enumerate(axes):
        part = slice(starts[i], ends[i], steps[i] if steps else 1)
        key[axis] = starts[i] if axis in decrease_axes else part
    return *key, ...


def _set_value(x: Elements, value: Elements, **window: Any) -> Elements:
    y = x.astype(np.result_type(x, value))
    y[_key(x, **window)] = value
    return y


def _pad(
    x: Elements,
    value: Elements | None = None,
    *,
    low: Sequence[int],
    high: Sequence[int],
    mode: str = "constant",
) -> Elements | None:
    if mode != "constant":
        return None
    fill = np.zeros((), x.dtype) if value is None else value
    y = x.astype(np.result_type(x, fill))
    for axis, (before, after) in enumerate(zip(low, high, strict=True)):
        n = y.shape[axis]
        sources = np.arange(-before, n + after)
        ended = np.insert(y, n, fill, axis)
        y = ended.take(np.where((sources < 0) | (sources > n), n, sources), axis)
    return y


def _extreme(pick: Callable[..., Any], is_negative: bool) -> Callable[..., Any]:
    """-0 is below +0, as on the device."""
    return lambda x, y: np.where(
        x == y, np.where(np.signbit(x) == is_negative, x, y), pick(x, y)
    )


def _each(function: Callable[..., Any], *arrays: Elements) -> Elements:
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), object)


def _reduce(
    name: str, identity: int, x: Elements, axes: tuple[int, ...], keepdim: bool = False
) -> Elements:
    step = np.frompyfunc(
        functools.partial(scalars.binary, name), 2, 1, identity=identity
    )
    return np.asarray(step.reduce(x.astype(object), axes, keepdims=keepdim), object)


# An op's function takes its operands' elements, and its attributes by name.
Table = dict[str, Callable[..., Any]]

_CONVERSIONS = "extf truncf fptosi sitofp uitofp extsi extui trunci"

# Each element of the result is one of the operands', whatever that is.
_COPIES: Table = {
    "opk.concat": lambda *parts, axis: np.concatenate(parts, axis),
    "opk.expand": lambda x, shape: np.broadcast_arrays(x, np.empty(shape))[0],
    "opk.gather": lambda x, indices, axis=0: np.take(x, indices, axis),
    "opk.pad": _pad,
    "opk.reshape": lambda x, shape: x.reshape(shape),
    "opk.set_value": _set_value,
    "opk.slice": lambda x, **window: x[_key(x, **window)],
    "opk.tile": lambda x, repeats: np.tile(x, repeats),
    "opk.transpose": lambda x, perm: x.transpose(perm),
    **{f"arith.{name}": lambda x: x for name in _CONVERSIONS.split()},
}

# Only those that NumPy rounds as the device does.
_OF_FLOATS: Table = {
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.divf": np.divide,
    "arith.negf": np.negative,
    "arith.minimumf": _extreme(np.minimum, True),
    "arith.maximumf": _extreme(np.maximum, False),
    "arith.cmpf": lambda x, y, predicate: scalars.relation(predicate)(x, y),
    "math.absf": np.abs,
    "math.ceil": np.ceil,
    "math.floor": np.floor,
    "math.roundeven": np.rint,
    "math.sqrt": np.sqrt,
    "math.isfinite": np.isfinite,
    "math.isinf": np.isinf,
    "math.isnan": np.isnan,
}

_OF_INTEGERS: Table = {
    **{
        name: functools.partial(_each, functools.partial(scalars.binary, name))
        for name in scalars.BINARY
    },
    "arith.cmpi": lambda x, y, predicate: _each(
        functools.partial(scalars.compare, predicate), x, y
    ),
    "arith.select": functools.partial(_each, scalars.select),
    "math.absi": functools.partial(_each, lambda n: scalars.maximum(n, -n)),
    "opk.reduce_prod": functools.partial(_reduce, "arith.muli", 1),
    "opk.reduce_sum": functools.partial(_reduce, "arith.addi", 0),
}

_BROADCASTING = {
    "opk.add": L.add,
    "opk.sub": L.subtract,
    "opk.mul": L.multiply,
    "opk.div": L.divide,
}


def plain_name(op: Op) -> str:
    """Gives one name to an op of opk and to the glue that does not broadcast."""
    if function := _BROADCASTING.get(op.name):
        return function.choose(op.results[0].dtype)
    return "arith.select" if op.name == "opk.where" else op.name


def _small_shape(x: Tensor) -> list[int] | None:
    shape = [n for n in x.shape if isinstance(n, int)]
    is_small = len(shape) == x.ndim and math.prod(n or 1 for n in shape) <= SMALL
    return shape if is_small else None


def _is_on_host(values: Elements) -> bool:
    return values.dtype != object or all(map(scalars.is_host, values.flat))


def _only_rounds_or_wraps(cast: Op) -> bool:
    """Whether a cast clamps nothing, and so converts as `_stored` does."""
    x: Any = cast.operands[0]
    truncates = x.dtype.is_float and not cast.results[0].dtype.is_float
    return not (truncates or cast.attributes.get("saturate"))


def _compute(op: Op, inputs: Sequence[Any], shape: Sequence[int]) -> Any:
    """Gives the result's elements, or None where the op does not fold."""
    if op.name == "tensor.splat":
        fill = op.operands[0].op if isinstance(op.operands[0], Scalar) else None
        op = fill if fill and fill.name == "arith.constant" else op
    name, attributes = plain_name(op), op.attributes
    if name == "arith.constant":
        return np.broadcast_to(attributes["value"], shape)
    if name == "opk.range":
        start, step = attributes["start"], attributes["step"]
        return [start + i * step for i in range(shape[0])]
    if name == "opk.cast":
        return inputs[0] if _only_rounds_or_wraps(op) else None
    if name == "arith.select" and inputs[0].dtype != object:
        return np.where(*inputs)
    if name == "opk.gather" and inputs[1].dtype == object:
        return None
    function = _COPIES.get(name) or _OF_FLOATS.get(name)
    are_integers = not any(x.dtype.kind == "f" for x in inputs)
    if are_integers and (name in scalars.RING or all(map(_is_on_host, inputs))):
        function = function or _OF_INTEGERS.get(name)
    return function(*inputs, **attributes) if function else None


def _stored(values: Any, dtype: DType) -> Elements | None:
    """An array that holds an extent has the type `object`, and no other has."""
    array = np.asarray(values)
    if array.dtype == object and not dtype.is_float:
        array = _each(lambda n: scalars.wrapped(n, dtype), array)
    if array.dtype != object or not any(isinstance(n, Extent) for n in array.flat):
        return literals.stored(array, dtype)
    is_followed = dtype in INDICES or (not dtype.is_float and _is_on_host(array))
    return array if is_followed else None


def _operands(x: Tensor) -> list[Tensor] | None:
    """Gives the tensors that x comes from, if it is small and its op may fold."""
    if x.op is None or x.op.regions or _small_shape(x) is None:
        return None
    # The constant of `opk.pad` is the one operand by name that `_compute` takes.
    if x.op.clauses.keys() - {"value"}:
        return None
    return [y for y in x.op.all_operands if isinstance(y, Tensor)]


def _evaluate(x: Tensor) -> Elements | None:
    operands, shape = _operands(x), _small_shape(x)
    if x.op is None or operands is None or shape is None:
        return None
    inputs = [symbols(y) for y in operands]
    if any(values is None for values in inputs):
        return None
    # No host scalar has a storage type.
    if x.dtype.is_storage and any(constant_elements(y) is None for y in operands):
        return None
    with np.errstate(all="ignore"):
        values = _compute(x.op, inputs, shape)
    return None if values is None else _stored(values, x.dtype)


def elements(x: Tensor) -> Elements | None:
    """Gives the elements of x, if they can be followed."""
    pending = [x]
    while pending:
        y = pending.pop()
        if y in _followed:
            continue
        if waiting := [z for z in _operands(y) or () if z not in _followed]:
            pending += [y, *waiting]
        else:
            _followed[y] = _evaluate(y)
    return _followed[x]


def symbols(x: Tensor) -> Elements | None:
    """As `elements`, but any other small tensor of indices has unknowns of its own."""
    values, shape = elements(x), _small_shape(x)
    if values is not None or shape is None or x.dtype not in INDICES:
        return values
    if x not in _unknowns:
        _unknowns[x] = _each(lambda _: scalars.on_device(x.dtype), np.empty(shape))
    return _unknowns[x]


def is_host(x: Tensor) -> bool:
    """Whether the elements of x are known without data on the device."""
    values = elements(x)
    return values is not None and _is_on_host(values)


def constant_elements(x: Tensor) -> Elements | None:
    values = elements(x)
    return None if values is None or values.dtype == object else values


def only_number(x: Tensor) -> Any:
    """Gives the value of a constant with one element, or None."""
    values = constant_elements(x)
    return values.item() if values is not None and values.size == 1 else None


def constant(values: Any, dtype: DType) -> Tensor:
    """Gives a tensor of numbers, among which may be extents."""
    array = _stored(values, dtype)
    assert array is not None
    if array.dtype != object:
        return L.constant(array, dtype)
    if array.size == 1:
        x = L.full(array.shape, array.item(), dtype)
    else:
        x = L.constant([0 if isinstance(n, Extent) else n for n in array.flat], dtype)
        for i, n in enumerate(array.flat):
            x = L.set_slice(x, {0: slice(i, i + 1)}, n) if isinstance(n, Extent) else x
        x = L.reshape(x, array.shape)
    _followed[x] = array
    return x


def folded(x: Tensor) -> Tensor:
    """Gives x, made from its elements if the host knows them."""
    if not is_host(x) or (x.op and x.op.name == "arith.constant"):
        return x
    return constant(elements(x), x.dtype)
