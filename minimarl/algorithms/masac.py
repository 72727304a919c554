"""MASAC: soft actor-critic (Haarnoja et al. 2018, arXiv:1812.05905) with MADDPG's critics.

Each agent maximises its reward plus α times the entropy of its own policy, so
it stays as random as it can afford to be. The temperature α is learned too: it
rises when the entropy is below a target, and falls when it is above. Two
critics rate each action and the lower one counts, which curbs optimism.
`sac` blinds the critics to the others; `masac-om` predicts their actions.

Departures from the paper: discrete actions by Gumbel-softmax, with their exact entropy; a target
entropy that falls; λ-returns; a Huber loss; standardised observations, LayerNorm and scaled
rewards; learning rates that fall; an early bonus for using every action somewhere (`variety`);
a critic that is linear in its own agent's discrete action, with exact gradients (`linear_critic`).
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from minimarl.interface import Array, GameSpec, Memory, Transition
from minimarl.parts.actor_critic import (
    ActorCriticSettings,
    Critics,
    Experience,
    Policies,
    experience,
    joint_action,
    own,
)
from minimarl.parts.distributions import Choices, Dials
from minimarl.parts.opponents import OpponentModels
from minimarl.parts.optimisation import Clock, Optimiser, Target
from minimarl.parts.replay import Replay
from minimarl.parts.returns import lambda_return, masked_mean
from minimarl.parts.scaling import RewardUnit, Standardise
from minimarl.settings import Count, Fraction, Positive, Presets, Rate, Size, setting


@dataclass(frozen=True)
class Config(ActorCriticSettings):
    alpha: Positive = setting(0.02, "the temperature at the start")
    alpha_lr: Fraction = setting(3e-3, "its learning rate; 0 holds it still")
    entropy_start: Rate = setting(0.7, "target entropy at the start, as a share of the largest")
    entropy_end: Rate = setting(0.2, "the same at the end")
    variety: Fraction = setting(0.1, "bonus for using every action somewhere; gone by mid-run")
    gamma: Fraction = setting(0.99, "discount on later rewards")
    lam: Fraction = setting(0.6, "λ: 0 trusts the next value, 1 the rewards that followed")
    reward_unit: Positive | None = setting(None, "divides rewards; none: the largest seen / 4")
    huber: Positive = setting(4.0, "errors above this many units count less than squared")
    lr: Positive = setting(2e-3, "the policies' learning rate at the start")
    critic_lr: Positive = setting(5e-3, "the critics' learning rate at the start")
    lr_decay: Fraction = setting(1.0, "share of those rates that is gone by the end")
    clip: Positive | None = setting(5.0, "largest gradient norm")
    tau: Rate = setting(0.05, "how far the target networks move after each update")
    buffer_size: Count = setting(100_000, "most steps kept for replay")
    window: Size = setting(2, "most steps in a replayed piece of an episode")
    batch_size: Size = setting(96, "pieces in an update")
    steps_per_update: Count = setting(32, "steps played for each update")
    warmup: Count = setting(1000, "steps stored before the first update")


NAMES: Presets = {"sac": dict(centralised=False), "masac-om": dict(opponent_models=True)}
PRESETS: Presets = {
    "reference": dict(
        steps=1_125_000, num_envs=15, steps_per_update=100, window=1, batch_size=1024, warmup=5120,
        buffer_size=1_000_000, gamma=0.95, tau=0.001, lr=0.01, critic_lr=0.01, lr_decay=0, clip=1,
        normalise=False, variety=0, huber=1e6, alpha=1, alpha_lr=0.01, reward_unit=0.2,
        linear_critic=False, opponent_hidden=(64, 64), opponent_lr=5e-4, opponent_batch=2458,
    ),
}  # fmt: skip
TUNED: Presets = {  # defaults for a built-in game, its family, or a switch; later rows win
    "built-in": dict(gamma=0.93),  # their rewards come soon, and a short horizon learns sooner
    "matrix": dict(steps=40_000),
    "particles": dict(num_envs=128, steps_per_update=64, gamma=0.85, linear_critic=False),
    "speaker-listener": dict(steps=200_000, num_envs=64, reward_unit=1, variety=0.3),
    "schedule": dict(steps=500_000, reward_unit=3),
    "spread": dict(
        steps=1_050_000, window=3, batch_size=64, reward_unit=0.33, huber=1, tau=0.1, variety=0,
        entropy_start=0.5,
    ),
    "spread opponent_models": dict(steps_per_update=96),
}  # fmt: skip


class MASAC(nn.Module):
    stochastic = True

    def __init__(self, game: GameSpec, config: Config) -> None:
        super().__init__()
        self.config, everyone = config, range(len(game.agents))
        self.policy = Policies(
            game, everyone, config.hidden, config.normalise, exact=config.linear_critic
        )
        self.critic = Critics(game, config, twins=2)
        self.target_critic = Target(self.critic)
        self.log_alpha = nn.Parameter(torch.full((len(everyone),), config.alpha).log())
        self.policy_optimiser = Optimiser(self.policy.parameters(), config.clip)
        self.critic_optimiser = Optimiser(self.critic.parameters(), config.clip)
        self.alpha_optimiser = Optimiser([self.log_alpha], clip=None)
        self.opponents = OpponentModels(game, config) if config.opponent_models else None
        self.scale = Standardise(len(everyone), game.obs_shape)
        self.unit = RewardUnit(config.reward_unit)
        self.replay = Replay(config.buffer_size, config.window, memory_size=0)
        self.clock = Clock(config.steps, config.steps_per_update)

    def soft_value(
        self, critic: nn.Module, obs: Tensor, mask: Tensor, alive: Tensor
    ) -> tuple[Tensor, Tensor, Choices | Dials]:
        """From [time, batch, i, j, ...], what i knows of j, to V = min(Q1, Q2) + α H for each i."""
        policy = self.policy(own(obs), own(mask))
        mine, entropy = policy.draw_with_entropy()
        theirs = (
            self.opponents.predict(obs, mask, draw=True) if self.opponents else mine[:, :, None]
        )
        q = torch.minimum(*critic(obs, joint_action(mine, theirs), alive).unbind(-1))
        return q + self.log_alpha.exp().detach() * entropy, entropy, policy  # the whole idea of SAC

    def critic_loss(self, batch: Experience) -> Tensor:
        config, after = self.config, (batch.obs[1:], batch.mask[1:], batch.alive[1:])
        with torch.no_grad():
            next_v, entropy, _ = self.soft_value(self.target_critic, *after)
            goes_on = ~batch.terminated  # a time limit still bootstraps
            # The next bonus counts as a reward, so that a λ-return keeps those that it passes.
            bonus = self.log_alpha.exp() * entropy * goes_on
            reward = batch.reward + config.gamma * bonus
            next_q = next_v * goes_on - bonus
            y = lambda_return(reward, next_q, batch.valid, config.gamma, config.lam)

        q = self.critic(batch.obs[:-1], batch.action, batch.alive[:-1])  # [time, batch, i, twin]
        errors = F.huber_loss(q, y[..., None].expand_as(q), reduction="none", delta=config.huber)
        return masked_mean(errors.sum(-1), batch.valid)

    def policy_losses(self, batch: Experience) -> tuple[Tensor, Tensor, Tensor]:
        """The policies' loss, the temperatures' loss, and the mean entropy."""
        config, before = self.config, (batch.obs[:-1], batch.mask[:-1], batch.alive[:-1])
        value, entropy, policy = self.soft_value(self.critic, *before)
        bonus = self.clock.ramp(config.variety, 0, share=0.5) * policy.variety(batch.valid)
        wanted = policy.largest_entropy(self.clock.ramp(config.entropy_start, config.entropy_end))
        alpha_loss = self.log_alpha * (entropy - wanted).detach()  # too random: α falls
        return (
            masked_mean(-value - bonus, batch.valid),
            masked_mean(alpha_loss, batch.valid),
            masked_mean(entropy, batch.valid),
        )

    def act(self, obs: Array, mask: Array, memory: Memory, explore: bool) -> tuple[Array, Memory]:
        return self.policy.act(self.scale, obs, mask, explore), None

    def probabilities(self, obs: Array, mask: Array, memory: Memory) -> Array:
        return self.policy.probabilities(self.scale, obs, mask)

    def store(self, step: Transition) -> None:
        self.replay.add(step)
        self.scale.observe(step.obs, step.alive)
        self.unit.observe(step.reward.sum(-1) if self.config.team_reward else step.reward)
        if self.opponents:
            self.opponents.watch(step, self.scale)

    def update(self, batch: Experience) -> dict[str, float]:
        config, rate = self.config, self.clock.ramp(1, 1 - self.config.lr_decay)
        batch = batch._replace(obs=self.scale(batch.obs), reward=batch.reward / self.unit.size)
        if self.opponents:
            self.opponents.update(self.scale)
        self.critic_optimiser.minimise(loss := self.critic_loss(batch), rate * config.critic_lr)
        policy_loss, alpha_loss, entropy = self.policy_losses(batch)
        self.policy_optimiser.minimise(policy_loss, rate * config.lr)
        self.alpha_optimiser.minimise(alpha_loss, config.alpha_lr)
        self.log_alpha.data.clamp_(-12, 2)  # where no α can meet the target, it must not run away
        self.target_critic.follow(config.tau)
        report = {"loss": loss, "policy_loss": policy_loss, "entropy": entropy}
        report["temperature"] = self.log_alpha.exp().mean()
        return {name: value.item() for name, value in report.items()}

    def counters(self) -> dict[str, float]:
        return {"buffer": self.replay.steps} | (self.opponents.report() if self.opponents else {})

    def learn(self, step: Transition) -> dict[str, float]:
        self.store(step)
        config, report = self.config, self.counters()
        for _ in self.clock.tick(len(step.obs), self.replay.steps_ever >= config.warmup):
            batch = self.replay.sample(config.batch_size, config.device)
            report |= self.update(experience(batch, config.team_reward))
        return report


if __name__ == "__main__":
    from minimarl.cli import run_file

    run_file(MASAC)
