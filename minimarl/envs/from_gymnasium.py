"""A Gymnasium game as a PettingZoo one: with one agent, or one for each part of its spaces."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
import pettingzoo

from minimarl.envs.spaces import Actions, check_space, parts_of
from minimarl.envs.tidy import after_reset, after_step
from minimarl.envs.translator import mask_in
from minimarl.errors import UsageError


def first_legal(space: Any, mask: Any = None) -> Any:
    actions = Actions(space)
    return actions.action(np.array([legal.argmax() for legal in actions.legal(mask)]))


def in_any_wrapper(env: gymnasium.Env[Any, Any], name: str) -> Any:
    return env.get_wrapper_attr(name) if env.has_wrapper_attr(name) else None


class FromGymnasium(pettingzoo.ParallelEnv):
    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        self.env, self.metadata, self.possible_agents = env, env.metadata, ["agent_0"]
        for kind in ("observation_space", "action_space"):
            if getattr(env, kind, None) is None:
                raise UsageError(f"The game has no {kind}. Set self.{kind} in its __init__.")
            check_space(getattr(env, kind))
        self.max_episode_steps = in_any_wrapper(env, "_max_episode_steps")  # a TimeLimit's
        self.action_masks = in_any_wrapper(env, "action_masks")
        self.keys: dict[Any, Any] = {}  # each agent's place in the spaces, if there are several
        seen, played = parts_of(env.observation_space), parts_of(env.action_space)
        if played and seen.keys() == played.keys() and self.pays_each(played):
            self.keys = {f"agent_{key}" if isinstance(key, int) else key: key for key in played}
            self.possible_agents = list(self.keys)

    @property
    def unwrapped(self) -> Any:
        return self.env.unwrapped

    def pays_each(self, played: dict[Any, Any]) -> bool:
        """Only a step tells several agents from one agent whose action has several parts."""
        if getattr(self.unwrapped, "n_agents", None) == len(played):
            return True
        seen, info = after_reset(self.env.reset(seed=1))
        masks = self.action_masks() if callable(self.action_masks) else mask_in(None, info)
        if masks is None:
            masks = {key: mask_in(seen[key], None) for key in played}
        reward = after_step(self.env.step(first_legal(self.env.action_space, masks)))[1]
        return isinstance(reward, Mapping) or np.ndim(reward) > 0

    def own(self, agent: Any, joint: Any) -> Any:
        return joint[self.keys[agent]] if self.keys else joint

    def observation_space(self, agent: Any) -> Any:
        return self.own(agent, self.env.observation_space)

    def action_space(self, agent: Any) -> Any:
        return self.own(agent, self.env.action_space)

    def each(self, joint: Any) -> Any:
        """By agent. What is given once, for all of several agents, stays as it is."""
        if not self.keys:
            return {"agent_0": joint}
        if isinstance(joint, Mapping) or np.isscalar(joint) or joint is None:
            return joint
        return dict(zip(self.keys, joint, strict=True))

    def infos(self, info: Any) -> dict[Any, Any]:
        masks = self.each(info.get("action_mask")) if self.keys else None
        if masks is None:
            return {a: info.get(a, info) if self.keys else info for a in self.possible_agents}
        return {agent: {**info, "action_mask": masks.get(agent)} for agent in self.keys}

    def reset(self, seed: int | None = None, options: Any = None) -> Any:
        seen, info = after_reset(self.env.reset(seed=seed, options=options))
        self.agents = self.possible_agents[:]
        return self.each(seen), self.infos(info)

    def step(self, actions: dict[Any, Any]) -> Any:
        self.agents = list(actions)  # one who has finished does not come back
        if not self.keys:
            joint = actions["agent_0"]
        elif isinstance(self.env.action_space, gymnasium.spaces.Dict):
            joint = actions
        else:  # a Tuple needs an action even from one who has finished
            own = (
                actions[a] if a in actions else first_legal(self.action_space(a)) for a in self.keys
            )
            joint = tuple(own)
        *columns, info = after_step(self.env.step(joint))
        return *map(self.each, columns), self.infos(info or {})

    def render(self) -> Any:
        return self.env.render()

    def close(self) -> None:
        self.env.close()
