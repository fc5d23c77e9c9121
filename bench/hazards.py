"""Times that must stay in proportion, and that have not in other libraries.

Usage: hazards.py LIBBLAS [BACKEND]. Each line is a ratio of two figures of einkern's own.
"""

import ctypes
import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import einkern as ek
import numpy as np
from workers.peak_memory import PeakMemory

Line = tuple[str, float]
random = np.random.default_rng(1)
BUSY = """
import time, numpy, einkern
a = numpy.ones(({n}, {n}), "f4")
calls, end = 0, time.time() + 2
while time.time() < end:
    calls += einkern.matmul(a, a) is not None
print(calls)
"""


def best(call: Callable[..., Any], *arguments: Any, number: int = 1) -> float:
    return min(timeit.repeat(lambda: call(*arguments), number=number, repeat=5)) / number


def drawn(*shape: int) -> Any:
    return random.random(shape, np.float32)


def shapes() -> Iterator[Line]:
    weights, vectors = drawn(3, 64, 64), drawn(4096, 3, 64, 1)
    three = best(ek.matmul, drawn(3, 4096, 64), weights)
    yield "(3,64,64) @ (4096,3,64,1), over three GEMMs", best(ek.matmul, weights, vectors) / three
    a, b = drawn(500, 4096), drawn(4096, 4096).astype(np.complex64)
    dense = best(ek.matmul, a, b.real.copy())
    yield (
        "(500,4096) @ a complex matrix's real part, over one GEMM",
        best(ek.matmul, a, b.real) / dense,
    )


def powers_of_two() -> Iterator[Line]:
    each = [best(ek.matmul, *[drawn(n, n)] * 2) / n**3 for n in (4096, 4100)]
    yield "a FLOP at 4096 cubed, over one at 4100", each[0] / each[1]


def tiny_calls(blas: ctypes.CDLL) -> Iterator[Line]:
    a, x = np.eye(5), np.ones(5)
    row_major, upper, plain, non_unit = 101, 121, 111, 131
    pointers = [ctypes.c_void_p(array.ctypes.data) for array in (a, x)]
    arguments = (row_major, upper, plain, non_unit, 5, pointers[0], 5, pointers[1], 1)
    each = []
    for threads in (2, 1):
        blas.einkern_blas_set_num_threads(threads)
        each.append(best(blas.cblas_dtrmv, *arguments, number=200_000))
    yield "a million dtrmv of n = 5 with threads allowed, over one thread", each[0] / each[1]


def sharing() -> Iterator[Line]:
    ek.matmul(*[drawn(999, 999)] * 2)
    time.sleep(0.05)
    before = time.process_time()
    time.sleep(1)
    yield "processor time of an idle pool, over the time that passed", time.process_time() - before
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    for n in (128, 256, 1024):
        command = [sys.executable, "-c", BUSY.format(n=n)]
        alone = int(subprocess.check_output(command))
        both = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
        slower = min(int(process.communicate()[0]) for process in both)
        yield f"the rate of one of two processes at n = {n}, over one alone", slower / alone


def time_and_memory(job: Callable[[int], float], size: int) -> tuple[float, int]:
    PeakMemory().restart()
    peak = PeakMemory()
    return job(size), peak.growth()


def growth(command: Path) -> Iterator[Line]:
    def network(count: int) -> float:
        arguments = [item for i in range(count) for item in (np.eye(2), [i, i + 1])]
        return timeit.timeit(lambda: ek.einsum(*arguments, [0, count]), number=1)

    def chain(depth: int) -> float:
        x = y = ek.lazy(np.eye(2))
        for _ in range(depth):
            x = x @ y + y
        return best(np.asarray, x)

    def text(rows: int) -> float:
        with tempfile.NamedTemporaryFile() as file:
            np.savetxt(file.name, drawn(rows, 100))
            return best(subprocess.check_output, [command, "einsum", "ij->", file.name])

    def product(rows: int) -> float:
        return best(ek.einsum, "abc,bd->cda", drawn(rows, 100, 100), drawn(100, 100))

    for name, job, usual in [
        ("operands", network, 100),
        ("operations in an expression", chain, 1000),
        ("rows of text", text, 1000),
        ("rows of a contraction", product, 1000),
    ]:
        small, large = (time_and_memory(job, size) for size in (usual, 10 * usual))
        yield f"{10 * usual} {name}, over ten times {usual}", large[0] / (10 * small[0])
        if job is not text:  # which runs in another process
            yield "  the same in peak memory", large[1] / (10 * max(small[1], 4096))


def main() -> None:
    drop_in = Path(sys.argv[1]).resolve()
    if len(sys.argv) > 2:
        os.environ["EINKERN_BACKEND"] = sys.argv[2]
        parts = [powers_of_two()]
    else:
        blas, command = ctypes.CDLL(str(drop_in)), drop_in.parents[1] / "einkern"
        parts = [shapes(), powers_of_two(), tiny_calls(blas), growth(command), sharing()]
    for part in parts:
        for name, ratio in part:
            print(f"{ratio:6.2f}  {name}", flush=True)


if __name__ == "__main__":
    main()
