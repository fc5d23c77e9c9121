"""What the Python examples share: timing a call, and ending with an error if it was wrong."""

import math
import sys
from collections.abc import Callable
from time import perf_counter
from typing import TypeVar

Result = TypeVar("Result")

REPEATS = 3


def timed(name: str, call: Callable[[], Result]) -> Result:
    """Prints the best time of a few calls, and gives the last one's result."""
    best = math.inf
    for _ in range(REPEATS):
        start = perf_counter()
        result = call()
        best = min(best, perf_counter() - start)
    print(f"{name:16}{best:8.3f} s", flush=True)
    return result


def check(name: str, error: float, tolerance: float) -> None:
    if not error <= tolerance:  # NaN fails too
        sys.exit(f"WRONG: {name} is {error:.1e}, over {tolerance:.0e}")
    print(f"{name} is {error:.1e}, within {tolerance:.0e}")
