"""One contraction on random data, and the check of its result."""

import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

DTYPES = {"f32": "float32", "f64": "float64", "c64": "complex64", "c128": "complex128"}
MIN_SAMPLES, MAX_SAMPLES, SAMPLED_TERMS = 16, 256, 2**19


def random_array(shape: list[int], dtype: np.dtype[Any], rng: np.random.Generator) -> Array:
    """Uniform in [-0.5, 0.5), and aligned to a cache line so that no library needs to copy it."""
    size = math.prod(shape) * dtype.itemsize
    memory = np.empty(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    parts = memory[start : start + size].view(np.finfo(dtype).dtype)
    rng.random(dtype=parts.dtype, out=parts)
    parts -= 0.5
    return parts.view(dtype).reshape(shape)


class Problem:
    def __init__(self, request: str) -> None:
        """From a text like "f32 ij,jk->ik i=3 j=4 k=5", which always gives the same data."""
        dtype, self.spec, *extents = request.split()
        sizes = {extent[0]: int(extent[2:]) for extent in extents}
        *self.inputs, self.output = re.split(",|->", self.spec)
        self.dtype = np.dtype(DTYPES[dtype])
        self.shape = tuple(sizes[label] for label in self.output)
        self.flops = 2 * math.prod(sizes.values())  # of one loop nest over all the labels
        self.terms = math.prod(size for label, size in sizes.items() if label not in self.output)
        rng = np.random.default_rng(1)
        shapes = ([sizes[label] for label in labels] for labels in self.inputs)
        self.operands = [random_array(shape, self.dtype, rng) for shape in shapes]
        self.bytes = sum(operand.nbytes for operand in self.operands)
        self.bytes += math.prod(self.shape) * self.dtype.itemsize

        # All of a small result; of a large one, the last entry and others at random.
        entries = math.prod(self.shape)
        count = min(MIN_SAMPLES + SAMPLED_TERMS // self.terms, MAX_SAMPLES, entries)
        self.indices = np.append(rng.choice(entries - 1, count - 1, replace=False), entries - 1)
        samples = [self._sample(index) for index in self.indices]
        self.values, self.tolerances = map(np.array, zip(*samples, strict=True))

    def _sample(self, index: int) -> tuple[Any, Any]:
        """An entry's value in long double, and how far rounding may take a result from it: a
        random walk with a step for each term, each an epsilon of the terms' 2-norm."""
        fixed = dict(zip(self.output, np.unravel_index(index, self.shape), strict=True))
        wide = np.result_type(self.dtype, np.longdouble)
        slices = [
            operand[tuple(fixed.get(label, slice(None)) for label in labels)].astype(wide)
            for labels, operand in zip(self.inputs, self.operands, strict=True)
        ]
        spec = "".join(c for c in ",".join(self.inputs) if c not in fixed) + "->"
        squares = np.einsum(spec, *((part * part.conj()).real for part in slices))
        tolerance = 8 * np.finfo(self.dtype).eps * np.sqrt(self.terms * squares)
        return np.einsum(spec, *slices), tolerance

    def check(self, result: Array) -> None:
        """Raises ValueError unless `result` is right, and is laid out as asked."""
        if (result.shape, result.dtype) != (self.shape, self.dtype):
            raise ValueError(f"wrong result: {result.dtype} of shape {result.shape}")
        if not result.flags.c_contiguous:
            raise ValueError("wrong result: not C-contiguous")
        errors = abs(result.reshape(-1)[self.indices] - self.values)
        if wrong := np.count_nonzero(~(errors <= self.tolerances)):
            raise ValueError(f"wrong result: {wrong} of {len(errors)} sampled entries are off")
