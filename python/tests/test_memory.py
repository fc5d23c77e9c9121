"""Where operands and results lie: no copies, aligned results, DLPack, bfloat16 and no leaks."""

import gc
import resource
import sys
import tracemalloc
import weakref
from contextlib import suppress

import einkern
import numpy as np
import pytest
from ml_dtypes import bfloat16
from support import DTYPES, backwards, broadcast, by_columns, random_array, spaced, swapped

A, B = random_array((3, 5), seed=1), random_array((5, 7), seed=2)


class Tensor:
    """Another library's array, which offers nothing but DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


class LegacyTensor(Tensor):
    def __dlpack__(self):
        return self.array.__dlpack__()


@pytest.fixture
def traced():
    tracemalloc.start()
    yield tracemalloc.get_traced_memory
    tracemalloc.stop()


@pytest.mark.parametrize("view", [by_columns, backwards, spaced, broadcast, Tensor, swapped])
@pytest.mark.parametrize("options", [{}, {"dtype": "f4", "casting": "same_kind"}])
def test_only_an_input_that_cannot_be_addressed_is_copied(view, options, traced):
    matrix, vector = view(random_array((400, 500))), random_array((500,), "i2")
    tracemalloc.clear_traces()
    einkern.einsum("ij,j", matrix, vector, **options)
    assert (traced()[1] > 100_000) == (view is swapped)


@pytest.mark.parametrize("length", [512, 1001, 100_003, (32 << 17) + 1])
def test_results_are_aligned_and_own_their_data(length):
    source = np.arange(float(length))
    for result in (einkern.einsum("i", source, order="C"), einkern.einsum("i", source, dtype="f8")):
        assert result.ctypes.data % 64 == 0 and result.flags.owndata
        result.resize(length + 9, refcheck=False)
        np.testing.assert_array_equal(result, np.concatenate([source, np.zeros(9)]))
    assert np._core.multiarray.get_handler_name() == "default_allocator"


def test_repeated_middling_results_reuse_their_pages():
    def faults_of_calls(count):
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        for _ in range(count):
            einkern.einsum("i,j", vector, vector)
        return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

    vector = random_array((600,))  # the result has 700 pages
    faults_of_calls(5)
    assert faults_of_calls(50) < 1500


def test_a_result_too_large_for_memory_raises_memory_error():
    long = np.broadcast_to(1.0, 1 << 28)
    with pytest.raises(MemoryError):
        einkern.einsum("i,j", long, long)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("tensor", [Tensor, LegacyTensor])
@pytest.mark.parametrize("shape", [(3, 5), (0, 5), ()])
def test_reads_dlpack(dtype, tensor, shape):
    array = spaced(random_array(shape, dtype))
    np.testing.assert_array_equal(einkern.einsum("...", tensor(array)), array, strict=True)


def test_writes_through_dlpack_only_where_the_exporter_allows():
    out = Tensor(np.empty((3, 7)))
    assert einkern.matmul(A, B, out=out) is out
    np.testing.assert_allclose(out.array, A @ B)
    for refused in (LegacyTensor(out.array), Tensor(np.broadcast_to(out.array, (3, 7)))):
        with pytest.raises(ValueError, match="read-only"):
            einkern.matmul(A, B, out=refused)


def test_a_view_keeps_its_tensor_alive_and_no_longer():
    array = A.copy()
    alive, view = weakref.ref(array), einkern.transpose(Tensor(array))
    del array
    assert np.shares_memory(view, alive())
    del view
    assert alive() is None


def test_refuses_a_tensor_that_requires_a_gradient():
    tensor = Tensor(A)
    tensor.requires_grad = True
    with pytest.raises(RuntimeError, match="detach"):
        einkern.einsum("ij->", tensor)


@pytest.mark.parametrize("options", [{}, {"order": "A"}])
@pytest.mark.parametrize(
    ("other", "result"),
    [
        (bfloat16, bfloat16),
        ("i1", bfloat16),
        ("f2", "f4"),
        ("i2", "f4"),
        ("f8", "f8"),
        ("c8", "c8"),
    ],
)
def test_bfloat16_is_promoted_and_summed_in_float32(other, result, options):
    left = abs(random_array((3, 5000))).astype(bfloat16)
    right = abs(9 * random_array((5000,))).astype(other)
    actual = einkern.einsum("j,ij", right, left, **options)
    assert actual.dtype == result
    np.testing.assert_allclose(actual.astype("c16"), left.astype("f8") @ right.astype("c16"), 2**-8)


def exercise(a, b, out):
    """Goes down each of the extension's ways, to success and to failure."""
    chain = einkern.plan(a, [0, 1], b, [1, 2], b, [3, 2], optimize=[(0, 1), (0, 1)])
    chain(a, b, b), chain(a.tolist(), b, b), chain.explain()
    einkern.einsum("ij,jk", a, b, out=out), einkern.einsum("ij,jk", a, b, out=out, beta=0.5)
    einkern.einsum("ij,ij,ij,ij,ij,ij", *[a] * 6), einkern.einsum("ij,kl,mn", a, b, b)
    einkern.einsum(a, [0, 1], b, [1, ...], [...]), einkern.matmul(Tensor(a), b, dtype="f8")
    einkern.tensordot(a, b, 1), einkern.dot_general(a, b, (([1], [0]), ([], [])))
    for arguments in [("ij,jk", a, a), (a, [0, 1], b, [1, 1 << 40]), ("i,j,k,l,m,n", *[a] * 6)]:
        for function in (einkern.einsum, einkern.plan):
            with suppress(ValueError):
                function(*arguments)


def test_calls_leak_no_references_and_no_memory(traced):
    def state_after(rounds):
        for _ in range(rounds):
            exercise(*arrays)
        gc.collect()
        return [sys.getrefcount(each) for each in (*arrays, A.dtype)], traced()[0]

    arrays = A.copy(), B.copy(), np.zeros((3, 7))
    references, memory = state_after(50)
    references_later, memory_later = state_after(200)
    assert references_later == references
    assert memory_later - memory < 200 * 16
