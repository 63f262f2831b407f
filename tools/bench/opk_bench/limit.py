"""Times the fastest plain kernel that reads and writes a given number of bytes."""

import ctypes
import functools
import math
from collections.abc import Callable
from ctypes import byref, c_uint, c_uint64, c_void_p
from dataclasses import dataclass
from pathlib import Path

import torch

from . import gpu
from .workloads import BenchError

VECTOR_BYTES = 16
# Shares and buffers are multiples of what one warp moves at once.
WARP_VECTORS = 32
# CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION.
DEPENDENT_LAUNCH = 6


@dataclass(frozen=True)
class Configuration:
    caching: str
    unroll: int
    threads: int


CONFIGURATIONS = [
    *(
        Configuration("plain", unroll, threads)
        for unroll in (1, 2, 4)
        for threads in (128, 256, 512)
    ),
    Configuration("plain", 8, 256),
    *(Configuration("evict", unroll, 256) for unroll in (1, 2, 4, 8)),
]


class Traffic(ctypes.Structure):
    """As in limit.cu."""

    _fields_ = (
        ("input", c_void_p),
        ("output", c_void_p),
        ("reads", c_uint64),
        ("writes", c_uint64),
        ("read_share", c_uint),
        ("write_share", c_uint),
        ("early", c_uint),
    )


class LaunchAttribute(ctypes.Structure):
    """CUlaunchAttribute."""

    _fields_ = (("id", c_uint), ("value", c_uint64 * 8))


class LaunchConfig(ctypes.Structure):
    """CUlaunchConfig."""

    _fields_ = (
        ("grid", c_uint * 3),
        ("block", c_uint * 3),
        ("shared_bytes", c_uint),
        ("stream", c_void_p),
        ("attributes", ctypes.POINTER(LaunchAttribute)),
        ("attribute_count", c_uint),
    )


@functools.cache
def driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def call_driver(name: str, *arguments: object) -> None:
    if status := getattr(driver(), name)(*arguments):
        raise BenchError(f"{name} failed with CUDA error {status}")


@functools.cache
def load_kernel(cubin: Path, name: str) -> c_void_p:
    module, kernel = c_void_p(), c_void_p()
    call_driver("cuModuleLoadData", byref(module), cubin.read_bytes())
    call_driver("cuModuleGetFunction", byref(kernel), module, name.encode())
    return kernel


def whole_warps(vectors: float) -> int:
    return WARP_VECTORS * math.ceil(vectors / WARP_VECTORS)


class Streams:
    """The rotating buffers for one amount of traffic, and launches over them."""

    def __init__(self, cubin: Path, read_bytes: int, written_bytes: int) -> None:
        self.cubin = cubin
        self.rotation = gpu.Rotation(read_bytes + written_bytes)
        self.reads = math.ceil(read_bytes / VECTOR_BYTES)
        self.writes = math.ceil(written_bytes / VECTOR_BYTES)
        self.inputs = self.allocate(self.reads).normal_()
        self.outputs = self.allocate(self.writes)

    def allocate(self, vectors: int) -> torch.Tensor:
        floats = whole_warps(max(1, vectors)) * VECTOR_BYTES // 4
        return torch.empty(
            self.rotation.sets, floats, dtype=torch.float32, device=gpu.DEVICE
        )

    def launcher(self, config: Configuration) -> Callable[[int], None]:
        kernel = load_kernel(self.cubin, f"{config.caching}{config.unroll}")
        share = config.threads * config.unroll
        blocks = math.ceil(max(1, self.reads, self.writes) / share)
        shares = whole_warps(self.reads / blocks), whole_warps(self.writes / blocks)
        card = torch.cuda.get_device_properties(gpu.DEVICE)
        resident = card.multi_processor_count * card.max_threads_per_multi_processor
        sizes = self.reads, self.writes, *shares, resident // share
        traffic = [
            Traffic(source.data_ptr(), target.data_ptr(), *sizes)
            for source, target in zip(self.inputs, self.outputs, strict=True)
        ]
        # It is a dependent launch wherever opk's are.
        dependent = ctypes.pointer(LaunchAttribute(DEPENDENT_LAUNCH, (1,)))
        grid, block = (blocks, 1, 1), (config.threads, 1, 1)
        how = LaunchConfig(grid, block, 0, gpu.stream(), dependent, card.major >= 9)

        def launch(turn: int) -> None:
            parameters = (c_void_p * 1)(ctypes.addressof(traffic[turn]))
            call_driver("cuLaunchKernelEx", byref(how), kernel, parameters, None)

        return launch

    def time_best(self) -> float:
        """The winner is timed afresh, so that its luck does not count."""
        best = min(
            map(self.launcher, CONFIGURATIONS),
            key=lambda launch: self.rotation.time_graph(launch, replays=3),
        )
        return self.rotation.time_graph(best)


def time_limit(cubin: Path, read_bytes: int, written_bytes: int) -> float:
    return Streams(cubin, read_bytes, written_bytes).time_best()


def compare_with_copy(cubin: Path) -> float:
    """The kernel's time for a copy of 1 GiB, over that of the driver's own copy."""
    streams = Streams(cubin, 1 << 30, 1 << 30)
    for config in CONFIGURATIONS:
        streams.outputs.zero_()
        streams.launcher(config)(0)
        if not torch.equal(streams.inputs[0], streams.outputs[0]):
            raise BenchError(f"the limit kernel does not copy with {config}")

    def copy(_: int) -> None:
        streams.outputs.copy_(streams.inputs)  # One cudaMemcpyAsync.

    copy_time = min(streams.rotation.time_graph(copy), streams.rotation.time_loop(copy))
    return streams.time_best() / copy_time
