"""Score a policy on fresh episodes."""

from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from minimarl.envs.choice import GameChoice
from minimarl.interface import Array, Learner, Memory
from minimarl.parts.actions import random_action
from minimarl.training.loop import Actor, episode_returns, seeded
from minimarl.training.statistics import half_interval


@dataclass(frozen=True)
class Evaluation:
    """With "team" scoring an episode's score is the sum of the agents' returns. With "seats" it
    is their mean, each agent having played against random opponents."""

    agents: tuple[str, ...]
    returns: Array = field(repr=False)  # [episode, agent]
    scoring: str
    capped: int  # episodes that were stopped at the cap
    cap: int

    @property
    def scores(self) -> Array:
        return self.returns.mean(-1) if self.scoring == "seats" else self.returns.sum(-1)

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

    def __repr__(self) -> str:
        kind = "return against random opponents" if self.scoring == "seats" else "team return"
        shares = ", ".join(f"{agent} {share:.2f}" for agent, share in self.per_agent.items())
        error = f" ± {half_interval(self.scores):.2f}" if np.ptp(self.scores) > 1e-9 else ""
        text = f"{kind} {self.mean:.2f}{error} over {len(self.returns):,} episodes ({shares})"
        if self.capped:
            text += f"; {self.capped:,} were stopped unfinished at episode_cap={self.cap:,} steps"
        return text


def in_seat(act: Actor, seat: int, continuous: bool) -> Actor:
    def against_random(obs: Array, mask: Array, memory: Memory) -> tuple[Array, Memory]:
        own, memory = act(obs, mask, memory)
        action = random_action(mask, continuous)
        action[:, seat] = own[:, seat]
        return action, memory

    return against_random


def evaluate(
    learner: Learner, choice: GameChoice, episodes: int, seed: int, scoring: str, episode_cap: int
) -> Evaluation:
    """Play greedily. No generator and no memory of the training run is touched."""
    greedy = partial(learner.act, explore=False)
    copies = min(episodes, 250 if choice.built_in else 10)
    with seeded(seed), closing(choice.batch(copies, seed)) as game:
        agents = game.spec.agents
        if scoring == "team":
            returns, capped = episode_returns(game, greedy, episodes, episode_cap)
        else:
            returns, capped = np.zeros((episodes, len(agents))), 0
            for seat in range(len(agents)):
                actor = in_seat(greedy, seat, game.spec.continuous)
                everyone, cut = episode_returns(game, actor, episodes, episode_cap)
                returns[:, seat], capped = everyone[:, seat], capped + cut
    return Evaluation(agents, returns, scoring, capped, episode_cap)
