"""Draws the charts that some races' results allow. Usage: charts.py FOLDER RESULTS.tsv..."""

import csv
import math
import re
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

Row = dict[str, str]
OURS = "einkern"
# Okabe and Ito's colours, which stay apart for the colour-blind.
COLOURS = {
    OURS: "#d55e00",
    **dict(zip(("openblas", "mkl", "blis"), ("#0072b2", "#009e73", "#999999"), strict=True)),
    "numpy": "#0072b2",
    "torch": "#009e73",
    "jax": "#cc79a7",
    "pytblis": "#555555",
}


def grouped(rows: list[Row], key: Callable[[Row], str]) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def on_threads(row: Row) -> str:
    return f"{row['threads']} thread{'s' * (row['threads'] != '1')}"


def panels(count: int, columns: int, width: float, height: float, **options: Any) -> Any:
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    size = (width * columns, height * rows)
    return plt.subplots(rows, columns, figsize=size, layout="constrained", squeeze=False, **options)


def rate_by_size(rows: list[Row]) -> Any:
    """Square products: a sweep's, and the tables' beyond its end."""
    square = [r for r in rows if re.fullmatch(r"[sd]gemm-(\d+)x\1x\1-NN", r["case"])]
    groups = grouped(
        [r for r in square if r["set"] != "prepared"], lambda r: f"{r['case'][:5]}, {on_threads(r)}"
    )
    if not groups:
        return None
    figure, axes = panels(len(groups), 2, 5, 3)
    for plot, (title, group) in zip(axes.flat, sorted(groups.items()), strict=False):
        for library, own in grouped(group, lambda r: r["library"]).items():
            rates = {int(re.split("[-x]", r["case"])[1]): float(r["gflops"]) for r in own}
            style = {"color": COLOURS.get(library), "zorder": 3 if library == OURS else 2}
            plot.plot(*zip(*sorted(rates.items()), strict=True), label=library, lw=1, **style)
        plot.axhline(
            max(float(r["peak"]) for r in group) / 1e9, color="black", lw=0.7, ls=":", label="peak"
        )
        plot.set(title=title, xscale="log", xlabel="n", ylabel="GFLOP/s", ylim=0)
        plot.xaxis.set_major_formatter("{x:g}")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    return figure


def tccg(rows: list[Row]) -> Any:
    """On the most threads that were raced."""
    rows = [row for row in rows if row["set"].startswith("tccg")]
    if not rows:
        return None
    most = max(int(row["threads"]) for row in rows)
    groups = grouped(
        [r for r in rows if int(r["threads"]) == most],
        lambda r: f"TCCG in {r['dtype']}, {on_threads(r)}",
    )
    figure, axes = panels(len(groups), 1, 10, 3.6)
    for plot, (title, group) in zip(axes.flat, groups.items(), strict=True):
        for library, own in grouped(group, lambda r: r["library"]).items():
            names, rates = (
                [r["case"].partition(":")[2] for r in own],
                [float(r["gflops"]) for r in own],
            )
            if library == OURS:
                plot.bar(names, rates, color=COLOURS[OURS], alpha=0.6, label=library)
            else:
                plot.scatter(
                    names, rates, s=12, color=COLOURS.get(library), label=library, zorder=3
                )
        plot.set(title=title, ylabel="GFLOP/s", xmargin=0.01)
        plot.tick_params("x", rotation=90, labelsize=6)
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    return figure


def roofline(rows: list[Row]) -> Any:
    """Only cases too large for the caches, since one slope stands for the memory."""
    large = [
        r for r in rows if r.get("peak") and float(r["bytes"]) >= 64 << 20 and r["dtype"][0] == "f"
    ]
    groups = grouped(large, lambda r: f"{r['dtype']}, {on_threads(r)}")
    if not groups:
        return None
    figure, axes = panels(len(groups), 2, 5, 3.2)
    for plot, (title, group) in zip(axes.flat, sorted(groups.items()), strict=False):
        for case in grouped(group, lambda r: r["set"] + r["case"]).values():
            intensity = float(case[0]["flops"]) / float(case[0]["bytes"])
            for label, colour in ((OURS, COLOURS[OURS]), ("the fastest peer", COLOURS["openblas"])):
                rates = [
                    float(r["gflops"]) for r in case if (r["library"] == OURS) == (label == OURS)
                ]
                plot.scatter(
                    intensity, max(rates, default=math.nan), s=10, color=colour, label=label
                )
        peak, bandwidth = (max(float(r[key]) for r in group) / 1e9 for key in ("peak", "bandwidth"))
        plot.plot([0.005, peak / bandwidth, 1000], [0.005 * bandwidth, peak, peak], "k", lw=1)
        plot.set(title=title, xscale="log", yscale="log", xlabel="FLOPs a byte", ylabel="GFLOP/s")
    handles, labels = axes[0, 0].get_legend_handles_labels()
    axes[0, 0].legend(handles[:2], labels[:2], loc="lower right")
    return figure


def scaling(rows: list[Row]) -> Any:
    """Every library's speed-up is over our time on the fewest threads."""
    groups = grouped([row for row in rows if row["set"] == "scaling"], lambda r: r["case"])
    if not groups:
        return None
    figure, axes = panels(len(groups), 4, 3, 2.4)
    for plot, (title, group) in zip(axes.flat, groups.items(), strict=False):
        first = min((r for r in group if r["library"] == OURS), key=lambda r: int(r["threads"]))
        for library, own in grouped(group, lambda r: r["library"]).items():
            gains = [float(first["seconds"]) / float(r["seconds"]) for r in own]
            threads = [int(r["threads"]) for r in own]
            plot.plot(threads, gains, marker=".", color=COLOURS.get(library), label=library)
        plot.set(title=title, xlabel="threads", ylabel="speed-up", xlim=0, ylim=0)
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    return figure


def main() -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": OURS, "font.size": 9})
    plt.rcParams.update({"axes.spines.top": False, "axes.spines.right": False})
    rows: list[Row] = []
    for path in sys.argv[2:]:
        with open(path) as file:
            rows += [row for row in csv.DictReader(file, delimiter="\t") if row["seconds"]]
    for chart in (rate_by_size, tccg, roofline, scaling):
        if figure := chart(rows):
            output = Path(sys.argv[1]) / f"{chart.__name__.replace('_', '-')}.svg"
            figure.savefig(output, metadata={"Date": None})
            print("Wrote", output)


if __name__ == "__main__":
    main()
