"""Running a contraction whose types are settled, into a new array or the caller's."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from . import _einkern
from ._casting import readable_as, stores_as_cast
from ._operands import Operand, addressable, backend_of, is_addressable
from ._options import Options
from ._tensor import Tensor, native, new_tensor
from ._types import DType, Shape

if TYPE_CHECKING:
    from ._einkern import Native, Operation


def readable(arrays: Sequence[Operand], options: Options) -> tuple["Native", ...]:
    if options.accumulator is None:
        return tuple(native(addressable(array)) for array in arrays)
    return tuple(native(readable_as(array, options.accumulator)) for array in arrays)


def new_result(
    operands: Sequence[Operand],
    shape: Shape,
    dtype: DType,
    backend: str | None,
    fortran_order: bool,
) -> Operand:
    """A tensor if any operand is one, else an array."""
    if not any(isinstance(operand, Tensor) for operand in operands):
        return _einkern.empty(shape, dtype, fortran_order)
    return new_tensor(shape, dtype, backend, fortran_order)


def contract(
    operation: "Operation",
    arrays: Sequence[Operand],
    dtype: DType,
    options: Options,
    fortran_order: bool = False,
) -> Operand:
    """The result, in a new array or tensor."""
    if options.beta != 0:
        raise ValueError("beta scales what is in `out`, so it needs one")
    options = options._replace(backend=backend_of(arrays, options.backend))
    inputs = readable(arrays, options)
    shape = _einkern.result_shape(operation, inputs)
    result = new_result(arrays, shape, dtype, options.backend, fortran_order)
    _einkern.run(operation, inputs, native(result), options)
    return result


def cast_into(target: Operand, source: Operand) -> None:
    if isinstance(target, Tensor):
        target[...] = source
    else:
        np.copyto(target, source, casting="unsafe")


def contract_into(
    out: Operand, operation: "Operation", arrays: Sequence[Operand], dtype: DType, options: Options
) -> None:
    """Writes the result to `out`: through an array of `dtype`, where the library cannot."""
    options = options._replace(backend=backend_of([*arrays, out], options.backend))
    inputs = readable(arrays, options)
    if is_addressable(out) and stores_as_cast(dtype, out.dtype):
        _einkern.run(operation, inputs, native(out), options)
        return
    result = new_result([out], out.shape, dtype, options.backend, False)
    if options.beta != 0:
        cast_into(result, out)
    _einkern.run(operation, inputs, native(result), options)
    cast_into(out, result)
