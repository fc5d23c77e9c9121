"""einkern.quimb, against the results of quimb and cotengra on their own."""

import pickle

import autoray
import cotengra
import einkern
import einkern.quimb as door
import numpy as np
import pytest
import quimb
import quimb.tensor as qtn

DTYPES = ["float64", "complex128"]


def compare(call, calls=None, tolerance=1e-10):
    """Checks the result, and that einkern did so many contractions (None: at least one).

    The first call fills cotengra's caches, and the last shows that we have left nothing in them.
    """
    expected = call()
    before = door.calls()
    with door.enable():
        actual = call()
    after = door.calls()
    assert after > before if calls is None else after == before + calls
    assert type(actual) is type(expected)
    scale = np.max(np.abs(expected))
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * scale, strict=True)
    call()
    assert door.calls() == after


def random_network(seed, dtype="float64", count=7):
    """It has hyper-indices, diagonals, labels of one tensor alone, and a scalar."""
    inputs, output, _, extents = cotengra.utils.rand_equation(
        count, 3, n_out=2, n_hyper_in=2, n_hyper_out=1, d_min=1, d_max=4, seed=seed
    )
    inputs = [(*inputs[0], *inputs[0][:1]), (*inputs[1], "alone"), *map(tuple, inputs[2:]), ()]
    extents["alone"] = 3
    rng = np.random.default_rng(seed)
    parts = [rng.standard_normal([2, *(extents[x] for x in term)]) for term in inputs]
    arrays = [np.array(x + 1j * y if "complex" in dtype else x, dtype) for x, y in parts]
    return arrays, inputs, tuple(output), extents


@pytest.fixture
def plans(monkeypatch):
    """The plans that are made."""
    made = []

    def plan(*arguments, **keywords):
        made.append(einkern.plan(*arguments, **keywords))
        return made[-1]

    monkeypatch.setattr(door, "plan", plan)
    return made


@pytest.mark.parametrize("dtype", [*DTYPES, "float32", "complex64"])
@pytest.mark.parametrize("seed", range(12))
def test_networks(seed, dtype):
    arrays, inputs, output, extents = random_network(seed, dtype)
    tolerance = 1e-10 if dtype in DTYPES else 1e-4
    tree = cotengra.array_contract_tree(inputs, output, extents, optimize="greedy")
    for options in {}, {"optimize": tree}, {"optimize": "optimal"}, {"prefer_einsum": True}:
        compare(
            lambda o=options: cotengra.array_contract(arrays, inputs, output, **o), 1, tolerance
        )


def test_a_path_is_followed_by_one_plan(plans):
    tn = qtn.TN_from_edges_rand([(i, (i + 1) % 5) for i in range(5)], D=3, phys_dim=2, seed=1)
    path = [(0, 2), (2, 3), (0, 2), (0, 1)]  # a poor one, which starts with an outer product
    compare(lambda: [tn.contract(optimize=path).data for _ in range(3)], 3)
    (plan,) = plans
    assert [tuple(sorted(step)) for step in plan.explain().path[1:]] == path


@pytest.mark.parametrize("seed", range(4))
def test_slices_are_those_of_the_tree(seed):
    arrays, inputs, output, extents = random_network(seed)
    tree = cotengra.array_contract_tree(inputs, output, extents, canonicalize=False)
    tree.slice_(target_slices=4)
    compare(lambda: tree.contract(arrays), tree.nslices)
    compare(lambda: tree.contract_slice(arrays, 1), 1)
    tree.remove_ind_(next(x for x in extents if x not in tree.sliced_inds), project=0)
    compare(lambda: tree.contract(arrays), tree.nslices)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("count", [2, 7])
def test_exponents_are_stripped_as_by_cotengra(count, dtype):
    tn = qtn.MPS_rand_state(count, 3, dtype=dtype, seed=1).multiply_each(1e100)
    compare(lambda: tn.contract(all, strip_exponent=True)[0].data, 1)
    compare(lambda: float(tn.contract(all, strip_exponent=True)[1]), 1)
    zero = tn.multiply_each(0.0)
    with door.enable():
        mantissa, exponent = zero.contract(all, strip_exponent=True, check_zero=True)
    assert not mantissa.data.any()
    assert exponent == 0


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("seed", range(12))
def test_expressions_with_constants(seed, dtype):
    arrays, inputs, output, extents = random_network(seed, dtype)
    varying = sorted({seed % 8, seed * 3 % 8})
    constants = {i: array for i, array in enumerate(arrays) if i not in varying}
    expected = cotengra.array_contract(arrays, inputs, output)
    for optimize in "greedy", "optimal":
        with door.enable():
            expression = cotengra.array_contract_expression(
                inputs, output, extents, optimize=optimize, constants=constants
            )
            before = door.calls()
            actual = expression(*(arrays[i] for i in varying))
        assert door.calls() == before + 1
        np.testing.assert_allclose(actual, expected, atol=1e-10 * np.abs(expected).max())


def linear_operator(dtype, **options):
    shapes = {"a": 9, "A": 9, "b": 7, "B": 7, "s": 2, "S": 2, "v": 5, "w": 3}
    terms = "avA", "vsSw", "bwB"
    tensors = [
        qtn.rand_tensor([shapes[x] for x in term], term, dtype=dtype, seed=i)
        for i, term in enumerate(terms)
    ]
    return qtn.TensorNetwork(tensors).aslinearoperator(tuple("asb"), tuple("ASB"), **options)


@pytest.mark.parametrize("dtype", DTYPES)
def test_linear_operators(dtype):
    x = quimb.randn((126, 3), dtype="complex128", seed=1)
    compare(lambda: linear_operator(dtype) @ x[:, 0], 1)
    compare(lambda: linear_operator(dtype).H @ x, 1)
    compare(lambda: linear_operator(dtype, optimize=[(0, 2), (0, 2), (0, 1)]) @ x[:, 0].real, 1)


def test_an_operator_folds_its_constants_and_keeps_one_plan(plans):
    operator, x = linear_operator("float64", optimize=[(0, 1), (0, 1), (0, 1)]), np.ones(126)
    with door.enable():
        for _ in range(3):
            operator @ x
    (plan,) = plans
    assert len(plan.explain().steps) == 2


def test_an_operator_with_a_sliced_tree():
    arrays, inputs, output, extents = random_network(1)
    tree = cotengra.array_contract_tree(inputs, output, extents).slice(target_slices=2)
    constants = dict(enumerate(arrays[1:], 1))
    compare(
        lambda: cotengra.array_contract_expression(
            inputs, output, extents, optimize=tree, constants=constants
        )(arrays[0])
    )


def test_an_operator_outlives_the_block_and_can_be_pickled():
    operator, x = linear_operator("float64"), quimb.randn(126, seed=1)
    with door.enable():
        expected = operator @ x
        pickled = pickle.dumps(operator)
    before = door.calls()
    assert b"einkern" not in pickled
    for each in operator, pickle.loads(pickled):
        np.testing.assert_allclose(each @ x, expected, atol=1e-10)
    assert door.calls() == before


@pytest.mark.parametrize("dtype", DTYPES)
def test_dmrg(dtype):
    def energy():
        start = qtn.MPS_rand_state(10, 32, dtype=dtype, seed=1)
        solver = qtn.DMRG2(qtn.MPO_ham_heis(10).astype(dtype), bond_dims=[32], p0=start)
        solver.opts["local_eig_ham_dense"] = False
        assert solver.solve(tol=1e-9)
        return solver.energy.real

    compare(energy, tolerance=1e-8)


def test_circuits():
    def circuit():
        return qtn.circ_ansatz_1D_brickwork(7, 4, seed=1)

    compare(lambda: circuit().amplitude("0110100", simplify_sequence="R", optimize="greedy"))
    compare(lambda: circuit().amplitude("0110100", optimize="greedy"))
    compare(lambda: np.asarray(circuit().to_dense(optimize="greedy")))
    compare(lambda: circuit().local_expectation(quimb.pauli("Z"), 3, optimize="greedy"))


def test_approximate_algorithms():
    def evolved():
        tebd = qtn.TEBD(qtn.MPS_neel_state(6), qtn.ham_1d_heis(6), progbar=False)
        tebd.update_to(0.3, dt=0.1)
        return np.asarray(tebd.pt.to_dense())

    peps = qtn.PEPS.rand(4, 4, 2, seed=1)
    compare(evolved, tolerance=1e-7)
    compare(
        lambda: peps.make_norm().contract_boundary(
            max_bond=16, final_contract_opts={"optimize": "greedy"}
        ),
        tolerance=1e-7,
    )
    compare(
        lambda: qtn.HTN2D_classical_ising_partition_function(5, 5, 0.4).contract(output_inds=())
    )


def test_pairs_of_tensors():
    a, b = qtn.rand_tensor((3, 5, 7), "ijk", seed=1), qtn.rand_tensor((7, 3), "ki", seed=2)
    gate = quimb.qarray(quimb.randn((5, 5), dtype="complex128", seed=3))
    compare(lambda: (a @ b).data, 1)
    compare(lambda: a @ a, 1)
    compare(lambda: a.gate(gate, "j").data, 1)


def test_more_labels_than_letters():
    state = qtn.MPS_rand_state(101, 3, seed=1)
    compare(lambda: (state.H & state).contract(all), 1)
    compare(lambda: (state.H & state).contract(all, optimize="random-greedy"), 1)


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x.astype(object),
        lambda x: x.astype(np.longdouble),
        lambda x: (x * 9).astype(int),
        lambda x: np.ma.masked_array(x),
        autoray.lazy.array,
    ],
    ids=["object", "long double", "int", "masked", "another back end"],
)
def test_other_arrays_go_their_own_way(convert):
    arrays = [convert(quimb.randn((3, 3), seed=seed)) for seed in range(3)]
    problem = ["ab", "bc", "cd"], "ad"

    def results():
        constant = {0: arrays[0]}
        shapes = [(3, 3)] * 3
        found = [
            cotengra.array_contract(arrays, *problem),
            cotengra.array_contract(arrays, *problem, optimize=[(1, 2), (0, 1)]),
            cotengra.array_contract_expression(*problem, shapes=shapes)(*arrays),
            autoray.do("tensordot", arrays[0], arrays[1], 1),
        ]
        if isinstance(arrays[0], np.ndarray):
            expression = cotengra.array_contract_expression(
                *problem, shapes=shapes, constants=constant
            )
            found.append(expression(*arrays[1:]))
        return found

    expected, before = results(), door.calls()
    with door.enable():
        actual = results()
    assert door.calls() == before
    for x, y in zip(actual, expected, strict=True):
        assert type(x) is type(y)
        assert np.array_equal(*(z.compute() if hasattr(z, "compute") else z for z in (x, y)))


def test_a_chosen_implementation_is_kept():
    arrays, inputs, output, _ = random_network(1)
    for implementation in "cotengra", (np.einsum, np.tensordot):
        options = {"implementation": implementation}
        compare(lambda o=options: cotengra.array_contract(arrays, inputs, output, **o), 0)


def test_wrong_shapes_raise():
    with door.enable(), pytest.raises(ValueError):
        cotengra.array_contract([np.ones((3, 5)), np.ones((7, 3))], ["ab", "bc"], "ac")
