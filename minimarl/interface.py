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
    continuous: bool = False  # then each head is one number in [-1, 1]
    opposed: bool = False  # one agent's gain is another's loss

    @property
    def mask_shape(self) -> tuple[int, int, int]:
        return len(self.agents), max(map(len, self.heads)), max(map(max, self.heads))

    def full_mask(self) -> Array:
        """Every real choice, [agent, head, choice]. A padding head has choice 0 alone."""
        sizes = [own + (1,) * (self.mask_shape[1] - len(own)) for own in self.heads]
        return np.arange(self.mask_shape[2]) < np.array(sizes)[..., None]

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
    next_alive: Array  # after a time limit: those who would have played on
    reward: Array  # [batch, agent]
    terminated: Array  # [batch, agent], nothing more can happen to this agent
    truncated: Array  # [batch], the episode was cut short
    action: Array  # [batch, agent, head]
    memory: Memory  # as it was before obs was seen

    @property
    def ended(self) -> Array:
        return self.truncated | ~self.next_alive.any(-1)


class Game(Protocol):
    """Many copies of a game. Arrays that it has returned never change afterwards."""

    spec: GameSpec
    copies: int

    def reset(self, which: Array) -> View: ...
    def step(self, action: Array) -> tuple[View, Array, Array, Array]: ...
    def render(self) -> Array: ...
    def close(self) -> None: ...


class Learner(Protocol):
    """An algorithm. It is also an nn.Module, whose state_dict is all that a checkpoint saves."""

    def act(self, obs: Array, mask: Array, memory: Memory, explore: bool) -> tuple[Array, Memory]:
        """Choose actions [batch, agent, head]. The caller owns the memory."""

    def learn(self, step: Transition) -> dict[str, float]:
        """Store the step, update when due, and return what to log."""

    def state_dict(self) -> dict[str, Any]: ...
