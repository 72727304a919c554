"""What a full prioritised buffer costs: time for a batch, and memory for Atari's frames."""

import itertools
import timeit

import numpy as np
import psutil
import torch
from timing import pin_to_one_core

from minimarl.envs.choice import GameChoice
from minimarl.interface import Transition
from minimarl.parts.actions import random_action
from minimarl.parts.prioritised import PrioritisedReplay
from minimarl.training.loop import play

BATCH, SCREENS = 64, 200_000


def microseconds(size: int) -> float:
    replay, game = PrioritisedReplay(size, 0.99, 1, alpha=0.6), GameChoice("lava").batch(2000, 0)
    steps = play(game, lambda obs, mask, memory: (random_action(mask, False), None))
    for step in itertools.islice(steps, size // game.copies):
        places = replay.add(step)
        replay.prioritise(places, torch.rand(len(places)) + 0.01)

    def use() -> None:
        replay.prioritise(replay.sample(BATCH, beta=0.5).place, torch.rand(BATCH) + 0.01)

    return min(timeit.repeat(use, number=500, repeat=5)) / 500 * 1e6


def gigabytes_for_a_million() -> float:
    """The process's growth, while a buffer fills with two players' steps on one screen."""
    screens, alive = np.ones((16, 2, 1, 84, 84), np.uint8), np.ones((16, 2), bool)
    view = screens, screens, np.ones((16, 2, 1, 18), bool), alive
    step = Transition(*view, *view, 1.0 * alive, ~alive, ~alive[:, 0], 1 * alive[..., None], None)
    before = psutil.Process().memory_info().rss
    replay = PrioritisedReplay(SCREENS, 0.99, 3, alpha=0.5, frames=4)
    for _ in range(SCREENS // 16):
        replay.add(step)
    return (psutil.Process().memory_info().rss - before) / SCREENS / 1000


pin_to_one_core()
print(f"{gigabytes_for_a_million():.2f} GB for a million joint steps of Atari")
small, large = microseconds(100_000), microseconds(1_000_000)
print(f"a batch of {BATCH}: {small:.0f} µs from 100,000, {large:.0f} µs from 1,000,000")
