"""Arithmetic on shapes and windows."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import product, zip_longest

SECTOR_BYTES = 32


def broadcast(shapes: Sequence[Sequence[int]]) -> list[int]:
    from_last = zip_longest(*map(reversed, shapes), fillvalue=1)
    return [next((n for n in extents if n != 1), 1) for extents in from_last][::-1]


def tiled(shape: Sequence[int], repeats: Sequence[int]) -> list[int]:
    from_last = zip_longest(reversed(shape), reversed(repeats), fillvalue=1)
    return [extent * copies for extent, copies in from_last][::-1]


def sector_bytes(shape: Sequence[int], window: Sequence[slice], itemsize: int) -> int:
    """The bytes of the sectors that a window of an aligned, dense tensor touches."""
    # Each axis gives ascending byte offsets. An element's is a sum of one from each.
    axes = []
    for axis, (extent, part) in enumerate(zip_longest(shape, window)):
        stride = max(1, math.prod(shape[axis + 1 :])) * itemsize
        offsets = range(0, extent * stride, stride)[part or slice(None)]
        axes.append(offsets if offsets.step > 0 else offsets[::-1])
    if not all(axes):
        return 0

    # How many parts of the window begin at each offset within a sector.
    phases = Counter({0: 1})
    sectors = 1
    for axis, offsets in enumerate(axes):
        # A step along this axis goes from the last element of one part of the
        # window to the first of the next, and may so enter a new sector.
        first, last = (sum(inner[end] for inner in axes[axis + 1 :]) for end in (0, -1))
        deeper: Counter[int] = Counter()
        # Offsets that are a sector's bytes of steps apart lie alike in their sectors.
        for (phase, copies), i in product(phases.items(), range(SECTOR_BYTES)):
            start = phase + offsets.start + i * offsets.step
            ends = start + last, start + offsets.step + first
            if ends[0] // SECTOR_BYTES != ends[1] // SECTOR_BYTES:
                sectors += copies * len(offsets[i:-1:SECTOR_BYTES])
            deeper[start % SECTOR_BYTES] += copies * len(offsets[i::SECTOR_BYTES])
        phases = deeper
    return sectors * SECTOR_BYTES
