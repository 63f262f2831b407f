"""What each of Paddle's losses becomes."""

from typing import Any

from opk import library as L
from opk.frontends.importer.model import Rule
from opk.ir import Tensor


def _cross_entropy(
    x: Tensor,
    label: Tensor,
    *,
    soft_label: bool,
    use_softmax: bool,
    numeric_stable_mode: bool,
    ignore_index: int,
    axis: int,
) -> list[Tensor]:
    """Gives the probabilities and the loss. The loss and a hard label keep the axis."""
    axis = L.normalize_axis(axis, x.ndim)
    target = label if soft_label else L.squeeze(label, axis)
    options: Any = {"ignore_index": ignore_index, "reduction": "none", "axis": axis}
    if use_softmax:
        loss = L.cross_entropy(x, target, **options)
        return [L.softmax(x, axis), L.expand_dims(loss, axis)]
    # Paddle takes the logarithm of 0 as -1e20.
    logs = L.maximum(L.log(L.widen(x)), -1e20)
    if soft_label:
        chances = L.require_shape(L.widen(target), x.shape)
        loss = L.negative(L.sum(L.multiply(logs, chances), axis))
    else:
        loss = L.nll_loss(logs, target, **options)
    return [x, L.astype(L.expand_dims(loss, axis), x.dtype)]


def _nll_loss(
    x: Tensor,
    label: Tensor,
    weight: Tensor | None,
    *,
    ignore_index: int,
    reduction: Any,
) -> list[Tensor]:
    """A mean over no weight is 0."""
    loss, total = L.nll_loss_with_total(
        x, label, weight, ignore_index=ignore_index, reduction=reduction
    )
    return [L.where(L.equal(total, 0), 0, loss) if reduction == "mean" else loss, total]


@L.rounded_once
def _binary_cross_entropy(x: Tensor, label: Tensor) -> Tensor:
    """A logarithm goes no lower than -100."""
    label = L.require_shape(label, x.shape)
    yes, no = (L.maximum(y, -100) for y in (L.log(x), L.log1p(L.negative(x))))
    return L.subtract(L.multiply(L.subtract(label, 1), no), L.multiply(label, yes))


@L.rounded_once
def _sigmoid_cross_entropy(
    x: Tensor,
    label: Tensor,
    pos_weight: Tensor | None = None,
    *,
    normalize: bool,
    ignore_index: int,
) -> Tensor:
    """`pos_weight` is that of each element, with its label taken into account."""
    label = L.require_shape(label, x.shape)
    surprise = L.negative(L.log_sigmoid(x))
    surprise = L.multiply(surprise, pos_weight) if pos_weight else surprise
    counts = L.not_equal(L.trunc(label), ignore_index)
    loss = L.where(counts, L.add(L.multiply(L.subtract(1, label), x), surprise), 0)
    if not normalize:
        return loss
    return L.divide(loss, L.maximum(L.sum(counts, dtype=x.dtype), 1e-5))


@L.rounded_once
def _label_smooth(label: Tensor, prior: Tensor | None, *, epsilon: float) -> Tensor:
    """Without a prior, the classes are equally likely."""
    classes = label.shape[-1]
    if prior:
        spread = L.multiply(L.reshape(prior, [classes]), epsilon)
    else:
        spread = L.divide(L.constant(epsilon, label.dtype), classes)
    return L.add(L.multiply(label, 1 - epsilon), spread)


RULES: dict[str, Rule] = {
    "cross_entropy_with_softmax": _cross_entropy,
    "nll_loss": _nll_loss,
    "bce_loss": _binary_cross_entropy,
    "sigmoid_cross_entropy_with_logits": _sigmoid_cross_entropy,
    "label_smooth": _label_smooth,
}
