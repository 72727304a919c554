"""What the install promises: one Python everywhere, and no Atari that goes missing in silence."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import minimarl
from minimarl.envs import atari

ROOT = Path(__file__).parents[1]


def test_every_file_asks_for_the_same_python():
    version = (ROOT / ".python-version").read_text().strip()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    assert project["project"]["requires-python"] == f">={version}"
    assert project["tool"]["mypy"]["python_version"] == version
    assert project["tool"]["ruff"]["target-version"] == f"py{version.replace('.', '')}"
    assert f"- python={version}\n" in (ROOT / "environment.yml").read_text()
    assert f"Python {version}" in (ROOT / "README.md").read_text("utf-8")


@pytest.mark.parametrize("module", atari.MODULES)
def test_without_the_emulators_packages_one_line_says_what_to_install(module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)  # so that it cannot be imported
    with pytest.raises(minimarl.UsageError, match=r"^.*C compiler.*pip install .*supersuit.*$"):
        minimarl.make_env("atari/pong-v3")


@pytest.mark.slow
@pytest.mark.parametrize(("ci", "status"), [("", 0), ("true", 1)])
@pytest.mark.parametrize(
    "test",
    [
        "import sys; sys.modules['supersuit'] = None\ndef test_atari(): assert False",
        "import pytest; pytest.importorskip('no_such_package')",
    ],
    ids=["the emulator", "a whole file"],
)
def test_a_skip_for_a_missing_package_is_reported_and_fails_under_ci(test, ci, status):
    shutil.copy(ROOT / "conftest.py", ".")
    Path("test_skipped.py").write_text(test)
    Path("test_passed.py").write_text("def test_it(): pass")
    command = [sys.executable, "-m", "pytest", "-n", "1"]
    done = subprocess.run(command, env=os.environ | {"CI": ci}, capture_output=True, text=True)
    assert "1 passed, 1 skipped" in done.stdout
    assert done.returncode == status
