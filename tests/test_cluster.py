"""Sweeps on executors, and on a real Dask cluster whose workers cannot see the user's files."""

import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import games
import gymnasium
import pytest
import torch

import minimarl
from minimarl.algorithms import vdn
from minimarl.cli import main
from minimarl.training.remote import portable

SHORT = {"steps": 1600, "evaluations": 2, "score_episodes": 20}
GAME = """
import os, pathlib
from games import Echo
from helper import MARKS

class Mine(Echo):
    def begin(self):
        pathlib.Path(MARKS, str(os.getpid())).touch()  # tells the test who is training
        super().begin()
"""


def same_weights(first, second):
    torch.testing.assert_close(first.weights, second.weights, rtol=0, atol=0)


def test_any_executor_gives_trains_weights_resumes_and_reports_failures(interrupted):
    begun = interrupted("vdn", "switch2", at=900, seed=2, keep_checkpoints=True, **SHORT)
    with ThreadPoolExecutor(3) as threads:
        sweep = partial(minimarl.sweep, "vdn", executor=threads, out=begun.parent, **SHORT)
        runs = sweep(["switch2", games.Aim])
        again = sweep("switch2", seeds=[0], init=runs[1])
    assert [run.finished for run in runs] == [True] * 3
    assert runs[2].path == begun
    assert minimarl.load(max(begun.glob("checkpoints/*"))).step == 1600
    assert len(runs.failures) == 3
    assert len(list(begun.parent.iterdir())) == 4
    same_weights(runs[1], minimarl.train("vdn", "switch2", seed=1, **SHORT))
    same_weights(again[0], minimarl.train("vdn", "switch2", init=runs[1], **SHORT))
    assert again[0].record.init == runs[1].origin


def test_a_sweep_begins_from_the_checkpoint_that_it_is_given():
    source = minimarl.train("vdn", "switch2", keep_checkpoints=True, **SHORT).path
    kept = [minimarl.load(pick(source.glob("checkpoints/*"))) for pick in (min, max)]
    for init in kept:
        (run,) = minimarl.sweep(
            "vdn",
            "switch2",
            seeds=[0],
            init=init,
            steps=32,
            out="b",
            executor=ThreadPoolExecutor(1),
        )
        same_weights(run, minimarl.train("vdn", "switch2", init=init, steps=32))


def test_a_device_is_checked_where_the_run_trains():
    runs = minimarl.sweep(
        "vdn", "climbing", seeds=[0], device="cuda:99", executor=ThreadPoolExecutor(1)
    )
    assert "not available" in str(runs.failures[0][1])


def test_a_game_that_the_user_registered_travels_as_its_class():
    assert (
        portable(gymnasium.envs.registration.EnvSpec("A-v0", "games:GlobalDice")).entry_point
        is games.GlobalDice
    )
    assert isinstance(portable(gymnasium.spec("CartPole-v1")).entry_point, str)


def test_something_that_is_no_executor_is_refused():
    with pytest.raises(minimarl.UsageError, match="get_executor"):
        minimarl.sweep("vdn", "climbing", executor="tcp://127.0.0.1:8786")


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


@pytest.fixture
def cluster(tmp_path):
    """A scheduler and two workers on loopback, in a folder of their own."""
    (home := tmp_path / "elsewhere").mkdir()
    local = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"
    with ExitStack() as stack:

        def dask(words):
            command = [sys.executable, "-m", "dask", *f"{words} {local}".split()]
            process = stack.enter_context(subprocess.Popen(command, cwd=home))
            stack.callback(process.kill)
            return process

        dask("scheduler --port 0 --scheduler-file s.json")
        text = wait_for(lambda: (home / "s.json").exists() and (home / "s.json").read_text())
        address = text.split('"address": "')[1].split('"')[0]
        yield address, [dask(f"worker {address} --nthreads 1 --no-nanny") for _ in range(2)]


@pytest.mark.slow
def test_nothing_is_lost_when_a_worker_is_killed_mid_run(cluster, tmp_path):
    address, (doomed, _) = cluster
    Path("marks").mkdir()
    Path("helper.py").write_text(f"MARKS = {str(tmp_path / 'marks')!r}")
    Path("mine.py").write_text(GAME)
    shutil.copy(games.__file__, ".")
    shutil.copy(vdn.__file__, "my_vdn.py")
    command = f"sweep my_vdn.py mine.py:Mine --seeds 0 1 2 3 --steps 6000 --scheduler {address}"
    with subprocess.Popen([sys.executable, "-m", "minimarl", *command.split()]) as sweep:
        try:
            wait_for(lambda: Path("marks", str(doomed.pid)).exists() or sweep.poll() is not None)
            assert sweep.poll() is None
            doomed.kill()
            assert sweep.wait(300) == 0
        finally:
            sweep.kill()
    runs = [minimarl.load(path) for path in sorted(Path("runs").iterdir())]
    assert [(run.seed, run.score) for run in runs] == [(0, 8), (1, 8), (2, 8), (3, 8)]
    assert all(list(run.path.glob("events.*")) for run in runs)
    same_weights(runs[0], minimarl.train("vdn", games.Echo, steps=6000, out="here"))

    main(command.split())  # again: all four are recognised
    assert len(list(Path("runs").iterdir())) == 4
