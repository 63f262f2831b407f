"""Indexing, views and assignment in opk.jit, beside NumPy's."""

import numpy as np
import opk
import pytest
from against_numpy import compare, numbers

VIEWS = {
    "transposed": lambda: numbers(5, 4, 3).T,
    "rows": lambda: numbers(6, 4, 9)[::-2, :, 2:7],
    "stepped": lambda: numbers(4, 3, 10).transpose(1, 0, 2)[..., ::-2],
    "column": lambda: numbers(3, 4, 5)[..., 1:2],
}


def test_indexing():
    def index(xp, x, i, j, device, host):
        return [
            *(x[1], x[-1, :, -2], x[1:, ::-1, 1::2], x[None, ..., None, 0], x[5:1:-2]),
            *(x[:-1] - x[1:], x[-2:, :99], x[9:], x[0, 1, 2], x[()], x[[2, 0]]),
            *(x[i], x[:, i, j], x[i, :, j], x[0, :, j], x[i, None, j], x[..., j]),
            *(
                x[device],
                x[:, device - 1],
                x[device : device + 1, device],
                x[i, device],
            ),
            *(x[host], x[:, host:], x[::host], x[..., host : host + 2]),
        ]

    def call(shape, device, host):
        i, j = np.array([[0], [-1]]), np.int32([1, 0, -2])
        return lambda: [numbers(*shape), i, j, np.array(device), host]

    compare(index, call((3, 4, 5), 1, 2), call((6, 3, 7), -2, -1))


def test_assignment():
    def assign(xp, x, y, device, host):
        x[0] = 1
        x[-1, ::2] = y
        x[device, :, 1:] *= 3
        x[:, host] -= y
        x[device] += x[0, device]
        x[1][host][None] = y[::-1]
        x.T[device : device + 2, 0] = 4
        x[1:][:-1] += x[:-2]
        x[x < -5] = 0.5
        x[[0, 2, 0], 1] = xp.stack([y, y + 1, y + 2])
        x[:, [1, 2], [0, 1]] += 20

    compare(
        assign,
        lambda: [numbers(3, 4, 5), numbers(5), np.array(1), -1],
        lambda: [numbers(6, 3, 7), numbers(7), np.array(2), 2],
    )


def test_assignment_at_many_indices():
    def scatter(xp, x, i, y):
        x[i] = y

    compare(
        scatter, lambda: [numbers(10, 2), numbers(40, dtype="int64"), numbers(40, 2)]
    )


@pytest.mark.sweep
@pytest.mark.parametrize("view", VIEWS)
def test_assignment_at_indices_through_views(view):
    def scatter(xp, x, i):
        x[i] = x[::-1][i] + 1
        x[::-1, 1:][i, i] = 70
        xp.add.at(x.T, (slice(None), i), 100)
        xp.maximum.at(x[1], i, 5)

    compare(scatter, lambda: [VIEWS[view](), np.int32([1, -1, 1])])


def test_updates_at_repeated_indices():
    def update(xp, x, i, j, y):
        xp.add.at(x, (i, slice(None), j), y)
        xp.minimum.at(x[0], j, 3)
        xp.multiply.at(x, (1, 2), -1)
        xp.put_along_axis(x[2], i.T, 40, 0)

    i, j = np.int64([[2], [0], [2], [1], [2]]), np.int32([1, -1, 1])
    compare(update, lambda: [numbers(3, 4, 5), i, j, numbers(3, 4)])


def test_an_index_cannot_leave_its_view():
    x = np.zeros(6, "f")
    opk.jit(lambda x, i: x[1:4].__setitem__(i, 1))(x, np.int64([3, -1, -4]))
    with pytest.raises(opk.DataError):
        opk.check()
    assert x.tolist() == [0, 0, 0, 1, 0, 0]


def test_a_write_at_indices_is_one_scatter_into_the_argument():
    @opk.jit
    def store(cache, k, layer, rows, positions):
        cache[layer, rows, :, positions] = k

    at = opk.int64[4]
    text = str(
        store.trace(opk.float16[2, 4, 3, 9, 8], opk.float16[4, 3, 8], int, at, at)
    )
    assert text.count("-> tensor<2x4x3x9x8xf16>") == 1
    assert "opk.scatter_nd %cache," in text


def test_views_share_memory():
    def share(xp, x):
        y = x + 1
        row, flat, element, kept = y[0], y.reshape(-1), y[0, 0], y.copy()
        y *= 2
        flat[1] = 50
        xp.flip(y, axis=1)[1, :1] = 60
        for part in xp.unstack(x):
            part += row
        x[0, 0], x[1, 1] = x[1, 1], x[0, 0]
        return y, row, element, kept

    compare(share, lambda: [numbers(3, 4)])


@pytest.mark.parametrize("view", VIEWS)
def test_an_argument_may_be_any_view(view):
    def use(xp, x, i):
        total = x.sum(1)
        x[i, 1:] += 100
        return total, x * 2

    compare(use, lambda: [VIEWS[view](), 1])


def test_broadcast_and_empty_arguments():
    compare(
        lambda xp, x: x.sum(0),
        lambda: [np.broadcast_to(numbers(4), (3, 4))],
        lambda: [np.broadcast_to(numbers(3, 1), (3, 4))],
        lambda: [np.broadcast_to(np.float32(2), (3, 4))],
        lambda: [numbers(0, 4)],
    )


def test_a_write_is_one_window_of_the_argument():
    @opk.jit
    def store(cache, k, layer, position):
        cache[layer].T[position] += k

    text = str(store.trace(opk.float32[2, 8, 9], opk.float32[8], int, opk.int64[()]))
    assert text.count("-> tensor<2x8x9xf32>") == 1
    assert "opk.set_value %cache," in text
    assert "opk.transpose" not in text.partition("opk.add")[2]
    assert "opk.may_alias = 0" in text


def test_aliased_arguments():
    def update(xp, a, b):
        a += 1
        return a * b

    def same():
        x = numbers(4)
        return [x, x[:]]

    compare(update, lambda: [numbers(4), numbers(4)], same, lambda: [*numbers(2, 4)])
    x = numbers(5)
    with pytest.raises(opk.ArgumentError, match="overlap"):
        opk.jit(lambda a, b: update(opk, a, b))(x[1:], x[:-1])
    assert (x == numbers(5)).all()


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("x.T.reshape(-1)[0] = 1", "a copy for others"),
        ("y = x.T.reshape(-1); x += 1; y.sum()", "a copy for others"),
        ("opk.broadcast_to(x, (2, 3, 4))[0] = 1", "read-only"),
        ("opk.cond(x[0, 0], lambda: x.__iadd__(1), lambda: x)", "from outside"),
        ("opk.while_loop(opk.any, lambda x: x.__iadd__(1), x)", "carries copies"),
        ("x[x.argmin()][0] = 1", r"x\[i, j\] in one step"),
        ("y = x[x.argmin()]; x += 1; y.sum()", "has changed since"),
        ("i = x.argmin(); y = x[i]; x[i] = 0; x[i] = y", "has changed since"),
        ("x[x > 0] = x[0]", "one value for all"),
        ("x[x > 0]", "opk.where"),
        ("x[: x.argmax()]", "length"),
        ("y = x.astype(int); y /= 2", "cannot put a float32"),
        ("y = x[0]; y += x", "does not broadcast"),
    ],
)
def test_what_cannot_be_kept_is_refused(statement, message):
    with pytest.raises(opk.Error, match=message):
        opk.jit(lambda x: exec(statement, {"x": x, "opk": opk}))(numbers(3, 4))
