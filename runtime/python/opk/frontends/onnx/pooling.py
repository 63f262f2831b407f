"""What each of ONNX's pools becomes. The pooled axes are those after the channels."""

from collections.abc import Sequence
from typing import Any

from opk import ir
from opk import library as L
from opk.frontends.importer import images
from opk.frontends.importer.model import Rule
from opk.frontends.importer.operands import integers
from opk.ir import Size, Tensor, require
from opk.ir.extents import product


def _pool(
    image: Sequence[Size],
    kernel_shape: Sequence[Size],
    strides: Sequence[int] | None = None,
    dilations: Sequence[int] | None = None,
    pads: Sequence[int] | None = None,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
) -> L.Pool:
    """`image` is the extents of the pooled axes."""
    count = len(image)
    strides, dilations = strides or [1] * count, dilations or [1] * count
    pads = pads or [0] * 2 * count
    fits = len(kernel_shape) == len(strides) == len(dilations) == len(pads) / 2 == count
    require(fits, f"needs a size, a stride, a dilation and two pads on {count} axes")
    widths: list[tuple[Size, Size]] = list(zip(pads[:count], pads[count:], strict=True))
    if auto_pad in ("SAME_UPPER", "SAME_LOWER"):
        widths = list(map(images.same_padding, image, kernel_shape, strides, dilations))
        widths = widths if auto_pad == "SAME_UPPER" else [(b, a) for a, b in widths]
    else:
        require(auto_pad in ("NOTSET", "VALID"), f"has no auto_pad {auto_pad!r}")
    return L.Pool(kernel_shape, strides, widths, dilations, bool(ceil_mode))


def _planes(x: Tensor, like: Tensor) -> Tensor:
    """Gives the row-major index in x at which each channel of `like` begins."""
    samples = L.multiply(L.positions(like, 0), x.shape[1])
    return L.multiply(L.add(samples, L.positions(like, 1)), product(x.shape[2:]))


def _column_major(index: Tensor, image: Sequence[Size]) -> Tensor:
    result = L.full((), 0, ir.int64)
    for n in reversed(image):
        result = L.add(L.multiply(result, n), L.fmod(index, n))
        index = L.divide(index, n)
    return result


def _max_pool(
    x: Tensor, *, num_outputs: int, storage_order: int = 0, **window: Any
) -> list[Tensor]:
    """The indices count through all of x."""
    pool = _pool(x.shape[2:], **window)
    if num_outputs == 1:
        return [L.max_pool(x, pool)]
    y, indices = L.max_pool_with_indices(x, pool)
    indices = _column_major(indices, x.shape[2:]) if storage_order else indices
    return [y, L.add(indices, _planes(x, indices))]


def _average_pool(x: Tensor, count_include_pad: int = 0, **window: Any) -> Tensor:
    pool = _pool(x.shape[2:], **window)
    return L.avg_pool(x, pool, count_include_pad=bool(count_include_pad))


def _max_unpool(
    x: Tensor, indices: Tensor, output_shape: Tensor | None = None, **window: Any
) -> Tensor:
    """The indices count through all of the result."""
    shape = list(x.shape[:2])
    for slide in _pool(x.shape[2:], **window).slides(x.ndim):
        covered = (x.shape[slide.axis] - 1) * slide.stride + slide.size
        shape.append(covered - slide.low - slide.high)
    shape = integers(output_shape, "shape") if output_shape else shape
    zeros = L.full([product(shape)], 0, x.dtype)
    indices = L.require_shape(indices, x.shape)
    return L.reshape(L.scatter(zeros, indices, x, wraps=False), shape)


def _col2im(x: Tensor, image: Tensor, block: Tensor, **window: Any) -> Tensor:
    extents = integers(image, "shape")
    return images.fold(x, extents, _pool(extents, integers(block, "shape"), **window))


RULES: dict[str, Rule] = {
    "MaxPool": _max_pool,
    "AveragePool": _average_pool,
    "LpPool": lambda x, p=2, **window: L.lp_pool(x, _pool(x.shape[2:], **window), p),
    "GlobalAveragePool": lambda x: L.mean(x, range(2, x.ndim), keepdims=True),
    "GlobalMaxPool": lambda x: L.max(x, range(2, x.ndim), keepdims=True),
    "GlobalLpPool": lambda x, p=2: L.vector_norm(
        x, range(2, x.ndim), keepdims=True, ord=p
    ),
    "MaxUnpool": _max_unpool,
    "Col2Im": _col2im,
}
