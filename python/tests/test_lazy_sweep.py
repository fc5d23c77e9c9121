"""Every elementwise operation and reduction, on the special values of every type, against NumPy.

It runs on each of the CPU's instruction sets, or on the back end that EINKERN_SWEEP names. A device
compiles hundreds of kernels for it, so those runs are among the slow tests.
"""

import itertools
import os

import numpy as np
import pytest
from einkern import lazy
from special_values import (
    BFLOAT16,
    COMPARISONS,
    ISAS,
    REAL_FUNCTIONS,
    agree,
    opened,
    special_values,
)
from support import DTYPES

TYPES = [*DTYPES, BFLOAT16]
DEVICE = os.environ.get("EINKERN_SWEEP")
EXACT = [np.negative, np.conjugate, np.real, np.imag, np.square]
INEXACT = [np.absolute, np.exp, np.log, np.sqrt, np.sin, np.cos, np.tanh]
ARITHMETIC = [np.add, np.subtract, np.multiply, np.divide, np.minimum, np.maximum]


@pytest.fixture(params=[DEVICE] if DEVICE else ISAS)
def backend(request):
    with np.errstate(all="ignore"):
        yield opened(request.param)


def evaluate(exprs, backend):
    """On a device, those of one type become the rows of one result, and so share a kernel."""
    if not DEVICE:
        return [expr.eval(backend=backend) for expr in exprs]
    values = {}
    for dtype in {expr.dtype for expr in exprs}:
        places = [at for at, expr in enumerate(exprs) if expr.dtype == dtype]
        rows = exprs[places[0]]
        shape = (len(places), *rows.shape)
        numbers = lazy(np.indices(shape, "i4")[0])
        for row, at in enumerate(places[1:], 1):
            rows = np.where(numbers == row, exprs[at], rows)
        values |= zip(places, rows.broadcast_to(shape).eval(backend=backend), strict=True)
    return [values[at] for at in range(len(exprs))]


def for_numpy(x):
    """NumPy knows too little of bfloat16, so it computes in f32, as the library does."""
    return x.astype("f4") if x.dtype == BFLOAT16 else x


def assert_right(name, is_right, actual, expected, *operands):
    wrong = [
        f"{name}{tuple(np.broadcast_to(x, actual.shape)[at] for x in operands)} is {actual[at]!r}, "
        f"not {expected[at]!r}"
        for at in map(tuple, np.argwhere(~is_right)[:8])
    ]
    assert not wrong, f"{np.sum(~is_right)} are wrong:\n" + "\n".join(wrong)


def unfused_product(x, y):
    """NumPy fuses one multiply-add of a complex product on some CPUs, and on others none."""
    x, y = (each.astype(np.result_type(x, y)) for each in np.broadcast_arrays(x, y))
    product = np.empty_like(x)
    product.real, product.imag = (
        x.real * y.real - x.imag * y.imag,
        x.real * y.imag + x.imag * y.real,
    )
    return product


@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_operations_of_one_operand(backend, dtype):
    x = special_values(dtype)
    plain = for_numpy(x)
    floats = plain.astype(np.result_type(plain, "f4")) if dtype.kind in "biu" else plain
    cases = [
        (f.__name__, f(lazy(x)), f(plain), 0) for f in EXACT if (f, dtype) != (np.negative, bool)
    ]
    cases += [
        (f.__name__, f(lazy(x)), f(plain if f is np.absolute else floats), 4) for f in INEXACT
    ]
    if dtype.kind == "c":
        cases[EXACT.index(np.square)] = "square", np.square(lazy(x)), unfused_product(x, x), 0
    else:
        for name, reference in REAL_FUNCTIONS.items():
            argument = plain if name == "relu" else floats
            value = reference(argument).astype(argument.dtype)
            cases.append((name, getattr(lazy(x), name)(), value, 4))
    values = evaluate([expr for _, expr, _, _ in cases], backend)
    for (name, _, expected, units), actual in zip(cases, values, strict=True):
        assert actual.dtype == (BFLOAT16 if dtype == BFLOAT16 else expected.dtype), name
        signs = name != "relu" or dtype != "f2"  # NumPy's maximum of two zeros varies with the type
        is_right = agree(actual, expected.astype(actual.dtype), units, signs=signs)
        assert_right(name, is_right, actual, expected, x)


def powers_agree(actual, expected, x, y):
    if expected.dtype.kind != "c":
        return agree(actual, expected, 4)
    # exp(y log x) multiplies the rounding of the logarithm by y. Where that leaves nothing of the
    # result's size or angle, any two libraries differ.
    x, y = x.astype("c16"), y.astype("c16")
    error = 8 * np.finfo(expected.dtype).eps * (1 + abs(y) * abs(np.log(x)))
    is_whole = (y == np.round(y.real)) & (abs(y) < 100)
    is_lost = np.isfinite(x) & (x != 0) & np.isfinite(y) & ~(error < 0.1) & ~is_whole
    size = np.exp((y * np.log(x)).real.astype(np.longdouble))
    slack = np.where(np.isfinite(error) & ~is_whole, error * size, 0)
    largest = np.finfo(expected.dtype).max  # within the slack, a part may or may not overflow
    bounded = (
        np.clip(z.view(largest.dtype), -largest, largest).view(z.dtype) for z in (actual, expected)
    )
    is_near = agree(*bounded, 4, slack, signs=False) & (slack > 0)
    return agree(actual, expected, 4, signs=False) | is_near | is_lost


@pytest.mark.parametrize("left", TYPES, ids=str)
def test_operations_of_two_operands(backend, left):
    for right in TYPES[TYPES.index(left) :] if DEVICE else TYPES:
        x, y = special_values(left)[:, None], special_values(right)
        if DEVICE:  # a value that is broadcast gets a pass of its own, and so a kernel
            shape = len(x), len(y)
            x, y = (np.broadcast_to(each, shape).copy() for each in (x, y))
        check_pair(backend, x, y)


def check_pair(backend, x, y):
    kinds = x.dtype.kind + y.dtype.kind
    functions = [*ARITHMETIC, *COMPARISONS, power, choose]
    if "c" in kinds:  # complex numbers have no order here
        functions = [np.add, np.subtract, np.multiply, np.divide, *COMPARISONS[:2], power, choose]
    elif kinds == "bb":
        functions.remove(np.subtract)
    values = evaluate([function(lazy(x), lazy(y)) for function in functions], backend)
    plain = for_numpy(x), for_numpy(y)
    for function, actual in zip(functions, values, strict=True):
        is_product = function is np.multiply and "c" in kinds
        expected = (unfused_product if is_product else function)(*plain)
        assert actual.dtype == expected.dtype or BFLOAT16 in (x.dtype, y.dtype), function
        expected = expected.astype(actual.dtype)
        if function is power:
            is_right = powers_agree(actual, expected, *plain)
        else:  # which of two zeros is the lesser varies, in NumPy, with the type and the CPU
            is_right = agree(actual, expected, signs=function not in (np.minimum, np.maximum))
        assert_right(function.__name__, is_right, actual, expected, x, y)


def power(x, y):
    """Of integers, negative exponents are an error."""
    return np.power(x, np.maximum(y, 0) if x.dtype.kind in "biu" and y.dtype.kind == "i" else y)


def choose(x, y):
    return np.where(y, x, y)


def saturated(x, dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    exact = [0 if n != n else int(min(max(n, low), high)) for n in x.astype("f8").tolist()]
    return np.array(exact, dtype)


@pytest.mark.parametrize("source", TYPES, ids=str)
def test_casts(backend, source):
    x = special_values(source)
    for target in TYPES:
        if source.kind == "c" and target.kind not in "bc":
            continue
        saturates = source.kind not in "biu" and target.kind in "iu"
        expected = saturated(x, target) if saturates else for_numpy(x).astype(target)
        actual = lazy(x).astype(target).eval(backend=backend)
        assert actual.dtype == target
        assert_right(str(target), agree(actual, expected), actual, expected, x)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_reductions(backend, dtype):
    """Of one term and of two. With more, their order would decide between an overflow and a NaN."""
    x = special_values(dtype)
    x = x[:: 7 if dtype.kind == "c" else 1]
    pairs = np.array(list(itertools.product(x, x)), dtype)
    functions = [np.sum] if dtype.kind == "c" else [np.sum, np.prod, np.min, np.max, np.mean]
    for terms, function in itertools.product([pairs, pairs[:, :1]], functions):
        expected = function(terms, 1)
        for expr in (lazy(terms), np.where(True, lazy(terms), terms)):  # a product, and a program
            actual = function(expr, 1).eval(backend=backend)
            assert actual.dtype == expected.dtype
            is_right = agree(actual, expected, signs=function not in (np.min, np.max))
            assert_right(function.__name__, is_right, actual, expected, *terms.T)
