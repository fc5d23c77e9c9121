"""Taking over another library's functions, and giving them back: for `pyscf` and `quimb`.

Libraries copy references to their functions, as in `from pyscf.lib import einsum`, so setting a
module's attribute would miss some callers, and undoing it would miss others. We change the body of
the function object instead, which every reference shares.
"""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from types import FunctionType
from typing import Any


def forward(*arguments: Any, _einkern_replacement: Callable[..., Any], **keywords: Any) -> Any:
    """The body of a replaced function. It runs among that function's globals, so it uses none."""
    return _einkern_replacement(*arguments, **keywords)


@contextlib.contextmanager
def replaced(function: Any, replacement: Callable[..., Any]) -> Iterator[None]:
    """Makes `function(...)` call `replacement(original, ...)`."""
    if not isinstance(function, FunctionType) or function.__closure__:
        raise RuntimeError(
            f"einkern cannot take over {function!r}, which is not a plain function: has something "
            "else replaced it?"
        )
    code, defaults = function.__code__, function.__kwdefaults__
    original = FunctionType(code, function.__globals__, function.__name__, function.__defaults__)
    original.__kwdefaults__ = defaults
    # In this order, and back in the reverse, another thread may call the function at any moment.
    bound = functools.partial(replacement, original)
    function.__kwdefaults__ = {**(defaults or {}), "_einkern_replacement": bound}
    function.__code__ = forward.__code__
    attributes = dict(vars(function))
    vars(function)["__wrapped__"] = original  # for help() and inspect.signature()
    try:
        yield
    finally:
        function.__dict__ = attributes
        function.__code__ = code
        function.__kwdefaults__ = defaults


class Takeover:
    """A switch for the whole process. `install` makes the changes, and stacks up their undoing."""

    def __init__(self, install: Callable[[ExitStack], None]) -> None:
        self.calls = 0  # that einkern has served
        self._install = install
        self._undo: ExitStack | None = None
        self._lock = threading.Lock()

    @property
    def is_enabled(self) -> bool:
        return self._undo is not None

    def enable(self) -> AbstractContextManager[Any]:
        """Takes effect at once. Leaving the result's `with` block restores the state before."""
        on_exit = ExitStack()
        with self._lock:
            if self._undo is None:
                with ExitStack() as undo:  # which undoes the first changes if a later one fails
                    self._install(undo)
                    self._undo = undo.pop_all()
                on_exit.callback(self.disable)
        return on_exit

    def disable(self) -> None:
        with self._lock:
            if self._undo is not None:
                undo, self._undo = self._undo, None
                undo.close()
