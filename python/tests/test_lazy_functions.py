"""The elementwise functions of expressions: their accuracy, and their special values."""

import math

import einkern
import ml_dtypes
import numpy as np
import pytest
from einkern import lazy
from numpy.testing import assert_allclose, assert_array_equal

erf, erfc = np.vectorize(math.erf), np.vectorize(math.erfc)
REFERENCES = {
    "exp": np.exp,
    "tanh": np.tanh,
    "erf": lambda x: erf(x.astype(float)),
    "gelu": lambda x: np.where(x == -np.inf, 0, x * erfc(-x.astype(float) / math.sqrt(2)) / 2),
    "silu": lambda x: x / (1 + np.exp(-x)),
    "log": np.log,
    "sqrt": np.sqrt,
    "sin": np.sin,
    "cos": np.cos,
    "relu": lambda x: np.maximum(x, 0),
}
ISAS = ["cpu:isa=portable", "cpu:isa=avx2", "cpu:isa=avx512", "cpu:isa=neon"]


@pytest.fixture(params=[*ISAS, "opencl"])
def backend(request):
    try:
        einkern.synchronize(request.param)
    except RuntimeError as error:
        if "has no instruction set" not in str(error):
            raise
        pytest.skip(str(error))
    return request.param


def arguments(dtype):
    """Every size from tiny to where exp overflows or vanishes, and the special values."""
    rng, limit = np.random.default_rng(1), math.log(np.finfo(dtype).max)
    sizes = [
        rng.uniform(0, 7, 9000),
        rng.uniform(0, 1.2 * limit, 3000),
        2 ** rng.uniform(-70, 0, 999),
    ]
    sizes.append([0, np.inf, np.nan, np.finfo(dtype).tiny / 8, 1e30])
    return np.concatenate([*sizes, *map(np.negative, sizes)]).astype(dtype)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_real_functions_are_within_a_few_units_in_the_last_place(backend, dtype):
    x, limits = arguments(dtype), np.finfo(dtype)
    chosen = einkern.placeholder((), "i4")  # so that a device compiles one kernel
    expr = sum(
        np.where(chosen == i, getattr(lazy(x), name)(), 0) for i, name in enumerate(REFERENCES)
    )
    function = einkern.compile(expr, chosen, backend=backend)
    for i, (name, reference) in enumerate(REFERENCES.items()):
        actual = function(np.int32(i))
        with np.errstate(all="ignore"):
            exact = reference(x.astype(np.longdouble))
            rounded = exact.astype(dtype)
            unit = np.spacing(abs(x if name == "gelu" else rounded))
            is_close = abs(actual - exact) <= 4 * unit + (name == "silu") * 1e3 * limits.tiny
        is_special = (actual == rounded) | (np.isnan(actual) & np.isnan(rounded))
        assert np.all(is_close | is_special), (name, x[~(is_close | is_special)][:5])


def test_complex_functions_are_numpys(backend):
    z = np.random.default_rng(2).uniform(-3, 3, (99, 2)).view("c16")[:, 0]
    functions = [np.exp, np.log, np.sqrt, np.sin, np.cos, np.tanh, np.abs, lambda w: w**z / z]
    expr = sum((i + 1) * function(lazy(z)) for i, function in enumerate(functions))
    expected = sum((i + 1) * function(z) for i, function in enumerate(functions))
    assert_allclose(expr.eval(backend=backend), expected, 1e-13, 1e-13)


def test_minimum_and_maximum_pass_a_nan_on(backend):
    x = np.tile(np.arange(70, dtype="f4"), (70, 1))
    x[np.arange(0, 70, 3), np.arange(0, 70, 3)] = np.nan
    expr = np.minimum(lazy(x).max(0), 50) + np.maximum(1, lazy(x).min(1))
    assert_array_equal(
        expr.eval(backend=backend), np.minimum(x.max(0), 50) + np.maximum(1, x.min(1))
    )


def test_a_cast_rounds_or_saturates_in_the_middle_of_a_pass(backend):
    x = np.array([0.1, -2.7, 300.5, -1e9, 2049, 65520, 1e-7], "f4")
    for dtype, expected in [
        (np.float16, [*x[:3].astype("f2"), -np.inf, 2048, np.inf, 2.0**-23]),
        (ml_dtypes.bfloat16, x.astype(ml_dtypes.bfloat16).astype("f4")),
        (np.int8, [0, -2, 127, -128, 127, 127, 0]),
    ]:
        actual = (lazy(x).astype(dtype).astype("f4") * 2).eval(backend=backend)
        assert_array_equal(actual, 2 * np.array(expected, "f4"))


def test_integers_divide_and_take_powers_as_in_numpy():
    x, y = np.arange(-9, 9, dtype="i2"), np.arange(1, 19, dtype="u1")
    for function in (np.divide, np.power, lambda a, b: a.mean() + b**2, lambda a, b: np.exp(a)):
        assert_allclose(function(lazy(x), lazy(y)).eval(), function(x, y), 1e-6, strict=True)
