"""The wheel works away from the checkout, and the docs' examples run."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import minimarl

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.slow


def test_an_installed_copy_trains_and_exports(tmp_path):
    shutil.copytree(ROOT / "minimarl", "source/minimarl")
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, "source")
    install = (
        "-m pip install --quiet --no-deps --no-build-isolation --no-index --target site ./source"
    )
    subprocess.run([sys.executable, *install.split()], check=True)
    shutil.rmtree("source")

    def run(*command):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        return subprocess.run(
            [sys.executable, *command], env=environment, check=True, capture_output=True, text=True
        ).stdout

    assert str(tmp_path / "site") in run("-c", "import minimarl; print(minimarl.__file__)")
    assert "team return" in run("site/bin/minimarl", "train", "qmix", "checkers", "--steps", "2000")
    assert "Wrote" in run("site/bin/minimarl", "export", "qmix", "-o", "mine.py")


@pytest.mark.parametrize("page", ["README.md", "docs/runs.md", "docs/dqn.md", "docs/rainbow.md"])
def test_the_python_in_the_docs_runs(page):
    code = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S))
    exec(re.sub(r"steps=[\d_]+", "steps=2000", code), {})
    assert all(row["seeds"] for row in minimarl.scores("runs"))
