"""Runs the examples of docs/frameworks.md, which the manual's own test has no frameworks for."""

import re
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[3] / "docs" / "frameworks.md"


@pytest.mark.parametrize("framework", ["PyTorch", "JAX"])
def test_a_section_runs(framework):
    section = PAGE.read_text().split(f"\n## {framework}\n")[1].split("\n## ")[0]
    blocks = re.findall(r"^```py\n(.*?)^```", section, re.S | re.M)
    assert blocks
    exec("\n".join(blocks), {})
