"""Networks within a memory limit."""

import subprocess
import sys

import einkern
import numpy as np
import pytest
from networks import lattice, regular, spins
from numpy.testing import assert_allclose, assert_array_equal

NETWORKS = {
    "closed": lattice(6, 6, bond=3),
    "a prime batch": lattice(4, 4, batch=101),
    "open and summed": regular(50, open_legs=7),
    "shared indices": spins(9),
    "prime bonds": regular(8, bond=13),
}


def limit_of(network, share):
    return einkern.explain(network.spec, *network.shapes).intermediate_bytes // share


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("share", [3, 20])
def test_a_sliced_network_keeps_its_limit_and_its_value(name, share):
    network = NETWORKS[name]
    arrays, limit = network.arrays(), limit_of(network, share)
    explained = einkern.explain(network.spec, *arrays, memory_limit=limit)
    assert explained.slices > 1
    assert explained.intermediate_bytes <= limit
    assert f"slices     {explained.slices}, for" in str(explained)
    assert_allclose(
        einkern.einsum(network.spec, *arrays, memory_limit=limit), network.expected(arrays)
    )


@pytest.mark.parametrize("name", ["a prime batch", "open and summed", "prime bonds"])
@pytest.mark.parametrize("as_tensors", [False, True])
def test_slices_run_on_every_back_end(backend, name, as_tensors):
    network = NETWORKS[name]
    arrays, limit = network.arrays("f4"), limit_of(network, 8)
    operands = [einkern.asarray(x, backend=backend) for x in arrays] if as_tensors else arrays
    assert einkern.explain(network.spec, *arrays, memory_limit=limit, backend=backend).slices > 1
    result = einkern.einsum(network.spec, *operands, memory_limit=limit, backend=backend)
    assert_allclose(np.asarray(result), network.expected(arrays), rtol=1e-4)


def test_slicing_a_batch_adds_no_arithmetic():
    network = NETWORKS["a prime batch"]
    whole = einkern.explain(network.spec, *network.shapes, minimize="flops")
    limit = whole.intermediate_bytes // 10
    sliced = einkern.explain(network.spec, *network.shapes, optimize=whole.path, memory_limit=limit)
    assert list(sliced.sliced) == ["a"]
    assert sliced.flops == whole.flops


@pytest.mark.parametrize("network", [lattice(7, 7, bond=3), lattice(6, 6, batch=1001)])
def test_threads_share_slices_and_add_them_up_in_one_order(network):
    arrays, results = network.arrays("f4"), []
    order = einkern.explain(network.spec, *arrays, memory_limit=limit_of(network, 30))
    for threads in (1, 2, 3, 7):
        einkern.set_num_threads(threads)
        assert einkern.explain(network.spec, *arrays, optimize=order).threads == threads
        results.append(einkern.einsum(network.spec, *arrays, optimize=order))
    einkern.set_num_threads(0)
    assert_allclose(results[0], network.expected(arrays), rtol=1e-4)
    for result in results[1:]:
        assert_array_equal(result, results[0])


def test_a_network_that_is_bound_by_memory_is_sliced_for_the_cache():
    network = lattice(3, 3, batch=100_001)
    arrays = network.arrays()
    assert einkern.explain(network.spec, *arrays).intermediate_bytes < 8 * 100_001 * 8
    assert_allclose(einkern.einsum(network.spec, *arrays), network.expected(arrays))


@pytest.mark.parametrize("beta", [0, 2])
@pytest.mark.parametrize("as_tensor", [False, True])
def test_the_output_of_a_sliced_network_may_be_its_input(backend, as_tensor, beta):
    a = np.random.default_rng(0).integers(-3, 4, (23, 23)).astype("f4")
    expected = 3 * (a @ a @ a).T + beta * a
    x = einkern.asarray(a.copy(), backend=backend) if as_tensor else a
    einkern.einsum(
        "ij,jk,kl->li", x, x, x, out=x, alpha=3, beta=beta, memory_limit=500, backend=backend
    )
    assert_array_equal(np.asarray(x), expected)


def test_slices_of_a_narrow_result_are_rounded_once():
    ones = np.ones((3001, 2), "f2")
    path = ["einsum_path", (0, 1), (0, 1)]  # its intermediate has the summed index
    assert (
        einkern.explain("ij,ik,ik->j", ones, ones, ones, optimize=path, memory_limit=64).slices
        > 1000
    )
    result = einkern.einsum("ij,ik,ik->j", ones, ones, ones, optimize=path, memory_limit=64)
    assert_array_equal(result, np.full(2, 6002, "f2"), strict=True)


def test_the_default_limit_is_half_of_what_the_process_may_have():
    program = (
        "import resource, einkern\n"
        "resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))\n"
        "m = (16000, 16000)\n"
        "print(einkern.explain('ij,jk,kl', m, m, m, minimize='flops').intermediate_bytes)"
    )
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert 1 << 27 < int(printed.stdout) <= 1 << 29


def test_slices_avoid_repeating_the_sum_of_a_label_that_one_input_has():
    shapes = (4000, 64, 32), (32, 512), (512, 30)
    whole = einkern.explain("bij,jk,kl->il", *shapes)
    sliced = einkern.explain("bij,jk,kl->il", *shapes, memory_limit=4000)
    assert sliced.slices > 1
    assert sliced.flops < 1.5 * whole.flops
