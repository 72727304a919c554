"""What every algorithm must get right on a user's game, at its general defaults.

A new algorithm joins by being listed in ALGORITHMS. Each case is learned, or clearly refused.
"""

import re
import subprocess
import sys
from functools import partial

import games
import numpy as np
import pytest
import torch
from gymnasium import spaces

import minimarl
from minimarl.algorithms import ALGORITHMS
from minimarl.parts.optimisation import Clock, Optimiser
from minimarl.training.algorithm import AlgorithmChoice

REFUSES = {  # by file: each kind of game that it cannot play, and a method that its message names
    "dqn": {"box": "sac", "leaving": "iql", "unequal": "iql", "opposed": "iql"},
    "iql": {"box": "maddpg"},
    "vdn": {"box": "maddpg", "opposed": "iql"},
    "qmix": {"box": "maddpg", "opposed": "iql"},
    "rainbow": {"box": "maddpg", "unequal": "iql"},
    "maddpg": {"images": "mappo"},
    "masac": {"images": "mappo"},
    "aorpo": {"images": "mappo", "masks": "masac", "leaving": "masac"},
    "mappo": {},
}
pytestmark = pytest.mark.slow
LEARNERS = [name for name in ALGORITHMS if name != "random"]
every_learner = pytest.mark.parametrize("name", LEARNERS)


def is_new(name):
    return ALGORITHMS[name][0] not in REFUSES


def has(name, setting):
    return hasattr(AlgorithmChoice(name).source["Config"], setting)


def train(name, game, steps=8000, **settings):
    """As many updates for every method, since some take more for each step."""
    often = {"steps_per_update": 16} if has(name, "steps_per_update") else {}
    return minimarl.train(name, game, steps=steps, evaluations=1, quiet=True, **often | settings)


def agents(name):
    return "a" if name == "dqn" else "ab"


def refuses(name, kind, game):
    """Check the refusal, if the method is to refuse this kind of game."""
    if is_new(name):  # a new method may refuse any, if it names another
        try:
            train(name, game, steps=1)
        except minimarl.UsageError as error:
            return re.search(f"[Uu]se ({'|'.join(ALGORITHMS)})", str(error))[1]
    if other := REFUSES.get(ALGORITHMS[name][0], {}).get(kind):
        with pytest.raises(minimarl.UsageError, match=f"[Uu]se {other}"):
            train(name, game)
    return other


def variants(name, switch):
    """Settings with a switch off and on, if the method has it."""
    return [{switch: False}, {switch: True}] if has(name, switch) else [{}]


def team_value(run, observation):
    """What a run expects when all its agents see this, in the game's own units."""
    obs = np.float32([[observation] * len(run.spec.agents)])
    learner = getattr(run.learner, "agents", run.learner)
    if hasattr(learner, "actor"):
        legal = torch.ones(1, 1, 2, 1, 2)
        values, _ = learner.critic(torch.tensor(obs)[None], legal, torch.zeros(1, 2, 0))
        return learner.scale.restore(values).sum().item()
    if hasattr(learner, "chances"):
        values = (learner.chances(obs, None)[0] @ learner.atoms).amax(-1)
    elif hasattr(learner, "values"):
        values = learner.values(obs).amax(-1)
    elif hasattr(learner, "critic"):
        seen = learner.scale(torch.tensor(obs))[None, :, None].expand(1, 1, 2, 2, -1)
        action = torch.tensor([1.0, 0]).expand(1, 1, 2, 2, 1, 2)
        values = learner.critic(seen, action, torch.ones(1, 1, 2, 2)).mean(-1)
    elif hasattr(learner, "q") or not is_new(run.record.algorithm):
        values = learner.q.step(obs)[0].amax(-1).sum(-1)
    else:
        pytest.xfail("team_value does not know where this method keeps its values, if it has any")
    total = (
        learner.mixer(values[None], torch.tensor(obs).flatten(1)[None])
        if hasattr(learner, "mixer")
        else values.sum()
    )
    return total.item() * learner.unit.size


@every_learner
def test_a_time_limit_bootstraps_from_the_last_observation(name):
    run = train(name, partial(games.Pension, 4, agents(name)), steps=20_000, gamma=0.9)
    assert team_value(run, [0, 1]) == pytest.approx(10, abs=0.4)
    assert team_value(run, [1, 0]) == pytest.approx(-2 + 0.9 * 10, abs=0.4)


@every_learner
@pytest.mark.parametrize("in_observation", [False, True])
def test_masks_hold_when_exploring_when_evaluating_and_inside_targets(name, in_observation):
    if not refuses(name, "masks", game := partial(games.LockedRoom, in_observation, agents(name))):
        run = train(name, game)
        assert set(run.evaluate(50).returns.ravel()) == {1, 10}
        assert np.isfinite(run.history["loss"]).all()


@every_learner
def test_agents_that_leave_early_or_join_late(name):
    if not refuses(name, "leaving", games.come_and_go):
        for settings in variants(name, "recurrent"):
            run = train(name, games.come_and_go, **settings)
            assert run.results["per_agent"] == {"early": 1, "steady": 3, "late": 2}


@every_learner
def test_unequal_agents_and_several_heads(name):
    if not refuses(name, "unequal", games.unequal):
        for settings in variants(name, "share"):
            assert train(name, games.unequal, **settings).score == 8


@every_learner
def test_images(name):
    screen = spaces.Box(0, 255, (12, 12, 3), np.uint8)
    game = partial(games.Echo, screen, games.picture, agents=agents(name))
    if not refuses(name, "images", game):
        assert train(name, game, 4000).score == 4 * len(agents(name))


@every_learner
def test_box_actions(name):
    if not refuses(name, "box", games.Aim):
        # A Gaussian model blurs the next cue, and over a long horizon that swamps aordpg's critic.
        run = train(name, games.Aim, **{"gamma": 0.5} if name == "aordpg" else {})
        assert run.score > 5.8  # of 8; always aiming at the middle earns 4.8


@every_learner
def test_opposed_rewards(name):
    if not (refuses(name, "opposed", games.Duel) and refuses(name, "opposed", "matching-pennies")):
        run = train(name, games.Duel)
        assert run.results["scoring"] == minimarl.load(run.path).scoring == "seats"
        assert run.score == pytest.approx(4 - 4 / 3, abs=0.3)  # random answers are right 1 in 3
        assert run.history["return"][-1] > 1.5


@pytest.mark.parametrize("name", ALGORITHMS)
def test_an_exported_file_needs_no_minimarl_and_gives_the_same_weights(name, tmp_path):
    subprocess.run([sys.executable, "-m", "minimarl", "export", name, "-o", "mine.py"], check=True)
    (tmp_path / "minimarl.py").write_text("raise ImportError('minimarl is not installed here')")
    game = "CartPole-v1" if name == "dqn" else "mpe/simple_spread-v4"
    command = [sys.executable, "mine.py", game, "--steps", "1.2e3", "--seed", "3"]
    done = subprocess.run(
        [*command, "--save", "weights.pt"], check=True, capture_output=True, text=True
    )
    assert done.stdout.count(": return ") == 10
    run = minimarl.train(name, game, steps=1200, seed=3, evaluations=1, score_episodes=1)
    torch.testing.assert_close(torch.load("weights.pt"), run.weights, rtol=0, atol=0)


@every_learner
def test_resuming_takes_up_weights_optimisers_and_schedules(name, interrupted):
    game = "CartPole-v1" if name == "dqn" else "predator-prey"
    sooner = {"round_length": 10, "epochs": 1, "minibatches": 1, "warmup": 300}
    sooner = {setting: sooner[setting] for setting in sooner if has(name, setting)}
    path = interrupted(name, game, at=1280, steps=2560, evaluations=4, eval_episodes=2, **sooner)
    saved, run = minimarl.load(path), minimarl.resume(path)
    torch.testing.assert_close(
        saved.learner.state_dict(), saved.checkpoint["learner"], rtol=0, atol=0
    )
    assert list(run.history["step"]) == [640, 1280, 1920, 2560]

    def first(kind, of):
        return next(part for part in of.learner.modules() if isinstance(part, kind))

    assert first(Clock, run).steps == 2560
    assert (
        first(Optimiser, run).counts[0]
        == first(Clock, run).updates
        > first(Clock, saved).updates
        > 0
    )
