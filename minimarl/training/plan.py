"""All that is decided before a run starts. Making a Plan checks every name and value."""

import textwrap
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Annotated, Any, Literal

import torch
from pydantic import Field, PositiveInt

from minimarl.envs.choice import GameChoice
from minimarl.errors import UsageError, match
from minimarl.settings import checked, configure, literal, setting
from minimarl.training.algorithm import AlgorithmChoice

type Episodes = Annotated[int, Field(gt=0, le=1_000_000)]
ARGUMENTS = ("preset", "env_options", "out", "init", "quiet")
# One game on the emulator takes seconds, and may last 25,000 steps.
ATARI = dict(scoring="seats", evaluations=5, eval_episodes=1, score_episodes=10, episode_cap=25_000)


@dataclass(frozen=True)
class Tracking:
    """How a run is measured and recorded. None of it changes what is learned."""

    evaluations: Annotated[int, Field(gt=0, le=10_000)] = setting(20, "rows in the history")
    eval_episodes: Episodes | None = setting(None, "for each row; none: 100, or 10 if not built in")
    score_episodes: Episodes | None = setting(None, "for the final score; none: ten times that")
    episode_cap: PositiveInt = setting(2000, "steps after which evaluation stops an episode")
    scoring: Literal["team", "seats"] | None = setting(None, "none: seats if rewards are opposed")
    keep_checkpoints: bool = setting(False, "keep each checkpoint, not only the last")
    save_replays: bool = setting(False, "save an animation at each evaluation")
    wandb: bool = setting(False, "also log to Weights & Biases")
    threads: Annotated[int, Field(gt=0, le=256)] = setting(1, "PyTorch's CPU threads")

    def scoring_for(self, opposed: bool) -> str:
        return self.scoring or ("seats" if opposed else "team")

    def episodes(self, built_in: bool, final: bool) -> int:
        usual = 100 if built_in else 10
        return self.score_episodes or 10 * usual if final else self.eval_episodes or usual


def check_device(device: str) -> None:
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0].split(". ")[0]
        raise UsageError(f"device={device!r} is not available here ({reason}). Use cpu.") from None


def game_title(name: str, options: Mapping[str, Any]) -> str:
    listed = ", ".join(f"{option}={value}" for option, value in sorted(options.items()))
    return f"{name} ({listed})" if listed else name


class Plan:
    def __init__(
        self,
        algorithm: AlgorithmChoice,
        game: GameChoice,
        settings: Mapping[str, Any],
        here: bool = True,
    ) -> None:
        self.algorithm, self.game = algorithm, game
        tracked = {field.name for field in fields(Tracking)}
        known = [
            *(field.name for field in fields(algorithm.source["Config"])),
            *sorted(tracked),
            *ARGUMENTS,
        ]
        given = {
            match(f"{algorithm.name} setting", name, known): value
            for name, value in settings.items()
        }
        if shouted := given.keys() & set(ARGUMENTS[1:]):
            raise UsageError(f"Write {min(shouted)} in lower case.")
        if literal(given.get("steps")) is None:  # a lesson's way of saying "the default"
            given.pop("steps", None)
        chosen = {name: given.pop(name) for name in tracked & given.keys()}
        self.tracking = Tracking(**checked((ATARI if game.atari else {}) | chosen, Tracking))
        self.config = configure(algorithm.source, {algorithm.name, *game.words}, given)
        if here:  # a worker elsewhere may have devices that we lack
            check_device(self.config.device)

    @property
    def settings(self) -> dict[str, Any]:
        return asdict(self.config) | asdict(self.tracking)

    @property
    def title(self) -> str:
        game = game_title(self.game.name, self.game.options)
        return f"{self.algorithm.name} on {game}, seed {self.config.seed}"

    @property
    def departures(self) -> dict[str, Any]:
        """The settings that differ from the general defaults, tuned ones included."""
        general = asdict(type(self.config)()) | asdict(Tracking()) | {"seed": self.config.seed}
        return {name: value for name, value in self.settings.items() if value != general[name]}

    @property
    def heading(self) -> str:
        settings = " ".join(f"{name}={value}" for name, value in self.departures.items())
        lines = textwrap.wrap(settings, 94, break_on_hyphens=False)
        return "\n  ".join([self.title, *lines])
