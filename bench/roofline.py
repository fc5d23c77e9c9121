"""What the machine allows: its peak arithmetic and its bandwidth, as einkern measures them."""

import ctypes
import functools
import math
from dataclasses import dataclass
from pathlib import Path

from cases import Case

EK_F32, EK_F64 = 12, 13
TRIES = 3


@dataclass(frozen=True)
class Roof:
    flops_per_second: float
    bytes_per_second: float

    def least_seconds(self, case: Case) -> float:
        return max(case.flops / self.flops_per_second, case.bytes / self.bytes_per_second)

    def bound(self, case: Case) -> str:
        return "fma" if self.least_seconds(case) > case.bytes / self.bytes_per_second else "mem"


@functools.cache
def measure(einkern: Path, threads: int, dtype: int, working_set: int) -> Roof:
    library, figures = ctypes.CDLL(str(einkern)), (ctypes.c_double * 8)()
    library.ek_context_set_threads(None, threads)
    tries = []
    for _ in range(TRIES):
        if library.ek_context_measure_roofline(None, dtype, ctypes.c_int64(working_set), figures):
            raise OSError("einkern cannot measure the roofline")
        tries.append(figures[:2])
    return Roof(*map(max, zip(*tries, strict=True)))


def roof_of(case: Case, einkern: Path, threads: int) -> Roof | None:
    """With the bandwidth of reading a working set of the power of 4 below the case's."""
    dtype = {"f32": EK_F32, "c64": EK_F32, "f64": EK_F64, "c128": EK_F64}.get(case.dtype)
    if dtype is None:
        return None
    working_set = 4 ** min(max(int(math.log(case.bytes, 4)), 7), 14)
    peak = measure(einkern, threads, dtype, 4**7).flops_per_second
    return Roof(peak, measure(einkern, threads, EK_F32, working_set).bytes_per_second)
