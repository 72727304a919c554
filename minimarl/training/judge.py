"""Decides how a run is scored, and scores it: for each row of its history, and at its end."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from minimarl.envs.choice import GameChoice
from minimarl.envs.teams import Lineup, one_team
from minimarl.interface import Learner
from minimarl.training.evaluation import KINDS, Evaluation, evaluate
from minimarl.training.loop import CURVE, SCORE, is_stochastic, seed_for
from minimarl.training.plan import Tracking

type Row = dict[str, float]


def is_score(column: str) -> bool:
    return column.split("/")[0] in ("return", "return_greedy", "return_sampled", "capped")


def scored_as(scoring: str, row: Row, agents: Iterable[str]) -> Row:
    """Where a run is in doubt, `as_KIND/COLUMN` holds each kind of score. Show one of them."""
    shown = {name: np.nan if is_score(name) else value for name, value in row.items()}
    kind = f"as_{scoring}/"
    shown |= {name.removeprefix(kind): row[name] for name in row if name.startswith(kind)}
    trained = sum(row.get(f"train_return/{agent}", np.nan) for agent in agents)
    return shown | {"train_return": trained if scoring == "team" else np.nan}


def summary(result: Evaluation) -> dict[str, Any]:
    return {
        "score": result.mean,
        "interval": result.interval if len(result.returns) > 1 else None,
        "per_agent": result.per_agent,
        "per_team": result.per_team,
        "scoring": result.scoring,
        "sampled": bool(result.sampled),
        "episodes": len(result.returns),
        "capped": result.capped,
    }


class Judge:
    def __init__(
        self, learner: Learner, game: GameChoice, lineup: Lineup, tracking: Tracking, seed: int
    ) -> None:
        self.learner, self.game, self.lineup = learner, game, lineup
        self.tracking, self.seed = tracking, seed
        self.samples: dict[str, bool] = {}  # by kind of score: whether sampling last did better

    @property
    def scoring(self) -> str:
        return self.tracking.scoring_for(len(self.lineup.teams) > 1)

    @property
    def in_doubt(self) -> bool:
        return self.lineup.in_doubt and self.tracking.scoring is None

    def opposed(self, scoring: str) -> bool:
        return scoring == "seats" if self.in_doubt else len(self.lineup.teams) > 1

    def sample(self, scoring: str) -> bool:
        """An opponent can exploit a greedy policy, however well it does against random play."""
        better = self.opposed(scoring) or self.samples.get(scoring, False)
        return better and is_stochastic(self.learner)

    def evaluate(self, purpose: int, scoring: str, sample: bool, longest: int) -> Evaluation:
        return evaluate(
            self.learner,
            self.game,
            self.tracking.episodes(self.game.built_in, final=purpose == SCORE),
            seed_for(self.seed, purpose),
            scoring=scoring,
            teams=self.lineup.sides if self.opposed(scoring) else one_team(self.lineup.agents),
            sample=sample,
            episode_cap=self.tracking.episode_cap,
            longest=longest,
        )

    def columns(self, scoring: str, longest: int) -> Row:
        ways: Row = {}
        if is_stochastic(self.learner) and not self.opposed(scoring):
            greedy, sampled = (self.evaluate(CURVE, scoring, way, longest) for way in (False, True))
            self.samples[scoring] = sampled.mean > greedy.mean
            result = sampled if self.samples[scoring] else greedy
            ways = {"return_greedy": greedy.mean, "return_sampled": sampled.mean}
        else:
            result = self.evaluate(CURVE, scoring, self.sample(scoring), longest)
        shares = result.per_agent | (result.per_team if len(result.teams) > 1 else {})
        row = {"return": result.mean} | {f"return/{name}": shares[name] for name in shares} | ways
        return row | ({"capped": result.capped} if result.capped else {})

    def row(self, longest: int) -> Row:
        if not self.in_doubt:
            return self.columns(self.scoring, longest)
        both = {kind: self.columns(kind, longest) for kind in KINDS}
        return {f"as_{kind}/{name}": both[kind][name] for kind in both for name in both[kind]}

    def results(self, longest: int) -> tuple[Evaluation, Mapping[str, Any]]:
        kinds = list(KINDS) if self.in_doubt else [self.scoring]
        both = {kind: self.evaluate(SCORE, kind, self.sample(kind), longest) for kind in kinds}
        others = {f"as_{kind}": summary(both[kind]) for kind in both if self.in_doubt}
        return both[self.scoring], summary(both[self.scoring]) | others
