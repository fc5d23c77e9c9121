"""Tiny calls that come back, and so are given plans."""

import einkern
import numpy as np
import pytest
from support import random_array

OFTEN = 8


def test_calls_that_differ_in_one_thing_keep_their_own_results():
    a, b = random_array((4, 4), seed=1), random_array((4, 4), seed=2)
    calls = [
        ("ij,jk->ik", a, b),
        ("ij,jk->ki", a, b),
        ("ij,jk->ik", a.T, b),
        ("ij,jk->ik", a[:3], b),
        ("ij,jk->ik", a, b[::-1]),
        ("ij,jk->ik", a, b.astype("f4")),
        ("ij,jk->ik", a, b.astype("c8")),
        ("ij,jk->ik", a[:0], b),
        ("ij,jk,kl->il", a, b, a),
        ("ij,ij", a, b),
        ("ii->i", a),
    ]
    for call in [call for call in calls for _ in range(OFTEN)] + calls:
        actual, expected = einkern.einsum(*call), np.einsum(*call)
        assert type(actual) is type(expected)
        np.testing.assert_allclose(actual, expected, rtol=1e-12, strict=True)


def test_each_call_reads_its_own_operands_into_a_new_array():
    pairs = [
        (random_array((3, 5), seed=i), random_array((5, 2), seed=99 + i)) for i in range(OFTEN)
    ]
    results = [einkern.matmul(a, b) for a, b in pairs]
    np.testing.assert_allclose(results, [a @ b for a, b in pairs])


def test_more_shapes_than_are_kept_displace_each_other():
    a = random_array((30, 30), seed=3)
    for m, n in np.ndindex(30, 30):
        for _ in range(OFTEN):
            result = einkern.einsum("ij->j", a[:m, :n])
        np.testing.assert_allclose(result, a[:m, :n].sum(axis=0), atol=1e-12)


def test_a_dtypes_metadata_does_not_reach_other_calls():
    plain = np.ones((2, 2))
    tagged = plain.astype(np.dtype("f8", metadata={"unit": "m"}))
    for _ in range(OFTEN):
        einkern.matmul(tagged, tagged)
    assert einkern.matmul(plain, plain).dtype.metadata is None


def test_a_size_that_is_set_reaches_a_call_that_has_a_plan():
    """In order, the ones are lost beside 2^24. In blocks of 8, most add up first."""
    a, b = np.ones((1, 24), "f4").repeat(16, axis=0), np.ones((24, 4), "f4")
    a[:, 0] = 2**24
    for _ in range(OFTEN):
        whole = einkern.matmul(a, b)
    assert (whole == 2**24).all()
    einkern.set_param("cpu.block.depth_bytes", 32)
    try:
        assert (einkern.matmul(a, b) == 2**24 + 16).all()
    finally:
        einkern.set_param("cpu.block.depth_bytes", 0)


def test_a_spec_is_not_taken_for_matmul():
    a = np.ones((2, 2))
    for _ in range(OFTEN):
        einkern.matmul(a, a)
    with pytest.raises(ValueError, match="@"):
        einkern.einsum("@", a, a)
