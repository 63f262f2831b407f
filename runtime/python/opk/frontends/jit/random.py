"""Random numbers. A draw advances its state in place, as a generator's would."""

import functools
import inspect
import types
from collections.abc import Callable
from typing import Any

from opk import library
from opk.ir import Tensor, require

from .lifting import lift
from .tracing import traced
from .values import Array


def _advancing(function: Callable[..., Tensor], name: str = "") -> Callable[..., Any]:
    name = name or function.__name__
    draw, signature = lift(function, name=name), inspect.signature(function)

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        result = draw(*args, **kwargs)
        state = signature.bind(*args, **kwargs).arguments["state"]
        require(isinstance(state, Array), "the state must be a tensor, to be advanced")
        state.ref.write({}, library.next_state(state.ref.read(), result.ref.shape))
        return result

    return traced(call, name)


dropout = _advancing(library.dropout)
sample = lift(library.sample)

random = types.SimpleNamespace(
    bernoulli=_advancing(library.bernoulli),
    bits=_advancing(library.random_bits, "bits"),
    normal=_advancing(library.normal),
    randint=_advancing(library.randint),
    uniform=_advancing(library.uniform),
)
