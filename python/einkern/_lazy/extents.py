"""Named extents, and NumPy's indexing on shapes that may have them."""

import operator
from dataclasses import dataclass
from typing import Any, SupportsIndex, TypeAlias

import numpy as np

from .. import _einkern
from .._einkern import Node
from .._tensor import basic_index


@dataclass(frozen=True, slots=True)
class Extent:
    """An extent that a function learns from its inputs: a name, or a product such as 12*batch.

    It comes from an expression's `shape`. Wherever one is taken, a str is the extent of that name.
    """

    _code: int

    def __repr__(self) -> str:
        return str(_einkern.extent_name(self._code))

    def __mul__(self, other: "ExtentLike") -> "int | Extent":
        return decoded(_einkern.multiply_extents(self._code, code_of(other)))

    __rmul__ = __mul__


ExtentLike: TypeAlias = SupportsIndex | Extent | str


def code_of(extent: ExtentLike) -> int:
    if isinstance(extent, str):
        return _einkern.named_extent(extent)
    return extent._code if isinstance(extent, Extent) else operator.index(extent)


def decoded(code: int) -> int | Extent:
    return code if _einkern.extent_name(code) is None else Extent(code)


def codes_of(shape: Any) -> tuple[int, ...]:
    """From a shape, or from its one extent."""
    is_listed = np.iterable(shape) and not isinstance(shape, str)
    return tuple(map(code_of, shape if is_listed else [shape]))


def positions(part: slice, extent: int | Extent) -> tuple[int, int, int]:
    """A slice's start, count and step. Where a name is involved, nothing is clipped."""
    if isinstance(part.stop, Extent | str):
        if not part.start and part.step in (None, 1):
            return 0, code_of(part.stop), 1
    elif isinstance(extent, int):
        chosen = range(extent)[part]
        return max(chosen.start, 0), len(chosen), chosen.step if len(chosen) > 1 else 1
    elif part.start is None and part.stop is None:
        if part.step in (None, 1, -1):
            return -(part.step == -1), extent._code, part.step or 1
    else:
        step = 1 if part.step is None else part.step
        start = -(step < 0) if part.start is None else part.start
        if (start < 0) == (step > 0 if part.stop is None else part.stop < 0):
            stop = -(step < 0) if part.stop is None else part.stop
            return start, len(range(start, stop, step)), step
    raise IndexError(f"the length of {part} along an extent of {extent} is no number and no name")


def indexed(node: Node, index: Any) -> Node:
    """The view that NumPy's basic indexing takes."""
    parts = basic_index(index, "an expression")
    shape = node.layout()[1]
    skipped = len(shape) - sum(part is not None and part is not ... for part in parts)
    if skipped < 0 or parts.count(...) > 1:
        raise IndexError(f"{index!r} has too many indices for rank {len(shape)}")
    # From the last axis back, so that those still to come keep their numbers.
    axis = len(shape) - (0 if ... in parts else skipped)
    for part in reversed(parts):
        axis -= skipped if part is ... else part is not None
        if part is None:
            node = node.unsqueeze(axis)
        elif isinstance(part, slice):
            if part != slice(None):
                node = node.slice(axis, *positions(part, decoded(shape[axis])))
        elif part is not ...:
            node = node.at(axis, part)
    return node
