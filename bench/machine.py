"""What the races need to know about the CPU."""

import os
import platform
from pathlib import Path


def cpu_info(key: str) -> str:
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        name, _, value = line.partition(":")
        if name.strip() == key:
            return value.strip()
    return ""


def cpu_name() -> str:
    """With the model's numbers, since a virtual machine may mask its name."""
    name = cpu_info("model name") or platform.machine()
    family = cpu_info("cpu family")
    return f"{name} (family {family}, model {cpu_info('model')})" if family else name


def usable_cpus() -> list[int]:
    """This process's CPUs: one of each core, then their hyperthreads."""
    first_of_core: dict[str, int] = {}
    cpus = sorted(os.sched_getaffinity(0), reverse=True)  # CPU 0 takes the most interrupts
    for cpu in cpus:
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        first_of_core.setdefault(siblings.read_text() if siblings.exists() else str(cpu), cpu)
    return sorted(cpus, key=lambda cpu: cpu not in first_of_core.values())
