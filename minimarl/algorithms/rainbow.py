"""Rainbow (Hessel et al. 2018, arXiv:1710.02298), with one network for all the players.

Six additions to DQN: it learns a distribution of returns over fixed atoms,
not their mean; a dueling head; noisy weights that explore; double Q; n-step
returns; prioritised replay. Every player feeds the same buffer and trains the
same weights, so a competitive game becomes self-play. Players who all see one
screen need an `indication` of who they are (Terry et al. 2020).

Departures from the papers, all undone by `preset="reference"`: atoms crowd towards 0; rewards are
scaled, and clipped only on Atari's pixels; much ε-greedy; a soft target; standardised inputs and
LayerNorm; on Atari's RAM, SOAP and no noisy weights.
In every setting a stack of frames starts blank, and the geometric plane is a true chequerboard.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor, nn

from minimarl.errors import UsageError
from minimarl.interface import Array, GameSpec, Memory, Transition
from minimarl.parts.actions import epsilon_greedy, epsilon_greedy_chances, greedy
from minimarl.parts.atoms import divergence, project
from minimarl.parts.distributions import log_softmax
from minimarl.parts.indication import Indication, indicate
from minimarl.parts.nature import nature_encoder
from minimarl.parts.noisy import NoisyMLP
from minimarl.parts.optimisation import Clock, Optimiser, Target
from minimarl.parts.prioritised import PrioritisedReplay, Steps
from minimarl.parts.scaling import RewardUnit, Standardise
from minimarl.settings import Count, Fraction, Positive, Presets, Rate, Settings, Size, setting


@dataclass(frozen=True)
class Config(Settings):
    indication: Indication = setting("one-hot", "how the network is told which player it is")
    frames: Annotated[int, Field(ge=1, le=64)] = setting(1, "a player's last observations, stacked")
    filters: tuple[Size, Size, Size] = setting((32, 64, 64), "of the Nature network's convolutions")
    width: Size = setting(64, "of each hidden layer")
    normalise: bool = setting(True, "standardise observations, and use LayerNorm")
    sigma: NonNegativeFloat = setting(0.1, "size of the weights' noise at the start; 0: none")
    atoms: Annotated[int, Field(ge=2, le=1024)] = setting(31, "returns that are given a chance")
    bound: Positive | None = setting(None, "the largest atom, in units; none: 4 / (1 − γ)")
    crowding: Annotated[float, Field(ge=1, le=4)] = setting(3.0, "of atoms towards 0; 1 is even")
    gamma: Fraction = setting(0.99, "discount on later rewards")
    n_steps: Size = setting(3, "rewards summed before the target network takes over")
    team_reward: bool = setting(False, "pay every agent the sum of all rewards, not its own")
    clip_reward: bool = setting(False, "learn from the sign of each reward")
    reward_unit: Positive | None = setting(None, "divides rewards; none: the largest seen / 4")
    lr: Positive = setting(3e-3, "Adam's learning rate at the start; it falls to 0 as a cosine")
    soap: bool = setting(False, "Adam steps along each matrix's own axes; false: plain Adam")
    eps: Positive = setting(1e-8, "added to Adam's estimate of a gradient's size")
    clip: Positive | None = setting(10.0, "largest gradient norm")
    tau: Rate = setting(0.1, "how far the target network moves; 1 is a hard copy")
    target_every: Count = setting(1, "updates between its moves")
    epsilon_start: Fraction = setting(1.0, "chance of a random action at the start")
    epsilon_end: Fraction = setting(0.05, "the same at the end")
    epsilon_share: Rate = setting(0.3, "share of the run over which that chance falls")
    epsilon_spread: Fraction = setting(0.0, "1: players explore unequally, from 1 to ε²")
    eval_epsilon: Fraction = setting(0.0, "the same chance when it is scored")
    alpha: Fraction = setting(0.5, "exponent of the priorities; 0 replays uniformly")
    beta: Fraction = setting(0.5, "how much of their bias is undone")
    buffer_size: Count = setting(100_000, "most joint steps kept for replay")
    batch_size: Size = setting(128, "players' steps in an update")
    steps_per_update: Count = setting(16, "joint steps played for each update")
    warmup: Count = setting(1000, "joint steps of random play before the first update")


PRESETS: Presets = {
    "reference": dict(  # in joint steps of two players
        steps=25_000_000, num_envs=1, steps_per_update=2, batch_size=32, warmup=40_000,
        buffer_size=500_000, indication="replacement-one-hot", frames=4, width=512, sigma=0.5,
        normalise=False, atoms=51, bound=10, crowding=1, gamma=0.99, clip_reward=True,
        reward_unit=1, lr=6.25e-5, eps=1.5e-4, clip=None, tau=1, target_every=1000,
        epsilon_start=0.02, epsilon_end=0, epsilon_share=1, eval_epsilon=0.001,
    ),
}  # fmt: skip
TUNED: Presets = {  # defaults for a built-in game, its family, or an option; later rows win
    "built-in": dict(gamma=0.97),  # their rewards come soon, and a short horizon learns sooner
    "catch": dict(steps=48_000, num_envs=64, steps_per_update=32, batch_size=64, atoms=11, bound=4),
    "atari": dict(
        steps=200_000, num_envs=16, batch_size=64, buffer_size=200_000, frames=2, width=128,
        filters=(16, 32, 32), indication="replacement-one-hot", atoms=11, bound=8, crowding=2,
        reward_unit=1, lr=1e-3, tau=0.05, epsilon_spread=1, epsilon_end=0.15, epsilon_share=0.2,
        clip_reward=True, gamma=0.97,
    ),
    "atari ram": dict(
        steps=96_000, batch_size=192, frames=1, indication="inversion", soap=True, sigma=0,
        atoms=17, bound=16, clip_reward=False, alpha=0.2, tau=0.02, warmup=4000,
        epsilon_end=0.2, epsilon_share=0.4,
    ),
}  # fmt: skip


class Network(nn.Module):
    """From stacks [batch, frame, ...] and their players to logits [batch, choice, atom]."""

    def __init__(self, game: GameSpec, config: Config, encoder: Callable[..., nn.Module]) -> None:
        super().__init__()
        self.config, (self.players, _, choices) = config, game.mask_shape
        self.standardise = Standardise(1, game.obs_shape)
        x = self.inputs(torch.zeros(1, config.frames, *game.obs_shape), torch.tensor([0]))
        self.encoder = encoder(tuple(x.shape[1:])).eval()
        sizes = self.encoder(x).shape[1], config.width
        self.value = NoisyMLP([*sizes, config.atoms], config.sigma, config.normalise)
        self.advantage = NoisyMLP([*sizes, choices * config.atoms], config.sigma, config.normalise)

    def inputs(self, obs: Tensor, player: Tensor) -> Tensor:
        """Indications work on grey levels, so any observation is first put on that scale."""
        if self.config.normalise:
            grey, middle, size = 127.5 + 64 * self.standardise(obs), 127.5, 64
        else:
            grey, middle, size = obs * (1.0 if obs.dtype == torch.uint8 else 255.0), 0, 255
        marked = indicate(grey.flatten(1, 2), player, self.players, self.config.indication)
        return (marked - middle) / size

    def forward(self, obs: Tensor, player: Tensor, noisy: bool = True) -> Tensor:
        self.encoder.train(torch.is_grad_enabled())  # for a user's dropout or batch statistics
        features = self.encoder(self.inputs(obs, player))
        value = self.value(features, noisy)[:, None]
        advantage = self.advantage(features, noisy).view(len(obs), -1, self.config.atoms)
        return advantage + (value - advantage.mean(1, keepdim=True))


class Rainbow(nn.Module):
    def __init__(self, game: GameSpec, config: Config) -> None:
        super().__init__()
        game.check_discrete("Rainbow")
        if len(set(game.heads)) > 1 or len(game.heads[0]) > 1:
            raise UsageError("Rainbow needs players with one action head of equal size. Use iql.")
        game.check_team_reward(config.team_reward)
        self.config, even = config, torch.linspace(-1, 1, config.atoms)
        bound = config.bound or 4 / max(1 - config.gamma, 0.001)
        self.atoms = bound * even.sign() * even.abs() ** config.crowding
        self.network = Network(game, config, self.encoder)
        self.target = Target(self.network)
        weights = [weight for weight in self.network.parameters() if weight.requires_grad]
        self.optimiser = Optimiser(weights, config.clip, config.soap, config.eps)
        self.replay = PrioritisedReplay(
            config.buffer_size,
            config.gamma,
            config.n_steps,
            config.alpha,
            config.frames,
            config.device,
        )
        self.unit = RewardUnit(config.reward_unit)
        self.clock = Clock(config.steps, config.steps_per_update)

    def encoder(self, shape: tuple[int, ...]) -> nn.Module:
        """From [batch, *shape] to [batch, feature]. Override this to bring your own."""
        return nature_encoder(shape, self.config.filters, self.config.width, self.config.normalise)

    def loss(self, batch: Steps) -> Tensor:
        """Each step's KL divergence from its target distribution, [batch]."""
        rows, z = torch.arange(len(batch.action)), self.atoms
        with torch.no_grad():
            next_q = log_softmax(self.network(batch.next_obs, batch.player)).exp() @ z
            best = greedy(next_q, batch.next_mask)  # double Q: the online network chooses
            next_p = self.target(batch.next_obs, batch.player)[rows, best].softmax(-1)
            returns = batch.reward[:, None] / self.unit.size + batch.discount[:, None] * z
            wanted = project(returns, next_p, z)

        logits = self.network(batch.obs, batch.player)[rows, batch.action]  # [batch, atom]
        return divergence(wanted, logits.log_softmax(-1))

    @property
    def epsilon(self) -> float:
        config = self.config
        if self.clock.steps < config.warmup:
            return 1.0
        return self.clock.ramp(config.epsilon_start, config.epsilon_end, config.epsilon_share)

    def epsilons(self, copies: int, players: int) -> Tensor:
        """Self-play alone meets one opponent. Unequal chances give each seat a range of them."""
        rank = torch.linspace(-1, 1, copies) if copies > 1 else torch.zeros(1)
        rank = rank[:, None] * (-1) ** torch.arange(players)
        epsilons = self.epsilon ** (1 + self.config.epsilon_spread * rank)[..., None, None]
        return epsilons * (self.epsilon > 0)  # or 0⁰ would make some play at random

    @property
    def lr(self) -> float:
        return self.config.lr * (1 + math.cos(self.clock.ramp(0, math.pi))) / 2

    @torch.no_grad()
    def chances(self, obs: Array, memory: Memory, noisy: bool = False) -> tuple[Tensor, Array]:
        """p [batch, agent, choice, atom], and the next memory: each player's last frames."""
        now = obs.reshape(*obs.shape[:2], -1)
        before = np.tile(0 * now, self.config.frames - 1) if memory is None else memory
        seen = np.concatenate([before, now], -1)
        stacks = torch.as_tensor(seen, device=self.atoms.device)
        stacks = stacks.view(-1, self.config.frames, *obs.shape[2:])
        player = torch.arange(len(stacks), device=stacks.device) % obs.shape[1]
        p = self.network(stacks, player, noisy).softmax(-1).unflatten(0, obs.shape[:2])
        return p, seen[..., now.shape[-1] :]

    def act(self, obs: Array, mask: Array, memory: Memory, explore: bool) -> tuple[Array, Memory]:
        p, memory = self.chances(obs, memory, noisy=explore)
        epsilon = self.epsilons(*obs.shape[:2]) if explore else self.config.eval_epsilon
        return epsilon_greedy((p @ self.atoms)[:, :, None].cpu(), mask, epsilon), memory

    def probabilities(self, obs: Array, mask: Array, memory: Memory) -> Array:
        q = self.chances(obs, memory)[0] @ self.atoms
        return epsilon_greedy_chances(q[:, :, None].cpu(), mask, self.config.eval_epsilon)

    def store(self, step: Transition) -> None:
        config, reward = self.config, step.reward
        reward = 0 * reward + reward.sum(-1, keepdims=True) if config.team_reward else reward
        reward = np.sign(reward) if config.clip_reward else reward
        self.replay.add(step._replace(reward=reward))
        self.unit.observe(reward)
        if config.normalise:  # one scale for all players, or it would tell them apart
            rows = step.obs.reshape(-1, 1, *step.obs.shape[2:])
            self.network.standardise.observe(rows, step.alive)

    def learn(self, step: Transition) -> dict[str, float]:
        self.store(step)
        config, report = self.config, {}
        for update in self.clock.tick(len(step.obs), self.replay.steps_ever >= config.warmup):
            batch = self.replay.sample(config.batch_size, config.beta)
            losses = self.loss(batch)
            self.optimiser.minimise((batch.weight * losses).mean(), self.lr)
            self.replay.prioritise(batch.place, losses.clamp(min=1e-5))
            if update % config.target_every == 0:
                self.target.follow(config.tau)
            report["loss"] = losses.mean().item()
        return report | {"epsilon": self.epsilon, "lr": self.lr, "buffer": self.replay.steps}


if __name__ == "__main__":
    from minimarl.cli import run_file

    run_file(Rainbow)
