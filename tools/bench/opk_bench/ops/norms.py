"""Layer norm, its gradient, and moments."""

import torch
from torch import Tensor

from ..check import check_bound, tolerance
from ..problem import Expected, Judge, Problem, Spec
from ..workloads import Row
from .common import held_rows, summed

EPSILON = 1e-5


def layer_norm_specs(row: Row) -> tuple[Spec, Spec, Spec]:
    """The types of x, of a parameter and of a statistic."""
    *rows, width = row.shapes[0]
    split = 0 if rows else None
    return (
        Spec([*rows, width], row.dtype, split),
        Spec([width], row.dtype, split=None),
        Spec(rows, "f64" if row.dtype == "f64" else "f32", split),
    )


def expected_layer_norm(x: Tensor, w: Tensor, b: Tensor, dtype: str) -> list[Expected]:
    t = tolerance(dtype)
    mean = x.mean(-1, keepdim=True)
    centred = x - mean
    variance = centred.square().mean(-1, keepdim=True)
    inverse = (variance + EPSILON).rsqrt()
    mean_size = x.abs().mean(-1, keepdim=True)
    size = x.abs() + mean_size
    return [
        Expected(centred * inverse * w + b, t * (size * inverse * w.abs() + b.abs())),
        Expected(mean.squeeze(-1), t * mean_size.squeeze(-1)),
        Expected(variance.squeeze(-1), t * size.square().mean(-1)),
    ]


def layer_norm(row: Row) -> Problem:
    x, parameter, statistic = layer_norm_specs(row)
    return Problem(
        inputs={"x": held_rows(x), "w": parameter, "b": parameter},
        results={"y": x, "mean": statistic, "var": statistic},
        body="%y, %mean, %var = opk.layer_norm %x scale(%w) bias(%b)"
        " : ($x, $w, $b) -> ($y, $mean, $var)",
        peer=lambda x, w, b: torch.native_layer_norm(x, w.shape, w, b, EPSILON),
        reference=lambda x, w, b: expected_layer_norm(x, w, b, row.dtype),
    )


def save_statistics(x: Tensor, mean: Tensor, var: Tensor, *_: Tensor) -> None:
    saved_var, saved_mean = torch.var_mean(x.to(mean.dtype), -1, correction=0)
    mean.copy_(saved_mean)
    var.copy_(saved_var)


def as_pytorch_saves(
    x: Tensor, mean: Tensor, var: Tensor, dy: Tensor, w: Tensor
) -> list[Tensor]:
    """PyTorch's forward pass saves the reciprocal of the deviation."""
    return [x, mean.unsqueeze(-1), (var.unsqueeze(-1) + EPSILON).rsqrt(), dy, w]


def layer_norm_grad(row: Row) -> Problem:
    x, parameter, statistic = layer_norm_specs(row)
    held = held_rows(x, operands=2)
    params = bool(row.attrs.get("params", False))
    gradients = {"dw": parameter, "db": parameter}

    def peer(x: Tensor, mean: Tensor, inverse: Tensor, dy: Tensor, w: Tensor) -> object:
        # Only the shape of the bias is used, so the scale stands in for it.
        return torch.ops.aten.native_layer_norm_backward(
            dy, x, w.shape, mean, inverse, w, w, [True, params, params]
        )

    def reference(*chunk: Tensor) -> list[Expected]:
        x, mean, inverse, dy, w = as_pytorch_saves(*chunk)
        t = tolerance(row.dtype)

        def correction(g: Tensor, unit: Tensor) -> Tensor:
            return g.mean(-1, keepdim=True) + unit * (g * unit).mean(-1, keepdim=True)

        unit, unit_size = (x - mean) * inverse, (x.abs() + mean.abs()) * inverse
        g, g_size = dy * w, (dy * w).abs()
        dx = Expected(
            inverse * (g - correction(g, unit)),
            t * inverse * (g_size + correction(g_size, unit_size)),
        )
        if not params:
            return [dx]
        dw = Expected(
            (dy * unit).sum_to_size(w.shape),
            t * (dy.abs() * unit_size).sum_to_size(w.shape),
        )
        return [dx, dw, summed(dy, w.shape, row.dtype)]

    return Problem(
        inputs={
            "x": held,
            "mean": statistic,
            "var": statistic,
            "dy": held,
            "w": parameter,
        },
        results={"dx": x} | (gradients if params else {}),
        body="%dx, %dw, %db = opk.layer_norm_grad %x, %mean, %var, %dy scale(%w)"
        " : ($x, $mean, $var, $dy, $w) -> ($dx, $w, $w)",
        forward=save_statistics,
        peer_inputs=as_pytorch_saves,
        peer=peer,
        reference=reference,
    )


def moments(row: Row) -> Problem:
    shape, axes, t = row.shapes[0], row.attrs["axis"], tolerance(row.dtype)
    kept = [extent for axis, extent in enumerate(shape) if axis not in axes]
    result = Spec(kept, "f64" if row.dtype == "f64" else "f32")

    def check(x: Tensor, mean: Tensor, variance: Tensor) -> None:
        x = x.double()
        size = x.abs() + x.abs().mean(axes, keepdim=True)
        expected = Expected(x.mean(axes), t * x.abs().mean(axes))
        check_bound("mean", result, mean, expected, 0)
        expected = Expected(x.var(axes, correction=0), t * size.square().mean(axes))
        check_bound("variance", result, variance, expected, 0)

    return Problem(
        inputs={"x": Spec(shape, row.dtype)},
        results={"mean": result, "variance": result},
        body=f"%mean, %variance = opk.moments %x {{axes = {axes}}}"
        " : ($x) -> ($mean, $variance)",
        peer=lambda x: torch.var_mean(x, axes, correction=0),
        reference=Judge(check),
    )


OPS = {op.__name__: op for op in (layer_norm, layer_norm_grad, moments)}
