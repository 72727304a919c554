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
        listed = (
            members if several else [members] if str(members) in agents else str(members).split(",")
        )
        found = [
            str(each) if str(each) in agents else match("agent", each, agents) for each in listed
        ]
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
        self.sums = np.zeros((5, agents, agents))
        self.both, self.agreement, self.product, self.squares, self.total_moved = self.sums

    def add(self, before: Array, after: Array) -> None:
        rounding = 1e-6 * (np.abs(before) + np.abs(after))
        change = (after - before) * (np.abs(after - before) > rounding)
        sign = np.sign(change)
        self.both += np.abs(sign).T @ np.abs(sign)
        self.agreement += sign.T @ sign
        self.product += change.T @ change
        self.squares += np.square(change).T @ np.square(change)
        self.total_moved += (np.abs(change.sum(-1)) > rounding.sum(-1)).sum()

    def often_opposed(self) -> Array:
        """The sum is constant, or far more often than by chance one gains as the other loses."""
        if not self.total_moved.any() and self.both.trace() >= ENOUGH / 2:
            return ~np.eye(len(self.both), dtype=bool)
        return -self.agreement > np.maximum(4 * self.both**0.5, 0.3 * self.both)

    def much_opposed(self, errors: float = 4) -> Array:
        """The same by size, so that a rare catch shows beneath a small cost at every step."""
        return (-self.product > errors * self.squares**0.5) & (self.correlation() < -0.2)

    def correlation(self) -> Array:
        size = self.product.diagonal() ** 0.5
        return self.product / np.outer(size, size).clip(min=1e-300)

    def leads(self) -> Array:
        """How much the difference between two agents has varied."""
        own = self.product.diagonal()
        return own[:, None] + own - 2 * self.product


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
    def enough(self) -> bool:
        """Every agent's rewards have varied, and none of them even looks like a conflict."""
        changes = (self.steps.both + self.episodes.both).diagonal()
        suspected = self.steps.much_opposed(errors=1.5) & ~self.paid_in_turn()
        return bool(changes.min() >= ENOUGH and not suspected.any())

    def paid_in_turn(self) -> Array:
        """One agent's lead over another, step by step, comes to nothing over whole episodes."""
        return (self.episodes.both >= ENOUGH / 4) & (self.episodes.leads() < self.steps.leads() / 4)

    def conflicts(self, only_clashes: bool) -> Array:
        """A clash is a gain and a loss in one step. Team-mates may also just share out the work."""
        steps, episodes = self.steps, self.episodes
        if only_clashes:
            return steps.much_opposed() & ~self.paid_in_turn()
        by_step = (steps.much_opposed() | steps.often_opposed()) & ~self.paid_in_turn()
        return by_step | episodes.often_opposed()

    def allies(self) -> Array:
        """Their rewards nearly always move together, or their large ones do."""
        both = self.steps.both + self.episodes.both
        often = self.steps.agreement + self.episodes.agreement > np.maximum(
            3 * both**0.5, 0.8 * both
        )
        levels = [level for level in (self.steps, self.episodes) if level.both.any()]
        return often | ((both > 4) & np.all([level.correlation() > 0.8 for level in levels], 0))

    def gain_together(self, sides: Array) -> bool:
        """Whether what the sides win in common outweighs what they take from each other.

        Over steps alone, a prize that is merely paid at one moment would seem to. Over episodes
        alone, so would a cost for the time that they take.
        """
        levels = [level for level in (self.steps, self.episodes) if level.both.any()]
        return all(level.product[sides[:, None] != sides].sum() > 0 for level in levels)


def stems_of(agents: tuple[str, ...]) -> Array:
    """Names without their numbers."""
    return np.array([re.sub(r"[\W_]*\d+$", "", agent) or agent for agent in agents])


def has_roles(agents: tuple[str, ...]) -> bool:
    """As with hunter_0, hunter_1 and prey_0."""
    return 1 < len(set(stems_of(agents))) < len(agents)


def sides_of(agents: tuple[str, ...], conflicts: Array, allies: Array) -> Teams:
    """A side is those who are paid alike, or who are named alike among others."""
    stems = stems_of(agents)
    named_alike = (stems[:, None] == stems) & (len(set(stems)) > 1)
    united = ~(named_alike @ (named_alike & conflicts).any(1))
    linked = allies | (named_alike & united) | np.eye(len(agents), dtype=bool)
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
    at_peace: bool = False  # rewards have varied with no conflict, so only a clash counts now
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
        if self.sure:
            return
        conflicts = self.evidence.conflicts(only_clashes=self.at_peace)
        if conflicts.any():
            first = len(self.sides) == 1
            self.sides = sides_of(self.agents, conflicts, self.evidence.allies())
            self.sure = first and has_roles(self.agents)
        elif len(self.sides) == 1:
            self.at_peace = self.at_peace or self.evidence.enough

    def observe(self, step: Transition) -> bool:
        """Take in a step of training. True if it is the first to show a conflict."""
        if self.sure:
            return False
        was_one = len(self.sides) == 1
        self.evidence.add(step)
        self.review()
        return was_one and len(self.sides) > 1

    def saved(self) -> dict[str, Any]:
        levels = [] if self.sure else [self.evidence.steps, self.evidence.episodes]
        return {
            "sides": self.sides,
            "sure": self.sure,
            "at_peace": self.at_peace,
            "sums": [x.sums.tolist() for x in levels],
        }

    @classmethod
    def restored(cls, agents: tuple[str, ...], saved: Mapping[str, Any]) -> Self:
        lineup = cls(agents, saved["sides"], saved["sure"], saved["at_peace"])
        levels = lineup.evidence.steps, lineup.evidence.episodes
        for level, sums in zip(levels, saved["sums"], strict=False):
            level.sums[:] = sums
        return lineup
