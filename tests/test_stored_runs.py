"""Run folders saved by every released format keep opening. Never regenerate them."""

import csv
import gzip
import json
import shutil

import numpy as np
import pytest
import torch
from store_runs import EPISODES, STORED, actions_played, load

import minimarl
from minimarl.algorithms import ALGORITHMS
from minimarl.training.folder import FORMAT
from minimarl.training.loop import SCORE, seed_for

RUNS = sorted(STORED.glob("format-*/*"))
FINISHED = [path for path in RUNS if (path / "results.json").exists()]


def each_of(runs):
    return pytest.mark.parametrize("stored", runs, ids=lambda p: f"{p.parent.name}/{p.name}")


def open_copy(stored):
    return load(shutil.copytree(stored, "run"))


def test_every_method_has_a_stored_run_and_so_has_every_format():
    assert {minimarl.load(path).record.algorithm for path in RUNS} >= set(ALGORITHMS)
    assert {path.parent.name for path in RUNS} == {f"format-{n}" for n in range(1, FORMAT + 1)}


@each_of(RUNS)
def test_it_opens_with_its_whole_history(stored):
    run = open_copy(stored)
    assert run.finished == (stored in FINISHED)
    assert run.history["step"][-1] == run.step
    rows = list(csv.DictReader((stored / "metrics.csv").read_text().splitlines()))
    for name in rows[0]:
        np.testing.assert_array_equal(run.history[name], [float(r[name] or "nan") for r in rows])


@each_of(RUNS)
def test_it_plays_the_same_actions(stored):
    saved = json.loads(gzip.decompress((stored / EPISODES).read_bytes()))
    played = actions_played(open_copy(stored), saved["episodes"])
    for agent, actions in saved["actions"].items():
        np.testing.assert_allclose(played[agent], actions, rtol=0, atol=1e-3)
    # A policy that ignores what it sees would survive many a wrong migration.
    assert any(len(np.unique(actions, axis=0)) > 1 for actions in saved["actions"].values())


@each_of(FINISHED)
def test_it_earns_its_score_again(stored):
    run = open_copy(stored)
    assert run.score == json.loads((stored / "results.json").read_text())["score"]
    replayed = run.evaluate(run.results["episodes"], seed=seed_for(run.seed, SCORE))
    assert replayed.mean == pytest.approx(run.score, abs=0.1)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The code of .* has changed")  # tests/games.py may be edited
@each_of(RUNS)
def test_it_resumes(stored):
    before = open_copy(stored)
    config = json.loads((before.path / "config.json").read_text())
    if before.finished:  # give it more to do
        config["settings"]["steps"] *= 2
        (before.path / "config.json").write_text(json.dumps(config))

    after = minimarl.resume(before)
    assert after.finished
    assert after.step == config["settings"]["steps"] > before.step
    for name, column in before.history.items():
        np.testing.assert_array_equal(after.history[name][: len(column)], column)
    pairs = zip(before.learner.parameters(), after.learner.parameters(), strict=True)
    moved = [not torch.equal(old, new) for old, new in pairs]
    assert any(moved) or before.record.algorithm == "random"
