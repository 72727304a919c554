"""Animations of one episode."""

import io
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image

from minimarl.envs.choice import GameChoice
from minimarl.errors import UsageError
from minimarl.interface import Array, Game, Learner, Memory
from minimarl.training.loop import play, seeded

LONGEST, WIDEST = 500, 480  # frames and pixels, so that a replay fits in a notebook


class Animation:
    """Plays by itself in a notebook; `save` writes a .gif, .png or .webp file."""

    def __init__(self, frames: Iterable[Array], caption: str = "") -> None:
        self.frames, self.caption = [Image.fromarray(frame) for frame in frames], caption

    def write(self, file: Path | io.BytesIO, format: str | None = None) -> None:
        pause = 200 if len(self.frames) <= 120 else 40
        durations = [pause] * (len(self.frames) - 1) + [1200]
        self.frames[0].save(
            file, format, save_all=True, append_images=self.frames[1:], duration=durations, loop=0
        )

    def save(self, path: str | Path) -> Path:
        path = Path(path).expanduser()
        if path.suffix.lower() not in (".gif", ".png", ".webp"):
            raise UsageError(f"A replay is saved as .gif, .png or .webp, not as {path.name!r}.")
        path.parent.mkdir(parents=True, exist_ok=True)
        self.write(path)
        return path

    def _repr_png_(self) -> bytes:
        self.write(data := io.BytesIO(), "png")  # an animated PNG, which every viewer shows
        return data.getvalue()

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


def film(learner: Learner, choice: GameChoice, seed: int, longest: int = LONGEST) -> Animation:
    """One greedy episode, with the learner in every seat."""
    with seeded(seed), closing(choice.batch(1, seed, render=True)) as game:
        frames, total = [], 0.0

        def act_on_camera(obs: Array, mask: Array, memory: Memory) -> tuple[Array, Memory]:
            frames.append(picture(game))
            return learner.act(obs, mask, memory, explore=False)

        for step in play(game, act_on_camera):
            total += step.reward.sum()
            if step.ended[0] or len(frames) == longest:
                break
        steps = f"{len(frames)} steps" if step.ended[0] else f"the first {longest} steps"
        return Animation([*frames, picture(game)], f"{steps}, team return {total:.2f}")
