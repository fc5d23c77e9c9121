"""matmul, tensordot, transpose and dot_general against NumPy, and what all the functions share."""

import inspect
import pickle

import einkern
import numpy as np
import opt_einsum
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    WRITEABLE_VIEWS,
    arrays,
    assert_matches,
    castings,
    dtypes,
    extents,
    failed_alike,
    operands_of,
    outcome,
    random_array,
)

A, B = random_array((3, 5), seed=1), random_array((5, 7), seed=2)
MATRIX_PRODUCT = (([1], [0]), ([], []))
any_shape = st.lists(st.sampled_from([3, 3, 1, 2]), max_size=3)


@st.composite
def matmuls(draw):
    m, n, k = draw(extents), draw(extents), draw(extents)
    stack = draw(st.lists(extents, max_size=2))
    left = draw(st.sampled_from([[m, k], [k], [*stack, m, k], [*stack[1:], m, k]]))
    right = draw(st.sampled_from([[k, n], [k], [*stack, k, n], [1, k, n]]))
    return draw(operands_of([left, right]))


@given(matmuls() | operands_of([[3], []]) | st.tuples(any_shape, any_shape).flatmap(operands_of))
def test_matmul_is_numpys(operands):
    actual, expected = (outcome(m.matmul, *operands) for m in (einkern, np))
    if not failed_alike(actual, expected):
        assert_matches(actual, expected, np.matmul, operands)


@given(matmuls(), castings, st.data())
def test_matmul_casts_its_result_to_out(operands, casting, data):
    result = np.asarray(outcome(np.matmul, *operands))
    out = data.draw(arrays(result.shape, st.just(result.dtype) | dtypes, WRITEABLE_VIEWS))
    expected = outcome(np.matmul, *operands, np.zeros_like(out), casting=casting)
    actual = outcome(einkern.matmul, *operands, out, casting=casting)
    if failed_alike(actual, expected):
        return
    assert actual is out
    if result.dtype.kind in "biu":
        np.testing.assert_array_equal(actual, expected)
    elif np.can_cast(result.dtype, out.dtype, "same_kind"):
        assert_matches(actual, expected, np.matmul, operands, coarsest=result.dtype)


def test_matmul_takes_dtype_and_order():
    result = einkern.matmul(A, B, dtype="f4", order="F")
    assert result.flags.f_contiguous
    assert_matches(result, np.matmul(A, B, dtype="f4"), np.matmul, [A, B])


@pytest.mark.parametrize("left", [A.shape, (1, 3, 5), (4, 3, 5), (5,), (1, 5)])
@pytest.mark.parametrize("right", [B.shape, (5,)])
@pytest.mark.parametrize("out", [(3, 7), (4, 3, 7), (2, 4, 3), (4, 7), (4,), (7, 3)])
def test_matmul_broadcasts_stacks_to_out(left, right, out):
    operands = random_array(left), random_array(right)
    actual, expected = (outcome(m.matmul, *operands, out=(np.empty(out),)) for m in (einkern, np))
    if isinstance(expected, np.ndarray) and expected.ndim < np.matmul(*operands).ndim:
        expected = ValueError  # NumPy lets `out` drop leading extents of 1
    if not failed_alike(actual, expected):
        np.testing.assert_allclose(actual, expected)


@st.composite
def dots(draw, most_batch_axes):
    """Two operands, their dimension numbers, and the einsum that those mean."""
    batch, summed = "ab"[: draw(st.integers(0, most_batch_axes))], "cd"[: draw(st.integers(0, 2))]
    terms = [
        draw(st.permutations(batch + summed + own[: draw(st.integers(0, 2))]))
        for own in ("ef", "gh")
    ]
    sizes = {label: draw(extents) for label in "abcdefgh"}
    operands = draw(operands_of([[sizes[label] for label in term] for term in terms]))
    numbers = [[[term.index(c) for c in role] for term in terms] for role in (summed, batch)]
    kept = batch + "".join(label for term in terms for label in term if label > "d")
    return operands, numbers, ",".join(map("".join, terms)) + "->" + kept


@given(dots(most_batch_axes=0))
def test_tensordot_is_numpys(case):
    operands, (axes, _), _ = case
    expected = outcome(np.tensordot, *operands, axes)
    actual = einkern.tensordot(*operands, axes=axes)
    assert_matches(actual, expected, lambda a, b: np.tensordot(a, b, axes), operands)


@pytest.mark.parametrize(
    "axes",
    [
        *(0, 1, 2, 3, 4, -1, np.int64(1), 1.5, None),
        *((1, 0), (-1, [0]), np.array([[0, 2], [1, 0]]), (range(2), (1, 2)), ([0], [1], [2])),
        *(([0], [0, 1]), ([3], [0]), ([0], [-4]), ([0, 0], [0, 1]), ([0.0], [0])),
    ],
    ids=repr,
)
@pytest.mark.parametrize("shape", [(3, 3, 3), (3, 3, 2)])
def test_tensordot_reads_axes_as_numpy_does(shape, axes):
    operands = random_array(shape), random_array((3, 3, 3), seed=1)
    actual, expected = (outcome(m.tensordot, *operands, axes) for m in (einkern, np))
    if not failed_alike(actual, expected):
        np.testing.assert_allclose(actual, expected, strict=True)


@given(dots(most_batch_axes=2))
def test_dot_general_puts_batch_axes_first(case):
    operands, numbers, spec = case
    expected = np.asarray(outcome(np.einsum, spec, *operands))
    actual = einkern.dot_general(*operands, numbers)
    assert_matches(actual, expected, lambda a, b: np.einsum(spec, a, b), operands)


def test_dot_general_sums_in_the_preferred_type():
    a, b = random_array((3, 70), "i1"), random_array((70, 5), "i1")
    result = einkern.dot_general(a, b, MATRIX_PRODUCT, preferred_element_type=np.int32)
    np.testing.assert_array_equal(result, a.astype("i4") @ b, strict=True)


@pytest.mark.parametrize(
    "numbers", [(([0], [0]), ([], [])), (([1], []), ([], [])), (([1], [0]), ([1], [0])), ((), ())]
)
def test_dot_general_refuses_axes_that_do_not_fit(numbers):
    with pytest.raises(ValueError):
        einkern.dot_general(A, B, numbers)


@given(arrays([2, 3, 5]), st.none() | st.permutations([0, 1, -1]) | st.lists(st.integers(-4, 3)))
def test_transpose_is_numpys_view(array, axes):
    actual, expected = (outcome(m.transpose, array, axes) for m in (einkern, np))
    if not failed_alike(actual, expected):
        assert actual.__array_interface__ == expected.__array_interface__


@pytest.mark.parametrize("dtype", [object, np.longdouble, np.clongdouble, "m8[s]", "U1"])
def test_types_that_the_library_lacks_raise_type_error(dtype):
    odd = np.ones((5, 5), dtype)
    for call in (
        lambda: einkern.einsum("ij,jk", A, odd),
        lambda: einkern.einsum("ij,jk", A, B, dtype=dtype),
        lambda: einkern.matmul(B, B.T, out=odd),
        lambda: einkern.tensordot(odd, odd),
        lambda: einkern.dot_general(A, odd, MATRIX_PRODUCT),
        lambda: einkern.transpose(odd),
        lambda: einkern.plan("ij", odd),
    ):
        with pytest.raises(TypeError, match="cannot contract"):
            call()


@pytest.mark.parametrize("name", ["einsum", "matmul", "tensordot", "dot_general"])
def test_functions_with_shortcuts_still_look_like_functions(name):
    function = getattr(einkern, name)
    assert pickle.loads(pickle.dumps(function)) is function
    assert inspect.isroutine(function) and function.__name__ == name
    assert name in function.__doc__ and inspect.signature(function).parameters


def test_serves_as_a_back_end_of_opt_einsum():
    spec = "abc,cd,bde,ef,f->fa"
    shapes = [(2, 3, 5), (5, 7), (3, 7, 2), (2, 3), (3,)]
    operands = [random_array(shape, seed=seed) for seed, shape in enumerate(shapes)]
    actual = opt_einsum.contract(spec, *operands, backend="einkern")
    np.testing.assert_allclose(actual, np.einsum(spec, *operands))
