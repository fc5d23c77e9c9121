"""The CCSD energy of water, with PySCF's einsum and then with einkern's in its place."""

import sys
from typing import Any
from unittest import mock

import einkern
from comparison import REPEATS, check, timed
from pyscf import gto, lib, scf
from pyscf.cc.rccsd import RCCSD  # written in einsums, where cc.CCSD mostly calls BLAS itself

WATER = "O 0 0 0.1173; H 0 0.7572 -0.4692; H 0 -0.7572 -0.4692"
BASIS = "cc-pvdz"


def ccsd_energy(mean_field: Any) -> float:
    solver = RCCSD(mean_field).run(conv_tol=1e-10)
    if not solver.converged:
        sys.exit("WRONG: CCSD did not converge")
    return float(solver.e_tot)


def main() -> None:
    mean_field = scf.RHF(gto.M(atom=WATER, basis=BASIS, verbose=0)).run()
    calls = 0

    def counted_einsum(*arguments: Any, **options: Any) -> Any:
        nonlocal calls
        calls += 1
        return einkern.einsum(*arguments, **options)

    print(f"CCSD of water in {BASIS}")
    expected = timed("without einkern", lambda: ccsd_energy(mean_field))
    with mock.patch.object(lib, "einsum", counted_einsum):  # for good: lib.einsum = einkern.einsum
        energy = timed("with einkern", lambda: ccsd_energy(mean_field))
    print(f"the energy is {energy:.10f} Hartree, from {calls // REPEATS} calls of einkern.einsum")
    if not calls:
        sys.exit("WRONG: PySCF did not call einkern")
    check("the difference in Hartree", abs(energy - expected), 1e-8)


if __name__ == "__main__":
    main()
