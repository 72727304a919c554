"""Prioritised replay of single steps (Schaul et al. 2016), with n-step returns and frame stacks."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from minimarl.interface import Array, Transition
from minimarl.parts.memory import check_memory
from minimarl.parts.sum_tree import SumTree


class Steps(NamedTuple):
    """Each row follows one player for up to n steps of one episode."""

    obs: Tensor  # [batch, frame, *obs_shape], oldest first; blank before the player began
    player: Tensor  # [batch]
    action: Tensor  # [batch]
    reward: Tensor  # [batch], the discounted sum over those steps
    discount: Tensor  # [batch], for what follows them: γⁿ, or 0 if the player has terminated
    next_obs: Tensor
    next_mask: Tensor  # [batch, choice]
    weight: Tensor  # [batch], which undoes the bias of sampling by priority
    place: Array  # [batch], where it is in the buffer


@dataclass
class PrioritisedReplay:
    """A ring of slots for each copy of the game. A slot is a moment, and the step played from it.

    An observation is stored once: a step's next one is in the next slot, stacks are joined when
    they are drawn, and players share one picture for as long as they all see the same.
    """

    size: int
    gamma: float
    n_steps: int
    alpha: float
    frames: int = 1
    device: str = "cpu"

    def __post_init__(self) -> None:
        self.steps, self.steps_ever, self.largest = 0, 0, 1.0

    def allocate(self, step: Transition) -> None:
        self.copies, self.players = step.alive.shape
        self.slots = self.copies * (-(-self.size // self.copies) + self.frames + 1)
        self.shape = self.slots, self.players
        self.bytes_each = self.players * (step.mask.shape[-1] + 26)  # the fields below and the tree
        check_memory(self.slots * (step.obs[0, 0].nbytes + self.bytes_each))
        self.obs = np.zeros((self.slots, 1, *step.obs.shape[2:]), step.obs.dtype)
        self.mask = np.zeros((*self.shape, step.mask.shape[-1]), bool)
        self.action, self.age = np.zeros((2, *self.shape), np.int32)
        self.reward = np.zeros(self.shape, np.float32)
        self.acted, self.terminated = np.zeros((2, *self.shape), bool)
        self.tree, self.now = SumTree(self.acted.size), np.arange(self.copies)

    def later(self, slots: Array, steps: Array | int) -> Array:
        return (slots + steps * self.copies) % self.slots

    def keep(self, slots: Array, obs: Array, present: Array) -> None:
        if self.obs.shape[1] < self.players:
            picture = obs[np.arange(len(obs)), present.argmax(1), None]
            if (obs == picture).reshape(*present.shape, -1).all(-1)[present].all():
                obs = picture
            else:
                check_memory(self.slots * (obs[0].nbytes + self.bytes_each))
                shared, used = self.obs, 2 * (self.steps_ever + self.copies)
                self.obs = np.zeros((self.slots, *obs.shape[1:]), obs.dtype)
                self.obs[:used] = shared[:used]
        self.obs[slots] = obs

    def add(self, step: Transition) -> Array:
        """Store a step of every copy at the largest priority so far, and return the places."""
        if not self.steps_ever:
            self.allocate(step)
        now, after = self.now, self.later(self.now, 1)
        self.keep(now, step.obs, step.alive)
        self.keep(after, step.next_obs, step.alive | step.next_alive)
        self.action[now], self.reward[now] = step.action[..., 0], step.reward
        self.acted[now], self.terminated[now] = step.alive, step.terminated
        self.acted[after], self.mask[after] = False, step.next_mask[:, :, 0]
        self.age[after] = (self.age[now] + 1) * step.alive
        self.now = self.later(now, 1 + step.ended)  # an episode's last moment keeps its slot
        self.age[self.now[step.ended]] = 0
        self.acted[self.now] = False

        # The oldest steps go too, as soon as their stacks would reach into what is new.
        ahead = self.later(now, np.arange(self.frames + 2)[:, None])
        places = ahead[..., None] * self.players + np.arange(self.players)
        priority = np.zeros(places.shape)
        priority[0] = step.alive * self.largest**self.alpha
        gone = self.tree.leaves[places].any(-1)
        self.steps += int(step.alive.any(-1).sum() - gone.sum())
        self.tree.set(places.ravel(), priority.ravel())
        self.steps_ever += self.copies
        return places[0][step.alive]

    def stack(self, slots: Array, player: Array) -> Array:
        back = np.arange(self.frames)[::-1]
        frames = self.obs[self.later(slots[:, None], -back), player[:, None] % self.obs.shape[1]]
        frames[back > self.age[slots, player, None]] = 0
        return frames

    def take(self, places: Array, beta: float = 0.0) -> Steps:
        slots, player = np.divmod(places, self.players)
        path, k = self.later(slots[:, None], np.arange(self.n_steps)), np.arange(self.n_steps)
        own = path, player[:, None]
        played = np.logical_and.accumulate(self.acted[own], 1)
        over = (self.terminated[own] & played).any(1)
        last = self.later(slots, length := played.sum(1))
        fields = (
            self.stack(slots, player),
            player,
            self.action[slots, player].astype(int),
            ((self.reward[own] * played) @ self.gamma**k).astype(np.float32),
            (self.gamma**length * ~over).astype(np.float32),
            self.stack(last, player),
            self.mask[last, player],
            (np.fmax(self.tree.leaves[places] / self.tree.least, 1) ** -beta).astype(np.float32),
        )
        return Steps._make([*(torch.as_tensor(x, device=self.device) for x in fields), places])

    def sample(self, count: int, beta: float) -> Steps:
        """One draw from each of `count` equal slices of the total priority."""
        shares = (np.arange(count) + torch.rand(count).numpy()) / count
        return self.take(self.tree.find(shares), beta)

    def prioritise(self, places: Array, priority: Tensor) -> None:
        urgency = priority.detach().cpu().double().nan_to_num(1, 1).numpy()
        self.largest = max(self.largest, urgency.max())
        self.tree.set(places, urgency**self.alpha * (self.tree.leaves[places] > 0))
