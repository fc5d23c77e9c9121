"""Shows the results of one figure of the networks."""

import math
import statistics

from race import Result
from report import Table, duration, number

from networks.sets import compares_costs, drawn_network, figure_of


def ratio_text(ratio: float | None) -> str:
    return f"{ratio:.1e}" if ratio and ratio < 0.01 else number(ratio)


class NetworkTable(Table):
    @property
    def _is_overhead(self) -> bool:
        """Whether the ratio is ours over theirs, as it is usual to give costs and overheads."""
        return compares_costs(self.cases) or figure_of(self.cases) == "batch"

    @property
    def _ratio_name(self) -> str:
        if self._is_overhead:
            return "ours over theirs, so below 1 we win"
        return "the fastest peer's time over ours"

    def print_header(self) -> None:
        costs = "log2 of each one's multiply-adds (and its search's time)"
        what = costs if compares_costs(self.cases) else "each one's time"
        print(f"\n{self.title}: {what}, and {self._ratio_name}")
        self._print_cells("case", "type", "tensors", self.libraries, "ratio")

    def add(self, result: Result) -> None:
        self.results.append(result)
        case, cells = result.case, [self._cell(result, library) for library in self.libraries]
        ratio = ">" * (result.fastest_peer in result.stopped) + ratio_text(self._ratio(result))
        tensors = str(len(drawn_network(case.name).inputs))
        self._print_cells(case.name, case.dtype, tensors, cells, ratio)
        for library, why in result.failures.items():
            print(f"  {library} FAILED: {why}")

    def summary(self) -> str:
        ratios = [(ratio, r.case.name) for r in self.results if (ratio := self._ratio(r))]
        line = f"{self.title}: no ratios"
        if ratios:
            mean = statistics.geometric_mean(ratio for ratio, _ in ratios)
            worst, where = max(ratios) if self._is_overhead else min(ratios)
            line = f"{self.title}: geometric mean {ratio_text(mean)}x of {len(ratios)}, "
            line += f"worst {ratio_text(worst)}x ({where}); {self._ratio_name}"
        if bounds := sum(r.fastest_peer in r.stopped for r in self.results):
            line += f"; a lower bound in {bounds}"
        return line + (f"; {self.our_failures} FAILED" if self.our_failures else "")

    def _ratio(self, result: Result) -> float | None:
        ratio = result.ratio(result.fastest_peer)
        return 1 / ratio if ratio and self._is_overhead else ratio

    def _cell(self, result: Result, library: str) -> str:
        time = duration(result.seconds.get(library))
        if library in result.multiply_adds:
            return f"{math.log2(result.multiply_adds[library]):.2f} ({time})"
        return f">{time}" if library in result.stopped else time

    def _print_cells(self, name: str, dtype: str, count: str, cells: list[str], ratio: str) -> None:
        self._print_row(name, [dtype, count, *(f"{cell:>15}" for cell in cells), ratio])
