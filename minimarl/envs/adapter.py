"""Copies of any PettingZoo game, stepped as one batch."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from minimarl.envs.reading import Reading
from minimarl.envs.spaces import LARGEST
from minimarl.envs.translator import Translator
from minimarl.errors import GameFault, TrainingError, UsageError, explain
from minimarl.interface import Array, View


class OutsideGame:
    def __init__(
        self, make: Any, copies: int, seed: int, with_state: bool, reading: Reading, first: int = 0
    ) -> None:
        self.envs, self.time = [make() for _ in range(copies)], np.zeros(copies, int)
        self.rngs = [np.random.default_rng([seed, first + copy]) for copy in range(copies)]
        with self.blame(0):
            self.envs[0].reset(seed=1)
        self.translator = Translator(self.envs[0], reading)
        self.has_state, self.copies, self.limit = False, copies, self.envs[0].time_limit
        self.spec, (obs, mask) = self.translator.spec, self.translator.blank(copies)
        state = np.zeros((copies, *self.spec.state_shape), obs.dtype)  # the joined observations
        with suppress(Exception):  # state() is optional, and may raise anything
            if with_state:
                state = np.zeros((copies, np.multiply(self.envs[0].state(), 1).size), np.float32)
                self.spec, self.has_state = replace(self.spec, state_shape=state.shape[1:]), True
        self.view = View(obs, state, mask, np.zeros(obs.shape[:2], bool))

    @contextmanager
    def blame(self, copy: int) -> Iterator[None]:
        try:
            yield
        except UsageError:
            raise
        except Exception as error:
            where = f"step {self.time[copy]}, with agents {self.envs[copy].agents}"
            message = f"The game failed at an episode's {where}: {explain(error)}"
            raise TrainingError(message) from error

    def look(self, copy: int, seen: Any, infos: Any, cut_off: list[Any]) -> None:
        """One who was cut off with no observation keeps its last, to bootstrap from."""
        obs, state, mask, alive = (array[copy] for array in self.view)
        env, agents = self.envs[copy], self.translator.index
        if missing := set(env.agents) - (agents.keys() & seen.keys()):
            raise GameFault(f"{missing} must be in possible_agents, and have an observation")
        alive[:] = [agent in (env.agents or cut_off) for agent in agents]
        unseen = [agent for agent in cut_off if agent not in seen]
        anew = [agent not in unseen for agent in agents] if unseen else slice(None)
        obs[anew], mask[anew] = 0, self.translator.choices[anew]
        self.translator.fill(obs, mask, seen, infos)
        # Many a state() fails once no agent is left. The one before then stands in.
        with nullcontext() if env.agents else suppress(Exception):
            now = np.asarray(env.state()) if self.has_state else obs
            if self.has_state and not np.abs(now, dtype=float).max() <= LARGEST:
                raise GameFault(f"state() must be finite and within ±{LARGEST:g}")
            state[:] = now.reshape(state.shape)

    def reset(self, which: Array) -> View:
        self.view, self.time[which] = View(*map(np.copy, self.view)), 0
        for copy in np.flatnonzero(which).tolist():
            with self.blame(copy):  # to some games, seed 0 means "use the clock"
                seen, infos = self.envs[copy].reset(seed=int(self.rngs[copy].integers(1, 2**31)))
                self.look(copy, seen, infos, cut_off=[])
        return self.view

    def step(self, action: Array) -> tuple[View, Array, Array, Array]:
        self.view, self.time = View(*map(np.copy, self.view)), self.time + 1
        outcomes = map(self.step_copy, range(self.copies), action, strict=True)
        reward, terminated, truncated = map(np.array, zip(*outcomes, strict=True))
        return self.view, reward, terminated, truncated

    def step_copy(self, copy: int, action: Array) -> tuple[list[float], list[bool], bool]:
        env, agents = self.envs[copy], self.translator.index
        with self.blame(copy):
            acting = [agent for agent in agents if agent in env.agents]
            seen, paid, over, cut, infos = env.step(self.translator.actions(action, acting))
            reward = [np.asarray(paid.get(agent, 0), float).item() for agent in agents]
            if not sum(map(abs, reward)) <= LARGEST:
                raise GameFault(f"rewards must be finite and within ±{LARGEST:g}, not {paid}")
            cut_off = [agent for agent in acting if cut[agent] and not over[agent]]
            self.look(copy, seen, infos, cut_off)
        terminated = [a in acting and a not in env.agents and a not in cut_off for a in agents]
        return reward, terminated, bool(cut_off) and not env.agents

    def render(self) -> Array:
        return np.array(self.envs[0].render())

    def close(self) -> None:
        for env in self.envs:
            env.close()
