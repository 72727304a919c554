"""Start and resume runs."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from minimarl.envs.choice import GameChoice, GameName
from minimarl.errors import UsageError
from minimarl.settings import convert
from minimarl.training.algorithm import AlgorithmName, choose
from minimarl.training.folder import Record
from minimarl.training.plan import Plan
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
    """
    plan = Plan(choose(algorithm), GameChoice(env, env_options), settings)
    source = init if init is None or isinstance(init, Run) else Run(init)
    path = Trainer(plan, convert("quiet", quiet, bool)).begin(Path(str(out)).expanduser(), source)
    run = Run(path, env, algorithm, plan.config.device)
    run.game, run.algorithm = plan.game, plan.algorithm  # as trained, even if their files change
    return run


def check_same(began: Record, now: Record) -> None:
    """A user's own code may have moved or been mended. Anything else must stay as it was."""
    for role in ("algorithm", "env"):
        old, new = getattr(began, role), getattr(now, role)
        if role not in began.own_code and old != new:
            raise UsageError(
                f"This run began with {old}, so it cannot go on with {new}. Use init=."
            )
        if role in began.own_code and began.own_code[role] != now.own_code.get(role):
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
