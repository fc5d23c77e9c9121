"""The networks of each figure, and who races on them. A network's name is also its seed."""

import functools
import math
from collections.abc import Callable
from random import Random

from cases import Case, CaseSet

from networks.families import batched, circuit, graphical_model, lattice, mera, mps, regular
from networks.network import Network

Rows = dict[str, tuple[str, Callable[[Random], Network]]]  # a type, and how to draw it

HARD: Rows = {  # too costly to run
    "circuit-7x7-d20": ("c64", lambda draw: circuit(draw, 7, 7, 20)),
    "lattice-28x28": ("f64", lambda draw: lattice(draw, (28, 28), 4)),
    "lattice-7x7x8": ("f64", lambda draw: lattice(draw, (7, 7, 8), 2)),
    "regular3-260": ("f64", lambda draw: regular(draw, 260, 3, 2)),
    "regular4-200": ("f64", lambda draw: regular(draw, 200, 4, 2)),
    "model-300": ("f64", lambda draw: graphical_model(draw, 300, 450, 40, 3)),
}
SLICED: Rows = {  # smaller, so that cotengra can both search and slice in its time
    "circuit-6x6-d16": ("c64", lambda draw: circuit(draw, 6, 6, 16)),
    "lattice-5x5x6": ("f64", lambda draw: lattice(draw, (5, 5, 6), 2)),
    "regular3-200": ("f64", lambda draw: regular(draw, 200, 3, 2)),
    "model-80": ("f64", lambda draw: graphical_model(draw, 80, 150, 24, 3)),
}
RUNNABLE: Rows = {
    "circuit-4x5-d14": ("c128", lambda draw: circuit(draw, 4, 5, 14)),
    "circuit-5x5-d14": ("c64", lambda draw: circuit(draw, 5, 5, 14)),
    "lattice-16x16": ("f64", lambda draw: lattice(draw, (16, 16), 2)),
    "lattice-7x7": ("f32", lambda draw: lattice(draw, (7, 7), 7)),
    "regular3-130": ("f64", lambda draw: regular(draw, 130, 3, 2)),
    "regular4-36": ("f32", lambda draw: regular(draw, 36, 4, 3)),
    "model-60": ("f64", lambda draw: graphical_model(draw, 60, 120, 14, 3)),
    "model-150": ("f64", lambda draw: graphical_model(draw, 150, 260, 10, 4)),
    "mps-60": ("f64", lambda draw: mps(draw, 60, 96)),
    "mera-32": ("f64", lambda draw: mera(draw, 4, 3)),
}
BATCHED: Rows = {
    "mps-16-x256": ("f32", lambda draw: batched(mps(draw, 16, 32), 256)),
    "lattice-6x6-x512": ("f64", lambda draw: batched(lattice(draw, (6, 6), 4), 512)),
    "circuit-4x4-d12-x256": ("c64", lambda draw: batched(circuit(draw, 4, 4, 12), 256)),
}
ROWS = HARD | SLICED | RUNNABLE | BATCHED

FIGURES = {
    "order": list(HARD),
    "repeated": list(RUNNABLE),
    "first": list(RUNNABLE),
    "sliced": list(SLICED),
    "batch": list(BATCHED),
}
NETWORK_PEERS = {
    "order": ["omeco", "cotengra"],
    "repeated": ["numpy", "torch", "pytblis"],
    "first": ["opt_einsum", "cotengra"],
    "sliced": ["cotengra"],
    "batch": ["unsliced"],
}
NETWORK_NAMES = ("networks", *(f"networks-{figure}" for figure in FIGURES))
SAMPLE = ["circuit-4x5-d14", "model-60", "mps-60"]


@functools.cache
def drawn_network(name: str) -> Network:
    return ROWS[name][1](Random(name))


def network_case(name: str) -> Case:
    """Its operations and its request depend on a path, so its race fills them in."""
    return Case(name, ROWS[name][0], 0, sum(map(math.prod, drawn_network(name).shapes)), "")


def network_sets(name: str) -> list[CaseSet]:
    return [
        CaseSet(f"networks-{figure}", "network", list(map(network_case, rows)))
        for figure, rows in FIGURES.items()
        if name in ("networks", f"networks-{figure}")
    ]


def network_sample() -> CaseSet:
    return CaseSet("networks-repeated-sample", "network", list(map(network_case, SAMPLE)))


def figure_of(cases: CaseSet) -> str:
    return cases.name.split("-")[1]


def compares_costs(cases: CaseSet) -> bool:
    """Whether its figure counts multiply-adds after a search on one core, and runs nothing."""
    return cases.kind == "network" and figure_of(cases) in ("order", "sliced")
