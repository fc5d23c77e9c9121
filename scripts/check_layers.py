#!/usr/bin/env python3
"""Checks that each C file includes only what its layer may. Run it from the project's root."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

PUBLIC = Path("include/einkern")
INTERFACE = Path("src/backend")
REGISTRY = INTERFACE / "registry.c"
SIMULATOR = Path("bench/scaling")  # times the tasks inside a run on the CPU
# A layer may include itself and those before it.
LAYERS = [
    PUBLIC,
    Path("src/base"),
    Path("src/problem"),
    Path("src/tuning"),
    INTERFACE,
    Path("src/runtime"),
    Path("src/compile"),
    Path("src/ops"),
    Path("src/tools"),
    Path("blas"),  # a client, but one whose calls take too few nanoseconds for the public API
    SIMULATOR,
]
CLIENTS = [Path("cli"), Path("python"), Path("fortran"), Path("examples"), Path("bench")]
# The library asks the system for nothing outside this folder, so elsewhere it includes only these
# headers: C's own that need no system, the compiler's intrinsics, and strcasecmp()'s.
SYSTEM = Path("src/base/os")
PORTABLE_HEADER = re.compile(
    r"(complex|ctype|errno|float|inttypes|limits|(tg)?math|std\w+|strings?|\w+intrin|arm_neon)\.h"
)
SUFFIXES = (".c", ".h", ".inc")

INCLUDE = re.compile(r'\s*#\s*include\s*["<](.+?)[">]')
BACKEND_SYMBOL = re.compile(r"\bek_(cpu|gpu|opencl|cuda)_\w+")


def part_of(path: Path) -> Path | None:
    return next((part for part in LAYERS + CLIENTS if part in path.parents), None)


def backend_of(path: Path) -> str | None:
    """The folder under src/backend that holds this file, if any."""
    return path.relative_to(INTERFACE).parts[0] if INTERFACE in path.parent.parents else None


def resolve(name: str, includer: Path) -> Path | None:
    """The project's file that an #include names, or None for a system header."""
    folders = (*includer.parents, Path("include"), Path("src"))
    candidates = (Path(os.path.normpath(folder / name)) for folder in folders)
    return next((path for path in candidates if path.is_file()), None)


def objection(includer: Path, included: Path) -> str | None:
    own, other = part_of(includer), part_of(included)
    if own in CLIENTS:
        return None if other in (own, PUBLIC) else "a client may use the public headers alone"
    if own not in LAYERS or other not in LAYERS or LAYERS.index(other) > LAYERS.index(own):
        return "a layer may include only itself and the layers above it"
    is_exempt = includer == REGISTRY or own == SIMULATOR
    if backend_of(included) not in (None, backend_of(includer)) and not is_exempt:
        return f"only {REGISTRY} may name a back end"
    return None


def violations(path: Path) -> Iterator[str]:
    if part_of(path) is None:
        yield f"{path}: is in no layer"
        return
    may_name_backends = path == REGISTRY or backend_of(path) is not None
    for number, line in enumerate(path.read_text().splitlines(), 1):
        include = INCLUDE.match(line)
        included = resolve(include[1], path) if include else None
        if included and (reason := objection(path, included)):
            yield f"{path}:{number}: includes {included}, but {reason}"
        is_portable = Path("src") in path.parents and SYSTEM not in path.parents
        if is_portable and include and not included and not PORTABLE_HEADER.fullmatch(include[1]):
            yield f"{path}:{number}: includes {include[1]}, but only {SYSTEM} may call the system"
        if not may_name_backends and (symbol := BACKEND_SYMBOL.search(line)):
            yield f"{path}:{number}: uses {symbol[0]}, but only {REGISTRY} may name a back end"


def main() -> None:
    roots = [Path("include"), Path("src"), Path("blas"), *CLIENTS]
    files = sorted(path for root in roots for path in root.rglob("*") if path.suffix in SUFFIXES)
    if not files:
        sys.exit("no C files here: run this from the project's root")
    if found := [violation for path in files for violation in violations(path)]:
        sys.exit("\n".join(found))


if __name__ == "__main__":
    main()
