"""Contractions of chunked Dask arrays, with einkern on each chunk. Needs ``einkern[dask]``."""

import string
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import dask.array as da
import numpy as np
from numpy.typing import DTypeLike, NDArray

import einkern
from einkern._meaning import check_plain

__all__ = ["einsum"]

_Casting = Literal["no", "equiv", "safe", "same_kind", "unsafe"]


@dataclass(frozen=True)
class _Term:
    labels: str  # a letter for each axis
    array: da.Array


def einsum(
    *operands: Any,
    dtype: DTypeLike | None = None,
    casting: _Casting = "safe",
    optimize: bool | str | Sequence[Any] = "greedy",
    split_every: int | None = None,
) -> da.Array:
    """Like ``dask.array.einsum``: a lazy Dask array, whose tasks call ``einkern.einsum``.

    Operands are contracted two at a time. In each step, every pair of chunks that meet gives a
    partial result, and Dask adds those up in a tree.

    Parameters
    ----------
    *operands
        Subscripts and arrays, or the interleaved form, as for ``numpy.einsum``. The arrays are
        Dask arrays with NumPy chunks of known sizes, or anything that ``dask.array.asarray``
        takes. They need not be chunked alike.
    dtype, casting
        As for ``einkern.einsum``.
    optimize
        How to order the steps: as for ``numpy.einsum_path``, with False for left to right.
    split_every
        How many partial results one task adds up; by default, Dask's choice.

    Raises
    ------
    ValueError, TypeError
        For wrong subscripts, shapes or types: at once, not when the result is computed.
    """
    subscripts, given = _split_arguments(operands)
    for operand in given:
        check_plain(operand._meta if isinstance(operand, da.Array) else operand)
    arrays = [da.asarray(operand) for operand in given]
    if any(np.isnan(array.shape).any() for array in arrays):
        raise ValueError("an operand's chunk sizes are unknown: call its compute_chunk_sizes()")

    # One element of each operand shows the result's type, and whatever is wrong but the extents.
    samples = [np.zeros((1,) * array.ndim, array.dtype) for array in arrays]
    result_type = einkern.einsum(subscripts, *samples, dtype=dtype, casting=casting).dtype
    # Partial results in a 16-bit float would each be rounded to a few digits.
    narrow = result_type.name in ("float16", "bfloat16")
    sum_type = np.dtype(np.float32) if narrow else result_type

    inputs, output = _explicit_labels(subscripts, [array.ndim for array in arrays])
    terms = _without_broadcast_axes([_Term(*pair) for pair in zip(inputs, arrays, strict=True)])
    terms = [_with_square_chunks(term) for term in terms]
    for positions in _steps(terms, output, optimize):
        taken = [terms.pop(position) for position in sorted(positions, reverse=True)][::-1]
        needed = output + "".join(term.labels for term in terms)
        kept = "".join(label for label in _labels_of(taken) if label in needed) if terms else output
        terms.append(_Term(kept, _contract(taken, kept, sum_type, split_every)))
    return terms[0].array.astype(result_type)


def _split_arguments(arguments: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    """The subscripts and the operands, from either form of call."""
    if len(arguments) < 2:
        raise ValueError("einsum needs subscripts and at least one operand")
    if isinstance(arguments[0], str):
        return arguments[0].replace(" ", ""), arguments[1:]
    letters = string.ascii_uppercase + string.ascii_lowercase

    def spell(labels: Sequence[Any]) -> str:
        if any(label is not ... and not 0 <= label < len(letters) for label in labels):
            raise ValueError(f"a label in {labels} is not from 0 to {len(letters) - 1}")
        return "".join("..." if label is ... else letters[label] for label in labels)

    output = f"->{spell(arguments[-1])}" if len(arguments) % 2 else ""
    return ",".join(map(spell, arguments[1::2])) + output, arguments[:-1:2]


def _explicit_labels(subscripts: str, ranks: list[int]) -> tuple[list[str], str]:
    """The inputs' and the output's labels in valid subscripts, with letters for the ellipsis."""
    left, arrow, output = subscripts.partition("->")
    inputs = left.split(",")
    if not arrow:
        once = (label for label in left if label.isalpha() and left.count(label) == 1)
        output = "..." + "".join(sorted(once))
    widths = [rank - len(term.replace("...", "")) for term, rank in zip(inputs, ranks, strict=True)]
    spare = "".join(letter for letter in string.ascii_letters if letter not in left)[: max(widths)]
    if len(spare) < max(widths):
        raise ValueError(f"the labels and the ellipsis are over {len(string.ascii_letters)} axes")
    spelled = [
        t.replace("...", spare[len(spare) - w :]) for t, w in zip(inputs, widths, strict=True)
    ]
    return spelled, output.replace("...", spare)


def _without_broadcast_axes(terms: list[_Term]) -> list[_Term]:
    """Checks the extents, and drops each axis of extent 1 that is longer in another operand."""
    extents: dict[str, int] = {}
    for term in terms:
        for label, extent in zip(term.labels, term.array.shape, strict=True):
            known = extents.get(label, 1)
            first = term.array.shape[term.labels.index(label)]  # a diagonal is never broadcast
            if extent != first or (extent != known and 1 not in (extent, known)):
                other = first if extent != first else known
                raise ValueError(f"label '{label}' has the extents {other} and {extent}")
            extents[label] = extent if known == 1 else known

    def squeezed(term: _Term) -> _Term:
        axes = list(zip(term.labels, term.array.shape, strict=True))
        index = tuple(slice(None) if extent == extents[label] else 0 for label, extent in axes)
        labels = "".join(label for label, extent in axes if extent == extents[label])
        return term if labels == term.labels else _Term(labels, term.array[index])

    return [squeezed(term) for term in terms]


def _with_square_chunks(term: _Term) -> _Term:
    """Cuts the axes of a diagonal alike, so that it runs through whole chunks' diagonals."""
    chunks = tuple(term.array.chunks[term.labels.index(label)] for label in term.labels)
    return _Term(term.labels, term.array.rechunk(chunks))


def _steps(terms: list[_Term], output: str, optimize: Any) -> list[tuple[int, ...]]:
    """Each step takes the terms at some positions, and appends its result to the rest."""
    if len(terms) <= 2:
        return [tuple(range(len(terms)))]
    if optimize is False:
        return [(0, 1), *((0, last) for last in range(len(terms) - 2, 0, -1))]
    if optimize is True or isinstance(optimize, str):
        # With its default limit on memory, NumPy would leave many operands to one step.
        optimize = ("greedy" if optimize is True else optimize, np.iinfo(np.int64).max)
    spec = ",".join(term.labels for term in terms) + "->" + output
    shapes_only = [np.broadcast_to(False, term.array.shape) for term in terms]
    return list(np.einsum_path(spec, *shapes_only, optimize=optimize)[0][1:])


def _labels_of(terms: list[_Term]) -> list[str]:
    return list(dict.fromkeys("".join(term.labels for term in terms)))


def _contract(
    terms: list[_Term], output: str, dtype: np.dtype[Any], split_every: int | None
) -> da.Array:
    """The partial results lie along an extra axis for each summed label, one to a chunk."""
    summed = "".join(label for label in _labels_of(terms) if label not in output)
    spec = ",".join(term.labels for term in terms) + "->" + output
    partials = da.blockwise(
        partial(_contract_chunks, spec, dtype, len(summed)),
        output + summed,
        *(part for term in terms for part in (term.array, term.labels)),
        adjust_chunks=dict.fromkeys(summed, 1),
        meta=np.empty((0,) * len(output + summed), dtype),
        token="einkern-einsum",
    )
    extra_axes = tuple(range(len(output), partials.ndim))
    if all(partials.numblocks[axis] == 1 for axis in extra_axes):  # a sum would copy each chunk
        return partials[(..., *(0 for _ in extra_axes))] if extra_axes else partials
    return partials.sum(axis=extra_axes, dtype=dtype, split_every=split_every)


def _contract_chunks(
    spec: str, dtype: np.dtype[Any], extra_axes: int, *chunks: Any
) -> NDArray[Any]:
    # The caller's rule for casting was applied to the samples.
    result = np.asarray(einkern.einsum(spec, *chunks, dtype=dtype, casting="unsafe"))
    return result.reshape(result.shape + (1,) * extra_axes)
