"""Gradients of an einsum: their values, their cost, their memory and their range."""

import einkern
import ml_dtypes
import numpy as np
import opt_einsum
import pytest
from hypothesis import given
from hypothesis import strategies as st
from networks import Network, lattice, regular, spins
from numpy.testing import assert_allclose, assert_array_equal
from support import VIEWS, random_array, specs


def whole_numbers(shape, dtype, seed):
    """Their sums are exact in any order."""
    return np.asarray(
        np.round(2 * random_array(tuple(shape), "c16" if dtype == "c16" else "f8", seed))
    ).astype(dtype)


def by_definition(spec, operands, cotangent, position):
    """An einsum is linear in each operand, so a derivative is its value for a single 1."""
    operand = operands[position]
    gradient = np.zeros(operand.shape, cotangent.dtype)
    for index in np.ndindex(operand.shape):
        unit = np.zeros_like(gradient)
        unit[index] = 1
        replaced = [*operands[:position], unit, *operands[position + 1 :]]
        gradient[index] = (np.einsum(spec, *replaced, optimize=True) * cotangent).sum()
    return gradient


@given(specs(5), st.sampled_from(["f8", "f4", "c16", "i8"]), st.booleans(), st.data())
def test_any_subset_is_what_the_definition_gives(case, dtype, conjugate, data):
    spec, shapes = case
    views = st.sampled_from(VIEWS)
    operands = [data.draw(views)(whole_numbers(s, dtype, i)) for i, s in enumerate(shapes)]
    try:
        expected = np.einsum(spec, *operands)
    except ValueError:  # the output drops the ellipsis
        with pytest.raises(ValueError, match="ellipsis"):
            einkern.gradients(spec, *operands)
        return
    cotangent = data.draw(views)(whole_numbers(expected.shape, dtype, 9))
    small = [k for k, operand in enumerate(operands) if operand.size <= 60]
    wrt = data.draw(st.permutations(small))[: data.draw(st.integers(0, len(small)))]
    options = {"cotangent": cotangent, "wrt": wrt, "conjugate": conjugate}
    value, found = einkern.value_and_gradients(spec, *operands, **options)
    assert_array_equal(value, expected)
    factors = [operand.conj() if conjugate else operand for operand in operands]
    for k, one, other in zip(
        wrt, found, einkern.gradients(spec, *operands, **options), strict=True
    ):
        assert (one.shape, one.dtype) == (shapes[k], dtype)
        assert_array_equal(one, by_definition(spec, factors, cotangent, k))
        assert_array_equal(other, one)


def test_values_worked_out_by_hand():
    a, b = np.array([[1.0, 2], [3, 4]]), np.array([5.0, 7])
    assert_array_equal(einkern.gradients("ii", a)[0], np.eye(2))
    assert_array_equal(einkern.gradients("ij,j->", a, b)[0], [[5, 7], [5, 7]])
    assert_array_equal(einkern.gradients("ij,ij->ij", a, b[None], wrt=[-1])[0], [[4, 6]])
    assert einkern.value_and_gradients(",", 2j, 3.0) == (6j, (3, 2j))
    assert einkern.value_and_gradients(",", 2j, 3.0, conjugate=True) == (6j, (3, -2j))
    assert_array_equal(einkern.gradients(a, ["x", "y"], b, ["y"], ["x"], cotangent=b)[1], [26, 38])


def environment(network, arrays, cotangent, position):
    """By NumPy, for a tensor without a repeated label."""
    own = network.terms[position]
    terms = [*network.terms[:position], *network.terms[position + 1 :], network.output]
    others = [*arrays[:position], *arrays[position + 1 :], cotangent]
    ones = [np.ones(network.extents[label]) for label in own]
    return Network(terms + [[label] for label in own], own, network.extents).expected(others + ones)


def cotangent_for(network, dtype="f8"):
    shape = tuple(network.extents[label] for label in network.output)
    return (1.5 + random_array(shape, dtype)).astype(dtype)


def check(network, arrays, wrt, rtol=1e-9, convert=lambda x: x, **options):
    cotangent = cotangent_for(network, arrays[0].dtype)
    value, found = einkern.value_and_gradients(
        network.spec, *map(convert, arrays), cotangent=convert(cotangent), wrt=wrt, **options
    )
    assert_allclose(np.asarray(value), network.expected(arrays), rtol=rtol)
    for k, gradient in list(zip(wrt, found, strict=True))[:: len(wrt) // 6 + 1]:
        assert_allclose(np.asarray(gradient), environment(network, arrays, cotangent, k), rtol=rtol)
    # Each tensor with its own environment is the whole network again.
    whole = (network.expected(arrays) * cotangent).sum()
    for k, gradient in zip(wrt, found, strict=True):
        assert_allclose((np.asarray(gradient, "f8") * arrays[k]).sum(), whole, rtol=rtol)


def chain(count, extent=9):
    """Matrices that act in turn on a batch of vectors."""
    terms = [[0, 1], *([i, i + 1] for i in range(1, count + 1))]
    return Network(terms, [0, count + 1], dict.fromkeys(range(count + 2), extent))


def with_lone_labels(network):
    terms = [[*term, 900 + k] if k % 3 == 0 else term for k, term in enumerate(network.terms)]
    return Network(terms, network.output, network.extents | {900 + k: 3 for k in range(len(terms))})


NETWORKS = {
    "closed": lattice(6, 6, bond=3),
    "a prime batch": lattice(4, 4, batch=101),
    "open and summed": regular(50, open_legs=7),
    "shared indices": spins(8),
    "prime bonds": regular(8, bond=13),
    "lone labels": with_lone_labels(lattice(4, 5, bond=3, batch=7)),
}


def explain(network, wrt, **options):
    return einkern.explain(network.spec, *network.shapes, wrt=wrt, **options)


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("share", [1, 3, 12])
@pytest.mark.parametrize("every", [1, 5])
def test_a_network_keeps_its_limit_and_its_gradients(name, share, every):
    network = NETWORKS[name]
    wrt = range(every - 1, len(network.terms), every)
    limit = explain(network, wrt).intermediate_bytes // share
    assert explain(network, wrt, memory_limit=limit).intermediate_bytes <= limit
    check(network, network.arrays(), wrt, memory_limit=limit)


@given(st.integers(0, 999), st.data())
def test_any_slices_and_checkpoints_give_the_same(seed, data):
    network = regular(10, bond=data.draw(st.sampled_from([2, 3, 5])), open_legs=seed % 3, seed=seed)
    arrays = [np.round(2 * random_array(s, "c16", i)) for i, s in enumerate(network.shapes)]
    options = {
        "cotangent": np.round(cotangent_for(network, "c16")),
        "wrt": sorted(data.draw(st.sets(st.integers(0, 9), min_size=1))),
        "conjugate": seed % 2 == 1,
    }
    value, expected = einkern.value_and_gradients(network.spec, *arrays, **options)
    order = einkern.explain(network.spec, *arrays)
    labels = data.draw(st.sets(st.sampled_from(sorted(network.extents)), max_size=3))
    sliced = tuple((ord(opt_einsum.get_symbol(x)), data.draw(st.integers(1, 2))) for x in labels)
    options["optimize"] = type(order)(**vars(order) | {"_sliced": sliced})
    whole = explain(network, options["wrt"], optimize=options["optimize"], dtype="c16")
    options["memory_limit"] = max(
        whole.intermediate_bytes * data.draw(st.integers(5, 10)) // 10, 999
    )
    found = einkern.value_and_gradients(network.spec, *arrays, **options)
    assert_array_equal(found[0], value)
    for one, other, wanted in zip(
        found[1], einkern.gradients(network.spec, *arrays, **options), expected, strict=True
    ):
        assert_array_equal(one, wanted)
        assert_array_equal(other, wanted)


@pytest.mark.parametrize("name", ["a prime batch", "prime bonds"])
@pytest.mark.parametrize("as_tensors", [False, True])
def test_slices_run_on_every_back_end(backend, name, as_tensors):
    network = NETWORKS[name]
    wrt = [0, 3, 6]
    limit = explain(network, wrt, dtype="f4").intermediate_bytes // 5
    assert explain(network, wrt, dtype="f4", memory_limit=limit, backend=backend).slices > 1
    convert = (lambda x: einkern.asarray(x, backend=backend)) if as_tensors else np.asarray
    check(network, network.arrays("f4"), wrt, 1e-4, convert, memory_limit=limit, backend=backend)


def test_a_diagonal_is_cleared_on_every_back_end(backend):
    a, b = (einkern.asarray(random_array(s), backend=backend) for s in [(3, 3, 5), (5,)])
    found = einkern.gradients("iij,j->", a, b)[0]
    assert isinstance(found, einkern.Tensor)
    assert_array_equal(found.numpy(), np.eye(3)[:, :, None] * b.numpy())


@pytest.mark.parametrize("network", [*NETWORKS.values(), chain(300)])
def test_all_cost_three_times_the_value_and_one_twice_at_most(network):
    order = einkern.explain(network.spec, *network.shapes, minimize="flops")
    everything = explain(network, range(len(network.terms)), optimize=order.path)
    assert 2 * order.flops < everything.flops <= 3.05 * order.flops
    assert explain(network, [1], optimize=order.path).flops <= 2.05 * order.flops


def test_slicing_a_batch_adds_no_arithmetic():
    network = NETWORKS["a prime batch"]
    whole = explain(network, range(16))
    limit = whole.intermediate_bytes // 10
    sliced = explain(network, range(16), optimize=whole.path, memory_limit=limit)
    assert (list(sliced.sliced), sliced.flops) == (["a"], whole.flops)


def test_a_long_chain_is_computed_again_in_a_small_share_of_its_memory():
    network = chain(600)
    written = ["einsum_path", (0, 1), *((0, last) for last in range(599, 0, -1))]
    whole = explain(network, range(601), optimize=written)
    options = {"optimize": written, "memory_limit": whole.intermediate_bytes // 25}
    lean = explain(network, range(601), **options)
    assert lean.intermediate_bytes <= options["memory_limit"]
    assert lean.slices == 1 and whole.flops < lean.flops < 2.2 * whole.flops
    check(network, network.arrays(), range(0, 601, 200), **options)


def test_time_and_memory_are_linear_in_the_operands():
    count = 10_000
    swap = np.array([[0.0, 1], [1, 0]])
    ring = [part for i in range(count) for part in (swap, [i, (i + 1) % count])]
    value, found = einkern.value_and_gradients(*ring, [])
    assert value == 2
    assert_array_equal(found, np.broadcast_to(swap, (count, 2, 2)))


def test_the_bits_do_not_depend_on_the_threads():
    network = lattice(5, 5, bond=4, batch=37)
    arrays, results = network.arrays("f4"), []
    limit = explain(network, range(25), dtype="f4").intermediate_bytes // 4
    try:
        for threads in (1, 2, 5):
            einkern.set_num_threads(threads)
            results.append(einkern.gradients(network.spec, *arrays, memory_limit=limit))
    finally:
        einkern.set_num_threads(0)
    for found in zip(*results, strict=True):
        assert found[0].tobytes() == found[1].tobytes() == found[2].tobytes()


def test_slices_of_a_narrow_type_are_rounded_once():
    x, w = np.ones((4099, 3), ml_dtypes.bfloat16), np.ones((3, 3), ml_dtypes.bfloat16)
    options = {"wrt": [2], "optimize": [(0, 1), (0, 1)], "memory_limit": 150}
    assert einkern.explain("bi,ij,jk->bk", x, w, w, **options).slices > 400
    (found,) = einkern.gradients("bi,ij,jk->bk", x, w, w, **options)
    assert_array_equal(found, np.full((3, 3), 3 * 4099).astype(ml_dtypes.bfloat16))


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8"])
@pytest.mark.parametrize("share", [1, 6])
@pytest.mark.parametrize("name", ["closed", "open and summed", "a prime batch"])
def test_an_order_that_leaves_the_range_is_rescaled(dtype, share, name):
    network = NETWORKS[name]
    arrays, wrt = network.arrays(dtype), range(len(network.terms))
    limit = explain(network, wrt, dtype=dtype).intermediate_bytes // share
    expected = einkern.value_and_gradients(network.spec, *arrays, memory_limit=limit)
    # The factors cancel in pairs as they are written, but not in the order that is chosen.
    factors = [2.0 ** (np.finfo(dtype).maxexp * 3 // 5 * (-1) ** k) for k in wrt]
    scaled = [x * np.finfo(dtype).dtype.type(f) for x, f in zip(arrays, factors, strict=True)]
    value, found = einkern.value_and_gradients(network.spec, *scaled, memory_limit=limit)
    assert_allclose(value, expected[0], rtol=1e-4)
    for gradient, wanted, factor in zip(found, expected[1], factors, strict=True):
        assert_allclose(gradient.astype("c16") * factor, wanted, rtol=1e-4)


def test_a_device_is_rescaled_too(backend):
    big, small = np.full((3, 3), 1e30, "f4"), np.full((3, 3), 1e-30, "f4")
    (found,) = einkern.gradients(
        "ij,jk,kl,lm,mi", *[small, big, big, small, small], wrt=[4],
        optimize=[(1, 2), (0, 3), (0, 2), (0, 1)], backend=backend,
    )  # fmt: skip
    assert_allclose(found, np.full((3, 3), 27), rtol=1e-5)


def test_a_sum_over_slices_follows_them_as_they_grow():
    x = np.ones((6, 2), "f4") * np.float32(2.0) ** np.arange(-125, 125, 48, dtype="f4")[:, None]
    small, big = np.full((2, 2), 2.0**-100, "f4"), np.full((2, 2), 2.0**60, "f4")
    spec, operands = "bi,b,ij,jk,kl->l", [x, np.full(6, 2.0**30, "f4"), small, small, big]
    order = einkern.explain(spec, *operands, optimize=[(2, 3), (2, 3), (0, 2), (0, 1)])
    sliced = type(order)(**vars(order) | {"_sliced": ((ord("b"), 1),)})
    assert einkern.explain(spec, *operands, wrt=[2, 3], optimize=sliced).slices == 6
    found = einkern.gradients(spec, *operands, wrt=[2, 3], optimize=sliced)
    expected = einkern.gradients(spec, *operands, wrt=[2, 3], dtype="f8")
    assert_allclose(found, expected, rtol=1e-6)


A = np.ones((2, 3))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"wrt": [2]}, ValueError, "wrt has 2, but there are 2 operands"),
        ({"wrt": [0, -2]}, ValueError, "twice"),
        ({"wrt": 0}, TypeError, "must list the positions"),
        (
            {"cotangent": np.ones(2)},
            ValueError,
            "the cotangent has rank 1, but the einsum's result",
        ),
        ({"cotangent": A}, ValueError, "axis 1 of the cotangent has extent 3"),
        ({"cotangent": np.ma.ones((2, 2))}, TypeError, "a mask"),
        ({"alpha": 2}, TypeError, "alpha"),
    ],
)
def test_a_wrong_argument_is_named(options, error, message):
    with pytest.raises(error, match=message):
        einkern.gradients("ij,kj->ik", A, A, **options)


def test_booleans_have_no_gradients():
    with pytest.raises(TypeError, match="gradient 0 is bool"):
        einkern.gradients("ij,kj", A > 0, A > 0)


def test_a_limit_that_nothing_fits_and_a_hopeless_network_are_refused():
    with pytest.raises(MemoryError, match="memory limit of 4 bytes"):
        einkern.gradients("ij,jk,kl", A, A.T, A, memory_limit=4)
    network = lattice(14, 14, bond=16)
    with pytest.raises(MemoryError):
        explain(network, [0, 1], effort=0.01)
