"""The search for an order, its labels, and how it meets NumPy, opt_einsum and cotengra."""

import math
import pickle
import signal
import time

import cotengra
import einkern
import numpy as np
import opt_einsum
import pytest
from networks import lattice, regular, spins
from numpy.testing import assert_allclose, assert_array_equal
from support import random_array

A, B, C = random_array((3, 5)), random_array((5, 7)), random_array((7, 2))


def path_of(network, **options):
    return einkern.einsum_path(network.spec, *network.shapes, **options)[0][1:]


def test_a_shuffled_lattice_costs_no_more_than_going_through_it_row_by_row():
    side = 16  # a site then multiplies a boundary of side + 1 bonds by 4 new elements
    network = lattice(side, side)
    products, largest = network.cost(path_of(network, minimize="flops"))
    assert products <= side**2 * 2 ** (side + 3)
    assert largest <= 2 ** (side + 3)


def test_indices_that_many_tensors_share_are_eliminated():
    side = 14  # a transfer matrix has one spin of each column, and the one that is being added
    network = spins(side)
    assert network.cost(path_of(network))[0] <= len(network.terms) * 2 ** (side + 1)


@pytest.mark.parametrize("seed", range(3))
def test_the_search_beats_opt_einsums_and_its_own_with_no_effort(seed):
    network = regular(120, seed=seed)
    theirs = opt_einsum.contract_path(network.spec, *network.shapes, shapes=True)[0]
    quick, good = (
        network.cost(path_of(network, effort=e, minimize="flops"))[0] for e in (1e-6, 0.1)
    )
    assert good < min(quick, network.cost(theirs)[0])


def test_each_objective_wins_by_its_own_measure():
    shapes = [(10, 2), (2, 10), (10, 100)]  # (A B) C stores 100 elements, and A (B C) 200
    fewest, smallest = (einkern.explain("ij,jk,kl", *shapes, minimize=m) for m in ("flops", "size"))
    assert (fewest.flops, fewest.intermediate_bytes) == (2 * 4000, 8 * 200)
    assert (smallest.flops, smallest.intermediate_bytes) == (2 * 10200, 8 * 100)

    shapes = [(100, 100, 2), (2, 2), (100, 2, 3)]  # a few more products, to move far fewer bytes
    fewest, fastest = (
        einkern.explain("abi,ij,bjk", *shapes, minimize=m) for m in ("flops", "time")
    )
    assert fewest.flops <= fastest.flops
    assert fastest.bytes <= fewest.bytes


def test_the_order_and_the_slices_are_the_same_on_any_number_of_threads():
    network, found = regular(100, open_legs=2), []
    for threads in (1, 2, 7):
        einkern.set_num_threads(threads)
        explained = einkern.explain(
            network.spec, *network.shapes, effort=0.05, memory_limit=1 << 14
        )
        found.append((explained.path, explained.sliced))
    einkern.set_num_threads(0)
    assert found[0][1]
    assert found[0] == found[1] == found[2]


def test_100000_operands_are_ordered_and_contracted():
    count, turn = 100_000, np.array([[0, 1], [-1, 0]])
    pairs = [(turn, [i, (i + 1) % count]) for i in np.random.default_rng(0).permutation(count)]
    assert einkern.einsum(*(part for pair in pairs for part in pair), []) == 2


def test_einsum_path_gives_what_numpy_can_follow():
    path, text = einkern.einsum_path("ij,jk,kl", A, (5, 7), C.tolist(), optimize="optimal")
    assert path == ["einsum_path", (1, 2), (0, 1)]
    assert "FLOPs      200" in text
    assert_allclose(np.einsum("ij,jk,kl", A, B, C, optimize=path), A @ B @ C)
    for arguments, keywords in [
        (("ij", A), {}),
        (("ij,jk", A, B), {}),
        (("ij,jk,kl", A, B, C), {"optimize": False}),
    ]:
        assert (
            einkern.einsum_path(*arguments, **keywords)[0]
            == np.einsum_path(*arguments, **keywords)[0]
        )
    with pytest.raises(ValueError, match="label 'j' has extent 5"):
        einkern.einsum_path("ij,jk,kl", A, A, A)


def test_a_hopeless_network_is_described_but_refused():
    network = regular(1000)
    explained = einkern.explain(network.spec, *network.shapes, effort=0.02)
    products, largest = network.cost(explained.path[1:])
    assert products > 2**100
    assert math.log2(explained.flops) == pytest.approx(math.log2(2 * products), abs=1e-3)
    assert explained.log2_largest == math.log2(largest)
    assert "FLOPs      2^" in str(explained)
    with pytest.raises(MemoryError, match=r"needs over 2\^\d+ bytes .* and 2\^\d+ FLOPs"):
        einkern.einsum(network.spec, *network.arrays(), effort=0.02)
    network = regular(330)
    with pytest.raises(MemoryError, match=r"would take about .* days"):
        einkern.plan(network.spec, *network.shapes, effort=0.02)


def test_tensors_beyond_any_memory_are_described():
    huge = (10**12, 10**12)
    assert math.log10(einkern.explain("ij,jk,kl", huge, huge, huge).flops) == pytest.approx(
        36.602, abs=1e-3
    )
    assert einkern.einsum_path("ij,jk", huge, huge)[0] == ["einsum_path", (0, 1)]


@pytest.mark.parametrize("effort", [1000, 1e-6])
def test_a_signal_stops_a_search_and_a_sliced_run(effort):
    def interrupt(*_):
        raise KeyboardInterrupt

    network = regular(200)
    previous = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, 0.3)
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        einkern.einsum(network.spec, *network.arrays(), effort=effort, memory_limit=1 << 24)
    signal.signal(signal.SIGALRM, previous)
    assert time.monotonic() - start < 30  # of many minutes


@pytest.mark.parametrize(
    "labels",
    ["0123", "αβγδ", "一丁七万", "\x80\xa0\U0001f600\U0010ffff", "\ud800\ud801\udfff\ue000"],
)
def test_labels_may_be_digits_and_any_code_point_above_ascii(labels):
    i, j, k, m = labels
    assert_allclose(einkern.einsum(f"{m}{j},{j}{i}", A, B), (A @ B).T)
    assert_allclose(einkern.einsum(f"{i}{j},{j}{k},{k}{m}->{m}{i}", A, B, C), (A @ B @ C).T)
    assert_allclose(einkern.einsum(f"{i}{j},{j}{k}", einkern.lazy(A), B).eval(), A @ B)
    assert str(einkern.explain(f"{i}{j},{j}{k},{k}{m}", A, B, C)).replace("\n", "").isprintable()


def test_interleaved_labels_may_be_any_hashable_values():
    assert_allclose(einkern.einsum(A, ["row", (1, 2)], B, [(1, 2), None], [None, "row"]), (A @ B).T)
    assert_allclose(einkern.einsum(A, [-1, "j"], B, ["j", -2]), (A @ B).T)
    assert_allclose(einkern.einsum(A, [..., 1 << 40], B, [1 << 40, 0]), A @ B)
    assert_allclose(einkern.einsum(A, "ij", B, "jk", C, "kl"), A @ B @ C)
    with pytest.raises(TypeError, match="cannot be sorted"):
        einkern.einsum(A, [0, "j"], B, ["j", "k"])
    shapes = (10, 2), ["i", "j"], (2, 10), ["j", "k"], (10, 100), ["k", "wide"]
    assert einkern.explain(*shapes, memory_limit=400).sliced == {"wide": 25}


@pytest.mark.parametrize(
    "optimiser",
    [
        opt_einsum.RandomGreedy(max_repeats=2),
        cotengra.GreedyOptimizer(),
        opt_einsum.paths.greedy,
        "dp",
    ],
)
def test_other_libraries_optimisers_are_taken(optimiser):
    network = lattice(4, 4, batch=3)
    arrays = network.arrays()
    assert_allclose(
        einkern.einsum(network.spec, *arrays, optimize=optimiser), network.expected(arrays)
    )


def test_a_tree_of_cotengras_is_followed_with_its_slices():
    network = lattice(5, 5, bond=3)
    names = [[f"bond {label}" for label in term] for term in network.terms]
    tree = cotengra.array_contract_tree(names, [], shapes=network.shapes, optimize="greedy")
    tree.slice_(target_slices=9)
    explained = einkern.explain(network.spec, *network.shapes, optimize=tree)
    assert explained.path[1:] == list(tree.get_path())
    assert explained.slices == tree.nslices > 1
    arrays = network.arrays()
    assert_allclose(einkern.einsum(network.spec, *arrays, optimize=tree), network.expected(arrays))
    with pytest.raises(ValueError, match="the tree is for other operands"):
        einkern.einsum("ij,jk,kl", A, B, C, optimize=tree)


def test_our_optimiser_serves_opt_einsum_and_cotengra():
    network = lattice(9, 9)
    ours = pickle.loads(pickle.dumps(einkern.Optimizer(effort=0.02, minimize="flops")))
    paths = [
        opt_einsum.contract_path(network.spec, *network.shapes, shapes=True, optimize=ours)[0],
        cotengra.einsum_tree(network.spec, *network.shapes, optimize=ours).get_path(),
    ]
    assert all(network.cost(path)[0] <= 9**2 * 2**12 for path in paths)
    arrays = network.arrays()
    assert_allclose(einkern.einsum(network.spec, *arrays, optimize=ours), network.expected(arrays))


def test_a_pickled_plan_carries_its_order_and_its_slices():
    network = regular(60, open_legs=3)
    plan = einkern.plan(network.spec, *network.shapes, memory_limit=2000, effort=0.01)
    options = plan.__reduce__()[1][3]
    assert list(options.path) == plan.explain().path[1:]
    assert options.sliced
    copy, arrays = pickle.loads(pickle.dumps(plan)), network.arrays()
    assert copy.explain() == plan.explain()
    assert_array_equal(copy(*arrays), plan(*arrays))


@pytest.mark.parametrize(
    ("error", "options"),
    [
        (ValueError, {"effort": -1}),
        (ValueError, {"effort": math.nan}),
        (ValueError, {"effort": math.inf}),
        (TypeError, {"effort": "much"}),
        (ValueError, {"minimize": "bytes"}),
        (ValueError, {"memory_limit": 0}),
        (TypeError, {"memory_limit": "1G"}),
    ],
)
def test_a_bad_option_is_named(error, options):
    with pytest.raises(error, match=next(iter(options))):
        einkern.einsum("ij,jk,kl", A, B, C, **options)


def test_a_step_too_large_to_plan_is_still_explained():
    assert einkern.explain("ij,jk", (2**21, 2**21), (2**21, 2**21)).flops > 2**62
    assert len(einkern.explain("aj,jb,j->", (2**31, 2), (2, 2**31), (2,)).steps) == 2


def test_errors_name_labels_as_they_were_given():
    m = np.ones((2, 2))
    for call in einkern.einsum, einkern.explain, einkern.einsum_path:
        with pytest.raises(ValueError, match="label 'z' is in the output"):
            call(m, ["a", "b"], m, ["b", "c"], m, ["c", "d"], ["a", "z"])
        with pytest.raises(ValueError, match="label -7"):
            call(m, [0, -7], np.ones((3, 2)), [-7, 1])


def test_a_spec_with_surrogates_is_checked_too():
    m = np.ones((2, 2))
    assert einkern.einsum("\ud800b,bc->c", m, m).tolist() == [4, 4]
    for spec in "\ud800b,bc,c", "\ud800$,$c":
        with pytest.raises(ValueError, match="not a spec of 2 operands"):
            einkern.einsum(spec, m, m)
