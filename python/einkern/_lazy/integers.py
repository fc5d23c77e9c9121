"""How a Python integer of any size meets a type, by NumPy's rules."""

import math
from typing import Literal, TypeAlias

import numpy as np

from .._types import DType

Use: TypeAlias = Literal["compared", "divided", "combined"]

INT64 = range(-(2**63), 2**63)  # the integers that the library takes as numbers


class OutOfRangeError(OverflowError, ValueError):
    """NumPy raises OverflowError for this, and the library's other refusals are ValueErrors."""


def range_of(dtype: DType) -> range:
    """The integers that can be combined with an integer type. Bools are widened for them."""
    limits = np.iinfo(np.int64 if dtype.kind == "b" else dtype)
    return range(limits.min, limits.max + 1)


def stand_in(number: int, partner: DType, use: Use) -> int | float | np.uint64:
    """An operand that the library can take, and that gives NumPy's result for `number`."""
    if partner.kind not in "biu" or use == "divided":
        return number if number in INT64 else float(number)
    if number in range_of(partner):
        return number if number in INT64 else np.uint64(number)
    if use == "combined":
        shown = number if number.bit_length() < 200 else f"of {number.bit_length()} bits"
        raise OutOfRangeError(f"the number {shown} is out of range for {partner}")
    # It lies to one side of every value of the type, and so compares as that side's infinity does.
    return number if number in INT64 else math.inf if number > 0 else -math.inf
