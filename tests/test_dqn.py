"""DQN's mathematics, and that each of its settings has its effect."""

import copy
import itertools

import games
import numpy as np
import pytest
import torch

import minimarl
from minimarl.algorithms.dqn import DQN
from minimarl.envs.choice import GameChoice
from minimarl.parts.optimiser_choice import ChosenOptimiser
from minimarl.training.algorithm import AlgorithmChoice
from minimarl.training.loop import learn, seeded
from minimarl.training.plan import Plan

SMALL = dict(steps=640, num_envs=32, steps_per_update=32, warmup=64, batch_size=16, features=16)
ATTENTION = dict(binder="attention", window=5)


def trained(game="lava", rounds=20, **settings):
    config = Plan(AlgorithmChoice("dqn"), GameChoice(game), SMALL | settings).config
    with seeded(0):
        copies = GameChoice(game).batch(32, 0)
        learner = DQN(copies.spec, config)
        steps, reports = zip(*itertools.islice(learn(copies, learner), rounds), strict=True)
    return learner, steps, reports


def everything(learner):
    return learner.replay.take(np.flatnonzero(learner.replay.tree.leaves))


@pytest.mark.parametrize(
    ("base", "change"),
    [
        ({}, {"head": "scalar"}),
        ({}, {"atoms": 5}),
        ({}, {"support": (0, 2)}),
        ({}, {"dueling": False}),
        ({}, {"n_steps": 3}),
        ({}, {"activation": "silu"}),
        ({}, {"optimiser": "rmsprop"}),
        ({}, {"eps": 0.01}),
        ({}, {"clip": 1e-5}),
        ({}, {"alpha": 0}),
        ({}, {"beta": 1}),
        ({}, {"floor": 1}),
        ({}, {"positions": True}),
        ({}, {"block": 4}),
        ({}, {"normalise": False}),
        ({}, {"buffer_size": 64}),
        ({}, {"binder": None}),
        ({}, ATTENTION),
        (ATTENTION, {"attention_heads": 2}),
        (ATTENTION, {"top_k": None}),
        (ATTENTION, {"padded": True}),
        ({"head": "scalar"}, {"huber": 0.01}),
    ],
    ids=str,
)
def test_a_setting_changes_what_is_learned(base, change):
    (first, steps, _), (second, _, _) = trained(**base), trained(**base | change)
    assert not torch.allclose(*(each.values(steps[0].obs) for each in (first, second)), atol=1e-5)


@pytest.mark.parametrize("double", [True, False])
def test_who_chooses_the_next_action(double):
    learner, _, _ = trained(head="scalar", double=double, dueling=False)
    for network, values in [
        (learner.network, [0, 1, 0, 0]),
        (learner.target.network, [5, 3, 0, 0]),
    ]:
        network.layers[-1].weight.data[:], network.layers[-1].bias.data[:] = 0, torch.tensor(values)
    batch = everything(learner)
    y = batch.reward + batch.discount * (3 if double else 5)
    torch.testing.assert_close(learner.loss(batch)[1], y - 1.0 * (batch.action == 1))
    assert batch.discount.unique().tolist() == pytest.approx([0, 0.9])


def test_a_hard_target_is_copied_on_schedule():
    for rounds, same in [(10, False), (11, True)]:  # updates begin in the second round
        learner, _, _ = trained(rounds=rounds, tau=1, target_every=10)
        weights = (each.layers[-1].weight for each in (learner.network, learner.target.network))
        assert torch.equal(*weights) == same


def test_new_steps_are_scored_in_batches():
    scored, _, _ = trained(rounds=5, warmup=1000, score_batch=64)
    batch = everything(scored)
    priority = scored.replay.tree.leaves[batch.place]
    waiting = np.isin(batch.place, scored.unscored)
    assert waiting.sum() == 32
    assert (priority[waiting] == 1).all()
    errors = (scored.loss(batch)[1].abs().detach().numpy() + 0.05) ** 0.6
    np.testing.assert_allclose(priority[~waiting], errors[~waiting], atol=0.08)
    assert (everything(trained(rounds=5, warmup=1000, score_batch=None)[0]).weight == 1).all()


def test_rewards_are_clipped_only_on_request():
    def game():
        return games.LockedRoom(agents="a")

    for clip, largest in [(False, 10), (True, 1)]:
        assert everything(trained(game, clip_reward=clip, n_steps=1)[0]).reward.max() == largest


def test_schedules_follow_the_runs_length():
    for steps in (320, 640):
        reports = trained(steps=steps, rounds=steps // 32 + 1, epsilon_end=0.01)[2]
        assert (reports[0]["epsilon"], reports[0]["beta"]) == (1, 0.4)
        assert reports[steps // 64]["beta"] == pytest.approx(0.7)
        assert (reports[-1]["epsilon"], reports[-1]["beta"]) == pytest.approx((0.01, 1))


@pytest.mark.parametrize("epsilon", [0, 0.4])
def test_evaluation_epsilon(epsilon):
    learner, steps, _ = trained(eval_epsilon=epsilon)
    obs, mask = steps[0].obs.repeat(100, 0), steps[0].mask.repeat(100, 0)
    with seeded(0):
        strays = learner.act(obs, mask, None, False)[0] != learner.values(obs).argmax(-1).numpy()
    assert strays.mean() == pytest.approx(0.75 * epsilon, abs=0.03)


def test_each_attention_head_mixes_its_own_top_k_windows():
    learner, steps, _ = trained(**ATTENTION, attention_heads=2, top_k=3)
    encoder = learner.network.layers[0]
    _, weights = encoder.binder.weigh(encoder.cells(torch.tensor(steps[0].obs[:, 0])))
    assert weights.shape == (32, 2, 16)
    assert ((weights > 0).sum(-1) == 3).all()
    torch.testing.assert_close(weights.sum(-1), torch.ones(32, 2))
    assert not torch.equal(weights[:, 0], weights[:, 1])
    assert torch.autograd.grad(weights.square().sum(), encoder.binder.query.weight)[0].any()


@pytest.mark.parametrize(
    ("rule", "kind", "options"),
    [
        ("adam", torch.optim.Adam, {"betas": (0.9, 0.99), "eps": 0.01}),
        ("rmsprop", torch.optim.RMSprop, {"eps": 0.01}),
        ("sgd", torch.optim.SGD, {"momentum": 0.9}),
    ],
)
def test_each_optimiser_equals_pytorchs_with_clipped_elements(rule, kind, options):
    with seeded(0):
        ours, x = torch.nn.Linear(4, 3), torch.randn(8, 4)
    theirs = copy.deepcopy(ours)
    own, usual = (
        ChosenOptimiser(ours.parameters(), rule, 0.5, 0.01),
        kind(theirs.parameters(), 0.1, **options),
    )
    for _ in range(5):
        own.minimise(ours(x).square().sum(), 0.1)
        usual.zero_grad()
        theirs(x).square().sum().backward()
        torch.nn.utils.clip_grad_value_(theirs.parameters(), 0.5)
        usual.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize(
    ("game", "settings", "message"),
    [
        ("switch2", {}, "Use iql"),
        ("CartPole-v1", {"head": "two-hot"}, "support="),
        ("CartPole-v1", {"head": "two-hot", "support": (0, 100)}, "reward_unit"),
        ("CartPole-v1", {"binder": "flatten"}, "binder=none"),
        ("lava", {"binder": "attention", "window": 9}, "window=9"),
        ("lava", ATTENTION | {"attention_heads": 3}, "multiple of attention_heads"),
        ("lava", {"optimiser": "print(1)"}, "'adam', 'rmsprop' or 'sgd'"),
        ("lava", {"buffer_size": 1e11}, "buffer_size needs"),
    ],
)
def test_what_cannot_work_is_refused_before_any_work(game, settings, message, tmp_path):
    with pytest.raises(minimarl.UsageError, match=message):
        minimarl.train("dqn", game, **settings)
    assert not list(tmp_path.iterdir())
