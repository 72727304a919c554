"""Defaults shrink with a game's size, and what cannot fit is refused before training."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import games
import numpy as np
import pytest
from gymnasium import spaces

import minimarl
from minimarl.parts import memory

BRIEF = dict(steps=1, evaluations=1, eval_episodes=1, score_episodes=1)


def cinema():
    def picture(cue):
        image = np.zeros((300, 400, 3), np.uint8)
        image[100 * cue : 100 * cue + 100] = 200
        return image

    return games.Echo(spaces.Box(0, 255, (300, 400, 3), np.uint8), picture)


def test_large_images_are_scaled_down_and_the_run_says_so(capsys):
    run = minimarl.train("iql", cinema, **BRIEF)
    assert "300 × 400 are scaled down to 128 × 170" in capsys.readouterr().err
    obs = minimarl.load(run.path, env=cinema).game.batch(1, 0).reset(np.ones(1, bool)).obs
    assert (obs.shape[2:], obs.dtype) == ((3, 128, 170), np.uint8)
    assert obs.mean() == pytest.approx(200 / 3, abs=1)
    assert minimarl.train("iql", cinema, image_size=20, **BRIEF).spec.obs_shape == (3, 15, 20)


def test_defaults_shrink_with_the_game_and_never_with_the_machine(capsys, monkeypatch):
    def copies(agents, **settings):
        run = minimarl.train("mappo", "spread", env_options={"N": agents}, **BRIEF | settings)
        return run.config.num_envs

    assert [copies(12), copies(20), copies(20, num_envs=100)] == [128, 33, 100]
    assert "lowered num_envs from 128" in capsys.readouterr().err
    monkeypatch.setattr(memory, "memory_limit", lambda: 1e9)
    assert copies(20) == 33


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("mappo", {"num_envs": 128}, "num_envs=128 needs"),
        ("aorpo", {}, r"networks of [\d,]+ inputs"),
    ],
)
def test_what_exceeds_the_memory_is_refused(name, settings, message, tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 2e9)
    with pytest.raises(minimarl.UsageError, match=message):
        minimarl.train(name, "spread", env_options={"N": 64}, **settings)
    assert not (tmp_path / "runs").exists()


def test_a_schedulers_limit_is_found_above_the_processes_own_group(tmp_path):
    (tmp_path / "job" / "step").mkdir(parents=True)
    (tmp_path / "job" / "memory.max").write_text("4000\n")
    (tmp_path / "job" / "step" / "memory.max").write_text("max\n")
    (tmp_path / "cgroup").write_text("0::/job/step\n")
    assert memory.control_group_limits(tmp_path / "cgroup", tmp_path) == [4000]


def test_a_sweep_reuses_a_shrunk_run_unless_the_size_was_asked_for():
    sweep = partial(minimarl.sweep, "mappo", "spread", seeds=[0], env_options={"N": 20}, **BRIEF)
    with ThreadPoolExecutor(1) as pool:
        first, again, asked = (
            sweep(executor=pool, **more)[0] for more in ({}, {}, {"num_envs": 128})
        )
    assert first.path == again.path != asked.path
    assert asked.config.num_envs == 128
