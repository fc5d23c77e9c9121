"""einkern.blas against NumPy. The numbers are whole, so the results are exact."""

import einkern
import numpy as np
import pytest
from einkern import blas
from numpy.testing import assert_allclose, assert_array_equal

OPS = {"N": lambda a: a, "T": lambda a: a.mT, "C": lambda a: a.conj().mT}


@pytest.fixture(params=["f4", "f8", "c8", "c16"])
def whole(request):
    random = np.random.default_rng(5)

    def make(*shape):
        real, imaginary = random.integers(-3, 4, (2, *shape))
        values = real + 1j * imaginary if request.param[0] == "c" else real
        return values.astype(request.param)

    return make


def test_reductions_give_scalars_of_the_right_types(whole):
    x, y = whole(62)[::2], whole(31)
    magnitudes = abs(x.real) + abs(x.imag)
    assert blas.asum(x) == magnitudes.sum()
    assert blas.iamax(x) == magnitudes.argmax()
    assert_allclose(blas.nrm2(x), np.linalg.norm(x), rtol=1e-6)
    assert (blas.dot(x, y), blas.dotc(x, y)) == (x @ y, np.vdot(x, y))
    assert (type(blas.nrm2(x)), type(blas.dot(x, y))) == (x.real.dtype.type, x.dtype.type)


def test_updates_work_in_place(whole):
    x, y, a = whole(9), whole(9), whole(9, 9)
    old_x, old_y, old_a = x.copy(), y.copy(), a.copy()
    assert blas.axpy(2, x, y) is y
    blas.swap(blas.scal(-3, x), y)
    assert_array_equal([x, y], [old_y + 2 * old_x, -3 * old_x])
    blas.ger(2, x, y, a, conjugate=True)
    assert_array_equal(a, old_a + 2 * np.outer(x, y.conj()))
    assert_array_equal(blas.copy(x[::-1], y), x[::-1])


@pytest.mark.parametrize("trans", OPS)
def test_products(whole, trans):
    op = OPS[trans]
    a, x, y = op(whole(7, 5)), whole(5), whole(7)
    assert_array_equal(blas.gemv(a, x, trans=trans, alpha=2), 2 * op(a) @ x)
    banded = np.triu(np.tril(a, 1), -2)
    expected = op(banded) @ x - y
    blas.gbmv(blas.pack_band(a, 2, 1), 2, 1, x, trans=trans, beta=-1, out=y)
    assert_array_equal(y, expected)
    b = op(whole(3, 5, 4))
    assert_array_equal(blas.gemm(a, b[0], trans_a=trans, trans_b=trans), op(a) @ op(b[0]))
    assert_array_equal(blas.gemm(op(a)[None], b, trans_b=trans), op(a) @ op(b))


def test_triangles(whole):
    a, c = whole(6, 4), whole(4, 4)
    assert_array_equal(blas.syrk(a), np.tril(a @ a.T))
    expected = np.triu(a.conj().T @ a) + np.tril(c, -1)
    assert_array_equal(blas.herk(a, lower=False, trans="C", out=c), expected)
    t = whole(4, 4)
    b = a @ (np.triu(t, 1) + np.eye(4, dtype=t.dtype)).conj().T
    blas.trsm(t, b, side="right", lower=False, trans="C", unit_diagonal=True, alpha=2)
    assert_array_equal(b, 2 * a)


@pytest.mark.parametrize("backend", ["cpu", "opencl", "cuda"])
def test_a_scalar_result_is_the_next_factor_without_a_transfer(backend):
    x = einkern.asarray(np.float32([3, 0, -4]), backend=backend)
    downloads = einkern.counters(backend).downloads
    norm = blas.nrm2(x)
    assert isinstance(norm, einkern.Tensor)
    blas.scal(norm, x)
    assert einkern.counters(backend).downloads == downloads
    assert_allclose(x.numpy(), [15, 0, -20], rtol=1e-6)


def test_bad_arguments_are_refused_and_nothing_is_written():
    x, a = np.ones(3), np.ones((3, 3))
    frozen = np.broadcast_to(x, 3)
    for error, message, call in [
        (ValueError, "one length", lambda: blas.axpy(1, x[:2], x)),
        (ValueError, "rank 1", lambda: blas.asum(a)),
        (TypeError, "f32", lambda: blas.copy(np.ones(3, "f4"), x)),
        (TypeError, "but has i64", lambda: blas.nrm2([1, 2])),
        (TypeError, "complex", lambda: blas.scal(1j, x)),
        (TypeError, "must be a number", lambda: blas.scal("2", x)),
        (TypeError, "must be an array", lambda: blas.scal(2, [1.0])),
        (ValueError, "read-only", lambda: blas.swap(frozen, np.zeros(3))),
        (ValueError, "byte-swapped", lambda: blas.scal(2, x.astype(">f8"))),
        (ValueError, "needs one", lambda: blas.gemv(a, x, beta=1)),
        (ValueError, "needs one", lambda: blas.syrk(a, beta=1)),
        (ValueError, "trans must be", lambda: blas.gemv(a, x, trans="H", out=x)),
        (ValueError, "square", lambda: blas.trsm(a[:2], a)),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert x.min() == x.max() == a.min() == a.max() == 1
