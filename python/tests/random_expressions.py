"""Random expressions, each beside the value that NumPy gives for it.

The data are small whole numbers, and a step is dropped if it would make a float large or leave a
fraction. So every order of summation is exact, in every type, and results must be equal.
"""

import functools
import itertools
import math
import random
from typing import Any, NamedTuple

import einkern
import numpy as np
from support import DTYPES, backwards, broadcast, by_columns, spaced

LARGEST_FLOAT, MOST_ELEMENTS = 1000, 40_000


class Pair(NamedTuple):
    expr: Any
    value: Any


class Builder:
    """Grows a graph, in which later steps take earlier results, most often the latest."""

    def __init__(self, seed, dtypes=DTYPES, backend=None, uses_placeholders=False):
        self.rng, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.dtypes = self.rng.sample(dtypes, self.rng.choice([1, 1, 2, 3]))
        self.extents = [1, 2, 3, 3, 4, 5, 6, *self.rng.choice([[], [0], [7, 17], [33, 70]])]
        self.straightness = self.rng.choice([0.7, 0.95])
        self.share_of_numbers = self.rng.choice([0.1, 0.3, 0.8])
        self.backend, self.inputs = backend, [] if uses_placeholders else None
        self.pairs = [self.leaf(self.shape(self.rng.choice([1, 2, 2, 2, 3, 4])))]

    def shape(self, rank):
        return tuple(self.rng.choices(self.extents, k=rank))

    def leaf(self, shape):
        dtype = self.rng.choice(self.dtypes)
        if np.prod(shape) > MOST_ELEMENTS:
            shape = shape[-1:]
        real, imaginary = self.numbers.integers(-2, 3, (2, *shape))
        value = np.asarray(real + 1j * imaginary if dtype.kind == "c" else real).astype(dtype)
        value = self.rng.choice([np.asarray, by_columns, backwards, spaced, broadcast])(value)
        choice = self.rng.random()
        if choice < 0.2 and len(shape) == 2:
            partner, axis = self.rng.choice(self.dtypes), self.rng.randrange(2)
            return Pair(einkern.pack(value, axis, partner=partner, backend=self.backend), value)
        operand = einkern.asarray(value.copy(), backend=self.backend) if choice > 0.8 else value
        if self.inputs is not None and self.rng.random() < 0.7:
            self.inputs.append(Pair(einkern.placeholder(shape, dtype), operand))
            return Pair(self.inputs[-1].expr, value)
        return Pair(einkern.lazy(operand), value)

    def earlier(self):
        return (
            self.pairs[-1] if self.rng.random() < self.straightness else self.rng.choice(self.pairs)
        )

    def partner(self, suits, shape):
        """An earlier result whose shape suits, or else a new leaf."""
        found = [pair for pair in self.pairs if suits(np.shape(pair.value))]
        return self.rng.choice(found) if found and self.rng.random() < 0.6 else self.leaf(shape)

    def alike(self, x):
        shape = x.value.shape
        if self.rng.random() < self.share_of_numbers:
            number = self.rng.choice([*range(-2, 14), 2.0, -3.0, 1j, 0j, True])
            return Pair(number, number)
        tail = shape[self.rng.choice([0, 0, self.rng.randint(0, len(shape))]) :]
        smaller = tuple(1 if self.rng.random() < 0.15 else extent for extent in tail)
        return self.partner(lambda other: other in (shape, tail, smaller), smaller)

    # Each of these gives a function for arrays and expressions alike, and its operands.

    def unary(self, x):
        return getattr(np, self.rng.choice(["negative", "abs", "conj", "real", "imag"])), [x]

    def binary(self, x):
        names = ["add", "subtract", "multiply"] * 3 + ["minimum", "maximum", "less", "equal"]
        return getattr(np, self.rng.choice(names)), self.rng.sample([x, self.alike(x)], 2)

    def where(self, x):
        return np.where, [self.alike(x), *self.rng.sample([x, self.alike(x)], 2)]

    def cast(self, x):
        dtype, source = self.rng.choice(self.dtypes), x.value.dtype
        saturates = source.kind == "f" and dtype.kind in "iu"
        is_lossy = saturates or (source.kind == "c" and dtype.kind != "c")
        return lambda a: a.astype(source if is_lossy else dtype), [x]

    def reduce(self, x):
        axes = tuple(self.rng.sample(range(x.value.ndim), self.rng.randint(0, x.value.ndim)))
        function = self.rng.choice([np.sum, np.sum, np.min, np.max, np.prod])
        if function is np.prod and x.value.dtype.kind in "fc":  # it could overflow on the way to 0
            function = np.sum
        return functools.partial(function, axis=axes, keepdims=self.rng.random() < 0.5), [x]

    def matmul(self, x):
        tail = x.value.shape[-1:]
        shape = self.rng.choice([(*tail, *self.shape(1)), (*tail, *self.shape(1)), tail])
        y = self.partner(lambda other: other[-2:][:1] == tail and len(other) <= 2, shape)
        if self.rng.random() < 0.3:
            return lambda a, b: b.T @ (a.mT if a.ndim > 1 else a), [x, y]
        return np.matmul, [x, y]

    def einsum(self, x):
        sizes, terms, operands = (
            {},
            [],
            [x, *(self.earlier() for _ in range(self.rng.randrange(2)))],
        )
        for operand in operands:
            terms.append("")
            for extent in operand.value.shape:
                known = [label for label in sizes if sizes[label] == extent]
                is_known = known and self.rng.random() < 0.6
                terms[-1] += self.rng.choice(known) if is_known else chr(ord("a") + len(sizes))
                sizes[terms[-1][-1]] = extent
        for _ in range(self.rng.randrange(3)):
            terms.append("".join(self.rng.sample(list(sizes), min(len(sizes), 2))))
            operands.append(self.leaf(tuple(map(sizes.get, terms[-1]))))
        output = "".join(self.rng.sample(list(sizes), self.rng.randint(0, min(len(sizes), 4))))
        spec = f"{','.join(terms)}->{output}"
        is_small = np.prod(list(sizes.values()), dtype=float) <= 10 * MOST_ELEMENTS
        return (functools.partial(np.einsum, spec), operands) if is_small else self.unary(x)

    def index(self, x):
        parts = []
        for extent in x.value.shape:
            start, stop = (self.rng.choice([None, self.rng.randint(-extent, extent)]) for _ in "ab")
            part = slice(start, stop, self.rng.choice([1, 1, -1, 2, -3]))
            choices = [slice(None), self.rng.randint(-extent, max(extent - 1, 0))]
            parts.append(self.rng.choice([*choices, *[part] * 2 * bool(range(extent)[part])]))
            parts.extend([None] * (self.rng.random() < 0.1))
        return lambda a: a[(*parts, ...)], [x]

    def reshape(self, x):
        shape, left = [], max(x.value.size, 1)
        for _ in range(self.rng.randrange(4)):
            shape.append(self.rng.choice([n for n in range(1, 80) if left % n == 0]))
            left //= shape[-1]
        shape.insert(self.rng.randint(0, len(shape)), -1)
        return lambda a: a.reshape(shape), [x]

    def view(self, x):
        order = self.rng.sample(range(x.value.ndim), x.value.ndim)
        offset = self.rng.choice([0, 0, 1, -2])
        wider = [*self.shape(1), *(self.shape(1)[0] if n == 1 else n for n in x.value.shape)]
        views = [
            lambda a: a.transpose(order),
            lambda a: a.transpose(order),
            lambda a: a.diagonal(offset, *order[:2]),
            lambda a: a.squeeze(),
            lambda a: np.broadcast_to(a, wider),
        ]
        return self.rng.choice(views), [x]

    def grow(self, steps):
        function, operands = self.rng.choice(steps)(self.earlier())
        try:
            with np.errstate(all="ignore"):
                value = np.asarray(function(*(operand.value for operand in operands)))
        except (TypeError, ValueError, IndexError, OverflowError):
            return
        if value.size > MOST_ELEMENTS or value.ndim > 6 or not is_exact(value, function, operands):
            return
        if value.size > 3 or self.rng.random() < 0.15:  # or most would soon be single numbers
            self.pairs.append(Pair(function(*(operand.expr for operand in operands)), value))

    def build(self):
        """Half are of only a few kinds of step, which makes long runs and long chains."""
        steps = [self.binary] * 5 + [self.matmul] * 3 + [self.index, self.view, self.reduce] * 2
        steps += [self.unary, self.where, self.cast, self.einsum, self.reshape]
        steps = self.rng.choice([steps, self.rng.sample(steps, self.rng.randint(2, 6))])
        for _ in range(self.rng.choice([3, 6, 12, 24, 60, 120])):
            self.grow(steps)
        return self.pairs[-1]


class NamedChain:
    """A chain of views and a few other steps, on a placeholder with the named extents m and n.

    Each step is a function of an array or an expression, and of the two extents.
    """

    EXTENTS = tuple(itertools.product([0, 0, 1, 1, 2, 3, 5, 7, 9], repeat=2))

    def __init__(self, seed):
        self.rng, self.steps = random.Random(seed), []
        axes = ["m", "n", *self.rng.choices([1, 2, 3, 4], k=self.rng.randrange(3))]
        self.axes = self.rng.sample(axes, len(axes))
        self.expr = self.placeholder = einkern.placeholder(self.axes, "f8")
        self.names = [self.expr.shape[self.axes.index(name)] for name in "mn"]
        kinds = [self.index, self.reshape] * 3 + [self.view, self.table, self.compute]
        for _ in range(self.rng.randint(1, 9)):
            step = self.rng.choice(kinds)(self.expr.ndim)
            try:
                self.expr = step(self.expr, *self.names)
            except (ValueError, IndexError, NotImplementedError):
                continue
            self.steps.append((step, self.expr.shape))

    def index(self, rank):
        parts = [0, 1, 4, -1, -3, *np.s_[:2, 1:6:2, -2:, ::-1, 3:0:-1, :-4:-2, 2:2], None]
        index = [self.rng.choice([*parts, *[slice(None)] * 8, "m", "n"]) for _ in range(rank)]
        return lambda a, m, n: a[
            (*(slice({"m": m, "n": n}[p]) if isinstance(p, str) else p for p in index), ...)
        ]

    def reshape(self, rank):
        cuts = sorted(self.rng.choices(range(rank + 1), k=self.rng.randrange(3)))
        order = self.rng.sample(range(rank), rank)
        groups = [order[i:j] for i, j in itertools.pairwise([0, *cuts, rank])]
        return lambda a, m, n: a.reshape([math.prod(a.shape[i] for i in g) for g in groups])

    def view(self, rank):
        order = self.rng.sample(range(rank), rank)
        views = [
            lambda a, m, n: a.transpose(order),
            lambda a, m, n: a.diagonal(0, *order[:2]),
            lambda a, m, n: np.broadcast_to(a, (n, *a.shape)),
        ]
        return self.rng.choice(views)

    def table(self, rank):
        """Weights that the top of a bucket reaches beyond, and through a reshape."""
        weights = np.arange(28.0).reshape(self.rng.choice([(4, 7), (14, 2), (7, 4)]))
        leaf = self.rng.choice([einkern.lazy, einkern.pack])(weights)
        columns, is_product = self.rng.choice([1, 2, 4]), self.rng.random() < 0.5

        def step(a, m, n):
            rows = (weights if isinstance(a, np.ndarray) else leaf).T.reshape(-1, columns)
            part = rows[: a.shape[-1]]
            if part.shape[0] != a.shape[-1]:
                raise IndexError("the table is too short")
            return a @ part if is_product else a + part[:, 0]

        return step

    def compute(self, rank):
        axis = self.rng.randrange(max(rank, 1))
        steps = [lambda a: a + 1, lambda a: a * a[..., ::-1], lambda a: a.sum(axis)]
        step = self.rng.choice(steps)
        return lambda a, m, n: step(a)

    def example(self, m, n):
        """An input and NumPy's result, or None if NumPy has to refuse or to clip a slice."""

        def resolved(shape):
            return tuple(eval(str(extent), {"m": m, "n": n}) for extent in shape)

        shape = resolved(self.axes)
        value = result = np.arange(float(math.prod(shape))).reshape(shape) % 3
        for step, promised in self.steps:
            try:
                result = np.asarray(step(result, m, n))
            except IndexError:
                return value, None
            if result.shape != resolved(promised):
                return value, None
        return value, result


def is_exact(value, function, operands):
    """Also false where einkern differs by design: it has no order of complex numbers."""
    values = [np.asarray(operand.value) for operand in operands]
    orders = (np.minimum, np.maximum, np.less, np.min, np.max)
    if any(map(np.iscomplexobj, values)) and getattr(function, "func", function) in orders:
        return False
    if function is np.where and value.dtype.kind == "u":  # NumPy wraps a -1 here alone
        return not any(type(operand.value) is int and operand.value < 0 for operand in operands[1:])
    if function is np.conj and value.dtype != values[0].dtype:  # NumPy makes int8 of bools
        return False
    if value.dtype.kind in "biu":
        return True
    is_small = all(np.all(abs(each.astype("D")) <= LARGEST_FLOAT) for each in [value, *values])
    return is_small and np.array_equal(value, np.round(value))
