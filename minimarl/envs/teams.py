"""Who plays with whom: as stated, or else as the agents' names and rewards show it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from minimarl.errors import UsageError, match
from minimarl.interface import Array, GameSpec, Transition

type Teams = dict[str, tuple[str, ...]]
ENOUGH = 64  # changes in every agent's rewards, after which no sign of conflict means none


def one_team(agents: tuple[str, ...]) -> Teams:
    return {"team": agents}


def each_alone(agents: tuple[str, ...]) -> Teams:
    return {agent: (agent,) for agent in agents}


def checked_teams(given: Any, agents: tuple[str, ...]) -> Teams:
    """Members may be a list, or a text with commas, as on a command line."""
    if not isinstance(given, Mapping):
        raise UsageError(f"teams needs each team's name and its agents, not {given!r}.")
    teams = {}
    for name, members in given.items():
        several = isinstance(members, list | tuple | set) and str(members) not in agents
        listed = members if several else [members] if members in agents else str(members).split(",")
        found = [each if each in agents else match("agent", each, agents) for each in listed]
        teams[str(name)] = tuple(sorted(found, key=agents.index))
        if not found or (name in agents and found != [name]):
            raise UsageError(f"The team {name!r} needs members, and a name that is no agent's.")
    placed = [agent for members in teams.values() for agent in members]
    if misplaced := [agent for agent in agents if placed.count(agent) != 1]:
        raise UsageError(f"teams must hold each agent once, and does not hold {misplaced} so.")
    return teams


class Changes:
    """How the agents' rewards move together from one sample to the next. All are [agent, agent].

    Changes are free of an offset, and of the trend that learning puts into everyone's rewards.
    """

    def __init__(self, agents: int) -> None:
        self.sums = np.zeros((4, agents, agents))
        self.both, self.agreement, self.product, self.total_moved = self.sums

    def add(self, before: Array, after: Array) -> None:
        rounding = 1e-6 * (np.abs(before) + np.abs(after))
        change = after - before
        sign = np.sign(change) * (np.abs(change) > rounding)
        self.both += np.abs(sign).T @ np.abs(sign)
        self.agreement += sign.T @ sign
        self.product += change.T @ change
        self.total_moved += (np.abs(change.sum(-1)) > rounding.sum(-1)).sum()

    @property
    def constant_sum(self) -> bool:
        return bool(not self.total_moved.any() and self.both.trace() >= ENOUGH / 2)

    def conflicts(self) -> Array:
        """Far more often than chance allows, one gains as the other loses."""
        others = ~np.eye(len(self.both), dtype=bool)
        tug = -self.agreement > np.maximum(4 * self.both**0.5, 0.3 * self.both)
        return others if self.constant_sum else tug


class Evidence:
    def __init__(self, agents: int) -> None:
        self.steps, self.episodes = Changes(agents), Changes(agents)
        self.begin(copies=0)

    def begin(self, copies: int) -> None:
        self.running = np.zeros((copies, len(self.steps.both)))
        self.last_reward, self.last_return = np.zeros_like(self.running), self.running[:0]
        self.played_on = np.zeros(self.running.shape, bool)

    def add(self, step: Transition) -> None:
        twice = self.played_on & step.alive  # to join, leave or start anew is no gain or loss
        self.steps.add(self.last_reward * twice, step.reward * twice)
        self.last_reward, ended = step.reward, step.ended
        self.played_on = step.alive & ~ended[:, None]
        self.running += step.reward
        if ended.any():
            returns = np.concatenate([self.last_return, self.running[ended]])
            self.episodes.add(returns[:-1], returns[1:])
            self.last_return, self.running[ended] = returns[-1:], 0

    @property
    def unconfirmed(self) -> bool:
        """The steps show a conflict that more episodes would bear out, or clear."""
        some_episodes = self.episodes.both.max() > 0
        return bool(some_episodes and self.conflicts().any() > self.episodes.conflicts().any())

    @property
    def enough(self) -> bool:
        return bool((self.steps.both + self.episodes.both).diagonal().min() >= ENOUGH)

    def conflicts(self) -> Array:
        """Agents who are merely paid in turn conflict step by step, but not over an episode."""
        episodes = self.episodes
        cleared = (episodes.both >= 100) & (episodes.agreement > -0.2 * episodes.both)
        return episodes.conflicts() | (self.steps.conflicts() & ~cleared)

    def allies(self) -> Array:
        both = self.steps.both + self.episodes.both
        return self.steps.agreement + self.episodes.agreement > np.maximum(
            4 * both**0.5, 0.8 * both
        )

    def gain_together(self, sides: Array) -> bool:
        """Whether what the sides win in common outweighs what they take from each other."""
        if self.steps.constant_sum:
            return False
        level = self.episodes if self.episodes.both.any() else self.steps
        return bool(level.product[sides[:, None] != sides].sum() > 0)


def sides_of(agents: tuple[str, ...], evidence: Evidence) -> Teams:
    """With a conflict anywhere, a side is those who are paid alike, or named alike among others."""
    conflicts = evidence.conflicts()
    if not conflicts.any():
        return one_team(agents)
    stems = np.array([re.sub(r"[\W_]*\d+$", "", agent) or agent for agent in agents])
    named_alike = (stems[:, None] == stems) & (len(set(stems)) > 1)
    at_peace = ~(named_alike @ (named_alike & conflicts).any(1))
    linked = evidence.allies() | (named_alike & at_peace) | np.eye(len(agents), dtype=bool)
    for _ in range(len(agents).bit_length()):  # an ally's ally is one too
        linked = linked @ linked
    teams = {}
    for side in linked:
        members = tuple(np.array(agents)[side].tolist())
        own_stems = not set(stems[side]) & set(stems[~side])
        teams["+".join(dict.fromkeys(stems[side].tolist() if own_stems else members))] = members
    return teams if len(teams) > 1 else each_alone(agents)


@dataclass
class Lineup:
    """The sides that a game is known, or suspected, to have. Until `sure`, rewards may say more."""

    agents: tuple[str, ...]
    sides: Teams
    sure: bool = True
    evidence: Evidence = field(init=False)

    def __post_init__(self) -> None:
        self.evidence = Evidence(len(self.agents))

    @classmethod
    def stated(cls, game: GameSpec, teams: Any = None) -> Self:
        """From `teams=`, or else from what a built-in game says of itself."""
        own = (each_alone if game.opposed else one_team)(game.agents)
        return cls(game.agents, own if teams is None else checked_teams(teams, game.agents))

    @property
    def in_doubt(self) -> bool:
        """Rewards conflict, but a larger prize for all of them might still turn up."""
        return len(self.sides) > 1 and not self.sure

    @property
    def teams(self) -> Teams:
        if self.in_doubt:
            side_of = {agent: name for name, members in self.sides.items() for agent in members}
            if self.evidence.gain_together(np.array([side_of[agent] for agent in self.agents])):
                return one_team(self.agents)
        return self.sides

    def review(self) -> None:
        if not self.sure and len(self.sides) == 1:
            self.sides = sides_of(self.agents, self.evidence)
            one = len(self.sides) == 1
            self.sure = self.evidence.enough if one else len(self.sides) < len(self.agents)

    def observe(self, step: Transition) -> bool:
        """Take in a step of training. True if it is the first to show a conflict."""
        if self.sure:
            return False
        at_peace = len(self.sides) == 1
        self.evidence.add(step)
        self.review()
        return at_peace and len(self.sides) > 1

    def saved(self) -> dict[str, Any]:
        levels = [] if self.sure else [self.evidence.steps, self.evidence.episodes]
        return {"sides": self.sides, "sure": self.sure, "sums": [x.sums.tolist() for x in levels]}

    @classmethod
    def restored(cls, agents: tuple[str, ...], saved: Mapping[str, Any]) -> Self:
        lineup = cls(agents, saved["sides"], saved["sure"])
        levels = lineup.evidence.steps, lineup.evidence.episodes
        for level, sums in zip(levels, saved["sums"], strict=False):
            level.sums[:] = sums
        return lineup
