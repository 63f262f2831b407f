"""Reductions, scans, norms, losses, and the functions of matrices."""

import types
from collections.abc import Callable
from typing import Any

from opk import ir, library
from opk.ir import DType, Tensor

from .lifting import lift


def _of_some(reduce: Callable[..., Tensor]) -> Callable[..., Any]:
    """An empty axis has no least element, which the Array API lets a library refuse."""

    def checked(x: Tensor, axis: Any = None, *, keepdims: bool = False) -> Tensor:
        extents = [x.shape[i] for i in library.normalize_axes(axis, x.ndim)]
        ir.require(0 not in extents, f"cannot reduce an empty axis of {x.shape}")
        return reduce(x, axis, keepdims=keepdims)

    return lift(checked, name=reduce.__name__)


def _cumulative(
    scan: Callable[[Tensor, int], Tensor], initial: int, name: str
) -> Callable[..., Any]:
    def accumulate(
        x: Tensor,
        axis: int | None = None,
        *,
        dtype: DType | None = None,
        include_initial: bool = False,
    ) -> Tensor:
        if axis is None:
            x, axis = library.flatten(x), 0
        axis = library.normalize_axis(axis, x.ndim)
        x = library.astype(x, dtype or (x.dtype if x.dtype.is_float else ir.int64))
        widths = [(int(include_initial and i == axis), 0) for i in range(x.ndim)]
        return library.pad(scan(x, axis), widths, value=initial)

    return lift(accumulate, name=name)


def _vecdot(x1: Tensor, x2: Tensor, /, *, axis: int = -1) -> Tensor:
    dtype = library.promote_types(x1.dtype, x2.dtype)
    x1, x2 = (
        library.moveaxis(library.widen(library.astype(x, dtype)), axis, -1)
        for x in (x1, x2)
    )
    x2 = library.require_shape(x2, [*x2.shape[:-1], x1.shape[-1]])
    return library.astype(library.sum(library.multiply(x1, x2), -1), dtype)


cumulative_prod = cumprod = _cumulative(library.cumprod, 1, "cumulative_prod")
cumulative_sum = cumsum = _cumulative(library.cumsum, 0, "cumulative_sum")
max, min = _of_some(library.max), _of_some(library.min)
vecdot = lift(_vecdot, name="vecdot")

all = lift(library.all)
any = lift(library.any)
argmax = lift(library.argmax)
argmin = lift(library.argmin)
count_nonzero = lift(library.count_nonzero)
histogram = lift(library.histogram)
kthvalue = lift(library.kthvalue)
prod = lift(library.prod)
sum = lift(library.sum)

batch_norm = lift(library.batch_norm, floats=True)
batch_norm_training = lift(library.batch_norm_training, floats=True)
cross_entropy = lift(library.cross_entropy, floats=True)
group_norm = lift(library.group_norm, floats=True)
instance_norm = lift(library.instance_norm, floats=True)
layer_norm = lift(library.layer_norm, floats=True)
log_softmax = lift(library.log_softmax, floats=True)
logsumexp = lift(library.logsumexp, floats=True)
mean = lift(library.mean, floats=True)
moments = lift(library.moments, floats=True)
nll_loss = lift(library.nll_loss, floats=True)
nll_loss_grad = lift(library.nll_loss_grad)
rms_norm = lift(library.rms_norm, floats=True)
softmax = lift(library.softmax, floats=True)
std = lift(library.std, floats=True)
var = lift(library.var, floats=True)

linalg = types.SimpleNamespace(
    inv=lift(library.inv, floats=True),
    matrix_rank=lift(library.matrix_rank, floats=True),
    vecdot=vecdot,
    vector_norm=lift(library.vector_norm, floats=True),
)
