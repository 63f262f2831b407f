"""Pooling, with the arguments of `torch.nn.functional`."""

from typing import Any

from opk import ir, library
from opk.ir import Size
from opk.library import Pool

from .lifting import sizes
from .spatial import for_each, spatial_axes, wrap_like
from .tracing import traced
from .values import Array, to_tensor, unwrap


def _pool(
    x: Array,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    ceil_mode: bool,
    axes: Any,
) -> Pool:
    axes = spatial_axes(x, kernel_size, axes)
    lengths, strides, dilations = (
        sizes(for_each(value, axes))
        for value in (kernel_size, kernel_size if stride is None else stride, dilation)
    )
    pairs = [sizes(pair) for pair in for_each(padding, axes)]
    ir.require(all(len(pair) in (1, 2) for pair in pairs), "needs pairs of paddings")
    pads = [(pair[0], pair[-1]) for pair in pairs]
    return Pool(lengths, strides, pads, dilations, bool(ceil_mode), axes)


@traced
def max_pool(
    x: Array,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    *,
    ceil_mode: bool = False,
    return_indices: bool = False,
    axes: Any = None,
) -> Any:
    """The maximum of each window. Its index is row-major over the pooled axes."""
    pool = _pool(x, kernel_size, stride, padding, dilation, ceil_mode, axes)
    reduce = library.max_pool_with_indices if return_indices else library.max_pool
    return wrap_like(reduce(to_tensor(x), pool), x)


@traced
def avg_pool(
    x: Array,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    *,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    axes: Any = None,
) -> Any:
    """The mean of each window."""
    pool = _pool(x, kernel_size, stride, padding, dilation, ceil_mode, axes)
    y = library.avg_pool(_floats(x), pool, count_include_pad=count_include_pad)
    return wrap_like(y, x)


@traced
def lp_pool(
    x: Array,
    p: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    *,
    ceil_mode: bool = False,
    axes: Any = None,
) -> Any:
    """The p-norm of each window."""
    pool = _pool(x, kernel_size, stride, padding, dilation, ceil_mode, axes)
    return wrap_like(library.lp_pool(_floats(x), pool, unwrap(p)), x)


def _bins(x: Array, output_size: Any, axes: Any) -> tuple[list[Size], list[int]]:
    """A size of None keeps the extent."""
    axes = spatial_axes(x, output_size, axes)
    pairs = zip(axes, for_each(output_size, axes), strict=True)
    return sizes([x.shape[axis] if n is None else n for axis, n in pairs]), axes


@traced
def adaptive_avg_pool(x: Array, output_size: Any, *, axes: Any = None) -> Any:
    """The means of so many bins."""
    bins = _bins(x, output_size, axes)
    return wrap_like(library.adaptive_avg_pool(_floats(x), *bins), x)


@traced
def adaptive_max_pool(
    x: Array, output_size: Any, *, return_indices: bool = False, axes: Any = None
) -> Any:
    """The maxima of so many bins."""
    operands = to_tensor(x), *_bins(x, output_size, axes)
    if return_indices:
        return wrap_like(library.adaptive_max_pool_with_indices(*operands), x)
    return wrap_like(library.adaptive_max_pool(*operands), x)


@traced
def max_pool_grad(
    x: Array,
    dy: Array,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    *,
    ceil_mode: bool = False,
    axes: Any = None,
) -> Any:
    """The gradient of `max_pool`, which goes to each window's first maximum."""
    pool = _pool(x, kernel_size, stride, padding, dilation, ceil_mode, axes)
    _, indices = library.max_pool_with_indices(to_tensor(x), pool)
    slopes = library.require_shape(to_tensor(dy), indices.shape)
    return wrap_like(library.max_pool_grad(x.ref.shape, slopes, indices, pool), x)


@traced
def avg_pool_grad(
    x: Array,
    dy: Array,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    *,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    axes: Any = None,
) -> Any:
    """The gradient of `avg_pool`."""
    pool = _pool(x, kernel_size, stride, padding, dilation, ceil_mode, axes)
    dx = library.avg_pool_grad(
        x.ref.shape, to_tensor(dy), pool, count_include_pad=count_include_pad
    )
    return wrap_like(dx, x)


@traced
def adaptive_avg_pool_grad(
    x: Array, dy: Array, output_size: Any, *, axes: Any = None
) -> Any:
    """The gradient of `adaptive_avg_pool`."""
    slopes = library.require_shape(
        to_tensor(dy), adaptive_avg_pool(x, output_size, axes=axes).ref.shape
    )
    axes = spatial_axes(x, output_size, axes)
    return wrap_like(library.adaptive_avg_pool_grad(x.ref.shape, slopes, axes), x)


def _floats(x: Array) -> ir.Tensor:
    return to_tensor(x, x.dtype if x.dtype.is_float else ir.float32)
