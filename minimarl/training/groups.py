"""Sort runs into groups that differ only in their seed."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from minimarl.errors import UsageError
from minimarl.training import folder
from minimarl.training.plan import game_title
from minimarl.training.run import Run

type Runs = Run | str | Path | Iterable[Run | str | Path]
INCIDENTAL = {"device", "threads", "wandb", "keep_checkpoints", "save_replays"}


@dataclass
class Group:
    game: str
    label: str  # the algorithm, and whatever tells this group from its others on the game
    runs: list[Run]


def gather(runs: Runs) -> list[Run]:
    """Runs themselves, their folders, or folders that hold them."""
    found = []
    for each in [runs] if isinstance(runs, Run | str | Path) else runs:
        if isinstance(each, Run):
            found.append(each)
        elif paths := folder.runs_in(Path(each).expanduser()):
            found += map(Run, paths)
        else:
            raise UsageError(f"There is no run in {each}.")
    if not found:
        raise UsageError("There are no runs to show.")
    return found


def recipe(record: folder.Record) -> dict[str, Any]:
    """All that decides a run's result on a game, but for the seed."""
    settings = {k: v for k, v in record.settings.items() if k != "seed" and k not in INCIDENTAL}
    code = {f"{role} code": digest[:6] for role, digest in record.own_code.items()}
    return settings | code | {"init": record.init}


def on_one_scale(runs: list[Run]) -> list[Run]:
    """Where one run in doubt has found a prize for all, that shows the game to be a team's.

    To score the others against opponents would hide just the seeds that failed.
    """

    def game(run: Run) -> tuple[str, str | None]:
        return game_title(run.record.env, run.record.options), run.record.own_code.get("env")

    shown = {game(run) for run in runs if run.in_doubt and run.scoring == "team"}
    return [run.as_team() if run.in_doubt and game(run) in shown else run for run in runs]


def group(runs: Runs) -> list[Group]:
    """A seed that was run twice counts once, or intervals would be too narrow."""
    seeds: dict[tuple[str, str, str], dict[int, Run]] = {}
    for run in on_one_scale(gather(runs)):
        found = {"scoring": run.scoring, "library": (run.record.library or "")[:6] or None}
        key = (
            game_title(run.record.env, run.record.options),
            run.record.algorithm,
            json.dumps(recipe(run.record) | found, sort_keys=True),
        )
        twin = seeds.setdefault(key, {}).setdefault(run.seed, run)
        seeds[key][run.seed] = max(twin, run, key=lambda each: (each.finished, each.step))
    groups = []
    for (game, algorithm, text), members in seeds.items():
        own = json.loads(text)
        rivals = [json.loads(key[2]) for key in seeds if key[:2] == (game, algorithm)]
        differing = [name for name in own if any(rival.get(name) != own[name] for rival in rivals)]
        # Tuned defaults follow a switch such as recurrent, so it alone may be enough to name.
        telling = [name for name in differing if isinstance(own[name], bool)]
        told_apart = {json.dumps([rival.get(name) for name in telling]) for rival in rivals}
        if len(told_apart) < len(rivals) or len(differing) <= 3:
            telling = differing
        label = " ".join([algorithm, *(f"{name}={own[name]}" for name in telling)])
        groups.append(Group(game, label, list(members.values())))
    return groups
