"""Shows that the races catch wrong results. Run it with a Python that has NumPy."""

import os
import subprocess
import unittest
from pathlib import Path

import numpy as np
from cases import gemm_case
from install import BUILD
from libraries import Launch, gemm_worker
from race import Result, race
from worker import Worker, WorkerError
from workers.einsum_problem import Problem


def race_faulty_blas(fault: str) -> Result:
    library = BUILD / "bench" / "libfaulty_blas.so"
    command: list[str | Path] = [gemm_worker(), "openblas", library]
    source = Path(__file__).with_name("faulty_blas.c")
    subprocess.run(
        [os.environ.get("CC", "cc"), "-shared", "-fPIC", source, "-o", library], check=True
    )
    row = {"routine": "sgemm", "m": "67", "n": "45", "k": "131", "transa": "N", "transb": "N"}
    worker = Worker(Launch("faulty", 1, command, {"FAULT": fault}))
    result = race(gemm_case(row), [worker], rounds=1)
    worker.close()
    return result


class GemmRace(unittest.TestCase):
    def test_a_right_result_is_timed(self) -> None:
        result = race_faulty_blas("none")
        self.assertEqual((result.fastest_peer, result.failures), ("faulty", {}))

    def test_a_wrong_result_or_a_crash_is_named_and_not_timed(self) -> None:
        faults = {"short-sum": "off", "imprecise": "off", "unwritten": "unwritten", "crash": "Kill"}
        for fault, message in faults.items():
            with self.subTest(fault):
                result = race_faulty_blas(fault)
                self.assertEqual(result.seconds, {})
                self.assertIn(message, result.failures["faulty"])

    def test_a_library_with_other_threads_than_asked_is_refused(self) -> None:
        self.assertRaisesRegex(WorkerError, "2 threads, not 1", race_faulty_blas, "threads")


class ContractionRace(unittest.TestCase):
    def test_only_a_right_contiguous_result_passes(self) -> None:
        for dtype in ("f32", "f64", "c64"):
            problem = Problem(f"{dtype} bik,kj->jbi b=3 i=19 j=19 k=131")
            a, b = problem.operands
            right = np.einsum(problem.spec, a, b, order="C")
            problem.check(right)
            wrong = {
                "a short sum": np.einsum(problem.spec, a[..., 1:], b[1:], order="C"),
                "swapped axes": right.T.copy(),
                "imprecise": right * (1 + 4000 * np.finfo(right.dtype).eps),
                "NaN": right * np.nan,
                "column-major": np.asfortranarray(right),
                "another type": right.astype(np.complex128),
            }
            for fault, result in wrong.items():
                with self.subTest(f"{dtype}, {fault}"):
                    self.assertRaisesRegex(ValueError, "wrong result", problem.check, result)


if __name__ == "__main__":
    unittest.main()
