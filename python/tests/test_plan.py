"""plan and explain."""

import pickle
from functools import partial

import einkern
import numpy as np
import pytest
from hypothesis import given
from support import VIEWS, assert_matches, einsums, outcome, random_array

A, B = random_array((3, 5), seed=1), random_array((5, 7), seed=2)
CHAIN = "ij,jk,kl", (30, 20), (20, 50), (50, 2)


@given(einsums())
def test_a_plan_gives_numpys_result(case):
    spec, operands = case
    actual = einkern.plan(spec, *operands)(*operands)
    assert_matches(actual, outcome(np.einsum, spec, *operands), partial(np.einsum, spec), operands)


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("order", "CF")
def test_a_plan_made_from_shapes_takes_any_layout(view, order):
    result = einkern.plan("ij,jk", A.shape, B.shape, order=order)(view(A), B)
    np.testing.assert_allclose(result, view(A) @ B)
    assert result.flags[order]


@pytest.mark.parametrize("order", "CF")
def test_a_plan_keeps_alpha_and_beta(order):
    accumulate = einkern.plan("ij,jk", A, B, alpha=2, beta=1)
    out = np.zeros((3, 7), order=order)
    for _ in range(3):
        assert accumulate(A, B, out=out) is out
    np.testing.assert_allclose(out, 6 * A @ B)
    with pytest.raises(ValueError, match="beta"):
        accumulate(A, B)


def test_a_plan_refuses_other_shapes_and_wider_types():
    product = einkern.plan("ij,jk", A.shape, B.shape, dtype="f4")
    a, b = A.astype("f4"), B.astype("f2")
    assert product(a, b).dtype == np.float32
    for operands in [(a,), (a, b, b), (a[:2], b)]:
        with pytest.raises(ValueError, match="the plan is for the shapes"):
            product(*operands)
    with pytest.raises(TypeError, match="operand 0"):
        product(A, b)
    with pytest.raises(TypeError):
        product(a, b, alpha=2)


def test_a_plan_of_many_operands_survives_pickling():
    chain = einkern.plan("ab,bc,cd,de,ef,fg,gh", *[(3, 3)] * 7, alpha=-1)
    matrices = [random_array((3, 3), seed=seed) for seed in range(7)]
    actual = pickle.loads(pickle.dumps(chain))(*matrices)
    np.testing.assert_allclose(actual, -np.linalg.multi_dot(matrices))


def test_explain_counts_a_product_that_no_memory_could_hold():
    n = 1 << 18
    explanation = einkern.explain("ij,jk", (n, n), (n, n), dtype="f4")
    assert (explanation.shape, explanation.dtype) == ((n, n), np.float32)
    assert (explanation.flops, explanation.bytes) == (2 * n**3, 3 * 4 * n**2)


def test_explain_shows_the_cheapest_order():
    explanation = einkern.explain(*CHAIN)
    assert [sorted(step) for step in explanation.path[1:]] == [[1, 2], [0, 1]]
    assert [step.flops for step in explanation.steps] == [2 * 20 * 50 * 2, 2 * 30 * 20 * 2]
    assert all(step.spec in str(explanation) for step in explanation.steps)


def test_explain_follows_the_callers_path():
    explanation = einkern.explain(*CHAIN, optimize=["einsum_path", (0, 1), (0, 1)])
    assert explanation.flops == 2 * 30 * 20 * 50 + 2 * 30 * 50 * 2
