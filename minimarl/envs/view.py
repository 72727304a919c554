"""The games that users step by hand, as PettingZoo ParallelEnvs."""

from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from minimarl.envs.batched import BatchedGame
from minimarl.errors import UsageError
from minimarl.interface import Array


def space_of(heads: tuple[int, ...], continuous: bool) -> spaces.Space[Any]:
    if continuous:
        return spaces.Box(0, 1, (len(heads),))  # mpe2's range
    return spaces.Discrete(heads[0]) if len(heads) == 1 else spaces.MultiDiscrete([*heads])


def space_like(obs: Array) -> spaces.Box:
    if obs.dtype == np.uint8:
        return spaces.Box(0, 255, obs.shape, np.uint8)
    return spaces.Box(-np.inf, np.inf, obs.shape)


class BuiltInEnv(ParallelEnv):
    """One copy of a built-in game."""

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 5}
    render_mode = "rgb_array"

    def __init__(self, name: str, game: BatchedGame) -> None:
        self.game, self.name, spec = game, name, game.spec
        self.possible_agents, self.agents = list(spec.agents), list[str]()
        blanks = self.unpadded(game.reset(np.ones(1, bool)).obs)
        self.state_space = space_like(self.state())
        self.observation_spaces = self.for_all(map(space_like, blanks))
        self.action_spaces = self.for_all(space_of(heads, spec.continuous) for heads in spec.heads)

    @property
    def np_random(self) -> np.random.Generator:
        """Where wrappers look for the game's chance."""
        return self.game.rng

    def for_all[T](self, values: Iterable[T]) -> dict[str, T]:
        return dict(zip(self.possible_agents, values, strict=True))

    def unpadded(self, obs: Array) -> list[Array]:
        if len(self.game.spec.obs_shape) == 3:
            return [np.moveaxis(image, 0, -1) for image in obs[0]]  # channels last, as is usual
        return [own[:size] for own, size in zip(obs[0], self.game.obs_sizes, strict=True)]

    def __str__(self) -> str:
        return self.name

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def by_agent(self, values: Any) -> dict[str, Any]:
        return {agent: values[self.possible_agents.index(agent)] for agent in self.agents}

    def reset(self, seed: int | None = None, options: Any = None) -> Any:
        if seed is not None:
            self.game.rng = np.random.default_rng(seed)
        self.agents = self.possible_agents[:]
        view = self.game.reset(np.ones(1, bool))
        return self.by_agent(self.unpadded(view.obs)), {agent: {} for agent in self.agents}

    def step(self, actions: dict[str, Any]) -> Any:
        if not self.agents:
            raise UsageError("No episode is under way: call reset() first.")
        spec = self.game.spec
        joint = np.zeros((1, *spec.mask_shape[:2]), float if spec.continuous else int)
        for agent in self.agents:
            given, space = actions.get(agent), self.action_space(agent)
            action: Any = np.asarray(given, np.float32) if spec.continuous else given
            if action not in space:
                raise UsageError(f"{agent} needs an action in {space}, not {given!r}.")
            own = 2 * np.ravel(action) - 1 if spec.continuous else np.ravel(action)
            joint[0, self.possible_agents.index(agent), : len(own)] = own
        view, reward, terminated, truncated = self.game.step(joint)
        columns = (
            self.unpadded(view.obs),
            reward[0].tolist(),
            terminated[0].tolist(),
            (truncated[0] & view.alive[0]).tolist(),
        )
        outcome = *map(self.by_agent, columns), {agent: {} for agent in self.agents}
        self.agents = [a for a in self.agents if not outcome[2][a] and not outcome[3][a]]
        return outcome

    def state(self) -> Array:
        return np.concatenate(self.unpadded(self.game.observe()), -1)

    def render(self) -> Array:
        return self.game.render()
