"""Run folders saved by every released format keep opening. Never regenerate them."""

import json
import shutil
from pathlib import Path

import pytest

import minimarl
from minimarl.training.loop import SCORE, seed_for

STORED = sorted((Path(__file__).parent / "stored_runs").iterdir())


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.name)
def test_a_stored_run_opens_plays_as_it_did_and_trains_on(stored):
    run = minimarl.load(shutil.copytree(stored, "run"))
    assert run.score == json.loads((stored / "results.json").read_text())["score"]
    assert run.history["step"][-1] == run.step
    replayed = run.evaluate(run.results["episodes"], seed=seed_for(run.seed, SCORE))
    assert replayed.mean == pytest.approx(run.score, abs=0.1)

    config = json.loads((run.path / "config.json").read_text())
    config["settings"]["steps"] *= 2
    (run.path / "config.json").write_text(json.dumps(config))
    assert minimarl.resume(run.path).step == 2 * run.step
