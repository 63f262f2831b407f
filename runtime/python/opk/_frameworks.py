"""What DLPack leaves to each framework: its current stream, and its allocator."""

import functools
import os
import sys
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

_HOST_DEVICE_TYPES = (1, 3)  # kDLCPU and kDLCUDAHost.
_LEGACY_DEFAULT_STREAM = 1
_NO_STREAM = -1

_Sizes = tuple[int, ...]

# A forked child would wait forever for an import that another thread had begun.
_importing = threading.RLock()
os.register_at_fork(
    before=_importing.acquire,
    after_in_parent=_importing.release,
    after_in_child=_importing.release,
)


class Shortcut(NamedTuple):
    """Allocates on the framework's current GPU, with no Python code on the way."""

    empty: Callable[[_Sizes, _Sizes, Any], Any]
    """Takes a shape, its strides, and one of `types`."""

    types: dict[str, Any]

    current_gpu: Callable[[], int] | None
    """None where there is only one."""


class Framework(NamedTuple):
    view: Callable[[Any], object]
    """Gives a tensor's DLPack capsule, for use on the current stream."""

    stream: Callable[[int], int] | None
    """Gives a GPU's current stream. Without it, a call waits for its results."""

    empty: Callable[[Any, _Sizes, str], Any]
    """Allocates a tensor of some shape and type, on the device of another."""

    exchange: object = None
    """DLPack's table of C functions, which is faster than `view`."""

    shortcut: Shortcut | None = None

    written: Callable[[tuple[Any]], None] | None = None
    """Tells autograd that the tensor in a tuple has been overwritten."""

    may_copy: bool = False
    """Whether `view` may give a copy, which is of no use for a result."""

    is_torch: bool = False

    has_own_memory: bool = True
    """False for a tensor of PyTorch that stands for another, or for none."""


def share(tensor: Any, stream: int = 0) -> object:
    """Gives any tensor's DLPack capsule, and makes `stream` wait for its contents."""
    ordering = (
        {} if _is_on_host(tensor) else {"stream": stream or _LEGACY_DEFAULT_STREAM}
    )
    try:
        return tensor.__dlpack__(max_version=(1, 0), **ordering)
    except TypeError:  # It is older than DLPack 1.
        return tensor.__dlpack__(**ordering)


def _is_on_host(tensor: Any) -> bool:
    return tensor.__dlpack_device__()[0] in _HOST_DEVICE_TYPES


def _empty(like: Any, shape: _Sizes, dtype: str) -> Any:
    if hasattr(like, "__array_namespace__"):
        namespace, device = like.__array_namespace__(), like.device
    elif _is_on_host(like):
        namespace, device = np, "cpu"
    else:
        raise TypeError(f"cannot allocate like a {type(like).__name__}: pass like=")
    if not hasattr(namespace, dtype):
        raise TypeError(f"{namespace.__name__} has no {dtype} for a result")
    return namespace.empty(shape, dtype=getattr(namespace, dtype), device=device)


def empty_in_order(
    empty: Callable[[Any, _Sizes, str], Any],
    like: Any,
    shape: _Sizes,
    dtype: str,
    order: _Sizes,
) -> Any:
    """Allocates with `empty` a tensor whose axes lie in `order`, outermost first."""
    x = empty(like, tuple(shape[axis] for axis in order), dtype)
    axes = tuple(map(order.index, range(len(order))))
    if hasattr(x, "__array_namespace__"):
        return x.__array_namespace__().permute_dims(x, axes)
    return x.permute(axes) if find(type(x)).is_torch else x.transpose(axes)


_STANDARD = Framework(share, None, _empty, may_copy=True)


def _torch_shortcut(torch: ModuleType) -> Shortcut | None:
    """What torch.compile's code calls: the caching allocator, without dispatch."""
    try:
        empty = torch._C._dynamo.guards._empty_strided_cuda
        current_gpu = torch._C._cuda_getDevice
    except AttributeError:
        return None
    has_one_gpu = torch._C._cuda_getDeviceCount() == 1
    return Shortcut(empty, vars(torch), None if has_one_gpu else current_gpu)


@functools.cache
def _torch(has_own_memory: bool) -> Framework:
    import torch

    def empty(like: Any, shape: _Sizes, dtype: str) -> Any:
        return like.new_empty(size=shape, dtype=getattr(torch, dtype))

    # Tensor.__dlpack__ and torch.cuda.current_stream each cost more than a launch.
    stream = getattr(torch._C, "_cuda_getCurrentRawStream", None)
    exchange = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)
    return Framework(
        torch.to_dlpack,
        stream,
        empty,
        exchange,
        _torch_shortcut(torch),
        written=torch._C._increment_version,
        is_torch=True,
        has_own_memory=has_own_memory,
    )


@functools.cache
def _cupy() -> Framework:
    import cupy

    return Framework(
        lambda tensor: tensor.__dlpack__(stream=_NO_STREAM),
        lambda device: cupy.cuda.get_current_stream(device).ptr,
        # The call has made its GPU current. Managed memory may belong to another.
        lambda like, shape, dtype: cupy.empty(shape, dtype),
    )


@functools.cache
def _paddle() -> Framework:
    import paddle

    def view(tensor: Any) -> object:
        return tensor.__dlpack__(stream=None if _is_on_host(tensor) else _NO_STREAM)

    def stream(device: int) -> int:
        current = paddle.device.current_stream(paddle.CUDAPlace(device))
        return int(current.stream_base.raw_stream)

    return Framework(
        view,
        stream,
        lambda like, shape, dtype: paddle.empty(shape, dtype, device=like.place),
        written=lambda tensors: tensors[0]._bump_inplace_version(),
    )


def find(kind: type) -> Framework:
    """Gives the framework of a type that has `__dlpack__`."""
    torch = sys.modules.get("torch")
    if torch and issubclass(kind, torch.Tensor | torch.fx.Proxy):
        with _importing:
            from opk._torch import has_own_memory

        return _torch(has_own_memory(kind))
    if (paddle := sys.modules.get("paddle")) and issubclass(kind, paddle.Tensor):
        return _paddle()
    if (cupy := sys.modules.get("cupy")) and issubclass(kind, cupy.ndarray):
        return _cupy()
    return _STANDARD
