"""Particle games (Lowe et al. 2017). A point (x, y) is the complex number x + iy."""

from collections.abc import Mapping
from typing import Annotated, override

import numpy as np
from pydantic import Field, PositiveInt

from minimarl.envs.batched import BatchedGame, Player, numbered
from minimarl.envs.drawing import Canvas
from minimarl.interface import Array
from minimarl.settings import Fraction

PUSH = 5 * np.array([0, -1, 1, -1j, 1j])
TIME_STEP, DAMPING = 0.1, 0.25
ONE_HOT = np.eye(4, 3)  # the last row is silence
SILENCE, SYMBOLS = 3, "ABC-"
COLOURS = 0.15 + 0.5 * np.eye(3)  # of the landmarks, as agents see them
PAINTS = ("#d62728", "#2ca02c", "#1f50c8")  # and as we draw them
NEVER_OVER = np.array(False)


def coordinates(*points: Array) -> Array:
    """Points [..., thing], joined as x, y, x, y..."""
    return np.concatenate(points, -1).astype(np.complex64, order="C").view(np.float32)


class ParticleGame(BatchedGame):
    """Agents and landmarks start anywhere in [-1, 1]², on a plane with no edge."""

    RADIUS = 0.075

    def __init__(
        self,
        copies: int,
        seed: int | None,
        players: Mapping[str, Player],
        landmarks: int,
        limit: int,
        continuous: bool = False,
    ) -> None:
        super().__init__(copies, seed, players, limit, continuous=continuous)
        agents = len(players)
        self.position, self.velocity = np.zeros((2, copies, agents), complex)
        self.landmarks = np.zeros((copies, landmarks), complex)
        self.others = np.array([np.delete(np.arange(agents), agent) for agent in range(agents)])

    @override
    def restart(self, which: Array) -> None:
        agents = self.position.shape[1]
        things = agents + self.landmarks.shape[1]
        points = self.rng.uniform(-1, 1, (len(which), 2 * things)).view(complex)
        self.position[which], self.landmarks[which] = points[:, :agents], points[:, agents:]
        self.velocity[which] = 0
        self.measure()

    def measure(self) -> None:
        """Offsets from each agent, [batch, agent, thing]."""
        self.to_landmarks = self.landmarks[:, None] - self.position[..., None]
        self.to_others = self.position[:, self.others] - self.position[..., None]

    def move(self, force: Array, push_first: bool = False) -> None:
        """In mpe2 a push moves an agent only on the next step; in the older simulator, at once."""
        pushed = (1 - DAMPING) * self.velocity + TIME_STEP * force
        self.position += TIME_STEP * (pushed if push_first else self.velocity)
        self.velocity = pushed
        self.measure()

    def picture(self, goals: Mapping[int, int], messages: str = "") -> Array:
        """Each agent in `goals` is ringed with the colour of its landmark."""
        points = np.concatenate([self.position[0], self.landmarks[0]])
        reach = max(1.3, np.abs(points.view(float)).max() + 0.15)
        canvas = Canvas(2 * reach, 2 * reach, scale=140 / reach)
        for agent, point in enumerate(reach + 1j * reach + self.position[0].conj()):
            if agent in goals:
                canvas.disc(point.real, point.imag, 2 * self.RADIUS, PAINTS[goals[agent]])
                canvas.disc(point.real, point.imag, 1.5 * self.RADIUS, "white")
            canvas.agent(point.real, point.imag, 1.2 * self.RADIUS if goals else self.RADIUS, agent)
        for index, point in enumerate(reach + 1j * reach + self.landmarks[0].conj()):
            canvas.disc(point.real, point.imag, 0.05, PAINTS[index] if goals else "#333333")
        canvas.text(reach, 0.08 * reach, messages)
        return canvas.pixels()


class Spread(ParticleGame):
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
        continuous_actions: bool = False,
    ) -> None:
        player = Player(6 * N, (1,) * 5 if continuous_actions else (5,))
        super().__init__(copies, seed, numbered(*[player] * N), N, max_cycles, continuous_actions)
        self.local_ratio = local_ratio

    @override
    def measure(self) -> None:
        super().measure()
        self.gaps = np.abs(self.to_others)

    @override
    def advance(self, action: Array) -> tuple[Array, Array]:
        depth = 2 * self.RADIUS - self.gaps
        overlap = self.CONTACT_MARGIN * np.logaddexp(0, depth / self.CONTACT_MARGIN)
        repulsion = -self.CONTACT_FORCE * (self.to_others * (overlap / self.gaps)).sum(-1)
        push = ((action + 1.0) / 2 * PUSH).sum(-1) if self.spec.continuous else PUSH[action[..., 0]]
        self.move(push + repulsion)
        uncovered = np.abs(self.to_landmarks).min(1).sum(-1, keepdims=True)
        bumps = (self.gaps < 2 * self.RADIUS).sum(-1)
        return -(1 - self.local_ratio) * uncovered - self.local_ratio * bumps, NEVER_OVER

    @override
    def observe(self) -> Array:
        silence = np.zeros_like(self.to_others)  # mpe2 keeps room for messages that nobody sends
        own = self.velocity[..., None], self.position[..., None]
        return coordinates(*own, self.to_landmarks, self.to_others, silence)

    @override
    def render(self) -> Array:
        return self.picture({})


class SpeakerListener(ParticleGame):
    """The speaker sees the goal's colour and cannot move. The listener hears one of three words."""

    def __init__(self, copies: int, seed: int | None, *, max_cycles: PositiveInt = 25) -> None:
        players = {"speaker_0": Player(3, (3,)), "listener_0": Player(11, (5,))}
        super().__init__(copies, seed, players, landmarks=3, limit=max_cycles)
        self.goal, self.message = np.zeros((2, copies), int)

    @override
    def restart(self, which: Array) -> None:
        self.goal[which], self.message[which] = self.rng.integers(3, size=len(which)), SILENCE
        super().restart(which)

    @override
    def advance(self, action: Array) -> tuple[Array, Array]:
        self.message = action[:, 0, 0].copy()
        self.move(PUSH[action[..., 0]] * (0, 1))
        miss = np.abs(self.to_landmarks[np.arange(self.copies), 1, self.goal])
        return -(miss[:, None] ** 2).repeat(2, axis=1), NEVER_OVER

    @override
    def observe(self) -> Array:
        obs = np.zeros((self.copies, 2, 11), np.float32)
        obs[:, 0, :3] = COLOURS[self.goal]
        obs[:, 1, :8] = coordinates(self.velocity[:, 1:], self.to_landmarks[:, 1])
        obs[:, 1, 8:] = ONE_HOT[self.message]
        return obs

    @override
    def render(self) -> Array:
        return self.picture({1: self.goal[0]}, f"0 says {SYMBOLS[self.message[0]]}")


class Schedule(ParticleGame):
    """From AORPO (Zhang et al. 2021): only agent 0 knows the goals. It moves, and tells each other
    agent one of three words. Each agent is paid a third of the original's shared reward."""

    def __init__(self, copies: int, seed: int | None, *, max_cycles: PositiveInt = 25) -> None:
        players = numbered(Player(20, (5, 3, 3)), Player(15, (5,)), Player(15, (5,)))
        super().__init__(copies, seed, players, landmarks=3, limit=max_cycles)
        self.goals, self.messages = np.zeros((copies, 3), int), np.zeros((copies, 2), int)

    @override
    def restart(self, which: Array) -> None:
        self.goals[which] = self.rng.permuted(np.tile(np.arange(3), (len(which), 1)), axis=1)
        self.messages[which] = SILENCE
        super().restart(which)

    def to_goals(self) -> Array:
        return np.take_along_axis(self.landmarks, self.goals, 1) - self.position

    @override
    def advance(self, action: Array) -> tuple[Array, Array]:
        self.messages = action[:, 0, 1:].copy()
        self.move(-PUSH[action[..., 0]], push_first=True)  # its moves are numbered +x, −x, +y, −y
        cost = (np.abs(self.to_goals()) ** 2).sum(-1, keepdims=True)
        return -cost.repeat(3, axis=1), NEVER_OVER

    @override
    def observe(self) -> Array:
        obs, heard = np.zeros((self.copies, 3, 20), np.float32), ONE_HOT[self.messages]
        obs[:, 0, :4] = coordinates(self.velocity[:, :1], self.to_goals()[:, :1])
        obs[:, 0, 4:10] = COLOURS[self.goals[:, 1:]].reshape(-1, 6)
        obs[:, 0, 10:14], obs[:, 0, 14:] = coordinates(self.to_others[:, 0]), heard.reshape(-1, 6)
        sights = coordinates(self.velocity[..., None], self.to_landmarks, self.to_others)
        obs[:, 1:, :12], obs[:, 1:, 12:15] = sights[:, 1:], heard
        return obs

    @override
    def render(self) -> Array:
        first, second = (SYMBOLS[message] for message in self.messages[0])
        return self.picture(dict(enumerate(self.goals[0])), f"0 says {first} to 1, {second} to 2")
