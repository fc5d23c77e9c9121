"""Expressions that are built once and run many times: placeholders, packed weights, functions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .. import _einkern
from .._explanation import Explanation, explanation_of
from .._operands import Layout, addressable, as_array, backend_of
from .._options import integers
from .._tensor import Tensor, native
from .._types import supported
from .expr import Cost, Expr, Home, deliver, lazy
from .extents import ExtentLike, codes_of


def placeholder(shape: ExtentLike | Sequence[ExtentLike], dtype: DTypeLike) -> Expr:
    """An input of a function. An extent that is a str, such as "batch", may vary between calls."""
    return Expr(_einkern.placeholder(codes_of(shape), supported(np.dtype(dtype))), Home())


def pack(
    weights: Any,
    summed_axis: int = 0,
    *,
    partner: DTypeLike | None = None,
    backend: str | None = None,
) -> Expr:
    """A copy of a matrix, laid out once for a back end's kernels, as an expression of its shape.

    Args:
        summed_axis: The axis that its products sum over: 0 for `x @ w`, and 1 for `x @ w.T`.
        partner: The type of what it is multiplied with, by default its own. Any other use of it is
            right too, but slower.
    """
    matrix = addressable(as_array(weights, is_constant=True))
    other = None if partner is None else supported(np.dtype(partner))
    backend = backend_of([matrix], backend)
    return Expr(_einkern.pack(native(matrix), summed_axis, other, backend), Home(backend))


class Function:
    """A compiled expression: see `compile`. Any number of threads may call it at once."""

    __slots__ = ("__weakref__", "_compiled", "_dtype", "_home", "_inputs", "_is_fortran")

    def __init__(self, result: Expr, inputs: Sequence[Expr], home: Home, reorder: bool) -> None:
        self._inputs = tuple(map(lazy, inputs))
        nodes = tuple(each._node for each in self._inputs)
        self._compiled = _einkern.Function(result._node, nodes, (home.backend, reorder))
        self._dtype, self._home, self._is_fortran = result.dtype, home, result._is_fortran

    def __call__(self, *inputs: Any, out: Any = None) -> Any:
        """Takes an array or a tensor for each placeholder, of its type. The result is `eval`'s."""
        operands = [addressable(as_array(each)) for each in inputs]
        natives = tuple(map(native, operands))
        has_tensor = self._home.has_tensor or any(isinstance(each, Tensor) for each in operands)
        return deliver(
            lambda output: self._compiled.run(natives, output),
            self._compiled.result_shape(natives),
            self._dtype,
            Home(self._home.backend, has_tensor, self._home.upkeep),
            out,
            self._is_fortran,
        )

    def cost(self, *inputs: Any) -> Cost:
        """What a call with these inputs would do. It computes nothing."""
        return Cost(*self._compiled.info(tuple(native(addressable(as_array(x))) for x in inputs)))

    def explain(self, *inputs: Any) -> Explanation:
        """The same step by step. A tuple stands for a row-major array of that shape. With no
        inputs it takes the placeholders' shapes, unless an extent of theirs is named."""
        if not inputs:
            inputs = tuple(each.shape for each in self._inputs)
            if not all(isinstance(extent, int) for shape in inputs for extent in shape):
                raise ValueError("the function has named extents: give its inputs or their shapes")
        if len(inputs) != len(self._inputs):
            raise TypeError(f"the function takes {len(self._inputs)} inputs, not {len(inputs)}")
        natives = tuple(
            Layout.dense(expected.dtype, integers(given))
            if isinstance(given, tuple)
            else native(addressable(as_array(given)))
            for given, expected in zip(inputs, self._inputs, strict=True)
        )
        shape = self._compiled.result_shape(natives)
        return explanation_of(shape, self._dtype, self._compiled.explain(natives))


def compile(
    result: Expr, *placeholders: Expr, backend: str | None = None, reorder: bool = True
) -> Function:
    """A function from the placeholders, in this order, to `result`. The keywords are `eval`'s.

    It keeps its choices and its memory for each range of the named extents that it has met.
    """
    result = lazy(result)
    own_backend, has_tensor, upkeep = result._home
    home = Home(backend or own_backend, has_tensor, upkeep and upkeep.flattened())
    return Function(result, placeholders, home, reorder)
