"""What DLPack leaves to each framework: its current stream, and its allocator."""

import functools
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

_HOST_DEVICE_TYPES = (1, 3)  # kDLCPU and kDLCUDAHost.
_LEGACY_DEFAULT_STREAM = 1
_NO_STREAM = -1

_Sizes = tuple[int, ...]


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


_STANDARD = Framework(share, None, _empty)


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
def _torch() -> Framework:
    import torch

    def empty(like: Any, shape: _Sizes, dtype: str) -> Any:
        return like.new_empty(size=shape, dtype=getattr(torch, dtype))

    # Tensor.__dlpack__ and torch.cuda.current_stream each cost more than a launch.
    stream = getattr(torch._C, "_cuda_getCurrentRawStream", None)
    exchange = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)
    return Framework(torch.to_dlpack, stream, empty, exchange, _torch_shortcut(torch))


@functools.cache
def _cupy() -> Framework:
    import cupy

    def empty(like: Any, shape: _Sizes, dtype: str) -> Any:
        with like.device:
            return cupy.empty(shape, dtype)

    return Framework(
        lambda tensor: tensor.__dlpack__(stream=_NO_STREAM),
        lambda device: cupy.cuda.get_current_stream(device).ptr,
        empty,
    )


def find(kind: type) -> Framework:
    """Gives the framework of a type that has `__dlpack__`."""
    if (torch := sys.modules.get("torch")) and issubclass(kind, torch.Tensor):
        return _torch()
    if (cupy := sys.modules.get("cupy")) and issubclass(kind, cupy.ndarray):
        return _cupy()
    return _STANDARD
