"""einkern.pyscf, against PySCF's own results."""

import inspect
import subprocess
import sys
import threading

import einkern
import einkern.pyscf as door
import h5py
import numpy as np
import pytest
from pyscf import adc, cc, ci, gto, lib, mcscf, mp, mrpt, scf, tdscf
from pyscf.cc import gccsd, rccsd

rng = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def take_small_products(monkeypatch):
    monkeypatch.setattr(door, "MIN_GEMM_VOLUME", 1)


def random(*shape, dtype=float):
    values = rng.standard_normal(shape)
    return (values + 1j * rng.standard_normal(shape) if dtype is complex else values).astype(dtype)


def compare(call, calls=None, tolerance=1e-12):
    """Checks the result, and that einkern did so many contractions (None: at least one)."""
    before = door.calls()
    expected = call()
    assert door.calls() == before
    with door.enable():
        actual = call()
    assert door.calls() > before if calls is None else door.calls() == before + calls
    assert np.asarray(actual).dtype == np.asarray(expected).dtype
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, strict=True)


def run(program):
    subprocess.run([sys.executable, "-c", program], check=True)


def water(**options):
    atoms = "O 0 0 0.1173; H 0 0.7572 -0.4692; H 0 -0.7572 -0.4692"
    return gto.M(atom=atoms, basis="6-31g", verbose=0, **options)


def complex_ghf():
    mean_field = scf.RHF(water()).run().to_ghf()
    phases = np.exp(1j * rng.uniform(0, 6, len(mean_field.mo_energy)))
    mean_field.mo_coeff = np.asarray(mean_field.mo_coeff) * phases
    return mean_field


@pytest.mark.parametrize(
    ("method", "make_mean_field"),
    [
        (cc.CCSD, lambda: scf.RHF(water()).run()),
        (cc.CCSD, lambda: scf.RHF(water()).density_fit().run()),
        (lambda field: cc.CCSD(field).set(direct=True), lambda: scf.RHF(water()).run()),
        (lambda field: cc.CCSD(field).set(max_memory=1), lambda: scf.RHF(water()).run()),
        (rccsd.RCCSD, lambda: scf.RHF(water()).run()),
        (cc.UCCSD, lambda: scf.UHF(water(charge=1, spin=1)).run()),
        (gccsd.GCCSD, lambda: scf.RHF(water()).run().to_ghf()),
        (gccsd.GCCSD, complex_ghf),
    ],
    ids=["CCSD", "fitted", "direct", "on disk", "RCCSD", "UCCSD", "GCCSD", "complex GCCSD"],
)
def test_coupled_cluster_energies_agree(method, make_mean_field):
    mean_field = make_mean_field()

    def energy():
        solver = method(mean_field).run(conv_tol=1e-9)
        assert solver.converged
        assert solver.t2[0].dtype == np.asarray(mean_field.mo_coeff).dtype
        return solver.e_corr

    compare(energy, tolerance=1e-8)


def test_what_follows_the_amplitudes_agrees():
    mean_field = scf.RHF(water()).run()

    def properties():
        solver = cc.CCSD(mean_field).run(conv_tol=1e-9)
        gradients = [x.nuc_grad_method().kernel() for x in (solver, mp.MP2(mean_field).run())]
        return np.hstack([solver.ccsd_t(), solver.ipccsd()[0], *map(np.ravel, gradients)])

    compare(properties, tolerance=1e-6)


@pytest.mark.parametrize(
    "method",
    [
        lambda field: ci.CISD(field).run().e_tot,
        lambda field: adc.ADC(field).set(method="adc(3)").kernel(nroots=1)[0],
        lambda field: tdscf.TDHF(field).run(nstates=2).e,
        lambda field: mrpt.NEVPT(mcscf.CASCI(field, 4, 4).run()).kernel(),
        lambda field: mcscf.CASSCF(field.density_fit(), 2, 2).run(conv_tol=1e-9).e_tot,
        lambda field: scf.RKS(field.mol).density_fit().run().e_tot,
    ],
    ids=["CISD", "ADC", "TDHF", "NEVPT2", "fitted CASSCF", "fitted DFT"],
)
def test_other_methods_agree(method):
    mean_field = scf.RHF(water()).run()
    compare(lambda: method(mean_field), tolerance=1e-6)


@pytest.mark.parametrize("dtype", [float, complex])
def test_einsum_keeps_its_conventions(dtype):
    a, b, c = random(9, 11, 7, dtype=dtype), random(7, 11, 13), random(13, 9, dtype=dtype)
    compare(lambda: lib.einsum("ijk, kjl -> li", a, b), 1)
    compare(lambda: lib.einsum("ijk,kjl", lib.tag_array(a, tag=1), b, optimize=True), 1)
    compare(lambda: lib.einsum("...k,kjl->...l", a, b), 1)
    compare(lambda: lib.einsum("ijk,kjl,li->", a, b, c, optimize="optimal"), 1)
    compare(
        lambda: lib.einsum("ijk,kjl,li->i", a, b, c, optimize=["einsum_path", (1, 2), (0, 1)]), 2
    )
    compare(lambda: lib.einsum("ijk,kjl->li", a, b, alpha=2, beta=3, out=c.copy()), 1)
    compare(lambda: lib.einsum("ijk,kjl->li", a, b, alpha=2, beta=3), 1)
    compare(lambda: lib.einsum("ij->ji", c, alpha=-1, beta=1, out=c.T.copy()), 1)
    compare(lambda: lib.contract("ijk,kjl->li", a, b, 2, 0, c * np.nan), 1)
    compare(lambda: lib.einsum("ijk,kjl->li", a[:, :0], b[:, :0]), 1)
    with door.enable():
        assert np.shares_memory(lib.einsum("iij->ij", a[:, :9]), a)


def test_datasets_are_read(tmp_path):
    with h5py.File(tmp_path / "integrals.h5", "w") as file:
        file["a"] = random(31, 33)
        compare(lambda: lib.einsum("ij,kj->ik", file["a"], file["a"]), 1)


def test_the_rest_is_left_to_pyscf():
    a, b = random(5, 7), random(7, 3)
    compare(lambda: lib.einsum("ij,jk->ik", a, b, alpha=1j), 0)
    compare(lambda: lib.einsum("ij,jk->ik", a, b, beta=1, out=np.ones((2, 5, 3))), 0)
    compare(lambda: lib.einsum("ij,jk->ik", a, b, beta=1, out=np.ones((5, 3), complex)), 0)
    compare(lambda: lib.einsum("ij,jk->ik", a, b, _contract=lambda *_: 42.0), 0)
    for dtype in (np.float32, np.longdouble, int):
        compare(lambda dtype=dtype: lib.einsum("ij,jk->ik", a.astype(dtype), b.astype(dtype)), 0)
    compare(lambda: lib.einsum("ij,jk->ik", a.astype(object), b).astype(float), 0)
    with door.enable(), pytest.raises(ValueError, match="operands could not be broadcast"):
        lib.einsum("ij,jk->ik", a, a)


@pytest.mark.parametrize("left", [float, complex])
@pytest.mark.parametrize("right", [float, complex])
@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
def test_dot(left, right, orders):
    a = np.asarray(random(5, 7, dtype=left), order=orders[0])
    b = np.asarray(random(7, 3, dtype=right), order=orders[1])
    c = a @ b + 1
    compare(lambda: lib.dot(a, b))
    compare(lambda: lib.dot(a, b, 2, c.copy(), -3))
    compare(lambda: lib.dot(a, b, 2, c * np.nan, 0))
    compare(lambda: lib.dot(a[:, :0], b[:0], 2, c.copy(), 3), 0)


def test_small_products_are_left_to_pyscf(monkeypatch):
    monkeypatch.undo()
    a = random(81, 81)
    compare(lambda: lib.dot(a, a), 1)
    compare(lambda: lib.dot(a[:5], a), 0)


@pytest.mark.parametrize("transpositions", ["NN", "NT", "TN", "TT"])
def test_dgemm_with_offsets(transpositions):
    a, b, c = random(11, 13), random(9, 15), random(7, 17)
    dgemm = lib.numpy_helper._dgemm
    compare(lambda: dgemm(*transpositions, 3, 5, 7, a, b, c.copy(), 2, 1, 15, 4, 21), 1)


def test_modules_follow_whenever_they_were_imported():
    run("""if True:
        import sys, numpy as np, einkern
        assert not {"pyscf", "quimb", "cotengra", "autoray"} & set(sys.modules)
        from pyscf.cc.gccsd import einsum as before
        import einkern.pyscf as door
        assert "pyscf.gw.gw_cd" not in sys.modules
        door.enable()
        from pyscf.gw.gw_cd import einsum as after
        def use():
            for einsum in before, after:
                assert einsum("i,i", np.ones(3), np.ones(3)) == 3
        use()
        assert door.calls() == 2
        door.disable()
        use()
        assert door.calls() == 2
    """)


def test_blocks_nest_and_undo_everything():
    def state():
        return lib.einsum.__code__, lib.einsum.__kwdefaults__, dict(vars(lib.einsum))

    before, signature = state(), inspect.signature(lib.contract)
    with pytest.raises(KeyError), door.enable():
        with door.enable():
            assert inspect.signature(lib.contract) == signature
        assert state() != before
        raise KeyError
    assert state() == before
    door.disable()


def test_a_failure_to_enable_changes_nothing(monkeypatch):
    code = lib.einsum.__code__
    monkeypatch.setattr(lib.numpy_helper, "_zgemm", print)
    with pytest.raises(RuntimeError, match="cannot take over"):
        door.enable()
    assert lib.einsum.__code__ is code


def test_threads_follow_pyscfs(monkeypatch):
    monkeypatch.delenv("EINKERN_NUM_THREADS", raising=False)
    einkern.set_num_threads(5)
    with lib.with_omp_threads(3), door.enable():
        assert einkern.get_num_threads() == 3
        with lib.with_omp_threads(7):
            assert einkern.get_num_threads() == lib.num_threads() == 7
        background = threading.Thread(target=lib.num_threads, args=[1])
        background.start()
        background.join()
        assert einkern.get_num_threads() == 3
    assert einkern.get_num_threads() == 5
    monkeypatch.setenv("EINKERN_NUM_THREADS", "5")
    with door.enable(), lib.with_omp_threads(1):
        assert einkern.get_num_threads() == 5
    einkern.set_num_threads(0)
