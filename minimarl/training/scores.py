"""A table of final scores: the mean over seeds, with its 95% interval."""

from pathlib import Path
from typing import Any

import numpy as np

from minimarl.training import folder
from minimarl.training.groups import Runs, group
from minimarl.training.statistics import half_interval


class Scores(list[dict[str, Any]]):
    """One dictionary for each row. It prints as a table."""

    def __repr__(self) -> str:
        def cell(value: Any) -> str:
            return (
                "" if value is None else f"{value:.2f}" if isinstance(value, float) else str(value)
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

    def to_csv(self, path: str | Path) -> None:
        path = Path(path).expanduser()
        path.parent.mkdir(parents=True, exist_ok=True)
        folder.write_csv(path, self)


def scores(runs: Runs) -> Scores:
    """A row for each game, algorithm and settings. Unfinished runs are counted, not scored."""
    table = Scores()
    for each in group(runs):
        done = [run for run in each.runs if run.finished]
        final = [run.results["score"] for run in done]
        summaries: dict[str, Any] = {
            "mean": np.mean,
            "ci95": half_interval,
            "median": np.median,
            "min": min,
            "max": max,
        }
        row = {"game": each.game, "algorithm": each.label, "seeds": len(done)}
        row |= {
            name: float(of(final)) if len(final) > (name == "ci95") else None
            for name, of in summaries.items()
        }
        row["seconds"] = (
            float(np.median([run.results["seconds"] for run in done])) if done else None
        )
        table.append(row | {"unfinished": len(each.runs) - len(done)})
    return table
