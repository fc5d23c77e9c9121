"""Whether einkern's threads and PyTorch's starve each other in a real training step.

It times the step of examples/neural_operator.py, in which the two take turns every millisecond or
so, and splits the time between einkern's operator and all else.
"""

import contextlib
import math
from time import perf_counter
from typing import Any
from unittest import mock

import einkern.torch
import torch
from einkern import _einkern
from einkern.torch import _operator
from neural_operator import STEPS, train

ROUNDS = 3


def measure(context: Any, region: int) -> tuple[float, float]:
    """The milliseconds of the fastest step, and the mean of those that are spent in einkern."""
    kernel, inside = _einkern.torch_environments, 0.0

    def timed_kernel(*arguments: Any) -> None:
        nonlocal inside
        start = perf_counter()
        kernel(*arguments)
        inside += perf_counter() - start

    with (
        mock.patch.object(_operator, "PARALLEL_REGION", region),
        mock.patch.object(_einkern, "torch_environments", timed_kernel),
    ):
        return 1e3 * train(context)[1], 1e3 * inside / STEPS


def main() -> None:
    ways = {
        "PyTorch alone": (contextlib.nullcontext(), 0),
        "on PyTorch's threads": (einkern.torch.routed(), _operator.PARALLEL_REGION),
        "on a second pool": (einkern.torch.routed(), 0),
    }
    best = dict.fromkeys(ways, (math.inf, 0.0))
    for _ in range(ROUNDS):
        for name, way in ways.items():
            best[name] = min(best[name], measure(*way))
    print(f"on {torch.get_num_threads()} threads, in ms: a step, and einkern's part of it")
    for name, (step, inside) in best.items():
        print(f"{name:22}{step:8.1f}{inside:8.1f}")


if __name__ == "__main__":
    main()
