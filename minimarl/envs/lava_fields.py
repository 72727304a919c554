"""The level generator of RandDistShift (Zhao et al. 2024), for many levels at once.

Grids are indexed [level, x, y]; x runs east and y south.
"""

from typing import NamedTuple

import numpy as np

from minimarl.interface import Array

UNREACHABLE = -1


class Fields(NamedTuple):
    lava: Array  # [level, x, y]
    start: Array  # [level, axis], the far start
    goal: Array
    distance: Array  # [level, x, y], steps to the goal
    starts: Array  # [level, x, y], true where a uniform start may be

    def pick(self, which: Array | slice) -> Fields:
        return Fields(*(field[which] for field in self))


def distances(free: Array, source: Array) -> Array:
    """Breadth-first search from a cell of each level, through its free cells."""
    found, edge = np.full(free.shape, UNREACHABLE, np.int16), np.zeros(free.shape, bool)
    edge[np.arange(len(free)), *source.T], steps = True, 0
    while edge.any():
        found[edge], steps = steps, steps + 1
        wide = np.pad(edge, ((0, 0), (1, 1), (1, 1)))
        beside = wide[:, 2:, 1:-1] | wide[:, :-2, 1:-1] | wide[:, 1:-1, 2:] | wide[:, 1:-1, :-2]
        edge = beside & free & (found == UNREACHABLE)
    return found


def carve(rng: np.random.Generator, size: int, start: Array, goal: Array) -> Array:
    """Fill all but the outer columns with lava, and clear the path of a wavering walker."""
    lava = np.zeros((len(start), size, size), bool)
    lava[:, 1:-1] = True
    level, place, heading, leg = np.arange(len(start)), start, 0 * start, np.zeros(len(start), int)
    while len(level):
        count, new_leg = len(level), leg == 0  # a leg of 1 to 3 steps keeps its heading
        heading = np.where(new_leg[:, None], np.sign(goal[level] - place), heading)
        leg = np.where(new_leg, rng.integers(1, 4, count), leg) - 1
        aligned = (heading == 0).any(1)
        axis = np.eye(2, dtype=int)[rng.integers(2, size=count)]
        toward = np.where(aligned[:, None], heading, heading * axis)
        # As in the original, a walker in line with the goal strays only west or north.
        detour = np.where(aligned[:, None], np.abs(heading) - 1, -toward)
        move = np.where(rng.random((count, 1)) < 0.65, toward, detour)
        place = (place + move).clip(0, size - 1)
        lava[level, *place.T] = False
        walking = (place != goal[level]).any(1)
        level, place, heading, leg = (each[walking] for each in (level, place, heading, leg))
    return lava


def generate(rng: np.random.Generator, count: int, size: int, density: Array) -> Fields:
    """Levels with a density drawn from a range, each with a way from its start to its goal."""
    wanted = (size * (size - 2) * rng.uniform(density[0], density[1], count) + 1e-9).astype(int)
    side, rows = (size - 1) * rng.integers(2, size=count), rng.integers(size, size=(2, count))
    start, goal = np.column_stack([side, rows[0]]), np.column_stack([size - 1 - side, rows[1]])
    lava = np.zeros((count, size, size), bool)
    while (again := lava.sum((1, 2)) <= wanted).any():
        lava[again] = carve(rng, size, start[again], goal[again])
    order = (rng.random(lava.shape) - lava).reshape(count, -1).argsort(1).argsort(1)
    lava = (order < wanted[:, None]).reshape(lava.shape)  # that many of the lava cells stay
    distance = distances(~lava, goal)
    starts = distances(~lava & (distance != 0), start) != UNREACHABLE
    return Fields(lava, start, goal, distance, starts)
