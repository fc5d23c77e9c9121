"""Einsums that are analysed once, to be run many times or to be explained."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from . import _einkern
from ._casting import check_cast, compute_type
from ._compiled import Function
from ._contract import contract, contract_into
from ._explanation import Explanation, explanation_of
from ._operands import Layout, addressable, as_array, as_output, backend_of, scalar_or_array
from ._options import (
    Optimize,
    Options,
    Order,
    einsum_options,
    integers,
    is_fortran_order,
    split_arguments,
)
from ._tensor import Tensor, new_tensor
from ._types import supported

if TYPE_CHECKING:
    from ._einkern import Operation


class Plan(_einkern.Plan):
    """An einsum for operands of fixed shapes, made by `plan`. Call it: `p(a, b, out=None)`.

    Operands with other strides, or of types that cast safely, are taken too, at einsum's cost per
    call. Any number of threads may call a plan at once, and it can be pickled.
    """

    def __init__(
        self, operation: "Operation", inputs: tuple[Layout, ...], output: Layout, options: Options
    ) -> None:
        self._operation = operation
        self._inputs = inputs
        self._output = output
        self._options = options
        self._is_fortran = output != Layout.dense(output.dtype, output.shape)

    def explain(self) -> Explanation:
        """How it runs, and its cost."""
        return explanation_of(self._output.shape, self._output.dtype, self._explain())

    def __repr__(self) -> str:
        shapes = ", ".join(str(layout.shape) for layout in self._inputs)
        return f"<einkern.Plan {self._operation[1]!r} of {shapes} in {self._output.dtype}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Plan, (self._operation, self._inputs, self._output, self._options)

    def _run_on_tensors(self, handles: tuple[_einkern.Handle, ...], backend: str | None) -> Tensor:
        """A GPU's launch takes microseconds, so this does not check again what the plan knows."""
        options = self._options
        if options.backend is None:
            options = options._replace(backend=backend)
        dtype, shape, _ = self._output
        result = new_tensor(shape, dtype, options.backend, self._is_fortran)
        _einkern.run(self._operation, handles, result._handle, options)
        return result

    def _adapt(self, *operands: Any, out: Any = None) -> Any:
        """Serves the calls whose operands are not laid out as planned."""
        dtype = self._output.dtype
        if out is None and self._options.beta == 0 and all(type(x) is Tensor for x in operands):
            handles = tuple([tensor._elements for tensor in operands])
            if self._fits(handles):
                return self._run_on_tensors(handles, operands[0].backend)
        arrays = [as_array(operand) for operand in operands]
        shapes, planned = [a.shape for a in arrays], [layout.shape for layout in self._inputs]
        if shapes != planned:
            raise ValueError(f"the plan is for the shapes {planned}, not {shapes}")
        for index, (array, layout) in enumerate(zip(arrays, self._inputs, strict=True)):
            if array.dtype != layout.dtype:
                check_cast(f"operand {index}", array.dtype, dtype, "safe")
        if out is None:
            result = contract(self._operation, arrays, dtype, self._options, self._is_fortran)
            return scalar_or_array(result)
        output = as_output(out)
        check_cast("the result", dtype, output.dtype, "safe")
        contract_into(output, self._operation, arrays, dtype, self._options)
        return out


def layout_of(operand: Any, dtype: DTypeLike | None) -> Layout:
    """A tuple is the shape of a row-major array of `dtype`. Anything else is an example."""
    if isinstance(operand, tuple):
        return Layout.dense(supported(np.dtype(dtype)), integers(operand))
    array = addressable(as_array(operand, is_constant=True))
    return Layout(array.dtype, array.shape, array.strides)


def plan(
    *operands: Any,
    dtype: DTypeLike | None = None,
    order: Order = "K",
    optimize: Optimize = False,
    alpha: complex = 1,
    beta: complex = 0,
    backend: str | None = None,
) -> Plan:
    """Analyses an einsum once: `p = plan("ij,jk->ik", a, b)`, and then `p(a, b)`.

    The arguments are einsum's. Only an operand's type, shape and strides are used, and a tuple
    stands for a row-major array of that shape and of `dtype`, by default float64. The plan keeps
    the number of threads that is set now. Its result is never a view of an operand.
    """
    spec, examples = split_arguments(operands)
    inputs = tuple(layout_of(example, dtype) for example in examples)
    computed = compute_type([layout.dtype for layout in inputs], dtype, "same_kind")
    inputs_are_fortran = all(each == Layout.dense(each.dtype, each.shape, True) for each in inputs)
    shape = _einkern.result_shape(("einsum", spec), inputs)
    output = Layout.dense(computed, shape, is_fortran_order(order, lambda: inputs_are_fortran))
    options = einsum_options(
        len(inputs), computed, optimize, alpha, beta, backend_of(examples, backend)
    )
    return Plan(("einsum", spec), inputs, output, options)


def explain(*operands: Any, **options: Any) -> Explanation:
    """How an einsum would run: `print(explain("ij,jk,kl", (8, 900), (900, 70), (70, 4)))`.

    It takes the arguments of `plan`, and allocates no tensor. `explain(f, x, y)` of a compiled
    function is `f.explain(x, y)`.
    """
    if operands and isinstance(operands[0], Function):
        return operands[0].explain(*operands[1:], **options)
    return plan(*operands, **options).explain()
