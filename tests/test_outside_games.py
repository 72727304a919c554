"""The adapter: every way of naming a game, and every kind of space and misbehaviour."""

import itertools
import shutil

import games
import numpy as np
import pettingzoo
import pytest
import torch
from games import THREE, Echo, one_hot
from gymnasium import spaces
from pettingzoo.utils import parallel_to_aec

import minimarl
from minimarl.envs.choice import GameChoice
from minimarl.parts.actions import random_action
from minimarl.training.loop import play

UNIT = spaces.Box(0, 1, (3,))
SPACES = {
    "discrete from 5": {"seen": spaces.Discrete(3, start=5), "show": lambda cue: cue + 5},
    "multidiscrete": {"seen": spaces.MultiDiscrete([2, 3]), "show": lambda cue: np.array([1, cue])},
    "dict": {
        "seen": spaces.Dict(z=UNIT, a=spaces.Dict(b=THREE)),
        "show": lambda cue: {"z": one_hot(cue), "a": {"b": 0}},
    },
    "tuple": {"seen": spaces.Tuple([UNIT, THREE]), "show": lambda cue: (one_hot(0), cue)},
    "float64 scalar": {"seen": spaces.Box(0, 2, (), np.float64), "show": float},
    "hundreds": {"seen": spaces.Box(-np.inf, np.inf, (2,)), "show": lambda cue: [900.0 + cue, 300]},
    "widest bounds": {"seen": spaces.Box(-1.7e308, 1.7e308, (3,), np.float64), "show": one_hot},
    "a number named mission": {
        "seen": spaces.Dict(mission=THREE),
        "show": lambda cue: {"mission": cue},
    },
    "thousandths": {"seen": spaces.Box(0, 1, (1,)), "show": lambda cue: [cue / 1000]},
    "grey image": {
        "seen": spaces.Box(0, 255, (12, 12), np.uint8),
        "show": lambda cue: games.picture(cue, (12, 12)),
    },
    "image in a dict": {
        "seen": spaces.Dict(image=spaces.Box(0, 255, (12, 5, 1), np.uint8), other=THREE),
        "show": lambda cue: {"image": games.picture(cue, (12, 5, 1)), "other": 0},
    },
    "actions from -1": {"done": spaces.Discrete(3, start=-1), "answer": lambda cue: cue - 1},
    "heads from their own starts": {
        "done": spaces.MultiDiscrete([3, 2], start=[-1, 7]),
        "answer": lambda cue: [cue - 1, 7 + cue % 2],
    },
}


def train(game, name="vdn", steps=6000, **settings):
    return minimarl.train(name, game, steps=steps, quiet=True, **{"evaluations": 1} | settings)


def random_steps(game, count):
    batch = GameChoice(game).batch(2, 0, with_state=True)
    steps = play(
        batch, lambda obs, mask, memory: (random_action(mask, batch.spec.continuous), None)
    )
    return list(itertools.islice(steps, count))


def assert_same_weights(first, second):
    torch.testing.assert_close(
        first.learner.state_dict(), second.learner.state_dict(), rtol=0, atol=0
    )


@pytest.mark.parametrize("kind", SPACES)
def test_learns_in_any_space(kind):
    assert train(lambda: Echo(**SPACES[kind])).score == 8


def test_images_become_channels_first_bytes():
    (step,) = random_steps(
        lambda: Echo(
            spaces.Box(0, 255, (12, 10, 3), np.uint8), lambda cue: games.picture(0, (12, 10, 3))
        ),
        1,
    )
    assert (step.obs.shape, step.obs.dtype) == ((2, 2, 3, 12, 10), np.uint8)
    assert (step.obs[..., :4, :] == 200).all()
    assert not step.obs[..., 4:, :].any()


def test_box_actions_span_the_games_own_bounds():
    game, sent = GameChoice(games.Aim).batch(1, 0), []
    game.reset(np.ones(1, bool))
    game.envs[0].unwrapped.outcome = lambda actions: (sent.append(actions) or {}, False)
    game.step(np.float32([[[-1, 1], [0, -0.5]]]))
    np.testing.assert_array_equal([sent[0]["a"], sent[0]["b"]], [[-3, 20], [-2, 12.5]])
    assert 2 < train(games.Aim, "random", 200).score < 5


def test_odd_names_shuffled_dictionaries_and_reused_arrays_change_nothing():
    assert_same_weights(train(games.Untidy, steps=2000), train(games.vector_echo, steps=2000))


def test_an_aec_game_is_converted():
    aec = train(lambda: parallel_to_aec(games.vector_echo()), steps=2000)
    assert_same_weights(aec, train(games.vector_echo, steps=2000))
    spread = minimarl.make_env("mpe2.simple_spread.simple_spread:env", N=2)
    assert isinstance(spread, pettingzoo.ParallelEnv)
    assert list(spread.reset(seed=0)[0]) == ["agent_0", "agent_1"]


def test_a_turn_based_game_is_refused():
    with pytest.raises(minimarl.UsageError, match="turn-based"):
        train("classic/tictactoe-v3")


def test_possible_agents_may_be_missing():
    def make():
        game = Echo()
        del game.possible_agents
        return game

    assert train(make).score == 8


def test_state_is_the_games_own_or_else_the_joined_observations():
    class WithState(Echo):
        def state(self):
            return np.array([[self.time, 7]])

    class Broken(Echo):
        def state(self):
            raise RuntimeError

    assert [step.next_state[0].tolist() for step in random_steps(WithState, 5)] == [
        [time, 7] for time in (1, 2, 3, 4, 1)
    ]
    assert train(WithState, "qmix", steps=64).learner.mixer.standardise.mean[0, 1] == pytest.approx(
        7
    )
    for game in (Echo, Broken):
        for step in random_steps(game, 5):
            np.testing.assert_array_equal(step.next_state, step.next_obs.reshape(2, 6))


def test_who_is_alive_and_who_has_terminated():
    steps = random_steps(games.come_and_go, 5)
    assert [step.alive[0].tolist() for step in steps] == [
        [1, 1, 0],
        [0, 1, 0],
        [0, 1, 1],
        [0, 0, 1],
        [1, 1, 0],
    ]
    assert [step.terminated[0].tolist() for step in steps[:4]] == [
        [1, 0, 0],
        [0, 0, 0],
        [0, 1, 0],
        [0, 0, 1],
    ]


def test_a_state_that_fails_once_the_episode_is_over():
    class Fading(Echo):
        def state(self):
            return np.concatenate([[self.time] for _ in self.agents])

    assert [step.next_state[0, 0] for step in random_steps(Fading, 5)] == [1, 2, 3, 3, 1]


@pytest.mark.parametrize(
    ("seen", "value"),
    [
        (THREE, -1),
        (spaces.MultiDiscrete([3, 3]), np.array([3, 1])),
        (spaces.Tuple([UNIT, THREE]), (np.zeros(2), 0)),
    ],
)
def test_an_observation_outside_any_kind_of_space_stops_the_run(seen, value):
    with pytest.raises(minimarl.TrainingError, match=r"step 0.*bad observation or mask for"):
        train(lambda: Echo(seen, lambda cue: value))


def test_an_endless_game_is_evaluated_up_to_a_stated_cap(capsys):
    run = minimarl.train(
        "iql", lambda: games.Pension(limit=None), steps=200, evaluations=1, episode_cap=50
    )
    assert run.score == -2 + 49
    assert run.results["capped"] == run.results["episodes"]
    assert "stopped unfinished at episode_cap=50" in capsys.readouterr().out
    assert train(lambda: games.Pension(limit=50), steps=200, episode_cap=50).results["capped"] == 0


@pytest.mark.parametrize("fault", ["nan", "shape", "reward", "raise"])
def test_a_faulty_game_stops_the_run_and_leaves_its_last_checkpoint(fault, tmp_path):
    with pytest.raises(minimarl.TrainingError, match=r"step 3\b.*'b'"):
        train(
            games.Faulty,
            steps=4000,
            num_envs=16,
            env_options={"fault": fault, "after": 130},
            evaluations=20,
        )
    run = minimarl.load(next((tmp_path / "runs").iterdir()))
    assert (run.step, run.finished) == (2000, False)
    assert all(weight.isfinite().all() for weight in run.learner.parameters())


def test_cancelling_rewards_can_be_declared_cooperative():
    assert train(games.Duel, steps=1000, scoring="team").score == 0


def test_a_gymnasium_game_with_global_chance_learns_and_repeats():
    run = train(games.GlobalDice)
    assert run.results["per_agent"] == {"agent_0": 1}
    assert_same_weights(run, train(games.GlobalDice, evaluations=7))


def test_every_way_of_naming_a_game_gives_the_same_run(tmp_path):
    (folder := tmp_path / "mes jeux é").mkdir()
    shutil.copy(games.__file__, folder / "mine.py")
    first, *others = (
        train(name, steps=1500) for name in (Echo, "games:Echo", f"{folder}/mine.py:Echo")
    )
    for other in others:
        assert_same_weights(first, other)


@pytest.mark.parametrize(
    "name", ["cartpole-V1", "mpe/simple_speaker_listener-v4", "games:come_and_go", "switch4"]
)
def test_the_documented_loop_plays_any_game(name):
    run, env = train(name, steps=1500, recurrent=True, score_episodes=2), minimarl.make_env(name)
    (observations, infos), policy, steps = env.reset(seed=0), run.policy, 0
    policy.reset()
    while env.agents:
        observations, _, terminated, truncated, infos = env.step(policy(observations, infos))
        steps += 1
    assert steps >= 4
    assert all(terminated[agent] or truncated[agent] for agent in observations)


@pytest.mark.parametrize(
    ("game", "message"),
    [
        ("CartPol-v1", "Did you mean 'CartPole-v1'"),
        ("mpe/simple_sprad-v4", "Did you mean 'mpe/simple_spread-v4'"),
        ("games:Ecko", "Did you mean 'Echo'"),
        ("nowhere.py:make", "Cannot load nowhere.py"),
        ("mine.py", "mine.py:NAME"),
        (Echo(), "lambda"),
        (lambda: 3, "no Gymnasium game, nor a PettingZoo one"),
        (lambda one=Echo(): one, "same object"),  # noqa: B008
        (lambda one=games.GlobalDice(): one, "same object"),  # noqa: B008
        (lambda: Echo(done=spaces.Box(-np.inf, np.inf)), "bounded Box"),
        (lambda: Echo(seen=spaces.Sequence(THREE)), "Sequence"),
    ],
)
def test_games_that_cannot_work_are_refused_before_any_work(game, message, tmp_path):
    with pytest.raises(minimarl.UsageError, match=message):
        train(game)
    assert not (tmp_path / "runs").exists()
