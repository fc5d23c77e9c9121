"""The race on one case: libraries take turns, and each one's best time counts."""

import math
from dataclasses import dataclass, field

from cases import Case
from libraries import OURS, PLAN
from worker import UnsupportedError, Worker, WorkerError


@dataclass
class Result:
    case: Case
    seconds: dict[str, float] = field(default_factory=dict)  # by library, for right results only
    failures: dict[str, str] = field(default_factory=dict)
    not_run: str = ""  # why einkern declined the case

    @property
    def fastest_peer(self) -> str | None:
        peers = (name for name in self.seconds if name not in (OURS, PLAN))
        return min(peers, key=self.seconds.__getitem__, default=None)

    def ratio(self, peer: str | None) -> float | None:
        """The peer's time over ours, so above 1 we win."""
        if peer is None or peer not in self.seconds or OURS not in self.seconds:
            return None
        return self.seconds[peer] / self.seconds[OURS]


def default_rounds(case: Case) -> int:
    """A long call averages out its own noise."""
    return 5 if case.nominal_seconds < 0.1 else 3 if case.nominal_seconds < 3 else 2


def race(case: Case, workers: list[Worker], rounds: int | None) -> Result:
    result = Result(case)
    best: dict[Worker, float] = {}
    for worker in workers:
        try:
            worker.load(case)
            if case.nominal_seconds < 0.1:
                worker.time(0)  # a first call may load kernels and start threads
            best[worker] = math.inf
        except WorkerError as error:
            if worker.launch.library == OURS and isinstance(error, UnsupportedError):
                return Result(case, not_run=str(error))
            result.failures[worker.launch.library] = str(error)

    turn_seconds = min(max(8 * case.nominal_seconds, 0.01), 0.1)
    for _ in range(rounds or default_rounds(case)):
        for worker in list(best):
            try:
                best[worker] = min(best[worker], worker.time(turn_seconds))
            except WorkerError as error:
                result.failures[worker.launch.library] = str(error)
                del best[worker]

    for worker, seconds in best.items():
        library = worker.launch.library
        result.seconds[library] = min(seconds, result.seconds.get(library, math.inf))
    return result
