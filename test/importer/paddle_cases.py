"""Functions in Paddle that use every op which is imported, and inputs for them."""

import inspect

import numpy as np
import paddle
import paddle.nn.functional as F

rng = np.random.default_rng(0)
INF = float("inf")

INPUTS = {
    "x": rng.standard_normal((3, 4, 4), np.float32),
    "y": rng.standard_normal((3, 4, 4), np.float32),
    "v": rng.standard_normal(4, np.float32),
    "i": np.array([2, 0, 3, 2]),
    "n": np.array([7, -7, 9, -2], np.int32),
    "image": rng.standard_normal((2, 4, 10, 6), np.float32),
}


def assigned(x, key, value):
    return paddle.static.setitem(x * 2, key, value)


def in_place(x, y):
    """The target, read again, has the new values."""
    z, target = x * 2, x * 3
    before = z + 1
    bent = paddle._C_ops.tanh_(paddle._C_ops.add_(z, y))
    copy = paddle._C_ops.assign_out_(y, target)
    return [before, bent + z, copy + target]


def singular(x):
    return paddle.concat([x[:, :2], x[:, :2] * 2], 1)


def linear(op, x, scale, axis=-1, qmax=127, round_type=0, only_observer=False):
    """Calls `quantize_linear` or `dequantize_linear`."""
    options = axis, 8, -qmax - 1, qmax, round_type, True, only_observer
    return op(x, scale, scale * 0, scale, scale, *options)[0]


def resized(image, mode, **options):
    """An image has as many spatial axes as the mode needs."""
    x = {"linear": image[0], "trilinear": image[None]}.get(mode, image)
    count = x.ndim - 2
    targets = [
        {"size": [2, 7, 9][-count:]},
        {"size": [P.shape(image)[-1] + 1] * count},
        {"scale_factor": [1.5, 0.7, 2.0][-count:]},
        {"scale_factor": 1.1},
    ]
    return [F.interpolate(x, mode=mode, **target, **options) for target in targets]


def trained(x, v):
    """A batch norm that takes the batch's statistics even in inference."""
    mean, variance = v * 2, v * v
    options = True, 0.75, 1e-5, "NHWC", False, True
    y = P._C_ops.batch_norm(x, mean, variance, v + 1, v - 1, *options)[0]
    return [y, mean + y[0, 0], variance + y[0, 0]]


P, L = paddle, paddle.linalg
UNARY = "abs floor ceil exp erf sin cos tan atan sinh cosh tanh asinh square reciprocal"
BINARY = "add subtract multiply divide minimum maximum fmin fmax remainder"
COMPARISONS = "equal not_equal less_than less_equal greater_than greater_equal"
PADDINGS = "constant", "reflect", "replicate", "circular"

# Each gives a list of results.
CASES = {
    "unary": lambda x: [getattr(P, name)(x) for name in UNARY.split()],
    "domains": lambda x: [
        *(f(x.abs() + 1) for f in (P.sqrt, P.rsqrt, P.log, P.log1p, P.acosh)),
        *(f(x / 8) for f in (P.asin, P.acos, P.atanh)),
    ],
    "binary": lambda x, v: [getattr(P, name)(x, v) for name in BINARY.split()],
    "integers": lambda n, i: [
        *(
            n // 2,
            n % 3,
            n % -3,
            n * 2 + 1,
            -n,
            n & (n + 3),
            n | (n + 3),
            n ^ (n + 3),
            ~n,
        ),
        *(n.sum(), (n > 0).sum(), n.cast("float64"), P._C_ops.increment(i[:1], 2)),
    ],
    "logic": lambda x, y: [
        *(getattr(P, name)(x.floor(), y.floor()) for name in COMPARISONS.split()),
        *(f(x > 0, y > 0) for f in (P.logical_and, P.logical_or, P.logical_xor)),
        *(f(x.floor() / y.floor()) for f in (P.isnan, P.isinf, P.isfinite)),
        P.logical_not(x > 0),
        P.where(x > 0, x, y),
    ],
    "maps": lambda x, y, v: [
        P.lerp(x, y, 0.3),
        P.lerp(x, v, y),
        P.fmin(x.floor() / y.floor(), v),
        P.scale(x, 2.0, 3.0),
        P.scale(x, 2.0, 3.0, bias_after_scale=False),
        P.clip(x, -0.5, 0.5),
        P.pow(x, 3),
        x.abs() ** y,
        P.add_n([x, y, x]),
    ],
    "activations": lambda x, y, v: [
        *(f(x) for f in (F.gelu, F.relu, F.leaky_relu, F.sigmoid, F.silu, F.softmax)),
        F.gelu(x, approximate=True),
        F.log_softmax(x, 1),
        F.prelu(x, v[:1]),
        F.prelu(x, v),
        F.prelu(x, v, data_format="NHWC"),
        P._C_ops.prelu(x, y[:1], "NCHW", "element"),
        F.dropout(x, 0.25, training=False),
        F.dropout(x, 0.25, training=False, mode="downscale_in_infer"),
    ],
    "more_activations": lambda x: [
        *(f(x * 4) for f in (F.swish, F.relu6, F.selu, F.hardswish, F.softsign)),
        *(F.elu(x, 0.5), F.celu(x, 0.5), F.hardtanh(x, -1, 0.5), F.hardsigmoid(x * 4)),
    ],
    "channel_norms": lambda x, v: [
        F.batch_norm(x, v * 2, v * v, v + 1, v - 1, data_format="NCL"),
        F.batch_norm(x, v * 3, v * v, epsilon=0.1, data_format="NLC"),
        F.instance_norm(x, weight=v, bias=v + 1),
        F.group_norm(x, 2, weight=v, bias=v + 1, data_format="NCL"),
    ],
    "layer_norm": lambda x, y, v: [
        F.layer_norm(x, [4], v, v * 2),
        F.layer_norm(x, [4, 4], y[0].flatten(), epsilon=1e-3),
        *P._C_ops.layer_norm(x, None, v, 1e-5, 2),
    ],
    "reductions": lambda x: [
        *(f(x) for f in (P.sum, P.prod, P.mean, P.min, P.amax, P.logsumexp)),
        *(f(x, [0, -1], keepdim=True) for f in (P.sum, P.prod, P.max, P.amin)),
        *(P.mean(x, 1), P.logsumexp(x, 1), P.any(x > 1, 1), P.all(x > -1, 2)),
        P.sum(x, []),
    ],
    "norms": lambda x: [
        *(L.norm(x, p, axis=1) for p in (0, 1, 2, 3.5, INF, -INF)),
        L.norm(x),
        L.norm(x, "fro", [1, 2]),
        L.vector_norm(x, 3, keepdim=True),
    ],
    "selection": lambda x, n: [
        *(P.argmax(x), P.argmin(x, 1, keepdim=True, dtype="int32")),
        P.argmax(x, keepdim=True),
        *P.kthvalue(x, 2, axis=1),
        *(P.histogram(x, 5, -1, 1), P.histogram(x, 4), P.histogram(n, 3, -7, 9)),
        *(P.cumprod(x, 1), P._C_ops.cumprod(x, -1, True, True)),
    ],
    "matrices": lambda x, v: [
        P.inverse(x + 4 * P.eye(4)),
        L.matrix_rank(singular(x)),
        L.matrix_rank(x, 1.0),
        L.matrix_rank(x, v[:3].abs()),
        L.matrix_rank(x + x.transpose([0, 2, 1]), 1.0, hermitian=True),
        L.matrix_rank(x, atol=0.1, rtol=0.4),
        L.matrix_rank(x, atol=1.0),
    ],
    "creation": lambda x, v, i: [
        *(P.eye(3, 5), P.arange(1, 200, 2), P.arange(0, 1, 0.25, "float32")),
        *(P.full([2, 50], -INF), P.full([2], v.sum()), P.full_like(x, 2, "int32")),
        *(P.to_tensor([[1.5, INF]]), P.assign(np.array([2**40, -1]))),
        *(F.one_hot(i, 5), P.shape(x), P._C_ops.shape(x), P.numel(x)),
    ],
    "ranges": lambda v: [
        *(P.arange(1, 1.3, 0.1, "float32"), P.arange(0, 1, 0.01, "float32")),
        *(P.arange(0.5, 5, 1.5, "int64"), P.arange(1, 1.3, 0.1, "float64"), -v),
    ],
    "empty_reshapes": lambda x: [
        x[:, :0].reshape(shape) for shape in ([0, 0, 2, 2], [0, -1], [-1, 6])
    ],
    "slices": lambda x: [
        *(x[1], x[-1], x[:, 1:-1, -3:], x[1:99], x[..., ::2], x[::-1], x[:, 3:0:-2]),
        *(x[:, -1:-4:-1], x[:, 2:-1:-1], x[:, :1:-1], x[None, 0, ::-1]),
        P.strided_slice(x, [1], [3], [-1], [-1]),
        P.strided_slice(x, [1], [3], [-5], [-1]),
    ],
    "set_value": lambda x, y, v: [
        assigned(x, np.s_[0:2, 1], 2.5),
        assigned(x, np.s_[:, ::2], y[:, 1::2]),
        assigned(x, np.s_[-1], v),
        assigned(x, np.s_[:, ::-1], y),
        assigned(x, np.s_[None, 0], 1),
    ],
    "windows_of_data": lambda x, v, i: [
        x[i[0]],
        x[i[1] - 1],
        x[1:, (j := i[0]) : j + 2],
        assigned(x, np.s_[1:, j], v),
    ],
    "movement": lambda x, y, v, i: [
        *(x.reshape([0, -1]), x.flatten(1), x.transpose([2, 0, 1])),
        *(x[:1].squeeze(), x[:1].squeeze([0, 1]), x.unsqueeze([1, 0, -1])),
        *(P.expand_as(v, x), P.expand(v, [2, -1]), P.tile(v, [2, 3]), P.tile(x, [2])),
        *(P.gather(x, i, 1), P.gather(v, i.unsqueeze(1)), P.index_select(x, i, 2)),
        *(F.embedding(i, y[0], padding_idx=2), P.tril(x), P.triu(x, 1)),
        *(P.concat([x, y], 1), P.stack([x, y], -1), P.broadcast_tensors([x, v])[1]),
        *P.split(x, 2, 1),
        *P.split(x, [1, -1], 2),
    ],
    "in_place": lambda x, y: [
        *in_place(x, y),
        P._C_ops.fill_(x * 2, 1.5),
        P.assign(x),
        x.detach(),
    ],
    "padding": lambda x, image: [
        F.pad(x, [0, 1, 2, 0, 1, 1], value=2.5),
        *(F.pad(image, [1, 2, 3, 0], mode) for mode in PADDINGS),
        F.pad(image, [-1, 2, 1, 0], "replicate", data_format="NHWC"),
        *(P.flip(x, [0, 2]), P.roll(x, [1, -5], [0, 2]), P.roll(x, 3)),
    ],
    "gathers": lambda x, y, i: [
        P.take_along_axis(x, i.reshape([1, 2, 2]) - 2, 2, broadcast=False),
        P.take_along_axis(x, i.reshape([1, 4, 1]), 1),
        *(P.gather_nd(y[0], i.reshape([2, 2])), x[:, i], x[:, i, i - 1]),
        P.index_sample(x[0, :2], i.reshape([2, 2])),
        P._C_ops.embedding_with_scaled_gradient(i, y[0], 2),
    ],
    "scatters": lambda x, y, v, i: [
        *(P.scatter(x[0], i - 2, y[0], overwrite) for overwrite in (True, False)),
        P.scatter(x[0], i[:2, None], y[0]),
        P.scatter_nd_add(x[0], i[:, None], y[0]),
        P.scatter_nd(i.reshape([2, 2]), v[:2], [4, 5]),
        P.index_add(x, i, 1, y),
        P.index_put(x[0], (i, i - 1), v, accumulate=True),
        assigned(x[0], i, y[0]),
    ],
    "put_along_axis": lambda x, y, i, n: [
        *(
            P.put_along_axis(x[0], i[None], y[0], 1, reduce, include_self, False)
            for reduce in ("assign", "add", "mul", "mean", "amin", "amax")
            for include_self in (True, False)
        ),
        P.put_along_axis(n, i, n * 3, 0, "mean"),
        P.put_along_axis(x[0], i[:, None], 2.5, 1),
    ],
    "ordering": lambda x, n: [
        *(P.cumsum(x), P.cumsum(n, 0), P._C_ops.cumsum(x, 1, False, True, True)),
        *(P.sort(x, 1), P.argsort(x.round(), descending=True, stable=True)),
        *(*P.topk(x, 2), *P.topk(n, 3, largest=False), *P.topk(x.sum(), 1)),
    ],
    "max_pools": lambda image: [
        F.max_pool2d(image, [3, 2], [2, 1], [1, 0, 0, 1]),
        F.max_pool2d(image, 3, 2, "same", data_format="NHWC"),
        F.max_pool2d(image, 3, 2, 1, return_mask=True, ceil_mode=True),
        F.max_pool3d(image[None], 2, return_mask=True),
        F.adaptive_max_pool2d(image, [3, 4], return_mask=True),
    ],
    "average_pools": lambda image: [
        *(F.avg_pool2d(image, 3, 2, 1, True, exclusive) for exclusive in (True, False)),
        F.avg_pool2d(image, 2, padding="valid"),
        F.avg_pool3d(image[None], 2, 1),
        *(F.adaptive_avg_pool2d(image, size) for size in (1, [3, 4])),
        F.adaptive_avg_pool2d(image, 2, "NHWC"),
    ],
    "blocks": lambda image: [
        F.max_unpool2d(*F.max_pool2d(image, 2, return_mask=True), 2),
        F.unfold(image, [2, 3], 2, [1, 0, 0, 1], [2, 1]),
        F.fold(F.unfold(image, [2, 3], 2, 1, [2, 1]), [10, 6], [2, 3], 2, 1, [2, 1]),
        *(f(image, 2) for f in (F.pixel_shuffle, F.pixel_unshuffle)),
        F.pixel_shuffle(image[..., :4], 2, "NHWC"),
        F.pixel_unshuffle(image, 2, "NHWC"),
    ],
    "nearest": lambda image: [
        resized(image, "nearest"),
        F.interpolate(image, [3, 8], data_format="NHWC"),
        P._C_ops.nearest_interp(
            image, None, None, None, "NCHW", -1, 7, 11, [], "nearest", True, 0
        ),
    ],
    "linear": lambda image: [
        resized(image, "linear"),
        resized(image, "bilinear", align_mode=1),
        F.interpolate(image, [1, 3], mode="bilinear"),
        F.interpolate(image[0], [1], mode="linear"),
    ],
    "aligned": lambda image: resized(image, "trilinear", align_corners=True),
    "cubic": lambda image: resized(image, "bicubic"),
    "antialiased": lambda image: [
        F.interpolate(image, [3, 9], mode=mode, antialias=True)
        for mode in ("bilinear", "bicubic")
    ],
    "grids": lambda image: [
        F.grid_sample(image, image[..., :2], mode, padding, align_corners)
        for mode, padding, align_corners in [
            ("bilinear", "zeros", False),
            ("bilinear", "reflection", False),
            ("nearest", "reflection", True),
            ("nearest", "border", False),
        ]
    ],
    "training_norms": lambda x, v: [
        trained(x, v),
        F.group_norm(x, 2, weight=v, bias=v + 1, data_format="NLC"),
        F.local_response_norm(x, 3),
    ],
    "losses": lambda x, y, v, i: [
        F.cross_entropy(x[0], i),
        F.cross_entropy(x[0], i, v.abs(), ignore_index=2),
        F.cross_entropy(x, F.softmax(y), soft_label=True, label_smoothing=0.1),
        F.cross_entropy(F.softmax(x[0]), i, reduction="none", use_softmax=False),
        F.cross_entropy(F.softmax(x), y.abs(), soft_label=True, use_softmax=False),
        P._C_ops.cross_entropy_with_softmax(x[0], i[None], False, True, True, -100, 0),
        *(F.nll_loss(x[0], i, v, 2, reduction) for reduction in ("none", "mean")),
        F.nll_loss(x[0], i * 0, ignore_index=0),
        F.label_smooth(x[0], v[None], 0.25),
    ],
    "binary_losses": lambda x, y, v: [
        F.binary_cross_entropy(F.sigmoid(x), F.sigmoid(y)),
        F.binary_cross_entropy_with_logits(x, F.sigmoid(y), None, "none", v.abs()),
        P._C_ops.sigmoid_cross_entropy_with_logits(x, y.floor(), None, True, -1),
    ],
    "storage_types": lambda x, n: [
        (x * 30).cast("float8_e4m3fn").cast("float32"),
        *(pixels := n.cast("uint8"), pixels.cast("float32"), pixels[1:]),
    ],
    "quantisation": lambda x, v: [
        linear(P._C_ops.quantize_linear, x, v.abs(), 1),
        *(
            linear(P._C_ops.quantize_linear, (x * 8).round(), v[:1] * 0 + 14, **options)
            for options in [{"qmax": 7}, {"qmax": 7, "round_type": 1}]
        ),
        *(
            linear(P._C_ops.quantize_linear, x, x.abs().max(), -1, n)
            for n in (448, 57344)
        ),
        -linear(P._C_ops.quantize_linear, x, v[:1], only_observer=True),
    ],
}

# The cases that hold for an image of any extents.
OF_ANY_IMAGE = "max_pools", "average_pools", "nearest", "linear", "aligned", "cubic"


def inputs_of(name):
    return {key: INPUTS[key] for key in inspect.signature(CASES[name]).parameters}
