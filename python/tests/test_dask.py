"""einkern.dask.einsum against numpy.einsum, in this process and on two worker processes."""

import itertools
import os
import signal

import dask.array as da
import einkern
import einkern.dask
import numpy as np
import pytest
from distributed import Client, LocalCluster
from networks import lattice, regular

CASES = [
    ("ij,jk->ik", [(7, 9), (9, 5)]),
    ("bij,bjk->kbi", [(5, 7, 9), (5, 9, 3)]),
    ("ij,kl->likj", [(3, 5), (7, 3)]),
    ("ij,ij->", [(7, 9), (7, 9)]),
    ("ij,jk->i", [(7, 9), (9, 5)]),
    ("ba, aC", [(7, 9), (9, 5)]),
    ("abc->cab", [(5, 7, 3)]),
    ("iji->j", [(7, 5, 7)]),
    ("ii,ij->ij", [(7, 7), (7, 5)]),
    (",i->i", [(), (7,)]),
    ("...ij,...jk", [(3, 1, 5, 7), (5, 7, 3)]),
    ("ij,jk->ik", [(7, 1), (9, 5)]),
    ("ij,jk->ik", [(7, 0), (0, 5)]),
    ("ab,apc,bpd->dc", [(5, 7), (5, 3, 9), (7, 3, 5)]),
    ("ab,bc,cd,da,b->b", [(5, 7), (7, 3), (3, 9), (9, 5), (7,)]),
]


def random_operands(shapes, dtype=np.float64):
    rng = np.random.default_rng(1)
    return [np.asarray(rng.uniform(-9, 9, shape)).astype(dtype) for shape in shapes]


def chunked(operands):
    """No two alike, and with ragged ends."""
    return [da.from_array(operand, chunks=2 + n) for n, operand in enumerate(operands)]


def assert_computes_to(lazy, expected, scheduler="synchronous"):
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    result = lazy.compute(scheduler=scheduler)
    np.testing.assert_allclose(result, expected, rtol=1e-11, atol=1e-8, strict=True)


@pytest.mark.parametrize(("spec", "shapes"), CASES)
@pytest.mark.parametrize("split", [chunked, list])
def test_values_are_numpys(spec, shapes, split):
    operands = random_operands(shapes)
    assert_computes_to(einkern.dask.einsum(spec, *split(operands)), np.einsum(spec, *operands))


@pytest.mark.parametrize("chunks", [(2, 3), (6, 2), (4, 6), ((1, 5), (5, 1))])
@pytest.mark.parametrize("spec", ["ii->i", "ii", "ii,ij->j", "ij,jj,ii"])
def test_a_diagonal_may_cross_chunks_that_are_not_square(spec, chunks):
    operands = random_operands([(6, 6)] * (spec.count(",") + 1))
    lazy = einkern.dask.einsum(spec, *(da.from_array(each, chunks=chunks) for each in operands))
    assert_computes_to(lazy, np.einsum(spec, *operands))


def test_a_mask_is_refused_at_once():
    masked = np.ma.masked_equal([1, 2, 3], 2)
    for operand in (masked, da.from_array(masked, chunks=2, asarray=False)):
        with pytest.raises(TypeError, match="mask"):
            einkern.dask.einsum("i->", operand)


@pytest.mark.parametrize("optimize", [False, True, "optimal", ["einsum_path", (2, 1), (0, 1)]])
def test_every_order_of_steps_gives_the_same(optimize):
    spec, operands = "ab,bc,cd->da", random_operands([(5, 7), (7, 3), (3, 9)])
    lazy = einkern.dask.einsum(spec, *chunked(operands), optimize=optimize, split_every=2)
    assert_computes_to(lazy, np.einsum(spec, *operands), scheduler="threads")


@pytest.mark.parametrize("output", [[], [[30, ..., 2]]])
def test_the_interleaved_form(output):
    a, b = random_operands([(3, 7, 9), (9, 5)])
    lazy = einkern.dask.einsum(*chunked([a]), [..., 30, 1], b, [1, 2], *output)
    assert_computes_to(lazy, np.einsum(a, [..., 30, 1], b, [1, 2], *output))


@pytest.mark.parametrize("dtypes", ["???", "bbb", "bbd", "iDf"])
def test_every_step_is_in_the_type_of_the_result(dtypes):
    spec, operands = "ab,bc,cd->ad", random_operands([(5, 17), (17, 3), (3, 9)])
    operands = [operand.astype(dtype) for operand, dtype in zip(operands, dtypes, strict=True)]
    lazy = einkern.dask.einsum(spec, *chunked(operands), optimize=False)
    assert_computes_to(lazy, np.einsum(spec, *operands))


def test_partial_sums_of_halves_are_not_rounded_to_halves():
    terms = da.from_array(np.array([2048, 1, -2048, 2], np.float16), chunks=2)
    assert_computes_to(einkern.dask.einsum("i->", terms), np.float16(3))


@pytest.mark.parametrize(
    ("spec", "shapes"),
    [
        ("ij,jk->ik", [(3, 4), (5, 3)]),
        ("ii->i", [(1, 4)]),
        ("ij,jk->il", [(3, 4), (4, 3)]),
        ("ijk,jk", [(3, 4), (4, 3)]),
        ("ij,jk", [(3, 4)]),
    ],
)
def test_wrong_subscripts_and_shapes_raise_before_anything_is_computed(spec, shapes):
    with pytest.raises(ValueError):
        einkern.dask.einsum(spec, *chunked(random_operands(shapes)))


def test_unknown_chunk_sizes_are_refused():
    values = da.arange(9, chunks=4)
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        einkern.dask.einsum("i->", values[values > 2])


def test_a_narrower_type_needs_leave_to_cast():
    values = da.from_array(np.array([1.5, 2.5, 4.5]), chunks=2)
    with pytest.raises(TypeError):
        einkern.dask.einsum("i,i", values, values, dtype=np.int32)
    lazy = einkern.dask.einsum("i,i", values, values, dtype=np.int32, casting="unsafe")
    assert_computes_to(lazy, np.int32(21))


def two_workers():
    loopback_only = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    }
    return LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **loopback_only)


def test_two_worker_processes_share_the_chunks():
    def count_calls(dask_worker):
        original, dask_worker.einkern_calls = einkern.einsum, []

        def counted(spec, *chunks, **options):
            dask_worker.einkern_calls.append(spec)
            return original(spec, *chunks, **options)

        einkern.einsum = counted

    spec, operands = "bij,bjk->kbi", random_operands([(3, 37, 41), (3, 41, 29)])
    a, b = (da.from_array(operand, chunks=(1, 15, 15)) for operand in operands)
    with two_workers() as cluster, Client(cluster) as client:
        client.run(count_calls)
        assert_computes_to(einkern.dask.einsum(spec, a, b), np.einsum(spec, *operands), client)
        calls = dict(
            client.run(lambda dask_worker: (os.getpid(), dask_worker.einkern_calls)).values()
        )
    assert len(calls.keys() - {os.getpid()}) == 2
    assert all(calls.values())
    assert sum(map(len, calls.values())) >= 3 * 3 * 3 * 2  # one for each pair of chunks that meet


@pytest.mark.parametrize(
    "network", [lattice(5, 5, bond=3), regular(40, open_legs=7), lattice(3, 3, batch=101)]
)
def test_a_memory_limit_deals_slices_out_to_tasks(network):
    arrays = network.arrays()
    operands = [da.from_array(arrays[0], chunks=1), *arrays[1:]]
    lazy = einkern.dask.einsum(network.spec, *operands, memory_limit=600, tasks=6)
    tasks = sum(
        key[0].startswith("einkern-einsum") for key in dict(lazy.dask) if isinstance(key, tuple)
    )
    assert 6 <= tasks <= 12
    np.testing.assert_allclose(lazy.compute(scheduler="synchronous"), network.expected(arrays))


def test_a_sliced_network_survives_a_worker_that_is_killed(tmp_path):
    def die_on_the_way():
        original, calls = einkern.einsum, itertools.count()

        def dying(*arguments, **options):
            if next(calls) == 2:
                (tmp_path / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return original(*arguments, **options)

        einkern.einsum = dying

    network = lattice(5, 5, bond=3)
    arrays = network.arrays()
    lazy = einkern.dask.einsum(network.spec, *arrays, memory_limit=600, tasks=27)
    with two_workers() as cluster, Client(cluster) as client:
        client.run(die_on_the_way, workers=[next(iter(client.nthreads()))])
        result = lazy.compute(scheduler=client)
    assert (tmp_path / "killed").exists()
    assert result == lazy.compute(scheduler="synchronous")
    np.testing.assert_allclose(result, network.expected(arrays))


@pytest.mark.parametrize("chunks", [50, 17])
@pytest.mark.parametrize("scales", [(1e-30, 1e25, 1e25), (1e30, 1e-25, 1e-25), (1, 0, 1)])
def test_the_order_that_was_chosen_stays_in_range(chunks, scales):
    rng = np.random.default_rng(0)
    plain = [rng.uniform(0.5, 1.5, shape) for shape in [(50, 50), (50, 50), 50]]
    plain[2][:17] = 0
    arrays = [
        da.from_array((x * scale).astype("f4"), chunks - i)
        for i, (x, scale) in enumerate(zip(plain, scales, strict=True))
    ]
    result = einkern.dask.einsum("ij,jk,k", *arrays, split_every=2).compute(scheduler="sync")
    assert result.dtype == "f4"
    np.testing.assert_allclose(result, plain[0] @ plain[1] @ plain[2] * np.prod(scales), rtol=1e-5)
