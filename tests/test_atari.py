"""The real emulator, through the pipeline."""

import subprocess
import sys
from contextlib import closing

import numpy as np
import pettingzoo
import pytest
import torch

import minimarl
from minimarl.envs import split
from minimarl.envs.atari import StickyActions
from minimarl.envs.choice import GameChoice

IDS = [name for name in pettingzoo.parallel_registry if name.startswith("atari/")]
FOUR_PLAYERS = ("foozpong", "quadrapong", "volleyball_pong", "warlords")
BRIEF = {"evaluations": 1, "score_episodes": 1, "episode_cap": 20, "num_envs": 2}


def test_there_are_24_games():
    assert len(IDS) == 24


@pytest.mark.slow
@pytest.mark.parametrize("name", IDS)
def test_every_game_loads_and_steps(name):
    game = GameChoice(name).batch(1, 0)
    players = 4 if name[6:-3] in FOUR_PLAYERS else 2
    game.reset(np.ones(1, bool))
    for _ in range(20):
        view, *_ = game.step(np.ones((1, players, 1), int))
    assert (view.obs.shape, view.obs.dtype) == ((1, players, 1, 84, 84), np.uint8)
    assert view.obs.any()


def test_starts_vary_with_the_seed_and_repeat_under_one():
    env = minimarl.make_env("Atari/Boxing-v2", OBS_TYPE="ram")
    starts = [env.reset(seed=seed)[0]["first_0"].tobytes() for seed in (0, 1, 2, 0)]
    assert [start == starts[0] for start in starts] == [True, False, False, True]


def test_an_action_is_held_for_four_frames_whose_last_two_are_merged():
    from tinyscaler import scale

    ours = minimarl.make_env("atari/boxing-v2", random_start=0, frame_size=160)
    raw = minimarl.make_env("atari/boxing-v2", random_start=0).unwrapped
    actions = {"first_0": 3, "second_0": 5}
    ours.reset(seed=1), raw.reset(seed=1)
    for _ in range(10):
        seen = ours.step(actions)[0]["first_0"]
        frames = [raw.step(actions)[0]["first_0"] for _ in range(4)]
    assert ours.unwrapped.frame == 40
    np.testing.assert_array_equal(seen, scale(np.maximum(*frames[2:]), (160, 160), "bilinear"))


@pytest.mark.parametrize("obs_type", ["ram", "grayscale_image"])
def test_the_time_limit_truncates(obs_type):
    env = minimarl.make_env("atari/pong-v3", obs_type=obs_type, max_cycles=40, random_start=0)
    env.reset(seed=0)
    steps = [env.step(dict.fromkeys(env.agents, 0)) for _ in range(10)]
    assert [any(step[3].values()) for step in steps] == [False] * 9 + [True]
    assert not any(steps[-1][2].values())
    assert not env.agents


@pytest.mark.slow
def test_copies_step_alike_on_one_core_and_on_several(monkeypatch):
    def play(cores):
        monkeypatch.setattr(split, "cpu_count", lambda: cores)
        with closing(GameChoice("atari/boxing-v2", {"obs_type": "ram"}).batch(9, 0)) as game:
            assert len(game.pipes) == cores - 1
            game.reset(np.ones(9, bool))
            actions = np.random.default_rng(0).integers(18, size=(30, 9, 2, 1))
            seen = [game.step(action)[0].obs for action in actions]
            seen.append(game.reset(np.arange(9) % 6 == 1).obs)
        assert [helper.exitcode for helper in game.helpers] == [0] * (cores - 1)
        return seen

    np.testing.assert_array_equal(play(1), play(2))


@pytest.mark.slow
def test_a_helper_reports_its_errors_and_its_death(monkeypatch):
    monkeypatch.setattr(split, "cpu_count", lambda: 2)
    with closing(GameChoice("atari/boxing-v2", {"obs_type": "ram"}).batch(8, 0)) as game:
        game.reset(np.ones(8, bool))
        action = np.zeros((8, 2, 1), int)
        action[-1] = 99
        with pytest.raises(minimarl.TrainingError, match="The game failed"):
            game.step(action)
        (helper,) = game.helpers
        helper.terminate()
        helper.join()
        with pytest.raises(minimarl.TrainingError, match="has died"):
            game.step(0 * action)


@pytest.mark.parametrize(
    ("options", "message"), [({"obs_type": "rom"}, "'ram'"), ({"frame_sise": 4}, "frame_sise")]
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(minimarl.UsageError, match=message):
        minimarl.make_env("atari/pong-v3", **options)


@pytest.mark.slow
def test_the_reference_preset_trains_scores_each_seat_and_shows_the_screen():
    short = {"steps": 24, "warmup": 16, "env_options": {"max_cycles": 120}}
    run = minimarl.train("rainbow", "atari/quadrapong-v4", preset="reference", **BRIEF | short)
    assert np.isfinite(run.history["loss"]).all()
    assert (run.results["scoring"], len(run.evaluate(1).per_agent)) == ("seats", 4)
    assert run.watch().frames[0].size == (160, 210)


@pytest.mark.slow
def test_an_exported_rainbow_brings_the_pipeline(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "minimarl", "export", "rainbow", "-o", "a.py"], check=True
    )
    (tmp_path / "minimarl.py").write_text("raise ImportError('minimarl is not installed here')")
    flags = "--steps 2 --warmup 1 --steps-per-update 1 --num-envs 2 --save weights.pt"
    game = "atari/pong-v3 --env-options OBS_TYPE=ram max_cycles=40"
    subprocess.run([sys.executable, "a.py", *game.split(), *flags.split()], check=True)
    options = {"obs_type": "ram", "max_cycles": 40}
    short = {"steps": 2, "warmup": 1, "steps_per_update": 1}
    run = minimarl.train("rainbow", "atari/pong-v3", env_options=options, **BRIEF | short)
    torch.testing.assert_close(torch.load("weights.pt"), run.weights, rtol=0, atol=0)


def test_each_player_has_its_own_coin_for_sticky_actions():
    env = StickyActions(minimarl.make_env("spread", N=2, max_cycles=2000), 0.25)
    env.reset(seed=0)
    stuck = []
    for _ in range(2000):
        fresh = {agent: (env.last.get(agent, 0) + 1) % 5 for agent in env.agents}
        env.step(fresh)
        stuck.append([env.last[agent] != fresh[agent] for agent in fresh])
    assert np.mean(stuck, 0) == pytest.approx([0.25, 0.25], abs=0.03)
    assert np.all(stuck, 1).mean() == pytest.approx(0.25**2, abs=0.02)
