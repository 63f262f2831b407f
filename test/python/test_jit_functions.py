"""The functions and operators of opk.jit, beside NumPy's."""

import re
from pathlib import Path

import numpy as np
import opk
import pytest
from against_numpy import assert_same, compare, numbers

ROOT = Path(__file__).parents[2]
SPECIAL = np.float32([np.nan, np.inf, -np.inf, 0, -0.0, 1, -1, 0.1, 0.5, 2.5, -3, 1e30])
# The second call makes the extents dynamic.
SHAPES = (lambda: [numbers(3, 4, 5)], lambda: [numbers(6, 2, 7)])


def by_name(names):
    return lambda xp, *xs: {name: getattr(xp, name)(*xs) for name in names.split()}


def test_exact_functions_of_special_values():
    unary = """abs ceil floor isfinite isinf isnan logical_not negative positive round
    sign signbit trunc"""
    compare(by_name(unary), lambda: [SPECIAL])
    binary = """add copysign equal floor_divide fmod greater greater_equal less
    less_equal logical_and logical_or logical_xor multiply nextafter not_equal remainder
    subtract"""
    compare(by_name(binary), lambda: [SPECIAL[:, None], SPECIAL])


def test_rounded_functions_of_special_values():
    unary = """acos acosh asin asinh atan atanh cbrt cos cosh exp exp2 expm1 log log10
    log1p log2 reciprocal sin sinh sqrt square tan tanh"""
    compare(by_name(unary), lambda: [SPECIAL], rtol=1e-5)
    binary = "atan2 divide fmax fmin hypot logaddexp maximum minimum pow"
    compare(by_name(binary), lambda: [SPECIAL[:, None], SPECIAL], rtol=1e-5)
    compare(
        lambda xp, x: [x**p for p in (0, 1, 2, 3, -1, -0.5, 1.5)] + [2**x],
        lambda: [SPECIAL],
        rtol=1e-5,
    )


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64"])
def test_integer_operators(dtype):
    def operators(xp, x, y):
        bits = [x & y, x | y, x ^ y, ~x, x << y, x >> y, 1 << y]
        return [x + y, 3 - x, x * y, x // y, x % y, -x, abs(x), x**3, x < 300, *bits]

    values = np.array([-128, -7, -2, 1, 3, 8, 64, 127]).astype(dtype)
    compare(operators, lambda: [values[:, None], values])


def test_conversions():
    names = ["bool", "int8", "int32", "int64", "float16", "float32", "float64"]
    compare(
        lambda xp, x: [x.astype(a).astype(b) for a in names for b in names],
        lambda: [np.float64([0, -0.0, 0.4, -2.7, 100])],
    )


def test_promotion():
    @opk.jit
    def f(half, integer, flag, n, alpha):
        brain, byte = half.astype(opk.bfloat16), integer.astype(opk.int8)
        cases = {
            opk.float16: [half * 2.5, half * alpha, half + integer, half * n**-0.5],
            opk.float32: [integer * 0.5, integer / n, half + brain, opk.exp(integer)],
            opk.int32: [integer + n, integer + byte, opk.where(flag, integer, 0)],
            opk.int64: [flag + 1, flag.sum(), integer.sum(), opk.arange(n)],
            opk.bool: [flag & True, flag + flag, half > integer],
        }
        for dtype, results in cases.items():
            assert [x.dtype for x in results] == [dtype] * len(results)
        return integer * alpha

    result = f(np.float16([1]), np.int32([3]), np.array([True]), 4, 0.5)
    assert_same(result, np.float32([1.5]))


def test_host_scalars():
    compare(
        lambda xp, x, n, a: [
            x * (n / 4 - a),
            x + n // -2,
            x * (n > a),
            x[n % 3],
            x[:n],
        ],
        lambda: [numbers(5), 3, 0.25],
        lambda: [numbers(5), -2, -7.0],
    )


def test_reductions():
    def reductions(xp, x):
        return [
            *(x.sum(), x.max((0, 2)), xp.min(x, axis=-1, keepdims=True), x.sum(())),
            *(x.argmax(), x.argmin(1), (x > 8).any(0), xp.all(x, axis=1)),
            *(xp.count_nonzero(x, axis=0), x.prod(1), x.mean(0), x.var(1, ddof=1)),
            *(xp.std(x, axis=(0, 1), correction=1), x.cumsum(2), x.cumprod(1)),
            xp.cumulative_sum(x > 0, axis=0, include_initial=True),
            *(xp.vecdot(x, x[0]), xp.linalg.vector_norm(x, axis=1, ord=1)),
        ]

    compare(reductions, *SHAPES, rtol=1e-5)


def test_manipulation():
    def moves(xp, x):
        n = x.shape[0]
        return [
            *(x.T, x.mT, x.reshape(n, -1), xp.moveaxis(x, 0, -1), x.transpose(1, 0, 2)),
            *(xp.flip(x, axis=(0, 2)), xp.roll(x, (1, -9), axis=(0, 2)), xp.roll(x, 3)),
            *(xp.concat([x, x[:1]]), xp.stack([x, -x], axis=-1), *xp.split(x, 2, 1)),
            *(xp.tile(x, (2, 1)), x.repeat(2, 1), xp.broadcast_to(x[:, :1], x.shape)),
            *(xp.tril(x), xp.triu(x, k=1), xp.diff(x, 2), x[:, None].squeeze(1)),
            xp.take_along_axis(x, x.argmax(1, keepdims=True) - 1, axis=1),
            xp.pad(x, ((1, 0), (0, 2), (1, 1)), constant_values=7),
            *(xp.pad(x[0], (1, 9), mode) for mode in ("edge", "reflect", "wrap")),
        ]

    compare(moves, *SHAPES)


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", ["float32", "uint8", "bool", "int64", "float16"])
def test_sorting(dtype):
    def order(xp, x):
        return [xp.sort(x), xp.sort(x, axis=None), x.argsort(0, stable=True)]

    x = numbers(3, 4, 5, dtype=dtype)
    compare(order, lambda: [x])
    values, indices = opk.jit(lambda x, k: opk.top_k(x, k, 1))(x, 2)
    assert_same(indices, np.argsort(-x.astype(float), 1, stable=True)[:, :2])
    assert_same(values, np.take_along_axis(x, indices, 1))


def test_windows_and_coordinates():
    @opk.jit
    def f(x, at):
        windows = opk.sliding_window_view(x, (2, 2), (0, 2), step=(1, 2), dilation=2)
        return windows, opk.gather_nd(x, at), opk.scatter_nd(x, at, 50, skip=-1)

    x, at = numbers(3, 4, 5), np.int32([[2, 1], [0, -1]])
    windows, taken, put = f(x, at)
    whole = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (0, 2))
    assert_same(windows, whole[:, :, ::2, ::2, ::2])
    assert_same(taken, x[*at.T])
    x[2, 1] = 50
    assert_same(put, x)


@pytest.mark.sweep
@pytest.mark.parametrize("heights", [[3], [3, 5]])
def test_an_image_of_bytes(heights):
    def adjust(xp, x):
        reductions = [x.max(0), x.min(), x.argmax(1), x.any(0), x.sum(dtype=xp.int32)]
        kept = [xp.clip(x, 9, 200), xp.where(x > 99, x, 255), xp.sign(x), xp.pad(x, 1)]
        wider = [x.astype(xp.float16) / 255, (x * 1.5).astype(xp.int32), x > -1]
        return [*reductions, *kept, *wider, xp.full(x.shape, 200, dtype=xp.uint8)]

    compare(adjust, *(lambda n=n: [numbers(n, 4, dtype="uint8")] for n in heights))


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("x.astype(opk.float8_e5m2) * 2", "float8_e5m2 has no arithmetic"),
        ("opk.softmax(x.astype(opk.float8_e4m3fn))", "has no arithmetic"),
        ("x.astype(opk.uint8) + 256", "256 does not fit in uint8"),
        ("opk.top_k(x, 5)", "cannot take 5 elements from an axis of extent 4"),
        ("opk.top_k(x, 1.5)", "k must be an integer"),
        ("opk.scatter(x, i, x)", "call scatter_along"),
        ("opk.scatter(x, i[0], 1, combine='sum')", "cannot combine by 'sum'"),
        ("opk.scatter_along(x[:2], i, 1, 1)", "do not fit"),
        ("opk.gather_nd(x, i)", "do not fit"),
        ("opk.pad(x, -2)", "crop more than all"),
        ("opk.sliding_window_view(x, 5, 1)", "a window of 5 is longer"),
        ("opk.max_pool(x, 2)", "give a size for each axis"),
        ("opk.avg_pool(x, (2, 2), 0)", "must be positive"),
        ("opk.adaptive_avg_pool(x, (0,))", "cannot pool 4 elements into 0"),
        ("opk.sample(x, x[:, 0], top_k=1.5)", "top_k must be an integer"),
        ("opk.interpolate(x, (2,), mode='area')", "has no mode 'area'"),
        ("opk.interpolate(x)", "needs a size or a scale_factor"),
        ("opk.cross_entropy(x, i[0])", "needs a label for each"),
        ("opk.nll_loss(x, i[:, 0], reduction='avg')", "has no reduction"),
        ("opk.dropout(x, i[0, :2], 1.5)", "1.5 is not from 0 to 1"),
        ("opk.random.normal(x, 3)", r"is \[seed, offset\]"),
        ("opk.random.randint(i[0, :2], 3, 0, 257, opk.uint8)", "do not fit in uint8"),
        ("opk.sample(x, x[0])", "a uniform number for each"),
        ("opk.quantize_dynamic(x, opk.uint8)", "needs a zero point"),
        ("opk.dequantize(i, x, group_size=2)", "has 2 groups"),
    ],
)
def test_bad_operands_are_refused(statement, message):
    f = opk.jit(lambda x, i: exec(statement, {"x": x, "i": i, "opk": opk}))
    with pytest.raises(opk.Error, match=message):
        f.trace(opk.float32[3, 4], opk.int64[3, 4])


def test_creation():
    def create(xp, x):
        n = x.shape[0]
        return [
            *(xp.zeros_like(x), xp.full((n, 2), n), xp.ones(n, dtype=xp.int8)),
            *(xp.arange(n, -3, -2), xp.eye(n, 3, k=1, dtype=xp.int32)),
            xp.linspace(1, 1 + n, n + 1, dtype=xp.float32),
            xp.asarray([[1, 2]]) + xp.asarray([x.size, 3]),
            *xp.meshgrid(x[0, 0], x[:, 0, 0]),
            xp.clip(x, 1, xp.finfo(x.dtype).max),
        ]

    compare(create, *SHAPES)


def test_softmax_of_only_minus_infinity_is_nan():
    x = np.float32([[-np.inf, -np.inf], [0, -np.inf]])
    y, log = opk.jit(lambda x: (opk.softmax(x), opk.log_softmax(x)))(x)
    assert_same(y, np.float32([[np.nan, np.nan], [1, 0]]))
    assert_same(log, np.float32([[np.nan, np.nan], [0, -np.inf]]))


def test_each_op_is_reachable():
    documented = set(
        re.findall(r"^### (\w+)$", (ROOT / "docs/ops.md").read_text(), re.M)
    )
    assert documented - set(vars(opk.ops)) == {"conditional_block", "while", "yield"}

    @opk.jit
    def f(x, dy, end):
        values, _ = opk.ops.kthvalue(x, k=end, results=(x[0], opk.int64[()]))
        return values, opk.ops.slice_grad(
            x, dy, axes=[0], starts=[1], ends=[end], result=x
        )

    value, dx = f(np.float32([4, 2, 9, 7]), np.float32([5, 6]), 3)
    assert (value, dx.tolist()) == (7, [0, 5, 6, 0])


def test_the_manual_prints_what_it_says(capsys, monkeypatch, tmp_path):
    page = (ROOT / "docs/jit.md").read_text()
    script = "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    monkeypatch.chdir(tmp_path)
    exec(script, {})
    assert capsys.readouterr().out.splitlines() == re.findall(
        r"print.*  # (.*)", script
    )
