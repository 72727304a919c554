"""Each method really learns. The lessons check the longer runs."""

import games
import pytest

import minimarl
from minimarl.training.lava_protocol import routes

pytestmark = pytest.mark.slow


def score(algorithm, game, **settings):
    return minimarl.train(algorithm, game, evaluations=1, **settings).score


def test_iql_takes_turns_on_switch2_with_a_full_view():
    assert score("iql", "switch2", env_options={"full_view": True}) >= 7.5


@pytest.mark.parametrize(("algorithm", "expected"), [("vdn", 7), ("qmix", 8)])
def test_two_step_under_uniform_exploration(algorithm, expected):
    assert score(algorithm, "two-step", epsilon_end=1, seed=1) == expected


@pytest.mark.parametrize("algorithm", ["vdn", "qmix"])
def test_spread_is_far_above_random_play_after_a_short_run(algorithm):
    assert score(algorithm, "spread", steps=128_000) > -50


@pytest.mark.parametrize("algorithm", ["iql", "vdn", "qmix", "mappo"])
def test_only_a_recurrent_agent_recalls_a_cue(algorithm):
    assert score(algorithm, games.Recall, steps=16_000, recurrent=True) == 2
    assert score(algorithm, games.Recall, steps=16_000) < 1


@pytest.mark.parametrize("algorithm", ["iql", "vdn", "qmix"])
def test_the_reference_recipe_learns(algorithm):
    assert score(algorithm, games.Echo, preset="reference", steps=8000, gamma=0.5) == 8


def test_general_defaults_balance_cartpole():
    assert score("iql", "CartPole-v1") >= 200  # random play scores 22


def test_a_gamble_is_valued_by_its_mean():
    """A Huber loss that clipped ordinary rewards would prefer the sure 0.3 to the mean of 0.4."""
    assert minimarl.train("vdn", games.Gamble, steps=30_000).evaluate(2000).mean > 0.35


def test_a_resumed_run_ends_as_well_as_an_unbroken_one(interrupted):
    path = interrupted("vdn", "spread", at=64_000, steps=128_000)
    halfway = minimarl.load(path).evaluate(1000).mean
    resumed = minimarl.resume(path).score
    assert resumed > halfway + 2
    assert resumed > score("vdn", "spread", steps=128_000) - 7  # the curve is steep here


@pytest.mark.parametrize("algorithm", ["maddpg", "masac", "maddpg-om"])
def test_a_language_emerges_on_speaker_listener(algorithm):
    assert score(algorithm, "speaker-listener", seed=1) > -27  # -30.6 without messages


@pytest.mark.parametrize(("algorithm", "continuous"), [("ddpg", False), ("sac", True)])
def test_independent_actor_critics_rise_well_above_random_play(algorithm, continuous):
    options = {"continuous_actions": continuous}
    assert score(algorithm, "spread", steps=200_000, env_options=options) > -62


@pytest.mark.parametrize("algorithm", ["aordpg", "aorpo"])
def test_imagined_steps_alone_are_enough_to_learn_from(algorithm):
    assert score(algorithm, games.Echo, steps=4000, real_start=0, real_end=0) == 8


def test_dqn_learns_shortest_routes_and_exact_values_on_a_few_layouts():
    run = minimarl.train("dqn", "lava", env_options={"layouts": 4}, steps=100_000, evaluations=1)
    found = routes(run)
    assert found.shortest > 0.85
    assert found.value_error < found.constant_error / 2


def test_a_stack_of_frames_lets_rainbow_recall_a_cue():
    assert score("rainbow", games.Recall, steps=8000, frames=4) == 2


def test_mappo_is_far_above_random_play_after_a_short_run():
    assert score("mappo", "spread", steps=200_000) > -62
