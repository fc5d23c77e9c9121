"""An amplitude of a random quantum circuit, within a memory limit that it has to be sliced for."""

import itertools
from typing import Any

import cotengra
import einkern
import numpy as np
from comparison import check, timed
from numpy.typing import NDArray

ROWS, COLUMNS, LAYERS = 5, 5, 12
MEMORY_LIMIT = 1 << 20  # bytes


def coupled_qubits(layer: int) -> list[tuple[int, int]]:
    """Neighbours on the grid, in four patterns that take turns."""
    grid = np.arange(ROWS * COLUMNS).reshape(ROWS, COLUMNS)
    lines = grid.T if layer % 2 else grid
    start = layer // 2 % 2
    return [(line[n], line[n + 1]) for line in lines for n in range(start, len(line) - 1, 2)]


def amplitude_network() -> tuple[list[tuple[str, ...]], list[NDArray[Any]]]:
    """The labels and the tensors of <0...0|circuit|0...0>, with random two-qubit unitaries."""
    rng = np.random.default_rng(1)
    unused_labels = map(cotengra.get_symbol, itertools.count())
    wires = [next(unused_labels) for _ in range(ROWS * COLUMNS)]
    zero = np.array([1, 0], np.complex128)
    tensors: dict[tuple[str, ...], NDArray[Any]] = {(wire,): zero for wire in wires}
    for layer in range(LAYERS):
        for a, b in coupled_qubits(layer):
            unitary = np.linalg.qr(rng.standard_normal((4, 8)).view(np.complex128)).Q
            before = wires[a], wires[b]
            wires[a], wires[b] = next(unused_labels), next(unused_labels)
            tensors[wires[a], wires[b], *before] = unitary.reshape(2, 2, 2, 2)
    tensors |= {(wire,): zero for wire in wires}
    return list(tensors), list(tensors.values())


def main() -> None:
    labels, tensors = amplitude_network()
    spec = ",".join(map("".join, labels)) + "->"
    whole = einkern.explain(spec, *tensors, minimize="flops")
    sliced = einkern.explain(spec, *tensors, memory_limit=MEMORY_LIMIT)
    print(f"{ROWS * COLUMNS} qubits in {len(tensors)} tensors")
    print(f"whole, it needs {whole.intermediate_bytes >> 10} KiB")
    print(f"in {sliced.slices} slices, {sliced.intermediate_bytes >> 10} KiB", end=" ")
    print(f"and {sliced.slicing_overhead:.2f} times the arithmetic")

    search = cotengra.RandomGreedyOptimizer(max_repeats=32, seed=1, parallel=False)
    tree = search.search(labels, (), {label: 2 for term in labels for label in term})
    expected = timed("without einkern", lambda: tree.contract(tensors))
    result = timed(
        "with einkern", lambda: einkern.einsum(spec, *tensors, memory_limit=MEMORY_LIMIT)
    )
    print(f"the amplitude is {complex(result):.6e}")
    check("the relative error", abs(result - expected) / abs(expected), 1e-10)


if __name__ == "__main__":
    main()
