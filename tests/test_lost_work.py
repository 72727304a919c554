"""Signals, full disks, locked files and careless paths lose nothing."""

import errno
import io
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import games
import pytest

import minimarl
from minimarl.cli import main
from minimarl.training import trainer
from minimarl.training.judge import Judge
from minimarl.training.progress import Progress

SHORT = dict(steps=640, evaluations=2, score_episodes=2)


def steps_saved(out="runs"):
    return [minimarl.load(path).step for path in Path(out).glob("[!.]*")]


@pytest.mark.slow
@pytest.mark.parametrize("command", [["train"], ["sweep", "--seeds", "0"]])
def test_sigterm_saves_the_run(command):
    words = [command[0], "random", "climbing", "--steps", "1e11", *command[1:]]
    with subprocess.Popen(
        [sys.executable, "-m", "minimarl", *words], stderr=subprocess.PIPE
    ) as job:
        while not list(Path("runs").glob("*/events.*")):
            assert job.poll() is None
            time.sleep(0.1)
        time.sleep(0.5)
        job.terminate()
        printed = job.communicate(timeout=60)[1].decode()
    assert job.returncode == 128 + signal.SIGTERM
    assert "to go on" in printed.lower() and "Traceback" not in printed
    assert min(steps_saved()) > 32  # which is where its only other checkpoint was


def test_a_signal_does_not_wait_for_an_evaluation(monkeypatch):
    def endless(self, longest):
        signal.raise_signal(signal.SIGTERM)
        pytest.fail("it went on")

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt, match="is saved"):
        patched.setattr(Judge, "row", endless)
        minimarl.train("random", "climbing", **SHORT)
    assert steps_saved() == [320]
    assert minimarl.resume("runs/random_climbing_seed0").history["step"].tolist() == [320, 640]


def test_a_slow_run_is_saved_by_the_clock(monkeypatch):
    saved = []
    monkeypatch.setattr(trainer, "MOST_SECONDS_UNSAVED", 0)
    monkeypatch.setattr(Progress, "show", lambda self, done: saved.extend(steps_saved()))
    minimarl.train("random", "climbing", steps=60, num_envs=1, evaluations=1)
    assert saved == list(range(1, 60))


@pytest.mark.slow
def test_the_hint_works_from_another_folder_with_nothing_on_the_path(monkeypatch, tmp_path):
    Path("my game.py").write_text(Path(games.__file__).read_text())
    monkeypatch.setattr(Progress, "show", lambda self, done: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt) as interrupt:
        minimarl.train("random", "my game.py:Echo", out="my $runs", **SHORT)
    command = str(interrupt.value).split("in a terminal: ")[1]
    subprocess.run(command, shell=True, check=True, cwd="/", env={"PATH": ""})
    assert steps_saved("my $runs") == [640]


def test_a_table_replaces_only_a_table():
    run = minimarl.train("random", "climbing", **SHORT)
    Path("my_game.py").write_text("my work")
    for path in (Path("my_game.py"), run.path / "metrics.csv"):
        before = path.read_bytes()
        with pytest.raises(SystemExit):
            main(["plot", "runs", "--csv", str(path)])
        assert path.read_bytes() == before
    for _ in range(2):
        minimarl.scores(run).to_csv("scores.txt")


@pytest.mark.slow
def test_an_exported_file_saves_over_no_source_and_prints_on_any_console():
    main(["export", "vdn", "-o", "alone.py"])
    before, alone = Path("alone.py").read_bytes(), [sys.executable, "alone.py"]
    done = subprocess.run([*alone, "CartPole-v1", "--save", "alone.py"], capture_output=True)
    assert b"holds no weights" in done.stderr and Path("alone.py").read_bytes() == before
    subprocess.run([*alone, "--help"], env=os.environ | {"PYTHONIOENCODING": "cp1252"}, check=True)


def test_a_full_disk_names_the_file_and_leaves_the_old_one(monkeypatch, capsys):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    minimarl.train("random", "climbing", **SHORT)
    Path("plot.png").write_text("the old figure")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(SystemExit):
        main(["plot", "runs"])
    assert "No space left on device: 'plot.png'" in capsys.readouterr().err
    assert Path("plot.png").read_text() == "the old figure"
    assert not list(Path().glob(".*partial"))


def test_a_run_survives_a_spreadsheets_lock_on_its_metrics(monkeypatch, capsys):
    def replace(draft, path, usual=Path.replace):
        if path.name == "metrics.csv":
            raise PermissionError(errno.EACCES, "Access is denied")
        return usual(draft, path)

    monkeypatch.setattr(Path, "replace", replace)
    run = minimarl.train("random", "climbing", **SHORT)
    assert run.finished and "see metrics-latest.csv" in capsys.readouterr().out
    assert len((run.path / "metrics-latest.csv").read_text().splitlines()) == 3


def test_a_windows_console_shows_help_and_summaries(monkeypatch):
    monkeypatch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    minimarl.train("random", lambda: games.Echo(agents=("α", "β")), **SHORT)
    with pytest.raises(SystemExit, match="0"):
        main(["train", "vdn", "--help"])
    console.seek(0)
    assert "--lam" in console.read()


@pytest.mark.slow
def test_a_resumed_run_goes_on_in_its_own_wandb_run(interrupted, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    run = minimarl.resume(interrupted("random", "climbing", at=400, wandb=True, **SHORT))
    assert len({log.name for log in run.path.glob("wandb/offline-run-*/*.wandb")}) == 1
