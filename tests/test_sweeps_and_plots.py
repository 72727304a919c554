import csv
import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import games
import numpy as np
import pytest
import torch

import minimarl

SHORT = {"steps": 1600, "num_envs": 16, "evaluations": 2, "score_episodes": 20}


def scoring(value, seed, algorithm="random", rows=2, **settings):
    """A real run folder whose returns are then all set to `value`."""
    path = minimarl.train(algorithm, "climbing", seed=seed, **SHORT | settings).path
    checkpoint, results = (
        torch.load(path / "checkpoint.pt"),
        json.loads((path / "results.json").read_text()),
    )
    checkpoint["history"] = [row | {"return": value} for row in checkpoint["history"][:rows]]
    torch.save(checkpoint, path / "checkpoint.pt")
    (path / "results.json").write_text(json.dumps(results | {"score": value}))
    return minimarl.load(path)


def band_at(figure, x):
    points = figure.axes[0].collections[0].get_paths()[0].vertices
    return points[points[:, 0] == x, 1].min(), points[points[:, 0] == x, 1].max()


def test_three_seeds_give_a_t_interval_and_a_repeated_seed_counts_once():
    for value, seed in [(1.0, 0), (2.0, 1), (3.0, 2), (3.0, 2)]:
        scoring(value, seed)
    figure = minimarl.plot("runs")
    assert [list(line.get_ydata()) for line in figure.axes[0].lines] == [
        [2, 2],
        [-31 / 9] * 2,
        [11, 11],
    ]
    assert band_at(figure, 1600) == pytest.approx((2 - 2.484, 2 + 2.484), abs=1e-3)
    (row,) = minimarl.scores("runs")
    assert (row["seeds"], row["mean"], row["ci95"]) == (3, 2, pytest.approx(2.484, abs=1e-3))


def test_a_shorter_run_is_not_padded():
    figure = minimarl.plot([scoring(1.0, 0), scoring(3.0, 1), scoring(8.0, 2, rows=1)])
    assert list(figure.axes[0].lines[0].get_ydata()) == [4, 2]


def test_any_column_can_be_an_axis_and_settings_name_the_lines():
    runs = [scoring(0.0, 0, "iql", lr=lr, warmup=1) for lr in (0.1, 0.2)]
    (axes,) = minimarl.plot(runs, x="episodes", y="loss").axes
    assert [line.get_label() for line in axes.lines] == ["iql lr=0.1", "iql lr=0.2"]
    np.testing.assert_array_equal(axes.lines[1].get_ydata(), runs[1].history["loss"])
    with pytest.raises(minimarl.UsageError, match="Did you mean 'seconds'"):
        minimarl.plot(runs, x="second")


def test_known_scores_are_left_out_where_options_change_the_game():
    run = minimarl.train("random", "spread", env_options={"N": 2}, **SHORT)
    assert len(run.plot().axes[0].lines) == 1


def test_users_names_stay_text_in_tables_and_figures():
    game = partial(games.Echo)
    game.func.__name__, name = r"=1+$\oops$", game.func.__name__
    try:
        run = minimarl.train("random", game, **SHORT)
    finally:
        game.func.__name__ = name
    run.plot().savefig("figure.png")
    minimarl.scores(run).to_csv("scores.csv")
    with Path("scores.csv").open() as file:
        assert next(csv.DictReader(file))["game"] == r"'=1+$\oops$"


@pytest.mark.slow
def test_a_sweep_equals_train_and_does_only_what_is_missing(interrupted, tmp_path):
    begun = interrupted("iql", "switch2", at=900, seed=2, lr=0.01, **SHORT)
    sweep = partial(
        minimarl.sweep,
        ["iql", "VDN"],
        "switch2",
        grid={"lr": [1e-3, "1e-2"]},
        out=begun.parent,
        **SHORT,
    )
    first = sweep(seeds="[1]")
    alone = minimarl.train("vdn", "switch2", seed=1, lr=0.01, **SHORT)
    torch.testing.assert_close(
        first[3].learner.state_dict(), alone.learner.state_dict(), rtol=0, atol=0
    )
    written = [(run.path / "checkpoint.pt").stat().st_mtime_ns for run in first]
    second = sweep(seeds=range(1, 3))
    assert [(run.path / "checkpoint.pt").stat().st_mtime_ns for run in second[::2]] == written
    assert second[3].path == begun
    assert (
        [run.finished for run in second] == [True] * len(list(begun.parent.iterdir())) == [True] * 8
    )


@pytest.mark.slow
def test_a_sweep_resumes_on_its_own_device_whatever_the_run_began_on(interrupted):
    begun = interrupted("iql", "switch2", at=900, **SHORT)
    config = begun / "config.json"
    config.write_text(config.read_text().replace('"cpu"', '"cuda:99"'))
    (run,) = minimarl.sweep("iql", "switch2", seeds=[0], out=begun.parent, **SHORT)
    assert run.path == begun and run.finished


@pytest.mark.slow
def test_a_failed_or_crashed_run_does_not_lose_the_others(capsys):
    def crashes():
        os._exit(9)

    runs = minimarl.sweep("vdn", [crashes, games.Aim, "climbing", games.Echo], seeds=[0], **SHORT)
    assert [run.record.env for run in runs] == ["climbing", "Echo"]
    assert sorted(title for title, _ in runs.failures) == [
        "vdn on Aim, seed 0",
        "vdn on crashes, seed 0",
    ]
    assert "discrete actions" in capsys.readouterr().err


def test_a_sweep_checks_every_run_before_it_starts_any(tmp_path):
    with pytest.raises(minimarl.UsageError, match="lr=-1"):
        minimarl.sweep("vdn", "climbing", grid={"lr": [0.1, -1]})
    with pytest.raises(minimarl.UsageError, match="at most 10,000"):
        minimarl.sweep("vdn", "climbing", seeds=range(10**12))
    assert not list(tmp_path.iterdir())


SCRIPT = """
from dataclasses import dataclass

import gymnasium

import minimarl
from minimarl.algorithms import vdn

gymnasium.register("Mine-v0", "gymnasium.envs.toy_text:FrozenLakeEnv")
SCALE, TUNED = {scale}, dict(recurrent=dict(gamma=0.5))

@dataclass(frozen=True)
class Config(vdn.Config):
    extra: float = 1.0

class Mine(vdn.VDN):
    config: Config

    def __init__(self, game, config):
        super().__init__(game, config)

    def loss(self, batch):
        return SCALE * self.config.extra * super().loss(batch)

(run,) = minimarl.sweep(Mine, "Mine-v0", seeds=[0], steps=1600, recurrent=True, evaluations=1)
assert run.config.gamma == 0.5
assert (run.history["loss"][-1] > 0) == SCALE
assert "reference" in run.algorithm.source["PRESETS"]
"""


@pytest.mark.slow
def test_a_script_needs_no_main_guard_and_an_edit_makes_a_new_run(tmp_path):
    for scale, folders in [(1, 1), (1, 1), (0, 2)]:
        (tmp_path / "script.py").write_text(SCRIPT.format(scale=scale))
        subprocess.run([sys.executable, "script.py"], check=True)
        assert len(list((tmp_path / "runs").iterdir())) == folders
