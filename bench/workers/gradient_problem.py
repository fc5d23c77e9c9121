"""An einsum with a cotangent on random data, and the check of its value and its gradients."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from workers.einsum_problem import DTYPES, Array, random_array


@dataclass
class Results:
    """The gradients and then the value. NumPy takes it for one object."""

    tensors: list[Any]


class Problem:
    """Each result, contracted with a vector of random signs along each axis, must be what the other
    tensors give with those vectors. That takes little time, and sees one wrong element in millions.
    """

    def __init__(self, request: str) -> None:
        dtype, self.spec, *extents = request.split()
        sizes = {extent[0]: int(extent[2:]) for extent in extents}
        self.terms = re.split(",|->", self.spec)
        rng = np.random.default_rng(1)
        shapes = [[sizes[label] for label in term] for term in self.terms]
        self.tensors = [random_array(shape, np.dtype(DTYPES[dtype]), rng) for shape in shapes]
        self.bytes = 2 * sum(tensor.nbytes for tensor in self.tensors)
        self.signs = [[rng.choice([-1.0, 1.0], extent) for extent in shape] for shape in shapes]
        self.expected = [self._without(place) for place in range(len(shapes))]

    def _without(self, place: int) -> float:
        others = [k for k in range(len(self.terms)) if k != place]
        spec = ",".join([*(self.terms[k] for k in others), *self.terms[place]]) + "->"
        operands = [*(self.tensors[k].astype("f8") for k in others), *self.signs[place]]
        return float(np.einsum(spec, *operands, optimize=("greedy", 2**28)))

    def check(self, result: Array) -> None:
        for place, tensor in enumerate(result.item().tensors):
            found = np.asarray(tensor, "f8")
            if found.shape != self.tensors[place].shape:
                raise ValueError(f"wrong result: tensor {place} has the shape {found.shape}")
            tolerance = 3e-5 * np.linalg.norm(found)
            for signs in reversed(self.signs[place]):
                found = found @ signs
            if not abs(found - self.expected[place]) <= tolerance:
                raise ValueError(f"wrong result: tensor {place} is off")
