"""How well a run on `lava` knows its own layouts, and how it fares on unseen ones."""

from typing import Any, NamedTuple

import numpy as np

from minimarl.errors import UsageError
from minimarl.training.run import Run
from minimarl.training.scores import Scores

DENSITIES = (0.25, 0.35, 0.45, 0.55)


def check_lava(run: Run) -> None:
    if run.record.env != "lava" or "env" in run.record.own_code:
        raise UsageError(f"This needs a run on lava, not on {run.record.env}.")


def generalisation(run: Run, episodes: int = 500) -> Scores:
    """Success rates from both kinds of start: on the training layouts, then on fresh ones."""
    check_lava(run)
    sets: dict[str, dict[str, Any]] = {"training": {}}
    for density in DENSITIES:
        sets[f"unseen {density}"] = {"layouts": None, "density": (density - 0.05, density + 0.05)}
    table = Scores()
    for name, options in sets.items():
        row: dict[str, Any] = {"layouts": name}
        for start in ("uniform", "far"):
            game = run.record.options | options | {"start": start}
            row[start] = run.evaluate(episodes, env_options=game).mean
        table.append(row)
    return table


class Routes(NamedTuple):
    success: float
    shortest: float  # the share of all routes that are shortest ones
    value_error: float  # mean |V − V*| along them
    constant_error: float  # the same for the best constant V, which is their median


def routes(run: Run, episodes: int = 1000, seed: int = 0) -> Routes:
    """A `dqn` run's greedy routes and values on its own game, beside the exact ones."""
    check_lava(run)
    if not hasattr(run.learner, "values"):
        raise UsageError(f"This needs the values of dqn, and the run is of {run.record.algorithm}.")
    game: Any = run.game.batch(episodes, seed)
    view, learner = game.reset(np.ones(episodes, bool)), run.learner
    fewest, optimal = game.distance(), game.optimal_values(run.config.gamma)
    playing, arrival, pairs = np.ones(episodes, bool), np.zeros(episodes), []
    while playing.any():
        q = learner.values(view.obs) * learner.unit.size
        exact = optimal[np.arange(episodes), *game.place.T]
        pairs.append(np.stack([q.amax(-1).flatten().numpy(), exact])[:, playing])
        view, reward, terminated, truncated = game.step(q.argmax(-1).numpy())
        arrival += playing * reward[:, 0] * game.time
        playing &= ~(terminated[:, 0] | truncated)
    learned, exact = np.concatenate(pairs, 1)
    misses = np.abs(learned - exact), np.abs(exact - np.median(exact))
    return Routes(*(float(np.mean(each)) for each in (arrival > 0, arrival == fewest, *misses)))
