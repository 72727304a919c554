"""The wheel works away from the checkout, and the docs' examples run."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import minimarl
from minimarl.cli import main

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


PAGES = {
    page.name: page.read_text("utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}
COMMANDS = re.findall(r"^    minimarl (.*)", "\n".join(PAGES[name] for name in sorted(PAGES)), re.M)


def test_every_link_between_pages_and_lessons_leads_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("d*/*.md"), *ROOT.glob("notebooks/*.ipynb")]:
        for file, anchor in re.findall(r"\]\(([\w./-]+\.\w+)#?([\w-]*)\)", page.read_text("utf-8")):
            assert (page.parent / file).exists(), (page.name, file)
            if anchor:
                titles = re.findall(r"^#+ (.*)", (page.parent / file).read_text("utf-8"), re.M)
                assert anchor in [each.lower().replace(" ", "-") for each in titles], page.name


@pytest.mark.parametrize("page", sorted(name for name in PAGES if "```python" in PAGES[name]))
def test_the_python_in_the_docs_runs(page):
    code = "\n".join(re.findall(r"```python\n(.*?)```", PAGES[page], re.S))
    exec(re.sub(r"steps=[\d_]+", "steps=2000", code), {})
    assert all(row["seeds"] for row in minimarl.scores("runs"))


@pytest.mark.parametrize("line", [each for each in COMMANDS if "--scheduler" not in each])
def test_the_commands_in_the_docs_run(line, capsys):
    words = shlex.split(line.replace("cuda", "cpu"), comments=True)
    if words[0] != "export":
        shutil.copy(ROOT / "minimarl/algorithms/vdn.py", "my_vdn.py")
        Path("my_game.py").write_text("from games import Echo as MyGame")
        brief = "--steps 8 --num-envs 2 --evaluations 1 --score-episodes 1 --episode-cap 5"
        words += brief.split() + ["--buffer-size=100"] * ("reference" in line)
    main(words)
    assert re.search("saved in|Wrote", capsys.readouterr().out)
