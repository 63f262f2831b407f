"""The rules that translate ATen ops. They know nothing of Inductor, or of FX.

Each module here adds its rules to the table when it is imported.
"""

from . import (
    elementwise,
    indexing,
    layers,
    movement,
    ordering,
    padding,
    pooling,
    random,
    reductions,
)
from .table import RULES, apply, has_rule, to_dtype

__all__ = [
    "RULES",
    "apply",
    "elementwise",
    "has_rule",
    "indexing",
    "layers",
    "movement",
    "ordering",
    "padding",
    "pooling",
    "random",
    "reductions",
    "to_dtype",
]
