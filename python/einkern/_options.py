"""Reading the arguments that are not operands: specs, orders, paths and scalars."""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from ._meaning import check_plain
from ._types import DType

Order: TypeAlias = Literal["C", "F", "A", "K"] | None
Optimize: TypeAlias = bool | str | Sequence[Any] | None
Terms: TypeAlias = tuple[tuple[int, ...], ...]

ELLIPSIS = -1
# The values of ek_ordering. "greedy" is NumPy's default, so it gets ours, which begins greedily.
ORDERINGS = {"auto": 0, "greedy": 0, "optimal": 2}
MOST_OPTIMAL_INPUTS = 16


class Options(NamedTuple):
    """What the extension makes an ek_options of."""

    accumulator: DType | None = None
    alpha: complex = 1
    beta: complex = 0
    backend: str | None = None
    ordering: int = 0
    path: Terms = ()
    memory_limit: int = 0


def integers(values: Iterable[Any]) -> tuple[int, ...]:
    return tuple(map(operator.index, values))


def read_label(label: Any) -> int:
    if label is Ellipsis:
        return ELLIPSIS
    if operator.index(label) < 0:
        raise ValueError(f"a label cannot be negative, but one is {label}")
    return operator.index(label)


def split_arguments(arguments: Sequence[Any]) -> tuple[str | Terms, Sequence[Any]]:
    """einsum's spec and its operands, from either form of its positional arguments."""
    if len(arguments) < 2:
        raise ValueError("einsum needs a spec and an operand, or an operand and its labels")
    if isinstance(arguments[0], str):
        return arguments[0], arguments[1:]
    if isinstance(arguments[0], bytes):
        return arguments[0].decode("ascii"), arguments[1:]
    end = len(arguments) // 2 * 2
    terms = [*arguments[1:end:2], *arguments[end:]]
    return tuple(tuple(map(read_label, term)) for term in terms), arguments[0:end:2]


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


def read_ordering(name: str, count: int) -> int:
    if name not in ORDERINGS:
        raise KeyError(f"optimize={name!r} is none of {', '.join(map(repr, ORDERINGS))}")
    return ORDERINGS[name] if count <= MOST_OPTIMAL_INPUTS else ORDERINGS["auto"]


def read_optimize(optimize: Optimize, count: int, dtype: DType) -> tuple[int, Terms, int]:
    """The ordering, the path and the memory limit in bytes, for `count` inputs."""
    match optimize:
        case None | bool() | np.bool_():
            return ORDERINGS["auto"], (), 0
        case str(name):
            return read_ordering(name, count), (), 0
        case [str(name), int() | float() | np.integer() as elements] if elements >= 0:
            limit = min(max(elements * dtype.itemsize, 1), 1 << 62)
            return read_ordering(name, count), (), int(limit)
        case ["einsum_path", *steps] | [*steps] if all(isinstance(s, tuple | list) for s in steps):
            return ORDERINGS["auto"], tuple(map(integers, steps)), 0
    raise TypeError(
        f"optimize must be a bool, a method, a method and a limit, or a path, not {optimize!r}"
    )


def einsum_options(
    count: int, dtype: DType, optimize: Optimize, alpha: Any, beta: Any, backend: str | None
) -> Options:
    if not isinstance(backend, str | None):
        raise TypeError(f"backend must be a str, not {type(backend).__name__}")
    alpha, beta = read_scalar("alpha", alpha, dtype), read_scalar("beta", beta, dtype)
    return Options(dtype, alpha, beta, backend, *read_optimize(optimize, count, dtype))
