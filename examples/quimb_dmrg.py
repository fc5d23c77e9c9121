"""DMRG on a Heisenberg chain, by quimb alone and then with einkern: quimb_dmrg.py [SITES BOND]"""

import sys

import einkern.quimb
import quimb.tensor as qtn
from comparison import REPEATS, check, timed

SWEEPS = 2


def ground_energy(sites: int, bond: int) -> float:
    """Every bond is kept at its full size, so that both runs work on the same shapes."""
    start = qtn.MPS_rand_state(sites, bond, seed=1)
    solver = qtn.DMRG2(qtn.MPO_ham_heis(sites), bond_dims=[bond], cutoffs=0.0, p0=start)
    solver.solve(tol=0, max_sweeps=SWEEPS)
    return float(solver.energy)


def main(sites: int = 20, bond: int = 64) -> None:
    print(f"{SWEEPS} sweeps of DMRG on {sites} spins, with bonds of {bond}")
    expected = timed("without einkern", lambda: ground_energy(sites, bond))
    with einkern.quimb.enable():
        energy = timed("with einkern", lambda: ground_energy(sites, bond))
    calls = einkern.quimb.calls() // REPEATS
    print(f"the energy is {energy:.10f}, from {calls} contractions by einkern")
    if not calls:
        sys.exit("WRONG: quimb did not call einkern")
    check("the relative difference", abs(energy / expected - 1), 1e-8)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
