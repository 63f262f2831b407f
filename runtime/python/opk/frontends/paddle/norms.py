"""What each of Paddle's normalisations becomes."""

from collections.abc import Mapping, Sequence

from opk import library as L
from opk.frontends.importer import formulas
from opk.frontends.importer.model import Rule
from opk.ir import Tensor, require

from .layouts import channel_axis


def _layer_norm(
    x: Tensor, *weights: Tensor | None, epsilon: float, begin_norm_axis: int
) -> Sequence[Tensor]:
    """The weights are flat."""
    axis = L.normalize_axis(begin_norm_axis, x.ndim)
    scale, bias = (w and formulas.as_row(w, x, axis) for w in weights)
    epsilon = formulas.shortest(epsilon, x)
    return L.layer_norm_with_statistics(x, scale, bias, epsilon, axis)


def trains(modes: Mapping[str, object]) -> bool:
    """Whether a batch norm takes the batch's statistics, and updates its own."""
    is_test = modes["is_test"] and not modes["trainable_statistics"]
    return not (modes["use_global_stats"] or is_test)


def _batch_norm(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    scale: Tensor | None,
    bias: Tensor | None,
    *,
    momentum: float,
    epsilon: float,
    data_format: str,
    **modes: bool,
) -> list[Tensor]:
    """In training it gives also the next running mean and variance."""
    require(len(modes) == 3, f"is not in a form that opk knows: it has {list(modes)}")
    axis = channel_axis(data_format)
    if not trains(modes):
        return [L.batch_norm(x, mean, variance, scale, bias, epsilon, axis)]
    y, *own = L.batch_norm_training(x, scale, bias, epsilon, axis)
    return [y, *formulas.running_averages([mean, variance], own, momentum)]


def _group_norm(
    x: Tensor,
    scale: Tensor | None,
    bias: Tensor | None,
    *,
    epsilon: float,
    groups: int,
    data_format: str,
) -> Tensor:
    return L.group_norm(x, groups, scale, bias, epsilon, channel_axis(data_format))


RULES: dict[str, Rule] = {
    "layer_norm": _layer_norm,
    "batch_norm": _batch_norm,
    "instance_norm": lambda x, scale, bias, epsilon: L.instance_norm(
        x, scale, bias, epsilon
    ),
    "group_norm": _group_norm,
}
