"""A run, finished or not, as read from its folder."""

import copy
import hashlib
from collections.abc import Mapping
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from minimarl.envs.choice import GameChoice, GameName
from minimarl.envs.teams import Lineup, Teams, checked_teams, one_team
from minimarl.errors import UsageError
from minimarl.interface import Array, GameSpec
from minimarl.settings import Seed, Size, checked, convert
from minimarl.training import folder
from minimarl.training.algorithm import AlgorithmChoice, AlgorithmName, choose
from minimarl.training.evaluation import Evaluation, evaluate
from minimarl.training.judge import scored_as
from minimarl.training.loop import REPLAY, SCORE, build, check_device, seed_for, seeded
from minimarl.training.plan import Episodes, Tracking, look_at
from minimarl.training.replays import LONGEST, Animation, film
from minimarl.training.statistics import figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from minimarl.training.policy import Player, Policy


def check_fit(trained: GameSpec, game: GameSpec) -> None:
    for name, words in (
        ("obs_shape", "observations"),
        ("heads", "agents' actions"),
        ("continuous", "continuous actions"),
    ):
        if getattr(trained, name) != getattr(game, name):
            raise UsageError(
                f"The run does not fit this game: it was trained with {words} "
                f"{getattr(trained, name)}, and this game has {getattr(game, name)}."
            )


def take_weights(learner: Any, state: Mapping[str, Any], source: Path) -> None:
    try:
        learner.load_state_dict(state)
    except (RuntimeError, ValueError) as error:
        detail = str(error).strip().splitlines()[-1].strip()[:200]
        raise UsageError(
            f"The weights in {source} do not fit this algorithm, game and settings: {detail}"
        ) from None


class Run:
    """Made by `train`, `load` and `resume`. The game and the learner are built on first use."""

    def __init__(
        self,
        path: str | Path,
        env: GameName | None = None,
        algorithm: AlgorithmName | None = None,
        device: str = "cpu",
    ) -> None:
        path = Path(path).expanduser()
        kept = path.suffix == ".pt"
        self.path = path.parent if path.is_file() else path
        self.path = self.path.parent if kept and self.path.name == "checkpoints" else self.path
        self.record = folder.read_record(self.path)
        self.file = path if kept else self.path / folder.CHECKPOINT
        self.checkpoint = folder.read_checkpoint(self.file)
        self.given_env, self.given_algorithm, self.device = env, algorithm, device
        check_device(device)
        self.spec = GameSpec(**self.checkpoint["game"])
        self.reading = folder.restored_reading(self.checkpoint["reading"])
        self.lineup = Lineup.restored(self.spec.agents, self.checkpoint["lineup"])
        self.teams: Teams = self.lineup.teams
        settings = dict(self.record.settings)
        tracked = {name: settings.pop(name) for name in vars(Tracking()) if name in settings}
        self.tracking = Tracking(**checked(tracked, Tracking))
        self.settings, self.seed = settings, convert("seed", settings.get("seed"), Seed)
        self.scoring = self.tracking.scoring_for(len(self.teams) > 1)
        self.step: int = self.checkpoint["step"]
        summary = self.path / folder.RESULTS
        results = folder.read_json(summary) if summary.exists() else {}
        planned = convert("steps", settings.get("steps"), int)
        self.finished = results.get("step") == self.step >= planned
        self.results: dict[str, Any] = results if self.finished else {}

    def __repr__(self) -> str:
        state = f"unfinished at step {self.step:,}"
        if self.score is not None:
            state = f"score {figure(self.score)}"
            state += " against random opponents" * (self.scoring == "seats")
            state += ", with episodes cut short" * bool(self.results["capped"])
        return f"<Run {self.record.algorithm} on {self.record.env}, seed {self.seed}: {state}>"

    @property
    def score(self) -> float | None:
        """The final policy's mean return on fresh episodes; None until the run has ended."""
        return self.results.get("score")

    @property
    def samples(self) -> bool:
        """Whether it is scored, and plays, by sampling from its policy."""
        return self.checkpoint["samples"].get(self.scoring, False)

    @property
    def in_doubt(self) -> bool:
        """Its rewards conflict, and nobody said who the teams are. It has both kinds of score."""
        return self.lineup.in_doubt and self.tracking.scoring is None

    def as_team(self) -> Self:
        """A run in doubt, shown with its score as one team."""
        run = copy.copy(self)
        run.scoring, run.teams = "team", one_team(self.spec.agents)
        run.results = self.results | self.results.get("as_team", {})
        rows = [scored_as("team", row, self.spec.agents) for row in self.checkpoint["history"]]
        run.checkpoint = self.checkpoint | {"history": rows}
        vars(run).pop("history", None)
        return run

    @property
    def weights(self) -> dict[str, Any]:
        """The learner's state, without its optimiser's moments and its counters."""
        saved = self.checkpoint["learner"]
        return {name: saved[name] for name in saved if not name.endswith("_extra_state")}

    @cached_property
    def origin(self) -> str:
        """What a run that begins with these weights records; a folder's name is not enough."""
        data = b"".join(weight.numpy().tobytes() for weight in self.weights.values())
        return f"{self.path.name}@{hashlib.sha256(data).hexdigest()[:8]}"

    @cached_property
    def history(self) -> dict[str, Array]:
        """A column for each measure and a row for each evaluation; NaN where there was no value."""
        rows = self.checkpoint["history"]
        columns = dict.fromkeys(
            ["step", "seconds", "return", *(name for row in rows for name in row), "train_return"]
        )
        return {name: np.array([row.get(name, np.nan) for row in rows]) for name in columns}

    def own(self, role: str, given: Any, name: str) -> Any:
        """What the caller gave, or else the folder's name for it unless that is the user's code."""
        if given is None and (role in self.record.own_code or ":" in name or name.endswith(".py")):
            raise UsageError(
                f"This run used your own code ({name}), which a run folder never loads by itself. "
                f"Pass it again as {role}=... (--{role} on the command line)."
            )
        return name if given is None else given

    @cached_property
    def game(self) -> GameChoice:
        name = self.own("env", self.given_env, self.record.env)
        return GameChoice(name, self.record.options).read_as(self.reading)

    @cached_property
    def algorithm(self) -> AlgorithmChoice:
        return choose(self.own("algorithm", self.given_algorithm, self.record.algorithm))

    @cached_property
    def config(self) -> Any:
        kind = self.algorithm.source["Config"]
        return kind(**checked(self.settings | {"device": self.device}, kind))

    @cached_property
    def learner(self) -> Any:
        with seeded(self.seed):
            learner = build(self.algorithm.learner, self.spec, self.config)
        take_weights(learner, self.checkpoint["learner"], self.path)
        return learner

    @cached_property
    def player(self) -> Player:
        from minimarl.envs.translator import Translator
        from minimarl.training.policy import Player

        with seeded(self.seed), closing(self.game.env()) as env:
            env.reset(seed=1)
            translator = Translator(env, self.reading)
        check_fit(self.spec, translator.spec)
        needs_masks = getattr(env, "masks_apart", False) and not self.reading.as_declared
        return Player(self.learner, translator, self.samples, needs_masks)

    @property
    def policy(self) -> Policy:
        """A new one each time, so that no two share a memory."""
        from minimarl.training.policy import Policy

        return Policy(self.player)

    def game_to_play(
        self, env: GameName | None, env_options: Mapping[str, Any] | None
    ) -> tuple[GameChoice, Teams]:
        """The run's own game keeps its teams, and its saved options unless new ones are given."""
        if env is None and env_options is None:
            choice = self.game
        else:
            choice = GameChoice(
                self.own("env", env or self.given_env, self.record.env), env_options
            )
            if env_options is None and choice.name == self.record.env:
                choice = GameChoice(env or choice.name, self.record.options)
        choice = choice.read_as(self.reading)
        with seeded(self.seed), closing(choice.batch(1, 0)) as game:
            check_fit(self.spec, game.spec)
        same_agents = game.spec.agents == self.spec.agents
        if same_agents and (env is None or choice.name == self.record.env or self.tracking.teams):
            return choice, self.teams
        return choice, look_at(choice, Tracking())[2].teams

    def evaluate(
        self,
        episodes: int = 100,
        env: GameName | None = None,
        *,
        env_options: Mapping[str, Any] | None = None,
        seed: int | None = None,
        sample: bool | None = None,
        teams: Mapping[str, Any] | None = None,
        scoring: str | None = None,
        episode_cap: int | None = None,
    ) -> Evaluation:
        """Score the policy, on the run's own game or on another with the same spaces.

        Without `sample`, it plays as the run was scored.
        """
        episodes = convert("episodes", episodes, Episodes)
        seed = seed_for(self.seed, SCORE, 1) if seed is None else convert("seed", seed, Seed)
        choice, sides = self.game_to_play(env, env_options)
        if teams is not None:
            sides = checked_teams(teams, self.spec.agents)
        another = env is not None and choice.built_in
        usual = (Tracking() if another else self.tracking).scoring_for(len(sides) > 1)
        asked = {
            "scoring": scoring or usual,
            "episode_cap": self.tracking.episode_cap if episode_cap is None else episode_cap,
        }
        return evaluate(
            self.learner,
            choice,
            episodes,
            seed,
            teams=sides,
            sample=self.samples if sample is None else convert("sample", sample, bool),
            longest=self.checkpoint["longest"],
            **checked(asked, Tracking),
        )

    def watch(
        self,
        env: GameName | None = None,
        *,
        env_options: Mapping[str, Any] | None = None,
        seed: int | None = None,
        sample: bool | None = None,
        steps: int = LONGEST,
    ) -> Animation:
        """An animation of one episode, or of its first `steps`."""
        steps = convert("steps", steps, Size)
        seed = seed_for(self.seed, REPLAY) if seed is None else convert("seed", seed, Seed)
        sample = self.samples if sample is None else convert("sample", sample, bool)
        choice, teams = self.game_to_play(env, env_options)
        return film(self.learner, choice, seed, teams, sample, steps)

    def plot(self, x: str = "step", y: str = "return") -> "Figure":  # noqa: UP037 (for help)
        from minimarl.training.plots import plot

        return plot(self, x=x, y=y)


def load(
    path: str | Path,
    *,
    env: GameName | None = None,
    algorithm: AlgorithmName | None = None,
    device: str = "cpu",
) -> Run:
    """Open a run's folder, or one of its kept checkpoints. No code that it names is run."""
    return Run(path, env, algorithm, device)
