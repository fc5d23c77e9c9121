"""Sizes and the tuner from Python, and recording a program."""

import os
import signal
import subprocess
import sys
from dataclasses import astuple
from pathlib import Path

import einkern
import numpy as np
import pytest
from support import random_array

BACKEND = "cpu:isa=portable"  # a context that no other test minds being changed
DROP_IN = Path(einkern.__file__).parents[2] / "blas" / "libblas.so.3"


def test_sizes_are_listed_set_and_loaded(tmp_path):
    name, path = "cpu.unsplit.min_bytes", tmp_path / "my.tuning"
    default = einkern.params(BACKEND)[name]
    assert astuple(default)[1:4] == ("threshold", default.default, "default")
    assert default.path == [("cpu.planned.min_work", True), ("cpu.split.min_depth", True)]
    path.write_text(f"{name}=7\n")
    einkern.load_tuning(path, backend=BACKEND)
    assert astuple(einkern.params(BACKEND)[name])[2:4] == (7, "tuning")
    path.write_text(f"{name}=8\noops\n")
    with pytest.raises(OSError, match="line 2"):
        einkern.load_tuning(path, backend=BACKEND)
    assert einkern.get_param(name, backend=BACKEND) == 7
    einkern.load_tuning(None, backend=BACKEND)
    assert einkern.params(BACKEND)[name] == default
    einkern.set_param(name, 9, backend=BACKEND)
    assert (einkern.get_param(name, backend=BACKEND), einkern.get_param(name)) == (9, default.value)
    einkern.set_param(name, 0, backend=BACKEND)
    with pytest.raises(ValueError, match=f"the nearest is '{name}'"):
        einkern.set_param(name[:-1], 1)


def test_a_recorded_program_is_tuned_and_other_shapes_stay_right(tmp_path):
    program = f"""
import ctypes, einkern, numpy as np, os
a, c = np.ones((2, 120, 120))
for _ in range(5):
    einkern.matmul(a, a)
if os.fork() == 0:
    einkern.einsum("ij->ji", a, order="C")
    raise SystemExit
os.wait()
one, n, blas = ctypes.c_double(1), 120, ctypes.CDLL({str(DROP_IN)!r})
blas.cblas_dsyrk(101, 121, 111, n, n, one, a.ctypes, n, one, c.ctypes, n)
"""
    record = tmp_path / "work.tsv"
    subprocess.run(
        [sys.executable, "-c", program],
        env=os.environ | {"EINKERN_RECORD": str(record)},
        check=True,
    )
    stages = []
    cases = einkern.tune(
        record,
        budget=1,
        output=tmp_path / "out",
        backend=BACKEND,
        progress=lambda *now: stages.append(now),
    )
    assert {case.name: case.calls for case in cases} == {
        "f64 mk,kn->mn m=120 n=120 k=120": 5,
        "f64 b0b1->b1b0 batch=14400": 1,
        "f64 mk,nk->mn add symmetric-c upper m=120 n=120 k=120": 1,
    }
    assert all(case.seconds_after > 0 and not case.obstacle for case in cases)
    assert stages[0][1] > stages[-1][1]
    for side in (97, 128, 301):
        a = random_array((side, side))
        np.testing.assert_allclose(
            einkern.einsum("ij,jk", a, a, backend=BACKEND), a @ a, atol=1e-12
        )
    einkern.load_tuning(None, backend=BACKEND)


def test_an_applications_size_is_searched_and_its_exception_or_ctrl_c_gets_out(tmp_path):
    einkern.declare_param("app.chunk", 8, 2, 64, "Rows at a time", backend=BACKEND)
    with pytest.raises(ValueError, match="another default"):
        einkern.declare_param("app.chunk", 9, 2, 64, backend=BACKEND)
    seen = set()

    def work():
        seen.add(einkern.get_param("app.chunk", backend=BACKEND))
        if len(seen) > 2:
            raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        einkern.tune(work, budget=1000, output="none", backend=BACKEND)
    assert min(seen) >= 2
    with pytest.raises(KeyboardInterrupt):
        einkern.tune(
            budget=1000,
            output=tmp_path / "out",
            backend=BACKEND,
            progress=lambda *_: signal.raise_signal(signal.SIGINT),
        )
    assert "format=1" in (tmp_path / "out").read_text()
