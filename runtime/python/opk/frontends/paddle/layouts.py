"""Paddle's `data_format`, in which the channels follow the batch, or come last."""

from opk.ir import Tensor


def channel_axis(data_format: str) -> int:
    return 1 if data_format.startswith("NC") else -1


def spatial_axes(x: Tensor, data_format: str) -> range:
    return range(2, x.ndim) if channel_axis(data_format) == 1 else range(1, x.ndim - 1)
