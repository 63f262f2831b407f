"""What both formats do with images, which are [batch, channels, *extents]."""

from collections.abc import Sequence

from opk import library as L
from opk.ir import Size, Tensor, require
from opk.ir.extents import maximum, product


def same_padding(
    n: Size, size: Size, stride: int, dilation: int = 1
) -> tuple[Size, Size]:
    """Pads an axis for ceil(n / stride) windows. The end takes the larger half."""
    require(stride > 0, f"the stride {stride} is not positive")
    last = ((n + stride - 1) // stride - 1) * stride
    total = maximum(last + (size - 1) * dilation + 1 - n, 0)
    return total // 2, total - total // 2


def unfold(x: Tensor, pool: L.Pool) -> Tensor:
    """Gives [batch, channels * window, positions], as im2col does."""
    count = len(pool.sizes)
    require(x.ndim == count + 2, f"needs a rank of {count + 2}, not {x.type}")
    windows = L.moveaxis(pool.windows(x), pool.within, range(2, x.ndim))
    return L.flatten(L.flatten(windows, x.ndim), 1, x.ndim)


def fold(x: Tensor, extents: Sequence[Size], pool: L.Pool) -> Tensor:
    """Adds each element of `unfold`'s result to its place in an image."""
    require(x.ndim == 3, f"needs a rank of 3, not {x.type}")
    shape = [x.shape[0], x.shape[1] // product(pool.sizes), *extents]
    positions = pool.windows(L.full(shape, 0, x.dtype)).shape[2 : len(shape)]
    x = L.require_shape(x, [*x.shape[:2], product(positions)])
    columns = L.reshape(x, [*shape[:2], *pool.sizes, *positions])
    windows = L.moveaxis(columns, range(2, len(shape)), pool.within)
    return pool.windows_grad(shape, windows)


def _extents(x: Tensor, block: int) -> Sequence[Size]:
    require(x.ndim == 4, f"needs a rank of 4, not {x.type}")
    require(block > 0, f"the block size {block} is not positive")
    return x.shape


def depth_to_space(x: Tensor, block: int, *, is_channel_major: bool) -> Tensor:
    """Spreads the channels over squares of pixels.

    The depth is [channel, row, column] if channel-major, else [row, column, channel].
    """
    n, depth, h, w = _extents(x, block)
    c = depth // block**2
    if is_channel_major:
        y = L.permute_dims(L.reshape(x, [n, c, block, block, h, w]), [0, 1, 4, 2, 5, 3])
    else:
        y = L.permute_dims(L.reshape(x, [n, block, block, c, h, w]), [0, 3, 4, 1, 5, 2])
    return L.reshape(y, [n, c, h * block, w * block])


def space_to_depth(x: Tensor, block: int, *, is_channel_major: bool) -> Tensor:
    """The inverse of `depth_to_space`."""
    n, c, h, w = _extents(x, block)
    squares = L.reshape(x, [n, c, h // block, block, w // block, block])
    order = [0, 1, 3, 5, 2, 4] if is_channel_major else [0, 3, 5, 1, 2, 4]
    return L.flatten(L.permute_dims(squares, order), 1, 4)
