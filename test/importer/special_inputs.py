"""The kinds of inputs that the rows of `special_values.py` take.

A kind gives, for an element type, several sets of inputs by name.
"""

import ml_dtypes
import numpy as np

INF, NAN = float("inf"), float("nan")

HALVES = ("float16", "bfloat16")
FLOATS = (*HALVES, "float32", "float64")
UP_TO_F32, F64 = FLOATS[:-1], FLOATS[-1:]
WIDE = ("float32", "float64")
INDICES = ("int32", "int64")
INTEGERS = ("int8", *INDICES)
NUMBERS = FLOATS + INDICES
SIGNED = FLOATS + INTEGERS
BOOL, BYTES = ("bool",), ("uint8",)
ANY = SIGNED + BOOL
# For ops that only move elements: one type of each size.
BITS = ("bool", "float16", "float32", "int64")


def specials(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if dtype == "uint8":
        return np.array([0, 1, 2, 7, 8, 127, 128, 254, 255], dtype)
    if dtype in INTEGERS:
        info = np.iinfo(dtype)
        ends = [info.min, info.min + 1, info.max - 1, info.max]
        return np.array([0, 1, -1, 2, -2, 3, -7, 39, *ends], dtype)
    info = ml_dtypes.finfo(dtype)
    ends = [info.max, -info.max, info.tiny, INF, -INF, NAN]
    plain = [0.0, -0.0, 1, -1, 0.5, -0.5, 2, 3, -2.5, -12, 300, 65504]
    return np.array([*plain, *ends], np.float64).astype(dtype)


def pairs_of(x, y):
    """Every pair, and then extents of 1 and of 0 that broadcast."""
    xs, ys = (z.ravel() for z in np.meshgrid(x, y))
    return [
        {"x": a, "y": b}
        for a, b in [(xs, ys), (x[-1:], y), (x, y[-1:]), (x[:0], y[:1])]
    ]


def each(dtype):
    x = specials(dtype)
    return [{"x": z} for z in (x, x[-1:], x[:0])]


def singles(dtype):
    return [{"x": x} for x in specials(dtype)[:, None]]


def pairs(dtype):
    return pairs_of(specials(dtype), specials(dtype))


def same_shapes(dtype):
    first = pairs(dtype)[0]
    return [{key: z[:n] for key, z in first.items()} for n in (None, 1, 0)]


def divisions(dtype):
    """An integer divisor of 0 is an error in both formats."""
    x = specials(dtype)
    return pairs_of(x, x[x != 0])


def powers(dtype):
    """Neither format gives a meaning to a negative power of an integer."""
    x = specials(dtype)
    return pairs_of(x, x[x >= 0])


def integer_exponents(dtype):
    odd = [2049, 2**24 + 1, 2**32 + 2, 2**53 + 1]
    y = np.append(specials("int64"), odd)
    return pairs_of(specials(dtype), y if dtype in FLOATS else y[y >= 0])


def rows(dtype):
    """A row for every pair of values, then rows of one element, and no rows."""
    first = pairs(dtype)[0]
    x = np.stack([first["x"], first["y"], first["x"]], 1)
    return [{"x": z} for z in (x, specials(dtype)[:, None], x[:0])]


def any_rows(dtype):
    """Empty rows too."""
    return [*rows(dtype), {"x": np.zeros((2, 0), dtype)}]


def channels(dtype):
    """`x` is [batch, 2, length], and `y` and `z` have a value for each channel.

    The largest values are left out where their squares overflow f32.
    """
    values = specials(dtype)
    values = values[~np.isfinite(values) | (np.abs(values.astype(float)) < 1e18)]
    x = np.array([[[a, 1, -a], [2, a, 7]] for a in values], dtype)
    y = np.array([60000, -0.75], dtype)
    z = np.array([3, -0.0], dtype)
    return [{"x": batch, "y": y, "z": z} for batch in (x, x[:1], x[:0])]


def indexed(dtype):
    """`x` is a matrix, and `i` holds indices of its rows."""
    x = np.stack([specials(dtype), specials(dtype)[::-1]], 1)
    i = np.arange(-len(x), len(x))
    return [
        {"x": x, "i": i},
        {"x": x[-1:], "i": np.array([0, -1])},
        {"x": x, "i": i[:0]},
    ]


def labelled(dtype):
    """`x` has a row for each pair of values, and `i` names a column of each row."""
    return [
        inputs | {"i": np.arange(len(inputs["x"])) % inputs["x"].shape[1]}
        for inputs in rows(dtype)
    ]


def images(dtype):
    """`x` is [batch, 1, 2, 2], with an image for each pair of values."""
    first = pairs(dtype)[0]
    x = np.stack([first[key] for key in "xyyx"], 1).reshape(-1, 1, 2, 2)
    return [{"x": z} for z in (x, x[:1])]


def tame_images(dtype):
    """Those with no NaN, no infinity and no number whose square overflows."""
    x = images(dtype)[0]["x"]
    x = x[(np.abs(x.astype(float)) < 1e4).all((1, 2, 3))]
    return [{"x": z} for z in (x, x[:1])]


def matrices(dtype):
    info = ml_dtypes.finfo(dtype)
    scales = [1, -0.5, 1 / 1024, 1024, float(info.max) / 8]
    x = np.array([[[2 * s, -0.0], [s, 4 * s]] for s in scales], dtype)
    return [{"x": z} for z in (x, x[:, :1, :1], x[:0])]
