"""What each of Paddle's ops that move elements by their places becomes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opk import ir
from opk import library as L
from opk.frontends.importer import images, scalars, shapes
from opk.frontends.importer.folding import constant, folded
from opk.frontends.importer.model import Rule
from opk.frontends.importer.operands import Integers, constants, integers
from opk.ir import Extent, Size, Tensor, require
from opk.ir.extents import product

from .layouts import channel_axis, spatial_axes


def one_axis(axis: Integers) -> int:
    return constants(axis, "axis")[0]


def _empty_shape(own: Sequence[Size], wanted: Sequence[Size]) -> list[Size]:
    """For an empty tensor a 0 means 0, and a -1 is what the other extents lack."""
    have, given = ([n for n in shape if n not in (0, -1)] for shape in (own, wanted))
    if wanted.count(-1) != 1:
        return list(wanted)
    rest = product(have) // product(given)
    rest = rest if wanted.count(0) >= own.count(0) else 0
    return [rest if n == -1 else n for n in wanted]


def _reshape(x: Tensor, shape: Integers) -> Tensor:
    """A 0 copies an extent, unless the tensor is empty."""
    x, wanted = shapes.new_shape(x, shape)
    if 0 in x.shape:
        return L.reshape(x, _empty_shape(x.shape, wanted))
    is_empty = scalars.compare("eq", product(x.shape), 0)
    wanted = [
        scalars.select(is_empty, size, copied) if isinstance(size, Extent) else copied
        for size, copied in zip(wanted, shapes.copying_zeros(x, wanted), strict=True)
    ]
    return L.reshape(x, wanted)


def _squeeze(x: Tensor, axis: Integers) -> Tensor:
    """An axis whose extent is not 1 stays."""
    axes = sorted({L.normalize_axis(i, x.ndim) for i in constants(axis, "axes")})
    for i in axes:
        require(
            isinstance(x.shape[i], int) or scalars.span(x.shape[i])[1] <= 1,
            f"the dynamic extent of axis {i} decides its rank; give that axis a size "
            "in the InputSpec, or drop it with reshape or an index",
        )
    ones = [i for i in axes if ir.may_equal([x.shape[i]], [1])]
    return L.squeeze(x, ones if axes else None)


def _unsqueeze(x: Tensor, axis: Integers) -> Tensor:
    """Each axis counts those that were inserted before it."""
    for place in constants(axis, "axes"):
        x = L.expand_dims(x, [place])
    return x


def _flatten(x: Tensor, *, start_axis: int, stop_axis: int) -> Tensor:
    x = x if x.ndim else L.reshape(x, [1])
    first, last = (L.normalize_axis(axis, x.ndim) for axis in (start_axis, stop_axis))
    return L.flatten(x, first, last + 1)


def _expand(x: Tensor, shape: Integers) -> Tensor:
    """-1 keeps an extent, and 1 does not."""
    given = integers(shape, "shape")
    require(len(given) >= x.ndim, f"its shape has fewer axes than {x.type}")
    own: list[Size] = [*[1] * (len(given) - x.ndim), *x.shape]
    target = [
        scalars.select(scalars.compare("slt", n, 0), size, n)
        for n, size in zip(given, own, strict=True)
    ]
    return shapes.stretched(x, target)


def _slice(
    x: Tensor,
    starts: Integers,
    ends: Integers,
    steps: Integers | None = None,
    *,
    axes: list[int],
    decrease_axis: Sequence[int] = (),
) -> Tensor:
    return L.get_slice(x, shapes.window(x, axes, starts, ends, steps, decrease_axis))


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
    key = shapes.window(x, axes, starts, ends, steps, decrease_axes)
    return L.set_slice(x, key, value)


def _set_value(
    x: Tensor, *bounds: Integers, shape: list[int], values: list[Any], **axes: list[int]
) -> Tensor:
    value = constant(np.reshape(values, shape), x.dtype)
    return _set_tensor(x, value, *bounds, **axes)


def _split(x: Tensor, sections: Integers, axis: Integers) -> list[list[Tensor]]:
    """One section may be -1, for the rest."""
    lengths, along = (
        integers(sections, "sections"),
        L.normalize_axis(one_axis(axis), x.ndim),
    )
    rest = x.shape[along] - sum(lengths) - 1
    return [L.split(x, [rest if n == -1 else n for n in lengths], along)]


def _split_evenly(x: Tensor, axis: Integers, *, num: int) -> list[list[Tensor]]:
    along = L.normalize_axis(one_axis(axis), x.ndim)
    return [L.split(x, [x.shape[along] // num] * num, along)]


def _pad(x: Tensor, value: Tensor, *, paddings: list[int]) -> Tensor:
    require(min(paddings, default=0) >= 0, f"the paddings {paddings} are negative")
    widths = list(zip(paddings[::2], paddings[1::2], strict=True))
    return L.pad(x, widths, value=folded(L.astype(L.reshape(value, []), x.dtype)))


_PAD_MODES: dict[str, L.PadMode] = {
    "constant": "constant",
    "reflect": "reflect",
    "replicate": "edge",
    "circular": "wrap",
}


def _pad3d(
    x: Tensor, paddings: Integers, *, mode: str, pad_value: float, data_format: str
) -> Tensor:
    """The paddings begin with those of the last spatial axis."""
    require(mode in _PAD_MODES, f"has no mode {mode!r}")
    given, axes = integers(paddings, "shape"), spatial_axes(x, data_format)[::-1]
    pairs = dict(zip(axes, zip(given[::2], given[1::2], strict=True), strict=True))
    widths = [pairs.get(axis, (0, 0)) for axis in range(x.ndim)]
    return L.pad(x, widths, _PAD_MODES[mode], constant(pad_value, x.dtype))


def _rearranged(
    rearrange: Callable[..., Tensor], x: Tensor, block: int, data_format: str
) -> Tensor:
    axis = channel_axis(data_format)
    y = rearrange(L.moveaxis(x, axis, 1), block, is_channel_major=True)
    return L.moveaxis(y, 1, axis)


RULES: dict[str, Rule] = {
    "reshape": _reshape,
    "flatten": _flatten,
    "squeeze": _squeeze,
    "unsqueeze": _unsqueeze,
    "transpose": lambda x, perm: L.permute_dims(x, perm),
    "expand": _expand,
    "expand_as": lambda x, y, target_shape: _expand(x, y.shape if y else target_shape),
    "broadcast_tensors": lambda inputs: [L.broadcast_arrays(*inputs)],
    "tile": lambda x, repeats: L.tile(x, integers(repeats, "repeats")),
    "concat": lambda parts, axis: L.concat(parts, one_axis(axis)),
    "stack": L.stack,
    "split": _split,
    "split_with_num": _split_evenly,
    "slice": _slice,
    "strided_slice": _slice,
    "set_value": _set_value,
    "set_value_with_tensor": _set_tensor,
    "pad": _pad,
    "pad3d": _pad3d,
    "flip": lambda x, axis: L.flip(x, axis),
    "roll": lambda x, shifts, axis: L.roll(x, integers(shifts, "shifts"), axis or None),
    "pixel_shuffle": lambda x, upscale_factor, data_format: _rearranged(
        images.depth_to_space, x, upscale_factor, data_format
    ),
    "pixel_unshuffle": lambda x, downscale_factor, data_format: _rearranged(
        images.space_to_depth, x, downscale_factor, data_format
    ),
    "tril": lambda x, diagonal: L.tril(x, diagonal),
    "triu": lambda x, diagonal: L.triu(x, diagonal),
}
