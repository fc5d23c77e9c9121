"""python -m devices.opencl [BACKEND]: against CLBlast, and contractions against our own GEMM."""

import math
import os
import subprocess
import sys
import tempfile
from functools import partial

import einkern
import numpy as np
from cases import Case, einsum_case
from workers.einsum_problem import Problem

from devices.clblast import Clblast
from devices.race import Entrant, Verdict, as_einsum, cases_of, print_table, race

ROUNDS = 3
LARGEST_SIDE = 1100  # of a contraction's m, n or k, as a geometric mean

FIRST_CALL = """
import sys, time, einkern, numpy
a = numpy.ones((1024, 1024), "f4")
start = time.perf_counter()
einkern.einsum("ij,jk", a, a, backend=sys.argv[1])
print(time.perf_counter() - start)
"""


def ours(backend: str, problem: Problem) -> Entrant:
    inputs = [einkern.asarray(operand, backend=backend) for operand in problem.operands]
    output = einkern.empty(problem.shape, problem.dtype, backend=backend)
    call = partial(einkern.plan(problem.spec, *inputs), *inputs, out=output)
    return Entrant(
        call, partial(einkern.synchronize, backend), lambda: problem.check(output.numpy())
    )


def against_clblast(backend: str, peer: Clblast, case: Case) -> tuple[Entrant, Entrant]:
    problem = Problem(as_einsum(case))
    queue, read = peer.prepare(problem.spec, *problem.operands)
    return ours(backend, problem), Entrant(queue, peer.wait, lambda: problem.check(read()))


def against_own_gemm(backend: str, case: Case) -> tuple[Entrant, Entrant]:
    problem = Problem(case.request)
    size_of_a, size_of_b = (operand.size for operand in problem.operands)
    k = problem.terms
    gemm = Problem(f"{case.dtype} mk,kn->mn m={size_of_a // k} n={size_of_b // k} k={k}")
    return ours(backend, problem), ours(backend, gemm)


def shrunk(case: Case) -> Case:
    """The same contraction with every extent cut alike, so that a CPU does it in well under 1 s."""
    _, spec, *extents = case.request.split()
    factor = min(1, (2 * LARGEST_SIDE**3 / case.flops) ** (1 / len(extents)))
    sizes = ",".join(f"{each[0]}={math.ceil(int(each[2:]) * factor)}" for each in extents)
    return einsum_case({"name": case.name, "spec": spec, "sizes": sizes}, case.dtype)


def time_first_calls(backend: str) -> list[Verdict]:
    """In new processes, with every cache empty at first. The product and its transfers count."""
    verdicts = []
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, "EINKERN_CACHE": folder, "POCL_CACHE_DIR": folder}
        for what, limit in (("first call", 3), ("first call, from the disk cache", 0.3)):
            command = [sys.executable, "-c", FIRST_CALL, backend]
            seconds = float(subprocess.check_output(command, env=environment))
            verdicts.append(Verdict(what, f"{seconds:.2f} s (aim {limit} s)", seconds < limit))
    return verdicts


def main() -> None:
    backend = sys.argv[1] if len(sys.argv) > 1 else "opencl"
    found = [device for device in einkern.devices() if device.backend == "opencl"]
    einkern.synchronize(backend)  # raises if there is no such device
    preferred = [d for d in found if d.selector == backend] + [d for d in found if d.kind == "gpu"]
    device = (preferred + found)[0]
    print(f"{device.selector}: {device.name}, with NumPy {np.__version__}")

    verdicts = time_first_calls(backend)
    peer = partial(against_clblast, backend, Clblast(device.name))
    for name in ("medium", "large"):
        verdicts.append(race(f"{name} against CLBlast", 2, cases_of(name), peer, ROUNDS))
    contractions = map(shrunk, cases_of("tccg_f32")[::3])
    own = partial(against_own_gemm, backend)
    verdicts.append(race("TCCG against our own GEMM", 0.6, contractions, own, ROUNDS))
    print_table(verdicts)


if __name__ == "__main__":
    main()
