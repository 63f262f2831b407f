from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, Protocol, SupportsFloat, SupportsIndex, final

class Tensor(Protocol):
    def __dlpack__(self) -> Any: ...

@final
class Function:
    """An entry point of a module."""

    @property
    def name(self) -> str: ...
    def __call__(
        self,
        *arguments: Tensor | SupportsIndex | SupportsFloat,
        out: Tensor | Sequence[Tensor | None] | None = None,
        like: Tensor | None = None,
        max_turns: int = 0,
    ) -> Any:
        """Launches the function, and gives its result or a tuple of them.

        The results that `out` does not hold are allocated in the framework, and on
        the device, of `like` or else of the first tensor. `max_turns` bounds each
        loop, unless it is zero.
        """

_Leaf = str | tuple[str, tuple[int, ...], tuple[int, ...], bool, int, int] | None

class Dispatcher:
    """Finds the program for a call, and asks the subclass's `_specialize` for new ones.

    `positional` has the keywords whose numbers are host scalars. While `scope` is not
    None, a call goes straight to the subclass's `__wrapped__`.
    """

    def __init__(
        self,
        name: str,
        positional: frozenset[str],
        scope: ContextVar[Any],
        max_turns: int,
        /,
    ) -> None: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
    def _describe(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], /
    ) -> list[_Leaf]:
        """Gives None for a static leaf, and the name of its type for a host scalar.

        For a tensor it gives that name, the shape, the order of the axes in memory,
        whether it has gaps, the first leaf that is the same view, and an alignment that
        every tensor of the call has, or 0.
        """

def load(
    data: bytes, retarget: Callable[[int], bytes | None] | None, /
) -> list[Function]:
    """Gives a module's entry points.

    At their first call on a GPU, `retarget` is given its architecture. It gives another
    module of the same program to use there, or None.
    """

def is_module(data: bytes, /) -> bool: ...
def wait() -> None:
    """Waits for each GPU that this process has made a call on."""

def check() -> None:
    """Waits, and raises one data error."""

def has_data_error() -> bool: ...
def print_unread() -> bool:
    """Prints the data errors that have arrived, and tells whether it ever has."""

def print_on_termination() -> None:
    """Has SIGTERM print them too, unless it has a handler."""
