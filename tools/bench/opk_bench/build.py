"""Compiles the modules and the limit kernel, on every core."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from .workloads import BenchError

TIMEOUT_SECONDS = 120


def core_count() -> int:
    return len(os.sched_getaffinity(0))


def run_compiler(command: list[str], output: Path) -> Path:
    name = Path(command[0]).name
    try:
        process = subprocess.run(
            [*command, "-o", str(output)],
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BenchError(f"{name}: {error}") from None
    if process.returncode != 0:
        raise BenchError(
            f"{name} exited with {process.returncode}: {process.stderr.strip()}"
        )
    return output


class Builder:
    """Each future gives a file in `folder`, or raises BenchError."""

    def __init__(self, compiler: Path, arch: str, folder: Path) -> None:
        self.compiler = compiler
        self.arch = arch
        self.folder = folder
        self.pool = ThreadPoolExecutor(core_count())
        self.modules: dict[tuple[str, ...], Future[Path]] = {}
        self.sources: dict[str, Path] = {}

    def limit_kernel(self) -> Future[Path]:
        home = os.environ.get("CUDA_HOME", "/usr/local/cuda")
        nvcc = shutil.which("nvcc") or f"{home}/bin/nvcc"
        source = Path(__file__).with_name("limit.cu")
        command = [nvcc, "-std=c++17", "-cubin", f"-arch={self.arch}", str(source)]
        return self.pool.submit(run_compiler, command, self.folder / "limit.cubin")

    def module(self, program: str, *flags: str) -> Future[Path]:
        """Rows that have the same program share one module."""
        key = (program, *flags)
        if key not in self.modules:
            source = self.write(program)
            command = [str(self.compiler), str(source), f"--arch={self.arch}", *flags]
            self.modules[key] = self.pool.submit(
                run_compiler, command, self.folder / f"{len(self.modules)}.opk"
            )
        return self.modules[key]

    def tuned_module(self, program: str, tensors: Sequence[str]) -> Path:
        """Tunes on the GPU, for arguments that are each like 4x1024xf16."""
        source = self.write(program)
        tuning = source.with_suffix(".json")
        inputs = [f"--input={tensor}" for tensor in tensors]
        tuner = self.compiler.with_name("opk-tune")
        run_compiler([str(tuner), str(source), *inputs], tuning)
        flags = [f"--arch={self.arch}", f"--tuning={tuning}"]
        return run_compiler(
            [str(self.compiler), str(source), *flags], source.with_suffix(".tuned.opk")
        )

    def write(self, program: str) -> Path:
        """A module names its source, so equal programs share one file."""
        if program not in self.sources:
            self.sources[program] = self.folder / f"{len(self.sources)}.mlir"
            self.sources[program].write_text(program)
        return self.sources[program]

    def finish(self) -> None:
        self.pool.shutdown()
