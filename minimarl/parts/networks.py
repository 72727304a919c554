"""The agents' Q-network."""

import math
import operator
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from minimarl.interface import Array, GameSpec, Memory
from minimarl.parts.scaling import Standardise
from minimarl.settings import Settings, Sizes, setting


@dataclass(frozen=True)
class NetworkSettings(Settings):
    hidden: Sizes = setting((64, 64), "widths of the hidden layers")
    recurrent: bool = setting(False, "give each agent a memory: a GRU after the hidden layers")
    share: bool = setting(True, "one network for all agents, told which agent it plays")
    normalise: bool = setting(True, "standardise observations, and use LayerNorm")
    soap: bool = setting(True, "Adam steps along each matrix's own axes; false: plain Adam")


@dataclass(frozen=True)
class QSettings(NetworkSettings):
    dueling: bool = setting(True, "write Q as a state value plus an advantage")


def encoder(shape: tuple[int, ...], width: int) -> nn.Module:
    """A first layer, from [batch, *shape] to [batch, width]. Images are convolved down to 8 × 8."""
    layers: list[nn.Module] = []
    while len(shape) == 3 and (not layers or max(shape[1:]) > 8):
        stride = 2 if max(shape[1:]) > 8 else 1
        layers += [nn.Conv2d(shape[0], 16, 3, stride, padding=1), nn.ReLU()]
        shape = (16, *(math.ceil(side / stride) for side in shape[1:]))
    last = nn.Linear(math.prod(shape), width)
    return nn.Sequential(*layers, nn.Flatten(), last) if layers else last


class AgentNetwork(nn.Module):
    """One set of weights that plays `agents` agents: [time, batch, agent, ...] to `outputs`."""

    def __init__(self, game: GameSpec, agents: int, outputs: int, config: NetworkSettings) -> None:
        super().__init__()
        self.encoder = encoder(game.obs_shape, config.hidden[0])
        self.identity = nn.Parameter(0.1 * torch.randn(agents, config.hidden[0]))  # a one-hot input
        self.body = nn.Sequential()
        for index, width in enumerate(config.hidden):
            if index:
                self.body.append(nn.Linear(config.hidden[index - 1], width))
            norm = [nn.LayerNorm(width)] if config.normalise else []
            self.body.extend([*norm, nn.ReLU(inplace=True)])
        self.gru = nn.GRU(width, width) if config.recurrent else None
        self.head = nn.Linear(width, outputs)
        self.head.weight.data *= 0.1  # values start near 0, so early targets are mostly reward

    def forward(self, obs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        x = self.body(self.encoder(obs.flatten(0, 2)).unflatten(0, obs.shape[:3]) + self.identity)
        if self.gru is not None:
            recalled, last = self.gru(x.flatten(1, 2), memory.flatten(0, 1)[None].contiguous())
            x, memory = x + recalled.view_as(x), last.view_as(memory)
        return self.head(x), memory


class QNetwork(nn.Module):
    """Each agent's value of each choice in each of its action heads, from its own observations."""

    def __init__(self, game: GameSpec, config: NetworkSettings) -> None:
        super().__init__()
        game.check_discrete("Q-learning")
        agents, self.heads, choices = game.mask_shape
        self.config, self.dueling = config, getattr(config, "dueling", False)
        self.memory_size = config.hidden[-1] * config.recurrent
        self.standardise = Standardise(agents, game.obs_shape)
        count, outputs = 1 if config.share else agents, self.heads * (self.dueling + choices)
        networks = [AgentNetwork(game, agents // count, outputs, config) for _ in range(count)]
        self.networks = nn.ModuleList(networks)

    def forward(self, obs: Tensor, memory: Tensor) -> Tensor:
        """[time, batch, agent, head, choice], with `memory` as it was before the first step."""
        return self.unroll(obs, memory)[0]

    def unroll(self, obs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        obs = self.standardise(obs) if self.config.normalise else obs.float()
        xs, hs = obs.chunk(len(self.networks), 2), memory.chunk(len(self.networks), 1)
        qs, memories = zip(*map(operator.call, self.networks, xs, hs, strict=True), strict=True)
        q = torch.cat(qs, 2).unflatten(-1, (self.heads, -1))
        if self.dueling:
            value, advantage = q[..., :1], q[..., 1:]
            q = advantage + (value - advantage.mean(-1, keepdim=True))
        return q, torch.cat(memories, 1)

    @torch.no_grad()
    def step(self, obs: Array, memory: Memory = None) -> tuple[Tensor, Array]:
        """One moment of play: values [batch, agent, head, choice], and the next memory."""
        x = torch.as_tensor(obs, device=self.standardise.mean.device)
        blank = torch.zeros(*x.shape[:2], self.memory_size, device=x.device)
        q, after = self.unroll(x[None], blank if memory is None else blank.new_tensor(memory))
        return q[0].cpu(), after.cpu().numpy()
