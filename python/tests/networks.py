"""Drawn tensor networks, and what their paths cost."""

import math
from typing import NamedTuple

import numpy as np
import opt_einsum


class Network(NamedTuple):
    terms: list[list[int]]
    output: list[int]
    extents: dict[int, int]

    @property
    def shapes(self):
        return [tuple(self.extents[label] for label in term) for term in self.terms]

    @property
    def spec(self):
        texts = ["".join(map(opt_einsum.get_symbol, term)) for term in [*self.terms, self.output]]
        return ",".join(texts[:-1]) + "->" + texts[-1]

    def arrays(self, dtype="f8", seed=0):
        """Positive, so that nothing cancels, and scaled so that the result is near 1."""
        rng = np.random.default_rng(seed)
        summed = sum(math.log(n) for x, n in self.extents.items() if x not in self.output)
        scale = math.exp(-summed / len(self.terms))
        return [(rng.uniform(0.5, 1.5, shape) * scale).astype(dtype) for shape in self.shapes]

    def expected(self, arrays):
        """By NumPy, in double precision. The path is the caller's to check."""
        return opt_einsum.contract(self.spec, *(x.astype(np.result_type(x, "f8")) for x in arrays))

    def cost(self, path):
        """The multiply-adds of a path of pairs, and the elements of its largest intermediate."""
        left, products, largest = [set(term) for term in self.terms], 0, 1
        for positions in path:
            both = set.union(*(left.pop(i) for i in sorted(positions, reverse=True)))
            products += math.prod(self.extents[label] for label in both)
            left.append(both & set(self.output).union(*left))
            largest = max(largest, math.prod(self.extents[label] for label in left[-1]))
        assert len(left) == 1
        return products, largest


def shuffled(terms, output, extents, seed=0):
    order = np.random.default_rng(seed).permutation(len(terms))
    return Network([terms[i] for i in order], output, extents)


def lattice(rows, columns, bond=2, batch=0):
    """A square lattice with a tensor on each site. With a batch, each has that open index too."""
    bonds = {}
    terms = [
        [
            bonds.setdefault(frozenset({(x, y), (x + dx, y + dy)}), len(bonds) + 1)
            for dx, dy in [(1, 0), (0, 1), (-1, 0), (0, -1)]
            if 0 <= x + dx < rows and 0 <= y + dy < columns
        ]
        for x in range(rows)
        for y in range(columns)
    ]
    extents = dict.fromkeys(bonds.values(), bond)
    if not batch:
        return shuffled(terms, [], extents)
    return shuffled([[0, *term] for term in terms], [0], extents | {0: batch})


def spins(side):
    """A graphical model: a matrix on each edge of a lattice, so four tensors share each index."""
    sites = np.arange(side * side).reshape(side, side).tolist()
    lines = [*sites, *map(list, zip(*sites, strict=True))]
    terms = [line[i : i + 2] for line in lines for i in range(side - 1)]
    return shuffled(terms, [], dict.fromkeys(range(side * side), 2))


def regular(count, degree=3, bond=2, open_legs=0, seed=0):
    stubs = np.random.default_rng(seed).permutation(np.repeat(np.arange(count), degree))
    terms = [[] for _ in range(count)]
    for label, pair in enumerate(stubs.reshape(-1, 2).tolist()):
        for tensor in set(pair):
            terms[tensor].append(label)
    output = list(range(len(stubs) // 2, len(stubs) // 2 + open_legs))
    for term, label in zip(terms, output, strict=False):
        term.append(label)
    return Network(terms, output, {label: bond for term in terms for label in term})
