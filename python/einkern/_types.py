"""The names of NumPy's types, and which of them the library has."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _einkern

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]
Shape: TypeAlias = tuple[int, ...]


def supported(dtype: DType) -> DType:
    """The type in the machine's byte order, or TypeError if the library does not have it."""
    if not _einkern.is_supported(dtype):
        raise TypeError(
            f"einkern cannot contract the type {dtype}: it takes bools, integers, floats of up to "
            "64 bits, and complex64 and complex128"
        )
    return dtype if dtype.isnative else dtype.newbyteorder()


def kind_rank(dtype: DType) -> int:
    """Bools, integers, floats and complex numbers: each kind can stand for those before it."""
    return {"b": 0, "i": 1, "u": 1, "c": 3}.get(dtype.kind, 2)
