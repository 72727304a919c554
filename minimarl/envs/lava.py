"""One agent crosses a field of lava: RandDistShift-v2 (Zhao et al. 2024), at any size."""

from typing import Annotated, Literal, override

import numpy as np
from pydantic import Field

from minimarl.envs.batched import BatchedGame, Player, numbered
from minimarl.envs.drawing import Canvas, agent_colour
from minimarl.envs.lava_fields import UNREACHABLE, Fields, generate
from minimarl.errors import UsageError
from minimarl.interface import Array
from minimarl.settings import Fraction, Seed

type Density = Annotated[float, Field(ge=0, le=0.7)]  # much more, and no path could be carved
MOVES = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])  # east, south, west, north
GOAL, AGENT = 2, 3  # floor is 0 and lava 1


class Lava(BatchedGame):
    """The goal pays 1 and lava nothing; both end the game. So a mean return is a success rate."""

    def __init__(
        self,
        copies: int,
        seed: int | None,
        *,
        size: Annotated[int, Field(ge=5, le=32)] = 8,
        density: Density | tuple[Density, Density] = 0.4,
        layouts: Annotated[int, Field(ge=0, le=100_000)] | None = 50,
        layout_seed: Seed = 0,
        start: Literal["uniform", "far"] = "uniform",
        slip: Fraction = 0.0,
    ) -> None:
        super().__init__(copies, seed, numbered(Player(0, (4,))), limit=64, image=(2, size, size))
        self.size, self.far, self.slip = size, start == "far", slip
        self.density, self.fixed = np.sort(np.broadcast_to(density, 2)), bool(layouts)
        self.dealer = np.random.default_rng(layout_seed)
        self.stock = generate(self.dealer, layouts or 1, size, self.density)
        self.fields = self.stock.pick(np.zeros(copies, int))
        self.place, self.copy = self.fields.start.copy(), np.arange(copies)

    def deal(self, count: int) -> Fields:
        if self.fixed:
            return self.stock.pick(self.rng.integers(len(self.stock.lava), size=count))
        if self.dealer is not self.rng or len(self.stock.lava) < count:  # reseeded, or run out
            many = count + min(16 * self.copies, 2000)  # one call makes many as fast as one
            self.dealer, self.stock = self.rng, generate(self.rng, many, self.size, self.density)
        dealt, self.stock = self.stock.pick(slice(count)), self.stock.pick(slice(count, None))
        return dealt

    @override
    def restart(self, which: Array) -> None:
        dealt = self.deal(len(which))
        for own, new in zip(self.fields, dealt, strict=True):
            own[which] = new
        lots = (dealt.starts + self.rng.random(dealt.starts.shape)).reshape(len(which), -1)
        anywhere = np.column_stack(np.divmod(lots.argmax(1), self.size))
        self.place[which] = dealt.start if self.far else anywhere

    @override
    def advance(self, action: Array) -> tuple[Array, Array]:
        move = action[:, 0, 0]
        if self.slip:
            slips = self.rng.random(self.copies) < self.slip
            move = np.where(slips, self.rng.integers(4, size=self.copies), move)
        self.place = (self.place + MOVES[move]).clip(0, self.size - 1)
        distance = self.distance()[:, None]
        return (distance == 0).astype(float), distance <= 0

    def distance(self) -> Array:
        """Each copy's fewest steps to the goal; UNREACHABLE on lava."""
        return self.fields.distance[self.copy, *self.place.T]

    def optimal_values(self, gamma: float) -> Array:
        """V* = γ^(d − 1) of every cell, [copy, x, y]; NaN where the agent never stands to move."""
        if self.slip:
            raise UsageError("Breadth-first search gives exact values only with slip=0.")
        return np.where(self.fields.distance > 0, gamma ** (self.fields.distance - 1.0), np.nan)

    @override
    def observe(self) -> Array:
        obs = np.zeros((self.copies, 2, self.size, self.size), np.uint8)
        obs[:, 0] = self.fields.lava
        (goal_x, goal_y), (x, y), distance = self.fields.goal.T, self.place.T, self.distance()
        obs[self.copy, 0, goal_x, goal_y] = GOAL
        obs[self.copy, 0, x, y] = AGENT
        obs[self.copy, 1, x, y] = (distance == 0) + 2 * (distance == UNREACHABLE)
        return obs[:, None]

    @override
    def render(self) -> Array:
        canvas = Canvas(self.size, self.size, scale=max(12, 256 // self.size))
        for x, y in np.ndindex(self.size, self.size):
            fill = "#f4813f" if self.fields.lava[0, x, y] else "white"
            fill = "#2ca02c" if self.fields.distance[0, x, y] == 0 else fill
            canvas.square(x + 0.5, y + 0.5, 0.5, fill, "#cccccc")
        canvas.disc(self.place[0, 0] + 0.5, self.place[0, 1] + 0.5, 0.36, agent_colour(0))
        return canvas.pixels()
