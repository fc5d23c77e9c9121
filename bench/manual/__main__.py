"""Races every set, and writes the tables and charts of the README and of docs/performance.md.

That takes an hour and a half on two cores. Each set's results are kept under the commit and the
processor, so a run that was stopped goes on where it was.
"""

import csv
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

from install import BUILD, draw_charts
from machine import cpu_info, cpu_name

from manual.rows import PARTS, TABLES
from manual.tables import Results, fill, table

ROOT = BUILD.parent
PAGES = (ROOT / "README.md", ROOT / "docs" / "performance.md")
CHARTS = ("rate-by-size.svg", "tccg.svg")


def git(*arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], cwd=ROOT, text=True).strip()


def race(part: str, folder: Path, seed: int) -> None:
    """A part counts as done only once it has ended well."""
    output = folder / "running.tsv"
    command: list[str | Path] = [ROOT / "bench" / "run", part, "--output", output]
    if subprocess.run([*command, "--seed", str(seed)], check=False).returncode:
        sys.exit(f"The set {part} did not end well, so the manual stays as it is.")
    for suffix in (".txt", ".tsv"):
        output.with_suffix(suffix).rename(folder / f"{part}{suffix}")


def name_in(description: str) -> str:
    """The first package that a library's description gives with a version, or its first word."""
    short = re.sub(r"Intel.* Version", "MKL", description)
    versioned = re.search(r"[\w-]+( Runtime)? \d+(\.\d+)+", short)
    return versioned[0] if versioned else short.partition(",")[0]


def peers(folder: Path) -> str:
    lines = {line for part in PARTS for line in (folder / f"{part}.txt").read_text().splitlines()}
    names = {name_in(line) for line in lines if "einkern" not in line}
    return ", ".join(sorted(names, key=str.lower))


def main() -> None:
    if git("status", "--porcelain", "--", ".", ":!docs", ":!*.md"):
        sys.exit("The figures name their commit, so commit your changes first.")
    commit = git("log", "-1", "--format=%h", "--", ".", ":!docs", ":!*.md")
    seed = int(commit, 16) % 10**6 + 1  # so that nothing can be fitted to the drawn cases
    folder = BUILD / "bench" / "manual" / re.sub(r"\W+", "-", f"{commit} {cpu_name()}")
    folder.mkdir(parents=True, exist_ok=True)
    results: Results = []
    for part in PARTS:
        if not (folder / f"{part}.tsv").exists():
            race(part, folder, seed)
        with (folder / f"{part}.tsv").open() as file:
            results += csv.DictReader(file, delimiter="\t")

    flags = cpu_info("flags").split()
    vectors = "AVX-512" if "avx512vl" in flags else "AVX2" if "avx2" in flags else "128-bit vectors"
    machine = "a virtual machine" if "hypervisor" in flags else "a machine"
    run = f"These figures are from one run of commit {commit}, on {machine} with an {cpu_name()}"
    run += f" and {vectors}."
    sentences = {
        "run": run,
        "peers": f"The drawn cases had the seed {seed}. The peers were {peers(folder)}.",
    }

    def text_of(name: str) -> str:
        if name in sentences:
            return textwrap.fill(sentences[name], 100, break_on_hyphens=False) + "\n"
        return table(TABLES[name], results, shows_worst=name != "headline")

    filled = [fill(page.read_text(), text_of) for page in PAGES]
    draw_charts(folder, *(folder / f"{part}.tsv" for part in PARTS))
    for page, text in zip(PAGES, filled, strict=True):
        page.write_text(text)
    for chart in CHARTS:
        shutil.copy(folder / chart, ROOT / "docs")
    print("Wrote", *(page.relative_to(ROOT) for page in PAGES), "and their charts")


if __name__ == "__main__":
    main()
