"""A network's shape, and what a path through it costs. No library's own count is relied on."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

Term = tuple[int, ...]
Path = Sequence[Sequence[int]]  # as in numpy.einsum_path: a step's result goes last in the list
Widths = Mapping[int, int]  # how many of its values each sliced label has in one slice

FIRST_SYMBOL = 0x4E00  # thousands of letters follow, and every library takes them as labels


@dataclass(frozen=True)
class Step:
    operands: list[int]  # the inputs are numbered first, and then each step's result
    terms: list[Term]
    result: Term


@dataclass(frozen=True)
class Network:
    inputs: list[Term]
    output: Term
    extents: dict[int, int]

    @property
    def spec(self) -> str:
        terms = (*self.inputs, self.output)
        *inputs, output = ("".join(chr(FIRST_SYMBOL + label) for label in term) for term in terms)
        return f"{','.join(inputs)}->{output}"

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [tuple(self.extents[label] for label in term) for term in self.inputs]

    def elements(self, term: Term, widths: Widths) -> int:
        return math.prod(widths.get(label, self.extents[label]) for label in set(term))

    def steps(self, path: Path) -> Iterator[Step]:
        """Raises ValueError unless the path contracts all the inputs to one tensor."""
        terms, waiting = list(self.inputs), list(range(len(self.inputs)))
        holders = Counter(label for term in (*terms, self.output) for label in term)
        for positions in path:
            if len(set(positions) & set(range(len(waiting)))) != len(positions):
                raise ValueError(f"wrong path: a step of {positions} among {len(waiting)} tensors")
            operands = [waiting.pop(position) for position in sorted(positions, reverse=True)]
            labels = [label for operand in operands for label in terms[operand]]
            holders.subtract(labels)
            kept = tuple(label for label in dict.fromkeys(labels) if holders[label])
            holders.update(kept)
            waiting.append(len(terms))
            terms.append(kept if len(waiting) > 1 else self.output)
            yield Step(operands, [terms[operand] for operand in operands], terms[-1])
        if len(waiting) != 1:
            raise ValueError(f"wrong path: it leaves {len(waiting)} tensors")

    def multiply_adds(self, path: Path, widths: Widths) -> int:
        """A step costs the product of its labels' extents. It runs for every slice if a sliced
        label is on any input beneath it, and otherwise once."""
        slices = math.prod(-(-self.extents[label] // width) for label, width in widths.items())
        varies = [any(label in widths for label in term) for term in self.inputs]
        total = 0
        for step in self.steps(path):
            varies.append(any(varies[operand] for operand in step.operands))
            total += self.elements(sum(step.terms, ()), widths) * (slices if varies[-1] else 1)
        return total

    def largest_elements(self, path: Path) -> int:
        return max(self.elements(step.result, {}) for step in self.steps(path))

    def peak_elements(self, path: Path, widths: Widths) -> int:
        """Of one slice's intermediates that are alive together: a step's result with its operands,
        and all that wait for later steps."""
        alive: dict[int, int] = {}
        peak = 0
        for number, step in enumerate(self.steps(path), len(self.inputs)):
            alive[number] = self.elements(step.result, widths)
            peak = max(peak, sum(alive.values()))
            for operand in step.operands:
                alive.pop(operand, None)
        return peak
