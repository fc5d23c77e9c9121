"""An order that the library chose stays in range, and `strip_exponent` goes beyond it."""

import itertools
import math

import einkern
import numpy as np
import pytest
from einkern import lazy
from networks import lattice, regular
from numpy.testing import assert_allclose, assert_array_equal

# The type, and the three factors of a chain whose written order is in range, and no other.
SCALES = [
    ("f4", 1e-30, 1e25, 1e25),
    ("f4", 1e30, 1e-25, 1e-25),
    ("c8", 1e-30, 1e25, 1e25),
    ("f8", 1e-300, 1e250, 1e250),
    ("f8", 1e300, 1e-250, 1e-250),
]


def chain(dtype, *scales, side=50):
    rng = np.random.default_rng(0)
    plain = [rng.uniform(0.5, 1.5, shape) for shape in [(side, side), (side, side), side]]
    expected = plain[0] @ plain[1] @ plain[2] * math.prod(scales)
    return [(x * scale).astype(dtype) for x, scale in zip(plain, scales, strict=True)], expected


@pytest.mark.parametrize("case", SCALES)
def test_a_reordered_chain_is_right_where_the_written_one_is(backend, case):
    (a, b, v), expected = chain(*case)
    assert einkern.explain("ij,jk,k", a, b, v).path[1] == (1, 2)
    results = [
        einkern.einsum("ij,jk,k", a, b, v, backend=backend),
        einkern.einsum("ij,jk,k", a, b, v, backend=backend, memory_limit=120),
        einkern.plan("ij,jk,k", a, b, v, backend=backend)(a, b, v),
        (lazy(a) @ b @ v).eval(backend=backend),
        ((lazy(a) @ b * 2) @ v + 0).eval(backend=backend) / 2,
    ]
    for result in results:
        assert_allclose(result, expected, rtol=1e-5)


def test_a_function_is_right_for_data_in_danger_and_then_for_other_data():
    x = einkern.placeholder((50, 50), "f4")
    (a, b, v), expected = chain(*SCALES[0])
    y = einkern.placeholder(50, "f4")
    function = einkern.compile(
        np.sqrt(x @ einkern.pack(b) @ lazy(np.eye(50, dtype="f4")) @ y), x, y
    )
    assert_allclose(function(a, v), np.sqrt(expected), rtol=1e-5)
    assert_allclose(function(a, v / 1e20), np.sqrt(expected / 1e20), rtol=1e-5)


@pytest.mark.parametrize("limit", [None, 4000])
def test_one_member_of_a_batch_is_saved_and_beta_counts_once(limit):
    rng = np.random.default_rng(0)
    a, b, v = (
        rng.uniform(0.5, 1.5, s).astype("f4") for s in [(300, 40, 40), (300, 40, 40), (300, 40)]
    )
    a[-1] *= 1e30
    b[-1] *= 1e-24
    v[-1] *= 1e-24
    b[3, 0, 0], a[5, 0, 0] = np.inf, np.nan
    out = rng.uniform(0, 1e-15, (300, 40)).astype("f4")
    expected = (a.astype("f8") @ b @ v[..., None])[..., 0] + 2 * out
    einkern.einsum("bij,bjk,bk->bi", a, b, v, out=out, beta=2, memory_limit=limit)
    assert_allclose(out, expected, rtol=1e-5)


def test_an_overflow_on_another_thread_is_noticed():
    (a, b, v), _ = chain("f4", 1e-30, 1, 1e25, side=2000)
    for row in (0, -1):
        scaled = b.copy()
        scaled[row] *= 1e25
        assert_allclose(
            einkern.einsum("ij,jk,k", a, scaled, v),
            a.astype("f8") @ (scaled.astype("f8") @ v),
            rtol=1e-4,
        )


@pytest.mark.parametrize("limit", [None, 600])
def test_rescaling_changes_no_bit(limit):
    network = regular(40, open_legs=3)
    arrays = network.arrays()
    scaled = [x * 2.0**e for x, e in zip(arrays, itertools.cycle([900, -900]))]
    plan = einkern.plan(network.spec, *arrays, memory_limit=limit)
    assert_array_equal(plan(*scaled), plan(*arrays))


def test_a_result_beyond_the_range_is_still_inf_or_0():
    big = np.diag([1e200, 0])
    assert_array_equal(einkern.einsum("ij,jk,kl", big, big, big), [[np.inf, 0], [0, 0]])
    assert_array_equal(einkern.einsum("i,i,i", *[np.array([1e-200])] * 3), 0)


@pytest.mark.parametrize("power", [30, -30])
@pytest.mark.parametrize("limit", [None, 700])
@pytest.mark.parametrize("dtype", ["f4", "c16"])
def test_the_exponent_is_stripped(backend, dtype, limit, power):
    network = lattice(4, 4, batch=7)
    arrays = network.arrays(dtype)
    scaled = [x * x.dtype.type(10.0**power) for x in arrays]
    mantissa, exponent = einkern.einsum(
        network.spec, *scaled, strip_exponent=True, memory_limit=limit, backend=backend
    )
    assert mantissa.dtype == dtype
    assert 0.1 < np.abs(mantissa).max() < 10
    assert_allclose(
        mantissa * 10 ** (exponent - 16 * power),
        network.expected(arrays),
        rtol=1e-5 if dtype == "f4" else 1e-13,
    )


@pytest.mark.parametrize("spec", ["ij,ij,ij->", "ij,ij,ij->i"])
@pytest.mark.parametrize("step", [1, -1])
def test_slices_of_very_different_sizes_agree_on_an_exponent(spec, step):
    x = np.array([0, 1e-250, 1, 1e100, 2e300, 1e300, 0])[::step, None] * [1, 1]
    mantissa, exponent = einkern.einsum(spec, x, x, x, strip_exponent=True, memory_limit=16)
    expected = np.array([0, 0, 0, 0, 16, 2, 0])[::step]
    assert_allclose(mantissa * 10 ** (exponent - 900), expected if spec.endswith("i") else 18)


def test_any_einsum_can_strip_its_exponent():
    x = np.array([3e200, 4e200])
    assert einkern.einsum("i,i", x, x, strip_exponent=True) == (pytest.approx(2.5), 401)
    assert einkern.einsum(x * 4e107, [0], [], strip_exponent=True) == (pytest.approx(2.8), 308)
    assert einkern.einsum("i,i,i", x, 0 * x, x, strip_exponent=True) == (0, 0)
    counts = np.full(3, 10**18)
    assert einkern.einsum("i,i,i", counts, counts, counts, strip_exponent=True) == (
        pytest.approx(3),
        54,
    )
    half, out = np.full(2, 1e4, "f2"), np.empty(2, "f2")
    mantissa, exponent = einkern.plan("i,i,i->i", half, half, half, strip_exponent=True)(
        half, half, half, out=out
    )
    assert mantissa is out
    assert (*out, exponent) == (1, 1, 12)
    with pytest.raises(ValueError, match="beta must be 0"):
        einkern.einsum("i,i,i->i", half, half, half, out=out, beta=1, strip_exponent=True)


@pytest.mark.parametrize("alpha", [1e-33, 1e-30, 1e10])
def test_a_rescaled_run_keeps_any_alpha(alpha):
    operands, expected = chain("f4", 1e-30, 1e25, 1e25)
    assert_allclose(einkern.einsum("ij,jk,k", *operands, alpha=alpha), expected * alpha, rtol=1e-5)


def test_a_harmless_underflow_leaves_a_small_alpha_alone():
    x = np.array([1e-200, 1])
    assert_allclose(einkern.einsum("i,i,i", x, x, np.ones(2), alpha=1e-180), 1e-180, rtol=1e-14)


@pytest.mark.parametrize("power", [210, -200])
def test_alpha_goes_into_the_stripped_exponent(power):
    x = np.ones(3)
    mantissa, exponent = einkern.einsum("i,i,i", x, x, x, alpha=10.0**power, strip_exponent=True)
    assert_allclose(mantissa * 10 ** (exponent - power), 3)


@pytest.mark.parametrize(
    ("dtype", "b", "c", "digits", "power"),
    [
        ("f4", [1e30, 1e-30, 0], [1e-30, 1e30, 0], 2, 0),
        ("f4", [1, 1e-28, 0], [0, 1e-28, 1], 1, -56),
        ("f8", [1, 1e-220, 0], [0, 1e-220, 1], 1, -440),
        ("f8", [1, 1, 0], [1, -1, 0], 0, 0),
    ],
)
@pytest.mark.parametrize("path", [[(0, 1), (0, 1)], [(1, 2), (0, 1)]])
def test_stripping_finds_a_result_far_below_its_bound(dtype, b, c, digits, power, path):
    a, b, c = np.ones(3, dtype), np.array(b, dtype), np.array(c, dtype)
    for out in None, a[:1].reshape(()):
        options = {"optimize": path, "strip_exponent": True, "out": out}
        mantissa, exponent = einkern.einsum("i,i,i", a, b, c, **options)
        assert_allclose(float(mantissa) * 10 ** (exponent - power), digits, rtol=1e-5)


def test_the_input_that_has_room_is_the_one_that_is_shifted_down():
    a, b, c = np.array([[1e-200, 1, 1], [1e-200, 1e200, 1e300], [1, 1e100, 1e-280]])
    for operands, first in ((a, b, c), (0, 1)), ((c, a, b), (1, 2)):
        result = einkern.einsum("i,i,i->i", *operands, optimize=[first, (0, 1)])
        assert_allclose(result, [0, 1e300, 1e20], rtol=1e-14)
