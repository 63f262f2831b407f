"""Classification losses, as PyTorch defines them. The classes run along `axis`."""

from typing import Literal, get_args

from opk import ir
from opk.ir import Integer, Number, Tensor, require

from . import elementwise as e
from . import reductions as r
from .creation import as_indices, as_tensor, full_like
from .dtypes import astype, require_float, widen
from .indexing import gather_along, positions, take
from .manipulation import along, expand_dims, squeeze
from .shapes import normalize_axis, require_shape

Reduction = Literal["none", "sum", "mean"]


def _class_axis(x: Tensor, axis: int) -> int:
    """A vector is a single sample."""
    require_float(x)
    return 0 if x.ndim == 1 and axis == 1 else normalize_axis(axis, x.ndim)


class _Labels:
    """Each sample's class and weight, in the shape of x with 1 along the classes."""

    def __init__(
        self,
        x: Tensor,
        target: Tensor,
        weight: Tensor | None,
        ignore_index: Integer | None,
        axis: int,
    ) -> None:
        self.axis, samples = axis, x.shape[:axis] + x.shape[axis + 1 :]
        fits = ir.may_equal(target.shape, samples)
        require(
            fits, f"needs a label for each of {samples} samples, not {target.shape}"
        )
        labels = astype(as_indices(require_shape(target, samples)), ir.int64)
        labels = expand_dims(labels, axis)
        self.counts = full_like(labels, True, ir.bool_)
        if ignore_index is not None:
            self.counts = e.not_equal(labels, ignore_index)
        self.classes = e.where(self.counts, labels, 0)
        self.weights = astype(self.counts, x.dtype)
        if weight is not None:
            weight = require_shape(astype(weight, x.dtype), [x.shape[axis]])
            self.weights = self.masked(take(weight, self.classes, 0, wraps=False))

    def masked(self, values: Tensor) -> Tensor:
        """A product with 0 would keep the NaN of a sample that is ignored."""
        return e.where(self.counts, values, 0)

    def pick(self, x: Tensor) -> Tensor:
        return gather_along(x, self.classes, self.axis, wraps=False)


def _require_reduction(reduction: Reduction) -> None:
    require(reduction in get_args(Reduction), f"has no reduction {reduction!r}")


def _reduced(
    losses: Tensor, weights: Tensor, reduction: Reduction, axis: int
) -> Tensor:
    _require_reduction(reduction)
    if reduction == "none":
        return squeeze(losses, axis)
    total = r.sum(losses)
    return total if reduction == "sum" else e.divide(total, r.sum(weights))


def nll_loss_with_total(
    x: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: Integer | None = -100,
    reduction: Reduction = "mean",
    axis: int = 1,
) -> tuple[Tensor, Tensor]:
    """Gives also the sum of the samples' weights, by which a mean divides."""
    axis, wide = _class_axis(x, axis), widen(x)
    labels = _Labels(wide, target, weight, ignore_index, axis)
    losses = labels.masked(
        e.multiply(e.negative(widen(labels.pick(x))), labels.weights)
    )
    loss = _reduced(losses, labels.weights, reduction, axis)
    return astype(loss, x.dtype), astype(r.sum(labels.weights), x.dtype)


def nll_loss(
    x: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: Integer | None = -100,
    reduction: Reduction = "mean",
    axis: int = 1,
) -> Tensor:
    """Minus the log-probability of each label. One out of range is a data error."""
    return nll_loss_with_total(
        x, target, weight, ignore_index=ignore_index, reduction=reduction, axis=axis
    )[0]


def nll_loss_grad(
    x: Tensor,
    dy: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: Integer | None = -100,
    reduction: Reduction = "mean",
    axis: int = 1,
    total: Tensor | None = None,
) -> Tensor:
    """x gives only its shape. `total` is that of `nll_loss_with_total`, if at hand."""
    _require_reduction(reduction)
    axis, wide, dy = _class_axis(x, axis), widen(x), widen(dy)
    labels = _Labels(wide, target, weight, ignore_index, axis)
    if reduction == "none":
        dy = expand_dims(dy, axis)
    elif reduction == "mean":
        dy = e.divide(dy, r.sum(labels.weights) if total is None else widen(total))
    slopes = labels.masked(e.negative(e.multiply(dy, labels.weights)))
    is_label = e.equal(positions(x, axis), labels.classes)
    return astype(e.where(is_label, slopes, 0), x.dtype)


def _surprises(x: Tensor, weight: Tensor | None, axis: int) -> Tensor:
    """Gives the loss that each class would have as the label."""
    y = e.negative(r.log_softmax(x, axis))
    return y if weight is None else e.multiply(y, along(weight, x, axis))


def cross_entropy(
    x: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: Integer | None = -100,
    reduction: Reduction = "mean",
    label_smoothing: Number = 0.0,
    axis: int = 1,
) -> Tensor:
    """The loss of logits, against labels, or against probabilities in their shape."""
    axis, wide, smoothing = _class_axis(x, axis), widen(x), label_smoothing
    if isinstance(smoothing, int | float):
        require(0 <= smoothing <= 1, f"the smoothing {smoothing} is not from 0 to 1")
    if target.dtype.is_float:
        chances = require_shape(astype(target, wide.dtype), x.shape)
        surprises = _surprises(wide, weight, axis)
        losses = r.sum(e.multiply(surprises, chances), axis, keepdims=True)
        weights, counts = full_like(losses, 1), full_like(losses, True, ir.bool_)
    else:
        labels = _Labels(wide, target, weight, ignore_index, axis)
        weights, counts, picked = labels.weights, labels.counts, widen(labels.pick(x))
        # Subtracted after the sum, a large logit would cancel the loss's digits.
        shift = e.where(e.isfinite(picked), picked, 0)
        wide = e.subtract(wide, shift)
        total = r.logsumexp(wide, axis, keepdims=True)
        losses = e.multiply(e.subtract(total, e.subtract(picked, shift)), weights)
        surprises = _surprises(wide, weight, axis)
    if smoothing != 0:
        share = as_tensor(smoothing, wide.dtype)
        spread = e.multiply(r.mean(surprises, axis, keepdims=True), share)
        losses = e.add(e.multiply(losses, e.subtract(1, share)), spread)
    return astype(
        _reduced(e.where(counts, losses, 0), weights, reduction, axis), x.dtype
    )
