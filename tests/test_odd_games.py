"""Games that declare one thing and do another, or report their steps in a way of their own."""

import itertools
from functools import partial
from pathlib import Path

import games
import gymnasium
import numpy as np
import odd_games as odd
import pytest
from games import THREE, Echo
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

import minimarl
from minimarl.envs.choice import GameChoice
from minimarl.envs.reading import Tamer, scales_of
from minimarl.envs.spaces import Actions
from minimarl.notebook import action_values
from minimarl.parts.actions import random_action
from minimarl.training.loop import play, seeded


def train(game, name="iql", steps=5000, **settings):
    return minimarl.train(name, game, steps=steps, quiet=True, **{"evaluations": 1} | settings)


def random_steps(game, count):
    batch = GameChoice(game).batch(1, 0)
    steps = play(batch, lambda obs, mask, memory: (random_action(mask, batch.spec.dials()), None))
    return list(itertools.islice(steps, count))


def score_by_hand(run, env):
    (observations, infos), policy, total = env.reset(seed=5), run.policy, 0
    while env.agents:
        observations, rewards, *_, infos = env.step(policy(observations, infos))
        total += sum(rewards.values())
    return total


LEARNED = {  # a game, a method, steps, and the least that it must score
    "whole numbers, by values": (odd.dice, "vdn", 8000, 8),
    "whole numbers, by a policy": (odd.dice, "mappo", 12_000, 8),
    "fractions declared as bytes": (odd.dim_picture, "iql", 4000, 8),
    "a rare huge marker, by values": (odd.Thermometer, "vdn", 6000, 7.6),
    "a rare huge marker, by a policy": (odd.Thermometer, "mappo", 8000, 7.6),
    "tiny values": (partial(odd.offset_echo, 1e-7), "vdn", 5000, 8),
    "a little on a large number": (partial(odd.offset_echo, 0.5, 1e8), "mappo", 8000, 8),
    "masks on some steps": (odd.Curfew, "iql", 6000, 10),
    "nested and mixed actions": (odd.Joystick, "mappo", 12_000, 8),
    "a policy that must be mixed": (odd.Doorway, "mappo", 6000, 8.5),
    "a late reward": (odd.Orchard, "vdn", 30_000, 12),
    "several agents in a Gymnasium game": (odd.Trio, "vdn", 6000, 6),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", LEARNED)
def test_it_is_learned_and_the_saved_policy_plays_it(kind):
    game, method, steps, least = LEARNED[kind]
    run = train(game, method, steps)
    assert run.score >= least - 1e-9
    assert minimarl.load(run.path, env=game).evaluate().mean >= least - 1e-9
    assert np.mean([score_by_hand(run, minimarl.make_env(game)) for _ in range(9)]) > 0.6 * least


def test_rewards_near_a_millionth_are_learned_and_printed():
    tiny = odd.altered(lambda _, seen, paid, *rest: (seen, {a: paid[a] / 1e6 for a in paid}, *rest))
    run = train(tiny, "mappo", 6000)
    assert "score 8e-06" in repr(run)
    assert "8e-06" in repr(run.evaluate()) and "8e-06" in repr(minimarl.scores(run))


def test_too_large_an_observation_is_named():
    with pytest.raises(minimarl.TrainingError, match=r"observation.*'a'.*holds 1e\+20"):
        train(partial(odd.offset_echo, 0, 1e20))


@given(st.integers(0, 999), st.sampled_from([1e-2, 1, 1e5]))
def test_ordinary_values_pass_unchanged_and_wild_ones_keep_their_order(seed, size):
    rng = np.random.default_rng(seed)
    sparse = rng.random(500) * (rng.random(500) < 0.05)
    samples = size * np.stack([rng.normal(size=500), sparse, sparse > 0, np.ones(500)], 1)
    tamed = Tamer(scales_of(samples), (4,))
    for row in samples[:50]:
        np.testing.assert_array_equal(tamed(row), row)
    drawn_in = [tamed(np.full(4, size * far))[0] for far in (-1e9, -1e4, 1e4, 1e9)]
    assert drawn_in == sorted(set(drawn_in))
    assert np.abs(drawn_in).max() < 1000 * size


def test_one_marker_may_stand_in_nearly_half_the_readings():
    samples = np.float64([[0], [1], [2], [-9999], [-9999]] * 20)
    assert -30 < Tamer(scales_of(samples), (1,))(samples[-1]) < -2


EVERY_KIND = [
    spaces.Discrete(3, start=-1),
    spaces.MultiDiscrete([[2, 3]], start=[[5, 0]]),
    spaces.MultiBinary([2, 1]),
    spaces.Box(-1, 1, (), np.int8),
    spaces.Box(0, 1, (2,), bool),
    spaces.OneOf([spaces.Discrete(2), spaces.MultiBinary(1)]),
    spaces.Dict(a=spaces.Tuple([THREE, spaces.Box(4, 5, (1,), np.uint8)]), b=spaces.Discrete(1)),
]


@pytest.mark.parametrize("space", EVERY_KIND, ids=str)
def test_the_heads_of_a_discrete_space_reach_each_of_its_actions(space):
    actions = Actions(space)
    played = [actions.action(np.array(each)) for each in np.ndindex(actions.heads)]
    assert all(each in space for each in played)
    space.seed(0)
    reached = {spaces.flatten(space, each).tobytes() for each in played}
    assert reached == {spaces.flatten(space, space.sample()).tobytes() for _ in range(200)}


def test_a_wide_range_of_whole_numbers_is_a_dial_that_reaches_both_ends():
    actions = Actions(spaces.Box(0, 9999, (3,), np.int64))
    assert actions.action(np.float32([-0.99995, 0, 0.99995])).tolist() == [0, 5000, 9999]


@pytest.mark.parametrize(
    "mask",
    [[0, 1, 1, 0, 1], ([0, 1], [1, 0, 1]), np.array([[0, 1, 0], [1, 0, 1]]), [0, 1, 0, 1, 0, 1]],
)
def test_a_mask_may_be_joined_in_rows_or_padded(mask):
    for space in (spaces.MultiDiscrete([2, 3]), spaces.Tuple([odd.TWO, THREE])):
        assert [row.tolist() for row in Actions(space).legal(mask)] == [[0, 1], [1, 0, 1]]


def test_a_mask_may_follow_a_nested_space_but_must_fit_it():
    space = spaces.Dict(a=spaces.MultiBinary(2), b=spaces.Box(0, 1), c=odd.TWO)
    legal = Actions(space).legal({"a": np.int8([1, 2]), "c": [1, 0]})
    assert [row.tolist() for row in legal] == [[0, 1], [1, 1], [1], [1, 0]]
    for wrong in ([1, 1], [1, 1, 0, 1]):
        with pytest.raises(ValueError, match="does not fit"):
            Actions(THREE).legal(wrong)


@pytest.mark.parametrize("name", ["vdn", "maddpg", "masac", "aorpo", "rainbow"])
def test_mixed_actions_are_refused_with_a_method_that_plays_them(name):
    with pytest.raises(minimarl.UsageError, match="se mappo"):
        train(odd.Joystick, name)


class MaskedByMethod(Echo):
    def action_masks(self):
        return {agent: np.arange(3) != self.cues[agent] for agent in self.agents}


class MaskedByAgent(Echo):
    def action_masks(self, agent):
        return np.arange(3) != self.cues[agent]


class MaskedDice(games.GlobalDice):
    def action_masks(self):
        return np.arange(3) != self.cue


class MaskedParts(games.GlobalDice):
    action_space = spaces.Dict(answer=THREE)

    def action_masks(self):
        return {"answer": np.arange(3) != self.cue}

    def step(self, action):
        return super().step(action["answer"])


def undeclared_masks():
    return Echo(show=lambda cue: {"observation": cue, "action_mask": np.arange(3) != cue})


@pytest.mark.parametrize(
    "game",
    [
        MaskedByMethod,
        MaskedByAgent,
        MaskedParts,
        undeclared_masks,
        lambda: gymnasium.Wrapper(MaskedDice()),
    ],
)
def test_masks_are_found_wherever_a_game_keeps_them(game):
    run = train(game, "random", 64)  # only the forbidden answer is ever paid
    assert run.score == score_by_hand(run, minimarl.make_env(game)) == 0


def test_a_policy_does_not_play_on_without_masks_that_it_cannot_see():
    with pytest.raises(minimarl.UsageError, match="make_env"):
        score_by_hand(train(MaskedByMethod, "random", 64), MaskedByMethod())


def only_all(game, seen, paid, over, cut, infos):
    ended, game.agents = not game.agents, list(seen)
    return seen, paid, dict.fromkeys(seen, False) | {"__all__": ended}, {}, infos


def none_when_done(game, seen, paid, over, cut, infos):
    return {a: None if over[a] else seen[a] for a in seen}, paid, over, cut, dict.fromkeys(seen)


def one_reward(game, seen, paid, over, cut, infos):
    return seen, sum(paid.values()), all(over.values()), False, infos


def reward_for_all(game, seen, paid, *rest):
    return seen, {"__all__": sum(paid.values())}, *rest


@pytest.mark.parametrize("change", [only_all, none_when_done, one_reward, reward_for_all])
def test_other_ways_to_report_a_step_mean_the_same(change):
    def course(game):
        with seeded(0):
            steps = random_steps(game, 12)
        return [(s.reward.sum(), s.terminated.tolist(), s.ended.tolist()) for s in steps]

    assert course(odd.altered(change)) == course(Echo)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "last_look"), [("iql", True), ("iql", False), ("vdn", False), ("rainbow", True)]
)
def test_an_agent_that_is_truncated_alone_bootstraps(name, last_look):
    run = train(partial(odd.Visitor, last_look), name, 12_000, gamma=0.9)
    if name == "rainbow":
        obs = np.float32([[[0, 1], [0, 1]]])
        values = (run.learner.chances(obs, None)[0] @ run.learner.atoms)[0] * run.learner.unit.size
    else:
        values = action_values(run, [{"guest": 1, "host": 1}])[0]
    np.testing.assert_allclose(np.asarray(values).max(-1), 10, atol=0.6)


def test_the_step_on_which_one_agent_is_truncated_keeps_it_for_every_learner():
    _, cut, after = random_steps(partial(odd.Visitor, last_look=False), 3)
    assert (cut.next_alive.tolist(), cut.terminated.any(), cut.ended) == ([[1, 1]], False, False)
    assert cut.next_obs.tolist() == [[[0, 1], [0, 1]]]
    assert after.alive.tolist() == [[0, 1]]


def test_an_episode_is_scored_to_its_declared_limit_or_as_far_as_training_went():
    brief = dict(name="random", eval_episodes=1, score_episodes=1, num_envs=1)
    assert train(partial(odd.Marathon, declared=True), steps=9, **brief).score == 100
    seen_to_end = train(odd.Marathon, steps=2100, **brief)
    assert seen_to_end.score == seen_to_end.evaluate(1).mean == 100
    cut = train(odd.Marathon, steps=9, **brief)
    legend = cut.plot().axes[0].get_legend_handles_labels()[1]
    assert all("cut short" in repr(shown) for shown in (cut, minimarl.scores(cut), legend))


def old_gym_space():
    space = type("Discrete", (), {"__module__": "gym.spaces.discrete"})()
    return Echo(done=space)


class NoSeed(Echo):
    def reset(self):
        return super().reset()[0]


class NoSpace(Echo):
    def action_space(self, agent):
        return self.action_spaces[agent]


class LosesOne(odd.SharedList):
    def step(self, actions):
        outcome = Echo.step(self, actions)
        self.possible_agents, self.stays = ["a"], {"a": range(4)}
        return outcome


def strangers(game, seen, paid, *rest):
    return seen, {agent.upper(): paid[agent] for agent in paid}, *rest


@pytest.mark.parametrize(
    ("game", "message"),
    [
        (odd.SharedList, r"reset\(\) left no agents.*possible_agents"),
        (LosesOne, r"reset\(\) left \['a'\].*possible_agents"),
        (old_gym_space, "old gym package.*gymnasium"),
        (NoSeed, r"old form.*reset\(self, seed=None"),
        (odd.altered(reset=lambda seen, infos: seen), r"old form.*\(observations, infos\)"),
        (odd.altered(lambda _, *columns: columns[:4]), "old form.*five values"),
        (NoSpace, "no action_space for 'a'"),
        (gymnasium.Env, "no observation_space"),
        (odd.altered(strangers), "got a reward, but possible_agents is"),
        (partial(games.Faulty, "raise"), r"KeyError.*lost b.*games\.py, line \d+"),
        (lambda: Echo(agents=None), r"TypeError.*games\.py, line \d+"),
    ],
)
def test_a_game_that_cannot_work_gets_one_line_that_says_why(game, message, tmp_path):
    with pytest.raises((minimarl.UsageError, minimarl.TrainingError), match=message) as failure:
        train(game)
    assert "\n" not in str(failure.value)
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize("init", [True, False])
def test_a_file_may_import_its_own_package(init, tmp_path):
    package = tmp_path / "elsewhere" / f"arcade_{init}"
    package.mkdir(parents=True)
    (package / "rules.py").write_text("from games import Echo")
    (package / "game.py").write_text(f"from {package.name}.rules import Echo")
    if init:
        (package / "__init__.py").touch()
        (package / "game.py").write_text("from .rules import Echo")
    assert minimarl.make_env(f"{package}/game.py:Echo").possible_agents == ["a", "b"]


def test_an_error_in_a_games_file_has_its_line():
    Path("mine.py").write_text("\n\nsize = 1 / 0")
    with pytest.raises(minimarl.UsageError, match=r"ZeroDivisionError.*mine\.py, line 3"):
        train("mine.py:Game")


@pytest.mark.parametrize(
    ("name", "agents"),
    [
        ("lbforaging:Foraging-8x8-2p-2f-v3", 2),
        ("rware:rware-tiny-2ag-v2", 2),
        ("BabyAI-GoToRedBall-v0", 1),
        pytest.param("ALE/Freeway-v5", 1, id="atari by its Gymnasium id"),
    ],
)
def test_other_packages_games_are_played_as_installed(name, agents):
    (step,) = random_steps(name, 1)
    assert step.reward.shape == (1, agents)
    assert minimarl.make_env(name).possible_agents == [f"agent_{i}" for i in range(agents)]


@pytest.mark.slow
def test_mappo_beats_random_play_on_level_based_foraging():
    game = "lbforaging:Foraging-5x5-2p-1f-v3"
    quick = dict(env_options={"max_episode_steps": 10}, score_episodes=200)
    assert train(game, "mappo", 30_000, **quick).score > 2 * train(game, "random", 1, **quick).score


def test_a_tuple_of_actions_with_one_reward_is_one_agent():
    class Pianist(odd.Trio):
        def step(self, actions):
            seen, paid, *_ = super().step(actions)
            return seen, paid.sum(), True, False, {}

    assert GameChoice(Pianist).batch(1, 0).spec.heads == ((3, 3, 4),)


def test_supersuits_random_wrappers_take_a_built_in_game_where_atari_has_brought_them():
    import supersuit

    env = supersuit.frame_skip_v0(minimarl.make_env("spread"), (1, 3))
    lengths = []
    for seed in (1, 1, 2, 3, 4):
        env.reset(seed=seed)
        lengths.append(0)
        while env.agents:
            env.step(dict.fromkeys(env.agents, 0))
            lengths[-1] += 1
    assert lengths[0] == lengths[1] and len(set(lengths)) > 1
