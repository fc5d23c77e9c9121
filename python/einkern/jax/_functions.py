"""JAX's products: their arguments, and their rules for types."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .. import _einkern
from .._closed import (
    dot_equation,
    equation_of,
    last_with_first,
    matmul_equation,
    pair_axes,
    read_memory_limit,
    result_shape,
    spell_equation,
)
from .._specs import ELLIPSIS, split_arguments, symbol
from .._types import kind_rank
from ._primitive import Request, UnsupportedError, bind


def as_arrays(operands: Sequence[Any]) -> list[jax.Array]:
    for number, operand in enumerate(operands):
        if isinstance(operand, list | tuple | np.ma.MaskedArray):
            raise TypeError(f"operand {number} must be a plain array, not {type(operand).__name__}")
    return [x if isinstance(x, jax.Array) else jnp.asarray(x) for x in operands]


def check_supported(dtypes: Sequence[Any], precision: Any, out_sharding: Any) -> None:
    """Each of JAX's levels of precision allows a shortcut at most, and einkern takes none."""
    if isinstance(precision, jax.lax.DotAlgorithm | jax.lax.DotAlgorithmPreset) or (
        isinstance(precision, str) and precision in jax.lax.DotAlgorithmPreset.__members__
    ):
        raise UnsupportedError(f"einkern has no dot algorithm, but the precision is {precision}")
    if out_sharding is not None:
        raise UnsupportedError("einkern takes no out_sharding: call it within jax.shard_map")
    for dtype in dtypes:
        if not _einkern.is_supported(dtype):
            raise UnsupportedError(f"einkern has no type {dtype}")


def contract(
    equation: str,
    arrays: Sequence[jax.Array],
    precision: Any,
    preferred_element_type: Any,
    out_sharding: Any,
    memory_limit: int = 0,
) -> jax.Array:
    """The engine converts an operand as it reads it. But JAX converts one of another kind than the
    result, whose gradient has to pass back through that, and a weak one that is to be narrowed."""
    is_promoted = preferred_element_type is None
    if is_promoted:
        dtype, is_weak = jax.dtypes.result_type(*arrays, return_weak_type_flag=True)
    else:
        dtype, is_weak = jax.dtypes.canonicalize_dtype(preferred_element_type), False
    check_supported([dtype, *(array.dtype for array in arrays)], precision, out_sharding)
    if any(kind_rank(array.dtype) > kind_rank(dtype) for array in arrays):
        return contract(equation, arrays, precision, None, None, memory_limit).astype(dtype)
    given = [
        x.astype(dtype)
        if kind_rank(x.dtype) < kind_rank(dtype)
        or (is_promoted and x.dtype.itemsize > dtype.itemsize)
        else x
        for x in arrays
    ]
    shape = result_shape(equation, tuple(array.shape for array in arrays))
    return bind(Request(equation, (len(arrays),), memory_limit, shape, dtype, is_weak), given)[0]


def text_of(terms: Sequence[Sequence[int]], count: int) -> str:
    """The interleaved form as text, whose labels sort as its numbers do."""
    numbers = sorted({label for term in terms for label in term} - {ELLIPSIS})
    labels = {number: symbol(place) for place, number in enumerate(numbers)} | {ELLIPSIS: "..."}
    texts = ["".join(labels[label] for label in term) for term in terms]
    return equation_of(texts) if len(terms) > count else ",".join(texts)


def einsum(
    subscripts: Any,
    /,
    *operands: Any,
    out: None = None,
    optimize: Any = "auto",
    precision: Any = None,
    preferred_element_type: Any = None,
    _dot_general: Any = None,
    out_sharding: Any = None,
    memory_limit: float | None = None,
) -> jax.Array:
    """jax.numpy.einsum, with subscripts or in the interleaved form.

    einkern orders the steps of three or more operands itself, whatever `optimize` is, and keeps
    none of their intermediates for the backward pass. `memory_limit` bounds those in bytes, in both
    passes.
    """
    if out is not None:
        raise NotImplementedError("einsum takes no `out`, since JAX's arrays cannot be changed")
    if _dot_general is not None and getattr(_dot_general, "__wrapped__", _dot_general) not in DOTS:
        raise UnsupportedError("einkern's einsum cannot call another dot_general")
    spec, inputs = split_arguments((subscripts, *operands))
    arrays = as_arrays(inputs)
    text = spec if isinstance(spec, str) else text_of(spec, len(arrays))
    equation = spell_equation(text, tuple(array.ndim for array in arrays))
    limit = read_memory_limit(memory_limit)
    return contract(equation, arrays, precision, preferred_element_type, out_sharding, limit)


def check_extents(a: jax.Array, b: jax.Array, pairs: Sequence[tuple[int, int]]) -> None:
    """An extent of 1 does not broadcast along these axes, and JAX's error is a TypeError."""
    for left, right in pairs:
        if a.shape[left] != b.shape[right]:
            raise TypeError(f"axis {left} of {a.shape} does not fit axis {right} of {b.shape}")


def matmul(
    a: Any,
    b: Any,
    *,
    precision: Any = None,
    preferred_element_type: Any = None,
    out_sharding: Any = None,
) -> jax.Array:
    """jax.numpy.matmul."""
    a, b = arrays = as_arrays((a, b))
    if a.ndim and b.ndim:
        check_extents(a, b, [(-1, -min(b.ndim, 2))])
    equation = matmul_equation(a.shape, b.shape)
    return contract(equation, arrays, precision, preferred_element_type, out_sharding)


def strict_dot_equation(
    a: jax.Array, b: jax.Array, summed: tuple[Any, ...], batch: tuple[Any, ...]
) -> str:
    equation = dot_equation((a.ndim, b.ndim), summed, batch)
    check_extents(a, b, summed + batch)
    return equation


def tensordot(
    a: Any,
    b: Any,
    axes: Any = 2,
    *,
    precision: Any = None,
    preferred_element_type: Any = None,
    out_sharding: Any = None,
) -> jax.Array:
    """jax.numpy.tensordot."""
    a, b = arrays = as_arrays((a, b))
    if isinstance(axes, list | tuple):
        summed = pair_axes(*(side if isinstance(side, Sequence) else [side] for side in axes))
    else:
        summed = last_with_first(int(axes))
    equation = strict_dot_equation(a, b, summed, ())
    return contract(equation, arrays, precision, preferred_element_type, out_sharding)


def dot_general(
    lhs: Any,
    rhs: Any,
    dimension_numbers: Any,
    precision: Any = None,
    preferred_element_type: Any = None,
    *,
    out_sharding: Any = None,
) -> jax.Array:
    """jax.lax.dot_general."""
    lhs, rhs = arrays = as_arrays((lhs, rhs))
    summed, batch = (pair_axes(*axes) for axes in dimension_numbers)
    equation = strict_dot_equation(lhs, rhs, summed, batch)
    if preferred_element_type is None and lhs.dtype != rhs.dtype:  # it has rules of its own
        theirs = functools.partial(DOTS[0], dimension_numbers=dimension_numbers)
        preferred_element_type = jax.eval_shape(theirs, lhs, rhs).dtype
    return contract(equation, arrays, precision, preferred_element_type, out_sharding)


DOTS = (jax.lax.dot_general, dot_general)
