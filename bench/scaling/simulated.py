"""What can be learnt about many cores from one or two. simulator.c does the measuring."""

import json
import re
import statistics
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from cases import Case, cases_from_rows, find_sets


@dataclass(frozen=True)
class Machine:
    name: str
    cores: int
    bandwidth: float  # the peak of its memory channels, in bytes a second


MACHINES = [
    Machine("epyc-64", 64, 8 * 25.6e9),  # DDR4-3200
    Machine("arm-64", 64, 8 * 38.4e9),  # DDR5-4800
    Machine("xeon-2x56", 112, 16 * 38.4e9),  # DDR5-4800
    Machine("epyc-192", 192, 12 * 48e9),  # DDR5-6000
]
BALANCED = [MACHINES[0], MACHINES[-1]]
CROWD = 96
HUGE_PRODUCTS = [
    *cases_from_rows("sgemm-4096 ik,kj->ij i=4096,j=4096,k=4096", "f32"),
    *cases_from_rows("dgemm-4096 ik,kj->ij i=4096,j=4096,k=4096", "f64"),
    *cases_from_rows("sgemm-5000-TN ki,kj->ij i=5000,j=5000,k=5000", "f32"),
]

Result = dict[str, float]


def as_contraction(product: Case) -> Case:
    dtype, m, n, k, transposes = product.request.split()
    a, b = ("ik", "ki")[transposes[0] == "T"], ("kj", "jk")[transposes[1] == "T"]
    return cases_from_rows(f"{product.name} {a},{b}->ij i={m},j={n},k={k}", dtype)[0]


def measure(simulator: Path, case: Case, trials: list[tuple[str, int, str]]) -> list[Result]:
    """A trial is a mode, a count of threads, and a machine's name or ""."""
    words = [
        word
        for mode, threads, machine in trials
        for word in (mode, str(threads), f"cpu:machine={machine}" if machine else "cpu")
    ]
    command = [str(simulator), *case.request.split(), "--", *words]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return [json.loads(line) for line in lines.splitlines()]


def speed_up(alone: float, cores: int, traffic: float, bandwidth: float) -> float:
    """The model: cores as fast as this one share the work, unless memory cannot feed them."""
    return alone / max(alone / cores, traffic / bandwidth)


def figures_of(simulator: Path, case: Case, bandwidth: float, is_balanced: bool) -> Result:
    """By the titles of their columns. `bandwidth` is that of two cores here."""
    one, two, crowd, moved_by_two, *rest = measure(
        simulator,
        case,
        [
            *(("real", threads, "") for threads in (1, 2, CROWD)),
            ("traffic", 2, ""),
            *(("traffic", each.cores, each.name) for each in MACHINES),
            *(("balance", each.cores, each.name) for each in BALANCED if is_balanced),
        ],
    )
    alone = one["seconds"]
    figures = {
        f"{CROWD} over 2": crowd["seconds"] / two["seconds"],
        "2: real": alone / two["seconds"],
        "2: model": speed_up(alone, 2, moved_by_two["traffic"], bandwidth),
        "threads used": min(r["threads"] / m.cores for m, r in zip(MACHINES, rest, strict=False)),
    }
    for machine, dealt in zip(BALANCED, rest[len(MACHINES) :], strict=False):
        figures[f"end at {machine.cores}"] = dealt["end"] / (dealt["work"] / machine.cores)
    for machine, moved in zip(MACHINES, rest, strict=False):
        figures[f"{machine.name}: GB"] = moved["traffic"] / 1e9
        figures[f"at {machine.bandwidth / 1e9:.0f} GB/s"] = speed_up(
            alone, machine.cores, moved["traffic"], machine.bandwidth
        )
    return figures


def print_row(name: str, titles: Iterable[str], values: Iterable[float]) -> None:
    cells = (f"{value:{len(title) + 1}.2f}" for title, value in zip(titles, values, strict=True))
    print(f"{name:28}", *cells, flush=True)


def simulate(simulator: Path, pattern: str) -> None:
    """For the cases whose names have the pattern."""
    sets = {
        "large": [as_contraction(case) for case in find_sets("large", ())[0].cases],
        "from 4096 cubed": HUGE_PRODUCTS,
        "tccg_f64": find_sets("tccg_f64", ())[0].cases,
    }
    tiny = cases_from_rows("tiny i->i i=1", "f32")[0]
    bandwidth = measure(simulator, tiny, [("memory", 2, "")])[0]["bandwidth"]
    print(f"""
Measured here, where two cores read {bandwidth / 1e9:.1f} GB/s:
  {CROWD} over 2      the time on {CROWD} threads over that on 2
  2: real        the speed-up on 2 threads; beside it the model's, as a check of the model
Simulated, for machines that are described:
  threads used   the least share of a machine's cores that its plan uses
  end at N       when the last of N threads ends, over their mean, with serial parts included
  NAME: GB       the plan's memory traffic; beside it the speed-up that the bandwidth allows""")
    for name, cases in sets.items():
        rows: list[Result] = []
        for case in (case for case in cases if re.search(pattern, case.name)):
            figures = figures_of(simulator, case, bandwidth, name != "large")
            if not rows:
                print(f"\n{name:28}", *(f" {title}" for title in figures))
            print_row(case.name, figures, figures.values())
            rows.append(figures)
        for summary in (statistics.geometric_mean, min, max) if rows else ():
            columns = ([row[title] for row in rows] for title in rows[0])
            print_row(summary.__name__.replace("_", " "), rows[0], map(summary, columns))
