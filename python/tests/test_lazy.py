"""Lazy expressions: their values against NumPy's, what they cost, and what they keep alive."""

import gc
import math
import os
import threading
import weakref
from dataclasses import astuple

import einkern
import numpy as np
import pytest
from einkern import lazy
from numpy.testing import assert_allclose, assert_array_equal
from random_expressions import Builder, NamedChain
from support import misaligned, random_array, swapped

SCALE = float(os.environ.get("EINKERN_TEST_SCALE", "1"))
A, B, C = (
    random_array(shape, seed=seed) for seed, shape in enumerate([(31, 47), (47, 53), (53, 37)])
)
V = random_array((53,))


@pytest.mark.parametrize(("backend", "count"), [("cpu", 2500), ("opencl", 6), ("cuda", 6)])
def test_random_expressions_are_numpys(backend, count):
    for seed in range(math.ceil(count * SCALE)):
        builder = Builder(seed, backend=backend, uses_placeholders=seed % 3 == 0)
        expr, expected = builder.build()
        assert (expr.shape, expr.dtype, expr.size) == (
            expected.shape,
            expected.dtype,
            expected.size,
        )
        if builder.inputs is None:
            actual = expr.eval(backend=backend, reorder=seed % 5 > 0)
        else:
            function = einkern.compile(
                expr, *(each.expr for each in builder.inputs), backend=backend
            )
            actual = function(*(each.value for each in builder.inputs))
        assert_array_equal(np.asarray(actual), expected, f"seed {seed}", strict=True)


def test_random_views_of_named_extents_are_numpys_or_refused():
    outcomes = set()
    for seed in range(math.ceil(1200 * SCALE)):
        chain = NamedChain(seed)
        function = einkern.compile(chain.expr, chain.placeholder)
        for extents in chain.rng.sample(NamedChain.EXTENTS, 8):
            value, expected = chain.example(*extents)
            outcomes.add(expected is None)
            if expected is None:
                with pytest.raises(ValueError, match=r"outside axis|extent 0"):
                    function(value)
            else:
                assert_array_equal(function(value), expected, f"{seed}, {extents}", strict=True)
    assert outcomes == {False, True}


@pytest.mark.parametrize("backend", ["cpu", "opencl"])
def test_an_element_of_a_reshaped_empty_input_is_refused(backend):
    x = einkern.placeholder(("n", 4), "f4")
    function = einkern.compile(x.reshape(-1)[0], x, backend=backend)
    with pytest.raises(ValueError, match="position 0 is outside axis 0, which has extent 0"):
        function(np.zeros((0, 4), "f4"))
    assert function(np.full((1, 4), 7, "f4")) == 7


def test_an_element_or_a_slice_costs_only_its_own_dot_products():
    whole, expected = (lazy(A) @ B + 1).tanh(), np.tanh(A @ B + 1)
    each = 2 * 47 + 2
    for index in [(3, -5), (slice(None), 7), (slice(20, 2, -3), slice(5, 9)), ...]:
        assert whole[index].flops == each * expected[index].size
        assert_allclose(whole[index].eval(), expected[index])
    assert whole.diagonal(2).flops == each * 31
    assert whole.T.reshape(-1)[100].flops == each
    assert whole.item(100) == whole.item(1, 47) == pytest.approx(expected.item(100))


@pytest.mark.parametrize("backend", ["opencl", "cuda"])
def test_one_element_on_a_device_moves_only_what_it_needs(backend):
    before = einkern.counters(backend)
    assert (lazy(A) @ B + 1)[3, 5].eval(backend=backend) == pytest.approx(A[3] @ B[:, 5] + 1)
    after = einkern.counters(backend)
    assert after.uploaded_bytes - before.uploaded_bytes == 2 * 47 * 8
    assert after.downloaded_bytes - before.downloaded_bytes == 8


def test_a_chain_is_reordered_unless_it_is_told_not_to_be():
    chain = lazy(A) @ B @ V
    assert chain.flops == 2 * (47 * 53 + 31 * 47)
    assert chain.cost(reorder=False).flops == 2 * (31 * 47 * 53 + 31 * 53)
    assert_allclose(chain.eval(), A @ B @ V)
    assert_array_equal(chain.eval(reorder=False), einkern.matmul(einkern.matmul(A, B), V))


def test_what_is_shared_or_written_twice_is_computed_once():
    product = lazy(A) @ B
    once = product.flops
    assert (product.exp() / product.sum(0)).flops < 1.1 * once
    assert (lazy(A) @ B * (lazy(A) @ B)).flops < 1.1 * once


def test_views_cost_nothing_and_a_run_with_its_reduction_is_one_pass():
    view = lazy(A).T[::-2, None, 1:].squeeze().reshape(24, 3, 10).broadcast_to((2, 24, 3, 10))
    assert view.cost() == einkern.Cost(0, 1, 0)
    fused = np.where(view > 0, view.exp() * 2, abs(view).sqrt()).max(-1)
    assert astuple(fused.cost())[1:] == (1, 0)


def test_scale_bias_activation_residual_and_cast_are_an_epilogue():
    residual = random_array((31, 53))
    expr = ((0.5 * (lazy(A) @ B) + V).relu() + residual).astype("f4")
    assert astuple(expr.cost())[1:] == (1, 0)
    assert_allclose(expr.eval(), np.maximum(0.5 * A @ B + V, 0) + residual, 1e-6)


def test_products_and_numpys_functions_give_expressions():
    x, numbers = lazy(A), (((1,), (0,)), ((), ()))
    for expr, expected in [
        (einkern.einsum("ij,jk,kl", x, B, C), A @ B @ C),
        (np.einsum(x, [0, 1], B, [1, 2]), A @ B),
        (einkern.dot_general(x, B, numbers), A @ B),
        (np.tensordot(A, lazy(B), 1), A @ B),
        (A @ lazy(B), A @ B),
        (einkern.asarray(A) @ lazy(B), A @ B),
        (einkern.transpose(x), A.T),
        (np.clip(np.square(x), None, 0.5), np.clip(A**2, None, 0.5)),
        (np.expand_dims(np.mean(2**x, 0), (0, 2)), np.mean(2**A, 0)[None, :, None]),
        (~(x > 0) | (x >= 0.5) ^ (A < 0.7) & (x != 0), ~(A > 0) | (A >= 0.5) ^ (A < 0.7)),
    ]:
        assert isinstance(expr, einkern.Expr)
        assert_allclose(np.asarray(expr), expected, atol=1e-12, strict=True)


def test_mistakes_are_reported_before_anything_is_computed():
    x = lazy(A)
    for mistake, kind, text in [
        (lambda: x + B, ValueError, "cannot broadcast"),
        (lambda: x @ x, ValueError, "47"),
        (lambda: x.reshape(5, -1), ValueError, "cannot reshape"),
        (lambda: x.transpose(0), ValueError, "rank 2"),
        (lambda: x.sum(2), np.exceptions.AxisError, "out of bounds"),
        (lambda: x[:0].max(), ValueError, "extent 0"),
        (lambda: x[31], IndexError, "position 31"),
        (lambda: x[0, 0, 0], IndexError, "too many"),
        (lambda: x[[1, 2]], IndexError, "integers, slices"),
        (lambda: x & x, TypeError, "only bools"),
        (lambda: (x * 1j) < 0, TypeError, "no order"),
        (lambda: lazy(np.ones(3, "u1")) + 256, ValueError, "out of range"),
        (lambda: lazy(["a"]), TypeError, "type"),
        (lambda: np.arctan(x), TypeError, "arctan"),
        (lambda: einkern.einsum("ij->i", x, alpha=2), TypeError, "alpha"),
        (lambda: x.eval(np.empty((31, 47), "f4")), TypeError, "cast it"),
        (lambda: x.eval(np.broadcast_to(0.0, (31, 47))), ValueError, "read-only"),
        (lambda: x.eval(backend="quantum"), RuntimeError, "quantum"),
    ]:
        with pytest.raises(kind, match=text):
            mistake()


def test_an_output_may_be_an_input_or_of_any_layout():
    square = A[:, :31].copy()
    expected = square + square @ square.T
    square += lazy(square) @ square.T
    assert_allclose(square, expected)
    for out in (swapped(0 * A), misaligned(0 * A)):
        assert (-lazy(A)).eval(out) is out
        assert_array_equal(out, -A)


def test_an_expression_keeps_its_arrays_and_sees_later_writes():
    array = np.arange(3.0)
    alive, expr = weakref.ref(array), lazy(array) * 2
    array[0] = 5
    del array
    gc.collect()
    assert_array_equal(expr.eval(), [10, 2, 4])
    del expr
    assert alive() is None


@pytest.mark.parametrize("layout", [swapped, misaligned])
def test_later_writes_are_seen_in_an_array_that_must_be_copied(layout):
    array = layout(np.arange(3.0))
    expr = lazy(array) * 2 + array
    function = einkern.compile(expr)
    array[0] = 5
    assert_array_equal(expr.eval(), [15, 3, 6])
    array[1] = 7
    assert_array_equal(function(), [15, 21, 6])


@pytest.mark.parametrize("backend", ["cpu", "opencl", "cuda"])
def test_an_expression_of_a_tensor_gives_a_tensor_and_sees_later_writes(backend):
    tensor = einkern.asarray(np.arange(3.0), backend=backend)
    expr = lazy(tensor) * 2
    tensor[0] = 5
    result = expr.eval()
    assert (type(result), result.backend) == (einkern.Tensor, backend)
    assert_array_equal(result.numpy(), [10, 2, 4])


def test_a_deep_chain_is_evaluated_by_several_threads_and_freed():
    chain = lazy(np.zeros(3))
    for _ in range(100_000):
        chain = chain + 1
    results = []
    threads = [threading.Thread(target=lambda: results.append(chain.eval())) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert_array_equal(results, np.full((3, 3), 100_000))


def test_many_axes_that_do_not_fold_are_still_right():
    x, y = (random_array((2, 3) * 5, seed=seed) for seed in (1, 2))
    order = [8, 3, 6, 1, 4, 9, 2, 7, 0, 5]
    expected = (np.exp(x) * y.transpose(order)).max((1, 4))
    assert_allclose((lazy(x).exp() * y.transpose(order)).max((1, 4)).eval(), expected)


@pytest.mark.parametrize("backend", ["cpu", "opencl"])
def test_a_function_takes_any_value_of_a_named_extent(backend):
    x = einkern.placeholder(("batch", "length", 47), "f8")
    batch, length, _ = x.shape
    rows = (x + lazy(B.T)[:length]).reshape(-1, 47)
    assert (repr(rows.shape[0]), rows.shape[0]) == (repr(batch * length), length * batch)
    states = (rows @ einkern.pack(B, backend=backend)).reshape(batch, length, 53)
    function = einkern.compile(states[:, ::-1].mean(1) - states[:, -1], x, backend=backend)
    for shape in [(2, 5), (1, 1), (0, 3), (2, 5), (3, 53), (3, 50)]:
        value = random_array((*shape, 47))
        expected = (value + B.T[: shape[1]]) @ B
        assert_allclose(function(value), expected.mean(1) - expected[:, -1], atol=1e-12)
    with pytest.raises(ValueError, match="54 positions"):
        function(np.zeros((1, 54, 47)))


def test_slices_along_a_named_extent_are_numpys_or_refused():
    x, value = einkern.placeholder("n", "f8"), V[:9]
    for part in np.s_[:3, 2:7:2, -3:, -5:-1:3, 4::-2, :-4:-1, ::-1, 6:1:-1, -2:-6:-2, 5:2]:
        assert_array_equal(einkern.compile(x[part], x)(value), value[part], strict=True)
    for part in np.s_[1:, :-1, ::2, 2:-2, -2:5, -3::-1]:
        with pytest.raises(IndexError, match="no number and no name"):
            x[part]


def test_a_function_checks_its_inputs():
    x, y = einkern.placeholder(("n", 2), "f4"), einkern.placeholder("n", "f4")
    function, good = einkern.compile(y @ x, x, y), np.ones((3, 2), "f4")
    assert function.cost(good, good[:, 0]).flops == 12
    for inputs, kind, text in [
        ((good,), TypeError, "2 inputs, not 1"),
        ((good, good[0]), ValueError, "makes it 3"),
        ((good, np.ones(3)), TypeError, "placeholder has f32"),
    ]:
        with pytest.raises(kind, match=text):
            function(*inputs)
    with pytest.raises(ValueError, match="compile"):
        x.eval()
    with pytest.raises(ValueError, match="no placeholder"):
        einkern.compile(x, x + 1)


def test_a_complex_number_stays_complex_without_an_imaginary_part():
    assert lazy(-4 + 0j).sqrt().eval() == 2j
