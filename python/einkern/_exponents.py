"""Results beyond the range of their type, as a mantissa and an exponent of 10."""

import decimal
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _einkern
from ._casting import check_cast
from ._contract import contract, contract_into, new_result, readable
from ._operands import Operand, as_output, backend_of, scalar_or_array
from ._options import Options
from ._specs import Spec, with_scalars
from ._tensor import native
from ._types import DType

LEAST_INPUTS = 3  # of a network


def in_base_10(exponent: int) -> tuple[float, int]:
    """2**exponent as a factor, from 0.3 to 3.2, and a power of 10. Floats would lose digits."""
    with decimal.localcontext(decimal.Context(prec=40)):
        power = exponent * decimal.Decimal(2).log10()
        return float(10 ** (power - round(power))), round(power)


def contract_stripped(
    spec: Spec,
    arrays: Sequence[Operand],
    dtype: DType,
    options: Options,
    out: Any,
    fortran_order: bool,
) -> tuple[Any, float]:
    """The mantissa has the type that is computed in, or float64 in place of integers."""
    if options.beta != 0:
        raise ValueError("beta must be 0 with strip_exponent")
    dtype = np.dtype(np.float64) if dtype.kind in "biu" else dtype
    wide = np.dtype(np.float32) if dtype.itemsize < 4 else dtype
    output = None if out is None else as_output(out)
    if output is not None:
        check_cast("the mantissa", dtype, output.dtype, "same_kind")
    options = options._replace(
        accumulator=wide, backend=backend_of([*arrays, output], options.backend)
    )
    inputs = readable(arrays, options)
    shape = _einkern.result_shape(("einsum", spec), inputs)
    if (more := LEAST_INPUTS - len(inputs)) > 0:
        spec, inputs = with_scalars(spec, len(inputs), more), (*inputs, *[np.ones((), wide)] * more)
        options = options._replace(path=(), sliced=())
    result = new_result(arrays, shape, wide, options.backend, fortran_order)
    factor, exponent = in_base_10(_einkern.run(("einsum", spec), inputs, native(result), options))
    scaling = Options(wide, factor, backend=options.backend)
    if output is None:
        mantissa = contract(("einsum", "..."), [result], dtype, scaling, fortran_order)
        return scalar_or_array(mantissa), float(exponent)
    contract_into(output, ("einsum", "..."), [result], dtype, scaling)
    return out, float(exponent)
