"""A workload that version 0.1 recorded, and its tuning for that. Later releases must open both."""

import json
import os
import re
import subprocess
from pathlib import Path

HERE = Path(__file__).parent


def einkern(*arguments):
    command = [Path(os.environ["EINKERN_BUILD"]) / "einkern", *arguments, "--json"]
    ran = subprocess.run(command, check=True, capture_output=True, text=True)
    assert "warning" not in ran.stderr
    return json.loads(ran.stdout)


def test_every_row_of_a_record_is_a_case_with_its_calls():
    cases = einkern("tune", HERE / "workload_0_1.tsv", "--budget", "1", "-o", "none")["cases"]
    calls = {case["name"]: case["calls"] for case in cases}
    assert (len(calls), sum(calls.values())) == (11, 13)
    assert calls["f64 mk,kn->mn m=90 n=110 k=70"] == 3
    assert calls["f32/f16/f32/f32 mk->mn packed m=8 n=170 k=301"] == 1
    assert calls["f64 solve mk->mn m=210 n=20 k=210"] == 1


def test_the_section_of_a_bucket_still_reaches_its_problem(tmp_path):
    cpu = einkern("devices")[0]
    l1, l2, _ = (size >> 10 for size in cpu["cache_bytes"])
    heading = f"[cpu {cpu['name']}, {cpu['isa']}, L1 {l1}K, L2 {l2}K |"
    text = re.sub(r"\[cpu .*? \|", heading, (HERE / "tuning_0_1.txt").read_text())
    (tmp_path / "tuning").write_text(text + "cpu.split.min_depth=123456\n")
    problem = ["abc,cbd->da", "--sizes", "a=30,b=20,c=10,d=40", "--dtype", "c64"]
    plan = einkern("explain", *problem, "--tuning", tmp_path / "tuning")
    assert 123456 in [each["threshold"] for each in plan["comparisons"]]


def test_every_size_keeps_its_name_and_its_least_value():
    lines = (HERE / "sizes_0_1.txt").read_text().splitlines()[2:]
    stored = dict(line.split("=") for line in lines)
    sizes = einkern(
        "params", "--backend", "auto:backend=opencl", "--tuning", HERE / "sizes_0_1.txt"
    )
    loaded = {size["name"]: str(size["value"]) for size in sizes if size["source"] == "tuning"}
    assert loaded == stored
