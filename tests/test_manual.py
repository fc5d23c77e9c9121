"""Runs the manual's examples. A page's blocks of one language are one program."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ["EINKERN_BUILD"])
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
C_PRELUDE = "#include <assert.h>\n#include <einkern/einkern.h>\n#include <stdio.h>\n"


def programs(language):
    for page in PAGES:
        if blocks := re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M):
            yield pytest.param("\n".join(blocks), id=page.name)


def run(command, folder, **options):
    environment = {**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}", "HOME": str(folder)}
    ran = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, check=False, **options
    )
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


@pytest.mark.parametrize("program", list(programs("python")))
def test_python(program, tmp_path):
    run([sys.executable, "-W", "error", "-c", program], tmp_path)


@pytest.mark.parametrize("program", list(programs("c")))
def test_c(program, tmp_path):
    whole = program if "int main" in program else f"{C_PRELUDE}int main(void) {{\n{program}}}\n"
    flags = ["-std=c11", "-Wall", "-Werror", f"-I{ROOT}/include", f"-Wl,-rpath,{BUILD}"]
    run(["cc", *flags, "-xc", "-", f"-L{BUILD}", "-leinkern"], tmp_path, input=whole)
    run(["./a.out"], tmp_path)


def test_transcripts(tmp_path):
    """What `explain` prints depends on the machine, after its first line."""
    text = (ROOT / "docs" / "command-line.md").read_text()
    transcripts = re.findall(r"^    \$ (.*)\n((?:    [^$].*\n)*)", text, re.M)
    assert len(transcripts) > 5
    for command, shown in transcripts:
        lines = 1 if "explain" in command else None
        printed = run(command, tmp_path, shell=True)
        assert printed.splitlines()[:lines] == textwrap.dedent(shown).splitlines()[:lines]


@pytest.mark.parametrize(
    "page", ["README.md", "docs/blas.md", "docs/devices.md", "docs/threads.md", "docs/tuning.md"]
)
def test_commands(page, tmp_path):
    """Those that install nothing. The ones that take a minute are cut short."""
    (tmp_path / "build").symlink_to(BUILD)
    for name in ("their-program", "a-program-that-uses-the-blas"):
        (tmp_path / name).symlink_to(BUILD / "examples" / "conjugate_gradient")
    script = "".join(re.findall(r"^```sh\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M))
    script = script.replace("--budget 60", "--budget 1")
    script = script.replace("einkern check", "einkern check shape/dot")
    lines = re.findall(r"^(?!make|sudo|cc).+", script, re.M)
    assert lines
    for line in lines:
        run(line, tmp_path, shell=True)


@pytest.mark.parametrize("text", list(programs("ini")))
def test_tuning_files(text, tmp_path):
    (tmp_path / "my.tuning").write_text(text)
    assert "from the tuning" in run(["einkern", "params", "--tuning", "my.tuning"], tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], path
