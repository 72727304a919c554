"""A policy and a state value for each agent: shared or separate, recurrent or not.

Both are made of `QNetwork`s: with no dueling head, that is just a number for each choice.
"""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from minimarl.interface import GameSpec
from minimarl.parts.distributions import Choices, Dials, Mixed
from minimarl.parts.networks import NetworkSettings, QNetwork
from minimarl.parts.scaling import Standardise
from minimarl.settings import setting


@dataclass(frozen=True)
class PolicyValueSettings(NetworkSettings):
    centralised: bool = setting(True, "each critic sees every agent's observation")


class PolicyNetwork(nn.Module):
    def __init__(self, game: GameSpec, config: PolicyValueSettings) -> None:
        super().__init__()
        self.game, self.is_dial = game, torch.tensor(game.dials())[..., None]
        fewest = 2 if game.continuous else 1  # a dial has a mean and a spread
        heads = tuple(tuple(max(size, fewest) for size in own) for own in game.heads)
        self.networks = QNetwork(replace(game, heads=heads, continuous=False), config)

    def forward(
        self, obs: Tensor, mask: Tensor, memory: Tensor
    ) -> tuple[Choices | Dials | Mixed, Tensor]:
        output, memory = self.networks.unroll(obs, memory)
        if not self.game.continuous:
            return Choices(output, mask), memory
        if self.game.mixed:
            return Mixed(output, mask, self.is_dial), memory
        return Dials.learned(output, self.is_dial), memory


class Critic(nn.Module):
    """V_i of agent i's observation and, if centralised, everyone else's after it.

    Beside a vector it sees i's mask too, since what is legal decides what a moment is worth.
    """

    def __init__(self, game: GameSpec, config: PolicyValueSettings) -> None:
        super().__init__()
        agents = len(game.agents)
        self.seen = agents if config.centralised else 1
        self.sees_mask = len(game.obs_shape) == 1
        legal = math.prod(game.mask_shape[1:]) * self.sees_mask
        shape = (self.seen * game.obs_shape[0] + legal, *game.obs_shape[1:])
        view = replace(game, obs_shape=shape, heads=((1,),) * agents, continuous=False)
        self.networks = QNetwork(view, config)

    def inputs(self, obs: Tensor, mask: Tensor) -> Tensor:
        """Rotations are views of a doubled row, since a copy grows as the agents' cube."""
        twice, size = torch.cat([obs, obs], 2).flatten(2, 3), obs.shape[3]
        seen = twice.unfold(2, self.seen * size, size)[:, :, : obs.shape[2]].movedim(-1, 3)
        return torch.cat([seen, mask.flatten(3)], -1) if self.sees_mask else seen.contiguous()

    def forward(self, obs: Tensor, mask: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Values [time, batch, agent], and the next memory."""
        value, memory = self.networks.unroll(self.inputs(obs, mask), memory)
        return value[..., 0, 0], memory


class ValueScale(Standardise):
    """Each agent's running mean and spread of returns, so that its critic predicts z-scores."""

    def __init__(self, agents: int, spread: float = 1.0) -> None:
        super().__init__(agents, (1,))
        self.variance.fill_(spread**2)

    def shrink(self, returns: Tensor) -> Tensor:
        mean = self.mean[:, 0]
        rounding = 1e-6 * mean.abs() + 1e-30
        return (returns - mean) / self.variance[:, 0].sqrt().maximum(rounding)

    def restore(self, scores: Tensor) -> Tensor:
        return scores * self.variance[:, 0].sqrt() + self.mean[:, 0]
