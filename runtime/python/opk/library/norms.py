"""Norms: over the last axes, and by channel. Each rounds its result once."""

import math

from opk import ir
from opk.ir import Number, Tensor, ops, require
from opk.ir.extents import product

from . import elementwise as e
from .dtypes import astype, compute_type, require_float, widen
from .manipulation import along, reshape, squeeze
from .reductions import moments
from .shapes import broadcast_to, normalize_axis


def _is_row(w: Tensor | None, x: Tensor, axis: int) -> bool:
    """Whether the ops can take `w`: it has a value for each normalised element."""
    if w is None:
        return True
    is_typed = w.dtype is x.dtype or (x.dtype.is_half and w.dtype is ir.float32)
    return is_typed and w.shape == x.shape[axis:]


def _affine(x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    for apply, w in ((e.multiply, weight), (e.add, bias)):
        if w is not None:
            x = apply(x, broadcast_to(astype(w, x.dtype), x.shape))
    return x


def layer_norm_with_statistics(
    x: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: Number = 1e-5,
    axis: int = -1,
) -> tuple[Tensor, Tensor, Tensor]:
    """Gives also the mean and the variance, in the shape of the leading axes."""
    require_float(x)
    axis = normalize_axis(axis, x.ndim)
    if not (_is_row(weight, x, axis) and _is_row(bias, x, axis)):
        y, mean, variance = layer_norm_with_statistics(widen(x), None, None, eps, axis)
        return astype(_affine(y, weight, bias), x.dtype), mean, variance
    statistic = compute_type(x.dtype)[x.shape[:axis]]
    return ops.layer_norm(
        x,
        scale=weight,
        bias=bias,
        epsilon=eps,
        begin_norm_axis=axis - x.ndim,
        results=(x.type, statistic, statistic),
    )


def layer_norm(
    x: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: Number = 1e-5,
    axis: int = -1,
) -> Tensor:
    """Normalises over the axes from `axis` on. The weights broadcast to x."""
    return layer_norm_with_statistics(x, weight, bias, eps, axis)[0]


def rms_norm(
    x: Tensor, weight: Tensor | None = None, eps: Number = 1e-5, axis: int = -1
) -> Tensor:
    """Normalises over the axes from `axis` on. The weight broadcasts to x."""
    require_float(x)
    axis = normalize_axis(axis, x.ndim)
    if not _is_row(weight, x, axis):
        y = rms_norm(widen(x), None, eps, axis)
        return astype(_affine(y, weight, None), x.dtype)
    return ops.rms_norm(
        x, scale=weight, epsilon=eps, begin_norm_axis=axis - x.ndim, result=x.type
    )


def _channel_affine(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, axis: int
) -> Tensor:
    x = x if weight is None else e.multiply(x, along(weight, x, axis))
    return x if bias is None else e.add(x, along(bias, x, axis))


def _checked(variance: Tensor) -> Tensor:
    """One that has overflowed must give NaN, and not zeros."""
    return e.where(e.isinf(variance), math.nan, variance)


def _standardized(x: Tensor, mean: Tensor, variance: Tensor, eps: Number) -> Tensor:
    return e.multiply(e.subtract(x, mean), e.rsqrt(e.add(variance, eps)))


def batch_norm(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: Number = 1e-5,
    axis: int = 1,
) -> Tensor:
    """Normalises with the given statistics. The channels run along `axis`."""
    require_float(x)
    wide, axis = widen(x), normalize_axis(axis, x.ndim)
    y = _standardized(wide, along(mean, wide, axis), along(variance, wide, axis), eps)
    return astype(_channel_affine(y, weight, bias, axis), x.dtype)


def batch_norm_training(
    x: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: Number = 1e-5,
    axis: int = 1,
) -> tuple[Tensor, Tensor, Tensor]:
    """Normalises each channel by its own `moments`, which it gives too."""
    axis = normalize_axis(axis, x.ndim)
    mean, variance = moments(x, [i for i in range(x.ndim) if i != axis])
    y = batch_norm(x, mean, _checked(variance), weight, bias, eps, axis)
    return y, mean, variance


def _channel_axis(x: Tensor, axis: int) -> int:
    require(x.ndim >= 2, f"needs a batch and channels, not the shape {x.shape}")
    require(normalize_axis(axis, x.ndim), "axis 0 is the batch's, not the channels'")
    return axis % x.ndim


def instance_norm(
    x: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: Number = 1e-5,
    axis: int = 1,
) -> Tensor:
    """Normalises each channel of each sample. The channels run along `axis`."""
    axis = _channel_axis(x, axis)
    mean, variance = moments(x, set(range(1, x.ndim)) - {axis}, keepdims=True)
    y = _standardized(widen(x), mean, _checked(variance), eps)
    return astype(_channel_affine(y, weight, bias, axis), x.dtype)


def group_norm_with_statistics(
    x: Tensor,
    groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: Number = 1e-5,
    axis: int = 1,
) -> tuple[Tensor, Tensor, Tensor]:
    """Gives also the mean and the variance of each sample's groups."""
    axis = _channel_axis(x, axis)
    channels = x.shape[axis]
    divides = groups > 0 and not (isinstance(channels, int) and channels % groups)
    require(divides, f"cannot divide {channels} channels into {groups} groups")
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    grouped = reshape(x, [*before, groups, product([channels // groups, *after])])
    axes = [*range(1, axis), axis + 1]
    mean, variance = moments(grouped, axes, keepdims=True)
    y = reshape(_standardized(widen(grouped), mean, _checked(variance), eps), x.shape)
    y = astype(_channel_affine(y, weight, bias, axis), x.dtype)
    return y, squeeze(mean, axes), squeeze(variance, axes)


def group_norm(
    x: Tensor,
    groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: Number = 1e-5,
    axis: int = 1,
) -> Tensor:
    """Normalises each group of channels. The weights have a value for each channel."""
    return group_norm_with_statistics(x, groups, weight, bias, eps, axis)[0]
