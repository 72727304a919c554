"""Start and resume runs."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from minimarl.envs.choice import GameChoice, GameName
from minimarl.errors import TrainingError, UsageError, explain
from minimarl.settings import convert
from minimarl.training.algorithm import AlgorithmName, choose
from minimarl.training.folder import INTERRUPTED, Record, read_record
from minimarl.training.interrupts import Interrupted
from minimarl.training.plan import Plan
from minimarl.training.progress import in_notebook
from minimarl.training.run import Run
from minimarl.training.trainer import Trainer


def train(
    algorithm: AlgorithmName,
    env: GameName,
    *,
    env_options: Mapping[str, Any] | None = None,
    out: str | Path = "runs",
    init: str | Path | Run | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Run:
    """Train an algorithm on a game, in a new folder under `out`.

    `settings` are the fields of the algorithm's Config and of Tracking, and `preset`;
    `minimarl train ALGORITHM --help` lists them. `init` is a run whose weights to begin with.
    In a notebook, a run that was interrupted goes on if nothing that it came from has changed.
    """
    plan = Plan(choose(algorithm), GameChoice(env, env_options), settings)
    source = init if init is None or isinstance(init, Run) else Run(init)
    out, trainer = Path(str(out)).expanduser(), Trainer(plan, convert("quiet", quiet, bool))
    try:
        if in_notebook() and (begun := interrupted_twin(plan, source, out)):
            trainer.go_on(Run(begun))
        else:
            trainer.begin(out, source)
    except KeyboardInterrupt as interrupt:
        raise Interrupted.of(interrupt) from None
    run = Run(trainer.path, env, algorithm, plan.config.device)
    run.game, run.algorithm = trainer.plan.game, plan.algorithm  # even if their files change
    return run


def interrupted_twin(plan: Plan, source: Run | None, out: Path) -> Path | None:
    wanted = Record.of(plan, source.origin if source else None).identity()
    for mark in sorted(out.glob(f"*/{INTERRUPTED}")):
        with suppress(UsageError):  # a damaged run is left alone
            record = read_record(mark.parent)
            if record.identity() == wanted and not record.shrunk.keys() & plan.fixed:
                return mark.parent
    return None


def carry_out(plan: Plan, out: Path, begun: Path | None, init: str | Path | None) -> Path:
    """One of a sweep's runs, in a worker."""
    try:
        run = Run(begun) if begun else None
        plan.tracking = run.tracking if run else plan.tracking  # it is recorded as it began
        trainer = Trainer(plan, quiet=True)
        if run:
            trainer.go_on(run)
        else:
            trainer.begin(out, Run(init) if init else None)
    except Exception as error:
        if not isinstance(error, UsageError | TrainingError):
            error.add_note(explain(error))  # its traceback stays behind in this process
        raise
    return trainer.path


def check_same(began: Record, now: Record) -> None:
    """A user's own code may have moved or been mended. Anything else must stay as it was."""
    for role in ("algorithm", "env"):
        old, new = getattr(began, role), getattr(now, role)
        if role not in began.own_code and old != new:
            raise UsageError(
                f"This run began with {old}, so it cannot go on with {new}. Use init=."
            )
        comparable = role in began.own_code and began.format > 1  # format 1 hashed bytecode
        if comparable and began.own_code[role] != now.own_code.get(role):
            warnings.warn(f"The code of {new} has changed since this run began.", stacklevel=3)


def resume(
    path: str | Path | Run,
    *,
    env: GameName | None = None,
    algorithm: AlgorithmName | None = None,
    device: str | None = None,
    quiet: bool = False,
) -> Run:
    """Take a run from its last checkpoint to its planned end. A finished run is left as it is."""
    if isinstance(path, Run):
        env, algorithm, path = env or path.given_env, algorithm or path.given_algorithm, path.path
    run = Run(Run(path).path, env, algorithm)
    if run.finished:
        return run
    plan = Plan(
        run.algorithm, run.game, run.record.settings | ({"device": device} if device else {})
    )
    check_same(run.record, Record.of(plan))
    Trainer(plan, convert("quiet", quiet, bool)).go_on(run)
    return Run(run.path, env, algorithm, plan.config.device)
