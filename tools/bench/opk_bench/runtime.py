"""As much of opk/runtime.h as the benchmark and the PyTorch tests call."""

import ctypes
from collections.abc import Sequence
from ctypes import (
    POINTER,
    byref,
    c_double,
    c_int,
    c_int64,
    c_size_t,
    c_uint8,
    c_uint16,
    c_uint64,
    c_void_p,
)
from pathlib import Path

import torch

from .workloads import BenchError

OPK_TENSOR, OPK_I64, OPK_F64 = range(3)
OPK_ERROR_BUFFER_SIZE = 16
DL_CUDA = 2
DL_INT, DL_UINT, DL_FLOAT, DL_BFLOAT, DL_BOOL, DL_FLOAT8_E4M3FN = 0, 1, 2, 4, 6, 10


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int),
        ("device_id", c_int),
        ("ndim", c_int),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class Value(ctypes.Union):
    _fields_ = (("tensor", POINTER(DLTensor)), ("i64", c_int64), ("f64", c_double))


class Argument(ctypes.Structure):
    _fields_ = (("kind", c_int), ("value", Value))


class Call(ctypes.Structure):
    """ctypes keeps alive whatever the fields of these structures point to."""

    _fields_ = (
        ("struct_size", c_size_t),
        ("arguments", POINTER(Argument)),
        ("argument_count", c_size_t),
        ("results", POINTER(DLTensor)),
        ("result_count", c_size_t),
        ("workspace", c_void_p),
        ("workspace_size", c_size_t),
        ("stream", c_void_p),
        ("error_buffer", c_void_p),
        ("max_turns", c_int64),
    )


def type_code(dtype: torch.dtype) -> int:
    special = {
        torch.bfloat16: DL_BFLOAT,
        torch.float8_e4m3fn: DL_FLOAT8_E4M3FN,
        torch.bool: DL_BOOL,
        torch.uint8: DL_UINT,
    }
    return special.get(dtype, DL_FLOAT if dtype.is_floating_point else DL_INT)


def borrow(tensor: torch.Tensor) -> DLTensor:
    """A tensor on the meta device has null data."""
    return DLTensor(
        data=None if tensor.is_meta else tensor.data_ptr(),
        device_type=DL_CUDA,
        device_id=tensor.device.index or 0,
        ndim=tensor.dim(),
        code=type_code(tensor.dtype),
        bits=8 * tensor.element_size(),
        lanes=1,
        shape=(c_int64 * tensor.dim())(*tensor.shape),
        strides=(c_int64 * tensor.dim())(*tensor.stride()),
    )


def make_argument(value: torch.Tensor | float) -> Argument:
    if isinstance(value, int):
        return Argument(OPK_I64, Value(i64=value))
    if isinstance(value, float):
        return Argument(OPK_F64, Value(f64=value))
    return Argument(OPK_TENSOR, Value(tensor=ctypes.pointer(borrow(value))))


def make_call(
    arguments: Sequence[torch.Tensor | float],
    results: Sequence[torch.Tensor],
    stream: int,
) -> Call:
    return Call(
        struct_size=ctypes.sizeof(Call),
        arguments=(Argument * len(arguments))(*map(make_argument, arguments)),
        argument_count=len(arguments),
        results=(DLTensor * len(results))(*map(borrow, results)),
        result_count=len(results),
        stream=stream,
    )


class Function:
    """The function `main` of a module, which stays loaded until the process ends."""

    def __init__(self, library: Path, path: Path) -> None:
        self.library = ctypes.CDLL(str(library))
        self.library.opk_last_message.restype = ctypes.c_char_p
        self.module, self.handle = c_void_p(), c_void_p()
        self.check(
            self.library.opk_module_load_file(bytes(path), None, byref(self.module))
        )
        self.check(
            self.library.opk_module_find(self.module, b"main", byref(self.handle))
        )

    def check(self, status: int) -> None:
        if status:
            raise BenchError(self.library.opk_last_message().decode(errors="replace"))

    def workspace_size(self, call: Call) -> int:
        size, count = c_size_t(), c_size_t(call.argument_count)
        self.check(
            self.library.opk_workspace_size(
                self.handle, call.arguments, count, byref(size)
            )
        )
        return size.value

    def launch(self, call: Call) -> None:
        self.check(self.library.opk_launch(self.handle, byref(call)))

    def wait(self) -> None:
        """Raises the data error of a call that had no error buffer."""
        self.check(self.library.opk_module_check(self.module, None))
