"""Score a policy on fresh episodes."""

from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from minimarl.envs.choice import GameChoice
from minimarl.envs.teams import Teams, each_alone
from minimarl.interface import Array, Learner, Memory
from minimarl.parts.actions import random_action
from minimarl.training.loop import SHORTEST_CAP, Actor, episode_returns, is_stochastic, seeded
from minimarl.training.statistics import figure, half_interval

KINDS = {"team": "team return", "seats": "return against random opponents"}


def seats_of(teams: Teams) -> Teams:
    """Those who take turns against random play: the teams, or the members of the only one."""
    return teams if len(teams) > 1 else each_alone(*teams.values())


@dataclass(frozen=True)
class Evaluation:
    """With "team" scoring an episode's score is the sum of the agents' returns. With "seats" it
    is the mean of the teams' returns, each team having played against random opponents."""

    agents: tuple[str, ...]
    returns: Array = field(repr=False)  # [episode, agent]
    scoring: str
    capped: int  # episodes that were stopped at the cap
    cap: int
    teams: Teams
    sampled: bool | None  # None: the policy is no distribution

    @property
    def scores(self) -> Array:
        return self.returns.sum(-1) / (len(seats_of(self.teams)) if self.scoring == "seats" else 1)

    @property
    def mean(self) -> float:
        return float(self.scores.mean())

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of the mean, over episodes."""
        half = half_interval(self.scores)
        return self.mean - half, self.mean + half

    @property
    def per_agent(self) -> dict[str, float]:
        return dict(zip(self.agents, self.returns.mean(0).tolist(), strict=True))

    @property
    def per_team(self) -> dict[str, float]:
        own = self.per_agent
        return {name: sum(own[agent] for agent in members) for name, members in self.teams.items()}

    def __repr__(self) -> str:
        parts = self.per_team if len(self.teams) > 1 else self.per_agent
        shares = ", ".join(f"{name} {figure(share)}" for name, share in parts.items())
        varies = np.ptp(self.scores) > 1e-9 * np.abs(self.returns).max()
        error = f" ± {figure(half_interval(self.scores))}" if varies else ""
        way = {None: "", False: "greedy ", True: "sampled "}[self.sampled]
        episodes = f"{len(self.returns):,} {way}episodes"
        text = f"{KINDS[self.scoring]} {figure(self.mean)}{error} over {episodes} ({shares})"
        if self.capped:
            text += f"; {self.capped:,} were stopped unfinished at episode_cap={self.cap:,} steps"
        return text


def in_seats(act: Actor, seats: list[int], dials: Array) -> Actor:
    def against_random(obs: Array, mask: Array, memory: Memory) -> tuple[Array, Memory]:
        own, memory = act(obs, mask, memory)
        action = random_action(mask, dials)
        action[:, seats] = own[:, seats]
        return action, memory

    return against_random


def evaluate(
    learner: Learner,
    choice: GameChoice,
    episodes: int,
    seed: int,
    *,
    scoring: str,
    teams: Teams,
    sample: bool,
    episode_cap: int | None,
    longest: int = 0,
) -> Evaluation:
    """No generator and no memory of the training run is touched.

    Without a cap, an episode may last the game's own limit, or the `longest` that has ended.
    """
    sampled = sample if is_stochastic(learner) else None
    act = partial(learner.act, explore=bool(sampled))
    copies = min(episodes, 250 if choice.built_in else 10)
    with seeded(seed), closing(choice.batch(copies, seed)) as game:
        agents, cap = game.spec.agents, episode_cap or max(SHORTEST_CAP, game.limit, longest)
        if scoring == "team":
            returns, capped = episode_returns(game, act, episodes, cap)
        else:
            returns, capped = np.zeros((episodes, len(agents))), 0
            for members in seats_of(teams).values():
                seats = [agents.index(agent) for agent in members]
                actor = in_seats(act, seats, game.spec.dials())
                everyone, cut = episode_returns(game, actor, episodes, cap)
                returns[:, seats], capped = everyone[:, seats], capped + cut
    return Evaluation(agents, returns, scoring, capped, cap, teams, sampled)
