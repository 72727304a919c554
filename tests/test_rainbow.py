"""Rainbow's mathematics, and the agent indications."""

import itertools
import typing

import games
import numpy as np
import pytest
import torch
from torch import nn

import minimarl
from minimarl.algorithms.rainbow import Config, Rainbow
from minimarl.envs.choice import GameChoice
from minimarl.interface import GameSpec
from minimarl.parts.indication import Indication, indicate
from minimarl.parts.noisy import NoisyLinear
from minimarl.training.algorithm import AlgorithmChoice
from minimarl.training.loop import learn, seeded
from minimarl.training.plan import Plan


@pytest.fixture(autouse=True)
def same_chance_each_time():
    with seeded(0):
        yield


def trained(game="catch", rounds=20, **settings):
    short = {"steps": 640, "warmup": 64, "steps_per_update": 32, "batch_size": 16}
    config = Plan(AlgorithmChoice("rainbow"), GameChoice(game), short | settings).config
    copies = GameChoice(game).batch(32, 0)
    learner = Rainbow(copies.spec, config)
    return learner, *zip(*itertools.islice(learn(copies, learner), rounds), strict=True)


def marked(kind, players):
    """Each player's version of one picture of 2 × 2, [player, channel, pixel]."""
    x = torch.tensor([[[[0.0, 10], [200, 255]]]]).repeat(players, 1, 1, 1)
    return indicate(x, torch.arange(players), players, kind).flatten(2).tolist()


X, INVERTED, WHITE, BLACK = [0, 10, 200, 255], [255, 245, 55, 0], [255] * 4, [0] * 4


@pytest.mark.parametrize(
    ("kind", "first", "second"),
    [
        ("identity", [X], [X]),
        ("binary", [X, WHITE], [X, BLACK]),
        ("geometric", [X, [255, 0, 0, 255]], [X, [0, 255, 255, 0]]),
        ("inversion", [X, INVERTED], [X, X]),
        ("replacement", [INVERTED], [X]),
        ("one-hot", [X, WHITE, BLACK], [X, BLACK, WHITE]),
        ("replacement-one-hot", [X, WHITE, BLACK], [INVERTED, BLACK, WHITE]),
    ],
)
def test_indications_for_two_players(kind, first, second):
    assert marked(kind, 2) == [first, second]


@pytest.mark.parametrize("kind", typing.get_args(Indication))
@pytest.mark.parametrize("players", [1, 3, 4, 5])
def test_every_indication_tells_any_number_of_players_apart(kind, players):
    assert len(set(map(str, marked(kind, players)))) == (1 if kind == "identity" else players)


def test_four_players_colours_are_offset():
    assert [each[0][0] for each in marked("replacement", 4)] == [0, 63, 127, 191]
    bright = torch.tensor([[127.5, 127.5 + 256]])  # a standardised sprite can lie off the scale
    assert indicate(bright, torch.tensor([1]), 4, "replacement").diff() != 0


def test_without_an_indication_nothing_tells_the_players_apart():
    for kind, same in [("identity", True), ("binary", False)]:
        learner, steps, _ = trained(indication=kind)
        p, _ = learner.chances(steps[0].obs, None)
        assert torch.allclose(p[:, 0], p[:, 1], atol=1e-6) == same


def test_the_noise_has_the_papers_size_and_is_off_when_scoring():
    layer, x = NoisyLinear(16, 4, sigma=0.5, bound=0), torch.ones(16)
    draws = torch.stack([layer(x, noisy=True) for _ in range(3000)])
    f_squared = np.sqrt(2 / np.pi)  # the mean of |e|
    expected = (0.5 / 4) ** 2 * f_squared * (16 * f_squared + 1)
    assert draws.var().item() == pytest.approx(expected, rel=0.1)

    learner, steps, _ = trained(sigma=2, epsilon_start=0, epsilon_end=0)
    for explore in (False, True):
        first, second = (learner.act(steps[0].obs, steps[0].mask, None, explore)[0] for _ in "12")
        assert (first != second).any() == explore


def test_a_stack_in_play_equals_the_one_that_replay_joins():
    learner, steps, _ = trained(frames=3, rounds=10)
    played = {
        np.append(
            np.zeros((2, 99), np.uint8) if s.memory is None else s.memory[c, 0], s.obs[c, 0]
        ).tobytes()
        for s in steps
        for c in range(32)
    }
    batch = learner.replay.take(np.flatnonzero(learner.replay.tree.leaves))
    assert {stack.numpy().tobytes() for stack in batch.obs} == played
    assert not steps[4].memory.any()  # a new episode


def test_a_point_won_by_one_player_never_enters_the_others_return():
    class Robbery(games.Echo):
        def outcome(self, actions):
            return {"a": float(self.time == 2), "b": -float(self.time == 2)}, False

    learner, _, _ = trained(Robbery, gamma=0.5, n_steps=3)
    batch = learner.replay.take(np.flatnonzero(learner.replay.tree.leaves))
    assert batch.reward[batch.player == 0].unique().tolist() == [0, 0.5, 1]
    assert batch.reward[batch.player == 1].unique().tolist() == [-1, -0.5, 0]


def test_schedules_reach_their_end_values():
    reports = trained(lr=0.01, epsilon_start=0.02, epsilon_end=0, epsilon_share=1)[2]
    assert reports[0]["epsilon"] == 1  # random play until the warm-up ends
    assert (reports[9]["epsilon"], reports[9]["lr"]) == pytest.approx((0.01, 0.005))
    assert reports[4]["lr"] == pytest.approx(0.01 * (1 + 0.5**0.5) / 2)
    assert (reports[-1]["epsilon"], reports[-1]["lr"]) == (0, 0)


@pytest.mark.slow
def test_it_learns_the_distribution_of_a_gamble():
    run = minimarl.train("rainbow", games.Gamble, steps=12_000, epsilon_end=1, atoms=11, bound=1,
                         crowding=1, reward_unit=1, alpha=0, evaluations=1)  # fmt: skip
    p = run.learner.chances(games.one_hot(0)[None, None], None)[0][0, 0]
    assert p[0, [5, 10]].tolist() == pytest.approx([0.6, 0.4], abs=0.07)
    assert p[1, [6, 7]].tolist() == pytest.approx([0.5, 0.5], abs=0.07)  # 0.3 lies between atoms


def test_the_reference_preset_has_the_nature_network():
    game = GameSpec(("a", "b"), (1, 84, 84), (2, 84, 84), ((6,), (6,)))
    config = Plan(AlgorithmChoice("rainbow"), GameChoice("catch"), {"preset": "reference"}).config
    weights = sum(each.numel() for each in Rainbow(game, config).network.parameters())
    assert weights == 6_877_034 - 2 * 32 * 8 * 8  # the original has two planes that it never uses


def test_a_user_brings_an_encoder_by_overriding_one_method():
    class Mine(Rainbow):
        def encoder(self, shape):
            frozen = nn.Linear(np.prod(shape), 24).requires_grad_(False)
            return nn.Sequential(nn.Flatten(), frozen, nn.BatchNorm1d(24), nn.Dropout(0.1))

    run = minimarl.train(Mine, games.Echo, steps=4000, evaluations=1)
    assert run.weights["network.encoder.1.weight"].shape == (24, 3 + 2)
    assert isinstance(run.config, Config)
    obs = np.float32([[[0, 1, 0]] * 2])
    assert torch.equal(*(run.learner.chances(obs, None)[0] for _ in "12"))
    assert run.score == 8


def test_with_no_epsilon_every_player_is_greedy_however_unequally_they_explore():
    learner, _, _ = trained(epsilon_start=0, epsilon_end=0, epsilon_spread=1)
    assert not learner.epsilons(copies=5, players=2).any()
