"""The worker of the races on networks. Beside the usual requests, it answers these:

search JSON     "ok JSON": a path, the widths of its sliced labels, and the search's time
expect CASE     "ok JSON": entries of the right result
first           "ok TIME": of one call on the loaded case, or "inf" if it ran out of memory
"""

import importlib
import math
import os
import resource
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from time import perf_counter
from typing import Any

import numpy as np

from workers import einsum_worker
from workers.network_problem import Problem
from workers.network_search import (
    NO_LIMIT,
    answer_search,
    search_cotengra,
    search_einkern,
    search_omeco,
)
from workers.peak_memory import status_bytes
from workers.protocol import Call, Library, serve

FIRST_CALL_BYTES = 8 << 30
SEARCHES: dict[str, Any] = {
    "einkern": search_einkern,
    "cotengra": search_cotengra,
    "omeco": search_omeco,
}


def prepare_einkern(problem: Problem, is_sliced: bool) -> list[Call]:
    import einkern

    operands = problem.spec, *problem.operands
    if problem.figure != "batch":
        return [partial(einkern.einsum, *operands)]
    options: dict[str, Any] = {"optimize": problem.paths[0], "minimize": "flops"}
    whole = einkern.explain(*operands, memory_limit=NO_LIMIT, **options)
    limit = whole.intermediate_bytes // problem.memory_share if is_sliced else NO_LIMIT
    order = einkern.explain(*operands, memory_limit=limit, **options)
    if (order.slices > 1) != is_sliced or order.slicing_overhead > 1.01:
        raise ValueError(f"{order.slices} slices, for {order.slicing_overhead:.3g} times the FLOPs")
    return [partial(einkern.einsum, *operands, memory_limit=limit, **options)]


def seconds_of(call: Call) -> float:
    start = perf_counter()
    call()
    return perf_counter() - start


def prepare_expressions(problem: Problem, backend: str) -> list[Call]:
    """Of opt_einsum's and cotengra's expressions on each path, the two fastest in a trial call. One
    that the back end cannot run is left out."""
    import cotengra
    import opt_einsum

    arrays, spec, shapes = problem.operands, problem.spec, problem.network.shapes
    if backend == "torch":
        arrays = list(map(importlib.import_module("torch").from_numpy, arrays))
    implementation = "pytblis" if backend == "pytblis" else "auto"
    calls: list[Call] = []
    for path in problem.paths:
        expression = opt_einsum.contract_expression(spec, *shapes, optimize=path)
        calls.append(partial(expression, *arrays, backend=backend))
        expression = cotengra.einsum_expression(
            spec, *shapes, optimize=path, implementation=implementation
        )
        calls.append(partial(expression, *arrays))
    times, errors = {}, []
    for call in calls:
        try:
            times[call] = seconds_of(call)
        except Exception as error:
            errors.append(error)
    if not times:
        raise errors[0]
    return sorted(times, key=times.__getitem__)[:2]


def prepare_default(problem: Problem, contract: Callable[..., object]) -> list[Call]:
    return [partial(contract, problem.spec, *problem.operands)]


def answer_first(problem: Problem, call: Call) -> str:
    limit = status_bytes("VmSize") + FIRST_CALL_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (limit, resource.getrlimit(resource.RLIMIT_AS)[1]))
    start = perf_counter()
    try:
        result = call()
    except MemoryError:
        return str(math.inf)
    seconds = perf_counter() - start
    problem.check(np.asarray(result))
    return str(seconds)


def versions(*packages: str) -> str:
    """Imports them too, so that no call on the clock has to."""
    for package in packages:
        importlib.import_module(package)
    return ", ".join(f"{package} {version(package)}" for package in packages)


def open_contractor(name: str) -> Library[Problem]:
    if name == "omeco":
        return Library(int(os.environ["RAYON_NUM_THREADS"]), versions(name), lambda _: [])
    if name in ("einkern", "unsliced"):
        base = einsum_worker.open_einkern()
        prepare = partial(prepare_einkern, is_sliced=name == "einkern")
        return Library(base.threads, base.description, prepare)
    if name in ("opt_einsum", "cotengra"):
        base = einsum_worker.open_numpy()
        aids = ("cotengrust", "kahypar", "cmaes") if name == "cotengra" else ()
        contract = getattr(importlib.import_module(name), "einsum" if aids else "contract")
        description = f"{versions(name, *aids)}, on {base.description}"
        return Library(base.threads, description, partial(prepare_default, contract=contract))
    base = einsum_worker.open_library(name)
    description = f"{base.description}, under {versions('opt_einsum', 'cotengra')}"
    return Library(base.threads, description, partial(prepare_expressions, backend=name))


def open_library(name: str) -> Library[Problem]:
    requests: dict[str, Callable[[str, Any, list[Call]], str]] = {
        "search": lambda request, *_: answer_search(SEARCHES[name], request),
        "expect": lambda request, *_: Problem(request).expectation(),
        "first": lambda _, problem, calls: answer_first(problem, calls[0]),
    }
    return replace(open_contractor(name), requests=requests)


if __name__ == "__main__":
    serve(open_library, Problem)
