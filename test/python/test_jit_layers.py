"""The layers of opk.jit, and their gradients, beside PyTorch's."""

from functools import partial

import numpy as np
import opk
import pytest
from launches import count_launches

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
F = torch.nn.functional
sweep = pytest.mark.sweep
FP8 = [torch.float8_e4m3fn, torch.float8_e5m2]


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def call(function, *tensors, dynamic=False):
    """With `dynamic`, each extent is known only at launch."""
    if not dynamic:
        return opk.jit(function)(*tensors)
    types = [opk.DType[str(x.dtype)[6:]][[None] * x.ndim] for x in tensors]
    module = opk.jit(function).trace(*types).compile()
    return module[next(iter(module))](*tensors)


def assert_agrees(name, peer, shape, *args, dynamic=False, **options):
    """Compares a layer, and its gradient, with a function of PyTorch."""
    x = torch.randn(shape, requires_grad=True)
    y = peer(x)
    dy = torch.randn_like(y)

    def both(x, dy):
        forward, backward = getattr(opk, name), getattr(opk, f"{name}_grad")
        return forward(x, *args, **options), backward(x, dy, *args, **options)

    expected = y, *torch.autograd.grad(y, x, dy)
    torch.testing.assert_close(call(both, x.detach(), dy, dynamic=dynamic), expected)


def of_rank(name, shape):
    return getattr(F, f"{name}{len(shape) - 2}d")


POOLS = [
    ((2, 3, 8, 6), {"kernel_size": 3, "stride": 2, "padding": 1, "ceil_mode": True}),
    ((2, 3, 5), {"kernel_size": 2, "padding": 1, "ceil_mode": True}),
    ((2, 3, 7, 6), {"kernel_size": (2, 3), "stride": (1, 2), "padding": (1, 0)}),
    ((1, 2, 5, 4, 7), {"kernel_size": 2, "stride": (1, 2, 3), "ceil_mode": True}),
]
either_extents = pytest.mark.parametrize("dynamic", [False, True])


@sweep
@either_extents
@pytest.mark.parametrize("dilation", [2, 1])
@pytest.mark.parametrize(("shape", "options"), POOLS)
def test_max_pool(shape, options, dilation, dynamic):
    options = {**options, "dilation": dilation}
    peer = partial(of_rank("max_pool", shape), **options)
    assert_agrees("max_pool", peer, shape, dynamic=dynamic, **options)
    # Here elements tie, with each other and with the padding.
    x = torch.randint(2, shape, dtype=torch.uint8)
    got = call(
        partial(opk.max_pool, return_indices=True, **options), x, dynamic=dynamic
    )
    values, indices = peer(x.float(), return_indices=True)
    torch.testing.assert_close(got, (values.byte(), indices))


@sweep
@either_extents
@pytest.mark.parametrize("count_include_pad", [False, True])
@pytest.mark.parametrize(("shape", "options"), POOLS)
def test_avg_pool(shape, options, count_include_pad, dynamic):
    options = {**options, "count_include_pad": count_include_pad}
    peer = partial(of_rank("avg_pool", shape), **options)
    assert_agrees("avg_pool", peer, shape, dynamic=dynamic, **options)


def test_lp_pool_of_other_axes_with_uneven_padding():
    x = torch.randn(2, 5, 6, 3)
    y = call(lambda x: opk.lp_pool(x, 3, 2, padding=[(1, 0), (0, 2)], axes=(1, 2)), x)
    padded = F.pad(x.permute(0, 3, 1, 2), (0, 2, 1, 0))
    torch.testing.assert_close(y, F.lp_pool2d(padded.abs(), 3, 2).permute(0, 2, 3, 1))


@sweep
@either_extents
@pytest.mark.parametrize(
    ("shape", "size"),
    [((2, 3, 7, 4), (3, 6)), ((2, 3, 8, 6), 2), ((2, 3, 9), 1), ((1, 2, 5, 4, 7), 3)],
)
def test_adaptive_pools(shape, size, dynamic):
    peer = partial(of_rank("adaptive_avg_pool", shape), output_size=size)
    assert_agrees("adaptive_avg_pool", peer, shape, size, dynamic=dynamic)
    x = torch.randn(shape)

    def maxima(x):
        pool = partial(opk.adaptive_max_pool, x, size)
        return pool(), *pool(return_indices=True)

    values, indices = of_rank("adaptive_max_pool", shape)(x, size, return_indices=True)
    torch.testing.assert_close(
        call(maxima, x, dynamic=dynamic), (values, values, indices)
    )


@sweep
@either_extents
@pytest.mark.parametrize("target", [{"size": (3, 11)}, {"scale_factor": (1.5, 0.375)}])
@pytest.mark.parametrize(
    "options",
    [
        {"mode": "bicubic", "antialias": True},
        {"mode": "bilinear", "antialias": True},
        {"mode": "bicubic"},
        {"mode": "bilinear"},
        {"mode": "bicubic", "align_corners": True},
        {"mode": "bilinear", "align_corners": True},
        {"mode": "nearest"},
        {"mode": "nearest-exact"},
    ],
    ids=str,
)
def test_interpolate(options, target, dynamic):
    peer = partial(F.interpolate, **options, **target)
    assert_agrees(
        "interpolate", peer, (2, 2, 7, 6), dynamic=dynamic, **options, **target
    )


@sweep
@pytest.mark.parametrize(
    "layer",
    [
        lambda x: opk.max_pool(x, 3, 2, 1, return_indices=True),
        lambda x: opk.max_pool(x, 3, 2, 1),
        lambda x: opk.avg_pool(x, 3, 2, 1, count_include_pad=False),
        lambda x: opk.avg_pool_grad(x, x[..., 2:, 2:], 3, 1),
        lambda x: opk.adaptive_avg_pool(x, 4),
        lambda x: opk.group_norm(x, 2, x[0, :, 0, 0]),
        lambda x: opk.instance_norm(x, x[0, :, 0, 0]),
        lambda x: opk.quantize_dynamic(x, axis=-1),
        lambda x: opk.quantize_dynamic(x, group_size=8),
    ],
)
def test_a_layer_is_one_launch(layer):
    assert count_launches(opk.jit(layer), np.ones((2, 4, 16, 16), "float16")) == 1


@sweep
@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
def test_resizing_is_a_table_of_taps_and_one_pass(mode):
    double = opk.jit(lambda x: opk.interpolate(x, scale_factor=2, mode=mode))
    assert count_launches(double, np.ones((2, 4, 16, 16), "float16")) == 2


@sweep
@either_extents
@pytest.mark.parametrize("reduction", ["mean", "none", "sum"])
@pytest.mark.parametrize("shape", [(4, 5, 3), (6, 5), (5,)])
def test_losses(shape, reduction, dynamic):
    x, weight, axis = torch.randn(shape), torch.rand(5), min(1, len(shape) - 1)
    chances = torch.randn(shape).softmax(axis)
    labels = chances.argmax(axis)
    ignored = {"ignore_index": 2, "reduction": reduction}

    def losses(library, x, labels, chances, weight):
        smooth = partial(library.cross_entropy, x, label_smoothing=0.1)
        return (
            library.nll_loss(x, labels, weight, **ignored),
            library.cross_entropy(x, labels, reduction=reduction),
            smooth(labels, weight, **ignored),
            smooth(chances, weight, reduction=reduction),
        )

    def with_gradient(x, labels, chances, weight):
        results = losses(opk, x, labels, chances, weight)
        return *results, opk.nll_loss_grad(x, results[1], labels, weight, **ignored)

    got = call(with_gradient, x, labels, chances, weight, dynamic=dynamic)
    expected = losses(F, x.requires_grad_(), labels, chances, weight)
    dx = torch.autograd.grad(expected[0], x, expected[1])
    torch.testing.assert_close(got, (*expected, *dx), equal_nan=True)


def test_masked_logits_and_wrong_labels():
    loss = opk.jit(lambda x, labels: opk.cross_entropy(x, labels, reduction="none"))
    x = torch.tensor([[0, -torch.inf], [torch.nan, 0]])
    assert loss(x, torch.tensor([0, -100])).tolist() == [0, 0]
    x = torch.tensor([[0, -torch.inf], [3e38, 3e38]])
    assert loss(x, torch.tensor([1, 1])).tolist() == [
        torch.inf,
        pytest.approx(np.log(2)),
    ]
    loss(x, torch.tensor([0, -1]))
    with pytest.raises(opk.DataError):
        opk.check()


def test_norms_by_their_own_statistics():
    x, w = torch.randn(3, 4, 5) + 10, torch.randn(4)

    def norms(x, last, w):
        return *opk.batch_norm_training(x, w, w), opk.group_norm(last, 2, w, axis=-1)

    variance, mean = torch.var_mean(x, (0, 2), correction=0)
    y = F.batch_norm(x, None, None, w, w, training=True)
    expected = y, mean, variance, F.group_norm(x, 2, w).mT
    torch.testing.assert_close(call(norms, x, x.mT.contiguous(), w), expected)


@sweep
@pytest.mark.parametrize("by_frequency", [True, False])
def test_the_gradient_of_an_embedding(by_frequency):
    table = torch.randn(6, 4, requires_grad=True)
    ids, dy = torch.randint(5, (3, 7)), torch.randn(3, 7, 4)
    y = F.embedding(ids, table, padding_idx=1, scale_grad_by_freq=by_frequency)
    grad = partial(
        opk.embedding_grad, rows=6, padding_index=1, scale_by_frequency=by_frequency
    )
    torch.testing.assert_close(call(grad, dy, ids), *torch.autograd.grad(y, table, dy))


def test_quantising_with_given_scales():
    x, scale, zero = (
        torch.randn(3, 8) * 9,
        torch.rand(3) / 4,
        torch.tensor([0, 99, 255]),
    )

    def there_and_back(x, scale, zero):
        q = opk.quantize(x, scale, zero, opk.uint8, axis=0)
        return q, opk.dequantize(q, scale, zero, axis=0)

    q = ((x / scale[:, None]).round() + zero[:, None]).clamp(0, 255)
    expected = q.byte(), (q - zero[:, None]) * scale[:, None]
    torch.testing.assert_close(call(there_and_back, x, scale, zero.byte()), expected)


@sweep
@either_extents
@pytest.mark.parametrize("group_size", [4, 5, None])
@pytest.mark.parametrize("dtype", [*FP8, torch.int8])
def test_quantising_by_row_and_by_group(dtype, group_size, dynamic):
    x, options = torch.randn(3, 10), {"axis": 1, "group_size": group_size}
    x[0] = 0

    def there_and_back(x):
        q, scale = opk.quantize_dynamic(x, dtype, **options)
        return q, scale, opk.dequantize(q, scale, **options)

    q, scale, y = call(there_and_back, x, dynamic=dynamic)
    top = (torch.finfo if dtype in FP8 else torch.iinfo)(dtype).max
    groups = x.split(group_size or 10, 1)
    expected = torch.stack([group.abs().amax(1) / top for group in groups], 1)
    torch.testing.assert_close(scale, expected.where(expected > 0, 1))
    spread = scale.repeat_interleave(group_size or 10, 1)[:, :10]
    exact = x / spread if dtype in FP8 else (x / spread).round()
    assert q.dtype is dtype
    assert torch.equal(q.float(), exact.to(dtype).float())
    torch.testing.assert_close(y, q.float() * spread)


def test_quantising_with_a_zero_point():
    x = torch.tensor([[-1, 0, 4.1], [1, 2, 2.55]])
    q, scale, zero = call(lambda x: opk.quantize_dynamic_asymmetric(x, axis=1), x)
    assert (q.tolist(), zero.tolist()) == ([[0, 50, 255], [100, 200, 255]], [[50], [0]])
    torch.testing.assert_close(scale, torch.tensor([[0.02], [0.01]]))


@sweep
@pytest.mark.parametrize("dtype", FP8)
def test_fp8_is_moved_compared_and_converted(dtype):
    codes = torch.arange(256).byte()
    x = codes.view(dtype)
    wide = x.float()

    def use(x, cache, slots):
        cache[slots] = x[60:62]
        constants = (
            opk.asarray(wide.numpy(), dtype=dtype),
            opk.asarray([1.1, -1e9], dtype=dtype),
        )
        most = opk.asarray([-1e9]).astype(dtype, saturate=True)
        same = opk.bitcast(opk.bitcast(x, opk.uint8), dtype)
        return (
            *constants,
            most,
            same,
            x[:99].max(),
            x > 1,
            opk.isnan(x),
            x * opk.ones(1),
        )

    cache = torch.zeros(3).to(dtype)
    got = call(use, x, cache, torch.tensor([2, 0]))
    rounded, lowest = (
        torch.tensor([1.1, -1e9]).to(dtype),
        torch.tensor([torch.finfo(dtype).min]),
    )
    expected = wide, rounded, lowest, wide, wide[98], wide > 1, wide.isnan(), wide
    assert [y.dtype for y in got[:5]] == [dtype] * 5
    for y, z in zip(got, expected, strict=True):
        torch.testing.assert_close(y.float(), z.float(), rtol=0, atol=0, equal_nan=True)
    assert cache.view(torch.uint8).tolist() == [61, 0, 60]
