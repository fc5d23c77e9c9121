"""What gives numbers a meaning is never dropped: such an operand is refused on every way in."""

import array
import collections

import einkern
import numpy as np
import pytest
from einkern import blas, lazy
from numpy.testing import assert_array_equal

SQUARE = np.array([[1.0, 2.0], [3.0, 4.0]])
PLAN = einkern.plan("ij,jk", SQUARE, SQUARE)
INPUT = einkern.placeholder((2, 2), "f8")

INPUTS = [
    lambda x: einkern.einsum("ij,jk", x, SQUARE),
    lambda x: einkern.einsum("ij->ji", x),
    lambda x: einkern.einsum(SQUARE, [0, 1], x, [1, 2]),
    lambda x: einkern.matmul(SQUARE, x),
    lambda x: einkern.tensordot(x, SQUARE),
    lambda x: einkern.dot_general(x, SQUARE, (((1,), (0,)), ((), ()))),
    lambda x: einkern.transpose(x),
    lambda x: PLAN(x, SQUARE),
    lambda x: blas.gemm(SQUARE, x),
    lambda x: einkern.asarray(x).numpy(),
    lambda x: einkern.empty((2, 2)).__setitem__(..., x),
    lambda x: (einkern.asarray(SQUARE) @ x).numpy(),
    lambda x: lazy(x).mean().eval(),
    lambda x: (lazy(SQUARE) * x).eval(),
    lambda x: einkern.where(True, 1, x).eval(),
    lambda x: einkern.pack(x).eval(),
    lambda x: einkern.compile(INPUT + 1, INPUT)(x),
]
OUTPUTS = [
    lambda out: einkern.einsum("ij,jk", SQUARE, SQUARE, out=out),
    lambda out: einkern.matmul(SQUARE, SQUARE, out),
    lambda out: PLAN(SQUARE, SQUARE, out=out),
    lambda out: blas.gemm(SQUARE, SQUARE, out=out),
    lambda out: (lazy(SQUARE) @ SQUARE).eval(out),
    lambda out: einkern.compile(INPUT @ INPUT, INPUT)(SQUARE, out=out),
]


class Metres(np.ndarray):
    magnitude = property(np.asarray)

    def __array_ufunc__(self, *arguments, **options):
        return NotImplemented


class MaxPlus(np.ndarray):
    """It takes over none of NumPy's functions, but its operator means something else."""

    def __matmul__(self, other):
        return np.max(self[:, :, None] + other, 1)


class Table:
    def __array__(self, dtype=None, copy=None):
        return SQUARE

    def __array_function__(self, *arguments):
        return NotImplemented

    def to_numpy(self):
        return SQUARE


class ExportingTable(Table):
    def __dlpack__(self, **options):
        return SQUARE.__dlpack__(**options)


class Compressed:
    def __mul__(self, other):
        return self

    def toarray(self):
        return SQUARE


class Variable:
    """A file's variable: it has no arithmetic, but its values turn out to have a mask."""

    def __array__(self, dtype=None, copy=None):
        return np.ma.masked_equal(SQUARE, 2)


class Tagged(np.ndarray):
    def __array_wrap__(self, result, context=None, return_scalar=False):
        return np.asarray(result)


class Sharded:
    def __dlpack__(self, **options):
        raise BufferError("it is on several devices")

    def __array__(self, dtype=None, copy=None):
        return SQUARE.copy()


MEANINGFUL = [
    (lambda: np.ma.masked_equal(SQUARE, 2), r"mask.*filled"),
    (lambda: SQUARE.copy().view(np.matrix), r"matrix.*np\.asarray"),
    (lambda: SQUARE.copy().view(Metres), r"units.*magnitude"),
    (lambda: SQUARE.copy().view(MaxPlus), r"MaxPlus.*__matmul__"),
    (Table, r"labels.*to_numpy"),
    (ExportingTable, r"labels.*to_numpy"),
    (Compressed, r"sparse.*toarray"),
]


@pytest.mark.parametrize(("make", "message"), MEANINGFUL)
def test_a_type_with_its_own_arithmetic_is_refused_everywhere(make, message):
    for use in INPUTS + OUTPUTS:
        with pytest.raises(TypeError, match=message):
            use(make())


def test_a_meaning_that_shows_only_in_the_values_is_refused_too():
    for use in INPUTS:
        with pytest.raises(TypeError, match="mask"):
            use(Variable())


def test_a_scalar_with_a_meaning_is_refused():
    for use in [
        lambda x: einkern.einsum("ij->", SQUARE, alpha=x),
        lambda x: blas.scal(x, np.ones(2)),
        lambda x: einkern.empty(2).fill(x),
        lambda x: lazy(SQUARE) + x,
        lambda x: lazy(SQUARE).sum(initial=x),
        lambda x: lazy(SQUARE).clip(x),
    ]:
        for scalar in (np.ma.masked, np.array(2.0).view(Metres)):
            with pytest.raises(TypeError, match="bare numbers"):
                use(scalar)


def test_an_expression_on_the_right_of_a_matrix_is_refused():
    with pytest.raises(TypeError, match="matrix"):
        SQUARE.view(np.matrix) * lazy(SQUARE)


def test_subclasses_that_leave_arithmetic_alone_are_used_in_place(tmp_path):
    mapped = np.memmap(tmp_path / "square", "f8", "w+", shape=(2, 2))
    for plain in (mapped, np.empty((2, 2)).view(Tagged), np.empty((2, 2)).view(np.recarray)):
        plain[...] = SQUARE
        for use in INPUTS:
            assert_array_equal(use(plain), use(SQUARE))
        assert np.shares_memory(einkern.transpose(plain), plain)
        for use in OUTPUTS:
            plain[...] = 0
            assert use(plain) is plain
            assert_array_equal(plain, SQUARE @ SQUARE)


def test_sequences_and_buffers_are_numbers():
    row = collections.namedtuple("Row", "x y")(3, 4)
    for vector in (row, range(3, 5), array.array("d", row), memoryview(array.array("d", row))):
        assert einkern.einsum("i,i", vector, vector) == 25


def test_an_array_that_refuses_dlpack_is_read_another_way_but_never_written():
    for use in INPUTS:
        assert_array_equal(use(Sharded()), use(SQUARE))
    for use in [*OUTPUTS, lambda x: einkern.einsum("ii->i", x).fill(0)]:
        with pytest.raises(ValueError, match="read-only"):
            use(Sharded())
