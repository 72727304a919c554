"""The many ways in which games report a step, turned into PettingZoo's one."""

import inspect
from annotationlib import Format
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from typing import Any

import numpy as np
from pettingzoo.utils import BaseParallelWrapper

from minimarl.errors import GameFault, UsageError

LIMITS = ("max_cycles", "max_steps", "max_episode_steps", "_max_episode_steps")
NO_LIMIT = 10**6  # or more steps: a way of saying that there is none


def after_reset(outcome: Any) -> tuple[Any, Any]:
    is_pair = isinstance(outcome, tuple | list) and len(outcome) == 2
    if not is_pair or not isinstance(outcome[1], Mapping | None):
        raise UsageError(
            "The game's reset() has the old form, or another. "
            "It must return (observations, infos), and infos must be a dictionary."
        )
    return outcome[0], outcome[1] or {}


def after_step(outcome: Any) -> Any:
    if not isinstance(outcome, (tuple, list)) or len(outcome) != 5:
        raise UsageError(
            "The game's step() has the old form. It must return five values: "
            "(observations, rewards, terminated, truncated, infos)."
        )
    return outcome


class Tidy(BaseParallelWrapper):
    """Every column of a step is a dictionary by agent, and `agents` holds those who play on.

    Actions for agents who have left are ignored, as in the built-in games.
    """

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.agents: list[Any] = []
        self.everyone = list(getattr(env, "possible_agents", []))
        self.masker = self.declared("action_masks")
        self.masks_apart = False  # some were in no observation and no info

    def declared(self, name: str) -> Any:
        """An attribute of the game, or of the one beneath its wrappers."""
        found = getattr(self.env, name, None)
        return getattr(self.env.unwrapped, name, None) if found is None else found

    @property
    def time_limit(self) -> int:
        """The most steps that the game says an episode has, or 0."""
        limits = [self.declared(name) for name in LIMITS]
        whole = [int(n) for n in limits if isinstance(n, int | np.integer)]
        return max((n for n in whole if n < NO_LIMIT), default=0)

    def by_agent(self, what: str, column: Any) -> dict[Any, Any]:
        if not hasattr(column, "items"):
            if np.isscalar(column) or column is None or len(column) != len(self.everyone):
                raise GameFault(f"{what} must be given for each agent, not as {column!r:.100}")
            column = dict(zip(self.everyone, column, strict=True))
        return {agent: value for agent, value in column.items() if value is not None}

    def rewards(self, paid: Any) -> dict[Any, Any]:
        if not hasattr(paid, "items") and np.size(paid) == 1 and paid is not None:
            share = np.asarray(paid, float).item() / len(self.agents)  # of the team's reward
            return dict.fromkeys(self.agents, share)
        paid = self.by_agent("rewards", paid)
        if (total := paid.pop("__all__", None)) is not None and not paid:
            return self.rewards(total)
        if strangers := paid.keys() - self.everyone:
            raise GameFault(f"{strangers} got a reward, but possible_agents is {self.everyone}")
        return paid

    def endings(self, flags: Any) -> dict[Any, Any]:
        if not hasattr(flags, "items") and np.size(flags) == 1:
            return {"__all__": bool(flags)}
        return self.by_agent("terminated and truncated", flags)

    def with_masks(self, infos: Mapping[Any, Any], agents: list[Any]) -> Any:
        """Put what `action_masks()`, or `action_masks(agent)`, says into the infos."""
        if not callable(self.masker) or not agents:
            return infos
        parameters = inspect.signature(self.masker, annotation_format=Format.STRING).parameters
        if any(each.default is each.empty for each in parameters.values()):
            masks = {agent: self.masker(agent) for agent in agents}
        else:
            masks = self.masker()
            if len(self.everyone) == 1 and not (isinstance(masks, Mapping) and agents[0] in masks):
                masks = {agents[0]: masks}
        masks = self.by_agent("action_masks()", masks)
        if strangers := masks.keys() - self.everyone:
            raise GameFault(f"action_masks() names {strangers}, and the agents are {self.everyone}")
        self.masks_apart = any("action_mask" not in (infos.get(a) or {}) for a in agents)
        return {**infos} | {
            a: {"action_mask": masks.get(a), **(infos.get(a) or {})} for a in agents
        }

    def reset(self, seed: int | None = None, options: Any = None) -> Any:
        seen, infos = after_reset(self.env.reset(seed=seed, options=options))
        self.agents = list(getattr(self.env, "agents", seen))
        aliased = getattr(self.env, "agents", None) is getattr(self.env, "possible_agents", ())
        if not self.agents or (aliased and len(self.agents) < len(self.everyone)):
            raise GameFault(
                f"reset() left {self.agents or 'no agents'}. "
                "If `agents` is the list `possible_agents` itself, "
                "emptying one empties both: write `self.agents = self.possible_agents[:]`"
            )
        self.everyone = self.everyone or list(getattr(self.env, "possible_agents", self.agents))
        return self.by_agent("observations", seen), self.with_masks(infos, self.agents)

    def step(self, actions: dict[Any, Any]) -> Any:
        acting = self.agents
        seen, paid, over, cut, infos = after_step(self.env.step({a: actions[a] for a in acting}))
        seen, paid = self.by_agent("observations", seen), self.rewards(paid)
        over, cut, infos = self.endings(over), self.endings(cut), infos or {}
        listed = [a for a in getattr(self.env, "agents", seen) if a in seen or a in acting]
        all_over, all_cut = over.pop("__all__", False), cut.pop("__all__", False)
        for agent in {*acting, *listed}:
            over[agent] = bool(over.get(agent) or (all_over and not cut.get(agent)))
            cut[agent] = bool(cut.get(agent) or all_cut)
        self.agents = [a for a in listed if not over[a] and not cut[a]]
        if callable(self.masker):
            with nullcontext() if self.agents else suppress(Exception):  # it may need an episode
                infos = self.with_masks(infos, [a for a in seen if a in over and not over[a]])
        return seen, paid, over, cut, infos
