"""DQN: deep Q-learning (Mnih et al. 2015), as the baseline of Zhao et al. 2024, arXiv:2310.00229.

A network stands in for the table of Q-learning. Two things keep it steady: it
learns from a buffer of old steps, and its targets come from a copy of itself
that lags behind. With double Q, one network chooses the next action and the
other rates it. With priorities, surprising steps are replayed more often. A
two-hot head learns a value as chances over a row of atoms, not as one number.

Departures from that baseline: n-step returns; a dueling head; a soft target; schedules that follow
the run's length; standardised observations, LayerNorm and scaled rewards; a learning rate that
falls; a random, learned attention query; the binder's features are not doubled.
"""

import itertools
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from minimarl.errors import UsageError
from minimarl.interface import Array, GameSpec, Memory, Transition
from minimarl.parts.actions import epsilon_greedy, epsilon_greedy_chances, greedy
from minimarl.parts.atoms import divergence, two_hot
from minimarl.parts.grid_encoder import ACTIVATIONS, GridEncoder, GridSettings
from minimarl.parts.networks import encoder
from minimarl.parts.optimisation import Clock, Target
from minimarl.parts.optimiser_choice import ChosenOptimiser, Rule
from minimarl.parts.prioritised import PrioritisedReplay, Steps
from minimarl.parts.scaling import RewardUnit, Standardise
from minimarl.settings import Count, Fraction, Positive, Presets, Rate, Size, Sizes, setting


@dataclass(frozen=True)
class Config(GridSettings):
    steps: Count = setting(100_000, "steps to train for, over all copies of the game")
    hidden: Sizes = setting((64, 64), "widths of the hidden layers")
    head: Literal["scalar", "two-hot"] = setting("scalar", "a Huber loss, or atoms and a KL loss")
    atoms: Annotated[int, Field(ge=2, le=1024)] = setting(16, "of the two-hot head")
    support: tuple[float, float] | None = setting(None, "its lowest and highest value, in units")
    dueling: bool = setting(True, "write the output as the state's part plus each action's")
    huber: Positive = setting(4.0, "errors above this many units count less than squared")
    gamma: Fraction = setting(0.99, "discount on later rewards")
    n_steps: Size = setting(5, "rewards summed before the target network takes over")
    double: bool = setting(True, "the online network chooses the next action, the target rates it")
    clip_reward: bool = setting(False, "learn from the sign of each reward")
    reward_unit: Positive | None = setting(None, "divides rewards; none: the largest seen / 4")
    optimiser: Rule = setting("adam", "adam, rmsprop or sgd")
    lr: Positive = setting(5e-3, "its learning rate at the start")
    lr_decay: Fraction = setting(1.0, "share of that rate that is gone by the end")
    eps: Positive = setting(1e-8, "added to its estimate of a gradient's size")
    clip: Positive | None = setting(1.0, "largest element of a gradient")
    tau: Rate = setting(0.2, "how far the target network moves; 1 is a hard copy")
    target_every: Count = setting(1, "updates between its moves")
    epsilon_start: Fraction = setting(1.0, "chance of a random action at the start")
    epsilon_end: Fraction = setting(0.05, "the same at the end")
    epsilon_share: Rate = setting(0.25, "share of the run over which that chance falls")
    eval_epsilon: Fraction = setting(0.0, "the same chance when it is scored")
    alpha: Fraction = setting(0.3, "exponent of the priorities; 0 replays uniformly")
    floor: Positive = setting(0.05, "added to each error, so that no priority is tiny")
    beta: Fraction = setting(0.4, "how much of their bias is undone at the start; all by the end")
    score_batch: Size | None = setting(128, "new steps scored at once; none: they come first")
    buffer_size: Count = setting(100_000, "most steps kept for replay")
    batch_size: Size = setting(64, "steps in an update")
    steps_per_update: Count = setting(16, "steps played for each update")
    warmup: Count = setting(1000, "steps stored before the first update")


PRESETS: Presets = {
    "reference": dict(
        steps=1_500_000, num_envs=1, steps_per_update=4, batch_size=64, warmup=20_000, n_steps=1,
        binder="attention", hidden=(256, 256), head="two-hot", support=(0, 1), clip_reward=True,
        reward_unit=1, lr=2.5e-4, lr_decay=0, eps=1.5e-4, tau=1, target_every=2000,
        epsilon_end=0.01, epsilon_share=0.67, score_batch=64, alpha=0.6, floor=1e-4, dueling=False,
        buffer_size=1_000_000,
    ),
    "cartpole": dict(
        steps=30_000, num_envs=16, warmup=500, n_steps=8, reward_unit=8, huber=1, alpha=0, tau=0.3,
        epsilon_share=0.15,
    ),
    "generalise": dict(  # for lava with many layouts
        steps=256_000, num_envs=128, steps_per_update=64, batch_size=64, n_steps=2, gamma=0.9,
        binder="attention", embedding=4, block=0, features=32, window=7, padded=True,
        attention_heads=2, positions=True, reward_unit=1, lr=3e-3, tau=0.3, alpha=0.6,
        epsilon_end=0.1, epsilon_share=0.4, score_batch=None,
    ),
}  # fmt: skip
TUNED: Presets = {  # defaults for a built-in game, its family, or a switch; later rows win
    "lava": dict(
        steps=400_000, num_envs=128, steps_per_update=64, batch_size=128, n_steps=1, gamma=0.9,
        binder="flatten", embedding=4, block=0, hidden=(128,), window=5, alpha=0.6, lr=3e-3,
        head="two-hot", support=(0, 1), reward_unit=1, tau=0.5, epsilon_end=0.2, epsilon_share=0.4,
    ),
}  # fmt: skip


class ValueNetwork(nn.Module):
    """From observations [batch, ...] to [batch, choice, 1], or to logits [batch, choice, atom]."""

    def __init__(self, game: GameSpec, config: Config) -> None:
        super().__init__()
        self.standardise, self.dueling = Standardise(1, game.obs_shape), config.dueling
        self.rows = game.mask_shape[2] + config.dueling
        self.codes, self.normalise = config.binder is not None, config.normalise
        widths = (config.features, *config.hidden) if self.codes else config.hidden
        first = GridEncoder(game.obs_shape, config) if self.codes else None
        self.layers = nn.Sequential(first or encoder(game.obs_shape, widths[0]))
        outputs = self.rows * (config.atoms if config.head == "two-hot" else 1)
        for width, following in itertools.pairwise((*widths, outputs)):
            norm = nn.LayerNorm(width) if config.normalise else nn.Identity()
            last = nn.Linear(width, following)
            self.layers.extend([norm, ACTIVATIONS[config.activation](), last])
        last.weight.data *= 0.1  # every action starts with about the same value

    def observe(self, step: Transition) -> None:
        if isinstance(first := self.layers[0], GridEncoder):
            first.observe(torch.as_tensor(step.obs[:, 0], device=first.counts.device))
        else:
            self.standardise.observe(step.obs, step.alive)

    def forward(self, obs: Tensor) -> Tensor:
        if not self.codes:
            obs = self.standardise(obs) if self.normalise else obs.float()
        output = self.layers(obs).unflatten(-1, (self.rows, -1))
        value, advantage = output[:, :1], output[:, 1:]
        return value + advantage - advantage.mean(1, keepdim=True) if self.dueling else output


class DQN(nn.Module):
    def __init__(self, game: GameSpec, config: Config) -> None:
        super().__init__()
        if game.continuous:
            others = "ippo" if game.mixed else "sac or ippo"
            raise UsageError(f"DQN needs discrete actions; for a Box, use {others}.")
        if game.mask_shape[:2] != (1, 1):
            raise UsageError("DQN plays one agent with one action head. Use iql.")
        low, high = config.support or (0, 0)
        if config.head == "two-hot" and (low >= high or config.reward_unit is None):
            raise UsageError("A two-hot head needs support=(lowest, highest), with a reward_unit.")
        self.config, self.atoms = config, torch.linspace(low, high, config.atoms)
        self.network = ValueNetwork(game, config)
        self.target = Target(self.network)
        self.optimiser = ChosenOptimiser(
            self.network.parameters(), config.optimiser, config.clip, config.eps
        )
        self.replay = PrioritisedReplay(
            config.buffer_size, config.gamma, config.n_steps, config.alpha, device=config.device
        )
        self.unscored = np.zeros(0, int)
        self.unit = RewardUnit(config.reward_unit)
        self.clock = Clock(config.steps, config.steps_per_update)

    def q(self, output: Tensor) -> Tensor:
        """The values that a network's output stands for: with atoms z, Q = Σ z p."""
        return output.softmax(-1) @ self.atoms if self.config.head == "two-hot" else output[..., 0]

    def loss(self, batch: Steps) -> tuple[Tensor, Tensor]:
        """Each step's loss and its error δ = y − Q, both [batch]."""
        config, rows = self.config, torch.arange(len(batch.action))
        with torch.no_grad():
            next_q = self.q(self.target(batch.next_obs[:, 0]))  # [batch, choice]
            chooser = self.q(self.network(batch.next_obs[:, 0])) if config.double else next_q
            best = greedy(chooser, batch.next_mask)
            y = batch.reward / self.unit.size + batch.discount * next_q[rows, best]

        output = self.network(batch.obs[:, 0])[rows, batch.action]
        q = self.q(output)
        if config.head == "two-hot":
            return divergence(two_hot(y, self.atoms), output.log_softmax(-1)), y - q
        return F.huber_loss(q, y, reduction="none", delta=config.huber), y - q

    @property
    def epsilon(self) -> float:
        config = self.config
        return self.clock.ramp(config.epsilon_start, config.epsilon_end, config.epsilon_share)

    @torch.no_grad()
    def values(self, obs: Array) -> Tensor:
        """From [batch, agent, ...] to [batch, agent, head, choice], in units."""
        seen = torch.as_tensor(obs[:, 0], device=self.atoms.device)
        return self.q(self.network(seen))[:, None, None].cpu()

    def act(self, obs: Array, mask: Array, memory: Memory, explore: bool) -> tuple[Array, Memory]:
        epsilon = self.epsilon if explore else self.config.eval_epsilon
        return epsilon_greedy(self.values(obs), mask, epsilon), None

    def probabilities(self, obs: Array, mask: Array, memory: Memory) -> Array:
        return epsilon_greedy_chances(self.values(obs), mask, self.config.eval_epsilon)

    @torch.no_grad()
    def store(self, step: Transition) -> None:
        config = self.config
        step = step._replace(reward=np.sign(step.reward)) if config.clip_reward else step
        self.unit.observe(step.reward)
        self.network.observe(step)
        places = self.replay.add(step)
        if config.alpha and config.score_batch:
            self.unscored = np.append(self.unscored, places)
            if len(self.unscored) >= config.score_batch:
                _, error = self.loss(self.replay.take(self.unscored))
                self.replay.prioritise(self.unscored, error.abs() + config.floor)
                self.unscored = places[:0]

    def learn(self, step: Transition) -> dict[str, float]:
        self.store(step)
        config, beta = self.config, self.clock.ramp(self.config.beta, 1)
        report = {"epsilon": self.epsilon, "beta": beta, "buffer": self.replay.steps}
        for update in self.clock.tick(len(step.obs), self.replay.steps_ever >= config.warmup):
            batch = self.replay.sample(config.batch_size, beta)
            losses, error = self.loss(batch)
            rate = config.lr * self.clock.ramp(1, 1 - config.lr_decay)
            self.optimiser.minimise((batch.weight * losses).mean(), rate)
            self.replay.prioritise(batch.place, error.abs() + config.floor)
            if update % config.target_every == 0:
                self.target.follow(config.tau)
            report["loss"] = losses.mean().item()
        return report


if __name__ == "__main__":
    from minimarl.cli import run_file

    run_file(DQN)
