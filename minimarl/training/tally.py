"""The running totals of a training run, which become rows of its history."""

import math
from collections import defaultdict

import numpy as np

from minimarl.envs.teams import Teams
from minimarl.errors import TrainingError
from minimarl.interface import Transition


class Tally:
    def __init__(
        self, agents: tuple[str, ...], copies: int, step: int, episodes: int, longest: int
    ) -> None:
        self.agents, self.step, self.episodes = agents, step, episodes
        self.longest = longest  # of the episodes that have ended
        self.running, self.age = np.zeros((copies, len(agents))), np.zeros(copies, int)
        self.finished, self.total = 0, np.zeros(len(agents))
        self.reports: defaultdict[str, list[float]] = defaultdict(list)

    def add(self, step: Transition, report: dict[str, float]) -> None:
        self.step += len(step.reward)
        self.running += step.reward
        self.age += 1
        if (ended := step.ended).any():
            returns = self.running[ended]
            self.total += returns.sum(0)
            self.finished += len(returns)
            self.episodes += len(returns)
            self.longest = max(self.longest, int(self.age[ended].max()))
            self.running[ended], self.age[ended] = 0, 0
        for name, value in report.items():
            if not math.isfinite(value):
                raise TrainingError(
                    f"Training diverged: {name} is {value} at step {self.step:,}. Try a lower lr."
                )
            self.reports[name].append(float(value))

    def row(self, teams: Teams) -> dict[str, float]:
        """Training returns and losses are means since the last row; the rest are the latest."""
        row: dict[str, float] = {"episodes": self.episodes}
        if self.finished:
            means = dict(zip(self.agents, (self.total / self.finished).tolist(), strict=True))
            for name, members in teams.items():
                column = "train_return" if len(teams) == 1 else f"train_return/{name}"
                row[column] = sum(means[agent] for agent in members)
            row |= {f"train_return/{agent}": mean for agent, mean in means.items()}
        for name, values in self.reports.items():
            row[name] = sum(values) / len(values) if "loss" in name else values[-1]
        self.finished, self.total = 0, np.zeros(len(self.agents))
        self.reports.clear()
        return row
