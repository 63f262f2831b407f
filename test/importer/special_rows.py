"""A row of the tables in `special_values.py` and `special_layers.py`.

A row is one use of an op, as ONNX's text or as a function in Paddle. It names a kind
of inputs, whose extents are all dynamic, and the element types to try. In ONNX's
text a name is one letter, and `r`, `s` and `u` are the results.
"""

from collections.abc import Callable
from dataclasses import dataclass

import paddle as P
import paddle.nn.functional as F

TRAPS = "the library traps on the lowest integer and -1"
INEXACT = "the library takes integers through floats"
SKIPS_NAN = "the library passes over a NaN or not, by its place"
OVERFLOWS = "the library's squares overflow where the norm does not"
HIGHEST_OVERFLOWS = "a step in the library overflows at the highest number"


@dataclass
class Row:
    op: str
    inputs: Callable
    dtypes: tuple
    use: str | Callable
    # Where the library is no guide: why not, and the right results from the inputs.
    why: str = ""
    right: Callable | None = None
    # The format leaves open the sign of a zero that the op gives.
    any_zero: bool = False


def onnx(ops, inputs, dtypes, use="r = {}(x)", **options):
    """`{}` stands for the op."""
    return [
        Row(op, inputs, dtypes, use.replace("{}", op), **options) for op in ops.split()
    ]


def paddle(ops, inputs, dtypes, use=None, **options):
    """Without `use`, each op is Paddle's function of that name."""

    def function(op):
        call = getattr(P, op, None) or getattr(F, op)
        return lambda **tensors: call(*tensors.values())

    return [
        Row(op, inputs, dtypes, use or function(op), **options) for op in ops.split()
    ]


def ints(name, *values):
    listed = ", ".join(map(str, values))
    return f"{name} = Constant <value = int64[{len(values)}] {{{listed}}}> () "


def typed(name, value):
    """A scalar of the inputs' type."""
    number = f"{name}0 = Constant <value_float = {float(value)}> () "
    return f"{number} {name} = CastLike({name}0, x) "
