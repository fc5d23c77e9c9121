"""The contraction race's worker: times one library, in the protocol of ../worker.py."""

import math
import sys
from time import perf_counter

import numpy as np

from workers.einsum_libraries import Call, Library, open_library
from workers.einsum_problem import Problem
from workers.peak_memory import PeakMemory

BATCH_SECONDS = 500e-6  # calls are batched until a batch is this long


def take_turn(problem: Problem, call: Call, seconds: float) -> float:
    """Runs batches for `seconds`, and at least one call. Gives a call's time in the fastest."""
    deadline = perf_counter() + seconds
    calls, best = 1, math.inf
    while best == math.inf or perf_counter() < deadline:
        result = None  # frees the last one, off the clock
        start = perf_counter()
        for _ in range(calls):
            result = call()
        elapsed = perf_counter() - start
        if elapsed < BATCH_SECONDS:
            calls *= 2
        else:
            best = min(best, elapsed / calls)
    problem.check(np.asarray(result))
    return best


def answer_failure(error: Exception) -> None:
    print("error", (str(error) or repr(error)).splitlines()[0], flush=True)


def serve(library: Library) -> None:
    calls: list[Call] = []
    problem = None
    memory = PeakMemory()
    for line in sys.stdin:
        request, _, argument = line.strip().partition(" ")
        try:
            if request == "load":
                problem, calls = None, []  # two large cases may not fit in memory
                problem = Problem(argument)
                calls = library.prepare(problem)
                memory.restart()
                print("ok", flush=True)
            elif request == "memory":
                assert problem, "no case is loaded"
                print("ok", memory.growth() - problem.bytes, flush=True)
            else:
                assert problem, "no case is loaded"
                times = [take_turn(problem, call, float(argument)) for call in calls]
                print("ok", min(times), flush=True)
        except Exception as error:  # whatever a peer raises, the others race on
            answer_failure(error)


def main() -> None:
    try:
        library = open_library(sys.argv[1])
    except Exception as error:
        answer_failure(error)
        return
    print("ok", library.threads, library.description, flush=True)
    serve(library)


if __name__ == "__main__":
    main()
