"""The partition function of a 2D Ising lattice, which is far beyond the range of float64."""

import math

import einkern
import numpy as np
from comparison import check, timed

ROWS, COLUMNS = 64, 16
BETA = math.log(1 + math.sqrt(2)) / 2  # the critical point
BOND = np.exp(BETA * np.array([[1.0, -1.0], [-1.0, 1.0]]))  # the weight of two neighbours' spins


def by_network() -> float:
    """log10 of the sum over all spins of the product of the bonds. A spin's label is its site."""
    sites = [(row, column) for row in range(ROWS) for column in range(COLUMNS)]
    bonds = [[(r, c), (r + 1, c)] for r, c in sites if r + 1 < ROWS]
    bonds += [[(r, c), (r, c + 1)] for r, c in sites if c + 1 < COLUMNS]
    operands = [part for bond in bonds for part in (BOND, bond)]
    mantissa, exponent = einkern.einsum(*operands, [], strip_exponent=True)
    return math.log10(mantissa) + float(exponent)


def by_transfer_matrix() -> float:
    """The same in NumPy, from the weights of every state of one row after another."""
    states = np.arange(2**COLUMNS)
    spins = [states >> column & 1 for column in range(COLUMNS)]
    within_row = np.prod([BOND[spins[c], spins[c + 1]] for c in range(COLUMNS - 1)], axis=0)
    weights, logarithm = within_row, 0.0
    for _ in range(ROWS - 1):
        for _ in range(COLUMNS):  # each turn moves one spin down, and the next to the front
            weights = (weights.reshape(2, -1).T @ BOND).ravel()
        weights = weights * within_row
        logarithm += math.log10(weights.max())
        weights /= weights.max()
    return logarithm + math.log10(weights.sum())


def main() -> None:
    print(f"{ROWS} by {COLUMNS} spins at the critical temperature")
    expected = timed("without einkern", by_transfer_matrix)
    result = timed("with einkern", by_network)
    print(f"Z is 10^{result:.6f}")
    check("the error in its logarithm", abs(result - expected), 1e-10)


if __name__ == "__main__":
    main()
