"""What each of ONNX's ops that move elements by their places becomes."""

from opk import library as L
from opk.frontends.importer import images, scalars, shapes
from opk.frontends.importer.folding import folded
from opk.frontends.importer.model import Rule
from opk.frontends.importer.operands import Integers, bounds, constants, integers
from opk.ir import Size, Tensor, require
from opk.ir.extents import product


def _reshape(x: Tensor, shape: Tensor, allowzero: int = 0) -> Tensor:
    x, sizes = shapes.new_shape(x, shape)
    return L.reshape(x, sizes if allowzero else shapes.copying_zeros(x, sizes))


def _tile(x: Tensor, repeats: Tensor) -> Tensor:
    counts = integers(repeats, "repeats")
    require(len(counts) == x.ndim, f"needs a count for each axis of {x.type}")
    return L.tile(x, counts)


def _flatten(x: Tensor, axis: int = 1) -> Tensor:
    require(abs(axis) <= x.ndim, f"{x.type} has no axis {axis}")
    parts = x.shape[:axis], x.shape[axis:]
    return L.reshape(x, [product(part) for part in parts])


def _slice(
    x: Tensor,
    starts: Tensor,
    ends: Tensor,
    axes: Tensor | None = None,
    steps: Tensor | None = None,
) -> Tensor:
    along = constants(axes, "axes") if axes else range(len(bounds(starts, "bounds")))
    key = shapes.window(x, along, starts, ends, steps)
    # Backwards from before the first element, ONNX takes that one, and Python none.
    for axis, part in key.items():
        if scalars.least(part.step) < 0 and scalars.least(part.start) < -1:
            start = scalars.maximum(part.start, -x.shape[axis])
            key[axis] = slice(start, part.stop, part.step)
    return L.get_slice(x, key)


def split(
    x: Tensor,
    split: Integers | None = None,
    *,
    axis: int = 0,
    num_outputs: int,
    is_even: bool = False,
) -> list[Tensor]:
    """Since opset 18, the last of the equal parts may be shorter."""
    if split:
        lengths = integers(split, "lengths")
        require(len(lengths) == num_outputs, "needs a length for each of its outputs")
        return L.split(x, lengths, axis)
    extent, others = x.shape[L.normalize_axis(axis, x.ndim)], num_outputs - 1
    length = (extent + others) // num_outputs
    last = length if is_even else extent - length * others
    return L.split(x, [length] * others + [last], axis)


def _pad(
    x: Tensor,
    pads: Tensor,
    value: Tensor | None = None,
    axes: Tensor | None = None,
    mode: L.PadMode = "constant",
) -> Tensor:
    along = L.normalize_axes(constants(axes, "axes") if axes else None, x.ndim)
    widths, count = integers(pads, "shape"), len(along)
    pairs = dict(
        zip(along, zip(widths[:count], widths[count:], strict=True), strict=True)
    )
    fill = folded(L.reshape(value, [])) if value else 0
    return L.pad(x, [pairs.get(axis, (0, 0)) for axis in range(x.ndim)], mode, fill)


def _center_crop_pad(x: Tensor, shape: Tensor, axes: list[int] | None = None) -> Tensor:
    """Of an odd difference, the end takes the larger half."""
    along, sizes = L.normalize_axes(axes, x.ndim), integers(shape, "shape")
    require(len(sizes) == len(along), f"needs a size for each of the axes {along}")
    widths: list[tuple[Size, Size]] = [(0, 0)] * x.ndim
    for axis, size in zip(along, sizes, strict=True):
        more = size - x.shape[axis]
        low = scalars.binary("arith.divsi", more, 2)
        widths[axis] = low, more - low
    return L.pad(x, widths)


def _depth_to_space(x: Tensor, blocksize: int, mode: str = "DCR") -> Tensor:
    require(mode in ("DCR", "CRD"), f"has no mode {mode!r}")
    return images.depth_to_space(x, blocksize, is_channel_major=mode == "CRD")


RULES: dict[str, Rule] = {
    "Reshape": _reshape,
    "Flatten": _flatten,
    "Squeeze": lambda x, axes=None: L.squeeze(x, constants(axes or [], "axes") or None),
    "Unsqueeze": lambda x, axes: L.expand_dims(x, constants(axes, "axes")),
    "Transpose": lambda x, perm=None: L.permute_dims(x, perm or range(x.ndim)[::-1]),
    "Expand": lambda x, shape: L.expand(x, integers(shape, "shape")),
    "Tile": _tile,
    "Concat": lambda *parts, axis: L.concat(parts, axis),
    "Split": split,
    "Slice": _slice,
    "Pad": _pad,
    "Trilu": lambda x, k=None, upper=1: (L.triu if upper else L.tril)(x, k or 0),
    "CenterCropPad": _center_crop_pad,
    "DepthToSpace": _depth_to_space,
    "SpaceToDepth": lambda x, blocksize: images.space_to_depth(
        x, blocksize, is_channel_major=False
    ),
}
