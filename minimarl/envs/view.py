"""The games that users step by hand, as PettingZoo ParallelEnvs."""

from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv
from pettingzoo.utils import BaseParallelWrapper

from minimarl.envs.batched import BatchedGame
from minimarl.errors import UsageError
from minimarl.interface import Array


class BuiltInEnv(ParallelEnv):
    """One copy of a built-in game."""

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 5}
    render_mode = "rgb_array"

    def __init__(self, name: str, game: BatchedGame) -> None:
        self.game, self.name, spec = game, name, game.spec
        self.possible_agents, self.agents = list(spec.agents), list[str]()
        self.state_space = spaces.Box(-np.inf, np.inf, spec.state_shape)
        self.observation_spaces = {
            agent: spaces.Box(-np.inf, np.inf, spec.obs_shape) for agent in spec.agents
        }
        self.action_spaces = {
            agent: spaces.Discrete(heads[0])
            for agent, heads in zip(spec.agents, spec.heads, strict=True)
        }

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
        return self.by_agent(view.obs[0]), {agent: {} for agent in self.agents}

    def step(self, actions: dict[str, Any]) -> Any:
        if not self.agents:
            raise UsageError("No episode is under way: call reset() first.")
        joint = np.zeros((1, *self.game.spec.mask_shape[:2]), int)
        for agent in self.agents:
            if actions.get(agent) not in self.action_space(agent):
                raise UsageError(
                    f"{agent} needs an action in {self.action_space(agent)}, "
                    f"not {actions.get(agent)!r}."
                )
            joint[0, self.possible_agents.index(agent)] = actions[agent]
        view, reward, terminated, truncated = self.game.step(joint)
        columns = (
            view.obs[0],
            reward[0].tolist(),
            terminated[0].tolist(),
            (truncated[0] & view.alive[0]).tolist(),
        )
        outcome = *map(self.by_agent, columns), {agent: {} for agent in self.agents}
        self.agents = [a for a in self.agents if not outcome[2][a] and not outcome[3][a]]
        return outcome

    def state(self) -> Array:
        return self.game.view().state[0]

    def render(self) -> Array:
        return self.game.render()


class Tolerant(BaseParallelWrapper):
    """An outside game that ignores actions for agents who have left, as the built-in ones do."""

    def step(self, actions: dict[Any, Any]) -> Any:
        return self.env.step({agent: actions[agent] for agent in self.env.agents})
