"""Learning curves: the mean over seeds, with its 95% interval."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from minimarl.envs.catalogue import GAMES, VIEW_OPTIONS
from minimarl.errors import match
from minimarl.interface import Array
from minimarl.training.evaluation import KINDS
from minimarl.training.groups import Group, Runs, group
from minimarl.training.recorded import draw_band
from minimarl.training.run import Run
from minimarl.training.statistics import half_interval

# One colour for each method across the course.
COLOURS = {"random": "#999999", "iql": "#e69f00", "vdn": "#0072b2", "qmix": "#009e73"}
COLOURS |= {"ddpg": "#b8a400", "maddpg": "#d55e00", "maddpg-om": "#7f5539", "aordpg": "#b2182b"}
COLOURS |= {"sac": "#56b4e9", "masac": "#6a3d9a", "masac-om": "#cc79a7", "aorpo": "#00695c"}
COLOURS |= {"dqn": "#4d4d4d", "rainbow": "#c51b8a", "ippo": "#8c96c6", "mappo": "#1b7837"}
SPARE_COLOURS = ("#000000", "#e7298a", "#66a61e", "#17becf", "#8c6d31")
DASHES = ("-", "--", "-.", ":")
AXIS_LABELS = {
    "step": "environment steps",
    "opponent_interactions": "opponent interactions (in environment steps)",
    "seconds": "training time (s)",
    "train_return": "team return per episode, while exploring",
}


class ShownOnce(Figure):
    """As a cell's last value, a pyplot figure would be shown twice."""

    def _ipython_display_(self) -> None:
        from IPython.core.pylabtools import print_figure
        from IPython.display import display

        plt.close(self)
        display({"image/png": print_figure(self, base64=True), "text/plain": "<Figure>"}, raw=True)


def curve(runs: list[Run], x: str, y: str) -> tuple[Array, Array, Array]:
    """Points along x, with the mean and half interval of the runs that reach each point."""
    lines = []
    for run in runs:
        xs, ys = run.history.get(x, np.array([])), run.history.get(y, np.array([]))
        if len(xs) and len(ys) and (known := np.isfinite(xs + ys)).any():
            order = np.argsort(xs[known], kind="stable")
            lines.append((xs[known][order], ys[known][order]))
    points = np.unique(np.concatenate([[], *(xs for xs, _ in lines)]))
    values = np.array([np.interp(points, xs, ys, np.nan, np.nan) for xs, ys in lines])
    reached = [column[np.isfinite(column)] for column in values.T]
    return (
        points,
        np.array([each.mean() for each in reached]),
        np.array([half_interval(each) for each in reached]),
    )


def draw_known_scores(axes: Axes, run: Run) -> None:
    name = "spread" if run.record.env == "mpe/simple_spread-v4" else run.record.env
    usual_scoring = (run.scoring == "seats") == run.spec.opposed and run.tracking.teams is None
    if (
        name in GAMES
        and "env" not in run.record.own_code
        and usual_scoring
        and set(run.record.env_options) <= VIEW_OPTIONS
    ):
        entry = GAMES[name]
        axes.axhline(entry.random, color="grey", ls=":", label=f"random play ({entry.random:.3g})")
        if entry.best is not None:
            axes.axhline(
                entry.best, color="black", ls="--", lw=1, label=f"{entry.best_is} ({entry.best:g})"
            )


def as_text(label: str) -> str:
    return label.replace("$", r"\$").lstrip("_")


def draw(axes: Axes, groups: list[Group], x: str, y: str, recorded: bool) -> None:
    methods = [each.runs[0].record.algorithm for each in groups]
    others = [name for name in dict.fromkeys(methods) if name not in COLOURS]
    colours = COLOURS | {
        name: SPARE_COLOURS[i % len(SPARE_COLOURS)] for i, name in enumerate(others)
    }
    for index, (each, method) in enumerate(zip(groups, methods, strict=True)):
        variant = methods[:index].count(method)
        style: dict[str, Any] = {"color": colours[method] if variant < len(DASHES) else f"C{index}"}
        if recorded and x == "step":
            draw_band(axes, each.runs[0], style["color"], y)
        points, mean, half = curve(each.runs, x, y)
        seeds = f" ({len(each.runs)} seeds)" if len(each.runs) > 1 else ""
        cut = y.startswith("return") and any("capped" in run.history for run in each.runs)
        if len(points):
            axes.plot(
                points,
                mean,
                ls=DASHES[variant % len(DASHES)],
                marker="o" if len(points) == 1 else "",
                label=as_text(each.label + seeds + ", episodes cut short" * cut),
                **style,
            )
            axes.fill_between(points, mean - half, mean + half, alpha=0.15, lw=0, **style)
    scoring = groups[0].runs[0].scoring
    if y == "return" or (y == "train_return" and scoring == "team"):
        draw_known_scores(axes, groups[0].runs[0])
    labels = AXIS_LABELS | {"return": f"{KINDS[scoring]} per episode"}
    axes.set(
        title=as_text(groups[0].game),
        xlabel=as_text(labels.get(x, x)),
        ylabel=as_text(labels.get(y, y)),
    )
    if x in ("step", "opponent_interactions"):
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.spines[["top", "right"]].set_visible(False)
    if axes.lines:
        axes.legend(
            loc="upper center",
            bbox_to_anchor=(0.5, -0.16),
            ncols=2,
            frameon=False,
            fontsize="small",
        )


def plot(runs: Runs, x: str = "step", y: str = "return", recorded: bool = False) -> Figure:
    """One panel for each game and kind of score, and a line for each algorithm and its settings.

    With `recorded`, a line lies over the band of the recorded seeds that have its settings.
    """
    groups = group(runs)
    columns = dict.fromkeys(name for each in groups for run in each.runs for name in run.history)
    x, y = match("history column", x, columns), match("history column", y, columns)
    games = list(dict.fromkeys((each.game, each.runs[0].scoring) for each in groups))
    across, down = min(len(games), 3), -(-len(games) // 3)
    figure = plt.figure(
        figsize=(1 + 5 * across, 4.3 * down), dpi=90, layout="constrained", FigureClass=ShownOnce
    )
    for index, game in enumerate(games, 1):
        own = [each for each in groups if (each.game, each.runs[0].scoring) == game]
        draw(figure.add_subplot(down, across, index), own, x, y, recorded)
    return figure
