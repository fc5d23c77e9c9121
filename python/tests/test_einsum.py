"""einsum against NumPy's: values, result types and exception types."""

from functools import partial

import einkern
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support import (
    WRITEABLE_VIEWS,
    arrays,
    assert_matches,
    castings,
    dtypes,
    einsums,
    failed_alike,
    outcome,
    random_array,
    specs,
)

A, B, C = random_array((3, 5), seed=1), random_array((5, 7), seed=2), random_array((7, 2), seed=3)


def check(spec, operands, actual, expected, coarsest=None):
    assert_matches(actual, expected, partial(np.einsum, spec), operands, coarsest)


@given(einsums())
def test_gives_numpys_values_and_types_in_a_view_or_a_new_row_major_array(case):
    spec, operands = case
    result, expected = einkern.einsum(spec, *operands), outcome(np.einsum, spec, *operands)
    check(spec, operands, result, expected)
    if len(operands) == 1 and isinstance(expected, np.ndarray) and expected.base is not None:
        assert result.__array_interface__ == expected.__array_interface__
    else:
        assert result.flags.c_contiguous and result.dtype.isnative
        assert not any(np.may_share_memory(result, operand) for operand in operands)


@pytest.mark.parametrize("options", [{}, {"order": "K", "optimize": True, "casting": "no"}])
def test_assigning_to_an_einsum_that_sums_nothing_changes_its_operand(options):
    a = np.ones((3, 3))
    einkern.einsum("ii->i", a, **options)[:] = 0
    einkern.einsum(a, [99, 7], **options)[0, 2] = 5
    assert a.tolist() == [[0, 1, 1], [1, 0, 1], [5, 1, 0]]


@pytest.mark.parametrize(
    "options", [{"order": "C"}, {"order": "A"}, {"dtype": "f8"}, {"alpha": 2}, {"backend": "cpu"}]
)
def test_asking_for_more_than_a_view_gives_a_copy(options):
    for result in (einkern.einsum("ij->ji", A, **options), einkern.plan("ij->ji", A, **options)(A)):
        assert not np.shares_memory(result, A)
        np.testing.assert_array_equal(result, options.get("alpha", 1) * A.T)
    assert not np.shares_memory(einkern.plan("ij->ji", A)(A), A)
    for _ in range(9):  # often enough to be given a plan
        assert not np.shares_memory(einkern.einsum("ij->ji", A, **options), A)
    assert np.shares_memory(einkern.einsum("ij->ji", A), A)


def test_with_optimize_the_default_casting_narrows_into_out():
    out = np.empty((3, 7), "f4")
    assert einkern.einsum("ij,jk", A, B, out=out, optimize=True) is out
    np.testing.assert_allclose(out, A @ B, rtol=1e-6)
    out[...] = 0
    np.einsum("ij,jk", einkern.lazy(A), B, out=out, optimize=True)
    np.testing.assert_allclose(out, A @ B, rtol=1e-6)
    assert einkern.einsum("i,i", [2.0], [3.0], out=np.array(0), optimize=True) == 6
    for options in [
        {"out": np.empty((7, 3), "f4")},
        {"out": np.empty((7, 3), "f4"), "optimize": True, "casting": "safe"},
        {"out": np.empty((7, 3), "i8"), "optimize": True},
    ]:
        assert failed_alike(
            *(outcome(m.einsum, "ij,jk->ki", A, B, **options) for m in (einkern, np))
        )


@given(einsums(), st.sampled_from([list, tuple, iter]))
def test_the_interleaved_form_means_the_same(case, container):
    def labels(term):
        return container([... if c == "." else ord(c) for c in term.replace("...", ".")])

    spec, operands = case
    inputs, *output = spec.split("->")
    pairs = zip(operands, map(labels, inputs.split(",")), strict=True)
    result = einkern.einsum(*(item for pair in pairs for item in pair), *map(labels, output))
    check(spec, operands, result, outcome(np.einsum, spec, *operands))


@given(einsums(), dtypes, castings)
def test_dtype_is_the_type_computed_in_if_casting_allows(case, dtype, casting):
    spec, operands = case
    spec, operands = "," + spec, [np.ones((), dtype), *operands]  # NumPy's views ignore dtype
    expected = outcome(np.einsum, spec, *operands, dtype=dtype, casting=casting)
    actual = outcome(einkern.einsum, spec, *operands, dtype=dtype, casting=casting)
    if not failed_alike(actual, expected):
        converted = [outcome(operand.astype, dtype) for operand in operands]
        assume(all(np.isfinite(operand).all() for operand in converted))
        check(spec, converted, actual, expected)


@given(einsums(), castings, st.data())
def test_out_takes_part_in_promotion_and_is_returned(case, casting, data):
    spec, operands = case
    result = np.asarray(outcome(np.einsum, spec, *operands))
    out = data.draw(arrays(result.shape, st.just(result.dtype) | dtypes, WRITEABLE_VIEWS))
    expected = outcome(np.einsum, spec, *operands, out=np.zeros_like(out), casting=casting)
    actual = outcome(einkern.einsum, spec, *operands, out=out, casting=casting)
    if not failed_alike(actual, expected):
        assert actual is out
        if np.can_cast(result.dtype, out.dtype):  # else NumPy narrows its partial sums
            check(spec, operands, actual, expected)


@given(specs(), st.data())
def test_a_damaged_spec_fails_or_works_as_numpys(case, data):
    spec, shapes = case
    start = data.draw(st.integers(0, len(spec)))
    end = start + data.draw(st.integers(0, 1))
    spec = spec[:start] + data.draw(st.sampled_from(["", *"abZq,.->$ ", "->"])) + spec[end:]
    operands = [random_array(shape) for shape in shapes]
    assume(all(operand.size for operand in operands))  # NumPy takes a diagonal of 0 by anything
    actual, expected = (outcome(m.einsum, spec, *operands) for m in (einkern, np))
    if not failed_alike(actual, expected):
        check(spec, operands, actual, expected)


@pytest.mark.parametrize(
    ("args", "kwargs"),
    [
        ((), {}),
        (("ij",), {}),
        ((A,), {}),
        (("ij,jk", A), {}),
        (("ij,jk", A, A), {}),
        (("ij,j", A, [[1], [1, 2]]), {}),
        (("ij,j", A, list("abcde")), {}),
        ((0, 0), {}),
        ((A, [..., ...]), {}),
        ((A, [0, 1], [2]), {}),
        (("ij,jk", A, B), {"out": [[0.0] * 7] * 3}),
        (("ij,jk", A, B), {"out": np.empty((7, 3))}),
        (("ij,jk", A, B), {"out": np.broadcast_to(0.0, (3, 7))}),
        (("ij,jk", A, B), {"order": "Z"}),
        (("ij,jk", A, B), {"order": 1}),
        (("ij,jk", A, B), {"casting": "some"}),
        (("ij,jk", A, B), {"dtype": "no such type"}),
        (("ij,jk", A, B), {"no_such_keyword": 1}),
        (("ij,jk,kl", A, B, C), {"optimize": "no such method"}),
        (("ij,jk,kl", A, B, C), {"optimize": 1.5}),
    ],
)
def test_raises_what_numpy_raises(args, kwargs):
    assert failed_alike(*(outcome(m.einsum, *args, **kwargs) for m in (einkern, np)))


def test_a_mismatch_names_the_label_and_both_extents():
    with pytest.raises(ValueError, match=r"label 'j' has extent 5 .* but 3"):
        einkern.einsum("ij,jk", A, A)


def test_a_null_character_does_not_end_the_spec():
    with pytest.raises(ValueError, match="null"):
        einkern.einsum("ij\0->i", A)


@pytest.mark.parametrize(
    "args",
    [
        ("ij,j", [[1, 2], [3, 4]], [0.5, 2]),
        (",", 2, 3.5),
        (",i", True, (True, False)),
        (",i", 2.5, np.arange(3, dtype="f4")),
        (",i", np.float32(2), np.arange(3, dtype="i1")),
        ("i,i", range(4), [1j, 2, 3, 4]),
        (b"i,i", memoryview(b"abc"), [1, 2, 3]),
        ([1, 2], [np.int8(0)], [3, 4], np.array([1])),
        ("i,i,i", *(np.arange(3, dtype=code) for code in ("i1", "u1", "f2"))),
    ],
)
def test_takes_lists_scalars_and_buffers(args):
    np.testing.assert_array_equal(einkern.einsum(*args), np.einsum(*args), strict=True)


@pytest.mark.parametrize("order", ["C", "F", "A", "f"])
@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray])
def test_order_chooses_the_layout(order, layout):
    actual, expected = (m.einsum("ij,jk", layout(A), layout(B), order=order) for m in (einkern, np))
    assert actual.strides == expected.strides
    np.testing.assert_allclose(actual, expected)


@pytest.mark.parametrize(
    "optimize",
    [
        True,
        "greedy",
        "optimal",
        ("greedy", 1000),
        ["einsum_path", (1, 2), (0, 1)],
        ["einsum_path", (0, 1, 2)],
        [(0, 2), (0, 1)],
    ],
)
def test_every_form_of_optimize_gives_the_product(optimize):
    np.testing.assert_allclose(einkern.einsum("ij,jk,kl", A, B, C, optimize=optimize), A @ B @ C)


def test_refuses_a_path_that_does_not_fit_and_a_limit_that_nothing_fits():
    with pytest.raises(ValueError):
        einkern.einsum("ij,jk,kl", A, B, C, optimize=["einsum_path", (0, 3), (0, 1)])
    with pytest.raises(MemoryError):
        einkern.einsum("ij,jk,kl", A, B, C, optimize=("greedy", 0))


def test_contracts_more_operands_and_labels_than_numpy_can():
    matrices = [random_array((3, 3), seed=seed) for seed in range(100)]
    arguments = [item for i, matrix in enumerate(matrices) for item in (matrix, [i, i + 1])]
    np.testing.assert_allclose(einkern.einsum(*arguments), np.linalg.multi_dot(matrices))


@pytest.mark.parametrize("view", WRITEABLE_VIEWS)
def test_alpha_scales_the_sum_and_beta_what_is_in_out(view):
    before = random_array((3, 7), "c16")
    out = view(before.copy())
    einkern.einsum("ij,jk", A, B, out=out, alpha=2j, beta=np.float32(-0.5))
    np.testing.assert_allclose(out, 2j * A @ B - 0.5 * before)


def test_an_integer_alpha_keeps_all_its_bits():
    assert einkern.einsum("i->", [1, 2], alpha=2**60 + 1) == 3 * (2**60 + 1)


@pytest.mark.parametrize(
    ("kwargs", "error"),
    [
        ({"beta": 1}, ValueError),
        ({"alpha": 0.5}, TypeError),
        ({"alpha": "2"}, TypeError),
        ({"alpha": [2]}, TypeError),
        ({"backend": 1}, TypeError),
        ({"backend": "abacus"}, RuntimeError),
    ],
)
def test_refuses_scalars_and_back_ends_that_make_no_sense(kwargs, error):
    with pytest.raises(error):
        einkern.einsum("i,i", [1, 2], [3, 4], **kwargs)


def test_backend_chooses_the_instruction_set():
    portable = "cpu:isa=portable"
    np.testing.assert_allclose(einkern.einsum("ij,jk", A, B, backend=portable), A @ B)
    assert "portable" in einkern.explain("ij,jk", A, B, backend=portable).steps[0].details


def test_out_may_be_an_operand():
    square = random_array((37, 37))
    expected = square @ square.T
    np.testing.assert_allclose(einkern.einsum("ij,kj", square, square, out=square), expected)
