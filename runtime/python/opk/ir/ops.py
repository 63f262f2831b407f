# tools/docs/generate.py writes this file. Edit the ops' .td files.
# fmt: off
"""A builder for each op of the opk dialect. docs/ops.md describes them.

A builder takes its results' types and checks nothing: `opk.library` infers them.
"""

from collections.abc import Sequence

from .building import Integer, Number, build, build_one, unless
from .graph import Region, Tensor
from .types import TensorType

RAISING = frozenset({
    "opk.div", "opk.gather", "opk.gather_along", "opk.gather_nd", "opk.scatter",
    "opk.scatter_along", "opk.scatter_nd", "opk.one_hot", "opk.inverse",
    "opk.matrix_rank", "opk.slice", "opk.set_value", "opk.sample",
    "opk.conditional_block", "opk.while", "opk.histogram",
})
"""The ops whose entries speak of a data error."""


def add(x: Tensor, y: Tensor, *, result: TensorType,
) -> Tensor:
    """The elementwise sum of two tensors."""
    return build_one("opk.add", [x, y], [result], {})


def sub(x: Tensor, y: Tensor, *, result: TensorType,
) -> Tensor:
    """The elementwise difference of two tensors."""
    return build_one("opk.sub", [x, y], [result], {})


def mul(x: Tensor, y: Tensor, *, result: TensorType,
) -> Tensor:
    """The elementwise product of two tensors."""
    return build_one("opk.mul", [x, y], [result], {})


def div(x: Tensor, y: Tensor, *, result: TensorType,
) -> Tensor:
    """The elementwise quotient of two tensors."""
    return build_one("opk.div", [x, y], [result], {})


def cast(x: Tensor, *, saturate: bool = False, result: TensorType,
) -> Tensor:
    """Converts each element to another type."""
    named = {"saturate": unless(saturate, False)}
    return build_one("opk.cast", [x], [result], named)


def where(mask: Tensor, x: Tensor, y: Tensor, *, result: TensorType,
) -> Tensor:
    """Chooses between two tensors by a mask."""
    return build_one("opk.where", [mask, x, y], [result], {})


def prelu(x: Tensor, alpha: Tensor, *, axis: int = 1, result: TensorType,
) -> Tensor:
    """A rectifier with a learned slope."""
    named = {"axis": unless(axis, 1)}
    return build_one("opk.prelu", [x, alpha], [result], named)


def lerp(x: Tensor, y: Tensor, weight: Tensor, *, result: TensorType,
) -> Tensor:
    """Linear interpolation."""
    return build_one("opk.lerp", [x, y, weight], [result], {})


def gelu(x: Tensor, *, approximate: bool = False, result: TensorType,
) -> Tensor:
    """The Gaussian error linear unit."""
    named = {"approximate": unless(approximate, False)}
    return build_one("opk.gelu", [x], [result], named)


def gelu_grad(x: Tensor, dy: Tensor, *, approximate: bool = False, result: TensorType,
) -> Tensor:
    """The gradient of `opk.gelu`."""
    named = {"approximate": unless(approximate, False)}
    return build_one("opk.gelu_grad", [x, dy], [result], named)


def fmin(x: Tensor, y: Tensor, *, result: TensorType,
) -> Tensor:
    """The elementwise minimum of two tensors."""
    return build_one("opk.fmin", [x, y], [result], {})


def fmin_grad(x: Tensor, y: Tensor, dout: Tensor, *,
        results: tuple[TensorType, TensorType],
) -> tuple[Tensor, Tensor]:
    """The gradients of `opk.fmin`."""
    return build("opk.fmin_grad", [x, y, dout], results, {})


def prelu_grad(x: Tensor, alpha: Tensor, dy: Tensor, *, axis: int = 1,
        results: tuple[TensorType, TensorType],
) -> tuple[Tensor, Tensor]:
    """The gradients of `opk.prelu`."""
    named = {"axis": unless(axis, 1)}
    return build("opk.prelu_grad", [x, alpha, dy], results, named)


def lerp_grad(x: Tensor, y: Tensor, weight: Tensor, dout: Tensor, *,
        results: tuple[TensorType, TensorType],
) -> tuple[Tensor, Tensor]:
    """The gradients of `opk.lerp` for its two ends."""
    return build("opk.lerp_grad", [x, y, weight, dout], results, {})


def gather(x: Tensor, indices: Tensor, *, axis: int = 0, result: TensorType,
) -> Tensor:
    """Takes entries along one axis."""
    named = {"axis": unless(axis, 0)}
    return build_one("opk.gather", [x, indices], [result], named)


def gather_along(x: Tensor, indices: Tensor, *, axis: int, result: TensorType,
) -> Tensor:
    """Takes one element along an axis for each index."""
    named = {"axis": axis}
    return build_one("opk.gather_along", [x, indices], [result], named)


def gather_nd(x: Tensor, indices: Tensor, *, batch_dims: int = 0, result: TensorType,
) -> Tensor:
    """Takes entries by their coordinates in several dimensions."""
    named = {"batch_dims": unless(batch_dims, 0)}
    return build_one("opk.gather_nd", [x, indices], [result], named)


def scatter(x: Tensor, indices: Tensor, updates: Tensor, *, axis: int = 0,
        combine: str = "set", unique: bool = False, skip: Integer | None = None,
        result: TensorType,
) -> Tensor:
    """Puts entries along one axis."""
    named = {"skip": skip, "axis": unless(axis, 0), "combine": unless(combine, "set"),
             "unique": unless(unique, False)}
    return build_one("opk.scatter", [x, indices, updates], [result], named)


def scatter_along(x: Tensor, indices: Tensor, updates: Tensor, *, axis: int,
        combine: str = "set", unique: bool = False, skip: Integer | None = None,
        result: TensorType,
) -> Tensor:
    """Puts one element along an axis for each index."""
    named = {"skip": skip, "axis": axis, "combine": unless(combine, "set"),
             "unique": unless(unique, False)}
    return build_one("opk.scatter_along", [x, indices, updates], [result], named)


def scatter_nd(x: Tensor, indices: Tensor, updates: Tensor, *, combine: str = "set",
        unique: bool = False, skip: Integer | None = None, result: TensorType,
) -> Tensor:
    """Puts entries by their coordinates in several dimensions."""
    named = {"skip": skip, "combine": unless(combine, "set"),
             "unique": unless(unique, False)}
    return build_one("opk.scatter_nd", [x, indices, updates], [result], named)


def one_hot(indices: Tensor, *, depth: Integer | None = None,
        allow_out_of_range: bool = False, result: TensorType,
) -> Tensor:
    """A row for each index, with a 1 at that index."""
    named = {"depth": depth, "allow_out_of_range": unless(allow_out_of_range, False)}
    return build_one("opk.one_hot", [indices], [result], named)


def inverse(x: Tensor, *, result: TensorType,
) -> Tensor:
    """The inverse of each square matrix."""
    return build_one("opk.inverse", [x], [result], {})


def matrix_rank(x: Tensor, *, tol: Tensor | None = None, atol: Number | None = None,
        rtol: Number | None = None, hermitian: bool = False, result: TensorType,
) -> Tensor:
    """The numerical rank of each matrix."""
    named = {"tol": tol, "atol": atol, "rtol": rtol,
             "hermitian": unless(hermitian, False)}
    return build_one("opk.matrix_rank", [x], [result], named)


def slice(x: Tensor, *, shift: Tensor | None = None, axes: Sequence[int],
        starts: Sequence[Integer] | None = None, ends: Sequence[Integer] | None = None,
        steps: Sequence[Integer] | None = None,
        decrease_axes: Sequence[int] | None = None, result: TensorType,
) -> Tensor:
    """A window of a tensor."""
    named = {"shift": shift, "starts": starts, "ends": ends, "steps": steps,
             "axes": axes, "decrease_axes": decrease_axes}
    return build_one("opk.slice", [x], [result], named)


def slice_grad(x: Tensor, dy: Tensor, *, axes: Sequence[int],
        starts: Sequence[Integer] | None = None, ends: Sequence[Integer] | None = None,
        steps: Sequence[Integer] | None = None,
        decrease_axes: Sequence[int] | None = None, result: TensorType,
) -> Tensor:
    """The gradient of `opk.slice`."""
    named = {"starts": starts, "ends": ends, "steps": steps, "axes": axes,
             "decrease_axes": decrease_axes}
    return build_one("opk.slice_grad", [x, dy], [result], named)


def set_value(x: Tensor, value: Tensor, *, shift: Tensor | None = None,
        axes: Sequence[int], starts: Sequence[Integer] | None = None,
        ends: Sequence[Integer] | None = None, steps: Sequence[Integer] | None = None,
        decrease_axes: Sequence[int] | None = None, result: TensorType,
) -> Tensor:
    """A tensor with one window replaced."""
    named = {"shift": shift, "starts": starts, "ends": ends, "steps": steps,
             "axes": axes, "decrease_axes": decrease_axes}
    return build_one("opk.set_value", [x, value], [result], named)


def expand_as(x: Tensor, like: Tensor, *, result: TensorType,
) -> Tensor:
    """Broadcasts a tensor to the shape of another."""
    return build_one("opk.expand_as", [x, like], [result], {})


def expand_as_grad(x: Tensor, dy: Tensor, *, result: TensorType,
) -> Tensor:
    """The gradient of `opk.expand_as`."""
    return build_one("opk.expand_as_grad", [x, dy], [result], {})


def expand(x: Tensor, *, shape: Sequence[Integer] | None = None, result: TensorType,
) -> Tensor:
    """Broadcasts a tensor and a shape against each other."""
    named = {"shape": shape}
    return build_one("opk.expand", [x], [result], named)


def tile(x: Tensor, *, repeats: Sequence[Integer] | None = None, result: TensorType,
) -> Tensor:
    """Repeats a tensor along each dimension."""
    named = {"repeats": repeats}
    return build_one("opk.tile", [x], [result], named)


def tile_grad(x: Tensor, dy: Tensor, *, repeats: Sequence[Integer] | None = None,
        result: TensorType,
) -> Tensor:
    """The gradient of `opk.tile`."""
    named = {"repeats": repeats}
    return build_one("opk.tile_grad", [x, dy], [result], named)


def reshape(x: Tensor, *, shape: Sequence[Integer] | None = None, result: TensorType,
) -> Tensor:
    """The same elements in another shape."""
    named = {"shape": shape}
    return build_one("opk.reshape", [x], [result], named)


def transpose(x: Tensor, *, perm: Sequence[int] | None = None, result: TensorType,
) -> Tensor:
    """Permutes the dimensions of a tensor."""
    named = {"perm": perm}
    return build_one("opk.transpose", [x], [result], named)


def range(*, start: Number | None = None, end: Number | None = None,
        step: Number | None = None, result: TensorType,
) -> Tensor:
    """An arithmetic progression."""
    named = {"start": start, "end": end, "step": step}
    return build_one("opk.range", [], [result], named)


def eye(*, rows: Integer | None = None, cols: Integer | None = None,
        offset: Integer | None = None, result: TensorType,
) -> Tensor:
    """A matrix with ones on one diagonal."""
    named = {"rows": rows, "cols": cols, "offset": offset}
    return build_one("opk.eye", [], [result], named)


def layer_norm(x: Tensor, *, scale: Tensor | None = None, bias: Tensor | None = None,
        epsilon: Number | None = None, begin_norm_axis: int = -1,
        results: tuple[TensorType, TensorType, TensorType],
) -> tuple[Tensor, Tensor, Tensor]:
    """Normalises each row to mean 0 and variance 1."""
    named = {"scale": scale, "bias": bias, "epsilon": epsilon,
             "begin_norm_axis": unless(begin_norm_axis, -1)}
    return build("opk.layer_norm", [x], results, named)


def layer_norm_grad(x: Tensor, mean: Tensor, variance: Tensor, dy: Tensor, *,
        scale: Tensor | None = None, epsilon: Number | None = None,
        begin_norm_axis: int = -1, results: tuple[TensorType, TensorType, TensorType],
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of `opk.layer_norm`."""
    named = {"scale": scale, "epsilon": epsilon,
             "begin_norm_axis": unless(begin_norm_axis, -1)}
    return build("opk.layer_norm_grad", [x, mean, variance, dy], results, named)


def rms_norm(x: Tensor, *, scale: Tensor | None = None, epsilon: Number | None = None,
        begin_norm_axis: int = -1, result: TensorType,
) -> Tensor:
    """Normalises each row to a root mean square of 1."""
    named = {"scale": scale, "epsilon": epsilon,
             "begin_norm_axis": unless(begin_norm_axis, -1)}
    return build_one("opk.rms_norm", [x], [result], named)


def moments(x: Tensor, *, axes: Sequence[int] | None = None, keepdim: bool = False,
        results: tuple[TensorType, TensorType],
) -> tuple[Tensor, Tensor]:
    """The mean and the variance over any set of axes."""
    named = {"axes": axes, "keepdim": unless(keepdim, False)}
    return build("opk.moments", [x], results, named)


def concat(parts: Sequence[Tensor], *, axis: int, result: TensorType,
) -> Tensor:
    """Joins tensors along one axis."""
    named = {"axis": axis}
    return build_one("opk.concat", [*parts], [result], named)


def pad(x: Tensor, *, value: Tensor | None = None, low: Sequence[Integer] | None = None,
        high: Sequence[Integer] | None = None, mode: str = "constant",
        result: TensorType,
) -> Tensor:
    """Extends or crops each dimension at its ends."""
    named = {"value": value, "low": low, "high": high, "mode": unless(mode, "constant")}
    return build_one("opk.pad", [x], [result], named)


def windows(x: Tensor, *, axes: Sequence[int], sizes: Sequence[Integer] | None = None,
        strides: Sequence[Integer] | None = None,
        dilations: Sequence[Integer] | None = None, result: TensorType,
) -> Tensor:
    """Each position of a sliding window."""
    named = {"sizes": sizes, "strides": strides, "dilations": dilations, "axes": axes}
    return build_one("opk.windows", [x], [result], named)


def windows_grad(x: Tensor, dy: Tensor, *, axes: Sequence[int],
        sizes: Sequence[Integer] | None = None,
        strides: Sequence[Integer] | None = None,
        dilations: Sequence[Integer] | None = None, result: TensorType,
) -> Tensor:
    """The gradient of `opk.windows`."""
    named = {"sizes": sizes, "strides": strides, "dilations": dilations, "axes": axes}
    return build_one("opk.windows_grad", [x, dy], [result], named)


def random_bits(state: Tensor, *, shape: Sequence[Integer] | None = None,
        result: TensorType,
) -> Tensor:
    """Random words, as a pure function of a seed and an offset."""
    named = {"shape": shape}
    return build_one("opk.random_bits", [state], [result], named)


def sample(logits: Tensor, uniform: Tensor, *, top_k: Tensor | None = None,
        top_p: Tensor | None = None, result: TensorType,
) -> Tensor:
    """Draws a token from each row of logits."""
    named = {"top_k": top_k, "top_p": top_p}
    return build_one("opk.sample", [logits, uniform], [result], named)


def reduce_sum(x: Tensor, *, axes: Sequence[int] | None = None, keepdim: bool = False,
        result: TensorType,
) -> Tensor:
    """The sum over any set of axes."""
    named = {"axes": axes, "keepdim": unless(keepdim, False)}
    return build_one("opk.reduce_sum", [x], [result], named)


def reduce_prod(x: Tensor, *, axes: Sequence[int] | None = None, keepdim: bool = False,
        result: TensorType,
) -> Tensor:
    """The product over any set of axes."""
    named = {"axes": axes, "keepdim": unless(keepdim, False)}
    return build_one("opk.reduce_prod", [x], [result], named)


def reduce_mean(x: Tensor, *, axes: Sequence[int] | None = None, keepdim: bool = False,
        result: TensorType,
) -> Tensor:
    """The mean over any set of axes."""
    named = {"axes": axes, "keepdim": unless(keepdim, False)}
    return build_one("opk.reduce_mean", [x], [result], named)


def reduce_min(x: Tensor, *, axes: Sequence[int] | None = None, keepdim: bool = False,
        result: TensorType,
) -> Tensor:
    """The least element over any set of axes."""
    named = {"axes": axes, "keepdim": unless(keepdim, False)}
    return build_one("opk.reduce_min", [x], [result], named)


def reduce_max(x: Tensor, *, axes: Sequence[int] | None = None, keepdim: bool = False,
        result: TensorType,
) -> Tensor:
    """The greatest element over any set of axes."""
    named = {"axes": axes, "keepdim": unless(keepdim, False)}
    return build_one("opk.reduce_max", [x], [result], named)


def reduce_any(x: Tensor, *, axes: Sequence[int] | None = None, keepdim: bool = False,
        result: TensorType,
) -> Tensor:
    """Whether any element is not zero, over any set of axes."""
    named = {"axes": axes, "keepdim": unless(keepdim, False)}
    return build_one("opk.reduce_any", [x], [result], named)


def reduce_all(x: Tensor, *, axes: Sequence[int] | None = None, keepdim: bool = False,
        result: TensorType,
) -> Tensor:
    """Whether no element is zero, over any set of axes."""
    named = {"axes": axes, "keepdim": unless(keepdim, False)}
    return build_one("opk.reduce_all", [x], [result], named)


def logsumexp(x: Tensor, *, axes: Sequence[int] | None = None, keepdim: bool = False,
        result: TensorType,
) -> Tensor:
    """The logarithm of a sum of exponentials over any set of axes."""
    named = {"axes": axes, "keepdim": unless(keepdim, False)}
    return build_one("opk.logsumexp", [x], [result], named)


def logsumexp_grad(x: Tensor, out: Tensor, dy: Tensor, *,
        axes: Sequence[int] | None = None, keepdim: bool = False, result: TensorType,
) -> Tensor:
    """The gradient of `opk.logsumexp`."""
    named = {"axes": axes, "keepdim": unless(keepdim, False)}
    return build_one("opk.logsumexp_grad", [x, out, dy], [result], named)


def p_norm(x: Tensor, *, p: Number | None = None, axes: Sequence[int] | None = None,
        keepdim: bool = False, result: TensorType,
) -> Tensor:
    """The p-norm over any set of axes."""
    named = {"p": p, "axes": axes, "keepdim": unless(keepdim, False)}
    return build_one("opk.p_norm", [x], [result], named)


def p_norm_grad(x: Tensor, out: Tensor, dy: Tensor, *, p: Number | None = None,
        axes: Sequence[int] | None = None, keepdim: bool = False, result: TensorType,
) -> Tensor:
    """The gradient of `opk.p_norm`."""
    named = {"p": p, "axes": axes, "keepdim": unless(keepdim, False)}
    return build_one("opk.p_norm_grad", [x, out, dy], [result], named)


def softmax(x: Tensor, *, axis: int = -1, log: bool = False, result: TensorType,
) -> Tensor:
    """Exponentials that sum to 1 along one axis."""
    named = {"axis": unless(axis, -1), "log": unless(log, False)}
    return build_one("opk.softmax", [x], [result], named)


def argmax(x: Tensor, *, axis: int = -1, keepdim: bool = False, result: TensorType,
) -> Tensor:
    """The index of the greatest element along one axis."""
    named = {"axis": unless(axis, -1), "keepdim": unless(keepdim, False)}
    return build_one("opk.argmax", [x], [result], named)


def argmin(x: Tensor, *, axis: int = -1, keepdim: bool = False, result: TensorType,
) -> Tensor:
    """The index of the least element along one axis."""
    named = {"axis": unless(axis, -1), "keepdim": unless(keepdim, False)}
    return build_one("opk.argmin", [x], [result], named)


def conditional_block(predicate: Tensor, then_region: Region, else_region: Region, *,
        results: Sequence[TensorType],
) -> tuple[Tensor, ...]:
    """Runs one of two regions, as the device decides."""
    return build("opk.conditional_block", [predicate], results, {},
                 [then_region, else_region])


def while_(inits: Sequence[Tensor], cond_region: Region, body_region: Region, *,
        results: Sequence[TensorType],
) -> tuple[Tensor, ...]:
    """Repeats a region for as long as the device decides."""
    return build("opk.while", [*inits], results, {}, [cond_region, body_region])


def cumsum(x: Tensor, *, axis: int, exclusive: bool = False, reverse: bool = False,
        result: TensorType,
) -> Tensor:
    """The running sum along one axis."""
    named = {"axis": axis, "exclusive": unless(exclusive, False),
             "reverse": unless(reverse, False)}
    return build_one("opk.cumsum", [x], [result], named)


def cumprod(x: Tensor, *, axis: int, exclusive: bool = False, reverse: bool = False,
        result: TensorType,
) -> Tensor:
    """The running product along one axis."""
    named = {"axis": axis, "exclusive": unless(exclusive, False),
             "reverse": unless(reverse, False)}
    return build_one("opk.cumprod", [x], [result], named)


def cumprod_grad(x: Tensor, out: Tensor, dy: Tensor, *, axis: int,
        exclusive: bool = False, reverse: bool = False, result: TensorType,
) -> Tensor:
    """The gradient of `opk.cumprod`."""
    named = {"axis": axis, "exclusive": unless(exclusive, False),
             "reverse": unless(reverse, False)}
    return build_one("opk.cumprod_grad", [x, out, dy], [result], named)


def histogram(x: Tensor, *, bins: Integer | None = None, min: Number | None = None,
        max: Number | None = None, result: TensorType,
) -> Tensor:
    """Counts the elements in each of some equal bins."""
    named = {"bins": bins, "min": min, "max": max}
    return build_one("opk.histogram", [x], [result], named)


def kthvalue(x: Tensor, *, k: Integer | None = None, axis: int = -1,
        keepdim: bool = False, results: tuple[TensorType, TensorType],
) -> tuple[Tensor, Tensor]:
    """The k-th smallest element along one axis, and its index."""
    named = {"k": k, "axis": unless(axis, -1), "keepdim": unless(keepdim, False)}
    return build("opk.kthvalue", [x], results, named)


def sort(x: Tensor, *, axis: int = -1, descending: bool = False,
        results: tuple[TensorType, TensorType],
) -> tuple[Tensor, Tensor]:
    """Sorts along one axis, and gives each element's index."""
    named = {"axis": unless(axis, -1), "descending": unless(descending, False)}
    return build("opk.sort", [x], results, named)


def top_k(x: Tensor, *, k: Integer | None = None, axis: int = -1, largest: bool = True,
        results: tuple[TensorType, TensorType],
) -> tuple[Tensor, Tensor]:
    """The k largest or smallest elements along one axis, and their indices."""
    named = {"k": k, "axis": unless(axis, -1), "largest": unless(largest, True)}
    return build("opk.top_k", [x], results, named)
