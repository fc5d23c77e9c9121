"""The race on one case: libraries take turns, and each one's best time counts."""

import contextlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from cases import Case
from libraries import OUR_SIDE, OURS
from roofline import Roof
from worker import Worker, WorkerError

SHORT_CALL_SECONDS = 0.001  # gets many short turns, so that all libraries meet a quiet moment
LONG_CALL_SECONDS = 0.1  # a call this long averages out its own noise, and needs no warm-up
ONE_TURN_SECONDS = 1.0  # below this, one burst of page faults can make the best peer look slow
SETTLED_SECONDS = 2.0  # if even the fastest call is this long, one turn decides the race
OUTRUN_RATIO = 1.5  # more turns do not make up for such a lag in a long call
BRIEF_ROUNDS, BRIEF_TURN_SECONDS = 3, 0.001


@dataclass
class Result:
    case: Case
    seconds: dict[str, float] = field(default_factory=dict)  # by library, for right results only
    failures: dict[str, str] = field(default_factory=dict)
    roof: Roof | None = None
    extra_bytes: int | None = None  # einkern's peak memory beyond the operands and the result
    retimed_seconds: float = math.inf  # einkern's best in later turns alone; no ratio counts it
    multiply_adds: dict[str, int] = field(default_factory=dict)  # of the orders, in a search's race
    stopped: set[str] = field(default_factory=set)  # the peers whose seconds are a lower bound

    @property
    def scores(self) -> Mapping[str, float]:
        """What is compared, and the least wins."""
        return self.multiply_adds or self.seconds

    @property
    def fastest_peer(self) -> str | None:
        peers = (name for name in self.scores if name not in OUR_SIDE)
        return min(peers, key=self.scores.__getitem__, default=None)

    def ratio(self, peer: str | None) -> float | None:
        """The peer's score over ours, so above 1 we win."""
        if peer is None or peer not in self.scores or OURS not in self.scores:
            return None
        return self.scores[peer] / self.scores[OURS]


def default_rounds(case: Case) -> int:
    if case.is_brief:
        return BRIEF_ROUNDS
    if case.nominal_seconds < SHORT_CALL_SECONDS:
        return 20
    return 5 if case.nominal_seconds < LONG_CALL_SECONDS else 3 if case.nominal_seconds < 1 else 2


def turn_seconds(case: Case, best: float) -> float:
    """A brief turn has room for three calls, or a slower library would only be timed cold."""
    if case.is_brief:
        return max(BRIEF_TURN_SECONDS, 3 * best if best < 3 * BRIEF_TURN_SECONDS else 0)
    if case.nominal_seconds < SHORT_CALL_SECONDS:
        return max(4 * case.nominal_seconds, 0.002)
    return min(8 * case.nominal_seconds, 0.1)


def outrun(best: dict[Worker, float], turns: int) -> list[Worker]:
    """The peers whose calls are long, and too slow for them to become the fastest peer."""
    peers = {w: seconds for w, seconds in best.items() if w.launch.library not in OUR_SIDE}
    long_call = ONE_TURN_SECONDS if turns == 1 else LONG_CALL_SECONDS
    limit = max(OUTRUN_RATIO * min(peers.values(), default=0), long_call)
    return [worker for worker, seconds in peers.items() if seconds > limit]


def warm_up(case: Case, workers: list[Worker]) -> None:
    """Spares a long case's only turn the cost of a process's first call."""
    for worker in workers:
        with contextlib.suppress(WorkerError):  # the race will name a library that fails
            worker.load(case)
            worker.time(0)


def race(case: Case, workers: list[Worker], rounds: int | None) -> Result:
    """With `rounds` given, even the slowest peer runs them all."""
    result = Result(case)
    best: dict[Worker, float] = {}
    for worker in workers:
        try:
            worker.load(case)
            if case.nominal_seconds < LONG_CALL_SECONDS:
                worker.time(0)  # a first call may plan, and fills the caches
            best[worker] = math.inf
        except WorkerError as error:
            result.failures[worker.launch.library] = str(error)

    for done in range(rounds or default_rounds(case)):
        if done and not rounds and min(best.values(), default=0) > SETTLED_SECONDS:
            break
        resting = outrun(best, done) if done and not rounds else []
        for worker in [worker for worker in best if worker not in resting]:
            try:
                best[worker] = min(best[worker], worker.time(turn_seconds(case, best[worker])))
            except WorkerError as error:
                result.failures[worker.launch.library] = str(error)
                del best[worker]

    for worker, seconds in best.items():
        library = worker.launch.library
        result.seconds[library] = min(seconds, result.seconds.get(library, math.inf))
        if library == OURS and case.weighs_memory:
            result.extra_bytes = worker.extra_bytes()
    return result
