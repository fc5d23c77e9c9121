"""What `explain` returns."""

from dataclasses import dataclass
from typing import Any

from ._einkern import format_bytes, format_count
from ._types import DType, Shape


@dataclass(frozen=True)
class Step:
    """A contraction of one or two operands, or a fused pass. A multiply-add is 2 FLOPs."""

    positions: tuple[int, ...]  # as in numpy.einsum_path; none in a function
    spec: str  # empty if the einsum has only one or two operands; a formula in a function
    strategy: str
    details: str
    flops: int
    bytes: int
    result_bytes: int
    solver: str = ""  # what multiplies, within the strategy

    def __str__(self) -> str:
        cost = f"{format_count(self.flops)} FLOPs, result {format_bytes(self.result_bytes)}"
        what = f"{self.positions or ''} {self.spec}".strip()
        how = self.strategy + (
            f" ({self.solver})" if self.solver not in ("", self.strategy) else ""
        )
        return f"{what}: {cost}\n{'':<13}{how}: {self.details}"


@dataclass(frozen=True, repr=False)
class Explanation:
    """How an einsum or a compiled function would run, and its cost. It prints as a table."""

    shape: Shape
    dtype: DType
    accumulator: str
    backend: str
    threads: int
    flops: int
    bytes: int
    workspace_bytes: int
    steps: tuple[Step, ...]

    @property
    def path(self) -> list[Any]:
        """The order of an einsum's steps, for `optimize=` here or in NumPy."""
        return ["einsum_path", *(step.positions for step in self.steps)]

    def __repr__(self) -> str:
        rows = [
            ("result", f"{self.shape} {self.dtype}, summed in {self.accumulator}"),
            ("FLOPs", format_count(self.flops)),
            ("traffic", format_bytes(self.bytes)),
            ("workspace", format_bytes(self.workspace_bytes)),
            ("back end", self.backend),
            ("threads", str(self.threads)),
            *((f"step {number}", str(step)) for number, step in enumerate(self.steps)),
        ]
        return "\n".join(f"{name:<10} {value}" for name, value in rows)


def explanation_of(
    shape: Shape, dtype: DType, fields: tuple[dict[str, Any], list[dict[str, Any]]]
) -> Explanation:
    totals, steps = fields
    return Explanation(shape, dtype, steps=tuple(Step(**step) for step in steps), **totals)
