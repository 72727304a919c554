"""What must be true of the losses, whatever the weights."""

import itertools

import numpy as np
import pytest
import torch
from torch import nn

from minimarl.algorithms import iql, qmix, vdn
from minimarl.envs.choice import GameChoice
from minimarl.training.loop import learn, play, seeded

METHODS = {
    "iql": (iql.IQL, iql.Config),
    "vdn": (vdn.VDN, vdn.Config),
    "qmix": (qmix.QMIX, qmix.Config),
}


def trained(method, game="switch4", rounds=60, options=None, **settings):
    """A learner that has played a little, so that its buffer is filled and its target lags."""
    kind, config = METHODS[method]
    with seeded(0):
        copies = GameChoice(game, options).batch(16, 0)
        learner = kind(copies.spec, config(**{"warmup": 200, "steps_per_update": 64} | settings))
        list(itertools.islice(learn(copies, learner), rounds))
        return learner, learner.replay.sample(1024)


def with_weights_of(source, method, game):
    kind, config = METHODS[method]
    learner = kind(game.batch(1, 0).spec, config(lam=source.config.lam, gamma=source.config.gamma))
    for part in ("q", "target", "unit"):
        setattr(learner, part, getattr(source, part))
    return learner


def test_vdn_with_one_agent_is_iql():
    learner, batch = trained("vdn", "spread", options={"N": 1})
    twin = with_weights_of(learner, "iql", GameChoice("spread", {"N": 1}))
    torch.testing.assert_close(twin.loss(batch), learner.loss(batch))


@pytest.mark.parametrize("game", ["switch4", "predator-prey"])
def test_qmix_with_a_summing_mixer_is_vdn(game):
    class Sum(nn.Module):
        def forward(self, q, state):
            return q.sum(-1)

    learner, batch = trained("qmix", game, rounds=200)
    assert batch.terminated.any()
    learner.mixer = learner.target_mixer = Sum()
    twin = with_weights_of(learner, "vdn", GameChoice(game))
    torch.testing.assert_close(twin.loss(batch), learner.loss(batch))


@pytest.mark.parametrize(("hyper_width", "shortcut"), [(None, False), (32, False), (32, True)])
def test_the_mixers_gradient_is_never_negative(hyper_width, shortcut):
    learner, batch = trained("qmix", hyper_width=hyper_width, shortcut=shortcut)
    q = (
        3 * torch.randn(*batch.alive.shape, generator=torch.Generator().manual_seed(0))
    ).requires_grad_()
    (slope,) = torch.autograd.grad(learner.mixer(q, batch.state).sum(), q)
    assert slope.min() >= shortcut  # the sum alone has a slope of 1
    assert slope.std() > (0.001 if shortcut else 0.01)


@pytest.mark.parametrize("double", [True, False])
def test_vdns_loss_against_a_loop_over_steps(double):
    learner, batch = trained(
        "vdn", rounds=200, lam=0.0, gamma=0.9, double=double, reward_unit=1.0, huber=1.0, tau=0.01
    )
    with torch.no_grad():
        online, lagged = (
            net(batch.obs, batch.memory)[..., 0, :].numpy() for net in (learner.q, learner.target)
        )
    errors = []
    for t, b in batch.valid.nonzero().tolist():
        error = batch.reward[t, b].sum().item()
        for i in batch.alive[t, b].nonzero().flatten().tolist():
            error -= online[t, b, i, batch.action[t, b, i, 0]]
            if not batch.terminated[t, b, i]:
                error += (
                    0.9 * lagged[t + 1, b, i, (online if double else lagged)[t + 1, b, i].argmax()]
                )
        errors.append(error**2 / 2 if abs(error) < 1 else abs(error) - 0.5)
    assert learner.loss(batch).item() == pytest.approx(np.mean(errors), rel=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_padding_and_departed_agents_teach_nothing(method):
    learner, batch = trained(method, rounds=200, window=8)
    idle = ~(batch.alive[:-1] & batch.valid[..., None])
    assert idle[batch.valid].any()
    assert not batch.valid.all()
    spoiled = batch._replace(
        action=torch.where(idle[..., None], 4 - batch.action, batch.action),
        reward=torch.where(batch.valid[..., None], batch.reward, 99.0),
    )
    torch.testing.assert_close(learner.loss(spoiled), learner.loss(batch))


@pytest.mark.parametrize(("window", "share"), [(50, True), (7, True), (7, False)])
def test_replay_gives_the_hidden_states_of_play(window, share):
    """With fixed weights, a replayed step has the value that it had when it was played."""
    learner, _ = trained("vdn", options={"clock": True}, recurrent=True, window=window, share=share)
    replay, played = type(learner.replay)(5000, window, learner.q.memory_size), []

    def act(obs, mask, memory):
        played.append(learner.q.step(obs, memory)[0])
        return learner.act(obs, mask, memory, explore=True)

    with seeded(1):
        game = GameChoice("switch4", {"clock": True}).batch(1, 0)
        for time, step in zip(range(120), play(game, act), strict=False):
            replay.add(step._replace(reward=np.full((1, 4), time)))
            assert step.obs[0, 0, -1] > 0 or not np.any(step.memory)  # blank as an episode starts
        batch = replay.sample(64)
    replayed = learner.q(batch.obs, batch.memory)[:-1][batch.valid]
    torch.testing.assert_close(replayed, torch.cat(played)[batch.reward[batch.valid][:, 0].long()])
    forgetful = learner.q(batch.obs[1:2], torch.zeros_like(batch.memory))[0]
    assert not torch.allclose(forgetful, learner.q(batch.obs, batch.memory)[1], atol=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_hard_targets_are_copied_once_in_every_period(method):
    learner, _ = trained(method, rounds=20, tau=1.0, target_every=5, steps_per_update=16)
    same = []
    with seeded(0):
        for _ in itertools.islice(learn(GameChoice("switch4").batch(16, 0), learner), 20):
            pairs = zip(learner.q.parameters(), learner.target.parameters(), strict=True)
            same.append(
                (
                    learner.clock.updates % 5 == 0,
                    all(torch.allclose(a, b, atol=1e-7) for a, b in pairs),
                )
            )
    assert sum(copied for _, copied in same) == 4
    assert all(due == copied for due, copied in same)


@pytest.mark.parametrize("share", [True, False])
def test_an_agent_acts_on_its_own_observation_alone(share):
    learner, batch = trained("qmix", share=share, recurrent=True)
    other = batch.obs.clone()
    other[:, :, 1:] += 0.3
    before, after = learner.q(batch.obs, batch.memory), learner.q(other, batch.memory)
    torch.testing.assert_close(after[:, :, 0], before[:, :, 0])
    assert not torch.allclose(after[:, :, 1], before[:, :, 1])
    assert len(learner.q.networks) == (1 if share else 4)
