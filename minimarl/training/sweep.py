"""Many runs at once: algorithms × games × seeds × a grid of settings."""

import itertools
import json
import math
import sys
from collections.abc import Callable, Generator, Iterable, Mapping
from concurrent.futures import Executor, Future, as_completed
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from loky import cpu_count
from pydantic import PositiveInt

from minimarl.envs.choice import GameChoice, GameName
from minimarl.errors import UsageError
from minimarl.settings import convert, literal
from minimarl.training import folder, remote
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


def register(entries: list[Any]) -> None:
    for index, entry in enumerate(entries):
        if entry:
            registries()[index][entry.id] = entry


@dataclass
class Job:
    """One run, in a form that can be sent to a local worker."""

    title: str
    algorithm: AlgorithmName
    env: GameName
    arguments: dict[str, Any]
    registered: list[Any]  # an id's entries, which the caller alone may have made
    record: folder.Record
    path: Path | None = None  # where it has already begun

    def __call__(self) -> Path:
        register(self.registered)
        if self.path:
            device = self.record.settings["device"]  # the sweep's, not the one it began on
            return resume(
                self.path, env=self.env, algorithm=self.algorithm, device=device, quiet=True
            ).path
        return train(self.algorithm, self.env, quiet=True, **self.arguments).path

    def open(self) -> Run:
        return Run(self.path or "", self.env, self.algorithm)


# Each job as it ends, with a function that gives its folder or raises its error.
type Ended = Generator[tuple[Job, Callable[[], Path]]]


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
    here: bool,
) -> dict[str, tuple[Job, Plan]]:
    if twice := axes.keys() & settings.keys():
        raise UsageError(
            f"{min(twice)} is both swept and fixed. Give seeds as seeds=, and others once."
        )
    methods = [(name, AlgorithmChoice(name)) for name in several("algorithms", algorithms)]
    games = [(name, GameChoice(name, env_options)) for name in several("games", envs)]
    if len(methods) * len(games) * math.prod(map(len, axes.values())) > MOST_RUNS:
        raise UsageError(f"A sweep holds at most {MOST_RUNS:,} runs.")
    jobs, init = {}, settings.pop("init", None)
    init = init.file if isinstance(init, Run) else init
    source = Run(init) if init else None
    for (env, game), (algorithm, method), *point in itertools.product(
        games, methods, *axes.values()
    ):
        varied = dict(zip(axes, point, strict=True))
        plan = Plan(method, game, settings | varied, here)
        title = " ".join(
            [plan.title, *(f"{name}={varied[name]}" for name in varied if name != "seed")]
        )
        arguments = settings | varied | {"env_options": env_options, "out": out}
        by_id = not game.built_in and not game.own
        entries = [registry.get(game.name) for registry in registries()] if by_id else []
        # A class travels with its settings; a worker would not get the rest of its notebook.
        sent = method if isinstance(algorithm, type) and method.own else algorithm
        record = folder.Record.of(plan, source.origin if source else None)
        job = Job(title, sent, env, arguments | {"init": init}, entries, record)
        jobs[identity(record)] = job, plan
    return jobs


def find_earlier_runs(jobs: dict[str, Job], out: Path) -> None:
    for path in folder.runs_in(out):
        with suppress(UsageError):  # a damaged run is left alone, and done again
            job = jobs.get(identity(folder.read_record(path)))
            if job and (Run(path).finished or job.path is None):
                job.path = path


def run_here(jobs: list[Job], workers: int) -> Ended:
    with closing(Workers(max(1, min(workers, len(jobs))))) as pool:
        futures = {pool.submit(job): job for job in jobs}
        for future in as_completed(futures):
            yield futures[future], future.result


def run_elsewhere(jobs: list[tuple[Job, Plan]], executor: Executor, out: Path) -> Ended:
    def bring_home(job: Job, future: Future[Any]) -> Path:
        return remote.receive(future.result(), job.record, out, job.path)

    folder.new_draft(out).rmdir()  # an `out` that cannot be written is refused before any work
    for job, _ in jobs:
        job.registered = [*map(remote.portable, job.registered)]
    with remote.users_code_by_value():
        parcels = [remote.pack(plan, partial(register, job.registered)) for job, plan in jobs]
    source = jobs[0][0].arguments["init"] if jobs else None
    init, futures = remote.zipped_checkpoint(source) if source else None, {}
    try:
        for (job, _), parcel in zip(jobs, parcels, strict=True):
            begun = remote.zipped(job.path)
            futures[executor.submit(remote.train_elsewhere, parcel, begun, init)] = job
        for future in as_completed(futures):
            job = futures.pop(future)
            yield job, partial(bring_home, job, future)
    finally:
        for future in futures:
            future.cancel()


def sweep(
    algorithms: AlgorithmName | Iterable[AlgorithmName],
    envs: GameName | Iterable[GameName],
    *,
    seeds: int | Iterable[int] = (0, 1, 2),
    grid: Mapping[str, Any] | None = None,
    env_options: Mapping[str, Any] | None = None,
    out: str | Path = "runs",
    workers: int | None = None,
    executor: Executor | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Sweep:
    """Train every combination, on one process for each core, or else on `executor`.

    Runs that `out` already holds are reused, or resumed if unfinished.
    """
    if not isinstance(grid := literal(grid) or {}, Mapping):
        raise UsageError(f"grid needs names with their values, such as lr=1e-3,3e-3, not {grid}.")
    axes = {name: several(name, values) for name, values in grid.items()}
    if "seed" in axes:
        raise UsageError("Give a sweep's seeds as seeds=, not in the grid.")
    out = Path(str(out)).expanduser()
    count = convert("workers", cpu_count() if workers is None else workers, PositiveInt)
    if executor is not None and (workers is not None or not isinstance(executor, Executor)):
        raise UsageError(
            "executor must be a concurrent.futures.Executor, such as a Dask client's "
            "get_executor(), and decides the number of workers itself."
        )
    axes["seed"] = several("seeds", seeds)
    planned = plan_jobs(algorithms, envs, axes, env_options, out, settings, here=executor is None)
    find_earlier_runs(jobs := {key: job for key, (job, _) in planned.items()}, out)
    missing = [(j, plan) for j, plan in planned.values() if not (j.path and j.open().finished)]
    heading = f"Sweep: {len(missing)} to train, {len(jobs) - len(missing)} done already"
    progress = Progress(heading, len(missing), 0, " runs", convert("quiet", quiet, bool))
    result = Sweep()
    try:
        here = run_here([job for job, _ in missing], count)
        with closing(here if executor is None else run_elsewhere(missing, executor, out)) as ended:
            for done, (job, outcome) in enumerate(ended, 1):
                try:
                    job.path = outcome()
                except (Exception, SystemExit) as error:
                    job.path = None
                    result.failures.append((job.title, error))
                    print(f"Failed: {job.title}: {type(error).__name__}: {error}", file=sys.stderr)
                progress.show(done)
    except KeyboardInterrupt:
        progress.close("")
        raise KeyboardInterrupt("Interrupted; run the same sweep again to go on.") from None
    result += [job.open() for job in jobs.values() if job.path]
    progress.close(f"{len(result)} finished, {len(result.failures)} failed, saved in {out}")
    return result
