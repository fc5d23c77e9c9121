"""NumPy's rules for the type that a contraction is computed in."""

from collections.abc import Sequence
from typing import Literal, TypeAlias, cast

import numpy as np
from numpy.typing import DTypeLike

from ._operands import Operand, addressable
from ._types import DType, kind_rank, supported

Casting: TypeAlias = Literal["no", "equiv", "safe", "same_kind", "unsafe"]


class Unstated(str):
    """A default that equals the str, but can be told from the same one given by the caller."""


SAFE = cast(Casting, Unstated("safe"))
HALF = np.dtype(np.float16)


def is_bfloat16(dtype: DType) -> bool:
    return dtype.type.__name__ == "bfloat16"


def promote(dtypes: Sequence[DType]) -> DType:
    """numpy.result_type. It knows little of bfloat16, which goes with others as float16 does."""
    others = [dtype for dtype in dtypes if not is_bfloat16(dtype)]
    if len(others) == len(dtypes):
        return supported(np.result_type(*dtypes))
    common = np.result_type(np.float32 if HALF in others else HALF, *others)
    return next(filter(is_bfloat16, dtypes)) if common == HALF else supported(common)


def check_cast(what: str, source: DType, target: DType, casting: Casting) -> None:
    if np.can_cast(source, target, casting):
        return
    if casting in ("safe", "same_kind") and promote([source, target]) == target:
        return  # as from int8 to bfloat16, whatever ml_dtypes has told NumPy
    raise TypeError(f"cannot cast {what} from {source} to {target} with casting={casting!r}")


def compute_type(
    inputs: Sequence[DType], asked: DTypeLike | None, casting: Casting, out: DType | None = None
) -> DType:
    """The type asked for, or else that of the inputs and `out` promoted. The inputs must cast."""
    if asked is not None:
        dtype = supported(np.dtype(asked))
    else:
        dtype = promote(inputs if out is None else [*inputs, out])
    for index, source in enumerate(inputs):
        check_cast(f"operand {index}", source, dtype, casting)
    return dtype


def readable_as(array: Operand, dtype: DType) -> Operand:
    """The library converts as it loads. Only a cast to a lower kind of number is left to NumPy."""
    return array.astype(dtype) if kind_rank(array.dtype) > kind_rank(dtype) else addressable(array)


def stores_as_cast(dtype: DType, output: DType) -> bool:
    """Whether the library, storing sums of `dtype` in `output`, gives what a cast would.

    Small integers do not: it sums them in 32 bits, and would skip their wrapping.
    """
    return dtype == output or 2 <= kind_rank(dtype) <= kind_rank(output)
