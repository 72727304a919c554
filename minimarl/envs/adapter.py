"""Copies of any PettingZoo game, stepped as one batch."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from minimarl.envs.spaces import Translator
from minimarl.errors import TrainingError
from minimarl.interface import Array, View


class OutsideGame:
    def __init__(self, make: Any, copies: int, seed: int, with_state: bool, first: int = 0) -> None:
        self.envs, self.time = [make() for _ in range(copies)], np.zeros(copies, int)
        self.rngs = [np.random.default_rng([seed, first + copy]) for copy in range(copies)]
        with self.blame(0):
            self.envs[0].reset(seed=1)
        self.translator, self.has_state, self.copies = Translator(self.envs[0]), False, copies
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
        except Exception as error:
            where = f"step {self.time[copy]}, with agents {getattr(self.envs[copy], 'agents', [])}"
            raise TrainingError(f"The game failed at an episode's {where}: {error!r}") from error

    def look(self, copy: int, seen: Any, infos: Any, playing: list[Any]) -> None:
        obs, state, mask, alive = (array[copy] for array in self.view)
        if missing := set(playing) - (self.translator.index.keys() & seen.keys()):
            raise ValueError(f"{missing} must be in possible_agents, and have an observation")
        obs[:], alive[:] = 0, [agent in playing for agent in self.translator.index]
        self.translator.fill(obs, mask, seen, infos)
        # Many a state() fails once no agent is left. The one before then stands in.
        with nullcontext() if self.envs[copy].agents else suppress(Exception):
            now = np.asarray_chkfinite(self.envs[copy].state()) if self.has_state else obs
            state[:] = now.reshape(state.shape)

    def reset(self, which: Array) -> View:
        self.view, self.time[which] = View(*map(np.copy, self.view)), 0
        self.view.mask[which] = self.translator.choices
        for copy in np.flatnonzero(which).tolist():
            with self.blame(copy):  # to some games, seed 0 means "use the clock"
                seen, infos = self.envs[copy].reset(seed=int(self.rngs[copy].integers(1, 2**31)))
                self.look(copy, seen, infos, self.envs[copy].agents)
        return self.view

    def step(self, action: Array) -> tuple[View, Array, Array, Array]:
        self.view, self.time = View(*map(np.copy, self.view)), self.time + 1
        outcomes = map(self.step_copy, range(self.copies), action, strict=True)
        reward, terminated, truncated = map(np.array, zip(*outcomes, strict=True))
        return self.view, reward, terminated, truncated

    def step_copy(self, copy: int, action: Array) -> tuple[list[float], list[bool], bool]:
        env, agents = self.envs[copy], self.translator.index
        with self.blame(copy):
            acting = [agent for agent, index in agents.items() if self.view.alive[copy, index]]
            seen, paid, over, cut, infos = env.step(self.translator.actions(action, acting))
            reward = [np.asarray(paid.get(agent, 0), float).item() for agent in agents]
            if not math.isfinite(sum(reward)):
                raise ValueError(f"rewards must be finite, but are {dict(paid)}")
            playing = [a for a in env.agents if not over.get(a) and not cut.get(a)]
            cut_off = [a for a in acting if cut.get(a) and not over.get(a) and a in seen]
            self.look(copy, seen, infos, playing or cut_off)
        terminated = [a in acting and a not in playing and a not in cut_off for a in agents]
        return reward, terminated, bool(cut_off) and not playing

    def render(self) -> Array:
        return np.array(self.envs[0].render())

    def close(self) -> None:
        for env in self.envs:
            env.close()
