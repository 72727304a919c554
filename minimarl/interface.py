"""What games and algorithms know of each other. Axes run [time, batch, agent, feature]."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from minimarl.errors import UsageError

type Array = np.ndarray[Any, Any]
type Memory = Array | None  # [batch, agent, feature]; None is a blank one


@dataclass(frozen=True)
class GameSpec:
    """A game's spaces. Unequal agents are padded to the largest."""

    agents: tuple[str, ...]
    obs_shape: tuple[int, ...]  # (feature,) or (channel, height, width)
    state_shape: tuple[int, ...]
    heads: tuple[tuple[int, ...], ...]  # for each agent, the choices in each of its action heads
    continuous: bool = False  # then each head with one choice is a number in [-1, 1]
    opposed: bool = False  # there are several teams, and rewards must not be added across them

    @property
    def mask_shape(self) -> tuple[int, int, int]:
        return len(self.agents), max(map(len, self.heads)), max(map(max, self.heads))

    @property
    def mixed(self) -> bool:
        """Some heads are numbers, and others choices. An action is then all floats."""
        return self.continuous and self.mask_shape[2] > 1

    def dials(self) -> Array:
        """[agent, head], true where the action is a number."""
        real = np.arange(self.mask_shape[1]) < np.array([[len(own)] for own in self.heads])
        return self.continuous & real & (self.full_mask().sum(-1) == 1)

    def full_mask(self) -> Array:
        """Every real choice, [agent, head, choice]. A padding head has choice 0 alone."""
        sizes = [own + (1,) * (self.mask_shape[1] - len(own)) for own in self.heads]
        return np.arange(self.mask_shape[2]) < np.array(sizes)[..., None]

    def check_discrete(self, method: str) -> None:
        if self.continuous:
            others = "mappo" if self.mixed else "maddpg, masac or mappo"
            raise UsageError(f"{method} needs discrete actions; for a Box, use {others}.")

    def check_team_reward(self, wanted: bool) -> None:
        if wanted and self.opposed:
            raise UsageError("team_reward adds up the rewards, but these are opposed. Turn it off.")


class View(NamedTuple):  # every copy of a game at one moment
    obs: Array  # [batch, agent, *obs_shape]
    state: Array  # [batch, *state_shape]
    mask: Array  # [batch, agent, head, choice], true where legal
    alive: Array  # [batch, agent], true for those who act next


class Transition(NamedTuple):
    """One step of every copy. At an episode's end the next_ fields are its last, not the reset."""

    obs: Array
    state: Array  # the joined observations, or the game's state() if the learner `needs_state`
    mask: Array
    alive: Array
    next_obs: Array
    next_state: Array
    next_mask: Array
    next_alive: Array  # those who play on, or would have but for a time limit
    reward: Array  # [batch, agent]
    terminated: Array  # [batch, agent], nothing more can happen to this agent
    truncated: Array  # [batch], the episode was cut short
    action: Array  # [batch, agent, head]
    memory: Memory  # as it was before obs was seen
    cut_off: Array | bool = False  # [batch], an agent was truncated, and the others play on

    @property
    def ended(self) -> Array:
        return self.truncated | ~self.next_alive.any(-1)


class Game(Protocol):
    """Many copies of a game. Arrays that it has returned never change afterwards."""

    spec: GameSpec
    copies: int
    limit: int  # the most steps that it says an episode has, or 0

    def reset(self, which: Array) -> View: ...
    def step(self, action: Array) -> tuple[View, Array, Array, Array]: ...
    def render(self) -> Array: ...
    def close(self) -> None: ...


class Learner(Protocol):
    """An algorithm. It is also an nn.Module, whose state_dict is all that a checkpoint saves.

    If its policy is a distribution it says `stochastic = True`, and exploring samples from it.
    Its `probabilities(obs, mask, memory)` are then [batch, agent, head, choice].
    """

    def act(self, obs: Array, mask: Array, memory: Memory, explore: bool) -> tuple[Array, Memory]:
        """Choose actions [batch, agent, head]. The caller owns the memory."""

    def learn(self, step: Transition) -> dict[str, float]:
        """Store the step, update when due, and return what to log."""

    def state_dict(self) -> dict[str, Any]: ...
