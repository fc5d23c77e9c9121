"""Running a contraction whose types are settled, into a new array or the caller's."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from . import _einkern
from ._casting import readable_as, stores_as_cast
from ._operands import Array, DType, addressable
from ._options import Options

if TYPE_CHECKING:
    from ._einkern import Operation


def readable(arrays: Sequence[Array], options: Options) -> tuple[Array, ...]:
    if options.accumulator is None:
        return tuple(map(addressable, arrays))
    return tuple(readable_as(array, options.accumulator) for array in arrays)


def contract(
    operation: "Operation",
    arrays: Sequence[Array],
    dtype: DType,
    options: Options,
    fortran_order: bool = False,
) -> Array:
    """The result, in a new array."""
    if options.beta != 0:
        raise ValueError("beta scales what is in `out`, so it needs one")
    inputs = readable(arrays, options)
    result = _einkern.empty(_einkern.result_shape(operation, inputs), dtype, fortran_order)
    _einkern.run(operation, inputs, result, options)
    return result


def contract_into(
    out: Array, operation: "Operation", arrays: Sequence[Array], dtype: DType, options: Options
) -> None:
    """Writes the result to `out`: through an array of `dtype`, where the library cannot."""
    inputs = readable(arrays, options)
    if _einkern.is_addressable(out) and stores_as_cast(dtype, out.dtype):
        _einkern.run(operation, inputs, out, options)
        return
    result = _einkern.empty(out.shape, dtype, False)
    if options.beta != 0:
        np.copyto(result, out, casting="unsafe")
    _einkern.run(operation, inputs, result, options)
    np.copyto(out, result, casting="unsafe")
