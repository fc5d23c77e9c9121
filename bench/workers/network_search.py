"""How each library is asked for the order of fewest multiply-adds, in about so many seconds."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

from networks.network import FIRST_SYMBOL, Network, Path
from networks.sets import drawn_network

NO_LIMIT = 2**62
COTENGRA_SLICING_SHARE = 0.3  # of the effort
OMECO_SWEEPS = 50  # at each temperature, by its default


@dataclass(frozen=True)
class Found:
    path: Path
    seconds: float
    widths: dict[int, int] = field(default_factory=dict)


Search = Callable[..., Found]  # takes a network, an effort, and perhaps a limit


def label_of(symbol: Any) -> int:
    return ord(symbol) - FIRST_SYMBOL


def search_einkern(network: Network, effort: float | None, limit: int | None = None) -> Found:
    """The limit is in bytes, of all the intermediates that are alive together."""
    import einkern

    operands, start = (network.spec, *network.shapes), perf_counter()
    if effort is None:
        return Found(einkern.explain(*operands).path[1:], perf_counter() - start)
    if limit is None:
        path, _ = einkern.einsum_path(*operands, effort=effort, minimize="flops")
        return Found(path[1:], perf_counter() - start)
    order = einkern.explain(*operands, effort=effort, minimize="flops", memory_limit=limit)
    if order.intermediate_bytes > limit:
        raise ValueError(f"it needs {order.intermediate_bytes} bytes, over the limit of {limit}")
    widths = {label_of(symbol): width for symbol, width in order.sliced.items()}
    return Found(order.path[1:], perf_counter() - start, widths)


def search_cotengra(network: Network, effort: float, limit: int | None = None) -> Found:
    """The limit is in elements, of the largest intermediate. Only the best tree is sliced and
    reconfigured: `slicing_reconf_opts` does that in every trial, which leaves time for so few that
    in ten seconds it gave 30 to 1000 times the cost. A trial or a slicing is never cut short, so
    the search may take longer than asked."""
    import cotengra

    inputs, output = network.spec.split("->")
    extents = {chr(FIRST_SYMBOL + label): extent for label, extent in network.extents.items()}
    seconds = effort * (1 - COTENGRA_SLICING_SHARE) if limit else effort
    start = perf_counter()
    optimizer = cotengra.HyperOptimizer(
        minimize="flops", max_time=seconds, max_repeats=10**6, parallel=False
    )
    tree = optimizer.search([tuple(term) for term in inputs.split(",")], tuple(output), extents)
    if limit:
        tree.slice_and_reconfigure_(limit)
    widths = dict.fromkeys(map(label_of, tree.sliced_inds), 1)
    return Found(tree.get_path(), perf_counter() - start, widths)


def path_of_nest(root: dict[str, Any], count: int) -> Path:
    """From omeco's nested dictionaries, which may be deeper than Python lets a function recurse."""
    nodes = [root]
    for node in nodes:
        nodes += node.get("args", ())
    waiting, path = list(range(count)), []
    for number, node in enumerate(reversed(nodes), count):
        if "args" in node:
            operands = [operand["tensor_index"] for operand in node["args"]]
            path.append([waiting.index(operand) for operand in operands])
            waiting = [*(other for other in waiting if other not in operands), number]
            node["tensor_index"] = number
    return path


def search_omeco(network: Network, effort: float) -> Found:
    """TreeSA takes counts and no time, so two short runs off the clock show what fits: more sweeps
    up to its default, and then more trials. Its score is the multiply-adds alone."""
    import omeco  # type: ignore[import-not-found, unused-ignore]

    score = omeco.ScoreFunction(tc_weight=1, sc_weight=0, rw_weight=0)
    inputs, output = list(map(list, network.inputs)), list(network.output)

    def anneal(**counts: Any) -> Found:
        method, start = omeco.TreeSA(score=score, **counts), perf_counter()
        tree = omeco.optimize_code(inputs, output, network.extents, method)
        seconds = perf_counter() - start
        return Found(path_of_nest(tree.to_dict(), len(inputs)), seconds)

    setup = anneal(ntrials=1, niters=1, betas=[1.0]).seconds
    probe = anneal(ntrials=1, niters=3).seconds
    sweep = max(probe - setup, probe / 10) / 3
    trials = max(int(effort / (setup + OMECO_SWEEPS * sweep)), 1)
    return anneal(ntrials=trials, niters=max(round((effort / trials - setup) / sweep), 1))


def answer_search(search: Search, request: str) -> str:
    fields = json.loads(request)
    found = search(drawn_network(fields.pop("name")), **fields)
    widths = list(found.widths.items())
    return json.dumps({"path": found.path, "widths": widths, "seconds": found.seconds})
