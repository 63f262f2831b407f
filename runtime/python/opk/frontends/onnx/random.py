"""What each of ONNX's ops that draw random numbers becomes.

The reader turns their attribute `seed` into a stream, which a rule takes as `state`.
"""

from collections.abc import Sequence

from onnx import TensorProto

from opk import ir
from opk import library as L
from opk.frontends.importer import shapes
from opk.frontends.importer.folding import constant, only_number
from opk.frontends.importer.formulas import State
from opk.frontends.importer.model import Rule
from opk.ir import DType, Tensor, require

from .dtypes import element_type


def no_dropout(x: Tensor, **unused: object) -> Sequence[Tensor]:
    return x, shapes.full(x.shape, constant(True, ir.bool_))


def _dropout(
    x: Tensor,
    ratio: Tensor | None = None,
    training: Tensor | None = None,
    *,
    state: State,
) -> Sequence[Tensor]:
    """A mode that is data chooses between the ratio and 0."""
    ratio = ratio or constant(0.5, ir.float32)
    if training is None or only_number(training) is False or only_number(ratio) == 0:
        return no_dropout(x)
    rate = L.where(L.reshape(training, []), L.reshape(ratio, []), 0)
    known = only_number(rate)
    return L.dropout_with_mask(x, state(), rate if known is None else known)


def _like(x: Tensor, dtype: int | None) -> DType:
    return element_type(dtype) if dtype else x.dtype


def _bernoulli(p: Tensor, state: State, dtype: int | None = None) -> Tensor:
    return L.astype(L.bernoulli(state(), p.shape, p), _like(p, dtype))


def _multinomial(
    logits: Tensor, state: State, dtype: int = TensorProto.INT32, sample_size: int = 1
) -> Tensor:
    require(logits.ndim == 2, f"needs a matrix, not {logits.type}")
    rows = L.expand(L.expand_dims(logits, 1), [sample_size, 1])
    classes = L.sample(rows, L.uniform(state(), rows.shape[:-1]))
    return L.astype(classes, element_type(dtype))


RULES: dict[str, Rule] = {
    "Dropout": _dropout,
    "Bernoulli": _bernoulli,
    "Multinomial": _multinomial,
    "RandomUniform": lambda state, shape, low, high, dtype=TensorProto.FLOAT: L.uniform(
        state(), shape, element_type(dtype), low, high
    ),
    "RandomNormal": lambda state, shape, mean, scale, dtype=TensorProto.FLOAT: L.normal(
        state(), shape, element_type(dtype), mean, scale
    ),
    "RandomUniformLike": lambda x, state, low, high, dtype=None: L.uniform(
        state(), x.shape, _like(x, dtype), low, high
    ),
    "RandomNormalLike": lambda x, state, mean, scale, dtype=None: L.normal(
        state(), x.shape, _like(x, dtype), mean, scale
    ),
}
