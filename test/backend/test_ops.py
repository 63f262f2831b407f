"""What PyTorch's samples lack: 8-bit types, ties, repeated indices and lists."""

import math

import pytest
import torch
import torch.nn.functional as F

STRICT = {"strict": True}
FP8 = [torch.float8_e4m3fn, torch.float8_e5m2]


def assert_same(actual, expected):
    for x, y in zip(actual, expected, strict=True):
        assert x.dtype == y.dtype
        torch.testing.assert_close(
            x.double(), y.double(), rtol=0, atol=0, equal_nan=True
        )


@pytest.mark.parametrize("dtype", [torch.uint8, *FP8], ids=str)
def test_conversions_of_bytes(dtype, compile, device):
    others = [torch.bool, torch.bfloat16, torch.float32, torch.float64, *FP8]

    def f(every, floats, integers):
        x = every.view(dtype)
        sources = floats, floats.double() * (1 + 2**-40), floats.half(), integers
        made = [y.to(dtype) for y in sources]
        return *made, *map(x.to, others), made[0].view(torch.uint8)

    every = torch.arange(256, device=device).to(torch.uint8)
    floats = torch.arange(0, 255, 1 / 8, device=device)
    if dtype.is_floating_point:
        ends = floats.new_tensor([464, 465, 6e4, 62e3, math.inf])
        floats = torch.cat([floats, -floats / 4096, ends])
    inputs = every, floats, torch.arange(-600, 600, device=device)
    assert_same(compile(f, STRICT)(*inputs), f(*inputs))


@pytest.mark.parametrize("dtype", FP8, ids=str)
def test_a_cache_in_fp8(dtype, compile, randn, device):
    def f(cache, keys, slots):
        cache[slots] = (keys * 8).to(dtype)
        return torch.cat([cache[slots - 1], cache[:2]]).t().contiguous(), cache.float()

    cache, keys = randn(6, 8).to(dtype), randn(2, 8)
    expected, slots = cache.clone(), torch.tensor([4, 0], device=device)
    results = compile(f, STRICT)(cache, keys, slots)
    assert_same([*results, cache], [*f(expected, keys, slots), expected])


@pytest.mark.parametrize("dtype", [torch.uint8, torch.bfloat16], ids=str)
def test_any_index_of_a_tie_is_valid(dtype, compile, device):
    def f(x):
        return x.sort(descending=True), x.topk(9), x.topk(9, largest=False)

    x = torch.randint(5, (3, 40), device=device).to(dtype)
    for ours, eagers in zip(compile(f, STRICT)(x), f(x), strict=True):
        assert_same([ours.values, x.gather(1, ours.indices)], [eagers.values] * 2)
        assert ours.indices.sort().values.diff().all()


def test_the_last_value_wins_if_determinism_is_asked_for(compile, device):
    def f(x, ids, rows):
        return x.index_put((ids,), rows)

    rows = torch.arange(3000.0, device=device).view(-1, 3)
    ids = torch.arange(1000, device=device) % 2
    torch.use_deterministic_algorithms(True)
    try:
        result = compile(f, STRICT)(torch.zeros(2, 3, device=device), ids, rows)
    finally:
        torch.use_deterministic_algorithms(False)
    assert torch.equal(result, rows[-2:])


def test_several_indices_and_masks(agree, randn, device):
    def f(x, values, i, j):
        x = x.clone()
        x[:, i, j] = values[:, :, 0]
        x[i, :, j] += values[0]
        x[:, x[0] > 1] = 2
        return x

    def make():
        i, j = torch.tensor([[2, 0], [-1, 1]], device=device)
        return randn(3, 4, 5, requires_grad=True), randn(3, 2, 4), i, j

    agree(f, make, options=STRICT)


@pytest.mark.usefixtures("slow")
def test_dynamic_shapes(agree, randn, device):
    def f(x, table, ids):
        y = F.max_pool2d(F.pad(x, (1, 2, 2, 1), "replicate"), 3, 2, 1)
        y = F.avg_pool2d(F.group_norm(y, 2), 2, ceil_mode=True).flatten(1)
        rows = F.embedding(ids, table, padding_idx=1)
        return y.cumsum(1).topk(3).values, rows.sort(0).values.unfold(1, 2, 1) * 2

    def make(n, side):
        x = randn(n, 4, side, side + 3, requires_grad=True)
        table = randn(side + 9, 5, requires_grad=True)
        return x, table, torch.randperm(side + 2, device=device)

    agree(f, lambda: make(3, 8), lambda: make(5, 12), dynamic=True, options=STRICT)


def test_ops_on_lists(agree, randn):
    def f(xs, ys, scale):
        norms = torch._foreach_norm(xs, 1)
        torch._foreach_add_(xs, ys, alpha=2)
        torch._foreach_addcmul_(ys, xs, xs, [0.5, 2.0])
        torch._foreach_mul_(xs, scale)
        clamped = torch._foreach_maximum(torch._foreach_minimum(xs, ys), -1)
        return norms, torch._foreach_pow(2.0, clamped)

    def make():
        return [randn(3, 4), randn(5)], [randn(3, 4), randn(5)], randn(())

    agree(f, make, options=STRICT)


@pytest.mark.parametrize("pads_the_transpose", [False, True])
def test_a_matrix_that_one_product_pads(agree, randn, pads_the_transpose):
    def f(x, right, left):
        y = x.sin()
        if pads_the_transpose:
            return y @ right[:5], F.pad(y.T, (0, 0, 0, 3)) @ left, y.sum(0)
        return y.T @ left, F.pad(y, (0, 3)) @ right, y.sum(0, keepdim=True)

    agree(f, lambda: (randn(6, 5), randn(8, 4), randn(6, 3)))
