"""What every built-in game shares: many copies in one set of arrays, and a time limit."""

from abc import ABC, abstractmethod

import numpy as np

from minimarl.interface import Array, GameSpec, View


class BatchedGame(ABC):
    """A subclass says how copies start, move and look; its options are its keyword arguments."""

    def __init__(
        self,
        copies: int,
        seed: int | None,
        *,
        agents: int,
        obs_size: int,
        choices: int,
        limit: int,
        opposed: bool = False,
    ) -> None:
        names = tuple(f"agent_{index}" for index in range(agents))
        heads = ((choices,),) * agents
        self.spec = GameSpec(names, (obs_size,), (agents * obs_size,), heads, opposed=opposed)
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
        """A new float32 array, [batch, agent, feature]."""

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
        return View(obs, obs.reshape(self.copies, -1), self.mask, self.alive)

    def close(self) -> None:  # noqa: B027 (arrays need no closing)
        pass
