"""What each Paddle op becomes. A rule's parameters have Paddle's attribute names."""

import functools
import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from .graph import Rule
from .ir import FLOATS, Tensor, require
from .ops import (
    activations,
    control,
    maps,
    movement,
    norms,
    reductions,
    scalars,
    windows,
)
from .ops.control import Body
from .ops.known import Integers, constant, constants, integers, number, only_number
from .ops.scalars import sizes

DTYPES = {
    "float16": "f16",
    "bfloat16": "bf16",
    "float32": "f32",
    "float64": "f64",
    "bool": "i1",
    "int8": "i8",
    "int32": "i32",
    "int64": "i64",
    "Undefined(ALL_DTYPE)": None,
}


def _axis(axis: Integers) -> int:
    return constants(axis, "axis")[0]


def _full(shape: Integers, value: Tensor | float, dtype: str) -> Tensor:
    fill = (
        maps.cast(value, dtype) if isinstance(value, Tensor) else constant(value, dtype)
    )
    return movement.full(integers(shape, "shape"), fill)


def _values(*_: Tensor, shape: list[int], dtype: str, values: list[Any]) -> Tensor:
    return constant(np.reshape(values, shape), dtype)


def _scale(x: Tensor, scale: Tensor, *, bias: float, bias_after_scale: bool) -> Tensor:
    if x.dtype in ("f16", "bf16"):
        # The factor and the bias are f32, and a half may not hold them.
        wide = maps.cast(x, "f32")
        y = _scale(wide, scale, bias=bias, bias_after_scale=bias_after_scale)
        return maps.cast(y, x.dtype)
    factor = only_number(scale)
    if x.dtype not in FLOATS:
        is_whole = factor is not None and factor % 1 == 0 and bias % 1 == 0
        require(is_whole, "scales integers by what may be a fraction")
    if bias and not bias_after_scale:
        x = maps.add(x, bias)
    if factor != 1:
        x = maps.multiply(x, maps.cast(movement.reshape(scale, []), x.dtype))
    return maps.add(x, bias) if bias and bias_after_scale else x


def _clip(x: Tensor, *bounds: Tensor) -> Tensor:
    return maps.clip(x, *(maps.cast(movement.reshape(b, []), x.dtype) for b in bounds))


def _dropout(
    x: Tensor, _: object, p: Tensor, *, is_test: bool, mode: str, **seeding: object
) -> Tensor:
    require(is_test, "is in training mode")
    return x if mode == "upscale_in_train" else maps.multiply(x, 1 - number(p, "rate"))


def _prelu(x: Tensor, alpha: Tensor, *, data_format: str, mode: str) -> Tensor:
    if mode == "all":
        return activations.prelu(x, movement.reshape(alpha, []))
    if mode == "channel":
        axis = x.axis(-1 if data_format == "NHWC" else 1)
        return activations.prelu(x, movement.reshape(alpha, [-1]), axis)
    return activations.prelu(x, movement.reshape(alpha, sizes(x)[1:]))


def _batch_norm(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    scale: Tensor | None,
    bias: Tensor | None,
    *,
    is_test: bool,
    momentum: float,
    epsilon: float,
    data_format: str,
    use_global_stats: bool,
    trainable_statistics: bool,
) -> Tensor:
    is_fixed = use_global_stats or (is_test and not trainable_statistics)
    require(is_fixed, "is in training mode")
    axis = 1 if data_format.startswith("NC") else -1
    return norms.batch_norm(x, scale, bias, mean, variance, epsilon, axis)


def _group_norm(
    x: Tensor,
    scale: Tensor | None,
    bias: Tensor | None,
    *,
    epsilon: float,
    groups: int,
    data_format: str,
) -> Tensor:
    require(data_format.startswith("NC"), f"opk has no group norm in {data_format!r}")
    return norms.group_norm(x, scale, bias, epsilon, groups)


def _reduce(
    name: str,
    x: Tensor,
    axis: Integers,
    *,
    keepdim: bool,
    reduce_all: bool = False,
    **attributes: float,
) -> Tensor:
    """No axes means all of them."""
    axes = None if reduce_all or x.rank == 0 else constants(axis, "axes") or None
    return reductions.reduce(name, x, axes, keepdim, **attributes)


def _sum(x: Tensor, axis: Integers, *, dtype: str | None, keepdim: bool) -> Tensor:
    dtype = dtype or ("i64" if x.dtype in ("i1", "i32") else x.dtype)
    return _reduce("reduce_sum", maps.cast(x, dtype), axis, keepdim=keepdim)


def _p_norm(
    x: Tensor,
    *,
    porder: float,
    axis: int,
    epsilon: float,
    keepdim: bool,
    asvector: bool,
) -> Tensor:
    """Only the gradient uses `epsilon`."""
    return _reduce("p_norm", x, axis, keepdim=keepdim, reduce_all=asvector, p=porder)


def _arg_extreme(
    name: str, x: Tensor, axis: Tensor, *, keepdims: bool, flatten: bool, dtype: str
) -> Tensor:
    if flatten:
        index = reductions.arg_extreme(name, movement.flatten(x, 0, x.rank), 0, False)
        index = movement.reshape(index, [1] * x.rank * keepdims)
    else:
        index = reductions.arg_extreme(name, x, _axis(axis), keepdims)
    return maps.cast(index, dtype)


def _histogram(
    x: Tensor,
    weight: Tensor | None = None,
    *,
    bins: int,
    min: float,
    max: float,
    density: bool = False,
) -> Tensor:
    require(not weight and not density, "opk's histogram has no weights or density")
    return reductions.histogram(x, bins, min, max)


def _matrix_rank(
    x: Tensor, tol: Tensor | float, *, use_default_tol: bool, hermitian: bool
) -> Tensor:
    if use_default_tol:
        return reductions.matrix_rank(x, hermitian=hermitian)
    key = "tol" if isinstance(tol, Tensor) else "atol"
    return reductions.matrix_rank(x, **{key: tol}, rtol=0.0, hermitian=hermitian)


def _matrix_rank_atol_rtol(
    x: Tensor, atol: Tensor, rtol: Tensor | None, *, hermitian: bool
) -> Tensor:
    relative = rtol and only_number(rtol)
    require(relative is not None or not rtol, "its rtol must be one constant")
    return reductions.matrix_rank(x, tol=atol, rtol=relative, hermitian=hermitian)


def _broadcast(inputs: Sequence[Tensor]) -> list[list[Tensor]]:
    shapes = [sizes(x) for x in inputs]
    return [[functools.reduce(movement.expand, shapes, x) for x in inputs]]


def _squeeze(x: Tensor, axis: Integers) -> Tensor:
    """An axis whose extent is not 1 stays."""
    axes = {x.axis(i) for i in constants(axis, "axes")}
    ones = sorted(i for i in axes if x.shape[i] in (1, None))
    return movement.squeeze(x, ones if axes else None)


def _unsqueeze(x: Tensor, axis: Integers) -> Tensor:
    """Each axis counts those that were inserted before it."""
    for place in constants(axis, "axes"):
        x = movement.unsqueeze(x, [place])
    return x


def _flatten(x: Tensor, *, start_axis: int, stop_axis: int) -> Tensor:
    x = x if x.rank else movement.reshape(x, [1])
    return movement.flatten(x, x.axis(start_axis), x.axis(stop_axis) + 1)


def _expand(x: Tensor, shape: Integers) -> Tensor:
    """-1 keeps an extent."""
    given = integers(shape, "shape")
    return movement.expand(x, [scalars.select(scalars.less(n, 0), 1, n) for n in given])


def _gather(x: Tensor, index: Tensor, axis: Integers) -> Tensor:
    """A column of indices counts as a vector."""
    index = movement.squeeze(index, [1]) if index.rank == 2 else index
    return movement.gather(x, index, _axis(axis))


def _embedding(ids: Tensor, table: Tensor, *, padding_idx: int, sparse: bool) -> Tensor:
    rows = movement.gather(table, ids)
    if padding_idx == -1:
        return rows
    return maps.where(movement.unsqueeze(maps.equal(ids, padding_idx), [-1]), 0, rows)


def _slice(
    x: Tensor,
    starts: Integers,
    ends: Integers,
    steps: Integers | None = None,
    *,
    axes: list[int],
    decrease_axis: Sequence[int] = (),
) -> Tensor:
    w = windows.window(x, axes, starts, ends, steps, decrease_axis)
    return windows.slice_of(x, w)


def _set_tensor(
    x: Tensor,
    value: Tensor,
    *bounds: Integers,
    axes: list[int],
    decrease_axes: list[int],
    none_axes: list[int],
) -> Tensor:
    is_one = all(extent == 1 for extent in value.shape)
    require(is_one or not none_axes, "opk cannot set a window that has new axes")
    starts, ends, steps = bounds
    w = windows.window(x, axes, starts, ends, steps, decrease_axes)
    return windows.set_value(x, w, value)


def _set_value(
    x: Tensor, *bounds: Integers, shape: list[int], values: list[Any], **axes: list[int]
) -> Tensor:
    value = _values(shape=shape, dtype=x.dtype, values=values)
    return _set_tensor(x, value, *bounds, **axes)


def _split(x: Tensor, sections: Integers, axis: Integers) -> list[list[Tensor]]:
    """One section may be -1, for the rest."""
    lengths, along = integers(sections, "sections"), x.axis(_axis(axis))
    rest = sizes(x)[along] - sum(lengths) - 1
    return [windows.split(x, [rest if n == -1 else n for n in lengths], along)]


def _split_evenly(x: Tensor, axis: Integers, *, num: int) -> list[list[Tensor]]:
    return _split(x, [scalars.divide(sizes(x)[x.axis(_axis(axis))], num)] * num, axis)


class _Unset(Tensor):
    """Stands for a variable that a loop is the first to assign."""


def unset(shape: list[int], value: float, dtype: str) -> Tensor:
    return control.hidden(constant(value, dtype), _Unset)


def _while(first: Tensor, *inits: Tensor, body: Body) -> Sequence[Tensor]:
    """The body gives the next predicate before the carried values."""

    def turn(_: Tensor, *carried: Tensor) -> list[Tensor]:
        more, *results = body(*carried)
        return [control.truth(more), *results]

    carried = [control.truth(first), *inits]
    if any(isinstance(x, _Unset) for x in inits):
        # A turn that is not part of the loop shows their shapes.
        sample = turn(
            *(x if isinstance(x, _Unset) else control.hidden(x) for x in carried)
        )
        carried = [
            movement.full(sizes(like), constant(0, x.dtype))
            if isinstance(x, _Unset)
            else x
            for x, like in zip(carried, sample, strict=True)
        ]
    return control.loop(carried, lambda more, *_: [more], turn)[1:]


RULES: dict[str, Rule] = {
    # Lists of tensors
    "builtin.combine": lambda *tensors: [list(tensors)],
    "builtin.split": lambda tensors: tensors,
    # Constants and shapes
    "full": _full,
    "full_int_array": lambda value, dtype: constant(value, dtype),
    "full_like": lambda x, value, dtype: _full(sizes(x), value, dtype or x.dtype),
    "fill": lambda x, value: _full(sizes(x), value, x.dtype),
    "full_with_tensor": lambda value, shape, dtype: _full(shape, value, dtype),
    "assign_value": _values,
    "arange": lambda start, end, step, dtype: movement.arange(
        number(start, "length"), number(end, "length"), number(step, "length"), dtype
    ),
    "eye": lambda rows, columns, dtype: movement.eye(
        integers(rows, "shape")[0], integers(columns, "shape")[0], dtype
    ),
    "one_hot": lambda x, depth: movement.one_hot(
        x, integers(depth, "depth")[0], "f32", is_lenient=False
    ),
    "shape": lambda x: constant(sizes(x), "i32"),
    "shape64": lambda x: constant(sizes(x), "i64"),
    "numel": lambda x: constant(scalars.product(sizes(x)), "i64"),
    # Copies and casts
    "assign": lambda x: x,
    "assign_out": lambda x, target: x,
    "share_data": lambda x: x,
    "dropout": _dropout,
    "cast": maps.cast,
    # Arithmetic
    "add": maps.add,
    "subtract": maps.subtract,
    "multiply": maps.multiply,
    "divide": maps.divide,
    "floor_divide": maps.floor_divide,
    "remainder": maps.modulo,
    "add_n": lambda inputs: functools.reduce(maps.add, inputs),
    "scale": _scale,
    "increment": lambda x, value: maps.add(x, value),
    "pow": lambda x, y: maps.power(x, y),
    "elementwise_pow": maps.power,
    "square": lambda x: maps.power(x, 2),
    "minimum": maps.minimum,
    "maximum": maps.maximum,
    "fmin": maps.fmin,
    "fmax": maps.fmax,
    "clip": _clip,
    "lerp": maps.lerp,
    "abs": maps.absolute,
    "floor": maps.floor,
    "ceil": maps.ceil,
    "sqrt": maps.sqrt,
    "rsqrt": maps.rsqrt,
    "log1p": maps.log1p,
    "reciprocal": lambda x: maps.divide(1, x),
    **maps.MATH,
    # Comparisons and logic
    "equal": maps.equal,
    "not_equal": maps.not_equal,
    "less_than": maps.less,
    "less_equal": maps.at_most,
    "greater_than": maps.greater,
    "greater_equal": maps.at_least,
    "isnan": lambda x: maps.not_equal(x, x),
    "isinf": lambda x: maps.equal(maps.absolute(x), math.inf),
    "isfinite": lambda x: maps.less(maps.absolute(x), math.inf),
    "logical_and": maps.logical_and,
    "logical_or": maps.logical_or,
    "logical_xor": maps.logical_xor,
    "logical_not": maps.logical_not,
    "bitwise_and": maps.bit_and,
    "bitwise_or": maps.bit_or,
    "bitwise_xor": maps.bit_xor,
    "bitwise_not": maps.bit_not,
    "where": maps.where,
    # Activations and norms
    "relu": activations.relu,
    "leaky_relu": lambda x, negative_slope: activations.leaky_relu(x, negative_slope),
    "prelu": _prelu,
    "gelu": activations.gelu,
    "sigmoid": activations.sigmoid,
    "silu": activations.swish,
    "swish": activations.swish,
    "relu6": lambda x: activations.hard_tanh(x, 0, 6),
    "elu": activations.elu,
    "celu": activations.celu,
    "selu": activations.selu,
    "hardtanh": lambda x, t_min, t_max: activations.hard_tanh(x, t_min, t_max),
    "hardsigmoid": activations.hard_sigmoid,
    "hardswish": activations.hard_swish,
    "softsign": activations.softsign,
    "softmax": lambda x, axis: reductions.softmax(x, axis),
    "log_softmax": lambda x, axis: reductions.softmax(x, axis, log=True),
    "layer_norm": lambda x, scale, bias, epsilon, begin_norm_axis: norms.layer_norm(
        x, scale, bias, epsilon, begin_norm_axis
    ),
    "batch_norm": _batch_norm,
    "instance_norm": norms.instance_norm,
    "group_norm": _group_norm,
    # Reductions
    "sum": _sum,
    "prod": partial(_reduce, "reduce_prod"),
    "mean": partial(_reduce, "reduce_mean"),
    "min": partial(_reduce, "reduce_min"),
    "max": partial(_reduce, "reduce_max"),
    "amin": partial(_reduce, "reduce_min"),
    "amax": partial(_reduce, "reduce_max"),
    "any": partial(_reduce, "reduce_any"),
    "all": partial(_reduce, "reduce_all"),
    "logsumexp": partial(_reduce, "logsumexp"),
    "p_norm": _p_norm,
    "frobenius_norm": lambda x, axis, keep_dim, reduce_all: _reduce(
        "p_norm", x, axis, keepdim=keep_dim, reduce_all=reduce_all
    ),
    "argmax": partial(_arg_extreme, "argmax"),
    "argmin": partial(_arg_extreme, "argmin"),
    # Scans, counting, selection and matrices
    "cumprod": lambda x, dim, exclusive, reverse: reductions.cumprod(
        x, dim, exclusive, reverse
    ),
    "histogram": _histogram,
    "kthvalue": reductions.kthvalue,
    "inverse": reductions.inverse,
    "matrix_rank": _matrix_rank,
    "matrix_rank_tol": _matrix_rank,
    "matrix_rank_atol_rtol": _matrix_rank_atol_rtol,
    # Data movement
    "reshape": lambda x, shape: movement.reshape(
        x, movement.copying_zeros(x, integers(shape, "shape"))
    ),
    "flatten": _flatten,
    "squeeze": _squeeze,
    "unsqueeze": _unsqueeze,
    "transpose": movement.transpose,
    "expand": _expand,
    "expand_as": lambda x, y, target_shape: _expand(x, sizes(y) if y else target_shape),
    "broadcast_tensors": _broadcast,
    "tile": lambda x, repeats: movement.tile(x, integers(repeats, "repeats")),
    "concat": lambda parts, axis: movement.concat(parts, _axis(axis)),
    "stack": lambda parts, axis: movement.concat(
        [movement.unsqueeze(x, [axis]) for x in parts], axis
    ),
    "split": _split,
    "split_with_num": _split_evenly,
    "slice": _slice,
    "strided_slice": _slice,
    "set_value": _set_value,
    "set_value_with_tensor": _set_tensor,
    "gather": _gather,
    "index_select": movement.gather,
    "embedding": _embedding,
    "tril": lambda x, diagonal: movement.triangle(x, constant(diagonal, "i64"), False),
    "triu": lambda x, diagonal: movement.triangle(x, constant(diagonal, "i64"), True),
    # Control flow
    "if": control.conditional,
    "while": _while,
}


def rule(op: str) -> Rule | None:
    """The form of an op that works in place has an underscore after its name."""
    return RULES.get(op.removesuffix("_"))
