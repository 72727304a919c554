"""The recorded seeds are those of today's defaults, and are drawn only beside comparable runs."""

import json
import runpy

import pytest

import minimarl
from minimarl.envs.choice import GameChoice
from minimarl.training import recorded
from minimarl.training.algorithm import AlgorithmChoice
from minimarl.training.folder import Record
from minimarl.training.plan import Plan

SCRIPT = runpy.run_path(str(recorded.DATA.parent / "record.py"))
RECIPES = SCRIPT["RECIPES"]


def test_every_file_has_a_recipe():
    assert {path.stem for path in recorded.DATA.iterdir()} == set(RECIPES)


@pytest.mark.parametrize("name", RECIPES, ids=lambda name: f"{name} on {RECIPES[name][1]}")
def test_a_change_of_defaults_calls_for_a_new_recording(name):
    algorithm, game, settings = RECIPES[name]
    settings = dict(settings)
    plan = Plan(
        AlgorithmChoice(algorithm), GameChoice(game, settings.pop("env_options", {})), settings
    )
    saved = json.loads((recorded.DATA / f"{name}.json").read_bytes())
    assert saved["subject"] == recorded.subject(Record.of(plan)), f"run {saved['command']}"
    assert [each["seed"] for each in saved["seeds"]] == [0, 1, 2, 3, 4]


@pytest.mark.slow
def test_a_band_spans_the_recorded_seeds_and_needs_the_same_settings(tmp_path, monkeypatch):
    short = {"steps": 640, "evaluations": 2}
    monkeypatch.setitem(RECIPES, "tiny", ("iql", "spread", short))
    monkeypatch.setitem(SCRIPT["record"].__globals__, "DATA", tmp_path / "seeds")
    monkeypatch.setattr(recorded, "DATA", tmp_path / "seeds")
    SCRIPT["record"]("tiny", tmp_path / "five")
    curves = [minimarl.load(path).history["return"] for path in (tmp_path / "five").iterdir()]

    def drawn(**changes):
        run = minimarl.train("iql", "spread", seed=9, **short, **changes)
        return minimarl.plot(run, recorded=True).axes[0]

    axes = drawn()
    assert "5 recorded seeds" in axes.get_legend_handles_labels()[1]
    heights = axes.collections[0].get_paths()[0].vertices[:, 1]
    ends = min(map(min, curves)), max(map(max, curves))
    assert (heights.min(), heights.max()) == pytest.approx(ends, abs=0.001)
    assert "5 recorded seeds" not in drawn(lr=0.1).get_legend_handles_labels()[1]
