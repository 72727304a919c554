"""What every algorithm must get right on a user's game, at its general defaults.

A new algorithm joins by being listed in ALGORITHMS. Each case is learned, or clearly refused.
"""

import subprocess
import sys

import games
import numpy as np
import pytest
import torch
from gymnasium import spaces

import minimarl
from minimarl.algorithms import ALGORITHMS

REFUSES = {"iql": {"box"}, "vdn": {"box", "opposed"}, "qmix": {"box", "opposed"}}
LEARNERS = [name for name in ALGORITHMS if name != "random"]
every_learner = pytest.mark.parametrize("name", LEARNERS)


def train(name, game, steps=8000, **settings):
    return minimarl.train(name, game, steps=steps, evaluations=1, quiet=True, **settings)


def team_value(run, observation):
    """What a one-agent run expects from an observation on, in the game's own units."""
    obs, learner = np.float32([[observation]]), run.learner
    best = learner.q.step(obs)[0].amax(-1).sum(-1)
    if hasattr(learner, "mixer"):
        best = learner.mixer(best[None], torch.tensor(obs))
    return best.item() * learner.unit.size


@every_learner
def test_a_time_limit_bootstraps_from_the_last_observation(name):
    run = train(name, games.Pension, steps=30_000, gamma=0.9)
    assert team_value(run, [0, 1]) == pytest.approx(10, abs=0.4)
    assert team_value(run, [1, 0]) == pytest.approx(-2 + 0.9 * 10, abs=0.4)


@every_learner
@pytest.mark.parametrize("in_observation", [False, True])
def test_masks_hold_when_exploring_when_evaluating_and_inside_targets(name, in_observation):
    run = train(name, games.LockedRoom, env_options={"in_observation": in_observation})
    assert set(run.evaluate(50).returns.ravel()) == {1, 10}
    assert np.isfinite(run.history["loss"]).all()


@every_learner
@pytest.mark.parametrize("recurrent", [False, True])
def test_agents_that_leave_early_or_join_late(name, recurrent):
    run = train(name, games.come_and_go, recurrent=recurrent)
    assert run.results["per_agent"] == {"early": 1, "steady": 3, "late": 2}


@every_learner
@pytest.mark.parametrize("share", [True, False])
def test_unequal_agents_and_several_heads(name, share):
    assert train(name, games.unequal, share=share).score == 8


@every_learner
def test_images(name):
    assert (
        train(
            name, lambda: games.Echo(spaces.Box(0, 255, (12, 12, 3), np.uint8), games.picture), 4000
        ).score
        == 8
    )


@every_learner
def test_box_actions(name):
    assert "box" in REFUSES[name]
    with pytest.raises(minimarl.UsageError, match=r"discrete actions.*actor-critic"):
        train(name, games.boxed)


@every_learner
def test_opposed_rewards(name):
    if "opposed" in REFUSES[name]:
        for game in (games.Duel, "matching-pennies"):
            with pytest.raises(minimarl.UsageError, match=r"opposed.*iql"):
                train(name, game)
    else:
        run = train(name, games.Duel)
        assert run.results["scoring"] == minimarl.load(run.path).scoring == "seats"
        assert run.score == pytest.approx(4 - 4 / 3, abs=0.3)  # random answers are right 1 in 3
        assert run.history["return"][-1] > 1.5


@pytest.mark.parametrize("name", ALGORITHMS)
def test_an_exported_file_needs_no_minimarl_and_gives_the_same_weights(name, tmp_path):
    subprocess.run([sys.executable, "-m", "minimarl", "export", name, "-o", "mine.py"], check=True)
    (tmp_path / "minimarl.py").write_text("raise ImportError('minimarl is not installed here')")
    command = [sys.executable, "mine.py", "mpe/simple_spread-v4", "--steps", "2e3", "--seed", "3"]
    done = subprocess.run(
        [*command, "--save", "weights.pt"], check=True, capture_output=True, text=True
    )
    assert done.stdout.count("return -") == 10
    run = train(name, "mpe/simple_spread-v4", 2000, seed=3, score_episodes=1)
    torch.testing.assert_close(torch.load("weights.pt"), run.weights, rtol=0, atol=0)


@every_learner
def test_resuming_takes_up_weights_optimiser_and_schedules(name, interrupted):
    path = interrupted(name, "switch2", at=3200, steps=6400, evaluations=4)
    saved = minimarl.load(path)
    torch.testing.assert_close(
        saved.learner.state_dict(), saved.checkpoint["learner"], rtol=0, atol=0
    )
    run, unbroken = (
        minimarl.resume(path),
        minimarl.train(name, "switch2", steps=6400, evaluations=4),
    )
    for column in ("step", "epsilon"):
        np.testing.assert_array_equal(run.history[column], unbroken.history[column])
    assert (
        run.learner.optimiser.counts[0]
        == run.learner.clock.updates
        > saved.learner.clock.updates
        > 0
    )
