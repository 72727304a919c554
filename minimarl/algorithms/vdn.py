"""VDN: Value-Decomposition Networks (Sunehag et al. 2017, arXiv:1706.05296).

A team shares one reward, but each agent must act on what it alone can see.
So write the team's action value as a sum, Q_tot = Q_1 + ... + Q_n, where each
Q_i depends on agent i's observations and action only. Train the sum by
Q-learning, and let the gradient decide who earned what. A sum is largest when
each term is, so agents that are greedy one by one are greedy as a team.

Departures from the paper: a GRU where it has an LSTM, and only with `recurrent=True`; a uniform
replay buffer; double Q; a Huber loss; standardised observations and LayerNorm; rewards scaled
by the largest one; SOAP, with a rate that falls; no information channels between agents.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from minimarl.errors import UsageError
from minimarl.interface import Array, GameSpec, Memory, Transition
from minimarl.parts.actions import epsilon_greedy, greedy, pick
from minimarl.parts.networks import QNetwork, QSettings
from minimarl.parts.optimisation import Clock, Optimiser, Target
from minimarl.parts.replay import Batch, Replay
from minimarl.parts.returns import lambda_return, masked_mean
from minimarl.parts.scaling import RewardUnit
from minimarl.settings import Count, Fraction, Positive, Presets, Rate, Size, setting


@dataclass(frozen=True)
class Config(QSettings):
    gamma: Fraction = setting(0.99, "discount on later rewards")
    lam: Fraction = setting(0.8, "λ: 0 trusts the next value, 1 the rewards that followed")
    double: bool = setting(True, "the online network chooses the next action, the target rates it")
    reward_unit: Positive | None = setting(None, "divides rewards; none: the largest seen / 4")
    huber: Positive = setting(4.0, "errors above this many units count less than squared")
    lr: Positive = setting(5e-3, "Adam's learning rate at the start")
    lr_decay: Fraction = setting(1.0, "share of that rate that is gone by the end")
    clip: Positive | None = setting(5.0, "largest gradient norm")
    tau: Rate = setting(0.1, "how far the target network moves; 1 is a hard copy")
    target_every: Count = setting(1, "updates between its moves")
    epsilon_start: Fraction = setting(1.0, "chance of a random action at the start")
    epsilon_end: Fraction = setting(0.05, "the same at the end")
    epsilon_share: Rate = setting(0.3, "share of the run over which that chance falls")
    buffer_size: Count = setting(30_000, "most steps kept for replay")
    window: Size = setting(8, "most steps in a replayed piece of an episode")
    batch_size: Size = setting(24, "pieces in an update")
    steps_per_update: Count = setting(20, "steps played for each update")
    warmup: Count = setting(1000, "steps stored before the first update")


PRESETS: Presets = {
    "reference": dict(
        steps=1_500_000, num_envs=1, steps_per_update=10, window=10, batch_size=32, lr=1e-3, clip=5,
        hidden=(64, 32), recurrent=True, share=False, dueling=False, normalise=False, double=False,
        gamma=0.99, lam=0, reward_unit=1, huber=1, lr_decay=0, tau=1, target_every=200, soap=False,
        epsilon_start=0.9, epsilon_end=0.1, epsilon_share=0.6, buffer_size=50_000, warmup=2000,
    ),
}  # fmt: skip
TUNED: Presets = {  # defaults for a built-in game, its family, or a switch; later rows win
    "built-in": dict(gamma=0.9, lam=0.6, window=4, batch_size=48),  # their rewards come soon
    "recurrent": dict(window=12, batch_size=16, steps_per_update=32),
    "matrix": dict(steps=20_000, steps_per_update=32, window=2, batch_size=128, gamma=0.99, lam=0),
    "checkers": dict(
        steps=800_000, num_envs=128, steps_per_update=64, window=3, batch_size=24, share=False,
        gamma=0.97, lam=0, reward_unit=3, huber=1, lr=5e-3, tau=0.3,
        epsilon_start=0.6, epsilon_end=0.03, epsilon_share=0.8,
    ),
    "checkers recurrent": dict(
        steps_per_update=256, window=25, batch_size=16, share=True, gamma=0.99, lam=0.8,
        reward_unit=10, lr=3e-3, tau=0.1, buffer_size=50_000, epsilon_start=1,
    ),
    "switch4": dict(
        steps=350_000, num_envs=64, steps_per_update=128, window=10, batch_size=32, gamma=0.97,
        lam=0.6, lr=3e-3, tau=0.05, buffer_size=50_000, epsilon_end=0.03, epsilon_share=0.7,
    ),
    "spread": dict(
        steps=500_000, num_envs=256, steps_per_update=128, window=2, batch_size=128,
        hidden=(96, 96), gamma=0.83, reward_unit=1, huber=1, lr=1e-2, tau=0.3, buffer_size=100_000,
        epsilon_start=0.6, epsilon_end=0.15, epsilon_share=0.25,
    ),
}  # fmt: skip


class VDN(nn.Module):
    def __init__(self, game: GameSpec, config: Config) -> None:
        super().__init__()
        if game.opposed:
            raise UsageError("VDN adds up the rewards, but these are opposed. Use iql.")
        self.config = config
        self.q = QNetwork(game, config)
        self.target = Target(self.q)
        self.optimiser = Optimiser(self.q.parameters(), config.clip, config.soap)
        self.replay = Replay(config.buffer_size, config.window, self.q.memory_size)
        self.unit = RewardUnit(config.reward_unit)
        self.clock = Clock(config.steps, config.steps_per_update)

    def loss(self, batch: Batch) -> Tensor:
        q = self.q(batch.obs, batch.memory)  # [time + 1, batch, agent, head, choice]
        q_tot = (pick(q[:-1], batch.action) * batch.alive[:-1]).sum(-1)  # the whole idea of VDN

        with torch.no_grad():
            q_target = self.target(batch.obs, batch.memory)
            best = greedy(q if self.config.double else q_target, batch.mask)
            # Those cut off by a time limit are still alive, so it bootstraps.
            next_q_tot = (pick(q_target, best) * batch.alive).sum(-1)[1:]  # [time, batch]
            reward = batch.reward.sum(-1) / self.unit.size
            y = lambda_return(reward, next_q_tot, batch.valid, self.config.gamma, self.config.lam)

        errors = F.huber_loss(q_tot, y, reduction="none", delta=self.config.huber)
        return masked_mean(errors, batch.valid)

    @property
    def epsilon(self) -> float:
        config = self.config
        return self.clock.ramp(config.epsilon_start, config.epsilon_end, config.epsilon_share)

    def act(self, obs: Array, mask: Array, memory: Memory, explore: bool) -> tuple[Array, Memory]:
        q, memory = self.q.step(obs, memory)
        return epsilon_greedy(q, mask, self.epsilon if explore else 0.0), memory

    def learn(self, step: Transition) -> dict[str, float]:
        config = self.config
        self.replay.add(step)
        self.q.standardise.observe(step.obs, step.alive)
        self.unit.observe(step.reward.sum(-1))
        report = {"epsilon": self.epsilon, "buffer": self.replay.steps}
        for update in self.clock.tick(len(step.obs), self.replay.steps_ever >= config.warmup):
            loss = self.loss(self.replay.sample(config.batch_size, config.device))
            self.optimiser.minimise(loss, config.lr * self.clock.ramp(1, 1 - config.lr_decay))
            if update % config.target_every == 0:
                self.target.follow(config.tau)
            report["loss"] = loss.item()
        return report


if __name__ == "__main__":
    from minimarl.cli import run_file

    run_file(VDN)
