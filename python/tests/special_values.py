"""The special values of each type, references for what NumPy lacks, and how results are judged."""

import math

import einkern
import ml_dtypes
import numpy as np
import pytest

ISAS = ["cpu:isa=portable", "cpu:isa=avx2", "cpu:isa=avx512", "cpu:isa=neon"]
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
COMPARISONS = [np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal]


def opened(backend):
    """Skips the test if the CPU lacks this instruction set."""
    try:
        einkern.synchronize(backend)
    except RuntimeError as error:
        if "has no instruction set" not in str(error):
            raise
        pytest.skip(str(error))
    return backend


def special_values(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        listed = [low, low + 1, -3, -1, 0, 1, 2, 7, high // 2, high // 2 + 1, high - 1, high]
        listed += [2**24 + 1, 2**53, 2**53 + 1]
        return np.array(sorted({n for n in listed if low <= n <= high}), dtype)
    limits = ml_dtypes.finfo(dtype)
    sizes = [0, limits.smallest_subnormal, limits.tiny, 0.5, 1, 3, limits.max, math.inf]
    if dtype.kind != "c":
        sizes += [2, 2.5, 1 + float(limits.eps), 6, 100]
    parts = np.array([*map(float, sizes), *(-float(size) for size in sizes), math.nan])
    if dtype.kind != "c":
        return parts.astype(dtype)
    return np.array([complex(re, im) for re in parts for im in parts], dtype)


def erf(x):
    return np.vectorize(math.erf)(x.astype(float))


def gelu(x):
    """x Phi(x), in long double. Laplace's continued fraction gives the tails to all their bits."""
    x = x.astype(np.longdouble)
    size = fraction = np.minimum(abs(x), 50)
    for term in range(400, 0, -1):
        fraction = size + term / fraction
    upper = size.astype("f4").astype(np.longdouble)  # its square is exact
    bell = np.exp(-upper * upper / 2) * np.exp((upper - size) * (upper + size) / 2)
    tail = size * bell / fraction / np.sqrt(8 * np.arctan(np.longdouble(1)))
    near = x * np.vectorize(math.erfc)((-x / np.sqrt(np.longdouble(2))).astype(float)) / 2
    return np.where(size > 1, np.where(x > 0, x - tail, -tail), near)


def silu(x):
    x = np.maximum(x.astype(np.longdouble), -1000)
    return x / (1 + np.exp(-x))


REAL_FUNCTIONS = {"erf": erf, "gelu": gelu, "silu": silu, "relu": lambda x: np.maximum(x, 0)}


def agree(actual, expected, units=0, slack=0, signs=True):
    """Where each is the other, or within some units in the last place and an absolute `slack`.

    Zeros must have one sign, if `signs`. Complex numbers are judged part by part, and beside a NaN
    no sign counts, since C leaves many of those open.
    """
    if expected.dtype.kind in "biu":
        return actual == expected
    if expected.dtype.kind == "c":
        has_nan = np.isnan(expected)
        parts = [
            agree(*(np.where(has_nan, abs(x), x) for x in pair), units, slack, signs)
            for pair in [(actual.real, expected.real), (actual.imag, expected.imag)]
        ]
        return parts[0] & parts[1]
    limits = ml_dtypes.finfo(expected.dtype)
    got, wanted = actual.astype("f8"), expected.astype("f8")
    unit = np.maximum(abs(wanted) * float(limits.eps), float(limits.smallest_subnormal))
    is_close = np.isfinite(wanted) & (abs(got - wanted) <= units * unit + slack)
    is_same = (got == wanted) | (np.isnan(got) & np.isnan(wanted))
    has_other_zero = (got == 0) & (wanted == 0) & (np.signbit(got) != np.signbit(wanted))
    return (is_close | is_same) & ~(has_other_zero & signs)
