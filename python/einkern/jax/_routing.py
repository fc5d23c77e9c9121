"""Sending JAX's own products to einkern.

JAX has no hook for that, so its public names are replaced while any thread is within `routed()`.
What stands in for them asks a context of JAX's whether this thread is. That context is a part of
jit's keys, so a function that was traced on one side is traced again on the other.
"""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any

import jax

from ._functions import dot_general, einsum, matmul, tensordot
from ._primitive import UnsupportedError

ROUTES: tuple[tuple[Any, Callable[..., Any]], ...] = (
    (jax.numpy, einsum),
    (jax.numpy, matmul),
    (jax.numpy, tensordot),
    (jax.lax, dot_general),
)

is_routed = jax.make_user_context(False)
lock = threading.Lock()
originals: list[Callable[..., Any]] = []
entries = 0


def stand_in(original: Callable[..., Any], ours: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        if is_routed.value:
            # JAX takes more, such as other labels. If it does not, the error is its own.
            with contextlib.suppress(UnsupportedError, TypeError, ValueError):
                return ours(*args, **kwargs)
        return original(*args, **kwargs)

    return call


def count_entry(change: int) -> None:
    global entries
    with lock:
        if entries == 0:
            originals[:] = [getattr(module, ours.__name__) for module, ours in ROUTES]
        entries += change
        for (module, ours), original in zip(ROUTES, originals, strict=True):
            setattr(module, ours.__name__, stand_in(original, ours) if entries else original)


@contextlib.contextmanager
def routed() -> Iterator[None]:
    """A context in which this thread's `jnp.einsum`, `jnp.matmul`, `jnp.tensordot` and
    `lax.dot_general` are einkern's. So are their gradients.

    They must be looked up within it: neither `@` nor a name from an earlier `from jax.numpy import`
    is routed. JAX keeps the calls with a type, a dot algorithm or a sharding that einkern lacks.
    """
    count_entry(+1)
    try:
        with is_routed(True):
            yield
    finally:
        count_entry(-1)
