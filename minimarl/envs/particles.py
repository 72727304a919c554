"""Particle games with the rules of mpe2 (Lowe et al. 2017). A point (x, y) is the number x + iy."""

from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt

from minimarl.envs.batched import BatchedGame
from minimarl.envs.drawing import Canvas
from minimarl.interface import Array
from minimarl.settings import Fraction

PUSH = 5 * np.array([0, -1, 1, -1j, 1j])
TIME_STEP, DAMPING = 0.1, 0.25


class Spread(BatchedGame):
    """N agents cover N landmarks without bumping into each other. The options are mpe2's."""

    RADIUS, CONTACT_FORCE, CONTACT_MARGIN = 0.15, 100, 0.001

    def __init__(
        self,
        copies: int,
        seed: int | None,
        *,
        N: Annotated[int, Field(ge=1, le=64)] = 3,
        local_ratio: Fraction = 0.5,
        max_cycles: PositiveInt = 25,
    ) -> None:
        super().__init__(copies, seed, agents=N, obs_size=6 * N, choices=5, limit=max_cycles)
        self.local_ratio = local_ratio
        self.position, self.velocity, self.landmarks = np.zeros((3, copies, N), complex)
        self.others = np.array([np.delete(np.arange(N), agent) for agent in range(N)])

    def restart(self, which: Array) -> None:
        points = self.rng.uniform(-1, 1, (len(which), 2, 2 * len(self.others))).view(complex)
        self.position[which], self.landmarks[which] = points[:, 0], points[:, 1]
        self.velocity[which] = 0
        self.measure()

    def measure(self) -> None:
        """Offsets from each agent, [batch, agent, thing]."""
        self.to_landmarks = self.landmarks[:, None] - self.position[..., None]
        self.to_others = self.position[:, self.others] - self.position[..., None]
        self.gaps = np.abs(self.to_others)

    def advance(self, action: Array) -> tuple[Array, Array]:
        overlap = self.CONTACT_MARGIN * np.logaddexp(
            0, (2 * self.RADIUS - self.gaps) / self.CONTACT_MARGIN
        )
        repulsion = -self.CONTACT_FORCE * (self.to_others * (overlap / self.gaps)).sum(-1)
        self.position += TIME_STEP * self.velocity
        self.velocity = (1 - DAMPING) * self.velocity + TIME_STEP * (
            PUSH[action[..., 0]] + repulsion
        )
        self.measure()
        uncovered = np.abs(self.to_landmarks).min(1).sum(-1, keepdims=True)
        bumps = (self.gaps < 2 * self.RADIUS).sum(-1)
        return -(1 - self.local_ratio) * uncovered - self.local_ratio * bumps, np.array(False)

    def observe(self) -> Array:
        silence = np.zeros_like(self.to_others)  # mpe2 keeps room for messages that nobody sends
        own = self.velocity[..., None], self.position[..., None]
        seen = np.concatenate([*own, self.to_landmarks, self.to_others, silence], -1)
        return seen.astype(np.complex64, order="C").view(np.float32)

    def render(self) -> Array:
        points = np.concatenate([self.position[0], self.landmarks[0]])
        reach = max(1.3, np.abs(points.view(float)).max() + self.RADIUS)
        canvas = Canvas(2 * reach, 2 * reach, scale=140 / reach)
        for agent, point in enumerate(self.position[0]):
            canvas.agent(reach + point.real, reach - point.imag, self.RADIUS, agent)
        for point in self.landmarks[0]:
            canvas.disc(reach + point.real, reach - point.imag, 0.05, "#333333")
        return canvas.pixels()
