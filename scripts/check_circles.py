#!/usr/bin/env python3
"""Checks that no files of the library call each other in a circle: check_circles.py BUILD

It reads which object file uses which function of another, so it sees what inline functions call
too. Run it from the project's root.
"""

import graphlib
import itertools
import subprocess
import sys
from collections import defaultdict
from pathlib import Path


def objects_in(build: Path) -> dict[str, Path]:
    """The source of each object file of the library, but for those whose source is gone."""
    folder = build / "CMakeFiles/einkern_objects.dir"
    sources = {str(path): path.relative_to(folder).with_suffix("") for path in folder.rglob("*.o")}
    return {path: source for path, source in sources.items() if source.is_file()}


def calls_between(sources: dict[str, Path]) -> dict[Path, dict[Path, str]]:
    """For each file, those that it calls, each with one of the functions."""
    symbols = subprocess.run(
        ["nm", "--print-file-name", "--portability", *sources],
        check=True,
        capture_output=True,
        text=True,
    ).stdout
    rows = [line.split()[:3] for line in symbols.splitlines()]
    homes = {name: sources[path[:-1]] for path, name, kind in rows if kind == "T"}
    calls: dict[Path, dict[Path, str]] = defaultdict(dict)
    for path, name, kind in rows:
        if kind == "U" and name in homes:
            calls[sources[path[:-1]]][homes[name]] = name
    return calls


def main() -> None:
    sources = objects_in(Path(sys.argv[1]))
    if not sources:
        sys.exit(f"{sys.argv[1]} has no object files of the library: build it first")
    calls = calls_between(sources)
    try:
        graphlib.TopologicalSorter(calls).prepare()
    except graphlib.CycleError as error:
        circle = error.args[1][::-1]
        sys.exit(
            "these files call each other in a circle:\n"
            + "\n".join(
                f"  {caller} calls {calls[caller][callee]}() in {callee}"
                for caller, callee in itertools.pairwise(circle)
            )
        )


if __name__ == "__main__":
    main()
