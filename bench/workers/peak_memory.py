"""How far this process's resident memory has grown at its peak, as Linux counts it."""

import ctypes
from pathlib import Path

RESET_PEAK = "5"  # in /proc/self/clear_refs


def status_bytes(key: str) -> int:
    for line in Path("/proc/self/status").read_text().splitlines():
        if line.startswith(f"{key}:"):
            return int(line.split()[1]) * 1024
    raise OSError(f"no {key} in /proc/self/status")


class PeakMemory:
    """Make it before the library's first call, so that what the library keeps is counted too."""

    def __init__(self) -> None:
        self._baseline = status_bytes("VmRSS")
        self._failure: OSError | None = None

    def restart(self) -> None:
        """Forgets the peak so far, and gives back what malloc holds of earlier cases."""
        if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
            trim(ctypes.c_size_t(0))
        try:
            Path("/proc/self/clear_refs").write_text(RESET_PEAK)
        except OSError as error:  # which is no reason not to race
            self._failure = error

    def growth(self) -> int:
        if self._failure:
            raise self._failure
        return status_bytes("VmHWM") - self._baseline
