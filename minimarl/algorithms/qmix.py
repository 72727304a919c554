"""QMIX: monotonic value factorisation (Rashid et al. 2018, arXiv:1803.11485).

VDN's sum lets agents be greedy one by one, but a sum is more than that needs:
it is enough that the team's value never falls when one agent's value rises.
So mix the agents' values with a small network whose weights are never negative.
Other networks make those weights from the game's state, so the mix can differ
from state to state. The state is needed in training only; acting ignores it.

Departures from the paper: a GRU only with `recurrent=True`, and no previous action as input; double
Q, a dueling head and λ-returns; a Huber loss; standardised inputs and LayerNorm; rewards scaled
by the largest one; a soft target; SOAP, with a rate that falls; a `shortcut` round the mixer.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from minimarl.errors import UsageError
from minimarl.interface import Array, GameSpec, Memory, Transition
from minimarl.parts.actions import epsilon_greedy, greedy, pick
from minimarl.parts.networks import QNetwork, QSettings, encoder
from minimarl.parts.optimisation import Clock, Optimiser, Target
from minimarl.parts.replay import Batch, Replay
from minimarl.parts.returns import lambda_return, masked_mean
from minimarl.parts.scaling import RewardUnit, Standardise
from minimarl.settings import Count, Fraction, Positive, Presets, Rate, Size, setting


@dataclass(frozen=True)
class Config(QSettings):
    mixer_width: Size = setting(8, "hidden units in the mixer")
    hyper_width: Size | None = setting(32, "hidden units in its hypernetwork; none: it is linear")
    shortcut: bool = setting(True, "Q_tot is VDN's sum plus a tenth of the mix; false: the mix")
    gamma: Fraction = setting(0.99, "discount on later rewards")
    lam: Fraction = setting(0.6, "λ: 0 trusts the next value, 1 the rewards that followed")
    double: bool = setting(True, "the online network chooses the next action, the target rates it")
    reward_unit: Positive | None = setting(None, "divides rewards; none: the largest seen / 4")
    huber: Positive = setting(4.0, "errors above this many units count less than squared")
    lr: Positive = setting(3e-3, "Adam's learning rate at the start")
    lr_decay: Fraction = setting(1.0, "share of that rate that is gone by the end")
    clip: Positive | None = setting(5.0, "largest gradient norm")
    tau: Rate = setting(0.1, "how far the target network moves; 1 is a hard copy")
    target_every: Count = setting(1, "updates between its moves")
    epsilon_start: Fraction = setting(1.0, "chance of a random action at the start")
    epsilon_end: Fraction = setting(0.05, "the same at the end")
    epsilon_share: Rate = setting(0.3, "share of the run over which that chance falls")
    buffer_size: Count = setting(30_000, "most steps kept for replay")
    window: Size = setting(4, "most steps in a replayed piece of an episode")
    batch_size: Size = setting(48, "pieces in an update")
    steps_per_update: Count = setting(20, "steps played for each update")
    warmup: Count = setting(1000, "steps stored before the first update")


PRESETS: Presets = {
    "reference": dict(
        steps=1_000_000, num_envs=1, steps_per_update=10, window=10, batch_size=32, lr=1e-3,
        hidden=(128, 32), recurrent=True, share=False, dueling=False, normalise=False,
        mixer_width=32, hyper_width=None, shortcut=False, soap=False, target_every=200,
        gamma=0.99, lam=0, double=False, reward_unit=1, huber=1, lr_decay=0, clip=5, tau=1,
        epsilon_start=0.9, epsilon_end=0.1, epsilon_share=0.6, buffer_size=50_000, warmup=2000,
    ),
}  # fmt: skip
TUNED: Presets = {  # defaults for a built-in game, its family, or a switch; later rows win
    "built-in": dict(gamma=0.9),  # their rewards come soon, and a short horizon learns sooner
    "recurrent": dict(window=12, batch_size=16, steps_per_update=32),
    "matrix": dict(
        steps=20_000, steps_per_update=32, window=2, batch_size=128, gamma=0.99, lam=0,
        shortcut=False,
    ),
    "spread": dict(
        steps=500_000, num_envs=512, steps_per_update=128, window=2, batch_size=128,
        hidden=(96, 96), gamma=0.83, reward_unit=1, huber=1, lr=1.4e-2, tau=0.3, mixer_width=4,
        hyper_width=16, epsilon_start=0.6, epsilon_end=0.15, epsilon_share=0.25,
        buffer_size=100_000,
    ),
}  # fmt: skip


class Mixer(nn.Module):
    """Q_tot = mix + b2, or Σq + mix / 10 + b2 with the shortcut; mix = |w2| · elu(q |W1| + b1).

    W1, b1, w2 and b2 are made from the state.
    """

    def __init__(self, game: GameSpec, config: Config) -> None:
        super().__init__()
        width, hidden = config.mixer_width, config.hyper_width
        self.standardise, self.normalise = Standardise(1, game.state_shape), config.normalise
        self.shortcut = config.shortcut
        self.sizes = [len(game.agents) * width, width, width, width]
        self.hypernetwork = nn.Sequential(encoder(game.state_shape, hidden or sum(self.sizes)))
        if hidden:
            self.hypernetwork.extend(
                [nn.LayerNorm(hidden), nn.ReLU(), nn.Linear(hidden, sum(self.sizes))]
            )
        self.state_value = nn.Sequential(nn.ReLU(), nn.Linear(width, 1))

    def forward(self, q: Tensor, state: Tensor) -> Tensor:
        """From q [time, batch, agent] and state [time, batch, ...] to [time, batch]."""
        state = self.standardise(state) if self.normalise else state.float()
        made = self.hypernetwork(state.flatten(0, 1)).unflatten(0, q.shape[:2])
        w1, b1, w2, features = made.split(self.sizes, -1)
        w1 = w1.abs().view(*q.shape, -1)  # never negative: the whole idea of QMIX
        hidden = F.elu((q[..., None] * w1).sum(-2) + b1)
        mix, b2 = (hidden * w2.abs()).sum(-1), self.state_value(features)[..., 0]
        return (q.sum(-1) + mix / 10 if self.shortcut else mix) + b2


class QMIX(nn.Module):
    needs_state = True  # or an outside game is not asked for its state()

    def __init__(self, game: GameSpec, config: Config) -> None:
        super().__init__()
        if game.opposed:
            raise UsageError("QMIX adds up the rewards, but these are opposed. Use iql.")
        self.config = config
        self.q, self.mixer = QNetwork(game, config), Mixer(game, config)
        self.target, self.target_mixer = Target(self.q), Target(self.mixer)
        weights = [*self.q.parameters(), *self.mixer.parameters()]
        self.optimiser = Optimiser(weights, config.clip, config.soap)
        self.replay = Replay(config.buffer_size, config.window, self.q.memory_size, state=True)
        self.unit = RewardUnit(config.reward_unit)
        self.clock = Clock(config.steps, config.steps_per_update)

    def loss(self, batch: Batch) -> Tensor:
        q = self.q(batch.obs, batch.memory)  # [time + 1, batch, agent, head, choice]
        q_tot = self.mixer(pick(q[:-1], batch.action) * batch.alive[:-1], batch.state[:-1])

        with torch.no_grad():
            q_target = self.target(batch.obs, batch.memory)
            best = greedy(q if self.config.double else q_target, batch.mask)
            # Those cut off by a time limit are still alive, so it bootstraps.
            next_q = (pick(q_target, best) * batch.alive)[1:]  # [time, batch, agent]
            next_q_tot = self.target_mixer(next_q, batch.state[1:]) * batch.alive[1:].any(-1)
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
        self.mixer.standardise.observe(step.state[:, None], step.alive.max(-1))
        self.unit.observe(step.reward.sum(-1))
        report = {"epsilon": self.epsilon, "buffer": self.replay.steps}
        for update in self.clock.tick(len(step.obs), self.replay.steps_ever >= config.warmup):
            loss = self.loss(self.replay.sample(config.batch_size, config.device))
            self.optimiser.minimise(loss, config.lr * self.clock.ramp(1, 1 - config.lr_decay))
            if update % config.target_every == 0:
                self.target.follow(config.tau)
                self.target_mixer.follow(config.tau)
            report["loss"] = loss.item()
        return report


if __name__ == "__main__":
    from minimarl.cli import run_file

    run_file(QMIX)
