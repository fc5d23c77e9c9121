"""Hypothesis's strategies for operands and specs, and the comparison with NumPy."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from hypothesis import strategies as st

DTYPES = [np.dtype(code) for code in "dfeDFlihbLIHB?"]

dtypes = st.sampled_from(DTYPES)
castings = st.sampled_from(["no", "equiv", "safe", "same_kind", "unsafe"])
extents = st.sampled_from([2, 3, 5, 3, 2, 1, 7, 0])


def random_array(shape, dtype="f8", seed=0) -> np.ndarray:
    """Integers cover their type's range, so that their sums wrap."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.4)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    real, imaginary = rng.uniform(-1, 1, (2, *shape))
    return np.asarray(real + 1j * imaginary if dtype.kind == "c" else real).astype(dtype)


def copied_into(target: np.ndarray, array: np.ndarray) -> np.ndarray:
    target[...] = array
    return target


def backwards(array):
    steps = (slice(None, None, -1),) * array.ndim
    return copied_into(np.empty(array.shape, array.dtype)[(*steps, ...)], array)


def spaced(array):
    return copied_into(np.empty((*array.shape, 3), array.dtype)[..., 1], array)


def swapped(array):
    return array.astype(array.dtype.newbyteorder())


def misaligned(array):
    memory = np.empty(array.nbytes + 1, np.uint8)[1:]
    return copied_into(memory.view(array.dtype).reshape(array.shape), array)


def in_records(array):
    """Aligned, but a complex field's stride is no whole number of elements."""
    record = np.dtype([("value", array.dtype), ("other", array.real.dtype)])
    return copied_into(np.empty(array.shape, record)["value"], array)


def by_columns(array):
    return array.copy("F")


def broadcast(array):
    return np.broadcast_to(array[:1], array.shape) if array.ndim else array


WRITEABLE_VIEWS = [np.asarray, by_columns, backwards, spaced, swapped, misaligned, in_records]
VIEWS = [*WRITEABLE_VIEWS, broadcast]


@st.composite
def arrays(draw, shape, dtype=dtypes, views=VIEWS):
    view = draw(st.sampled_from(views))
    return view(random_array(tuple(shape), draw(dtype), draw(st.integers(0, 999))))


@st.composite
def operands_of(draw, shapes, dtype=dtypes):
    """Half the time they have one type, which is the common case and another path."""
    if draw(st.booleans()):
        dtype = st.just(draw(dtype))
    return [draw(arrays(shape, dtype)) for shape in shapes]


@st.composite
def specs(draw, most_operands=4):
    """A valid spec, with diagonals, ellipses and broadcasts, and its operands' shapes."""
    sizes = {label: draw(extents) for label in "abcYZ"}
    stack = draw(st.lists(extents, max_size=2))
    terms, shapes = [], []
    for _ in range(draw(st.integers(1, most_operands))):
        labels = draw(st.lists(st.sampled_from(list(sizes)), max_size=3))
        squeezed = draw(st.sampled_from([None, None, None, *labels[:1]]))
        shape = [1 if label == squeezed else sizes[label] for label in labels]
        if stack and draw(st.booleans()):
            place = draw(st.integers(0, len(labels)))
            shape[place:place] = stack[draw(st.integers(0, len(stack))) :]
            labels.insert(place, "...")
        terms.append(labels)
        shapes.append(tuple(shape))
    spec = ",".join(map("".join, terms))
    if draw(st.booleans()):
        used = draw(st.permutations(sorted({label for term in terms for label in term})))
        spec += "->" + "".join(label for label in used if label == "..." or draw(st.booleans()))
    return spec, shapes


@st.composite
def einsums(draw, most_operands=4, dtype=dtypes):
    spec, shapes = draw(specs(most_operands))
    return spec, draw(operands_of(shapes, dtype))


def precise(array) -> np.ndarray:
    return np.asarray(array).astype(np.result_type(np.asarray(array), np.float64))


def assert_matches(actual, expected, function: Callable[..., Any], operands, coarsest=None):
    """`actual` has the type of NumPy's `expected`, and its values if those are exact.

    Floats are held to function(*operands) in double precision, within a few roundings, in the
    coarsest type on the way, of the sum of the terms' magnitudes.
    """
    assert type(actual) is type(expected) or actual.dtype.kind in "iu"  # long is not long long
    assert isinstance(actual, np.ndarray) == isinstance(expected, np.ndarray)
    assert (actual.shape, actual.dtype.str[1:]) == (expected.shape, expected.dtype.str[1:])
    if expected.dtype.kind in "biu":
        np.testing.assert_array_equal(actual, expected)
        return
    limits = max(np.finfo(expected.dtype), np.finfo(coarsest or "f8"), key=lambda each: each.eps)
    exact = function(*map(precise, operands))
    scale = function(*(abs(precise(operand)) for operand in operands))
    within_range = scale < float(limits.max) / 2
    error = abs(np.where(within_range, precise(actual), exact) - exact)
    assert np.all(error <= 16 * float(limits.eps) * scale + float(limits.tiny))


def outcome(function: Callable[..., Any], *args, **kwargs):
    """The function's result, or the built-in class of what it raised."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", np.exceptions.ComplexWarning)
        try:
            return function(*args, **kwargs)
        except (TypeError, IndexError, ValueError, KeyError) as error:
            kinds = (TypeError, IndexError, ValueError, KeyError)
            return next(kind for kind in kinds if isinstance(error, kind))


def failed_alike(actual, expected) -> bool:
    """Whether two outcomes are failures. If either is, they must be the same."""
    failed = isinstance(actual, type) or isinstance(expected, type)
    assert not failed or actual is expected
    return failed
