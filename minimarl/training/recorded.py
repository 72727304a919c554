"""The recorded seeds in a clone's data/ folder, against which a new run can be set."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.typing import ColorType

from minimarl.training.folder import Record
from minimarl.training.groups import recipe
from minimarl.training.run import Run

DATA = Path(__file__).resolve().parents[2] / "data" / "seeds"


def subject(record: Record) -> dict[str, Any]:
    """What two runs must share for their curves to be comparable."""
    names = record.model_dump(include={"algorithm", "env", "env_options"})
    return names | {"settings": recipe(record)}


def recorded_seeds(run: Run) -> list[dict[str, Any]]:
    """Those that differ from the run in nothing but their seed. There may be none."""
    wanted = subject(run.record)
    files = (json.loads(path.read_bytes()) for path in DATA.glob("*.json"))
    return next((each["seeds"] for each in files if each["subject"] == wanted), [])


def draw_band(axes: Axes, run: Run, colour: ColorType, y: str = "return") -> None:
    """Shade from the lowest recorded seed to the highest, if there are any."""
    seeds = [each for each in recorded_seeds(run) if isinstance(each.get(y), list)]
    if not seeds:
        return
    curves, label = np.array([each[y] for each in seeds], float), f"{len(seeds)} recorded seeds"
    axes.fill_between(seeds[0]["step"], curves.min(0), curves.max(0), color=colour, alpha=0.2, lw=0)
    if label not in axes.get_legend_handles_labels()[1]:
        axes.fill_between([], [], color="grey", alpha=0.3, lw=0, label=label)
