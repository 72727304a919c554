"""Draw items in proportion to their priorities, many at a time."""

import numpy as np

from minimarl.interface import Array

BRANCHES = 32  # a wide, shallow tree takes few NumPy calls: a million leaves are 4 levels deep


class SumTree:
    """Each node holds the sum of the leaves below it, and the least of those above 0."""

    def __init__(self, size: int) -> None:
        self.sums: list[Array] = []  # from the leaves up, each [parent, branch]
        while size > 1 or not self.sums:
            size = -(-size // BRANCHES)
            self.sums.append(np.zeros((size, BRANCHES)))
        self.leasts = [np.full(level.shape, np.inf, np.float32) for level in self.sums]
        self.leaves = self.sums[0].reshape(-1)

    @property
    def least(self) -> float:
        return float(self.leasts[-1].min())

    def set(self, index: Array, priority: Array) -> None:
        total, least = priority, np.where(priority > 0, priority, np.inf)
        for sums, leasts in zip(self.sums, self.leasts, strict=True):
            sums.put(index, total)
            leasts.put(index, least)
            index = index // BRANCHES  # summed anew, so rounding errors never build up
            total, least = sums[index].sum(1), leasts[index].min(1)

    def find(self, shares: Array) -> Array:
        """The leaves that lie at these shares of the total, each in [0, 1)."""
        index, rows = np.zeros(len(shares), int), np.arange(len(shares))
        for level in reversed(self.sums):
            children = level[index]
            ends = children.cumsum(1)
            place = shares.clip(0, 1 - 1e-12) * ends[:, -1]
            branch = (ends > place[:, None]).argmax(1)  # never an empty one
            shares = 1 - (ends[rows, branch] - place) / children[rows, branch]
            index = index * BRANCHES + branch
        return index
