"""One network with random values, and the check of its result."""

import json
import math
from collections import Counter
from string import ascii_letters

import numpy as np
from networks.network import Network, Path
from networks.sets import ROWS, drawn_network

from workers.einsum_problem import DTYPES, Array, random_array

SAMPLES = 64


def random_operands(network: Network, dtype: str) -> list[Array]:
    """Entries have random signs or phases, and nearly equal magnitudes. A sum of n such terms grows
    as sqrt(n), so the tensors that hold a summed label share a factor of 1 / sqrt(its extent).
    Then the result is near 1, and no intermediate is far below 1 / sqrt(its elements)."""
    rng = np.random.default_rng(1)
    holders = Counter(label for term in network.inputs for label in term)
    operands = []
    for term, shape in zip(network.inputs, network.shapes, strict=True):
        summed = (label for label in term if label not in network.output)
        scale = math.prod(network.extents[label] ** (-0.5 / holders[label]) for label in summed)
        operand = random_array(list(shape), np.dtype(DTYPES[dtype]), rng)
        operand[...] = (
            np.exp(1j * np.angle(operand)) if dtype[0] == "c" else np.copysign(1, operand)
        )
        operand *= scale * rng.uniform(0.8, 1.2, shape)
        operands.append(operand)
    return operands


def contract_in_double(network: Network, operands: list[Array], path: Path) -> Array:
    """By NumPy alone, a step at a time."""
    tensors = {n: x.astype(np.result_type(x, np.float64)) for n, x in enumerate(operands)}
    for number, step in enumerate(network.steps(path), len(operands)):
        letters = dict(zip(set(sum(step.terms, ())), ascii_letters, strict=False))
        *inputs, output = ("".join(map(letters.__getitem__, t)) for t in (*step.terms, step.result))
        arrays = [tensors.pop(operand) for operand in step.operands]
        tensors[number] = np.einsum(f"{','.join(inputs)}->{output}", *arrays, optimize=True)
    return tensors.popitem()[1]


def sampled(result: Array) -> Array:
    return np.ravel(result)[:: max(np.size(result) // SAMPLES, 1)]


class Problem:
    def __init__(self, request: str) -> None:
        """From the JSON that networks/races.py writes, which always gives the same data."""
        fields = json.loads(request)
        self.figure: str = fields["figure"]
        self.memory_share: int = fields["share"]
        self.paths = [[tuple(step) for step in path] for path in fields["paths"]]
        self.expected = np.array([complex(text) for text in fields.get("expected", ())])
        self.network = drawn_network(fields["name"])
        self.spec = self.network.spec
        self.operands = random_operands(self.network, ROWS[fields["name"]][0])
        self.bytes = sum(operand.nbytes for operand in self.operands)

    def expectation(self) -> str:
        """What another request needs as "expected"."""
        result = contract_in_double(self.network, self.operands, self.paths[0])
        return json.dumps([str(complex(value)) for value in sampled(result)])

    def check(self, result: Array) -> None:
        """Raises ValueError unless half of the type's digits are right."""
        shape = tuple(self.network.extents[label] for label in self.network.output)
        if (result.shape, result.dtype) != (shape, self.operands[0].dtype):
            raise ValueError(f"wrong result: {result.dtype} of shape {result.shape}")
        error = abs(sampled(result) - self.expected).max() / abs(self.expected).max()
        if not error <= math.sqrt(np.finfo(result.dtype).eps):
            raise ValueError(f"wrong result: off by {error:.2g} of the largest entry")
