"""MADDPG: multi-agent deep deterministic policy gradient (Lowe et al. 2017, arXiv:1706.02275).

Each agent has a policy, which sees only its own observation, and a critic, which
in training sees everyone's observations and actions. Given the others' actions,
the world no longer changes as they learn, so the critic has a steady job. The
policy follows the critic's gradient with respect to the agent's own action.
`ddpg` blinds the critic to the others; `maddpg-om` predicts their actions.

Departures from the paper: in the policy's loss the others act by their present policies, not as in
the buffer; Gaussian noise; λ-returns; a Huber loss; standardised observations, LayerNorm and scaled
rewards; learning rates that fall; an early bonus for using every action somewhere (`variety`);
a critic that is linear in its own agent's discrete action (`linear_critic`).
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
from minimarl.parts.opponents import OpponentModels
from minimarl.parts.optimisation import Clock, Optimiser, Target
from minimarl.parts.replay import Replay
from minimarl.parts.returns import lambda_return, masked_mean
from minimarl.parts.scaling import RewardUnit, Standardise
from minimarl.settings import Count, Fraction, Positive, Presets, Rate, Size, setting


@dataclass(frozen=True)
class Config(ActorCriticSettings):
    noise: Positive = setting(0.4, "size of the exploration noise on continuous actions")
    penalty: Fraction = setting(0.01, "weight of the squared logits, which keeps policies soft")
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


NAMES: Presets = {"ddpg": dict(centralised=False), "maddpg-om": dict(opponent_models=True)}
PRESETS: Presets = {
    "reference": dict(
        steps=1_125_000, num_envs=15, steps_per_update=100, window=1, batch_size=1024, warmup=5120,
        buffer_size=1_000_000, gamma=0.95, tau=0.001, lr=0.01, critic_lr=0.01, lr_decay=0, clip=1,
        normalise=False, penalty=0.001, variety=0, huber=1e6,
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
    ),
    "spread opponent_models": dict(steps_per_update=96),
}  # fmt: skip


class MADDPG(nn.Module):
    def __init__(self, game: GameSpec, config: Config) -> None:
        super().__init__()
        self.config, everyone = config, range(len(game.agents))
        self.stochastic = not game.continuous  # a continuous policy's noise is only for exploring
        self.policy = Policies(game, everyone, config.hidden, config.normalise, config.noise)
        self.critic = Critics(game, config)
        self.target_policy, self.target_critic = Target(self.policy), Target(self.critic)
        self.policy_optimiser = Optimiser(self.policy.parameters(), config.clip)
        self.critic_optimiser = Optimiser(self.critic.parameters(), config.clip)
        self.opponents = OpponentModels(game, config) if config.opponent_models else None
        self.scale = Standardise(len(everyone), game.obs_shape)
        self.unit = RewardUnit(config.reward_unit)
        self.replay = Replay(config.buffer_size, config.window, memory_size=0)
        self.clock = Clock(config.steps, config.steps_per_update)

    def critic_loss(self, batch: Experience) -> Tensor:
        """Tensors are [time, batch, i, j, ...]: what agent i knows of agent j."""
        config, obs, mask, alive = self.config, batch.obs[1:], batch.mask[1:], batch.alive[1:]
        with torch.no_grad():
            mine = self.target_policy(own(obs), own(mask)).most_likely()
            theirs = (
                self.opponents.predict(obs, mask, draw=False)
                if self.opponents
                else mine[:, :, None]
            )
            next_q = self.target_critic(obs, joint_action(mine, theirs), alive)[..., 0]
            next_q = next_q * ~batch.terminated  # a time limit still bootstraps
            y = lambda_return(batch.reward, next_q, batch.valid, config.gamma, config.lam)

        q = self.critic(batch.obs[:-1], batch.action, batch.alive[:-1])[..., 0]  # [time, batch, i]
        return masked_mean(F.huber_loss(q, y, reduction="none", delta=config.huber), batch.valid)

    def policy_loss(self, batch: Experience) -> Tensor:
        obs, mask, alive = batch.obs[:-1], batch.mask[:-1], batch.alive[:-1]
        policy = self.policy(own(obs), own(mask))
        draw = self.stochastic  # a continuous policy is judged at its own action, with no noise
        mine = policy.draw() if draw else policy.most_likely()  # [time, batch, i, head, choice]
        theirs = self.opponents.predict(obs, mask, draw) if self.opponents else mine[:, :, None]
        q = self.critic(obs, joint_action(mine, theirs), alive)[..., 0]  # the whole idea of MADDPG

        penalty = self.config.penalty * policy.raw.square().mean((-2, -1))
        bonus = self.clock.ramp(self.config.variety, 0, share=0.5) * policy.variety(batch.valid)
        return masked_mean(penalty - q - bonus, batch.valid)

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
        self.policy_optimiser.minimise(policy_loss := self.policy_loss(batch), rate * config.lr)
        self.target_critic.follow(config.tau)
        self.target_policy.follow(config.tau)
        return {"loss": loss.item(), "policy_loss": policy_loss.item()}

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

    run_file(MADDPG)
