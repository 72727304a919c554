"""All that is decided before a run starts. Making a Plan checks every name and value."""

import copy
import textwrap
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt

from minimarl.envs.choice import GameChoice
from minimarl.envs.reading import Reading
from minimarl.envs.teams import Lineup
from minimarl.errors import UsageError, match
from minimarl.interface import GameSpec
from minimarl.settings import Size, checked, configure, literal, setting
from minimarl.training.algorithm import AlgorithmChoice
from minimarl.training.fingerprint import Origin, digest, library_origin, origin_of
from minimarl.training.loop import check_device, seeded
from minimarl.training.sizing import shrunk

type Episodes = Annotated[int, Field(gt=0, le=1_000_000)]
ARGUMENTS = ("preset", "env_options", "out", "init", "quiet")
# One game on the emulator takes seconds, and may last 25,000 steps.
ATARI = dict(scoring="seats", evaluations=5, eval_episodes=1, score_episodes=10, episode_cap=25_000)


@dataclass(frozen=True)
class Tracking:
    """How a run's game is taken, and how the run is measured and recorded."""

    teams: dict[str, Any] | None = setting(None, "NAME=AGENT,AGENT ...; none: as the game shows")
    image_size: Size | None = setting(None, "an outside game's longer side; none: as fits")
    evaluations: Annotated[int, Field(gt=0, le=10_000)] = setting(20, "rows in the history")
    eval_episodes: Episodes | None = setting(None, "for each row; none: 100, or 10 if not built in")
    score_episodes: Episodes | None = setting(None, "for the final score; none: ten times that")
    episode_cap: PositiveInt | None = setting(None, "most steps scored; none: an episode's own")
    scoring: Literal["team", "seats"] | None = setting(None, "none: seats if teams are several")
    keep_checkpoints: bool = setting(False, "keep each checkpoint, not only the last")
    save_replays: bool = setting(False, "save an animation at each evaluation")
    wandb: bool = setting(False, "also log to Weights & Biases")
    threads: Annotated[int, Field(gt=0, le=256)] = setting(1, "PyTorch's CPU threads")

    def scoring_for(self, opposed: bool) -> str:
        return self.scoring or ("seats" if opposed else "team")

    def episodes(self, built_in: bool, final: bool) -> int:
        usual = 100 if built_in else 10
        return self.score_episodes or 10 * usual if final else self.eval_episodes or usual


def game_title(name: str, options: Mapping[str, Any]) -> str:
    listed = ", ".join(f"{option}={value}" for option, value in sorted(options.items()))
    return f"{name} ({listed})" if listed else name


def look_at(game: GameChoice, tracking: Tracking) -> tuple[GameSpec, Reading, Lineup, list[str]]:
    """A built-in game says what it is. An outside one is played for a while, to find out."""
    if game.built_in:
        with seeded(0):
            spec = game.batch(1, 0).spec
        return spec, Reading(), Lineup.stated(spec, tracking.teams), []
    from minimarl.training.survey import survey  # which imports PettingZoo

    spec, reading, lineup, notes = survey(game.env, tracking.teams, tracking.image_size)
    if tracking.scoring == "team" and tracking.teams is None:
        lineup = Lineup.stated(spec)
    return spec, reading, lineup, notes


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
        self.fixed = set(given)  # what must not shrink with the game's size
        if game.atari or literal(given.get("preset")) is not None:  # these are sized on purpose
            self.fixed = set(known)
        self.asked: dict[str, int] = {}  # what the settings that did shrink had been
        self.notes: list[str] = []
        self.config = configure(algorithm.source, {algorithm.name, *game.words}, given)
        if here:  # a worker elsewhere may have devices that we lack
            check_device(self.config.device)

    @cached_property
    def origins(self) -> dict[str, Origin]:
        """Of the code that is not minimarl's. An option that names a file brings its contents."""
        origins = {"algorithm": origin_of(self.algorithm.learner)} if self.algorithm.own else {}
        if not self.game.built_in:
            names = [each for each in self.game.options.values() if isinstance(each, str)]
            files = [Path(name).read_bytes() for name in names if Path(name).is_file()]
            origins["env"] = origin_of(self.game.factory, files)
        return origins

    def digests_now(self, as_loaded: bool) -> dict[str, str]:
        """Of the user's own "algorithm" and "env", and of the "library" with a registered game."""
        found = {role: origin.digest(as_loaded) for role, origin in self.origins.items()}
        registered = "" if self.game.own else found.pop("env", "")
        return found | {"library": digest([library_origin(as_loaded), registered])}

    @cached_property
    def digests(self) -> dict[str, str]:
        return self.digests_now(as_loaded=True)

    def settled(self, reading: Reading | None = None) -> tuple[Self, Lineup]:
        """The plan once the game has been seen, and its teams. Old weights keep their `reading`."""
        plan, tracking = copy.copy(self), self.tracking
        plan.digests = self.digests  # before the game has run, and changed any of its values
        spec, found, lineup, plan.notes = look_at(self.game, tracking)
        plan.game = self.game.read_as(reading or found)
        of_bytes = found.dtype == "uint8"
        smaller = shrunk(self.config, spec, of_bytes, self.fixed)
        plan.asked = {name: getattr(self.config, name) for name in smaller}
        plan.config = replace(self.config, **smaller)
        if smaller:
            changes = ", ".join(f"{name} from {old:,}" for name, old in plan.asked.items())
            plan.notes.append(f"For a game of this size, lowered {changes}.")
        return plan, lineup

    def resumed(self, spec: GameSpec, reading: Reading, smaller: Mapping[str, int]) -> Self:
        plan = copy.copy(self)
        plan.game, plan.config = self.game.read_as(reading), replace(self.config, **smaller)
        shrunk(plan.config, spec, reading.dtype == "uint8", fixed=vars(plan.config))  # does it fit?
        return plan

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
        return "\n  ".join([self.title, *lines, *self.notes])
