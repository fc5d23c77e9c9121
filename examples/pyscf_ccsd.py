"""The CCSD energy of water, by PySCF alone and then with einkern: pyscf_ccsd.py [BASIS]"""

import sys
from typing import Any

import einkern.pyscf
from comparison import REPEATS, check, timed
from pyscf import cc, gto, scf
from pyscf.cc.rccsd import RCCSD

WATER = "O 0 0 0.1173; H 0 0.7572 -0.4692; H 0 -0.7572 -0.4692"


def ccsd_energy(method: Any, mean_field: Any) -> float:
    solver = method(mean_field).run(conv_tol=1e-9)
    if not solver.converged:
        sys.exit("WRONG: CCSD did not converge")
    return float(solver.e_tot)


def compare(method: Any, mean_field: Any) -> None:
    expected = timed("without einkern", lambda: ccsd_energy(method, mean_field))
    before = einkern.pyscf.calls()
    with einkern.pyscf.enable():
        energy = timed("with einkern", lambda: ccsd_energy(method, mean_field))
    calls = (einkern.pyscf.calls() - before) // REPEATS
    print(f"the energy is {energy:.10f} Hartree, from {calls} contractions by einkern")
    if not calls:
        sys.exit("WRONG: PySCF did not call einkern")
    check("the difference in Hartree", abs(energy - expected), 1e-8)


def main(basis: str = "cc-pvdz") -> None:
    mean_field = scf.RHF(gto.M(atom=WATER, basis=basis, verbose=0)).run()
    print(f"cc.CCSD of water in {basis}: PySCF's default, which mostly multiplies matrices")
    compare(cc.CCSD, mean_field)
    print(f"RCCSD of water in {basis}: the same, written in einsums")
    compare(RCCSD, mean_field)


if __name__ == "__main__":
    main(*sys.argv[1:])
