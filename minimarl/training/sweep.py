"""Many runs at once: algorithms × games × seeds × a grid of settings."""

import itertools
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
from minimarl.training.algorithm import AlgorithmChoice, AlgorithmName, choose
from minimarl.training.fingerprint import Origin
from minimarl.training.groups import INCIDENTAL
from minimarl.training.interrupts import Interrupted, listening
from minimarl.training.plan import Plan
from minimarl.training.progress import Progress
from minimarl.training.run import Run
from minimarl.training.sources import registries
from minimarl.training.train import carry_out
from minimarl.training.workers import Workers

MOST_RUNS = 10_000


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
    env_options: Any
    settings: dict[str, Any]
    out: Path
    init: str | Path | None
    registered: list[Any]  # an id's entries, which the caller alone may have made
    origins: dict[str, Origin]  # likewise, only the caller has a notebook's text
    path: Path | None = None  # where it has already begun

    def __call__(self) -> Path:
        register(self.registered)
        plan = Plan(choose(self.algorithm), GameChoice(self.env, self.env_options), self.settings)
        plan.origins = self.origins
        return carry_out(plan, self.out, self.path, self.init)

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
    for (env, game), (algorithm, method) in itertools.product(games, methods):
        by_id = not game.built_in and not game.own
        entries = [registry.get(game.name) for registry in registries()] if by_id else []
        # A class travels with its settings; a worker would not get the rest of its notebook.
        sent = method if isinstance(algorithm, type) and method.own else algorithm
        first = None
        for point in itertools.product(*axes.values()):
            varied = dict(zip(axes, point, strict=True))
            plan = Plan(method, game, settings | varied, here)
            if first is None:  # a local worker reads the files anew; others get what we loaded
                first, digests = plan, plan.digests_now(as_loaded=not here)
            plan.origins, plan.digests = first.origins, digests
            changes = [f"{name}={varied[name]}" for name in varied if name != "seed"]
            title, given = " ".join([plan.title, *changes]), settings | varied
            job = Job(title, sent, env, env_options, given, out, init, entries, plan.origins)
            record = folder.Record.of(plan, source.origin if source else None)
            jobs[record.identity(ignoring=INCIDENTAL)] = job, plan
    return jobs


def find_earlier_runs(planned: dict[str, tuple[Job, Plan]], out: Path) -> None:
    for path in folder.runs_in(out):
        with suppress(UsageError):  # a damaged run is left alone, and done again
            record = folder.read_record(path)
            job, plan = planned.get(record.identity(ignoring=INCIDENTAL), (None, None))
            if job and plan and not record.shrunk.keys() & plan.fixed:
                job.path = path if Run(path).finished else job.path or path


def run_here(jobs: list[Job], workers: int) -> Ended:
    with closing(Workers(max(1, min(workers, len(jobs))))) as pool:
        futures = {pool.submit(job): job for job in jobs}
        for future in as_completed(futures):
            yield futures[future], future.result


def run_elsewhere(jobs: list[tuple[Job, Plan]], executor: Executor, out: Path) -> Ended:
    def bring_home(job: Job, future: Future[Any]) -> Path:
        return remote.receive(future.result(), out, job.path)

    folder.new_draft(out).rmdir()  # an `out` that cannot be written is refused before any work
    for job, _ in jobs:
        job.registered = [*map(remote.portable, job.registered)]
    with remote.users_code_by_value():
        parcels = [remote.pack(plan, partial(register, job.registered)) for job, plan in jobs]
    source = jobs[0][0].init if jobs else None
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

    Runs in `out` are reused, or resumed, if nothing that they came from has changed.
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
    find_earlier_runs(planned, out)
    jobs = [job for job, _ in planned.values()]
    missing = [(j, plan) for j, plan in planned.values() if not (j.path and j.open().finished)]
    heading = f"Sweep: {len(missing)} to train, {len(jobs) - len(missing)} done already"
    progress = Progress(heading, len(missing), 0, " runs", convert("quiet", quiet, bool))
    result = Sweep()
    here = run_here([job for job, _ in missing], count)
    ended = here if executor is None else run_elsewhere(missing, executor, out)
    try:
        with listening(deferred=False) as interrupts, closing(ended):
            for done, (job, outcome) in enumerate(ended, 1):
                try:
                    job.path = outcome()
                except (Exception, SystemExit) as error:
                    job.path = None
                    result.failures.append((job.title, error))
                    reason = getattr(error, "__notes__", [f"{type(error).__name__}: {error}"])[-1]
                    print(f"Failed: {job.title}: {reason}", file=sys.stderr)
                progress.show(done)
    except KeyboardInterrupt:
        progress.close("")
        hint = "Interrupted; run the same sweep again to go on."
        raise Interrupted(hint, interrupts.received) from None
    result += [job.open() for job in jobs if job.path]
    progress.close(f"{len(result)} finished, {len(result.failures)} failed, saved in {out}")
    return result
