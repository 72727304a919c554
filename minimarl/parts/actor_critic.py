"""Policies and critics, one of each for every agent.

Agent i learns from its own picture of all the agents j, so these tensors have the axes
[time, batch, i, j, ...]. Real play gives every i the same picture; imagined play does not.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from minimarl.errors import UsageError
from minimarl.interface import Array, GameSpec
from minimarl.parts.distributions import Choices, Dials, ExactChoices, as_vectors, real_heads
from minimarl.parts.replay import Batch
from minimarl.parts.scaling import Standardise
from minimarl.parts.stacked import StackedMLP
from minimarl.settings import Count, Positive, Settings, Size, Sizes, setting


@dataclass(frozen=True)
class ActorCriticSettings(Settings):
    hidden: Sizes = setting((64, 64), "widths of the hidden layers")
    normalise: bool = setting(True, "use LayerNorm")
    centralised: bool = setting(True, "each critic sees every agent's observation and action")
    linear_critic: bool = setting(True, "it has an output for each of its agent's discrete choices")
    team_reward: bool = setting(False, "pay every agent the sum of all rewards, not its own")
    opponent_models: bool = setting(False, "predict the others' actions; never read their policies")
    opponent_hidden: Sizes = setting((64,), "widths of those models' hidden layers")
    opponent_lr: Positive = setting(3e-3, "their learning rate")
    opponent_memory: Count = setting(3072, "the newest steps, which they learn from")
    opponent_batch: Size = setting(64, "steps in one of their updates")


class Experience(NamedTuple):
    obs: Tensor  # [time + 1, batch, i, j, feature]
    mask: Tensor  # [time + 1, batch, i, j, head, choice]
    alive: Tensor  # [time + 1, batch, i, j]
    action: Tensor  # [time, batch, i, j, head, choice]
    reward: Tensor  # [time, batch, i]
    terminated: Tensor  # [time, batch, i]
    valid: Tensor  # [time, batch, i], true where i really acted


def experience(batch: Batch, team_reward: bool) -> Experience:
    def for_each_agent(x: Tensor) -> Tensor:
        return x[:, :, None].expand(-1, -1, x.shape[2], *x.shape[2:])

    action = as_vectors(batch.action, batch.mask.shape[-1])
    reward = (
        batch.reward.sum(-1, keepdim=True).expand_as(batch.reward) if team_reward else batch.reward
    )
    pictures = map(for_each_agent, (batch.obs, batch.mask, batch.alive, action))
    valid = batch.valid[..., None] & batch.alive[:-1]
    return Experience._make([*pictures, reward, batch.terminated, valid])


def side_by_side(batches: list[Experience]) -> Experience:
    return Experience._make(torch.cat(parts, 1) for parts in zip(*batches, strict=True))


def in_pieces(play: Experience, window: int) -> Experience:
    """Pieces of exactly `window` steps, the last padded, so that batches can be joined."""
    length, pieces = len(play.valid), []
    for start in range(0, length, window):
        times = torch.arange(start, start + window + 1, device=play.valid.device)
        views = (field[times.clamp(max=length)] for field in play[:3])
        *steps, valid = (field[times[:-1].clamp(max=length - 1)] for field in play[3:])
        pieces.append(Experience._make([*views, *steps, valid & (times[:-1, None, None] < length)]))
    return side_by_side(pieces)


def own(pictures: Tensor) -> Tensor:
    """Each agent's picture of itself: from [time, batch, i, j, ...] to [time, batch, i, ...]."""
    return pictures.diagonal(0, 2, 3).movedim(-1, 2)


def joint_action(mine: Tensor, theirs: Tensor) -> Tensor:
    """Put agent i's own action into its picture of the others'. Only its own has a gradient."""
    is_me = torch.eye(mine.shape[2], dtype=torch.bool, device=mine.device)[..., None, None]
    return torch.where(is_me, mine[:, :, :, None], theirs.detach())


class Policies(nn.Module):
    """A network for each of `players`, from that agent's observation alone to its action.

    Continuous actions get Gaussian `noise` of a fixed size, or with None a learned one.
    """

    def __init__(
        self,
        game: GameSpec,
        players: Sequence[int],
        hidden: Sequence[int],
        normalise: bool,
        noise: float | None = None,
        exact: bool = False,
    ) -> None:
        super().__init__()
        if len(game.obs_shape) > 1:
            raise UsageError("This method takes vectors, and the game has images. Use mappo.")
        if game.mixed:
            raise UsageError("This method takes discrete or Box actions, not both. Use mappo.")
        _, self.heads, choices = game.mask_shape
        self.continuous, self.noise, self.exact = game.continuous, noise, exact
        self.real = real_heads(game.heads)[list(players)]
        outputs = self.heads * (2 if game.continuous else choices)
        self.networks = StackedMLP(len(players), [game.obs_shape[0], *hidden, outputs], normalise)

    def forward(self, obs: Tensor, mask: Tensor) -> Choices | Dials:
        output = self.networks(obs).unflatten(-1, (self.heads, -1))
        if not self.continuous:
            return (ExactChoices if self.exact else Choices)(output, mask)
        if self.noise is None:
            return Dials.learned(output, self.real)
        mean = output[..., :1]
        return Dials(mean, torch.full_like(mean, self.noise).log(), self.real)

    @torch.no_grad()
    def act(self, scale: Standardise, obs: Array, mask: Array, explore: bool) -> Array:
        seen, legal = (torch.as_tensor(x, device=self.real.device) for x in (obs, mask))
        policy = self(scale(seen), legal)
        return policy.as_played(policy.draw() if explore else policy.most_likely())

    @torch.no_grad()
    def probabilities(self, scale: Standardise, obs: Array, mask: Array) -> Array:
        seen, legal = (torch.as_tensor(x, device=self.real.device) for x in (obs, mask))
        return self(scale(seen), legal).log_p.exp().cpu().numpy()


class Critics(nn.Module):
    """Q_i of i's picture of everyone, or of itself alone. With `twins`, several for each agent.

    A network is trained only at one-hot actions, so its slope between them is a guess, and can
    point the wrong way. `linear_critic` makes Q_i linear in i's own action, and the slope exact.
    """

    def __init__(self, game: GameSpec, config: ActorCriticSettings, twins: int = 1) -> None:
        super().__init__()
        game.check_team_reward(config.team_reward)
        agents, heads, choices = game.mask_shape
        self.centralised, self.twins = config.centralised, twins
        inputs = (game.obs_shape[0] + heads * choices) * (agents if config.centralised else 1)
        self.linear = config.linear_critic and not game.continuous
        outputs = 1 + heads * choices * self.linear
        self.networks = StackedMLP(
            agents * twins, [inputs, *config.hidden, outputs], config.normalise
        )

    def forward(self, obs: Tensor, action: Tensor, alive: Tensor) -> Tensor:
        """[time, batch, i, twin]"""
        given = joint_action(torch.zeros_like(own(action)), action) if self.linear else action
        seen = torch.cat([obs, given.flatten(-2)], -1) * alive[..., None]
        x = seen.flatten(-2) if self.centralised else own(seen)
        x = x.repeat_interleave(self.twins, 2) if self.twins > 1 else x
        q = self.networks(x).view(*alive.shape[:3], self.twins, -1)
        if self.linear:
            return q[..., 0] + (q[..., 1:] * own(action).flatten(-2)[:, :, :, None]).sum(-1)
        return q[..., 0]
