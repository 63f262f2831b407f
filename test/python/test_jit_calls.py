"""How opk.jit takes arguments, when it compiles, and what it says when it cannot."""

import collections
import math
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import opk
import pytest
from against_numpy import assert_same, numbers


def line_of(function, offset=0):
    return f"{__file__}:{function.__code__.co_firstlineno + offset}:"


def test_an_extent_becomes_dynamic_once_it_changes():
    traces = []

    @opk.jit
    def f(x, y):
        traces.append([isinstance(n, int) for n in x.shape])
        assert x.shape[1] == y.shape[1]
        return (x + y) / math.sqrt(x.shape[1])

    for n, m in ((2, 2), (2, 2), (3, 3), (9, 9), (2, 2), (5, 1), (7, 1)):
        x, y = numbers(n, 4), numbers(m, 4)
        assert_same(f(x, y), (x + y) / 2)
    assert traces == [[True, True], [False, True], [False, True]]
    with pytest.raises(opk.Error, match="broadcast"):
        f(numbers(3, 4), numbers(5, 4))


def test_an_extent_that_python_needs_stays_static():
    traces = []

    @opk.jit
    def f(x):
        result = sum(row for row in x)
        traces.append(x.shape[0])
        return result

    for shape in ((2, 4), (3, 5), (3, 6)):
        assert_same(f(numbers(*shape)), numbers(*shape).sum(0))
    assert traces == [2, 3]


def test_keyword_only_arguments_are_static():
    traces = []

    @opk.jit
    def f(x, scale, *, shift):
        traces.append(repr(shift))
        return x * scale

    x = np.float32([1])
    for scale, shift in ((2.0, 1), (np.float32(3), 1), (4.0, 1.0), (5.0, True)):
        assert f(x, scale=scale, shift=shift) == scale
    for shift in (0.0, -0.0, float("nan"), float("nan"), [1, "a"], [1, "a"]):
        f(x, scale=1.0, shift=shift)
    assert traces == ["1", "1.0", "True", "0.0", "-0.0", "nan", "[1, 'a']"]


def test_nested_arguments_and_results():
    Pair = collections.namedtuple("Pair", "x n")

    @opk.jit
    def f(tree):
        y = tree["pair"].x * tree["pair"].n
        return {"a": [y, (y,)], "b": Pair(tree["rest"][0], None), "c": y.shape}

    x = numbers(3)
    result = f({"pair": Pair(x + 1, 2), "rest": [x, "text"]})
    assert_same(result["a"][0], (x + 1) * 2)
    assert result["a"][1][0] is result["a"][0]
    assert result["b"].x is x
    assert (result["b"].n, result["c"]) == (None, (3,))


def test_one_function_calls_another():
    ramp = opk.jit(lambda *, n: opk.arange(n))

    class Layer:
        @opk.jit
        def bump(self, x):
            x += ramp(n=3)

    @opk.jit
    def outer(x):
        Layer().bump(x[1])

    x = np.zeros((2, 3), "int64")
    outer(x)
    Layer().bump(x[0])
    assert x.tolist() == [[0, 1, 2]] * 2 == [ramp(n=3).tolist()] * 2


def test_threads_trace_at_once():
    barrier = threading.Barrier(3, timeout=60)

    @opk.jit
    def f(x, *, n):
        y = x + n
        barrier.wait()
        return opk.cond(y[0] > 0, lambda: y * 2, lambda: y)

    with ThreadPoolExecutor(3) as pool:
        results = pool.map(lambda n: f(np.float32([0]), n=n).item(), [-1, 1, 2])
    assert list(results) == [-1, 2, 4]


def test_control_flow():
    @opk.jit(max_turns=20)
    def collatz(n, i):
        def step(k, n, path):
            path[k] = n
            return (
                k + 1,
                opk.cond(n % 2, lambda n: 3 * n + 1, lambda n: n // 2, n),
                path,
            )

        k, _, path = opk.while_loop(lambda k, n, _: n != 1, step, (0, n, opk.zeros(30)))
        return path[:9], opk.cond(k > 0, lambda: {"at": path[i]}, lambda: {"at": -1.0})

    path, extra = collatz(6, np.array(1))
    assert (path.tolist(), extra) == ([6, 3, 10, 5, 16, 8, 4, 2, 0], {"at": 3})
    assert collatz(1, np.array(99))[1] == {"at": -1}
    opk.check()
    collatz(27, np.array(0))
    with pytest.raises(opk.DataError, match="bound"):
        opk.check()


@pytest.mark.parametrize(
    ("function", "kind", "message"),
    [
        (lambda x, n: x if x.sum() > 0 else -x, opk.TraceError, "opk.cond"),
        (lambda x, n: x if n > 0 else -x, opk.TraceError, "keyword-only"),
        (lambda x, n: x.sum(n), opk.TraceError, "keyword-only"),
        (lambda x, n: x + np.ones(4), opk.TraceError, "pass it as one"),
        (lambda x, n: np.asarray(x), opk.TraceError, "opk's function"),
        (lambda x, n: x.var(dim=1), opk.TraceError, "x, axis, correction"),
        (lambda x, n: x @ x, opk.TraceError, "matrix product"),
        (lambda x, n: x.astype("uint16"), opk.TraceError, "no element type"),
        (lambda x, n: x + x.T, opk.GraphError, "add: .* do not broadcast"),
        (lambda x, n: x.reshape(5), opk.GraphError, "cannot reshape"),
        (lambda x, n: x.mean(2), opk.GraphError, "no axis 2"),
        (lambda x, n: x[3], IndexError, "outside axis 0"),
        (lambda x, n: x[0, 0, 0], IndexError, "too many"),
        (lambda x, n: x[n], opk.ArgumentError, "opk.slice"),
    ],
)
def test_errors_give_the_users_line(function, kind, message):
    with pytest.raises(kind, match=message) as caught:
        opk.jit(function)(numbers(3, 4), 3)
    assert line_of(function) in str(caught.value)


def test_data_errors_give_the_users_line():
    def f(x, i):
        x[i] = 1
        return x.astype(int) // (i - 1)

    for index, offset in ((3, 1), (-4, 1), (1, 2)):
        opk.jit(f)(numbers(3), np.array(index))
        with pytest.raises(opk.DataError) as caught:
            opk.check()
        assert caught.value.location.startswith(line_of(f, offset))


def test_calls_that_are_refused():
    with pytest.raises(opk.TraceError, match="changes a list or a dict"):
        opk.jit(lambda state: state.update(x=state["x"] + 1))({"x": numbers(2)})
    with pytest.raises(TypeError, match="cannot take a set"):
        opk.jit(lambda x: x)({1})
    with pytest.raises(AttributeError, match=r"write x\.reshape"):
        opk.jit(lambda x: x.view(-1))(numbers(2))
    with pytest.raises(opk.TraceError, match="only inside"):
        opk.exp(numbers(2))


def test_a_program_checks_its_named_extents(tmp_path):
    rows = opk.float32["rows", 2]
    added = opk.jit(lambda x, y: x + y).trace(rows, rows)
    assert str(added).splitlines()[-3:] == [
        "  %addf = arith.addf %x, %y : tensor<?x2xf32>",
        "  return %addf : tensor<?x2xf32>",
        "}",
    ]
    joined = opk.jit(lambda x, y, a: opk.concat([x * a, y])).trace(rows, rows, float)
    joined.compile(arch=["sm_80", "sm_90"]).save(tmp_path / "f.opk")
    f, x = opk.load(tmp_path / "f.opk").main, numbers(3, 2)
    assert_same(f(x, x, 2.0), np.concat([2 * x, x]))
    with pytest.raises(opk.ArgumentError):
        f(x, x[:1], 2.0)
