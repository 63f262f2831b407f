"""Tells how a call would run, as `opk-run --explain` does."""

import numbers
from typing import Any

from opk import _compiler, _native
from opk.frontends.jit.dtypes import as_dtype
from opk.ir import TensorType


def _spell(value: Any) -> str:
    """Gives an argument as `opk-run` takes it."""
    if isinstance(value, numbers.Integral):
        return str(int(value))
    if isinstance(value, numbers.Real):
        return repr(float(value))
    if not isinstance(value, TensorType) and not hasattr(value, "__dlpack__"):
        kind = type(value).__name__
        raise TypeError(f"explain takes tensors, their types and numbers, not a {kind}")
    if not all(isinstance(n, int) for n in value.shape):
        raise TypeError(f"explain needs a number for each extent, unlike {value.shape}")
    return "x".join([*map(str, value.shape), as_dtype(value.dtype).value])


def explain(program: Any, /, *args: Any, **kwargs: Any) -> str:
    """Lists a call's launches, the bytes that each moves, and why a temporary is left.

    `program` is a function under `opk.jit`, or a program's text. Text takes a tensor's
    type in place of a tensor, and the keywords `entry` and `in_place`. Nothing runs.
    """
    if isinstance(program, _native.Dispatcher):
        return str(program.explain(*args, **kwargs))  # type: ignore[attr-defined]
    if not isinstance(program, str):
        raise TypeError(
            "explain takes a function under opk.jit or a program's text, not a "
            f"{type(program).__name__}"
        )
    options = [f"--entry={kwargs.pop('entry')}"] if "entry" in kwargs else []
    options += ["--in-place"] * bool(kwargs.pop("in_place", False))
    if kwargs:
        raise TypeError(f"a program's arguments go by position, unlike {[*kwargs]}")
    options += [f"--input={_spell(value)}" for value in args]
    return _compiler.dry_run(program, options)
