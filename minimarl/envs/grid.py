"""Grid games with the rules of ma-gym 0.0.14 (Anurag Koul).

A place is one number: an index into the grid with a border of walls around it.
"""

from abc import abstractmethod
from typing import override

import numpy as np

from minimarl.envs.batched import BatchedGame, Player, numbered
from minimarl.envs.drawing import Canvas, agent_colour
from minimarl.interface import Array


class GridGame(BatchedGame):
    """Actions are 0 down, 1 left, 2 up, 3 right and 4 stay. Agents move in index order."""

    def __init__(
        self,
        copies: int,
        seed: int | None,
        layout: list[str],
        *,
        agents: int,
        own_size: int,
        limit: int,
        full_view: bool,
        clock: bool,
    ) -> None:
        size = (own_size + clock) * (agents if full_view else 1)
        super().__init__(copies, seed, numbered(*[Player(size, (5,))] * agents), limit)
        self.full_view, self.clock = full_view, clock
        self.height, self.width = len(layout), len(layout[0])
        bordered = np.pad([list(row) for row in layout], 1, constant_values="#")
        self.cells, self.stride = bordered.ravel(), self.width + 2
        self.open = self.cells != "#"
        self.row_column = np.stack(np.divmod(np.arange(bordered.size), self.stride), -1) - 1
        self.moves = np.array([self.stride, -1, -self.stride, 1, 0])
        self.place = np.zeros((copies, agents), int)

    def find(self, marks: str) -> Array:
        return np.array([np.flatnonzero(self.cells == mark)[0] for mark in marks])

    def move(self, mover: int, action: Array, allowed: Array) -> None:
        target = self.place[:, mover] + self.moves[action]
        free = allowed & self.open[target] & (self.place != target[:, None]).all(-1)
        self.place[free, mover] = target[free]

    def move_agents(self, action: Array) -> None:
        for agent in range(action.shape[1]):
            self.move(agent, action[:, agent, 0], self.alive[:, agent])

    @abstractmethod
    def own_view(self) -> Array:
        """What each agent sees, before the clock and the full view are added."""

    @override
    def observe(self) -> Array:
        obs = self.own_view()
        if self.clock:
            time = np.repeat(self.time[:, None, None] / self.limit, obs.shape[1], axis=1)
            obs = np.concatenate([obs, time], -1, dtype=np.float32)
        if self.full_view:
            obs = np.repeat(obs.reshape(self.copies, 1, -1), obs.shape[1], axis=1)
        return obs

    @abstractmethod
    def draw_things(self, canvas: Canvas) -> None:
        """Draw whatever is neither floor, wall nor agent."""

    def centre(self, place: int | np.integer) -> tuple[float, float]:
        row, column = self.row_column[place]
        return column + 0.5, row + 0.5

    @override
    def render(self) -> Array:
        canvas = Canvas(self.width, self.height, scale=44)
        for place, is_open in enumerate(self.open):
            canvas.square(*self.centre(place), 0.5, "white" if is_open else "#555555", "#cccccc")
        self.draw_things(canvas)
        for agent in range(len(self.spec.agents)):
            canvas.agent(*self.centre(self.place[0, agent]), 0.36, agent)
        return canvas.pixels()


class Checkers(GridGame):
    """Apples pay and lemons cost: 10 each for agent 0, and 1 each for agent 1."""

    LEMON, APPLE, AGENT, EMPTY = 0, 1, 2, 5  # an observation's channels; EMPTY has none
    CHANNELS = np.eye(6, 5, dtype=np.float32)
    TASTE = np.array([-1, 1, 0, 0, 0, 0])

    def __init__(
        self, copies: int, seed: int | None, *, full_view: bool = False, clock: bool = False
    ) -> None:
        layout = ["ALALAL0.", "LALALA..", "ALALAL1."]
        super().__init__(
            copies, seed, layout, agents=2, own_size=47, limit=100, full_view=full_view, clock=clock
        )
        self.orchard = np.select(
            [self.cells == "L", self.cells == "A"], [self.LEMON, self.APPLE], self.EMPTY
        )
        self.food = np.tile(self.orchard, (copies, 1))
        self.starts, self.copy = self.find("01"), np.arange(copies)[:, None]
        self.coordinates = np.round(self.row_column / (3, 7), 2).astype(np.float32)
        self.window = np.add.outer([-self.stride, 0, self.stride], [-1, 0, 1]).ravel()

    @override
    def restart(self, which: Array) -> None:
        self.place[which], self.food[which] = self.starts, self.orchard

    @override
    def advance(self, action: Array) -> tuple[Array, Array]:
        self.move_agents(action)
        reward = self.TASTE[self.food[self.copy, self.place]] * (10, 1) - 0.01
        self.food[self.copy, self.place] = self.EMPTY
        return reward, (self.food != self.APPLE).all(-1, keepdims=True)

    @override
    def own_view(self) -> Array:
        board = self.food.copy()
        board[self.copy, self.place] = self.AGENT, self.AGENT + 1
        near = board[self.copy[..., None], self.place[..., None] + self.window]
        channels = self.CHANNELS.take(near, axis=0).reshape(self.copies, 2, -1)
        return np.concatenate([self.coordinates[self.place], channels], -1)

    @override
    def draw_things(self, canvas: Canvas) -> None:
        for kind, colour in ((self.APPLE, "#d62728"), (self.LEMON, "#f0d722")):
            for place in np.flatnonzero(self.food[0] == kind):
                canvas.disc(*self.centre(place), 0.24, colour)


class Switch(GridGame):
    """Agents cross to the far side through a corridor that is one cell wide."""

    def __init__(
        self, copies: int, seed: int | None, agents: int, full_view: bool, clock: bool
    ) -> None:
        layout = ["b0###1a", ".......", "d2###3c"]
        super().__init__(
            copies,
            seed,
            layout,
            agents=agents,
            own_size=2,
            limit=50,
            full_view=full_view,
            clock=clock,
        )
        self.starts, self.goals = self.find("0123"[:agents]), self.find("abcd"[:agents])
        self.coordinates = np.round(self.row_column / (2, 6), 2).astype(np.float32)

    @override
    def restart(self, which: Array) -> None:
        self.place[which] = self.starts

    @override
    def advance(self, action: Array) -> tuple[Array, Array]:
        self.move_agents(action)
        arrived = self.place == self.goals
        return np.where(arrived, 5.0, -0.1) * self.alive, arrived

    @override
    def own_view(self) -> Array:
        return self.coordinates[self.place]

    @override
    def draw_things(self, canvas: Canvas) -> None:
        for agent, goal in enumerate(self.goals):
            canvas.square(*self.centre(goal), 0.42, None, agent_colour(agent))
            canvas.text(*self.centre(goal), str(agent), agent_colour(agent))


class Switch2(Switch):
    def __init__(
        self, copies: int, seed: int | None, *, full_view: bool = False, clock: bool = False
    ) -> None:
        super().__init__(copies, seed, 2, full_view, clock)


class Switch4(Switch):
    def __init__(
        self, copies: int, seed: int | None, *, full_view: bool = False, clock: bool = False
    ) -> None:
        super().__init__(copies, seed, 4, full_view, clock)


class PredatorPrey(GridGame):
    """Two predators are paid for standing beside the prey together, and fined if one is alone."""

    PREY = 2
    PREY_HABITS = np.cumsum([0.175, 0.175, 0.175, 0.175])  # the rest of the time it stays
    PAY = np.array([0, -0.5, 5]) - 0.01  # by the number of predators beside it

    def __init__(
        self, copies: int, seed: int | None, *, full_view: bool = False, still_prey: bool = False
    ) -> None:
        layout = ["ssss."] * 4 + ["....."]
        super().__init__(
            copies, seed, layout, agents=2, own_size=27, limit=100, full_view=full_view, clock=True
        )
        self.still_prey, self.place = still_prey, np.zeros((copies, 3), int)
        self.starts = np.flatnonzero(self.cells == "s")
        offset = self.row_column[None] - self.row_column[:, None]  # [from, to, axis]
        self.beside = (np.abs(offset).sum(-1) == 1).astype(int)
        window = np.mgrid[-2:3, -2:3].reshape(2, 25).T
        self.sightings = (offset[:, :, None] == window).all(-1)
        self.coordinates = (self.row_column / 4).astype(np.float32)

    def predators_beside(self, places: Array) -> Array:
        return self.beside[self.place[:, :1], places] + self.beside[self.place[:, 1:2], places]

    @override
    def restart(self, which: Array) -> None:
        shuffled = self.rng.permuted(np.tile(self.starts, (len(which), 1)), axis=1)
        predators, rest = shuffled[:, :2], shuffled[:, 2:]
        threats = self.beside[predators[:, :1], rest] + self.beside[predators[:, 1:], rest]
        prey = rest[np.arange(len(which)), threats.argmin(-1)]
        self.place[which] = np.column_stack([predators, prey])

    @override
    def advance(self, action: Array) -> tuple[Array, Array]:
        self.move_agents(action)
        prey = self.place[:, self.PREY :]
        near = self.predators_beside(prey)
        if not self.still_prey:
            tries = self.PREY_HABITS.searchsorted(self.rng.random((self.copies, 5)))
            safe = self.predators_beside(prey + self.moves[tries]) == 0
            first_safe = tries[np.arange(self.copies), safe.argmax(-1)]
            self.move(self.PREY, first_safe, safe.any(-1) & (near[:, 0] < 2))
        return self.PAY[near].repeat(2, axis=1), near == 2

    @override
    def own_view(self) -> Array:
        predators, prey = self.place[:, : self.PREY], self.place[:, self.PREY :]
        seen = self.sightings[predators, prey] & self.alive[..., None]
        return np.concatenate([self.coordinates[predators], seen], -1)

    @override
    def draw_things(self, canvas: Canvas) -> None:
        colour = "#d62728" if self.alive[0, 0] else "#cccccc"
        canvas.disc(*self.centre(self.place[0, self.PREY]), 0.24, colour)
