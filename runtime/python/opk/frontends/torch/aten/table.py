"""The table of rules, and what all of them share.

A rule takes the type of the op's result (or a tuple of them), and then the op's own
arguments, with graph tensors for tensors and extents for symbolic sizes. Its result is
converted to that type. It declines a node by raising `ir.GraphError`.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import torch

from opk import ir
from opk import library as L
from opk.ir import Tensor

aten, prims = torch.ops.aten, torch.ops.prims

Rule = TypeVar("Rule", bound=Callable[..., Any])

RULES: dict[str, Callable[..., Any]] = {}
"""By the name of an overload, such as "aten.add.Tensor"."""

# The result's type and strides already say all that these do.
_PLACEMENT = (
    "layout",
    "device",
    "pin_memory",
    "memory_format",
    "requires_grad",
    "dtype",
)


def rule(*ops: Any) -> Callable[[Rule], Rule]:
    """Adds a rule for some overloads. An op's name stands for its default one.

    An op that PyTorch defines only once its compiler is imported is given as a string.
    """

    def add(function: Rule) -> Rule:
        for op in ops:
            RULES[str(getattr(op, "default", op))] = function
        return function

    return add


def has_rule(op: Any) -> bool:
    return isinstance(op, torch._ops.OpOverload) and str(op) in RULES


def to_dtype(dtype: torch.dtype) -> ir.DType:
    name = str(dtype).removeprefix("torch.")
    ir.require(name in ir.DType.__members__, f"opk has no element type {name}")
    return ir.DType[name]


def with_an_axis(x: Tensor) -> Tensor:
    """To ATen, a tensor of rank 0 has an axis."""
    return x if x.ndim else L.flatten(x)


def _finish(result: Any, type: Any) -> Any:
    if isinstance(type, ir.TensorType):
        return ir.assume_shape(L.astype(result, type.dtype), type.shape)
    return type and tuple(map(_finish, result, type))


def apply(
    op: Any, type: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]
) -> Any:
    own = {name: x for name, x in keywords.items() if name not in _PLACEMENT}
    return _finish(RULES[str(op)](type, *arguments, **own), type)
