"""Shows that the races catch wrong results and copies. Run it with a Python that has NumPy."""

import os
import subprocess
import unittest
from pathlib import Path
from unittest import mock

import numpy as np
from cases import blas_case, einsum_case
from install import BUILD
from libraries import Launch, blas_worker
from race import Result, race
from worker import Worker, WorkerError
from workers.einsum_problem import Problem
from workers.peak_memory import PeakMemory


def race_faulty_blas(fault: str) -> Result:
    library = BUILD / "bench" / "libfaulty_blas.so"
    command: list[str | Path] = [blas_worker(), "openblas", library]
    source = Path(__file__).with_name("faulty_blas.c")
    subprocess.run(
        [os.environ.get("CC", "cc"), "-shared", "-fPIC", source, "-o", library], check=True
    )
    row = {"routine": "sgemm", "m": "67", "n": "45", "k": "131", "transa": "N", "transb": "N"}
    worker = Worker(Launch("faulty", 1, command, {"FAULT": fault}))
    result = race(blas_case(row), [worker], rounds=1)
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

    def test_three_operands_count_the_cheapest_order(self) -> None:
        row = {"name": "chain", "spec": "ab,bc,cd->ad", "sizes": "a=50,b=3,c=70,d=5"}
        self.assertEqual(einsum_case(row, "f64").flops, 2 * (3 * 70 * 5 + 50 * 3 * 5))

    def test_the_peak_shows_a_freed_copy_until_the_next_case(self) -> None:
        memory = PeakMemory()
        np.ones(100 << 20, np.uint8)
        self.assertAlmostEqual(memory.growth() / 2**20, 100, delta=8)
        memory.restart()
        self.assertLess(memory.growth() / 2**20, 8)


class Turns(unittest.TestCase):
    def turns(self, seconds: dict[str, float], rounds: int | None) -> list[int]:
        workers = [mock.Mock(launch=Launch(name, 1, [], {})) for name in seconds]
        for worker in workers:
            worker.time.return_value = seconds[worker.launch.library]
        row = {"name": "long", "spec": "ij,jk->ik", "sizes": "i=2000,j=2000,k=2000"}
        race(einsum_case(row, "f32"), workers, rounds)
        return [worker.time.call_count for worker in workers]

    def test_only_a_peer_far_behind_the_best_peer_on_a_long_call_loses_turns(self) -> None:
        long_calls = {"einkern": 0.2, "numpy": 1.0, "torch": 1.4, "jax": 1.6}
        self.assertEqual(self.turns(long_calls, None), [3, 3, 3, 1])
        self.assertEqual(self.turns(long_calls, 2), [2, 2, 2, 2])
        self.assertEqual(self.turns({"numpy": 0.2, "jax": 0.9}, None), [3, 2])
        self.assertEqual(self.turns({"einkern": 9, "numpy": 0.01, "jax": 0.09}, None), [3, 3, 3])


if __name__ == "__main__":
    unittest.main()
