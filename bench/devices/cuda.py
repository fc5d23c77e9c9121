"""python -m devices.cuda COMMAND [BACKEND]: conformance, compute-sanitizer, and races with PyTorch.

PyTorch's matmul is cuBLAS. With another back end than cuda, PyTorch runs on the CPU, and only a few
small cases are raced: that is to try this script out where there is no GPU.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import einkern
import torch  # type: ignore[import-not-found, unused-ignore]
from cases import Case

from devices.race import Entrant, Verdict, as_einsum, cases_of, print_table, race

ROUNDS = 4
DTYPES = {"f32": "float32", "f64": "float64", "c64": "complex64", "c128": "complex128"}
WITHOUT_CUBLAS = f"gpu.vendor.min_flops={2**62}"
SANITIZED = "layout/,shape/,memory/,type/c64,type/f16,type/u8"
SANITIZERS = ("memcheck", "racecheck", "initcheck", "synccheck")
CHECK_SECONDS = 170


def check(what: str, *command: str) -> Verdict:
    """Runs `einkern check --json`, perhaps under a sanitizer that has an exit status of its own."""
    if not shutil.which(command[0]):
        return Verdict(what, f"there is no {command[0]}", False)
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=CHECK_SECONDS)
    except subprocess.TimeoutExpired:
        return Verdict(what, f"not done in {CHECK_SECONDS} s", False)
    found = re.search(r'^\{"checks".*\}$', done.stdout, re.MULTILINE)
    report: dict[str, Any] = (
        json.loads(found[0]) if found else {"checks": [], "passed": 0, "failed": 0}
    )
    if done.returncode:
        failures = [each for each in report["checks"] if each["verdict"] == "failed"]
        others = done.stdout.replace(found[0], "") if found else done.stdout
        print(f"{what}:", *failures, others[:4000], done.stderr[:4000], sep="\n")
    outcome = f"{report['passed']} passed, {report['failed']} failed, exit status {done.returncode}"
    return Verdict(what, outcome, done.returncode == 0 and report["passed"] > 0)


def run_checks(program: str, backend: str) -> list[Verdict]:
    """All at once: most of their time goes to compiling."""
    plain = (program, "check", "--json", "--backend", backend)
    own = (*plain, "--param", WITHOUT_CUBLAS)
    commands = {"conformance": plain, "conformance without cuBLAS": own}
    for tool in SANITIZERS:
        sanitizer = ("compute-sanitizer", "--tool", tool, "--error-exitcode", "99")
        commands[f"compute-sanitizer {tool}"] = (*sanitizer, *own, "--small", SANITIZED)
    with ThreadPoolExecutor(len(commands)) as pool:
        return list(pool.map(lambda what: check(what, *commands[what]), commands))


def against_torch(backend: str, case: Case) -> tuple[Entrant, Entrant]:
    """On CUDA both read the same memory, by DLPack. Each makes a new row-major result."""
    on_cuda = backend.startswith("cuda")
    dtype, spec, *extents = as_einsum(case).split()
    sizes = {extent[0]: int(extent[2:]) for extent in extents}
    kind = {"dtype": getattr(torch, DTYPES[dtype]), "device": "cuda" if on_cuda else "cpu"}
    terms = spec.partition("->")[0].split(",")
    theirs = [torch.randn([sizes[label] for label in term], **kind) for term in terms]
    ours = [einkern.asarray(operand, backend=backend) for operand in theirs]
    plan = einkern.plan(spec, *ours)

    def peer() -> Any:
        return torch.einsum(spec, *theirs).contiguous()

    def compare() -> None:
        expected, found = peer(), torch.from_dlpack(plan(*ours))
        error = float((found - expected).abs().max() / expected.abs().max())
        if not error < 1000 * torch.finfo(expected.dtype).eps:
            raise ValueError(f"the result is off by {error:.2g} of its largest element")

    wait = torch.cuda.synchronize if on_cuda else lambda: None
    return (
        Entrant(partial(plan, *ours), partial(einkern.synchronize, backend), compare),
        Entrant(peer, wait, lambda: None),
    )


def main() -> int:
    program, backend = sys.argv[1], sys.argv[2] if len(sys.argv) > 2 else "cuda"
    verdicts = run_checks(program, backend)
    torch.backends.cuda.matmul.allow_tf32 = False
    gemms, tccg = cases_of("large"), cases_of("tccg_f32", "tccg_f64")
    if not backend.startswith("cuda"):
        gemms, tccg = gemms[:1], sorted(tccg, key=lambda case: case.flops)[:1]

    # A context reads EINKERN_PARAMS when it is made, and each spelling of a back end has its own.
    einkern.synchronize(backend)
    os.environ["EINKERN_PARAMS"] = WITHOUT_CUBLAS
    own_kernels = backend + ("," if ":" in backend else ":")
    f32_gemms = [case for case in gemms if case.dtype == "f32"]
    for what, target, cases, ours in (
        ("GEMM against cuBLAS", 0.97, gemms, backend),
        ("our own f32 kernel against cuBLAS", 0.75, f32_gemms, own_kernels),
        *(
            (f"TCCG in {dtype} against torch.einsum", 1.3, some, backend)
            for dtype in ("f32", "f64")
            if (some := [case for case in tccg if case.dtype == dtype])
        ),
    ):
        verdicts.append(race(what, target, cases, partial(against_torch, ours), ROUNDS))
    print_table(verdicts)
    return 0 if all(verdict.passed for verdict in verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
