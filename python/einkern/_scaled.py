"""Chunks that carry an exponent of 10, for intermediates that may leave the range of their type."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._functions import einsum

HEADROOM = 2.0**24  # from either end of the range, so that sums of chunks stay in it too


@dataclass(frozen=True)
class Scaled:
    """values * 10**exponent. The exponent is 0 unless there is need, and -inf for all zeros."""

    values: NDArray[Any]
    exponent: float = 0

    def at(self, exponent: float) -> NDArray[Any]:
        """The values that go with another exponent."""
        if self.exponent in (exponent, -math.inf):
            return self.values
        wide = np.promote_types(self.values.dtype, np.longdouble)
        with np.errstate(all="ignore"):
            factor = np.longdouble(10) ** np.clip(self.exponent - exponent, -4000, 4000)
            return np.asarray(self.values.astype(wide) * factor).astype(self.values.dtype)


def is_safe(values: NDArray[Any]) -> bool:
    limits = np.finfo(values.dtype)
    peak = np.abs(values).max(initial=0)
    return bool(limits.tiny * HEADROOM < peak < limits.max / HEADROOM)


def contract(spec: str, dtype: np.dtype[Any], chunks: list[Any]) -> Scaled:
    """The chunks are arrays or Scaled. Only a result that is not safe is computed twice."""
    parts = [chunk if isinstance(chunk, Scaled) else Scaled(chunk) for chunk in chunks]
    values, exponent = [part.values for part in parts], sum(part.exponent for part in parts)
    result = np.asarray(einsum(spec, *values, dtype=dtype, casting="unsafe"))
    if is_safe(result):
        return Scaled(result, exponent)
    mantissa, more = einsum(spec, *values, dtype=dtype, casting="unsafe", strip_exponent=True)
    return Scaled(np.asarray(mantissa), exponent + more if mantissa.any() else -math.inf)


def flatten(nested: Any) -> Iterator[Any]:
    for each in nested if isinstance(nested, list) else ():
        yield from flatten(each)
    if not isinstance(nested, list):
        yield nested


def add_up(nested: Any, **unused: Any) -> Any:
    """Of the lists that a Dask reduction gives. Dask also tries it on an empty array."""
    parts = list(flatten(nested))
    if len(parts) == 1:
        return parts[0]
    exponent = max(part.exponent for part in parts)
    return Scaled(np.asarray(sum(part.at(exponent) for part in parts)), exponent)


def unscale(chunk: Scaled) -> NDArray[Any]:
    return chunk.at(0)
