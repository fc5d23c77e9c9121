"""Einsum's specs: reading either form of its arguments, and spelling a spec out."""

import itertools
import operator
import re
import string
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

from ._types import Shape

Terms: TypeAlias = tuple[tuple[int, ...], ...]
Spec: TypeAlias = str | Terms  # a term for each input, and perhaps one for the output

ELLIPSIS = -1
MOST_LABEL = 2**31 - 1
SURROGATE = re.compile("[\ud800-\udfff]")


class NamedTerms(Terms):
    """Terms whose numbers stand for other labels."""

    names: Sequence[Hashable]


def is_number(label: Any) -> bool:
    return hasattr(label, "__index__") and 0 <= operator.index(label) <= MOST_LABEL


def number_labels(terms: Sequence[Iterable[Any]], has_output: bool) -> Terms:
    """An implicit output has its labels in ascending order, so without one they must compare."""
    listed = [tuple(term) for term in terms]
    labels = [label for term in listed for label in term if label is not ...]
    if all(type(label) is int and 0 <= label <= MOST_LABEL for label in labels) or all(
        map(is_number, labels)
    ):
        return tuple(tuple(ELLIPSIS if x is ... else operator.index(x) for x in t) for t in listed)
    counts = Counter(labels)
    names = list(counts)
    if not has_output:
        try:
            names = sorted(label for label in names if counts[label] == 1)
        except TypeError as error:
            raise TypeError(
                f"give the output's labels, since they cannot be sorted: {error}"
            ) from None
        names += [label for label in counts if counts[label] > 1]
    numbers = {label: number for number, label in enumerate(names)} | {...: ELLIPSIS}
    numbered = NamedTerms(tuple(numbers[label] for label in term) for term in listed)
    numbered.names = names
    return numbered


def split_text(text: str) -> Terms:
    """The terms of a spec that is sound, with code points for labels."""
    terms = text.replace(" ", "").replace("...", ".").replace("->", ",").split(",")
    return tuple(tuple(ELLIPSIS if x == "." else ord(x) for x in term) for term in terms)


def split_unencodable(text: str, count: int) -> Terms:
    """A spec with surrogates, which UTF-8 cannot hold, so that the library cannot check it."""
    term = r"(?:[A-Za-z0-9 \x80-\U0010ffff]|\.\.\.)*"
    if not re.fullmatch(rf"{term}(?:,{term}){{{count - 1}}}(?:->{term})?", text):
        raise ValueError(f"{text!a} is not a spec of {count} operands")
    return split_text(text)


def split_arguments(arguments: Sequence[Any]) -> tuple[Spec, Sequence[Any]]:
    """einsum's spec and its operands, from either form of its positional arguments."""
    if len(arguments) < 2:
        raise ValueError("einsum needs a spec and an operand, or an operand and its labels")
    if isinstance(arguments[0], str):
        if arguments[0].isascii() or not SURROGATE.search(arguments[0]):
            return arguments[0], arguments[1:]
        return split_unencodable(arguments[0], len(arguments) - 1), arguments[1:]
    if isinstance(arguments[0], bytes):
        return arguments[0].decode(), arguments[1:]
    end = len(arguments) // 2 * 2
    terms = [*arguments[1:end:2], *arguments[end:]]
    return number_labels(terms, end < len(arguments)), arguments[0:end:2]


def name_of(spec: Spec, label: int) -> Hashable:
    """A label as the caller wrote it. The n axes of an ellipsis are (..., -n) to (..., -1)."""
    if label < 0:
        return (..., label)
    if isinstance(spec, str):
        return chr(label)
    return spec.names[label] if isinstance(spec, NamedTerms) else label


@contextmanager
def naming_labels(spec: Spec) -> Iterator[None]:
    """Gives the library's errors the caller's labels, in place of their numbers."""
    try:
        yield
    except ValueError as error:
        if isinstance(spec, NamedTerms):
            names = {str(number): repr(name) for number, name in enumerate(spec.names)}
            error.args = (re.sub(r"(?<=label )\d+", lambda n: names.get(n[0], n[0]), str(error)),)
        raise


def with_scalars(spec: Spec, count: int, more: int) -> Spec:
    """A spec of `count` inputs, with some more of rank 0 after them."""
    if isinstance(spec, str):
        inputs, arrow, output = spec.partition("->")
        return inputs + "," * more + arrow + output
    return (*spec[:count], *[()] * more, *spec[count:])


class Network(NamedTuple):
    """A spec with a label for every axis, numbered as the library has them."""

    inputs: Terms
    output: tuple[int, ...]
    extents: dict[int, int]


def spell_out(spec: Spec, shapes: Sequence[Shape]) -> Network:
    """The spec is sound, and fits the shapes."""
    terms = split_text(spec) if isinstance(spec, str) else spec

    def expand(term: Sequence[int], width: int) -> tuple[int, ...]:
        return tuple(y for x in term for y in (range(-width, 0) if x == ELLIPSIS else (x,)))

    inputs = tuple(expand(t, len(s) - len(t) + 1) for t, s in zip(terms, shapes, strict=False))
    extents: dict[int, int] = {}
    for term, shape in zip(inputs, shapes, strict=True):
        for label, extent in zip(term, shape, strict=True):
            extents[label] = extents.get(label, 1) if extent == 1 else extent
    if len(terms) > len(shapes):
        return Network(inputs, expand(terms[-1], sum(label < 0 for label in extents)), extents)
    counts = Counter(label for term in inputs for label in term)
    return Network(inputs, tuple(sorted(x for x in counts if x < 0 or counts[x] == 1)), extents)


def symbol(number: int) -> str:
    """A character of its own for each number, which can be a label here and in opt_einsum."""
    surrogates = range(0xD800, 0xE000)
    code = 0x100 + number
    return chr(code if code < surrogates.start else code + len(surrogates))


def unused_labels(text: str) -> Iterator[str]:
    """Letters and then symbols, without end, but for those in a text."""
    used = set(text)
    labels = itertools.chain(string.ascii_letters, map(symbol, itertools.count()))
    return (label for label in labels if label not in used)
