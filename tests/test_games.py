"""The built-in games follow their originals' rules."""

import itertools

import mpe2  # noqa: F401 (registers its games)
import numpy as np
import pettingzoo
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

import minimarl
from minimarl.envs.catalogue import GAMES
from minimarl.envs.choice import GameChoice
from minimarl.parts.actions import random_action
from minimarl.training.loop import episode_returns, play, seeded

# Plans and returns as replayed in ma-gym 0.0.14: an action string for each agent, padded with 4.
PLANS = [
    (
        "checkers",
        86.26,
        37,
        "0133444441111324400421113244004211200 4442113324440111133344411111333444444",
    ),
    ("checkers", 83.54, 23, "01013212010142201013221 13211041321130113221344"),
    ("switch2", 8.3, 12, "0333332 444440111121"),
    ("switch4", 16.1, 15, "0333332 444444440111121 42333330 4444442111110"),
]


def follow(env, plan):
    """Yield what each step returns."""
    env.reset(seed=0)
    for joint in itertools.zip_longest(*plan.split(), fillvalue="4"):
        yield env.step(dict(zip(env.possible_agents, map(int, joint), strict=True)))


def act_at_random(obs, mask, memory):
    return random_action(mask, False), None


@pytest.mark.parametrize(("name", "expected", "length", "plan"), PLANS)
def test_plans_earn_their_known_returns(name, expected, length, plan):
    env = minimarl.make_env(name)
    steps = list(follow(env, plan))
    assert sum(sum(step[1].values()) for step in steps) == pytest.approx(expected)
    assert len(steps) == length
    assert not env.agents
    assert all(steps[-1][2].values())
    assert not any(steps[-1][3].values())


def test_first_observations_of_checkers():
    first, second = minimarl.make_env("checkers").reset()[0].values()
    np.testing.assert_allclose([first[:2], second[:2]], [[0, 0.86], [0.67, 0.86]], atol=1e-6)
    assert list(np.flatnonzero(first[2:]) + 2) == [17, 24, 33]
    assert list(np.flatnonzero(second[2:]) + 2) == [3, 17, 25]


@pytest.mark.parametrize(
    ("plan", "columns"),
    [
        ("0334 0111", [3, 4]),
        ("03343 01141", [3, 4]),
        ("0333 0114", [3, 4]),
        ("03431 01441", [2, 3]),
    ],
)
def test_switch_agents_move_in_index_order_and_never_swap(plan, columns):
    """They meet in the corridor; 0 wins a contested cell, and 1 may enter the one it has left."""
    *_, (seen, *_) = follow(minimarl.make_env("switch2"), plan)
    assert [round(obs[1] * 6) for obs in seen.values()] == columns


@pytest.mark.parametrize(
    ("name", "size", "agents", "limit"), [("checkers", 47, 2, 100), ("switch4", 2, 4, 50)]
)
def test_clock_and_full_view(name, size, agents, limit):
    plain, both = (
        list(follow(minimarl.make_env(name, clock=on, full_view=on), "01 " * agents))[-1][0]
        for on in (False, True)
    )
    joined = np.concatenate([[*obs, 2 / limit] for obs in plain.values()])
    assert len(joined) == agents * (size + 1)
    for obs in both.values():
        np.testing.assert_allclose(obs, joined, atol=1e-6)


def test_a_time_limit_truncates_only_those_still_playing():
    env = minimarl.make_env("switch2")
    steps = list(follow(env, "0333332 " + "4" * 50))
    assert steps[6][2] == {"agent_0": True, "agent_1": False}
    assert list(steps[-1][1]) == ["agent_1"]
    assert (steps[-1][2], steps[-1][3]) == ({"agent_1": False}, {"agent_1": True})
    assert not env.agents


@pytest.mark.parametrize("name", GAMES)
def test_random_play_scores_the_listed_floor(name):
    with seeded(0):
        game = GameChoice(name).batch(8000, 0)
        returns, _ = episode_returns(game, act_at_random, 8000, 1000)
    scores = returns.mean(-1) if game.spec.opposed else returns.sum(-1)
    assert scores.mean() == pytest.approx(
        GAMES[name].random, abs=0.05 + 4 * scores.std() / 8000**0.5
    )


def test_predators_capture_39_percent_of_the_time_at_random():
    with seeded(0):
        steps = list(
            itertools.islice(play(GameChoice("predator-prey").batch(4000, 0), act_at_random), 100)
        )
    assert np.any([step.terminated[:, 0] for step in steps], 0).mean() == pytest.approx(
        0.39, abs=0.03
    )
    window = steps[0].obs[..., 2:27].reshape(-1, 5, 5)
    assert not window[:, [1, 2, 2, 2, 3], [2, 1, 2, 3, 2]].any()  # the prey starts out of reach
    assert steps[0].obs[..., :2].max() == 0.75
    assert not any(step.next_obs[step.terminated][:, 2:27].any() for step in steps)


@pytest.mark.parametrize(
    ("name", "plan", "rewards"),
    [
        ("two-step", "01 10", [3.5, 3.5]),
        ("two-step", "11 01", [4, 4]),
        ("two-step", "10 01", [0.5, 0.5]),
        ("climbing", "0 0", [5.5, 5.5]),
        ("climbing", "2 1", [3, 3]),
        ("penalty", "2 2", [-50, -50]),
        ("prisoners-dilemma", "1 0", [5, 0]),
        ("matching-pennies", "1 0", [-1, 1]),
    ],
)
def test_matrix_payoffs(name, plan, rewards):
    env = minimarl.make_env(name)
    assert list(list(follow(env, plan))[-1][1].values()) == rewards
    assert not env.agents


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("spread", {}),
        ("spread", {"N": 1}),
        ("spread", {"N": 6, "local_ratio": 0.2, "max_cycles": 40}),
        ("spread", {"continuous_actions": True}),
        ("speaker-listener", {}),
    ],
)
def test_particle_games_match_mpe2_step_by_step(name, options):
    ours, theirs = (
        minimarl.make_env(name, **options),
        pettingzoo.make("parallel", f"mpe/simple_{name.replace('-', '_')}-v4", **options),
    )
    bumped = False
    for index, agent in enumerate(theirs.possible_agents):
        assert ours.action_space(agent) == theirs.action_space(agent)
        theirs.action_space(agent).seed(index)
    for seed in range(12):
        results = ours.reset(seed=seed)[:1], theirs.reset(seed=seed)[:1]
        while True:
            for own, other in zip(*results, strict=True):
                assert list(own) == list(other)
                np.testing.assert_allclose(
                    np.hstack([*own.values()]), np.hstack([*other.values()]), atol=1e-4
                )
            if not theirs.agents:
                break
            np.testing.assert_allclose(ours.state(), theirs.state(), atol=1e-4)
            actions = {agent: theirs.action_space(agent).sample() for agent in theirs.agents}
            results = ours.step(actions)[:4], theirs.step(actions)[:4]
            bumped |= len(set(results[1][1].values())) > 1
        assert not ours.agents
    assert bumped or options.get("N") == 1 or name != "spread"


def test_schedule_replays_an_episode_of_the_original():
    """Recorded from the simulator that comes with the AORPO authors' code."""
    env = minimarl.make_env("schedule")
    env.reset()
    env.game.position[0] = (
        -0.85792788 - 0.82574140j,
        -0.95956321 + 0.66523969j,
        0.55631350 + 0.74002430j,
    )
    env.game.landmarks[0] = (
        0.95723668 + 0.59831713j,
        -0.07704128 + 0.56105835j,
        -0.76345115 + 0.27984204j,
    )
    env.game.goals[0] = 1, 0, 2
    heads = [
        "4033144223344014321324232",
        "1021210001112100112020021",
        "1011200001122212010000202",
        "1032034201441422131113230",
        "1444130203434231313431404",
    ]
    total = 0
    for *first, second, third in np.array([list(head) for head in heads], int).T:
        seen, paid, *_ = env.step({"agent_0": np.array(first), "agent_1": second, "agent_2": third})
        total += sum(paid.values())
    assert total == pytest.approx(-661.900, abs=1e-3)
    scheduler = "-0.8962 0.2797 1.112 1.4707 .65 .15 .15 .15 .15 .65 .6034 1.5916 2.2576 1.6241"
    follower = (
        ".2924 -.5813 -.1113 -.1161 -1.1456 -.1534 -1.832 -.4346 -2.2576 -1.6241 -1.6543 -.0325"
    )
    np.testing.assert_allclose(
        seen["agent_0"], [*map(float, scheduler.split()), 0, 1, 0, 0, 0, 1], atol=1e-4
    )
    np.testing.assert_allclose(seen["agent_2"], [*map(float, follower.split()), 0, 0, 1], atol=1e-4)


@pytest.mark.parametrize("name", GAMES)
def test_pettingzoo_view(name):
    parallel_api_test(minimarl.make_env(name), num_cycles=120)
    parallel_seed_test(lambda: minimarl.make_env(name))
    env = minimarl.make_env(name, render_mode="rgb_array")
    seen, _ = env.reset(seed=np.int64(3))
    assert all(env.observation_space(agent).contains(obs) for agent, obs in seen.items())
    assert env.state_space.contains(env.state())
    before = env.render()
    for action in (0, 1, 1):
        if env.agents:
            env.step({a: np.full(env.action_space(a).shape, action) for a in env.agents})
    assert (before.dtype, before.ndim, before.shape[-1]) == (np.uint8, 3, 3)
    assert env.render().shape == before.shape
    assert (env.render() != before).any()


@pytest.mark.parametrize("name", GAMES)
def test_arrays_that_a_game_has_returned_never_change(name):
    with seeded(0):
        steps = itertools.islice(play(GameChoice(name).batch(8, 0), act_at_random), 110)
        pairs = [(step, [np.copy(field) for field in step]) for step in steps]
    for step, copies in pairs:
        assert all(map(np.array_equal, step, copies, strict=True))


def test_stepping_by_hand_explains_mistakes():
    env = minimarl.make_env("checkers")
    with pytest.raises(minimarl.UsageError, match="reset"):
        env.step({})
    env.reset()
    for action in ({"agent_0": 1}, {"agent_0": 1, "agent_1": 5}, {"agent_0": 1, "agent_1": -1}):
        with pytest.raises(minimarl.UsageError, match="agent_1 needs an action"):
            env.step(action)
