"""Many runs at once: algorithms × games × seeds × a grid of settings."""

import itertools
import json
import math
import sys
from collections.abc import Iterable, Mapping
from concurrent.futures import as_completed
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from loky import cpu_count
from pydantic import PositiveInt

from minimarl.envs.choice import GameChoice, GameName
from minimarl.errors import UsageError
from minimarl.settings import convert, literal
from minimarl.training import folder
from minimarl.training.algorithm import AlgorithmChoice, AlgorithmName
from minimarl.training.groups import INCIDENTAL
from minimarl.training.plan import Plan
from minimarl.training.progress import Progress
from minimarl.training.run import Run
from minimarl.training.train import resume, train
from minimarl.training.workers import Workers

MOST_RUNS = 10_000


def registries() -> list[dict[str, Any]]:
    import gymnasium
    import pettingzoo

    return [gymnasium.registry, pettingzoo.parallel_registry, pettingzoo.aec_registry]


class Sweep(list[Run]):
    """The runs that finished, in the order asked for. `failures` has the others, with errors."""

    def __init__(self) -> None:
        super().__init__()
        self.failures: list[tuple[str, BaseException]] = []


@dataclass
class Job:
    """One run, in a form that can be sent to a worker."""

    title: str
    algorithm: AlgorithmName
    env: GameName
    arguments: dict[str, Any]
    registered: list[Any]  # an id's entries, which the caller alone may have made
    path: Path | None = None  # where it has already begun

    def __call__(self) -> Path:
        for index, entry in enumerate(self.registered):
            if entry:
                registries()[index][entry.id] = entry
        if self.path:
            return resume(self.path, env=self.env, algorithm=self.algorithm, quiet=True).path
        return train(self.algorithm, self.env, quiet=True, **self.arguments).path

    def open(self) -> Run:
        return Run(self.path or "", self.env, self.algorithm)


def several(name: str, given: Any) -> list[Any]:
    """One value or many; many may arrive from papermill as the text "[1,2]"."""
    given = literal(given) if isinstance(given, str) and given.lstrip().startswith("[") else given
    many = isinstance(given, Iterable) and not isinstance(given, str | type)
    values = list(itertools.islice(given, MOST_RUNS + 1)) if many else [given]
    if not values:
        raise UsageError(f"A sweep needs at least one value for {name}.")
    return values


def identity(record: folder.Record) -> str:
    settings = {name: value for name, value in record.settings.items() if name not in INCIDENTAL}
    return json.dumps(
        record.model_dump(exclude={"versions"}) | {"settings": settings}, sort_keys=True
    )


def plan_jobs(
    algorithms: Any,
    envs: Any,
    axes: dict[str, list[Any]],
    env_options: Any,
    out: Path,
    settings: dict[str, Any],
) -> dict[str, Job]:
    if twice := axes.keys() & settings.keys():
        raise UsageError(
            f"{min(twice)} is both swept and fixed. Give seeds as seeds=, and others once."
        )
    methods = [(name, AlgorithmChoice(name)) for name in several("algorithms", algorithms)]
    games = [(name, GameChoice(name, env_options)) for name in several("games", envs)]
    if len(methods) * len(games) * math.prod(map(len, axes.values())) > MOST_RUNS:
        raise UsageError(f"A sweep holds at most {MOST_RUNS:,} runs.")
    jobs, init = {}, settings.pop("init", None)
    init = init.path if isinstance(init, Run) else init
    source = Run(init) if init else None
    for (env, game), (algorithm, method), *point in itertools.product(
        games, methods, *axes.values()
    ):
        varied = dict(zip(axes, point, strict=True))
        plan = Plan(method, game, settings | varied)
        title = " ".join(
            [plan.title, *(f"{name}={varied[name]}" for name in varied if name != "seed")]
        )
        arguments = settings | varied | {"env_options": env_options, "out": out}
        by_id = not game.built_in and not game.own
        entries = [registry.get(game.name) for registry in registries()] if by_id else []
        # A class travels with its settings; a worker would not get the rest of its notebook.
        sent = method if isinstance(algorithm, type) and method.own else algorithm
        record = folder.Record.of(plan, source.path.name if source else None)
        jobs[identity(record)] = Job(title, sent, env, arguments | {"init": init}, entries)
    return jobs


def find_earlier_runs(jobs: dict[str, Job], out: Path) -> None:
    for path in folder.runs_in(out):
        with suppress(UsageError):  # a damaged run is left alone, and done again
            job = jobs.get(identity(folder.read_record(path)))
            if job and (Run(path).finished or job.path is None):
                job.path = path


def sweep(
    algorithms: AlgorithmName | Iterable[AlgorithmName],
    envs: GameName | Iterable[GameName],
    *,
    seeds: int | Iterable[int] = (0, 1, 2),
    grid: Mapping[str, Any] | None = None,
    env_options: Mapping[str, Any] | None = None,
    out: str | Path = "runs",
    workers: int | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Sweep:
    """Train every combination, on one process for each core.

    Runs that `out` already holds are reused, or resumed if unfinished.
    """
    if not isinstance(grid := literal(grid) or {}, Mapping):
        raise UsageError(f"grid needs names with their values, such as lr=1e-3,3e-3, not {grid}.")
    axes = {name: several(name, values) for name, values in grid.items()}
    if "seed" in axes:
        raise UsageError("Give a sweep's seeds as seeds=, not in the grid.")
    out = Path(str(out)).expanduser()
    count = convert("workers", cpu_count() if workers is None else workers, PositiveInt)
    jobs = plan_jobs(
        algorithms, envs, axes | {"seed": several("seeds", seeds)}, env_options, out, settings
    )
    find_earlier_runs(jobs, out)
    missing = [job for job in jobs.values() if not (job.path and job.open().finished)]
    heading = f"Sweep of {len(jobs)} runs, {len(jobs) - len(missing)} of them done already"
    progress, result = (
        Progress(heading, len(missing), 0, " runs", convert("quiet", quiet, bool)),
        Sweep(),
    )
    try:
        with closing(Workers(max(1, min(count, len(missing))))) as pool:
            futures = {pool.submit(job): job for job in missing}
            for done, future in enumerate(as_completed(futures), 1):
                job, error = futures[future], future.exception()
                job.path = None if error else future.result()
                if error:
                    result.failures.append((job.title, error))
                    print(f"Failed: {job.title}: {type(error).__name__}: {error}", file=sys.stderr)
                progress.show(done)
    except KeyboardInterrupt:
        progress.close("")
        raise KeyboardInterrupt("Interrupted; run the same sweep again to go on.") from None
    result += [job.open() for job in jobs.values() if job.path]
    progress.close(f"{len(result)} finished, {len(result.failures)} failed, saved in {out}")
    return result
