"""The mathematics of the actor-critics, their opponent models and their world models."""

import itertools
import math

import games
import numpy as np
import pytest
import torch
from torch.distributions import Normal, TanhTransform, TransformedDistribution

import minimarl
from minimarl.algorithms.aorpo import budgets
from minimarl.envs.choice import GameChoice
from minimarl.parts.actor_critic import experience, in_pieces, joint_action, own
from minimarl.parts.distributions import Choices, Dials
from minimarl.parts.stacked import StackedMLP
from minimarl.training.algorithm import AlgorithmChoice
from minimarl.training.loop import learn, seeded
from minimarl.training.plan import Plan


@pytest.fixture(autouse=True)
def same_chance_each_time():
    with seeded(0):
        yield


def trained(name, game="spread", rounds=30, **settings):
    """A learner that has played a little at its general defaults, and its reports."""
    choice = AlgorithmChoice(name)
    config = Plan(
        choice, GameChoice(games.Echo), {"warmup": 320, "steps_per_update": 32} | settings
    ).config
    copies = GameChoice(game).batch(32, 0)
    learner = choice.learner(copies.spec, config)
    return learner, [report for _, report in itertools.islice(learn(copies, learner), rounds)]


def sample(learner):
    return experience(learner.replay.sample(32), team_reward=False)


def test_stacked_networks_are_separate_networks():
    stack, x = StackedMLP(3, [4, 8, 2], normalise=True), torch.randn(5, 6, 3, 4)
    for i in range(3):
        hidden = torch.layer_norm(
            x[..., i, :] @ stack.weights[0][i] + stack.biases[0][i], (8,)
        ).relu()
        torch.testing.assert_close(
            stack(x)[..., i, :], hidden @ stack.weights[1][i] + stack.biases[1][i]
        )


def test_choices_follow_their_chances_and_heads_add_up():
    mask = (torch.arange(5) < torch.tensor([[5], [3], [3]])).expand(20_000, 3, 5)
    uniform = Choices(torch.zeros(20_000, 3, 5), mask)
    drawn, entropy = uniform.draw_with_entropy()
    assert not drawn[~mask].any()
    for got in (entropy, -uniform.log_prob(drawn), uniform.largest_entropy(1)):
        torch.testing.assert_close(got, torch.full((20_000,), math.log(5 * 3 * 3)))
    chances = torch.tensor([0.5, 0.2, 0.15, 0.1, 0.05])
    counts = Choices(chances.log().expand(20_000, 3, 5), mask).draw()[:, 0].mean(0)
    torch.testing.assert_close(counts, chances, atol=0.015, rtol=0)


def test_a_squashed_gaussians_entropy():
    mean, std = torch.full((100_000, 1, 1), 0.7), torch.full((100_000, 1, 1), 0.6)
    action, entropy = Dials(mean, std.log(), torch.ones(1, 1)).draw_with_entropy()
    exact = TransformedDistribution(Normal(0.7, 0.6), TanhTransform())
    assert entropy.mean().item() == pytest.approx(-exact.log_prob(action).mean().item(), abs=0.01)


def test_an_agents_gradient_reaches_its_own_action_only():
    mine = torch.randn(1, 4, 3, 1, 5, requires_grad=True)
    joint = joint_action(mine, mine[:, :, None])
    torch.testing.assert_close(own(joint), mine)
    (slope,) = torch.autograd.grad(joint[:, :, 1].sum(), mine)
    assert slope.sum((0, 1, 3, 4)).tolist() == [0, 20, 0]


@pytest.mark.parametrize(
    ("name", "sees_others"), [("ddpg", False), ("sac", False), ("maddpg", True), ("masac", True)]
)
def test_only_a_centralised_critic_sees_the_others(name, sees_others):
    learner, _ = trained(name)
    batch = sample(learner)
    other = batch.action.clone()
    other[:, :, :, 1] = other[:, :, :, 1].roll(1, -1)
    before, after = (
        learner.critic(batch.obs[:-1], action, batch.alive[:-1])[:, :, 0]
        for action in (batch.action, other)
    )
    assert torch.equal(before, after) != sees_others


@pytest.mark.parametrize("name", ["maddpg", "masac-om", "aorpo"])
def test_a_policy_acts_on_its_own_observation_alone(name):
    learner, _ = trained(name, linear_critic=False)
    view = GameChoice("spread").batch(64, 0).reset(np.ones(64, bool))
    other = view.obs * np.float32([[1], [-3], [-3]])
    before, after = (
        learner.act(obs, view.mask, None, explore=False)[0] for obs in (view.obs, other)
    )
    assert (before != after).any(0).ravel().tolist() == [False, True, True]


@pytest.mark.parametrize(("name", "reads_policies"), [("maddpg", True), ("maddpg-om", False)])
def test_with_opponent_models_an_agent_never_reads_anothers_policy(name, reads_policies):
    learner, _ = trained(name)
    batch = sample(learner)
    batch = batch._replace(valid=batch.valid & (torch.arange(3) == 0))

    def losses():
        with seeded(1):
            return learner.critic_loss(batch).item(), learner.policy_loss(batch).item()

    before = losses()
    for policy in (learner.policy, learner.target_policy.network):
        policy.networks.biases[-1].data[1, 0, 3] += 50
    assert [a != b for a, b in zip(before, losses(), strict=True)] == [reads_policies] * 2


@pytest.mark.parametrize("share", [0.3, 0.8])
@pytest.mark.slow
def test_the_temperature_steers_the_entropy_to_its_target(share):
    _, reports = trained(
        "masac",
        games.Echo,
        500,
        entropy_start=share,
        entropy_end=share,
        variety=0,
        alpha=0.5,
        alpha_lr=0.02,
    )
    assert np.mean([report["entropy"] for report in reports[-100:]]) == pytest.approx(
        share * math.log(3), abs=0.1
    )


def test_the_soft_policy_is_the_softmax_of_its_values():
    """Defection pays 1 or 2 more, so a chance p of cooperating has log-odds −1 − p."""
    steady = {"alpha": 1, "alpha_lr": 0, "reward_unit": 1, "variety": 0, "steps": 9600}
    learner, _ = trained("masac", "prisoners-dilemma", 300, **steady)
    policy = learner.policy(learner.scale(torch.ones(2, 1)), torch.tensor(True))
    assert policy.log_p.exp()[:, 0, 0].tolist() == pytest.approx([0.227] * 2, abs=0.05)


@pytest.mark.slow
def test_match_rates_are_chance_for_a_random_opponent_and_high_for_a_sure_one():
    _, guessing = trained("maddpg-om", games.Echo, 150, lr=1e-9, opponent_memory=64)
    _, sure = trained("masac-om", games.Echo, 300, alpha=1e-4, alpha_lr=0, variety=0)
    assert guessing[-1]["match_rate"] == pytest.approx(
        1 / 3, abs=0.05
    )  # so it is not on seen steps
    assert sure[-1]["match_rate"] > 0.9


def test_budgets_follow_each_models_match_rate():
    rates = torch.tensor([[0, 0.9, 0.6], [0.2, 0, 0.2], [0.1, 0.8, 0]])
    assert budgets(rates, 10, "adaptive").tolist() == [[0, 10, 6], [10, 0, 10], [1, 10, 0]]
    assert (budgets(rates, 10, "model") == 10).all()
    assert (budgets(rates, 10, "ask") == 0).all()


@pytest.mark.parametrize(("budget", "each"), [("model", 0), ("ask", 6 * 10), ("adaptive", 4 + 9)])
def test_the_counters_count_every_answer_of_a_real_opponent(budget, each):
    """Real policies are made to play 4 and their models 0, so each 4 of another is an answer."""
    learner, reports = trained("aorpo", budget=budget, steps=1, rollout_length=10, most_epochs=1)
    opponents = learner.agents.opponents
    learner.agents.policy.networks.biases[-1].data[..., 4] = 1000
    opponents.models.networks.biases[-1].data[..., 0] = 1000
    opponents.tested[:], opponents.matched[:] = 1, torch.tensor([0.9, 0.6, 0.2, 0.2, 0.1, 0.8])
    imagined = learner.imagine(learner.real(30))
    answers = imagined.action[..., 0, 4][:, :, ~torch.eye(3, dtype=torch.bool)].sum().item()
    before, after = reports[-1], opponents.report()
    assert after["opponent_queries"] - before["opponent_queries"] == answers == 30 * each
    assert after["opponent_interactions"] == 30 * 32 + after["opponent_queries"] / 6


def test_the_ensemble_beats_predicting_no_change_and_never_trains_on_held_out_steps():
    learner, reports = trained("aorpo", "speaker-listener", 100, warmup=3000)
    assert next(report["model_error"] for report in reports if "model_error" in report) < 0.1
    replay, loss, largest = learner.agents.replay, learner.model.loss, []
    replay.pieces["reward"][:, ::5] = 1e6
    learner.model.loss = lambda x, y, ended: largest.append(y.max().item()) or loss(x, y, ended)
    learner.model.refit(replay)
    assert max(largest) < 100
    assert len(largest) < 10 * 50  # it stops early, as the spoiled steps cannot be predicted


@pytest.mark.slow
def test_the_ensemble_learns_the_size_of_a_games_noise():
    class Noisy(games.Echo):
        def outcome(self, actions):
            return {agent: 3 * self.rng.normal() for agent in actions}, False

    learner, _ = trained("aorpo", Noisy, 100, warmup=2000, refit_every=10, patience=10)
    start = learner.real(900)
    assert learner.model.predict(start.obs[0].float(), start.action[0])[
        1
    ].std().item() == pytest.approx(3, rel=0.2)


def test_rollouts_stop_where_the_game_would():
    learner, _ = trained(
        "aorpo", "two-step", 100, steps=1, lr_decay=0, warmup=3000, rollout_length=4
    )
    start = learner.real(300)
    imagined = learner.imagine(start)
    lengths = imagined.valid.sum(0)
    assert (lengths == 2).float().mean() > 0.95  # every piece begins at the first state
    assert imagined.terminated[1].float().mean() > 0.95


def test_the_rollout_length_and_the_real_share_follow_their_schedules():
    learner, reports = trained(
        "aorpo", rounds=40, steps=1280, real_start=1, real_end=0, most_epochs=1
    )
    assert [report["rollout_length"] for report in reports[4::5]] == [2, 3, 4, 6, 6, 6, 6, 6]
    assert [report["real_share"] for report in reports[::10]] == [1, 0.75, 0.5, 0.25]
    marked = learner.imagined._replace(reward=torch.full_like(learner.imagined.reward, 99))
    assert (learner.mixed_batch(marked, 0.25).reward == 99).float().mean() == 0.75


def test_cutting_play_into_pieces_keeps_each_step_once():
    learner, _ = trained("aorpo", steps=1, rollout_length=5, most_epochs=1)
    whole = learner.imagine(learner.real(3))
    pieces = in_pieces(whole, 2)
    assert pieces.valid.shape == (2, 9, 3)
    assert pieces.valid.sum() == whole.valid.sum() == 5 * 3 * 3
    assert torch.equal(pieces.obs[:, 3:6], whole.obs[2:5])
    assert torch.equal(pieces.reward[:1, 6:], whole.reward[4:])


def test_opponent_models_need_an_opponent():
    with pytest.raises(minimarl.UsageError, match="at least two agents"):
        minimarl.train("masac-om", "CartPole-v1")


class Constant(torch.nn.Module):
    """A critic that gives one value, whatever it is shown."""

    def __init__(self, value):
        super().__init__()
        self.value = value

    def forward(self, obs, action, alive):
        return torch.full((*alive.shape[:3], 2), self.value)


@pytest.mark.parametrize("lam", [0, 0.6, 1])
def test_the_exact_soft_value_is_a_fixed_point_of_the_target_for_every_lambda(lam):
    """With no rewards and uniform play, Q = γ (Q + α H), so Q = γ α H / (1 − γ)."""
    learner, _ = trained(
        "masac", games.Pension, rounds=8, lam=lam, gamma=0.8, alpha=0.5, window=4, warmup=999
    )
    for last in learner.policy.networks.layers[-1]:
        last.data.zero_()
    batch = sample(learner)
    batch = batch._replace(reward=0 * batch.reward)
    exact = 0.8 * 0.5 * math.log(2) / 0.2
    learner.target_critic = Constant(exact)
    for guess in (exact, exact + 1):
        learner.critic = Constant(guess)  # each twin's loss is half the squared error
        assert learner.critic_loss(batch).item() == pytest.approx((guess - exact) ** 2, abs=1e-6)


@pytest.mark.parametrize("name", ["ddpg", "maddpg", "maddpg-om"])
def test_a_continuous_policys_gradient_is_taken_at_its_own_action(name):
    class Peak(torch.nn.Module):
        def forward(self, obs, action, alive):
            return -(own(action) - 0.3).square().sum(-2)

    learner, _ = trained(name, games.Aim, rounds=4, penalty=0)
    learner.critic, (weight, bias) = Peak(), learner.policy.networks.layers[-1]
    weight.data.zero_()
    bias.data.zero_()
    loss = learner.policy_loss(sample(learner))
    (slope,) = torch.autograd.grad(loss, bias)
    assert loss.item() == pytest.approx(2 * 0.3**2)  # two heads, each at tanh(0)
    # d/dz (tanh z − 0.3)² = −0.6 at 0, and each of the two agents is half of the mean.
    torch.testing.assert_close(slope[:, 0, ::2], torch.full((2, 2), -0.3))


def test_variety_counts_real_choices_only():
    logits = torch.tensor([[9.0, -9], [-9, 9]]).view(2, 1, 1, 1, 2)  # the second step is padding
    policy = Choices(logits, torch.tensor(True))
    assert policy.variety(torch.ones(2, 1, 1)).item() == pytest.approx(math.log(2))
    assert policy.variety(torch.tensor([True, False]).view(2, 1, 1)).item() == pytest.approx(
        0, abs=1e-5
    )


def test_rollouts_start_from_every_real_step_alike():
    class Clock(games.Echo):
        def __init__(self):
            super().__init__()
            self.stays = dict.fromkeys("ab", range(3))

        def observe(self, agent):
            return self.time % 3

    learner, _ = trained("aorpo", Clock, rounds=9, window=2, warmup=999)
    starts = learner.starts(6000)
    assert starts.valid.all()
    torch.testing.assert_close(starts.obs[0, :, 0, 0].mean(0), torch.ones(3) / 3, atol=0.03, rtol=0)


def test_the_reference_recipe_multiplies_only_the_soft_methods_rewards_by_five():
    def unit(name):
        plan = Plan(AlgorithmChoice(name), GameChoice("spread"), {"preset": "reference"})
        return plan.config.reward_unit

    assert (unit("aorpo"), unit("aordpg")) == (unit("masac"), unit("maddpg")) == (1 / 5, None)
