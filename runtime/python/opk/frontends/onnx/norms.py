"""What each of ONNX's normalisations becomes."""

import math
from collections.abc import Sequence

from onnx import TensorProto

from opk import ir
from opk import library as L
from opk.frontends.importer import formulas
from opk.frontends.importer.model import Rule
from opk.ir import Tensor, require
from opk.ir.extents import product

from .dtypes import element_type


def _weight(w: Tensor | None, x: Tensor, axis: int) -> Tensor | None:
    """A norm's weight may have any shape that broadcasts to x."""
    is_row = w and formulas.is_row(w, x, axis, is_one_way=True)
    return formulas.as_row(w, x, axis) if w and is_row else w


def _layer_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    *,
    epsilon: float,
    axis: int = -1,
    stash_type: int = TensorProto.FLOAT,
) -> list[Tensor]:
    axis, epsilon = L.normalize_axis(axis, x.ndim), formulas.shortest(epsilon, x)
    y, mean, variance = L.layer_norm_with_statistics(
        x, _weight(scale, x, axis), _weight(bias, x, axis), epsilon, axis
    )
    return [y] + [
        L.astype(L.expand_dims(z, range(axis, x.ndim)), element_type(stash_type))
        for z in (mean, L.rsqrt(L.add(variance, epsilon)))
    ]


def _batch_norm(
    x: Tensor,
    *weights: Tensor,
    epsilon: float,
    momentum: float,
    training_mode: int = 0,
) -> list[Tensor]:
    """In training it gives also the next running mean and variance."""
    scale, bias, mean, variance = weights
    if not training_mode:
        return [L.batch_norm(x, mean, variance, scale, bias, epsilon)]
    y, *own = L.batch_norm_training(x, scale, bias, epsilon)
    return [y, *formulas.running_averages([mean, variance], own, momentum)]


def _stashed(x: Tensor, stash_type: int) -> Tensor:
    """`x`, for statistics that are at least as precise as a node asks for."""
    return L.astype(x, ir.float64) if stash_type == TensorProto.DOUBLE else x


def _rms_norm(
    x: Tensor,
    scale: Tensor,
    epsilon: float,
    axis: int = -1,
    stash_type: int = TensorProto.FLOAT,
) -> Tensor:
    """The result has the type of the scale."""
    x = _stashed(L.astype(x, L.promote_types(x.dtype, scale.dtype)), stash_type)
    y = L.rms_norm(x, _weight(scale, x, axis), formulas.shortest(epsilon, x), axis)
    return L.astype(y, scale.dtype)


def _group_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    num_groups: int,
    epsilon: float,
    stash_type: int = TensorProto.FLOAT,
) -> Tensor:
    y = L.group_norm(_stashed(x, stash_type), num_groups, scale, bias, epsilon)
    return L.astype(y, x.dtype)


def group_norm_by_group(
    x: Tensor, scale: Tensor, bias: Tensor, num_groups: int, epsilon: float
) -> Tensor:
    """Before opset 21, the weights have a value for each group."""
    batch, channels, *rest = x.shape
    rows = L.reshape(x, [batch, num_groups, product([channels // num_groups, *rest])])
    return L.reshape(L.instance_norm(rows, scale, bias, epsilon), x.shape)


@L.rounded_once
def _mean_variance_norm(x: Tensor, axes: Sequence[int] = (0, 2, 3)) -> Tensor:
    mean, variance = L.moments(x, axes, keepdims=True)
    # A variance that has overflowed must not give zeros.
    deviation = L.where(L.isinf(variance), math.nan, L.sqrt(variance))
    return L.divide(L.subtract(x, mean), L.add(deviation, 1e-9))


@L.rounded_once
def _lp_norm(x: Tensor, axis: int = -1, p: int = 2) -> Tensor:
    """A row of zeros stays so."""
    require(p in (1, 2), f"its p must be 1 or 2, not {p}")
    norm = L.vector_norm(x, axis, keepdims=True, ord=p)
    return L.where(L.equal(norm, 0), 0, L.divide(x, norm))


@L.rounded_once
def _local_response_norm(
    x: Tensor, *, alpha: float, beta: float, bias: float, size: int
) -> Tensor:
    channels = L.Pool([size], [1], [((size - 1) // 2, size // 2)], axes=[1])
    squares = L.sum(L.square(channels.windows(x)), -1)
    squares = L.where(L.isinf(squares), math.nan, squares)
    return L.multiply(x, L.pow(L.add(L.multiply(squares, alpha / size), bias), -beta))


RULES: dict[str, Rule] = {
    "LayerNormalization": _layer_norm,
    "RMSNormalization": _rms_norm,
    "BatchNormalization": _batch_norm,
    "InstanceNormalization": lambda x, scale, bias, epsilon: L.instance_norm(
        x, scale, bias, epsilon
    ),
    "GroupNormalization": _group_norm,
    "MeanVarianceNormalization": _mean_variance_norm,
    "LpNormalization": _lp_norm,
    "LRN": _local_response_norm,
}
