"""The race on one network, for each of the five figures.

order     Each library searches for about `effort` seconds on one core. Network.multiply_adds
          counts what its path costs.
repeated  A warm einsum with default arguments, against prebuilt expressions. The peers get the
          fastest for them of two paths: the cheapest that anyone finds, and einkern's default.
first     One call with default arguments in a new process, after the imports. A peer is stopped
          at STOP_RATIO times our time, or when it runs out of memory, and counts as that bound.
sliced    cotengra slices until its largest intermediate is 1/64 of that of an unsliced order:
          einkern's or its own, whichever is smaller, so that both have to slice. Its target
          bounds only that one tensor, but einkern's limit bounds all the intermediates that are
          alive together, so einkern's limit is the peak that cotengra's sliced tree needs.
          Both are counted alike, with the steps that no slice changes counted once.
batch     One path, with a limit of 1/64 of its intermediates and with none.
"""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from cases import Case
from libraries import OURS
from race import Result, race
from worker import OverdueError, Worker, WorkerError

from networks.network import Path
from networks.sets import drawn_network

MEMORY_SHARE = 64
SEARCH_BYTES = 8  # einkern takes a bare shape for an array of f64
STOP_RATIO = 30
ANSWER_SECONDS = 0.2  # for a worker to wake, check its result and answer
FIRST_ROUNDS = 3
PREPARING_EFFORT = 0.1  # the share of the effort for a search that only prepares a race
SEARCHERS = {
    "order": [],
    "repeated": [OURS, "omeco", "cotengra"],
    "first": [OURS],
    "sliced": [OURS, "cotengra"],
    "batch": [OURS],
}


@dataclass(frozen=True)
class Order:
    path: Path
    widths: dict[int, int]
    multiply_adds: int
    seconds: float  # of the search


def search(worker: Worker, name: str, effort: float | None, **limit: int) -> Order:
    """With no effort, the order is the one that einkern's einsum takes by default."""
    answer = json.loads(worker.ask("search", json.dumps({"name": name, "effort": effort, **limit})))
    path, widths = answer["path"], dict(answer["widths"])
    try:
        cost = drawn_network(name).multiply_adds(path, widths)
    except ValueError as error:
        raise WorkerError(str(error)) from error
    return Order(path, widths, cost, answer["seconds"])


def record(result: Result, worker: Worker, order: Order) -> None:
    result.multiply_adds[worker.launch.library] = order.multiply_adds
    result.seconds[worker.launch.library] = order.seconds


def first_call(worker: Worker, case: Case, bound: float) -> float:
    """Infinite if the call was stopped for its time or its memory."""
    worker.restart()
    worker.load(case)
    try:
        return float(worker.ask("first", patience=bound + ANSWER_SECONDS))
    except OverdueError:
        return math.inf
    finally:
        worker.kill()


class NetworkRaces:
    """Keeps the orders that were found, since figures and thread counts share them."""

    def __init__(
        self, start: Callable[[str], list[Worker]], effort: float, rounds: int | None
    ) -> None:
        """`start` gives a library's worker on one core, or none if the library is missing."""
        self._start, self._effort, self._rounds = start, effort, rounds
        self._searchers: dict[str, list[Worker]] = {}
        self._orders: dict[tuple[str, str, float | None], Order] = {}
        self._expected: dict[str, str] = {}

    def start_searchers(self, figure: str) -> None:
        """Starts the libraries that prepare the figure's races, whoever takes part in them."""
        self._searchers = {library: self._start(library) for library in SEARCHERS[figure]}

    def race(self, figure: str, case: Case, workers: list[Worker]) -> Result:
        races = {
            "order": self._order,
            "repeated": self._repeated,
            "first": self._first,
            "sliced": self._sliced,
            "batch": self._batch,
        }
        try:
            return races[figure](case, workers)
        except WorkerError as error:  # in the preparation, which rests on einkern's path
            return Result(case, failures={OURS: str(error)})

    def close(self) -> None:
        while self._searchers:
            for worker in self._searchers.popitem()[1]:
                worker.close()

    def _searcher(self, library: str) -> Worker:
        for worker in self._searchers[library]:
            return worker
        raise WorkerError("it cannot run")

    def _unsliced(self, worker: Worker, name: str, effort: float | None) -> Order:
        key = worker.launch.library, name, effort
        if key not in self._orders:
            self._orders[key] = search(worker, name, effort)
        return self._orders[key]

    def _runnable(self, case: Case, figure: str, orders: list[Order]) -> Case:
        """The case with these paths, and with entries of the right result to check against."""
        paths = [order.path for order in orders]
        request = {"name": case.name, "figure": figure, "paths": paths, "share": MEMORY_SHARE}
        if case.name not in self._expected:
            self._expected[case.name] = self._searcher(OURS).ask("expect", json.dumps(request))
        request["expected"] = json.loads(self._expected[case.name])
        flops = (8 if case.dtype.startswith("c") else 2) * min(o.multiply_adds for o in orders)
        return replace(case, flops=flops, request=json.dumps(request))

    def _default_order(self, case: Case) -> Order:
        return self._unsliced(self._searcher(OURS), case.name, None)

    def _order(self, case: Case, workers: list[Worker]) -> Result:
        result = Result(case)
        for worker in workers:
            try:
                record(result, worker, self._unsliced(worker, case.name, self._effort))
            except WorkerError as error:
                result.failures[worker.launch.library] = str(error)
        return result

    def _sliced(self, case: Case, workers: list[Worker]) -> Result:
        result, network = Result(case), drawn_network(case.name)
        effort = PREPARING_EFFORT * self._effort
        ours = self._unsliced(self._searcher(OURS), case.name, effort)
        try:
            cotengra = self._searcher("cotengra")
            paths = ours.path, self._unsliced(cotengra, case.name, effort).path
            target = min(map(network.largest_elements, paths)) // MEMORY_SHARE
            theirs = search(cotengra, case.name, self._effort, limit=target)
        except WorkerError as error:
            return Result(case, failures={"cotengra": f"{error}, so there is no limit to race at"})
        record(result, cotengra, theirs)
        limit = SEARCH_BYTES * network.peak_elements(theirs.path, theirs.widths)
        for worker in (worker for worker in workers if worker.launch.library != "cotengra"):
            try:
                record(result, worker, search(worker, case.name, self._effort, limit=limit))
            except WorkerError as error:
                result.failures[worker.launch.library] = str(error)
        return result

    def _repeated(self, case: Case, workers: list[Worker]) -> Result:
        found = [default := self._default_order(case)]
        for library in SEARCHERS["repeated"]:
            try:
                searcher = self._searcher(library)
                found.append(self._unsliced(searcher, case.name, PREPARING_EFFORT * self._effort))
            except WorkerError as error:
                print(f"  no path from {library}: {error}")
        best = min(found, key=lambda order: order.multiply_adds)
        orders = [default] if best is default else [default, best]
        return race(self._runnable(case, "repeated", orders), workers, self._rounds)

    def _batch(self, case: Case, workers: list[Worker]) -> Result:
        order = self._unsliced(self._searcher(OURS), case.name, PREPARING_EFFORT * self._effort)
        return race(self._runnable(case, "batch", [order]), workers, self._rounds)

    def _first(self, case: Case, workers: list[Worker]) -> Result:
        """einkern is first among the workers, so its time bounds the others'."""
        result = Result(self._runnable(case, "first", [self._default_order(case)]))
        best = result.seconds
        for worker in workers * (self._rounds or FIRST_ROUNDS):
            library = worker.launch.library
            if library in result.failures or best.get(library) == math.inf:
                continue
            bound = math.inf if library == OURS else STOP_RATIO * best.get(OURS, math.inf)
            try:
                seconds = first_call(worker, result.case, bound)
                best[library] = min(seconds, best.get(library, math.inf))
            except WorkerError as error:
                result.failures[library] = str(error)
                best.pop(library, None)
        if best.get(OURS) == math.inf:
            result.failures[OURS] = "out of memory"
            del best[OURS]
        bound = STOP_RATIO * best.get(OURS, math.inf)
        result.stopped = {library for library, seconds in best.items() if seconds > bound}
        best.update(dict.fromkeys(result.stopped, bound))
        return result
