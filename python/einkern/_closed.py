"""What einkern.torch and einkern.jax share: the one operation that both register.

An einsum's equation has a term for each input and one for the result. Read with a cotangent for
that last term, it is a closed network, and the operation gives the environments of some of its
tensors: that of the last is the einsum's value, and the others are its gradients. If only one
environment is wanted, its own tensor is not read. That is the hole, and all others are given.

An environment is linear in each of the other tensors. So its derivatives are environments of the
same network, with one tensor replaced by a tangent or a cotangent, and one operation serves every
order and mode of differentiation.

An equation here has an arrow, and a label for every axis. Extents may be a framework's symbols.
"""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias, TypeVar

from ._options import read_search
from ._specs import unused_labels

Extents: TypeAlias = tuple[Any, ...]
Item = TypeVar("Item")

LABEL = r"[A-Za-z0-9\x80-\ud7ff\ue000-\U0010ffff]"
TERM = re.compile(rf"{LABEL}*(\.\.\.{LABEL}*)?")


def terms_of(equation: str) -> list[str]:
    return equation.replace("->", ",").split(",")


def equation_of(terms: Sequence[str]) -> str:
    return ",".join(terms[:-1]) + "->" + terms[-1]


@functools.lru_cache(1024)
def spell_equation(spec: str, ranks: tuple[int, ...]) -> str:
    """Both frameworks sum the axes of an ellipsis that the output leaves out."""
    left, arrow, output = spec.replace(" ", "").partition("->")
    inputs = left.split(",")
    for term in (*inputs, output):
        if not TERM.fullmatch(term):
            raise ValueError(f"{term!r} in {spec!r} is not labels with at most one ellipsis")
    if len(inputs) != len(ranks):
        raise ValueError(f"{spec!r} has {len(inputs)} terms, but there are {len(ranks)} operands")
    widths = [rank - len(term.replace("...", "")) for term, rank in zip(inputs, ranks, strict=True)]
    for number, (term, width) in enumerate(zip(inputs, widths, strict=True)):
        if width < 0 or (width > 0 and "..." not in term):
            raise ValueError(f"operand {number} has {ranks[number]} axes, but its term is {term!r}")
    counts = Counter(left.replace(".", "").replace(",", ""))
    for label, count in Counter(output.replace("...", "")).items():
        if count > 1 or label not in counts:
            raise ValueError(
                f"label {label!r} is in the output {'twice' if count > 1 else 'but in no input'}"
            )
    if not arrow:
        output = "..." + "".join(sorted(label for label in counts if counts[label] == 1))
    ellipsis = "".join(itertools.islice(unused_labels(spec), max(widths)))
    terms = [
        term.replace("...", ellipsis[len(ellipsis) - width :])
        for term, width in zip((*inputs, output), (*widths, len(ellipsis)), strict=True)
    ]
    return equation_of(terms)


def matmul_equation(left: Extents, right: Extents) -> str:
    if not left or not right:
        raise ValueError(f"matmul takes no scalar, but the shapes are {left} and {right}")
    if left[-1] != right[-min(len(right), 2)]:
        raise ValueError(f"the shapes {left} and {right} cannot be multiplied")
    rows, columns = "i" * (len(left) > 1), "k" * (len(right) > 1)
    return spell_equation(f"...{rows}j,...j{columns}->...{rows}{columns}", (len(left), len(right)))


@functools.lru_cache(1024)
def dot_equation(
    ranks: tuple[int, int], summed: tuple[tuple[int, int], ...], batch: tuple[tuple[int, int], ...]
) -> str:
    """Of a dot_general, from pairs of axes. Negative ones count from the end."""
    labels = unused_labels("")
    terms = [[next(labels) for _ in range(rank)] for rank in ranks]
    for side, rank in enumerate(ranks):
        axes = [pair[side] for pair in summed + batch]
        if any(not -rank <= axis < rank for axis in axes) or len({a % rank for a in axes}) < len(
            axes
        ):
            raise ValueError(f"{axes} are not distinct axes of an operand of rank {rank}")
    for left, right in summed + batch:
        terms[1][right] = terms[0][left]
    counts = Counter(terms[0] + terms[1])
    output = [terms[0][left] for left, _ in batch] + [x for x in counts if counts[x] == 1]
    return equation_of(["".join(term) for term in (*terms, output)])


def pair_axes(left: Iterable[Any], right: Iterable[Any]) -> tuple[tuple[int, int], ...]:
    lists = [int(axis) for axis in left], [int(axis) for axis in right]
    if len(lists[0]) != len(lists[1]):
        raise ValueError(f"the axes {lists[0]} and {lists[1]} do not pair up")
    return tuple(zip(*lists, strict=True))


def last_with_first(count: int) -> tuple[tuple[int, int], ...]:
    """The axes that tensordot sums if it is given a number."""
    if count < 0:
        raise ValueError(f"the number of axes to sum, {count}, is negative")
    return pair_axes(range(-count, 0), range(count))


def find_result_shape(equation: str, shapes: tuple[Extents, ...]) -> Extents:
    *inputs, output = terms_of(equation)
    extents: dict[str, Any] = {}
    for number, (term, shape) in enumerate(zip(inputs, shapes, strict=True)):
        for label, extent in zip(term, shape, strict=True):
            known = extents.get(label, 1)
            if extent != shape[term.index(label)] or not (known == 1 or extent in (known, 1)):
                raise ValueError(
                    f"label {label!r} of {equation!r} has extent {extent} in operand {number}, "
                    f"which does not fit the {known} that it has before"
                )
            extents[label] = extent if known == 1 else known
    return tuple(extents[label] for label in output)


remembered_result_shape = functools.lru_cache(1024)(find_result_shape)


def result_shape(equation: str, shapes: tuple[Extents, ...]) -> Extents:
    try:
        return remembered_result_shape(equation, shapes)
    except TypeError:  # PyTorch's symbols have no hash
        return find_result_shape(equation, shapes)


def with_hole(given: Sequence[Item], wanted: Sequence[int], hole: Item) -> list[Item]:
    """An item for every tensor, from those for the tensors that are given."""
    items = list(given)
    if len(wanted) == 1:
        items.insert(wanted[0], hole)
    return items


def without_hole(items: Sequence[Item], wanted: Sequence[int]) -> Sequence[Item]:
    return items if len(wanted) > 1 else [*items[: wanted[0]], *items[wanted[0] + 1 :]]


def with_batch(
    equation: str, axes: Sequence[int | None], wanted: Sequence[int]
) -> tuple[Sequence[bool], str]:
    """For vmap along some axes of the given tensors: which of them are to have the batch for their
    first axis, and the equation then. A wanted tensor needs it, since its environment has it."""
    label = next(unused_labels(equation))
    has_it = [x is not None or k in wanted for k, x in enumerate(with_hole(axes, wanted, None))]
    terms = [label * one + term for one, term in zip(has_it, terms_of(equation), strict=True)]
    return without_hole(has_it, wanted), equation_of(terms)


def sum_of_environments(
    tensors: Sequence[Any],
    replacements: Iterable[tuple[int, Any]],
    wanted: Sequence[int],
    environments: Callable[[list[Any], list[int]], Sequence[Any]],
) -> dict[int, Any]:
    """Adds up the wanted environments of the networks in which one tensor is replaced, by place.

    With tangents for replacements, that gives the tangents of the environments. With the cotangents
    of some environments, it gives the gradients of the wanted tensors. One that is 0 is left out.
    """
    sums: dict[int, Any] = {}
    for place, replacement in replacements:
        if replacement is None or not (others := [k for k in wanted if k != place]):
            continue
        network = list(tensors)
        network[place] = replacement
        for k, term in zip(others, environments(network, others), strict=True):
            sums[k] = sums[k] + term if k in sums else term
    return sums


def read_memory_limit(memory_limit: float | None) -> int:
    return 0 if memory_limit is None else read_search(None, "time", memory_limit).memory_limit
