"""Matrix games for two agents. Agent 0 picks the row and agent 1 the column."""

from typing import Any, override

import numpy as np
from pydantic import NonPositiveFloat

from minimarl.envs.batched import BatchedGame, Player, numbered
from minimarl.envs.drawing import Canvas
from minimarl.interface import Array


def shared(payoff: Any) -> Array:
    """Pay each agent half, so that the team's return is the payoff."""
    return np.stack([np.divide(payoff, 2)] * 2, axis=-1)


class MatrixGame(BatchedGame):
    """`payoff` is [stage, row, column, agent]. Both agents see the stage, one-hot."""

    def __init__(self, copies: int, seed: int | None, payoff: Any, opposed: bool = False) -> None:
        self.payoff = np.asarray(payoff, float)
        stages, choices = self.payoff.shape[:2]
        player = Player(stages, (choices,))
        super().__init__(copies, seed, numbered(player, player), limit=stages, opposed=opposed)
        self.stage = np.zeros(copies, int)
        self.played = np.full((copies, 3), -1)  # the last stage, row and column, for the picture

    @override
    def restart(self, which: Array) -> None:
        self.stage[which], self.played[which] = 0, -1

    @override
    def advance(self, action: Array) -> tuple[Array, Array]:
        self.played = np.column_stack([self.stage, action[..., 0]])
        return self.payoff[tuple(self.played.T)], np.ones((self.copies, 1), bool)

    @override
    def observe(self) -> Array:
        return np.eye(len(self.payoff), dtype=np.float32)[np.column_stack([self.stage] * 2)]

    @override
    def render(self) -> Array:
        stages, size = self.payoff.shape[:2]
        canvas = Canvas(stages * (size + 0.5), size + 0.5, scale=64)
        for stage, row, column in np.ndindex(stages, size, size):
            x, y = stage * (size + 0.5) + column + 0.75, row + 0.75
            waiting = "#e8f1f8" if stage == self.stage[0] and self.alive[0, 0] else "white"
            chosen = (self.played[0] == (stage, row, column)).all()
            canvas.square(x, y, 0.5, "#f0e442" if chosen else waiting, "grey")
            first, second = self.payoff[stage, row, column]
            canvas.text(
                x, y, f"{first:g}, {second:g}" if self.spec.opposed else f"{first + second:g}"
            )
        return canvas.pixels()


class TwoStep(MatrixGame):
    """From the QMIX paper: agent 0 first chooses which of two matrices is played next."""

    def __init__(self, copies: int, seed: int | None) -> None:
        super().__init__(
            copies, seed, shared([[[0, 0], [0, 0]], [[7, 7], [7, 7]], [[0, 1], [1, 8]]])
        )

    @override
    def advance(self, action: Array) -> tuple[Array, Array]:
        reward, _ = super().advance(action)
        second = self.stage > 0
        self.stage = np.where(second, self.stage, 1 + action[:, 0, 0])
        return reward, second[:, None]


class Climbing(MatrixGame):
    """Claus and Boutilier 1998: the best joint action lies between two heavy penalties."""

    def __init__(self, copies: int, seed: int | None) -> None:
        super().__init__(copies, seed, shared([[[11, -30, 0], [-30, 7, 0], [0, 6, 5]]]))


class Penalty(MatrixGame):
    """Claus and Boutilier 1998: two best joint actions, and a penalty k for mixing them."""

    def __init__(self, copies: int, seed: int | None, *, k: NonPositiveFloat = -100) -> None:
        super().__init__(copies, seed, shared([[[k, 0, 10], [0, 2, 0], [10, 0, k]]]))


class PrisonersDilemma(MatrixGame):
    """Action 0 cooperates and action 1 defects."""

    def __init__(self, copies: int, seed: int | None) -> None:
        super().__init__(copies, seed, [[[(3, 3), (0, 5)], [(5, 0), (1, 1)]]], opposed=True)


class MatchingPennies(MatrixGame):
    """Agent 0 wins when the pennies match, and agent 1 when they differ."""

    def __init__(self, copies: int, seed: int | None) -> None:
        super().__init__(copies, seed, [[[(1, -1), (-1, 1)], [(-1, 1), (1, -1)]]], opposed=True)
