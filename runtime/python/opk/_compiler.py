"""Runs opk-compile, behind a cache on disk."""

import contextlib
import functools
import hashlib
import os
import subprocess
import tempfile
import warnings
from pathlib import Path

from opk import _native, _tools
from opk._errors import CompileError

_COMPILER = _tools.FOLDER / "opk-compile"
# What opk-compile looks for the toolkit by.
_TOOLKIT_VARIABLES = (
    "CUDA_ROOT",
    "CUDA_HOME",
    "CUDA_PATH",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "PATH",
)


def _run(program: Path, *options: str, source: bytes = b"") -> bytes:
    try:
        done = subprocess.run([program, *options], input=source, capture_output=True)
    except OSError as error:
        raise CompileError(f"cannot run {program}: {error.strerror}") from error
    if done.returncode != 0:
        diagnostics = done.stderr.decode(errors="replace").strip()
        raise CompileError(diagnostics or f"{program} ended with {done.returncode}")
    return done.stdout


def run_passes(program: str, options: list[str]) -> bytes:
    """Gives what opk-opt prints."""
    return _run(_tools.FOLDER / "opk-opt", *options, source=program.encode())


def dry_run(program: str, options: list[str]) -> str:
    """Gives what `opk-run --dry-run` prints."""
    runner = _tools.FOLDER / "opk-run"
    return _run(runner, "-", "--dry-run", *options, source=program.encode()).decode()


def identify_tools() -> str:
    """Gives a digest that changes whenever the compiler or its toolkit does."""
    return _identify_tools(*map(os.environ.get, _TOOLKIT_VARIABLES))


@functools.cache
def _identify_tools(*environment: str | None) -> str:
    """Starts two processes, once for each environment."""
    version, report = os.fsdecode(_run(_COMPILER, "--version")).splitlines()
    toolkit = report.removeprefix("CUDA toolkit: ")
    if toolkit == report:
        raise CompileError(report)
    ptxas = Path(toolkit, "bin/ptxas")
    libdevice = Path(toolkit, "nvvm/libdevice/libdevice.10.bc")
    # Two builds may have one version.
    files = [file.stat() for file in (_COMPILER, ptxas, libdevice)]
    stamps = [(file.st_size, file.st_mtime_ns) for file in files]
    identity = [version, _run(ptxas, "--version"), stamps]
    return hashlib.sha256(repr(identity).encode()).hexdigest()


def read_tuning(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise CompileError(f"{path} cannot be read: {error.strerror}") from None


def _cache_entry(source: bytes, options: list[str]) -> Path:
    """Gives the file in which the cache keeps this module."""
    tunings = [
        read_tuning(x.removeprefix("--tuning="))
        for x in options
        if x.startswith("--tuning=")
    ]
    key = hashlib.sha256(repr([source, options, identify_tools(), *tunings]).encode())
    caches = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    folder = os.environ.get("OPK_CACHE_DIR") or Path(caches, "opk")
    return Path(folder, f"{key.hexdigest()}.opk")


def _compile_into(entry: Path, source: bytes, options: list[str]) -> bytes:
    """Gives the module, which appears in the cache whole or not at all."""
    module = _run(_COMPILER, "-", *options, source=source)
    try:
        entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=entry.parent) as staging:
            staged = Path(staging, entry.name)
            staged.write_bytes(module)
            staged.replace(entry)
    except OSError as error:
        warnings.warn(f"opk cannot write its cache: {error}", stacklevel=5)
    return module


def compile(source: bytes, options: list[str]) -> bytes:
    """Gives a module, from the cache unless that lacks it or has it damaged."""
    entry = _cache_entry(source, options)
    with contextlib.suppress(OSError):
        if _native.is_module(module := entry.read_bytes()):
            return module
    return _compile_into(entry, source, options)
