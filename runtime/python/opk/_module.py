"""Modules, from programs and from files."""

import atexit
import functools
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

# Calls need _exits and _frameworks. Were they imported then, a fork in another thread
# could leave its child waiting for that import.
from opk import _compiler, _exits, _frameworks, _native, _targets  # noqa: F401
from opk._errors import CompileError, ModuleError
from opk._native import Function as Function


class Module:
    """A program's entry points, as `module.norm` or `module["norm"]`."""

    # The dictionary holds the entry points alone.
    __slots__ = ("__data", "__dict__", "__weakref__")

    def __init__(self, data: bytes, source: "_Source | None" = None) -> None:
        self.__data = data
        functions = _load_functions(data, source)
        vars(self).update((function.name, function) for function in functions)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a `.opk` file, for the architectures that `opk.compile` was given."""
        Path(path).write_bytes(self.__data)

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __getitem__(self, name: str) -> Function:
        if name not in vars(self):
            raise KeyError(_explain_missing(self, name))
        function: Function = vars(self)[name]
        return function

    def __getattr__(self, name: str) -> Function:
        raise AttributeError(_explain_missing(self, name))

    def __repr__(self) -> str:
        return f"<opk.Module {[*self]}>"


def _explain_missing(module: Module, name: str) -> str:
    return f"the module has no function {name!r}; it has {[*module]}"


# Nothing is ever unloaded, so the same bytes are loaded once.
_load_functions = functools.cache(_native.load)


def load(path: str | os.PathLike[str]) -> Module:
    """Loads a `.opk` file."""
    try:
        return Module(Path(path).read_bytes())
    except ModuleError as error:
        is_program = Path(path).suffix == ".mlir"
        advice = "; pass a program's text to opk.compile" * is_program
        raise ModuleError(f"{os.fspath(path)}: {error}{advice}") from None


class _Source(NamedTuple):
    text: bytes
    flags: tuple[str, ...]

    def compile(self, architectures: str) -> bytes:
        return _compiler.compile(self.text, [f"--arch={architectures}", *self.flags])

    def __call__(self, gpu: int) -> bytes | None:
        """Gives the module for a GPU, or None if that of the default serves."""
        target = _targets.choose(gpu)
        if target == _targets.DEFAULT:
            return None
        try:
            return self.compile(f"sm_{target}")
        except CompileError:
            if gpu < _targets.DEFAULT:
                raise
            return None  # The toolkit is older than the GPU, which takes PTX.


def _find_architecture(tuning: str) -> int:
    """The compiler says what is wrong with a file that has none."""
    try:
        return int(json.loads(_compiler.read_tuning(tuning))["architecture"])
    except (ValueError, TypeError, LookupError):
        return _targets.DEFAULT


def compile(
    text: str,
    *,
    arch: str | int | Iterable[str | int] | None = None,
    strip: bool = False,
    pdl_trigger: bool = True,
    tuning: str | os.PathLike[str] | None = None,
) -> Module:
    """Compiles a program, or takes it from the cache.

    `arch` is such as "sm_80" or 80, or several. Without it, the program is compiled for
    sm_90 now, and for any other GPU at its first call there. `strip` leaves out what
    only the emulator needs. Without `pdl_trigger`, no kernel that follows one of opk's
    starts before that has ended. `tuning` is a file of opk-tune, whose architecture is
    then the default.
    """
    if not isinstance(text, str):
        raise TypeError(
            f"text must be a str, not {type(text).__name__}: for a file, pass "
            "Path(file).read_text()"
        )
    if text.endswith((".mlir", ".opk")) and len(text.split()) == 1:
        raise CompileError(
            f"{text!r} is a file's name: pass opk.compile a program's text, or "
            "opk.load a module's name"
        )
    flags = ("--strip",) * bool(strip) + ("--no-pdl-trigger",) * (not pdl_trigger)
    if tuning is not None:
        flags += (f"--tuning={os.fspath(tuning)}",)
        arch = _find_architecture(os.fspath(tuning)) if arch is None else arch
    source = _Source(text.encode(errors="surrogateescape"), flags)
    module = source.compile(_targets.spell(_targets.DEFAULT if arch is None else arch))
    return Module(module, source if arch is None else None)


def check(*, wait: bool = True) -> None:
    """Waits for all calls so far, and raises a `DataError` that one of them met.

    Without `wait`, it returns at once unless an error has already arrived.
    """
    if wait or _native.has_data_error():
        _native.check()


# The runtime then prints what is unread, and fails the process.
atexit.register(_native.wait)
