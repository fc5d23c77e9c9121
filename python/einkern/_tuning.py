"""Named sizes and the tuner. Each `backend` is as for einsum, and has sizes of its own."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from . import _einkern
from ._types import supported

Path: TypeAlias = str | bytes | os.PathLike[Any]


@dataclass(frozen=True)
class Param:
    """A block size or a threshold. Any value gives right results: it changes speed and rounding."""

    name: str
    size_class: str
    value: int
    source: str  # "default", "tuning", "environment" or "caller"
    default: int
    minimum: int
    maximum: int
    description: str
    path: list[tuple[str, bool]]  # the thresholds that it comes after, and if each was reached


@dataclass(frozen=True)
class TunedCase:
    """The seconds are those of one call, or 0 if an `obstacle` kept it from being measured."""

    name: str
    calls: int
    seconds_before: float
    seconds_after: float
    changes: str  # "name=value,..." of the sizes that now make a difference to it
    obstacle: str


def params(backend: str | None = None) -> dict[str, Param]:
    """All the sizes, by name."""
    return {fields[0]: Param(*fields) for fields in _einkern.list_params(backend)}


def get_param(name: str, *, backend: str | None = None) -> int:
    """A size's value. For an unknown name, ValueError suggests the nearest."""
    return _einkern.get_param(backend, name)


def set_param(name: str, value: int, *, backend: str | None = None) -> None:
    """Sets a size for later calls and plans. 0 is its default, and it is clamped to its range."""
    _einkern.set_param(backend, name, value)


def declare_param(
    name: str,
    default: int,
    minimum: int,
    maximum: int,
    description: str = "",
    *,
    backend: str | None = None,
) -> None:
    """Adds a size of your own, whose name begins with "app.", for `get_param` and `tune`."""
    _einkern.declare_param(backend, name, description, default, minimum, maximum)


def load_tuning(path: Path | None, *, backend: str | None = None) -> None:
    """Replaces the tuning with a file's, or with None drops it. A wrong file raises OSError."""
    _einkern.load_tuning(backend, b"none" if path is None else os.fsencode(path))


def tune(
    workload: Path | Callable[[], object] | None = None,
    *,
    budget: float = 60,
    output: Path | None = None,
    dtype: DTypeLike | None = None,
    backend: str | None = None,
    progress: Callable[[str, float], object] | None = None,
) -> list[TunedCase]:
    """Times other sizes on a workload, and saves and uses those that are clearly faster.

    Args:
        workload: What EINKERN_RECORD has written, or a table, or None for a general sweep. Or a
            function, to tune the sizes of `declare_param`: it reads them with `get_param`, and
            returns False if its result is wrong.
        budget: In seconds. Ctrl-C, or any exception in a callback, saves the best so far.
        output: The tuning file to merge the result into, or "none". By default it is the one in
            the user's config folder, which every program then uses.
        dtype: Of a table's contractions. By default float64.
        progress: It is given the stage and the seconds that are left, ten times a second.

    Returns:
        The cases, those that take the most time first.
    """

    def work() -> bool:
        result = workload() if callable(workload) else None
        return bool(result) if isinstance(result, bool | np.bool_) else True

    if not budget > 0:
        raise ValueError(f"the budget must be above 0 seconds, not {budget}")
    cases = _einkern.tune(
        backend,
        None if workload is None or callable(workload) else os.fsencode(workload),
        None if dtype is None else supported(np.dtype(dtype)),
        budget,
        None if output is None else os.fsencode(output),
        work if callable(workload) else None,
        lambda stage, left: progress and progress(stage.decode(errors="replace"), left),
    )
    return [TunedCase(name.decode(errors="replace"), *rest) for name, *rest in cases]
