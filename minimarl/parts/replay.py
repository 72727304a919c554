"""A replay buffer of pieces of episodes."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from minimarl.interface import Array, Transition
from minimarl.parts.memory import check_memory

PLAYED = ("action", "reward", "terminated")


class Batch(NamedTuple):
    """Pieces of episodes, padded to the longest. Each lies within one episode."""

    obs: Tensor  # [time + 1, batch, agent, *obs_shape]
    mask: Tensor  # [time + 1, batch, agent, head, choice]
    alive: Tensor  # [time + 1, batch, agent]
    action: Tensor  # [time, batch, agent, head]
    reward: Tensor  # [time, batch, agent]
    terminated: Tensor  # [time, batch, agent]
    valid: Tensor  # [time, batch], false on padding
    memory: Tensor  # [batch, agent, feature], as it was when the piece began
    state: Tensor = torch.empty(0)  # [time + 1, batch, *state_shape], if the buffer keeps it


class Replay:
    """Cuts each episode into pieces of up to `window` steps, and keeps the newest pieces."""

    def __init__(self, size: int, window: int, memory_size: int, state: bool = False) -> None:
        self.window, self.slots, self.memory_size = window, math.ceil(size / window), memory_size
        self.viewed = ["obs", "mask", "alive"] + ["state"] * state  # these have a next_ form
        self.closed = self.steps = self.steps_ever = 0
        self.pieces: dict[str, Array] = {}  # [time, slot, ...], made when the first step arrives

    def allocate(self, step: Transition, slots: int) -> tuple[dict[str, Array], Array]:
        rows = {name: getattr(step, name)[0] for name in (*self.viewed, *PLAYED)}
        times = {name: self.window + (name in self.viewed) for name in rows} | {"memory": 1}
        rows["memory"] = np.zeros((step.alive.shape[1], self.memory_size), np.float32)
        check_memory(slots * sum(times[name] * row.nbytes for name, row in rows.items()))
        arrays = {k: np.zeros((times[k], slots, *row.shape), row.dtype) for k, row in rows.items()}
        return arrays, np.zeros(slots, int)

    def add(self, step: Transition) -> None:
        step = step._replace(reward=step.reward.astype(np.float32))
        if not self.pieces:
            self.pieces, self.lengths = self.allocate(step, self.slots)
            self.open, self.played = self.allocate(step, len(step.obs))  # one piece for each copy
        t, copy = self.played, np.arange(len(step.obs))
        for name in (*self.viewed, *PLAYED):
            self.open[name][t, copy] = getattr(step, name)
        for name in self.viewed:
            self.open[name][t + 1, copy] = getattr(step, f"next_{name}")
        if step.memory is not None:  # a piece from mid-episode starts with what the agent knew
            self.open["memory"][0, t == 0] = step.memory[t == 0]
        self.played += 1
        # An agent that was cut off is alive in a piece's last moment, and not in the next's first.
        if (full := step.ended | step.cut_off | (self.played == self.window)).any():
            self.store(copy[full][-self.slots :])
            self.played[full] = 0

    def store(self, copies: Array) -> None:
        slots, lengths = (self.closed + np.arange(len(copies))) % self.slots, self.played[copies]
        for name, array in self.pieces.items():
            array[:, slots] = self.open[name][:, copies]
        self.steps += int(lengths.sum() - self.lengths[slots].sum())
        self.steps_ever += int(lengths.sum())
        self.lengths[slots], self.closed = lengths, self.closed + len(copies)

    def sample(self, count: int, device: str = "cpu") -> Batch:
        return self.take(torch.randint(min(self.closed, self.slots), (count,)).numpy(), device)

    def take(self, slots: Array, device: str) -> Batch:
        valid = np.arange(self.lengths[slots].max())[:, None] < self.lengths[slots]
        used = {name: a[: len(valid) + (name in self.viewed)] for name, a in self.pieces.items()}
        drawn = {name: array.take(slots, 1) for name, array in used.items()}
        drawn.update(valid=valid, memory=drawn["memory"][0])
        return Batch(**{name: torch.as_tensor(a, device=device) for name, a in drawn.items()})
