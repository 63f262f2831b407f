"""Compiles GPU operators, from Python functions or MLIR, and calls them on tensors."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING

from opk._errors import ArgumentError as ArgumentError
from opk._errors import CompileError as CompileError
from opk._errors import DataError as DataError
from opk._errors import DeviceError as DeviceError
from opk._errors import Error as Error
from opk._errors import GradientError as GradientError
from opk._errors import GraphError as GraphError
from opk._errors import ModuleError as ModuleError
from opk._errors import TraceError as TraceError
from opk._report import Report as Report
from opk._report import report as report

if TYPE_CHECKING:
    from opk._module import Function as Function
    from opk._module import Module as Module
    from opk._module import check as check
    from opk._module import compile as compile
    from opk._module import load as load
    from opk.frontends.jit.api import *  # noqa: F403
else:
    _RUNTIME = ["Function", "Module", "check", "compile", "load"]
    # The functions of arrays are left out, as many have the names of Python's own.
    _ERRORS = [name for name in dir() if name.endswith("Error")]
    __all__ = [*_ERRORS, *_RUNTIME, "Report", "explain", "jit", "report"]  # noqa: F405

    def _find_home(name: str) -> object:
        if name in _RUNTIME:
            return importlib.import_module("opk._module")
        # `from opk import ir` asks for the attribute before it imports the package.
        if name.startswith("_") or Path(__file__).parent.joinpath(name).is_dir():
            return None
        return importlib.import_module("opk.frontends.jit.api")

    def __getattr__(name: str) -> object:
        # The tools and the importer do without the extension.
        if name not in getattr(home := _find_home(name), "__dict__", ()):
            raise AttributeError(f"module 'opk' has no attribute {name!r}")
        globals()[name] = getattr(home, name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*__all__, *_find_home("jit").__all__})
