"""Random workloads, and the neighbours of given ones."""

import itertools
import math
import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from .ops import problem_of
from .report import NOT_STREAMING
from .workloads import Row

# The bytes that a streaming row moves.
LEAST_BYTES, MOST_BYTES = 8 << 20, 512 << 20
MAX_RANK = 5

Shape = list[int]
# A row's shapes and attributes.
Drawn = tuple[list[Shape], dict[str, Any]]


class Dice(random.Random):
    def magnitude(self, low: float, high: float) -> int:
        """Each doubling between the bounds is as likely as any other."""
        return round(math.exp(self.uniform(math.log(low), math.log(high))))

    def shape(self, elements: int) -> Shape:
        """Half of the extents are round numbers, and the rest anything."""
        cuts = sorted(self.random() for _ in range(self.randrange(MAX_RANK)))
        extents = [
            round(elements ** (high - low))
            for low, high in itertools.pairwise([0, *cuts, 1])
        ]
        return [n - n % 8 if n > 8 and self.flip() else n for n in extents]

    def flip(self) -> bool:
        return self.random() < 0.5

    def axis(self, shape: Shape) -> int:
        return self.randrange(len(shape))

    def axes(self, shape: Shape) -> list[int]:
        count = 1 if self.flip() else self.randint(1, len(shape))
        return sorted(self.sample(range(len(shape)), count))

    def squashed(self, shape: Shape) -> Shape:
        """A shape that broadcasts to `shape`."""
        axes = self.axes(shape)
        return [1 if axis in axes else n for axis, n in enumerate(shape)]

    def bounds(self, extent: int) -> tuple[int, int]:
        """Of at least a third of an axis."""
        return self.randint(0, extent // 3), extent - self.randint(0, extent // 3)


def one_input(_: Dice, shape: Shape) -> Drawn:
    return [shape], {}


def two_inputs(dice: Dice, shape: Shape) -> Drawn:
    return [shape, shape if dice.flip() else dice.squashed(shape)], {}


def weighted(dice: Dice, shape: Shape) -> Drawn:
    return two_inputs(dice, shape)[0], {"weight": dice.choice([0.25, 0.75])}


def channels(dice: Dice, shape: Shape) -> Drawn:
    shape = [1, *shape] if len(shape) == 1 else shape
    return [shape, [dice.choice([1, shape[1]])]], {}


def activation(dice: Dice, shape: Shape) -> Drawn:
    return [shape], {"approximate": dice.flip()}


def along_an_axis(dice: Dice, shape: Shape) -> Drawn:
    return [shape], {"axis": dice.axis(shape)}


def over_axes(dice: Dice, shape: Shape) -> Drawn:
    return [shape], {"axis": dice.axes(shape)}


def norm(dice: Dice, shape: Shape) -> Drawn:
    # Small powers of many elements would leave the range of f16.
    return [shape], {"axis": dice.axes(shape), "p": dice.choice([2, 2, 3])}


def layer(dice: Dice, shape: Shape) -> Drawn:
    return [shape], {"params": dice.flip()}


def window(dice: Dice, shape: Shape) -> Drawn:
    axis = dice.axis(shape)
    start, end = dice.bounds(shape[axis])
    return [shape], {"axis": axis, "start": start, "end": end}


def assignment(dice: Dice, shape: Shape) -> Drawn:
    axis = dice.axis(shape)
    slices = [[0, n, 1] for n in shape[:axis]] + [[*dice.bounds(shape[axis]), 1]]
    value = [end - start for start, end, _ in slices] + shape[axis + 1 :]
    return [shape, value], {"slices": slices}


def expansion(dice: Dice, shape: Shape) -> Drawn:
    return [dice.squashed(shape), shape], {}


def tiling(dice: Dice, shape: Shape) -> Drawn:
    repeats = [dice.magnitude(1, min(n, 16)) for n in shape]
    return [[n // r for n, r in zip(shape, repeats, strict=True)]], {"repeats": repeats}


def reshaping(dice: Dice, shape: Shape) -> Drawn:
    return [shape], {"shape": dice.sample(shape, len(shape))}


def permutation(dice: Dice, shape: Shape) -> Drawn:
    return [shape], {"perm": dice.sample(range(len(shape)), len(shape))}


def classes(_: Dice, shape: Shape) -> Drawn:
    return [shape[:-1]], {"depth": shape[-1]}


def steps(_: Dice, shape: Shape) -> Drawn:
    count = math.prod(shape)
    return [], {"start": 0.0, "end": 1000.0, "step": 1000 / count}


def matrix(_: Dice, shape: Shape) -> Drawn:
    return [], {"rows": math.prod(shape[:-1]), "cols": shape[-1]}


def bins(dice: Dice, shape: Shape) -> Drawn:
    reach = dice.choice([0, 4])
    return [shape], {"bins": dice.magnitude(8, 8192), "min": -reach, "max": reach}


def narrowing(dice: Dice, shape: Shape) -> Drawn:
    return [shape], {"to": dice.choice(["f8E4M3FN", "f64"])}


def parts(dice: Dice, shape: Shape) -> Drawn:
    axis, count = dice.axis(shape), dice.magnitude(2, 12)
    cuts = [0, *sorted(dice.randint(0, shape[axis]) for _ in range(count)), shape[axis]]
    lengths = [end - start for start, end in itertools.pairwise(cuts) if end > start]
    return [[*shape[:axis], n, *shape[axis + 1 :]] for n in lengths], {"axis": axis}


def margins(dice: Dice, shape: Shape) -> Drawn:
    axes = dice.axes(shape)
    low, high = (
        [dice.magnitude(1, 1 + n // 8) * (i in axes) for i, n in enumerate(shape)]
        for _ in range(2)
    )
    return [shape], {"low": low, "high": high}


def sliding(dice: Dice, shape: Shape) -> Drawn:
    axes = dice.axes(shape)[-2:]
    sizes = [dice.magnitude(1, min(shape[axis], 16)) for axis in axes]
    strides = [dice.randint(1, size) for size in sizes]
    return [shape], {"axes": axes, "sizes": sizes, "strides": strides}


STREAMING: dict[str, Callable[[Dice, Shape], Drawn]] = {
    op: draw
    for draw, ops in {
        one_input: "layer_norm random_bits",
        two_inputs: "add sub mul div where fmin fmin_grad",
        weighted: "lerp lerp_grad",
        channels: "prelu prelu_grad",
        activation: "gelu gelu_grad",
        along_an_axis: "gather softmax argmax argmin cumsum cumprod cumprod_grad",
        over_axes: "reduce_sum reduce_mean reduce_prod reduce_min reduce_max"
        " reduce_any reduce_all logsumexp logsumexp_grad moments",
        norm: "p_norm p_norm_grad",
        layer: "layer_norm_grad",
        window: "slice slice_grad",
        assignment: "set_value",
        expansion: "expand expand_as expand_as_grad",
        tiling: "tile tile_grad",
        reshaping: "reshape",
        permutation: "transpose",
        classes: "one_hot",
        steps: "range",
        matrix: "eye",
        bins: "histogram",
        narrowing: "cast",
        parts: "concat",
        margins: "pad",
        sliding: "windows windows_grad",
    }.items()
    for op in ops.split()
}


def draw_streaming(seed: int, count: int) -> list[Row]:
    """The ops take turns, so that each has its share."""
    dice, rows = Dice(seed), list[Row]()
    for op in itertools.islice(itertools.cycle(STREAMING), count):
        while True:
            shape = dice.shape(dice.magnitude(LEAST_BYTES / 16, MOST_BYTES / 2))
            row = Row(
                f"{op}-{len(rows) + 1}",
                op,
                dice.choice(["f16", "bf16", "f32"]),
                *STREAMING[op](dice, shape),
            )
            if LEAST_BYTES <= problem_of(row).moved_bytes <= MOST_BYTES:
                rows.append(row)
                break
    return rows


def ranked(dice: Dice, shape: Shape) -> Drawn:
    axis = dice.axis(shape)
    return [shape], {"axis": axis, "k": dice.randint(1, shape[axis])}


def first_few(dice: Dice, shape: Shape) -> Drawn:
    axis = dice.axis(shape)
    return [shape], {"axis": axis, "k": dice.magnitude(1, shape[axis])}


def logits(dice: Dice, _: Shape) -> Drawn:
    limits = {"top_p": dice.uniform(0.5, 1), "deviation": dice.uniform(1, 4)}
    if dice.flip():
        limits["top_k"] = dice.magnitude(2, 1000)
    return [[dice.magnitude(1, 256), dice.magnitude(1000, 262144)]], limits


def squares(dice: Dice, _: Shape) -> Drawn:
    n = dice.magnitude(2, 512)
    shape = [dice.magnitude(1, max(1, (1 << 17) / n**2)), n, n]
    return [shape], {"hermitian": dice.flip()}


def collisions(dice: Dice) -> dict[str, Any]:
    return {"combine": dice.choice(["set", "add"]), "skewed": dice.flip()}


def entries(dice: Dice, shape: Shape) -> Drawn:
    axis = dice.axis(shape)
    count = dice.magnitude(max(1, shape[axis] / 16), shape[axis] * 4)
    return [shape, [count]], {"axis": axis, **collisions(dice)}


def lines(dice: Dice, shape: Shape) -> Drawn:
    (_, count), attrs = entries(dice, shape)
    return [shape, shape[: attrs["axis"]] + count + shape[attrs["axis"] + 1 :]], attrs


def coordinates(dice: Dice, shape: Shape) -> Drawn:
    depth = dice.randint(1, len(shape))
    places = math.prod(shape[:depth])
    count = dice.magnitude(max(1, places / 16), places * 4)
    return [shape, [count, depth]], collisions(dice)


ALGORITHMS: dict[str, Callable[[Dice, Shape], Drawn]] = {
    "kthvalue": ranked,
    "inverse": squares,
    "matrix_rank": squares,
    "sort": along_an_axis,
    "top_k": first_few,
    "sample": logits,
    "gather_along": lines,
    "gather_nd": coordinates,
    "scatter": entries,
    "scatter_along": lines,
    "scatter_nd": coordinates,
}


def draw_algorithms(seed: int, count: int) -> list[Row]:
    """Sized so that the peer takes at most about a second."""
    dice, rows = Dice(seed), list[Row]()
    for op in itertools.islice(itertools.cycle(ALGORITHMS), count):
        drawn = ALGORITHMS[op](dice, dice.shape(dice.magnitude(1 << 16, 1 << 24)))
        dtype = dice.choice(["f16", "f32", "f64"])
        rows.append(Row(f"{op}-{len(rows) + 1}", op, dtype, *drawn))
    return rows


def one_wider(rows: Sequence[Row]) -> list[Row]:
    """The streaming rows that have a last dimension to widen, under the same ids."""

    def widen(row: Row) -> Row:
        width = max(shape[-1] for shape in row.shapes if shape)
        return replace(
            row,
            shapes=[
                [*shape[:-1], width + 1] if shape[-1:] == [width] else shape
                for shape in row.shapes
            ],
        )

    return [
        widen(row)
        for row in rows
        if row.op not in (*NOT_STREAMING, "one_hot", "set_value", "concat")
        and any(shape[-1:] > [1] for shape in row.shapes)
    ]
