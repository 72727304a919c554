"""A table of final scores: the mean over seeds, with its 95% interval."""

from pathlib import Path
from typing import Any

import numpy as np

from minimarl.errors import UsageError
from minimarl.training import folder
from minimarl.training.files import write_csv
from minimarl.training.groups import Runs, group
from minimarl.training.statistics import figure, half_interval


class Scores(list[dict[str, Any]]):
    """One dictionary for each row. It prints as a table."""

    def __repr__(self) -> str:
        def cell(value: Any) -> str:
            return (
                "" if value is None else figure(value) if isinstance(value, float) else str(value)
            )

        lines = [list(self[0]), *([cell(value) for value in row.values()] for row in self)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        sides = [str.ljust if isinstance(value, str) else str.rjust for value in self[0].values()]
        return "\n".join(
            "  ".join(
                side(text, width) for side, text, width in zip(sides, line, widths, strict=True)
            ).rstrip()
            for line in lines
        )

    def may_replace(self, path: Path) -> bool:
        """A .csv file that is no run's history, or an earlier table under any name."""
        is_history = path.name == folder.METRICS and path.with_name(folder.CONFIG).exists()
        with path.open("rb") as file:
            first_column = file.read(100).split(b",")[0].decode("utf-8-sig", "replace")
        return not is_history and (path.suffix.lower() == ".csv" or first_column in ("", *self[0]))

    def to_csv(self, path: str | Path) -> None:
        path = Path(path).expanduser()
        if path.is_file() and not self.may_replace(path):
            raise UsageError(f"{path} exists, and is not such a table. Name another file.")
        write_csv(path, self)


def scores(runs: Runs) -> Scores:
    """A row for each game, algorithm and settings. Unfinished runs are counted, not scored."""
    table, groups = Scores(), group(runs)
    everyone = [run for each in groups for run in each.runs]
    for each in groups:
        done = [run for run in each.runs if run.finished]
        final = [run.results["score"] for run in done]
        summaries: dict[str, Any] = {
            "mean": np.mean,
            "ci95": half_interval,
            "median": np.median,
            "min": min,
            "max": max,
        }
        row: dict[str, Any] = {"game": each.game, "algorithm": each.label}
        if any(run.scoring != "team" for run in everyone):
            row["scoring"] = each.runs[0].scoring
        row["seeds"] = len(done)
        row |= {
            name: float(of(final)) if len(final) > (name == "ci95") else None
            for name, of in summaries.items()
        }
        row["seconds"] = (
            float(np.median([run.results["seconds"] for run in done])) if done else None
        )
        row["unfinished"] = len(each.runs) - len(done)
        if any(run.results.get("capped") for run in everyone):
            row["episodes cut short"] = sum(run.results["capped"] for run in done)
        table.append(row)
    return table
