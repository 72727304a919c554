"""What every built-in game shares: many copies in one set of arrays, and a time limit."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from minimarl.interface import Array, GameSpec, View


class Player(NamedTuple):
    obs_size: int  # unused in a game with images
    heads: tuple[int, ...]


def numbered(*players: Player) -> dict[str, Player]:
    return {f"agent_{index}": player for index, player in enumerate(players)}


class BatchedGame(ABC):
    """A subclass says how copies start, move and look; its options are its keyword arguments."""

    def __init__(
        self,
        copies: int,
        seed: int | None,
        players: Mapping[str, Player],
        limit: int,
        *,
        opposed: bool = False,
        continuous: bool = False,
        image: tuple[int, int, int] | None = None,
    ) -> None:
        agents, self.obs_sizes = len(players), [player.obs_size for player in players.values()]
        shape, heads = image or (max(self.obs_sizes),), tuple(p.heads for p in players.values())
        joined = (agents * shape[0], *shape[1:])
        self.spec = GameSpec(tuple(players), shape, joined, heads, continuous, opposed)
        self.copies, self.limit, self.rng = copies, limit, np.random.default_rng(seed)
        self.time = np.zeros(copies, int)
        self.alive = np.ones((copies, agents), bool)
        self.mask = np.tile(self.spec.full_mask(), (copies, 1, 1, 1))

    @abstractmethod
    def restart(self, which: Array) -> None:
        """Put the copies with these indices at the start of an episode."""

    @abstractmethod
    def advance(self, action: Array) -> tuple[Array, Array]:
        """Play actions [batch, agent, head]; return rewards, and which agents have finished."""

    @abstractmethod
    def observe(self) -> Array:
        """A new array: float32 [batch, agent, feature] padded with zeros, or images of bytes."""

    @abstractmethod
    def render(self) -> Array:
        """The first copy as an RGB image."""

    def reset(self, which: Array) -> View:
        self.time[which] = 0
        self.alive = self.alive | which[:, None]
        self.restart(np.flatnonzero(which))
        return self.view()

    def step(self, action: Array) -> tuple[View, Array, Array, Array]:
        self.time += 1
        reward, finished = self.advance(action)
        terminated = self.alive & finished
        self.alive = self.alive & ~terminated
        truncated = (self.time >= self.limit) & self.alive.any(-1)
        return self.view(), reward, terminated, truncated

    def view(self) -> View:
        obs = self.observe()
        return View(obs, obs.reshape(self.copies, *self.spec.state_shape), self.mask, self.alive)

    def close(self) -> None:  # noqa: B027 (arrays need no closing)
        pass
