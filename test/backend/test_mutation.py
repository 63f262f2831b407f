"""Functions that write their arguments, or return what shares memory."""

import copy

import opk
import pytest
import torch


def whole(a, b):
    a.mul_(2).add_(b)


def returned(a, b):
    return a.add_(b), a * 2


def old_value_is_read_later(a, b):
    old = a.clone()
    a.add_(b)
    return (a @ b) + old


def old_value_is_returned(a, b):
    old = a.clone()
    a.add_(b)
    return old


def product_reads_old_and_new(a, b):
    before = a @ b
    a.add_(1)
    return before, a @ b


def product_reads_a_view_of_old(a, b):
    c = b @ b
    d = a.t() @ c
    a.add_(1)
    return d


def product_is_written(a, b):
    a.copy_(a @ b)
    b.add_(a)


def slices(a, b):
    a[1:3] += b[:2]
    a[:, ::2] *= 3
    b[0] = 7
    return a.sum(0)


def shift(a, b):
    a[1:] = a[:-1].clone()
    b.copy_(b.roll(1, 1))


def transpose(a, b):
    a.copy_(a.t().clone())
    b.add_(b.t().clone())


def swap(a, b):
    old = a.clone()
    a.copy_(b)
    b.copy_(old)


def swap_with_work(a, b):
    c, d = a + b, a - b.flip(0)
    a.copy_(d)
    b.copy_(c)


def copy_then_write_source(a, b):
    a[:] = b
    b.mul_(2)


def write_source_then_copy(a, b):
    b.mul_(2)
    a[:] = b


def one_value_to_both(a, b):
    c = a * b
    a.copy_(c)
    b.copy_(c)
    return c


def reduction_of_itself(a, b):
    a.sub_(a.mean(0)).div_(a.abs().amax())
    b.copy_(b[2].clone())


def fill(a, b):
    total = a.sum()
    a.zero_()
    b.fill_(3)
    return total


def returns_a_view_of_written(a, b):
    a.add_(b)
    return a[1], a.t()


def other_type(a, b):
    a.copy_((b * 4).to(torch.int32))
    return a + 1


def with_an_op_that_is_left(a, b):
    a.add_(1)
    b.index_add_(0, torch.arange(6, device=a.device).flip(0), a)
    a.mul_(b)
    return a.cummax(0).values


def op_that_is_left_reads_old(a, b):
    c = a.i0()
    a.add_(1)
    return c.lgamma() + b


def out_argument(a, b):
    torch.add(a, b, out=b)
    return torch.mul(b, b, out=a)


def masked(a, b):
    a[b > 0] = 0
    b.masked_fill_(a > 0, 1)


def metadata(a, b):
    a.t_().add_(b)
    return b.unsqueeze_(0) * 2


WRITERS = [
    whole,
    returned,
    old_value_is_read_later,
    old_value_is_returned,
    product_reads_old_and_new,
    product_reads_a_view_of_old,
    product_is_written,
    slices,
    shift,
    transpose,
    swap,
    swap_with_work,
    copy_then_write_source,
    write_source_then_copy,
    one_value_to_both,
    reduction_of_itself,
    fill,
    returns_a_view_of_written,
    other_type,
    with_an_op_that_is_left,
    op_that_is_left_reads_old,
    out_argument,
    masked,
    metadata,
]


@pytest.mark.parametrize("function", WRITERS)
def test_writes(function, agree, randn):
    assert agree(function, lambda: (randn(6, 6), randn(6, 6))).claimed


@pytest.mark.parametrize("function", [returned, slices, swap, transpose])
def test_writes_to_views(function, agree, randn):
    def make():
        return randn(8, 9)[1:7, 2:8], randn(6, 12)[:, 1::2].t()

    assert agree(function, make).claimed


@pytest.mark.parametrize("function", [returned, swap_with_work, shift])
def test_writes_with_dynamic_shapes(function, agree, randn):
    makers = [lambda n=n: (randn(n, 5), randn(5, n).t()) for n in (4, 9)]
    assert agree(function, *makers, dynamic=True).claimed


ALIASES = {
    "same": lambda x: (x, x),
    "overlapping": lambda x: (x[:4], x[2:]),
    "apart": lambda x: (x[:3], x[3:]),
    "interleaved": lambda x: (x[:, ::2], x[:, 1::2]),
    "transposed": lambda x: (x, x.t()),
}


@pytest.mark.parametrize("kind", ALIASES)
def test_arguments_that_share_memory(kind, agree, randn):
    def f(a, b):
        a.mul_(2)
        c = a + b
        b.add_(1)
        return c, a * b

    assert agree(f, lambda: ALIASES[kind](randn(6, 6))).claimed


@pytest.mark.parametrize("kind", ["apart", "interleaved"])
def test_halves_of_one_tensor_after_two_tensors(kind, agree, randn):
    def apart():
        return [x.detach() for x in (ALIASES[kind](randn(6, 6))[i] for i in (0, 1))]

    assert agree(whole, apart, lambda: ALIASES[kind](randn(6, 6))).claimed


@pytest.mark.parametrize("write", ["slice", "index", "index_copy"])
def test_cache_of_keys(write, agree, randn, device):
    def f(cache, key, query, i, position):
        key = key * 0.5
        if write == "slice":
            cache[:, i : i + 1] = key
        elif write == "index":
            cache[:, position] = key
        else:
            cache.index_copy_(1, position, key)
        return (query @ cache.mT).softmax(-1)

    def make(i):
        position = torch.tensor([i], device=device)
        return randn(2, 8, 4), randn(2, 1, 4), randn(2, 1, 4), i, position

    makers = (lambda i=i: make(i) for i in (2, 3, 7))
    assert agree(f, *makers, options={"strict": True}).claimed["aten.copy_"]


def test_writes_under_autograd(agree, randn):
    def f(x, w, count):
        x.mul_(w).tanh_()
        count += 1
        return x * count

    def make():
        leaf, w = randn(4, 5, requires_grad=True), randn(5, requires_grad=True)
        return leaf, w, randn(())

    assert agree(lambda leaf, *rest: f(leaf * 1, *rest), make).claimed


def test_a_write_to_a_saved_tensor_is_noticed(compile, randn):
    x, w = randn(4), randn(4, requires_grad=True)
    y = (x * w).sum()
    compile(lambda x: x.add_(1))(x)
    assert opk.report().claimed
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.backward()


OPTIMIZERS = {
    "sgd": lambda weights: torch.optim.SGD(weights, 0.1, momentum=0.9, foreach=False),
    "adamw": lambda weights: torch.optim.AdamW(weights, 0.1, foreach=False),
    "foreach": lambda weights: torch.optim.Adam(weights, 0.1, foreach=True),
}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_optimizer_steps(name, compile, randn):
    weights = [torch.nn.Parameter(randn(shape)) for shape in [(4, 5), (5,)]]
    expected = copy.deepcopy(weights)
    step = compile(OPTIMIZERS[name](weights).step)
    eager = OPTIMIZERS[name](expected)
    for _ in range(3):
        for ours, theirs in zip(weights, expected, strict=True):
            ours.grad = torch.randn_like(ours)
            theirs.grad = ours.grad.clone()
        step()
        eager.step()
        torch.testing.assert_close(weights, expected)
    assert opk.report().claimed["aten.copy_"] >= len(weights)


def test_buffers(compile, randn, device):
    model = torch.nn.BatchNorm2d(3).to(device)
    expected = copy.deepcopy(model)
    compiled = compile(model)
    for _ in range(2):
        x = randn(4, 3, 5, 5)
        torch.testing.assert_close(compiled(x), expected(x))
        torch.testing.assert_close(model.state_dict(), expected.state_dict())
    assert opk.report().claimed


RESULTS = {
    "argument": lambda x: (x, x + 1),
    "views of an argument": lambda x: (x.t(), x[1], x + 1),
    "twice": lambda x: (y := x + 1, y),
    "views": lambda x: (y := x + 1, y.t(), y[1:, 2], y.view(-1)),
    "only a view": lambda x: (x + 1)[1:, ::2],
    "expanded": lambda x: x.sum(0).expand(3, 6),
    "parts": lambda x: (x * 2).chunk(2, 1),
    "equal": lambda x: (x + 1, x + 1),
    "clones": lambda x: (x.clone(), (y := x.exp()), y.clone()),
    "constants": lambda x: (torch.ones_like(x), torch.ones_like(x), x * 2),
    "no change": lambda x: (x * 1, x + 0, x.exp()),
    "detached": lambda x: (y := x.exp(), y.detach()),
    "other bits": lambda x: (x.detach() + 1).view(torch.int32) & 0x7F800000,
}


@pytest.mark.parametrize("needs_gradient", [False, True])
@pytest.mark.parametrize("name", RESULTS)
def test_results_share_memory_as_in_eager(name, needs_gradient, agree, randn):
    report = agree(RESULTS[name], lambda: [randn(4, 6, requires_grad=needs_gradient)])
    assert report.claimed
