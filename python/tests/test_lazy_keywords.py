"""Python's integers and NumPy's keywords, on an expression and on its array."""

import einkern
import numpy as np
import pytest
from einkern import lazy
from numpy.testing import assert_allclose, assert_array_equal

VALUES = np.array([[3, 120, 0, 7], [100, 1, 90, 2], [5, 6, 127, 8]])
MASK = np.array([True, False, True, True])
ARRAYS = [VALUES.astype(code) for code in ["u1", "i1", "i8", "u8"]]
ARRAYS += [(VALUES / 4).astype(code) for code in ["f2", "f4", "f8"]]


def filled(shape, dtype):
    return np.full(shape, 9, dtype)


CALLS = {
    "large factor": lambda x: x * 10**20,
    "large term": lambda x: 2**63 + x,
    "large divisor": lambda x: x / -(10**30),
    "large dividend": lambda x: 10**30 / x,
    "huge factor": lambda x: x * 10**400,
    "negative term": lambda x: x + -1,
    "large maximum": lambda x: np.maximum(x, 2**64 - 1),
    "large choice": lambda x: np.where(MASK, x * 1.0, -(10**25)),
    "scalar exponent": lambda x: x ** np.int16(3),
    "scalar root": lambda x: x ** np.float32(0.5),
    "large condition": lambda x: np.where(10**20, x, 0),
    "clip widely": lambda x: np.clip(x, -(10**20), 1000),
    "clip beyond": lambda x: np.clip(x, 300, 400),
    "clip to a float": lambda x: np.clip(x, 300, 400.0),
    "clip crossed": lambda x: np.clip(x, 9, 4),
    "clip min": lambda x: np.clip(x, min=4),
    "clip max": lambda x: x.clip(max=np.float32(4.5)),
    "clip nothing": lambda x: np.clip(x),
    "clip by name": lambda x: np.clip(a=x, a_min=None, a_max=VALUES[0].astype("i1")),
    "clip half named": lambda x: np.clip(x, 1),
    "clip twice": lambda x: np.clip(x, 1, 2, min=1),
    "clip a number": lambda x: np.clip(5, x, 20),
    "clip dtype": lambda x: np.clip(x, 1, 1000, dtype="f4"),
    "clip out": lambda x: np.clip(x, 2, 9, filled((3, 4), "f8"), where=MASK),
    "sum dtype": lambda x: x.sum(dtype="f8"),
    "sum narrow": lambda x: np.sum(a=x, axis=1, dtype="i1"),
    "sum to bool": lambda x: x.sum(0, bool),
    "sum by place": lambda x: np.sum(x, 0, None, None, True, 5, MASK),
    "sum of fraction": lambda x: x.sum(initial=1.5),
    "sum out": lambda x: x.sum(0, out=filled(4, "i2")),
    "sum out of shape": lambda x: x.sum(0, out=filled((2, 4), "f8")),
    "sum where lazy": lambda x: np.sum(VALUES, where=x > 4),
    "sum where listed": lambda x: x.sum(1, where=[1, 0, 0, 1]),
    "sum where numbers": lambda x: x.sum(where=VALUES),
    "sum where too large": lambda x: x[0].sum(where=VALUES > 3),
    "sum not given": lambda x: np.sum(x, keepdims=np._NoValue),
    "reduce": lambda x: np.maximum.reduce(x, initial=5) + np.add.reduce(x, 1, "f4")[0],
    "prod": lambda x: np.prod(x, 0, "f8", initial=2, where=MASK),
    "min initial": lambda x: np.amin(x, 1, initial=1),
    "max where": lambda x: x.max(0, where=MASK, initial=4, keepdims=True),
    "max where alone": lambda x: x.max(where=MASK),
    "max of none": lambda x: np.amax(x[:0], 0, initial=3),
    "max out": lambda x: np.max(x, 1, filled(3, "f8")),
    "mean dtype": lambda x: np.mean(x, 1, dtype="f4"),
    "mean whole": lambda x: x.mean(1, "u1"),
    "mean where": lambda x: x.mean(1, where=MASK, keepdims=True),
    "mean out": lambda x: x.mean(0, out=filled(4, "f8")),
    "add dtype": lambda x: np.add(x, 1000, dtype="i4"),
    "add unsafely": lambda x: np.add(x, 1.5, dtype="i2", casting="unsafe"),
    "add signature": lambda x: np.add(x, x, signature="dd->d"),
    "add no casting": lambda x: np.add(x, VALUES, casting="no"),
    "add out": lambda x: np.add(x, 1, filled((2, 3, 4), "i2")),
    "add out unsafely": lambda x: np.add(x, 0.5, out=filled((3, 4), "i2"), casting="unsafe"),
    "add where": lambda x: np.add(x, 1, out=filled((3, 4), "f8"), where=MASK, subok=False),
    "add where lazy": lambda x: np.add(VALUES, 1, out=filled((3, 4), "f8"), where=x > 4),
    "add order": lambda x: np.add(x, 1, order="F"),
    "add any order": lambda x: np.add(x, 1, order="A"),
    "add bad order": lambda x: np.add(x, 1, order="Z"),
    "less dtype": lambda x: np.less(x, 1000, dtype=bool),
    "sqrt dtype": lambda x: np.sqrt(x, dtype="f8"),
    "power where": lambda x: np.power(x, 1 - 2 * ~MASK, out=filled((3, 4), "f8"), where=MASK),
    "matmul dtype": lambda x: np.matmul(x, x.T, dtype="i4", casting="unsafe"),
    "matmul out": lambda x: np.matmul(x, VALUES.T, out=filled((3, 3), "f8")),
    "matmul axes": lambda x: np.matmul(x, VALUES[:, :2], axes=[(1, 0), (0, 1), (1, 0)]),
    "einsum dtype": lambda x: np.einsum("ij,ij->i", x, x, dtype="i4"),
    "einsum unsafely": lambda x: np.einsum("ij,ij->i", x, x, dtype="i4", casting="unsafe"),
    "einsum out": lambda x: np.einsum("ij,ij->i", x, x, out=filled(3, "f8")),
    "einsum order": lambda x: np.einsum("ij,kj", x, VALUES, order="F"),
    "tensordot": lambda x: np.tensordot(a=x, b=VALUES, axes=2),
    "astype copy": lambda x: np.astype(x.astype("f8", copy=False), "f4", copy=True),
    "astype order": lambda x: x.astype("f4", "F", "safe"),
    "reshape by columns": lambda x: np.reshape(x, (2, -1), order="F"),
    "reshape copy": lambda x: x.reshape(6, 2, order="C", copy=True),
    "by name": lambda x: np.real(val=np.broadcast_to(array=x, shape=(2, 3, 4), subok=True)),
    "views by name": lambda x: np.squeeze(a=np.expand_dims(a=np.diagonal(a=x, offset=1), axis=0)),
    "size": lambda x: np.array([np.size(x), np.size(np.swapaxes(a=x, axis1=0, axis2=1), axis=1)]),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_call_gives_numpys_result_or_error(name):
    for array in ARRAYS:
        with np.errstate(all="ignore"):
            try:
                expected = CALLS[name](array)
            except (TypeError, ValueError, OverflowError) as error:
                kind = next(
                    k for k in (TypeError, ValueError, OverflowError) if isinstance(error, k)
                )
                with pytest.raises(kind):
                    CALLS[name](lazy(array))
                continue
            actual = np.asarray(CALLS[name](lazy(array)))
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), array.dtype
        assert "order" not in name or actual.flags.f_contiguous == expected.flags.f_contiguous
        if expected.dtype.kind == "f":
            assert_allclose(actual, expected, 2 * np.finfo(expected.dtype).eps)
        else:
            assert_array_equal(actual, expected)


def test_out_is_returned_and_a_function_or_a_tensor_keeps_the_order():
    out = np.empty(4)
    assert lazy(VALUES).sum(0, out=out) is out
    function = einkern.compile(lazy(VALUES).astype("f4", order="F"))
    assert function().flags.f_contiguous
    tensor = lazy(einkern.asarray(VALUES)).astype("f4", order="F").eval()
    assert np.from_dlpack(tensor).flags.f_contiguous
    assert_array_equal(tensor.numpy(), VALUES)


def test_what_cannot_be_served_is_a_type_error():
    x = lazy(VALUES)
    for call, text in [
        (lambda: x.reshape(-1, order="A"), "no layout"),
        (lambda: np.where(x), "depends on its values"),
        (lambda: np.add(VALUES, 1, out=x), "out must be an array"),
        (lambda: x.astype("i1", casting="same_value"), "cannot cast"),
        (lambda: np.matmul(x, x.T, keepdims=True), "keepdims"),
        (lambda: np.clip(x, 1, 2, colour=3), "colour"),
    ]:
        with pytest.raises(TypeError, match=text):
            call()
