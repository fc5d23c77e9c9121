"""opt_einsum chooses the steps and einkern runs them: the four-index integral transformation."""

import numpy as np
import opt_einsum
from comparison import check, timed

SPEC = "pi,qj,pqrs,rk,sl->ijkl"
BASIS, ORBITALS = 61, 47


def main() -> None:
    rng = np.random.default_rng(1)
    integrals = rng.standard_normal((BASIS,) * 4)
    c = rng.standard_normal((BASIS, ORBITALS))
    operands = (c, c, integrals, c, c)

    print(f"opt_einsum.contract('{SPEC}'), from {BASIS} functions to {ORBITALS} orbitals")
    expected = timed("without einkern", lambda: opt_einsum.contract(SPEC, *operands))
    result = timed("with einkern", lambda: opt_einsum.contract(SPEC, *operands, backend="einkern"))
    check("the relative error", abs(result - expected).max() / abs(expected).max(), 1e-12)


if __name__ == "__main__":
    main()
