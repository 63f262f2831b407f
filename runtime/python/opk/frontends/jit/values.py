"""What a jit function computes with: arrays and scalars that stand for a call's.

Their operators and methods are the functions of the namespace `opk`.
"""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, NoReturn

import numpy as np

import opk
from opk import ir, library
from opk.ir import DType, Extent, Tensor
from opk.ir.extents import product

from . import trees
from .tracing import refuse, traced
from .views import Buffer, Layout, View

_BRANCH = "write opk.where(c, x, y), opk.cond(c, f, g) or opk.while_loop(f, g, values)"

# What to write for PyTorch's methods.
_ADVICE = {
    "clamp": "x.clip(low, high)",
    "clone": "x.copy()",
    "contiguous": "x.copy()",
    "copy_": "x[...] = y",
    "expand": "opk.broadcast_to(x, shape)",
    "float": "x.astype(opk.float32)",
    "gather": "opk.take_along_axis(x, indices, axis)",
    "index_add_": "opk.add.at(x, indices, y)",
    "index_select": "x.take(indices, axis)",
    "permute": "x.transpose(*axes)",
    "scatter": "opk.scatter_along(x, indices, y, axis)",
    "scatter_": "opk.put_along_axis(x, indices, y, axis)",
    "to": "x.astype(dtype)",
    "topk": "opk.top_k(x, k)",
    "unsqueeze": "opk.expand_dims(x, axis)",
    "view": "x.reshape(shape), or opk.bitcast(x, dtype)",
}


def _method(name: str) -> Callable[..., Any]:
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        return getattr(opk, name)(self, *args, **kwargs)

    return method


def _variadic(name: str) -> Callable[..., Any]:
    """Takes `x.reshape(2, 3)` as well as `x.reshape((2, 3))`."""

    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        is_packed = len(args) == 1 and isinstance(args[0], list | tuple)
        return getattr(opk, name)(self, args[0] if is_packed else args, **kwargs)

    return method


def _operator(name: str, is_reflected: bool = False) -> Callable[[Any, Any], Any]:
    def apply(self: Any, other: Any) -> Any:
        if other is None or isinstance(other, str):
            return NotImplemented
        return getattr(opk, name)(*((other, self) if is_reflected else (self, other)))

    return apply


def _operators(
    name: str,
) -> tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]:
    return _operator(name), _operator(name, is_reflected=True)


def _in_place(name: str) -> Callable[[Any, Any], Any]:
    def apply(self: Array, other: Any) -> Array:
        result = getattr(opk, name)(self, other)
        fits = rank_of_kind(result.dtype) <= rank_of_kind(self.dtype)
        ir.require(fits, f"cannot put a {result.dtype} result in a {self.dtype} tensor")
        value = library.astype(result.ref.read(), self.dtype)
        self.ref.write({}, library.broadcast_to(value, self.ref.shape))
        return self

    return traced(apply, name)


def rank_of_kind(dtype: DType) -> int:
    """Bools come before integers, and those before floats."""
    return 2 if dtype.is_float else int(dtype.is_integer)


class Traced:
    """The operators that arrays and scalars share."""

    __add__, __radd__ = _operators("add")
    __sub__, __rsub__ = _operators("subtract")
    __mul__, __rmul__ = _operators("multiply")
    __truediv__, __rtruediv__ = _operators("divide")
    __floordiv__, __rfloordiv__ = _operators("floor_divide")
    __mod__, __rmod__ = _operators("remainder")
    __pow__, __rpow__ = _operators("pow")
    __and__, __rand__ = _operators("bitwise_and")
    __or__, __ror__ = _operators("bitwise_or")
    __xor__, __rxor__ = _operators("bitwise_xor")
    __lshift__, __rlshift__ = _operators("bitwise_left_shift")
    __rshift__, __rrshift__ = _operators("bitwise_right_shift")
    __lt__, __gt__ = _operator("less"), _operator("greater")
    __le__, __ge__ = _operator("less_equal"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")
    __neg__, __pos__ = _method("negative"), _method("positive")
    __abs__, __invert__ = _method("abs"), _method("bitwise_invert")
    __round__ = _method("round")

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    # Has `np.float32(2) * x` come to `__rmul__`.
    __array_ufunc__ = None

    def refuse_value(self, use: str) -> NoReturn:
        raise refuse(f"Python cannot {use} a traced tensor's elements: {_BRANCH}")

    def __bool__(self) -> NoReturn:
        self.refuse_value("branch on")

    def __index__(self) -> NoReturn:
        self.refuse_value("count with")

    def __float__(self) -> NoReturn:
        self.refuse_value("compute with")

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise refuse("NumPy cannot take a traced value: call opk's function instead")


class Scalar(Traced):
    """A number that is not known yet: a positional argument, or a dynamic extent.

    Like a Python number, it takes the type of the tensor beside it. It is a tensor of
    rank 0 once it has passed through a function that the host does not compute.
    """

    def __init__(self, value: Extent | ir.Scalar | Tensor) -> None:
        self.value = value
        self.dtype = ir.int64 if isinstance(value, Extent) else value.dtype

    def refuse_value(self, use: str) -> NoReturn:
        error = refuse(
            f"Python cannot {use} a number that is known only at launch: make the "
            f"argument keyword-only, so that it is static, or {_BRANCH}"
        )
        # The caller traces again, if static extents would give it a value.
        vars(error)["value"] = self.value
        raise error

    def __repr__(self) -> str:
        is_extent = isinstance(self.value, Extent)
        return repr(self.value) if is_extent else f"<traced {self.dtype} scalar>"


class Array(Traced):
    """A tensor in a jit function."""

    def __init__(self, view: View) -> None:
        self.ref = view

    @property
    def dtype(self) -> DType:
        return self.ref.dtype

    @property
    def shape(self) -> tuple[Any, ...]:
        """Holds ints, and scalars for the extents that are dynamic."""
        return tuple(map(wrap, self.ref.shape))

    @property
    def ndim(self) -> int:
        return self.ref.ndim

    @property
    def size(self) -> Any:
        return wrap(product(self.ref.shape))

    @property
    def device(self) -> None:
        """All of a call's tensors are on one device, which `device=` cannot change."""

    @property
    def T(self) -> Array:
        return self.transpose()

    @property
    def mT(self) -> Array:
        return opk.matrix_transpose(self)

    def transpose(self, *axes: Any) -> Array:
        return opk.transpose(self, trees.flatten(axes) or None)

    def flatten(self) -> Array:
        return opk.reshape(self, -1, copy=True)

    def item(self) -> NoReturn:
        self.refuse_value("read")

    tolist = item

    def __len__(self) -> int:
        if not self.ndim:
            raise refuse("a tensor of rank 0 has no length")
        return int(self.shape[0])

    def __iter__(self) -> Iterator[Array]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, index: Any) -> Array:
        from .indexing import get_item

        return get_item(self, index)

    def __setitem__(self, index: Any, value: Any) -> None:
        from .indexing import set_item

        set_item(self, index, value)

    def __getattr__(self, name: str) -> NoReturn:
        advice = _ADVICE.get(name, f"opk.{name}(x)" if name in dir(opk) else "")
        cause = f"a traced tensor has no attribute {name!r}"
        raise AttributeError(f"{cause}: write {advice}" if advice else cause)

    def __matmul__(self, other: Any) -> NoReturn:
        raise refuse("opk has no matrix product: multiply outside the jit function")

    __rmatmul__ = __matmul__

    def __array_namespace__(self, *, api_version: str | None = None) -> ModuleType:
        return opk

    def __deepcopy__(self, memo: object) -> Array:
        return opk.copy(self)

    def __repr__(self) -> str:
        return f"<traced {self.dtype}{list(self.shape)}>"

    __iadd__, __isub__ = _in_place("add"), _in_place("subtract")
    __imul__, __itruediv__ = _in_place("multiply"), _in_place("divide")
    __ifloordiv__, __imod__ = _in_place("floor_divide"), _in_place("remainder")
    __ipow__, __ixor__ = _in_place("pow"), _in_place("bitwise_xor")
    __iand__, __ior__ = _in_place("bitwise_and"), _in_place("bitwise_or")
    __ilshift__ = _in_place("bitwise_left_shift")
    __irshift__ = _in_place("bitwise_right_shift")

    all, any = _method("all"), _method("any")
    argmax, argmin = _method("argmax"), _method("argmin")
    argsort = _method("argsort")
    astype, clip, round = _method("astype"), _method("clip"), _method("round")
    copy = __copy__ = _method("copy")
    cumprod, cumsum = _method("cumprod"), _method("cumsum")
    max, mean, min = _method("max"), _method("mean"), _method("min")
    prod, sum = _method("prod"), _method("sum")
    ravel, reshape = _method("ravel"), _variadic("reshape")
    repeat, take = _method("repeat"), _method("take")
    squeeze, swapaxes = _method("squeeze"), _method("swapaxes")
    std, var = _method("std"), _method("var")


def wrap(value: Any, layout: Layout = Layout.DENSE) -> Any:
    """Gives the user a value of the graph."""
    if isinstance(value, Tensor):
        return Array(Buffer(value, layout))
    return Scalar(value) if isinstance(value, Extent | ir.Scalar) else value


def result_layout(operands: Any) -> Layout:
    """NumPy lays a result out in the order of its operands."""
    views = [x.ref for x in trees.flatten(operands) if isinstance(x, Array)]
    return Layout.DENSE if all(view.layout for view in views) else Layout.ANY


def unwrap(value: Any) -> Any:
    """Gives the graph one of the user's values."""
    if isinstance(value, Array):
        return value.ref.read()
    if isinstance(value, Scalar):
        return value.value
    if isinstance(value, np.generic):
        return value.item()
    if hasattr(value, "__dlpack__") and not isinstance(value, type):
        raise refuse(
            f"this {type(value).__name__} is not an argument of the jit function: pass "
            "it as one, or make a constant of it with opk.asarray"
        )
    return value


def unwrap_all(tree: Any) -> Any:
    return trees.unflatten(tree, map(unwrap, trees.flatten(tree)))


def dtype_of(value: Any) -> DType:
    """Gives the type of an array, or the one that holds a number."""
    if isinstance(value, Array | Scalar):
        return value.dtype
    number = unwrap(value)
    if not isinstance(number, numbers.Real):
        raise refuse(f"needs a tensor or a number, not a {type(value).__name__}")
    if isinstance(number, int):
        return ir.bool_ if isinstance(number, bool) else ir.int64
    return ir.float64


def default_dtype(value: Any) -> DType:
    """Gives the type that a value has as a tensor. A float becomes float32."""
    dtype = dtype_of(value)
    return ir.float32 if dtype.is_float and not isinstance(value, Array) else dtype


def to_tensor(value: Any, dtype: DType | None = None) -> Tensor:
    """Converts an array, or makes a tensor of rank 0."""
    default = default_dtype(value)
    dtype = dtype or default
    return library.astype(library.as_tensor(unwrap(value), dtype), dtype)
