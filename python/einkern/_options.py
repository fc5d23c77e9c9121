"""Reading the arguments that are not operands or specs: orders, limits and scalars."""

import math
import operator
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from ._meaning import check_plain
from ._specs import Terms
from ._types import DType

Order: TypeAlias = Literal["C", "F", "A", "K"] | None
Minimize: TypeAlias = Literal["time", "flops", "size"]

OBJECTIVES = ("time", "flops", "size")  # in the order of ek_objective
NO_LIMIT = 1 << 62


class Options(NamedTuple):
    """What the extension makes an ek_options of. Plans are pickled with it, so it only grows."""

    accumulator: DType | None = None
    alpha: complex = 1
    beta: complex = 0
    backend: str | None = None
    ordering: int = 0
    path: Terms = ()
    memory_limit: int = 0
    effort: float = 0
    minimize: int = 0
    sliced: Terms = ()  # a label and a width for each
    strips_exponent: bool = False


def integers(values: Iterable[Any]) -> tuple[int, ...]:
    return tuple(map(operator.index, values))


def is_fortran_order(order: Order, inputs_are_fortran: Callable[[], bool]) -> bool:
    """Whether a new result is column-major. "K" leaves the choice to us, and we choose rows."""
    if order is None:
        return False
    if not isinstance(order, str):
        raise TypeError(f"order must be a str, not {type(order).__name__}")
    if order.upper() not in ("C", "F", "A", "K"):
        raise ValueError(f"order must be 'C', 'F', 'A' or 'K', not {order!r}")
    return order.upper() == "F" or (order.upper() == "A" and inputs_are_fortran())


def read_scalar(name: str, value: Any, dtype: DType) -> complex:
    """An int if the arithmetic is exact, so that no bit of it is lost."""
    number = value
    if type(value) not in (int, float):
        check_plain(value)
        number = value if np.ndim(value) else np.asarray(value).item()
    if not isinstance(number, int | float | complex):
        raise TypeError(f"{name} must be a number, not {value!r}")
    return number if isinstance(number, int) and dtype.kind in "biu" else complex(number)


def read_amount(name: str, value: Any, unit: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float | np.integer | np.floating):
        raise TypeError(f"{name} must be a number of {unit}, not {value!r}")
    if not value > 0:
        raise ValueError(f"{name} must be above 0, not {value!r}")
    return (
        float(min(value, NO_LIMIT))
        if isinstance(value, float | np.floating)
        else min(int(value), NO_LIMIT)
    )


def read_search(effort: float | None, minimize: Minimize, memory_limit: float | None) -> Options:
    """The options of the search for an order."""
    if minimize not in OBJECTIVES:
        raise ValueError(f"minimize must be 'time', 'flops' or 'size', not {minimize!r}")
    if effort == math.inf:
        raise ValueError("effort must be finite")
    return Options(
        effort=0 if effort is None else read_amount("effort", effort, "seconds"),
        minimize=OBJECTIVES.index(minimize),
        memory_limit=0
        if memory_limit is None
        else math.ceil(read_amount("memory_limit", memory_limit, "bytes")),
    )


def with_arithmetic(
    options: Options, dtype: DType, alpha: Any, beta: Any, backend: str | None
) -> Options:
    if not isinstance(backend, str | None):
        raise TypeError(f"backend must be a str, not {type(backend).__name__}")
    alpha, beta = read_scalar("alpha", alpha, dtype), read_scalar("beta", beta, dtype)
    return Options(dtype, alpha, beta, backend, *options[4:])
