"""A pytest plugin that puts einkern in NumPy's place, for NumPy's and opt_einsum's own tests.

Their tests mix in objects and long doubles, which einkern refuses. Only those calls go to NumPy.
"""

import collections

import einkern
import numpy as np
import pytest

# Each must fail, and any other failure is a fault.
DIFFERENCES = {
    "test_subscript_range": "einkern takes any hashable labels",
    "test_output_order": "with order='K' a new result is row-major, whatever the operands are",
    "test_path_type_input_invalid": "a path that is too short raises ValueError, not RuntimeError",
    "test_out_arg": "the TypeError for an `out` of integers has other words",
    "test_empty_out": "the ValueError for an `out` of the wrong shape has other words",
    "test_matmul_axes": "matmul takes no `axes`, and says so",
}

CALLS = collections.Counter()


class SwappedIn:
    """Like a ufunc, it does not become a method when a test class holds it."""

    def __init__(self, name):
        self.__name__, self.ours, self.numpys = name, getattr(einkern, name), getattr(np, name)

    def __call__(self, *arguments, **options):
        try:
            result = self.ours(*arguments, **options)
        except TypeError as error:
            if "cannot contract the type" not in str(error):
                raise
            CALLS["left to NumPy"] += 1
            return self.numpys(*arguments, **options)
        CALLS[self.__name__] += 1
        return result


for name in ("einsum", "matmul", "tensordot"):
    setattr(np, name, SwappedIn(name))


def pytest_collection_modifyitems(items):
    for item in items:
        if item.name in DIFFERENCES:
            item.add_marker(pytest.mark.xfail(reason=DIFFERENCES[item.name], strict=True))


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"calls: {dict(CALLS)}")


def pytest_sessionfinish(session):
    if not CALLS["einsum"]:  # the tests have found another way to NumPy's
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
