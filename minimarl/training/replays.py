"""Animations of one episode."""

import io
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image

from minimarl.envs.choice import GameChoice
from minimarl.envs.teams import Teams
from minimarl.errors import UsageError
from minimarl.interface import Array, Game, Learner, Memory
from minimarl.training.files import write
from minimarl.training.loop import is_stochastic, play, seeded
from minimarl.training.statistics import figure

LONGEST, WIDEST = 500, 480  # frames and pixels, so that a replay fits in a notebook


class Animation:
    """Plays by itself in a notebook; `save` writes a .gif, .png or .webp file."""

    def __init__(self, frames: Iterable[Array], caption: str = "") -> None:
        self.frames, self.caption = [Image.fromarray(frame) for frame in frames], caption

    def encoded(self, format: str) -> bytes:
        pause, data = 200 if len(self.frames) <= 120 else 40, io.BytesIO()
        durations = [pause] * (len(self.frames) - 1) + [1200]
        self.frames[0].save(
            data, format, save_all=True, append_images=self.frames[1:], duration=durations, loop=0
        )
        return data.getvalue()

    def save(self, path: str | Path) -> Path:
        path = Path(path).expanduser()
        if path.suffix.lower() not in (".gif", ".png", ".webp"):
            raise UsageError(f"A replay is saved as .gif, .png or .webp, not as {path.name!r}.")
        write(path, self.encoded(path.suffix[1:]))
        return path

    def _repr_png_(self) -> bytes:
        return self.encoded("png")  # an animated PNG, which every viewer shows

    def __repr__(self) -> str:
        return f"<Animation: {self.caption or f'{len(self.frames)} frames'}>"


def picture(game: Game) -> Array:
    try:
        frame = game.render()
    except NotImplementedError:
        frame = np.empty(0)
    if frame.ndim != 3:
        raise UsageError(
            'This game draws no picture: with render_mode="rgb_array", '
            "its render() must return an RGB array."
        )
    image = Image.fromarray(frame.astype(np.uint8))
    image.thumbnail((WIDEST, WIDEST))
    return np.asarray(image)


def film(
    learner: Learner,
    choice: GameChoice,
    seed: int,
    teams: Teams,
    sample: bool,
    longest: int = LONGEST,
) -> Animation:
    """One episode, with the learner in every seat."""
    with seeded(seed), closing(choice.batch(1, seed, render=True)) as game:
        frames, total = [], np.zeros(len(game.spec.agents))

        def act_on_camera(obs: Array, mask: Array, memory: Memory) -> tuple[Array, Memory]:
            frames.append(picture(game))
            return learner.act(obs, mask, memory, explore=sample and is_stochastic(learner))

        for step in play(game, act_on_camera):
            total += step.reward[0]
            if step.ended[0] or len(frames) == longest:
                break
        steps = f"{len(frames)} steps" if step.ended[0] else f"the first {longest} steps"
        sums = {name: total[np.isin(game.spec.agents, teams[name])].sum() for name in teams}
        returns = ", ".join(f"{name} return {figure(value)}" for name, value in sums.items())
        return Animation([*frames, picture(game)], f"{steps}, {returns}")
