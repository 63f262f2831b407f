"""The cases in which opk and PyTorch agree."""

import itertools
from functools import partial
from math import inf, isfinite, isinf, nan

import torch
from case import Case, autograd, close, exact
from opk_bench.problem import DTYPES, literal, standard_data
from torch.nn import functional

STORAGE = [torch.uint8, torch.float8_e4m3fn, torch.float8_e5m2]
ANY = [dtype for dtype in DTYPES.values() if dtype not in STORAGE]
FLOATS = [dtype for dtype in ANY if dtype.is_floating_point]
NUMBERS = [*FLOATS, torch.int32, torch.int64]
SPECIAL_VALUES = [0.0, -0.0, 0.25, 1.0, -1.0, -3.5, inf, -inf, nan]


class Data:
    """Makes tensors of one type."""

    def __init__(self, dtype, device):
        self.dtype, self.device = dtype, device
        self.is_float = dtype.is_floating_point
        self.wide = torch.promote_types(dtype, torch.float32)

    def __call__(self, *shape, dtype=None):
        tensor = torch.empty(shape, dtype=dtype or self.dtype, device=self.device)
        standard_data(tensor)
        return tensor

    def of(self, values, dtype=None):
        return torch.tensor(values, dtype=dtype or self.dtype, device=self.device)

    def special_rows(self, width, keep=lambda *row: True):
        """A row for each combination of special values that `keep` accepts."""
        rows = itertools.product(SPECIAL_VALUES, repeat=width)
        return self.of([row for row in rows if keep(*row)])

    def operands(self, *shapes, keep=lambda *row: True):
        """Ordinary tensors of these shapes, and then flat ones of special values."""
        yield [self(*shape) for shape in shapes]
        if self.is_float:
            yield list(self.special_rows(len(shapes), keep).T)

    def matrices(self, keep=lambda *row: True):
        """An ordinary matrix, and then one with short rows of special values."""
        yield self(37, 203)
        if self.is_float:
            yield self.special_rows(3, keep)

    def mixed(self, *shape):
        """Ordinary values with special ones among them."""
        tensor = self(*shape)
        if self.is_float:
            tensor.view(-1)[: len(SPECIAL_VALUES)] = self.of(SPECIAL_VALUES)
        return tensor


def each(dtypes, device):
    return (Data(dtype, device) for dtype in dtypes)


def binary_maps(data):
    for x, y in data.operands((5, 1, 33), (7, 33)):
        yield close("add %0, %1", torch.add, x, y)
        yield close("sub %0, %1", torch.sub, x, y)
        yield close("mul %0, %1", torch.mul, x, y)
        yield close("fmin %0, %1", torch.fmin, x, y)
        if data.is_float:
            yield close("div %0, %1", torch.div, x, y)
        else:
            yield close(
                "div %0, %1", partial(torch.div, rounding_mode="trunc"), x, y | 1
            )


def gelu(data, form):
    attribute = f"{{approximate = {str(form == 'tanh').lower()}}}"
    forward = partial(functional.gelu, approximate=form)
    for (x,) in data.operands((1001,), keep=lambda x: x != -inf):
        yield close(f"gelu %0 {attribute}", forward, x)
    for x, dy in data.operands((1001,), (1001,), keep=lambda x, dy: not isinf(x)):
        yield close(
            f"gelu_grad %0, %1 {attribute}",
            lambda x, dy: autograd(forward, [x], dy),
            x,
            dy,
        )


def prelu(data):
    special_x, special_alpha, special_dy = data.special_rows(3).T
    for x, alpha, dy in [
        (data(4, 6, 49), data(6), data(4, 6, 49)),
        (data(4, 6, 49), data(1), data(4, 6, 49)),
        (special_x[None], special_alpha, special_dy[None]),
    ]:
        yield close("prelu %0, %1", functional.prelu, x, alpha)
        yield close(
            "prelu_grad %0, %1, %2",
            lambda x, alpha, dy: autograd(functional.prelu, [x, alpha], dy),
            x,
            alpha,
            dy,
        )


def lerp_and_fmin_gradients(data):
    for x, y, w, dout in data.operands((9, 1), (33,), (9, 33), (9, 33)):
        yield close("lerp %0, %1, %2", torch.lerp, x, y, w)
        yield close(
            "lerp_grad %0, %1, %2, %3",
            lambda x, y, w, d: autograd(partial(torch.lerp, weight=w), [x, y], d),
            *(x, y, w, dout),
        )
        yield close(
            "fmin_grad %0, %1, %2",
            lambda x, y, d: autograd(torch.fmin, [x, y], d),
            *(x, y, dout),
        )


def maps(device):
    for data in each(NUMBERS, device):
        yield from binary_maps(data)
    for data in each(ANY, device):
        mask = data(5, 1, dtype=torch.bool)
        yield exact("where %0, %1, %2", torch.where, mask, data.mixed(5, 33), data(33))
    for data in each(FLOATS, device):
        yield from gelu(data, "none")
        yield from gelu(data, "tanh")
        yield from prelu(data)
        yield from lerp_and_fmin_gradients(data)


WINDOW = "{axes = [1, 2], starts = [-4, 0], ends = [99, -1], steps = [1, 3]}"
SLICES = (slice(None), slice(-4, 99), slice(0, -1, 3))


def assign(x, value):
    y = x.clone()
    y[SLICES] = value
    return y


def copies(data):
    x, like = data.mixed(3, 7, 50), data(2, 3, 7, 50, dtype=torch.int8)
    column, indices = data.mixed(3, 7, 1), data.of([6, 0, 3, 3], torch.int64)
    yield exact(f"slice %0 {WINDOW}", lambda x: x[SLICES], x)
    yield exact(f"set_value %0, %1 {WINDOW}", assign, x, data.mixed(17))
    yield exact("expand_as %0, %1", torch.Tensor.expand_as, column, like)
    yield exact("expand %0 {shape = [1, 9]}", lambda x: x.expand(-1, -1, 9), column)
    yield exact("transpose %0 {perm = [2, 0, 1]}", lambda x: x.permute(2, 0, 1), x)
    yield exact("tile %0 {repeats = [2, 3]}", lambda x: x.tile(2, 3), x)
    yield exact("reshape %0 {shape = [-1, 25]}", lambda x: x.reshape(-1, 25), x)
    yield exact(
        "gather %0, %1 {axis = 1}", lambda x, i: x.index_select(1, i), x, indices
    )
    yield exact(
        "one_hot %0 {depth = 11}",
        lambda i: functional.one_hot(i, 11).to(data.dtype),
        indices,
    )
    yield exact(
        "eye {rows = 9, cols = 33}",
        lambda: torch.eye(9, 33, device=data.device).to(data.dtype),
    )


def gradients_of_copies(data):
    yield exact(
        f"slice_grad %0, %1 {WINDOW}",
        lambda x, dy: autograd(lambda x: x[SLICES], [x], dy),
        data(3, 7, 50),
        data.mixed(3, 4, 17),
    )
    yield close(
        "expand_as_grad %0, %1",
        lambda x, dy: autograd(lambda x: x.expand_as(dy), [x], dy),
        data(7, 1),
        data.mixed(3, 7, 50),
    )
    yield close(
        "tile_grad %0, %1 {repeats = [2, 3]}",
        lambda x, dy: autograd(lambda x: x.tile(2, 3), [x], dy),
        data(7, 10),
        data.mixed(14, 30),
    )


def ranges(data):
    bounds = [(100, -7, -3), (-1.5, 4.0, 0.3)] if data.is_float else [(100, -7, -3)]
    for start, end, step in bounds:
        wide = torch.float64 if data.is_float else data.dtype
        y = torch.arange(start, end, step, dtype=wide, device=data.device)
        op = f"range {{start = {start}, end = {end}, step = {step}}}"
        yield Case(op, [], [y], [data.dtype], is_exact=False)


def data_movement(device):
    for data in each(ANY, device):
        yield from copies(data)
    for data in each(NUMBERS, device):
        yield from ranges(data)
    for data in each(FLOATS, device):
        yield from gradients_of_copies(data)


def padding(data):
    x = data.mixed(3, 7, 10)
    yield exact(
        "concat %0, %1 {axis = 1}", lambda *xs: torch.cat(xs, 1), x, data(3, 2, 10)
    )
    modes = {
        "constant": "constant",
        "edge": "replicate",
        "reflect": "reflect",
        "wrap": "circular",
    }
    for mode, name in modes.items():
        yield exact(
            f'pad %0 {{low = [0, 2, 0], high = [0, 1, 3], mode = "{mode}"}}',
            partial(functional.pad, pad=(0, 3, 2, 1), mode=name),
            x,
        )
    windows = "{axes = [1, 2], sizes = [3, 4], strides = [2, 1]}"

    def unfold(x):
        return x.unfold(1, 3, 2).unfold(2, 4, 1)

    yield exact(f"windows %0 {windows}", unfold, x)
    yield close(
        f"windows_grad %0, %1 {windows}",
        lambda x, dy: autograd(unfold, [x], dy),
        x,
        data(3, 3, 7, 3, 4),
    )


def indexing(data):
    x, rows = data.mixed(5, 9), data.of([4, 0, 2], torch.int64)
    along = data(4, 12, dtype=torch.int64) % 9
    points = data.of([[4, -1], [0, 2], [4, 8]], torch.int64)
    # PyTorch's gather changes the bits of a NaN in bf16.
    yield close("gather_along %0, %1 {axis = 1}", lambda x, i: x.gather(1, i), x, along)
    yield exact("gather_nd %0, %1", lambda x, i: x[*i.T], x, points)
    yield exact(
        "scatter %0, %1, %2", lambda x, i, y: x.index_copy(0, i, y), x, rows, data(3, 9)
    )
    yield close(
        'scatter_nd %0, %1, %2 {combine = "add"}',
        lambda x, i, y: x.index_put(tuple(i.T), y, accumulate=True),
        *(x, points, data(3)),
    )
    for combine, name in {
        "add": "sum",
        "mul": "prod",
        "min": "amin",
        "max": "amax",
    }.items():
        yield close(
            f'scatter_along %0, %1, %2 {{axis = 1, combine = "{combine}"}}',
            lambda x, i, y, name=name: x.scatter_reduce(1, i, y, name),
            *(x, along, data(4, 12)),
        )


def ordering(data):
    for x in data.matrices():
        yield exact("sort %0", partial(torch.sort, stable=True), x)
    yield exact(
        "sort %0 {axis = 0, descending = true}",
        partial(torch.sort, dim=0, descending=True, stable=True),
        data.mixed(37, 5),
    )
    # PyTorch may take any of equal elements.
    distinct = torch.randperm(200, device=data.device).to(data.dtype).view(4, 50)
    yield exact("top_k %0 {k = 5}", partial(torch.topk, k=5), distinct)
    yield close(
        "cumsum %0 {axis = 1}", lambda x: x.cumsum(1, dtype=x.dtype), data.mixed(37, 9)
    )


def casts(device):
    """To each storage type and back, within its range."""
    x = 9 * torch.randn(203, device=device).abs()
    for dtype in STORAGE:
        yield exact("cast %0", partial(torch.Tensor.to, dtype=dtype), x)
        yield exact("cast %0", torch.Tensor.half, x.to(dtype))


def rearrangements(device):
    yield from padding(Data(torch.bfloat16, device))
    for data in each([torch.bfloat16, torch.int64], device):
        yield from indexing(data)
    for data in each([torch.float32, torch.int32], device):
        yield from ordering(data)


def extremes(data):
    for x in data.matrices():
        for name, peer in [
            ("min", torch.amin),
            ("max", torch.amax),
            ("any", torch.any),
            ("all", torch.all),
        ]:
            yield close(f"reduce_{name} %0 {{axes = [1]}}", partial(peer, dim=1), x)


def arithmetic(data):
    # Without a type, PyTorch would widen integers.
    keep = {} if data.is_float else {"dtype": data.dtype}
    for x in data.matrices():
        yield close("argmax %0", partial(torch.argmax, dim=-1), x)
        yield close("argmin %0 {axis = 0}", partial(torch.argmin, dim=0), x)
        yield close("reduce_sum %0 {axes = [1]}", partial(torch.sum, dim=1, **keep), x)
        yield close(
            "reduce_prod %0 {axes = [1]}", partial(torch.prod, dim=1, **keep), x[:, :9]
        )
    yield close(
        "reduce_sum %0 {axes = [0, 2], keepdim = true}",
        partial(torch.sum, dim=(0, 2), keepdim=True, **keep),
        data(9, 5, 40),
    )


def gradient(data, name, attributes, forward, x):
    """That of a reduction of each row, whose result was kept in f32 or f64."""
    return close(
        f"{name}_grad %0, %1, %2 {attributes}",
        lambda x, out, dy: autograd(forward, [x], dy),
        x,
        forward(x.double()).to(data.wide),
        data(len(x), dtype=data.wide),
    )


def exponentials(data):
    rows = partial(torch.logsumexp, dim=1)
    for x in data.matrices():
        yield close("reduce_mean %0 {axes = [-1]}", partial(torch.mean, dim=-1), x)
        yield close("logsumexp %0 {axes = [1]}", rows, x)
        yield gradient(data, "logsumexp", "{axes = [1]}", rows, x)
    for x in data.matrices(keep=lambda *row: set(row) != {-inf}):
        yield close("softmax %0", partial(torch.softmax, dim=-1), x)
        yield close("softmax %0 {log = true}", partial(torch.log_softmax, dim=-1), x)


def p_norm(data, p):
    spelt = {inf: "0x7FF0000000000000", -inf: "0xFFF0000000000000"}.get(p, literal(p))
    attributes = f"{{axes = [1], p = {spelt} : f64}}"
    forward = partial(torch.linalg.vector_norm, ord=p, dim=1)
    for x in data.matrices():
        yield close(f"p_norm %0 {attributes}", forward, x)
    for x in data.matrices(keep=lambda *row: all(map(isfinite, row))):
        yield gradient(data, "p_norm", attributes, forward, x)


def reductions(device):
    for data in each(ANY, device):
        yield from extremes(data)
    for data in each(NUMBERS, device):
        yield from arithmetic(data)
    for data in each(FLOATS, device):
        yield from exponentials(data)
        for p in [2.0, 1.0, 3.0, 0.5, 0.0, -1.5, inf, -inf]:
            yield from p_norm(data, p)


EPSILON = 0.01


def normalise(x, scale, bias):
    return functional.layer_norm(x, scale.shape, scale, bias, EPSILON)


def statistics(x):
    return x.mean(1), x.var(1, correction=0)


def layer_norm(data):
    attributes = f"{{epsilon = {EPSILON}}}"
    for x in data.matrices():
        yield close(
            f"layer_norm %0 scale(%1) bias(%2) {attributes}",
            lambda x, scale, bias: (normalise(x, scale, bias), *statistics(x)),
            *(x, data(x.shape[1]), data(x.shape[1])),
            types=[data.dtype, data.wide, data.wide],
        )
    for x in data.matrices(keep=lambda *row: not any(map(isinf, row))):
        mean, variance = (s.to(data.wide) for s in statistics(x.double()))
        scale = data(x.shape[1])
        yield close(
            f"layer_norm_grad %0, %1, %2, %3 scale(%4) {attributes}",
            lambda x, mean, variance, dy, w: autograd(normalise, [x, w, w], dy),
            *(x, mean, variance, data(*x.shape), scale),
        )
        yield close(
            f"rms_norm %0 scale(%1) {attributes}",
            lambda x, scale: functional.rms_norm(x, scale.shape, scale, EPSILON),
            *(x, scale),
        )


def norms(device):
    for data in each(FLOATS, device):
        yield from layer_norm(data)
        yield close(
            "moments %0 {axes = [0, 2]}",
            lambda x: torch.var_mean(x, (0, 2), correction=0)[::-1],
            data(9, 5, 40),
            types=[data.wide, data.wide],
        )
