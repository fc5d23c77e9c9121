"""Makes Hypothesis repeatable. EINKERN_TEST_SCALE multiplies its cases, as it does the C tests'."""

import os
import signal

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "einkern",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
    max_examples=max(1, round(250 * float(os.environ.get("EINKERN_TEST_SCALE", "1")))),
)
settings.load_profile("einkern")

# A shell starts its background jobs with SIGINT ignored, and the tests of Ctrl-C would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(params=["cpu", "opencl", "cuda"])
def backend(request):
    return request.param
