"""A small pixel game in which both players see the same screen."""

from typing import override

import numpy as np

from minimarl.envs.batched import BatchedGame, Player, numbered
from minimarl.envs.drawing import Canvas, agent_colour
from minimarl.interface import Array

HEIGHT, WIDTH = 11, 9
PADDLE_ROWS, BALL_ROWS, FALL = np.array([0, 10]), np.array([4, 6]), np.array([-1, 1])


class Catch(BatchedGame):
    """One ball rises to agent 0's paddle and another falls to agent 1's. A catch pays 1 and a miss
    costs 1. Actions are 0 left, 1 stay and 2 right.

    Agents who cannot tell which they are move as one, so both catch only 1 time in 9.
    """

    def __init__(self, copies: int, seed: int | None) -> None:
        player = Player(0, (3,))
        super().__init__(copies, seed, numbered(player, player), 4, image=(1, HEIGHT, WIDTH))
        self.paddles, self.balls = np.zeros((2, copies, 2), int)

    @override
    def restart(self, which: Array) -> None:
        self.paddles[which] = WIDTH // 2
        self.balls[which] = self.rng.integers(WIDTH, size=(len(which), 2))

    @override
    def advance(self, action: Array) -> tuple[Array, Array]:
        self.paddles = (self.paddles + action[..., 0] - 1).clip(0, WIDTH - 1)
        landed = self.time[:, None] >= self.limit
        return np.where(self.paddles == self.balls, 1.0, -1.0) * landed, landed

    def ball_rows(self) -> Array:
        return BALL_ROWS + FALL * np.minimum(self.time, self.limit)[:, None]

    @override
    def observe(self) -> Array:
        screen, copy = np.zeros((self.copies, HEIGHT, WIDTH), np.uint8), np.arange(self.copies)
        screen[copy[:, None], PADDLE_ROWS, self.paddles] = 160
        screen[copy[:, None], self.ball_rows(), self.balls] = 255
        return screen[:, None, None].repeat(2, axis=1)

    @override
    def render(self) -> Array:
        canvas = Canvas(WIDTH, HEIGHT, scale=22)
        for agent, row in enumerate(self.ball_rows()[0]):
            colour = agent_colour(agent)
            canvas.square(
                self.paddles[0, agent] + 0.5, PADDLE_ROWS[agent] + 0.5, 0.48, colour, colour
            )
            canvas.disc(self.balls[0, agent] + 0.5, row + 0.5, 0.34, "#333333")
        return canvas.pixels()
