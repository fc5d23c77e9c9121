"""`make bench-scaling`. With more than two cores it races the peers; it always simulates."""

import argparse
import os
from pathlib import Path

from .real import race
from .simulated import simulate


def main() -> None:
    cores = len(os.sched_getaffinity(0))
    doubling = sorted({min(2**power, cores) for power in range(cores.bit_length() + 1)})
    parser = argparse.ArgumentParser(prog="scaling", description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("threads", type=int, nargs="*", help="the counts to race the peers on")
    parser.add_argument("--cases", default="", help="simulate only cases that match this")
    options = parser.parse_args()
    if options.threads or cores > 2:
        race(options.threads or doubling, options.build / "bench")
    simulate(options.build / "simulator", options.cases)


if __name__ == "__main__":
    main()
