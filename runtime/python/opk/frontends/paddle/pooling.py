"""What each of Paddle's ops on the windows of an image becomes."""

from collections.abc import Sequence

from opk import ir
from opk import library as L
from opk.frontends.importer import images
from opk.frontends.importer.model import Rule
from opk.frontends.importer.operands import Integers, integers
from opk.ir import Size, Tensor, require
from opk.ir.extents import product

from .layouts import spatial_axes

Widths = list[tuple[Size, Size]]


def _widths(
    extents: Sequence[Size],
    sizes: Sequence[Size],
    strides: list[int],
    paddings: list[int],
    algorithm: str = "EXPLICIT",
) -> Widths:
    """`paddings` has a number for each axis, or a pair."""
    if algorithm == "SAME":
        return list(map(images.same_padding, extents, sizes, strides))
    if algorithm == "VALID":
        return [(0, 0)] * len(extents)
    if len(paddings) == len(extents):
        return [(n, n) for n in paddings]
    return list(zip(paddings[::2], paddings[1::2], strict=True))


def _ceiled(widths: Widths, strides: list[int], ceil_mode: bool) -> Widths:
    """Paddle keeps even a last window that starts in the padding."""
    pairs = zip(widths, strides, strict=True)
    return [(low, high + (stride - 1) * ceil_mode) for (low, high), stride in pairs]


def _pool(
    x: Tensor,
    kernel_size: Integers,
    *,
    strides: list[int],
    paddings: list[int],
    ceil_mode: bool,
    exclusive: bool,
    data_format: str,
    pooling_type: str,
    global_pooling: bool,
    adaptive: bool,
    padding_algorithm: str,
) -> Tensor:
    require(pooling_type in ("max", "avg"), f"has no pooling type {pooling_type!r}")
    axes, sizes = spatial_axes(x, data_format), integers(kernel_size, "shape")
    is_max = pooling_type == "max"
    if global_pooling or (adaptive and set(sizes) == {1}):
        return (L.max if is_max else L.mean)(x, axes, keepdims=True)
    if adaptive:
        return (L.adaptive_max_pool if is_max else L.adaptive_avg_pool)(x, sizes, axes)
    extents = [x.shape[axis] for axis in axes]
    widths = _widths(extents, sizes, strides, paddings, padding_algorithm)
    if not is_max and not exclusive:
        # These zeros count, and those of `ceil_mode` do not.
        pairs = dict(zip(axes, widths, strict=True))
        x = L.pad(x, [pairs.get(axis, (0, 0)) for axis in range(x.ndim)])
        widths = [(0, 0)] * len(axes)
    pool = L.Pool(sizes, strides, _ceiled(widths, strides, ceil_mode), axes=axes)
    return (
        L.max_pool(x, pool) if is_max else L.avg_pool(x, pool, count_include_pad=False)
    )


def _max_pool_with_index(
    x: Tensor,
    *,
    kernel_size: list[int],
    strides: list[int],
    paddings: list[int],
    global_pooling: bool,
    adaptive: bool,
    ceil_mode: bool = False,
) -> list[Tensor]:
    """The index of a window that lies in the padding is -1."""
    extents = x.shape[2:]
    if global_pooling or adaptive:
        sizes = [1] * len(extents) if global_pooling else kernel_size
        y, indices = L.adaptive_max_pool_with_indices(x, sizes)
    else:
        widths = _widths(extents, kernel_size, strides, paddings)
        pool = L.Pool(kernel_size, strides, _ceiled(widths, strides, ceil_mode))
        y, indices = L.max_pool_with_indices(x, pool)
    indices = L.where(L.less(indices, product(extents)), indices, -1)
    return [y, L.astype(indices, ir.int32)]


def _unpool(
    x: Tensor,
    indices: Tensor,
    output_size: Integers,
    *,
    ksize: list[int],
    strides: list[int],
    padding: list[int],
    data_format: str,
) -> Tensor:
    """The indices count through each channel of the result."""
    require(data_format == "NCHW", f"has no data format {data_format!r}")
    extents = integers(output_size, "shape")
    zeros = L.full([*x.shape[:2], product(extents)], 0, x.dtype)
    places = L.flatten(L.require_shape(indices, x.shape), 2)
    y = L.scatter_along(zeros, places, L.flatten(x, 2), 2, wraps=False)
    return L.reshape(y, [*x.shape[:2], *extents])


def _blocks(
    kernel_sizes: list[int],
    strides: list[int],
    paddings: list[int],
    dilations: list[int],
) -> L.Pool:
    top, left, bottom, right = paddings
    return L.Pool(kernel_sizes, strides, [(top, bottom), (left, right)], dilations)


RULES: dict[str, Rule] = {
    "pool2d": _pool,
    "pool3d": _pool,
    "max_pool2d_with_index": _max_pool_with_index,
    "max_pool3d_with_index": _max_pool_with_index,
    "unpool": _unpool,
    "unfold": lambda x, **window: images.unfold(x, _blocks(**window)),
    "fold": lambda x, output_sizes, **window: images.fold(
        x, output_sizes, _blocks(**window)
    ),
}
