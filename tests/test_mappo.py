"""The mathematics of PPO."""

import itertools
from functools import partial

import games
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from minimarl.algorithms.mappo import MAPPO, Config, Pieces
from minimarl.envs.choice import GameChoice
from minimarl.parts.rollout import joined, pieces
from minimarl.training.loop import learn, play, seeded


@pytest.fixture(autouse=True)
def same_chance_each_time():
    with seeded(0):
        yield


def played(game, **settings):
    """A learner after two rounds, and a third round that it has not learned from."""
    copies = GameChoice(game).batch(8, 0)
    learner = MAPPO(copies.spec, Config(num_envs=8, **settings))
    list(itertools.islice(learn(copies, learner), 32))
    steps = list(itertools.islice(play(copies, partial(learner.act, explore=True)), 30))
    return learner, joined(steps, 2 * learner.memory_size, "cpu"), steps


def as_pieces(steps, index):
    return Pieces._make(field[index] for field in steps)


@pytest.mark.parametrize("game", ["spread", games.come_and_go, games.Pension])
def test_gae_against_its_definition(game):
    learner, rollout, steps = played(game, value_norm=False, gamma=0.9, lam=0.7)

    def value(obs, mask):
        blank = torch.zeros(*obs.shape[:2], 0)
        return (
            learner.critic(torch.tensor(obs)[None], torch.tensor(mask)[None], blank)[0][0]
            .detach()
            .numpy()
        )

    later, expected = 0, []
    for step in reversed(steps):
        next_value = value(step.next_obs, step.next_mask) * ~step.terminated
        delta = step.reward + 0.9 * next_value - value(step.obs, step.mask)
        later = (delta + 0.9 * 0.7 * later * ~step.ended[:, None]) * step.alive
        expected.insert(0, later)
    rated = learner.rate(rollout)
    got = (rated.target - rated.old_value) * rated.valid
    np.testing.assert_allclose(got, np.concatenate(expected), atol=1e-4)
    assert rated.advantage[rated.valid].std(correction=0) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    ("ratio", "advantage", "gain", "moves"),
    [(1.1, 1, 1.1, True), (1.5, 1, 1.2, False), (1.5, -1, -1.5, True), (0.5, -1, -0.8, False)],
)
def test_clipping_stops_only_a_move_that_gains(ratio, advantage, gain, moves):
    learner, rollout, _ = played("spread", entropy=0)
    batch = as_pieces(learner.rate(rollout), None)
    batch = batch._replace(
        old_log_p=batch.old_log_p - np.log(ratio), advantage=0 * batch.advantage + advantage
    )
    loss = learner.losses(batch)[0]
    assert -loss.item() == pytest.approx(gain, abs=1e-4)
    assert any(map(torch.any, torch.autograd.grad(loss, [*learner.actor.parameters()]))) == moves


def test_a_clipped_value_earns_nothing_by_moving_further():
    learner, rollout, _ = played("spread", value_clip=0.2, value_norm=False)
    batch = as_pieces(learner.rate(rollout), None)
    moved = batch._replace(target=batch.old_value, old_value=batch.old_value - 1)
    assert learner.losses(moved)[1].item() == pytest.approx(0.8**2 / 2, abs=1e-4)


def test_value_normalisation_gives_the_critic_targets_of_unit_size():
    class Rich(games.Echo):
        def outcome(self, actions):
            return {agent: 1000 * r for agent, r in super().outcome(actions)[0].items()}, False

    learner, rollout, _ = played(Rich)
    batch = as_pieces(learner.rate(rollout), None)
    assert 0.5 < batch.target.std() < 2
    assert learner.losses(batch._replace(target=batch.old_value))[1] < 1e-9  # the clip's centre


@pytest.mark.parametrize("game", ["predator-prey", games.Aim, games.come_and_go])
def test_replayed_pieces_give_the_chances_and_values_of_play(game):
    learner, rollout, _ = played(game, recurrent=True, value_norm=False, entropy=0)
    index, real = pieces(rollout.follows, 8)
    batch = as_pieces(learner.rate(rollout), index)
    batch = batch._replace(valid=batch.valid & real[..., None], target=batch.old_value)
    policy_loss, loss, _ = learner.losses(batch._replace(advantage=0 * batch.advantage + 1))
    assert (policy_loss.item(), loss.item()) == pytest.approx((-1, 0), abs=1e-6)


@given(st.integers(1, 12), st.integers(1, 3), st.integers(1, 15))
def test_pieces_hold_each_step_once_and_never_span_episodes(length, copies, window):
    follows = torch.tensor(np.random.default_rng(window).random((length, copies, 1)) < 0.7)
    index, real = pieces(follows, window)
    assert sorted(index[real].tolist()) == list(range(length * copies))
    assert follows.flatten()[index[1:][real[1:]]].all()
    assert (index.diff(dim=0)[real[1:]] == copies).all()


@pytest.mark.parametrize("centralised", [False, True])
def test_only_a_centralised_critic_sees_the_others_and_no_policy_does(centralised):
    learner, rollout, _ = played("spread", centralised=centralised)
    views, blank = (rollout.obs, rollout.obs * torch.tensor([[1], [-2], [-2]])), rollout.memory[0]
    values = [learner.critic(obs, rollout.mask, blank)[0][..., 0] for obs in views]
    logits = [learner.actor(obs, rollout.mask, blank)[0].logits[:, :, 0] for obs in views]
    assert torch.equal(*values) != centralised
    assert torch.equal(*logits)
