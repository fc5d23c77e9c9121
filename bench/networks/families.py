"""Draws the shapes of networks, with a function for each family."""

import itertools
from collections.abc import Sequence
from random import Random

from networks.network import Network, Term


class Builder:
    def __init__(self) -> None:
        self.inputs: list[Term] = []
        self.extents: dict[int, int] = {}

    def label(self, extent: int) -> int:
        self.extents[len(self.extents)] = extent
        return len(self.extents) - 1

    def add(self, *labels: int) -> None:
        self.inputs.append(labels)

    def network(self, output: Sequence[int] = ()) -> Network:
        return Network(self.inputs, tuple(output), self.extents)


def shuffled(draw: Random, network: Network) -> Network:
    """Neither the order of its tensors nor the numbers of its labels show the structure."""
    names = draw.sample(range(len(network.extents)), len(network.extents))
    inputs = [tuple(names[label] for label in term) for term in network.inputs]
    draw.shuffle(inputs)
    extents = dict(sorted((names[label], extent) for label, extent in network.extents.items()))
    return Network(inputs, tuple(names[label] for label in network.output), extents)


def of_graph(edges: Sequence[tuple[int, int]], bond: int) -> Network:
    """A tensor for each vertex, and a label for each edge."""
    vertices = sorted({vertex for edge in edges for vertex in edge})
    inputs = [tuple(n for n, edge in enumerate(edges) if vertex in edge) for vertex in vertices]
    return Network(inputs, (), dict.fromkeys(range(len(edges)), bond))


def circuit(draw: Random, rows: int, columns: int, depth: int) -> Network:
    """One amplitude of a circuit on a grid of qubits. Each layer is one of the grid's four
    matchings, less a tenth of its gates. Gates on one qubit are taken to be part of those."""
    net = Builder()
    wires = {qubit: net.label(2) for qubit in itertools.product(range(rows), range(columns))}
    for wire in wires.values():
        net.add(wire)
    for layer in range(depth):
        down, parity = layer % 2, layer // 2 % 2
        for a in wires:
            b = (a[0] + down, a[1] + 1 - down)
            if b in wires and sum(a) % 2 == parity and draw.random() < 0.9:
                before = wires[a], wires[b]
                wires[a], wires[b] = net.label(2), net.label(2)
                net.add(wires[a], wires[b], *before)
    for wire in wires.values():
        net.add(wire)
    return net.network()


def lattice(draw: Random, sides: Sequence[int], bond: int) -> Network:
    """A square or cubic lattice with open boundaries, in shuffled order."""
    sites = {site: n for n, site in enumerate(itertools.product(*map(range, sides)))}
    edges = [
        (number, sites[neighbour])
        for site, number in sites.items()
        for axis in range(len(sides))
        if (neighbour := (*site[:axis], site[axis] + 1, *site[axis + 1 :])) in sites
    ]
    return shuffled(draw, of_graph(edges, bond))


def regular(draw: Random, vertices: int, degree: int, bond: int) -> Network:
    """A random regular graph, by the pairing model: draw again if an edge loops or repeats."""
    ends = list(range(vertices)) * degree
    while True:
        draw.shuffle(ends)
        edges = [(min(pair), max(pair)) for pair in zip(ends[::2], ends[1::2], strict=True)]
        if len(set(edges)) == len(edges) and all(a != b for a, b in edges):
            return of_graph(edges, bond)


def graphical_model(draw: Random, variables: int, factors: int, reach: int, states: int) -> Network:
    """A partition function. Each variable has a prior, and each other factor joins two or three
    variables that are within `reach` on a ring, so most labels are on three or more tensors."""
    net = Builder()
    for _ in range(variables):
        net.add(net.label(draw.randint(2, states)))
    for factor in range(factors):
        offsets = (0, *draw.sample(range(1, reach + 1), draw.randint(1, 2)))
        net.add(*((factor + offset) % variables for offset in offsets))
    return shuffled(draw, net.network())


def mps(draw: Random, sites: int, bond: int) -> Network:
    """An operator's element between two matrix product states, whose bonds vary."""
    net = Builder()
    bra, ket = ([net.label(2) for _ in range(sites)] for _ in range(2))
    for legs, most in (([bra], bond), ([bra, ket], 5), ([ket], bond)):
        bonds = [net.label(draw.randint(most // 2, most)) for _ in range(sites - 1)]
        for site in range(sites):
            net.add(*bonds[max(site - 1, 0) : site + 1], *(row[site] for row in legs))
    return net.network()


def mera(draw: Random, layers: int, bond: int) -> Network:
    """The overlap of two binary MERA on a ring of 2^(layers + 1) sites, in shuffled order."""
    net = Builder()
    sites = [net.label(2) for _ in range(2 << layers)]
    for _ in range(2):
        wires = list(sites)
        while len(wires) > 2:
            for right in range(0, len(wires), 2):  # disentanglers, across the isometries' borders
                below = wires[right - 1], wires[right]
                wires[right - 1], wires[right] = (net.label(net.extents[wire]) for wire in below)
                net.add(wires[right - 1], wires[right], *below)
            pairs = list(zip(wires[::2], wires[1::2], strict=True))
            wires = [net.label(min(bond, net.extents[a] * net.extents[b])) for a, b in pairs]
            for wire, pair in zip(wires, pairs, strict=True):
                net.add(wire, *pair)
        net.add(*wires)
    return shuffled(draw, net.network())


def batched(network: Network, count: int) -> Network:
    """With one more label, first on every tensor and on the result."""
    batch = len(network.extents)
    inputs = [(batch, *term) for term in network.inputs]
    return Network(inputs, (batch, *network.output), {**network.extents, batch: count})
