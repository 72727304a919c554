"""Steps a second of 256 copies of each built-in game under random actions, resets included."""

import itertools
import time

import numpy as np
from timing import pin_to_one_core, print_heading, print_row, yardstick

from minimarl.envs.catalogue import GAMES
from minimarl.envs.choice import GameChoice
from minimarl.training.loop import play

COPIES, ROUNDS = 256, 1000


def speed(name: str) -> float:
    game = GameChoice(name).batch(COPIES, 0)
    choices = game.spec.full_mask().sum(-1)
    actions = iter(
        np.random.default_rng(0).integers(choices, size=(ROUNDS, COPIES, *choices.shape))
    )
    began = time.perf_counter()
    for _ in itertools.islice(play(game, lambda *_: (next(actions), None)), ROUNDS):
        pass
    return COPIES * ROUNDS / (time.perf_counter() - began)


pin_to_one_core()
original = yardstick(10_000)
print_heading("Game", "Steps a second", "Times mpe2's spread")
print_row("mpe2's spread", f"{original:,.0f}", 1)
for name in GAMES:
    ours = speed(name)
    print_row(f"`{name}`", f"{round(ours, -4):,.0f}", f"{ours / original:,.0f}")
