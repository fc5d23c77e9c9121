"""Contractions of chunked Dask arrays, with einkern on each chunk. Needs ``einkern[dask]``."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import dask.array as da
import numpy as np
from numpy.typing import DTypeLike, NDArray

import einkern
from einkern import _einkern, _scaled
from einkern._casting import compute_type
from einkern._meaning import check_plain
from einkern._operands import Layout
from einkern._options import NO_LIMIT, Minimize, read_search
from einkern._orders import Optimize, find_order, with_order
from einkern._specs import naming_labels, spell_out, split_arguments, symbol

__all__ = ["einsum"]

_Casting = Literal["no", "equiv", "safe", "same_kind", "unsafe"]


@dataclass(frozen=True)
class _Term:
    labels: str  # a character for each axis
    array: da.Array


def einsum(
    *operands: Any,
    dtype: DTypeLike | None = None,
    casting: _Casting = "safe",
    optimize: Optimize = "greedy",
    split_every: int | None = None,
    effort: float | None = None,
    minimize: Minimize = "time",
    memory_limit: float | None = None,
    tasks: int = 256,
) -> da.Array:
    """Like ``dask.array.einsum``: a lazy Dask array, whose tasks call ``einkern.einsum``.

    Operands are contracted two at a time. In each step, every pair of chunks that meet gives a
    partial result, and Dask adds those up in a tree.

    With a memory limit, a network of three or more operands is sliced instead. One order is found
    here, and each task runs all of it on some of the slices, however the operands are chunked.

    Parameters
    ----------
    *operands
        Subscripts and arrays, or the interleaved form, as for ``numpy.einsum``. The arrays are
        Dask arrays with NumPy chunks of known sizes, or anything that ``dask.array.asarray``
        takes. They need not be chunked alike.
    dtype, casting
        As for ``einkern.einsum``.
    optimize, effort, minimize
        How to order the steps: as for ``einkern.einsum``, but with False for left to right.
    split_every
        How many partial results one task adds up; by default, Dask's choice.
    memory_limit
        The most bytes of intermediates in one task.
    tasks
        About how many tasks the slices are dealt out to, if there are enough of them.

    Raises
    ------
    ValueError, TypeError
        For wrong subscripts, shapes or types: at once, not when the result is computed.
    """
    spec, given = split_arguments(operands)
    for operand in given:
        check_plain(operand._meta if isinstance(operand, da.Array) else operand)
    arrays = [da.asarray(operand) for operand in given]
    if any(np.isnan(array.shape).any() for array in arrays):
        raise ValueError("an operand's chunk sizes are unknown: call its compute_chunk_sizes()")

    layouts = tuple(Layout.of_shape(array.dtype, array.shape) for array in arrays)
    with naming_labels(spec):
        _einkern.result_shape(("einsum", spec), layouts)
    result_type = compute_type([array.dtype for array in arrays], dtype, casting)
    # Partial results in a 16-bit float would each be rounded to a few digits.
    narrow = result_type.name in ("float16", "bfloat16")
    sum_type = np.dtype(np.float32) if narrow else result_type

    network = spell_out(spec, [array.shape for array in arrays])
    names = {label: symbol(number) for number, label in enumerate(network.extents)}
    terms = [
        _without_broadcast_axes(array, [names[x] for x in term], [network.extents[x] for x in term])
        for term, array in zip(network.inputs, arrays, strict=True)
    ]
    output = "".join(names[label] for label in network.output)
    search = read_search(effort, minimize, memory_limit)._replace(
        accumulator=sum_type, backend="cpu"
    )
    if len(terms) <= 2:
        return _contract(
            list(map(_with_square_chunks, terms)), output, sum_type, split_every
        ).astype(result_type)

    if optimize is False:
        optimize = [(0, 1), *((0, last) for last in range(len(terms) - 2, 0, -1))]
    options = with_order(search, optimize, spec, layouts, sum_type)
    order = find_order(
        spec, layouts, sum_type, options._replace(memory_limit=options.memory_limit or NO_LIMIT)
    )
    if not options.memory_limit and not order._sliced:
        return _in_pairs(terms, output, order.path[1:], sum_type, split_every).astype(result_type)
    widths = {names[label]: width for label, width in order._sliced}
    renamed = replace(order, _sliced=tuple((ord(label), width) for label, width in widths.items()))
    keywords = {"optimize": renamed, "memory_limit": options.memory_limit or None}
    return _contract(
        _in_slices(terms, widths, tasks), output, sum_type, split_every, **keywords
    ).astype(result_type)


def _without_broadcast_axes(array: da.Array, labels: list[str], extents: list[int]) -> _Term:
    """Drops each axis of extent 1 that is longer in another operand."""
    is_kept = [own == extent for own, extent in zip(array.shape, extents, strict=True)]
    if not all(is_kept):
        array = array[tuple(slice(None) if keeps else 0 for keeps in is_kept)]
    return _Term("".join(itertools.compress(labels, is_kept)), array)


def _in_pairs(
    terms: list[_Term],
    output: str,
    path: list[tuple[int, ...]],
    dtype: np.dtype[Any],
    split_every: int | None,
) -> da.Array:
    """Each step takes the terms at some positions, and appends its result to the rest.

    The order is ours, so chunks of floats carry an exponent until the end. Those cannot be cut, so
    all operands are first chunked alike.
    """
    terms = [_with_square_chunks(term) for term in terms]
    is_scaled = dtype.kind in "fc"
    if is_scaled:
        _, arrays = da.unify_chunks(*(part for term in terms for part in (term.array, term.labels)))
        terms = [_Term(term.labels, array) for term, array in zip(terms, arrays, strict=True)]
    step = _contract_scaled if is_scaled else _contract
    for positions in path:
        taken = [terms.pop(position) for position in sorted(positions, reverse=True)][::-1]
        needed = output + "".join(term.labels for term in terms)
        kept = "".join(label for label in _labels_of(taken) if label in needed) if terms else output
        terms.append(_Term(kept, step(taken, kept, dtype, split_every)))
    result = terms[0].array
    return result.map_blocks(_scaled.unscale, meta=result._meta) if is_scaled else result


def _in_slices(terms: list[_Term], widths: dict[str, int], tasks: int) -> list[_Term]:
    """Chunks the first sliced labels by whole slices, until there are enough tasks."""
    extents = {x: n for term in terms for x, n in zip(term.labels, term.array.shape, strict=True)}
    chunks: dict[str, int] = {}
    for label, width in widths.items():
        ranges = math.ceil(extents[label] / width)
        chunks[label] = width * math.ceil(ranges / min(ranges, max(tasks, 1)))
        tasks = math.ceil(tasks / math.ceil(extents[label] / chunks[label]))
    return [_Term(t.labels, t.array.rechunk([chunks.get(x, -1) for x in t.labels])) for t in terms]


def _with_square_chunks(term: _Term) -> _Term:
    """Cuts the axes of a diagonal alike, so that it runs through whole chunks' diagonals."""
    chunks = tuple(term.array.chunks[term.labels.index(label)] for label in term.labels)
    return _Term(term.labels, term.array.rechunk(chunks))


def _labels_of(terms: list[_Term]) -> list[str]:
    return list(dict.fromkeys("".join(term.labels for term in terms)))


def _partial_results(
    terms: list[_Term], output: str, dtype: np.dtype[Any], task: Callable[..., Any]
) -> tuple[da.Array, tuple[int, ...]]:
    """They lie along an extra axis for each summed label of several chunks. Gives those too."""
    chunked = {x for t in terms for x, n in zip(t.labels, t.array.numblocks, strict=True) if n > 1}
    summed = "".join(
        label for label in _labels_of(terms) if label in chunked and label not in output
    )
    spec = ",".join(term.labels for term in terms) + "->" + output
    partials = da.blockwise(
        partial(task, spec, dtype, len(summed)),
        output + summed,
        *(part for term in terms for part in (term.array, term.labels)),
        concatenate=False,
        adjust_chunks=dict.fromkeys(summed, 1),
        meta=np.empty((0,) * len(output + summed), dtype),
        token="einkern-einsum",
    )
    return partials, tuple(range(len(output), partials.ndim))


def _contract(
    terms: list[_Term], output: str, dtype: np.dtype[Any], split_every: int | None, **keywords: Any
) -> da.Array:
    partials, axes = _partial_results(terms, output, dtype, partial(_contract_chunks, **keywords))
    return partials.sum(axis=axes, dtype=dtype, split_every=split_every) if axes else partials


def _contract_scaled(
    terms: list[_Term], output: str, dtype: np.dtype[Any], split_every: int | None
) -> da.Array:
    """Its chunks are Scaled, and never have the extra axes."""
    partials, axes = _partial_results(terms, output, dtype, _contract_scaled_chunks)
    if not axes:
        return partials
    add, meta = _scaled.add_up, np.empty((0,) * len(output), dtype)
    return da.reduction(
        partials, add, add, axes, dtype=dtype, split_every=split_every, concatenate=False, meta=meta
    )


def _contract_scaled_chunks(
    spec: str, dtype: np.dtype[Any], _: int, *chunks: Any
) -> _scaled.Scaled:
    return _scaled.contract(spec, dtype, list(map(_only, chunks)))


def _only(chunks: Any) -> Any:
    """Dask puts a chunk in a list for each axis that it has whole, and that the result lacks."""
    return _only(*chunks) if isinstance(chunks, list) else chunks


def _contract_chunks(
    spec: str, dtype: np.dtype[Any], extra_axes: int, *chunks: Any, **keywords: Any
) -> NDArray[Any]:
    # The caller's rule for casting has been applied.
    result = np.asarray(
        einkern.einsum(spec, *map(_only, chunks), dtype=dtype, casting="unsafe", **keywords)
    )
    return result.reshape(result.shape + (1,) * extra_axes)
