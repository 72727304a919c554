"""A little random play before training, which settles how a game is read and who its teams are."""

import math
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any, NamedTuple

import numpy as np

from minimarl.envs.adapter import OutsideGame
from minimarl.envs.reading import Reading, scales_of, usual_image_size
from minimarl.envs.teams import Lineup, checked_teams, has_roles
from minimarl.errors import UsageError
from minimarl.interface import Array, GameSpec
from minimarl.parts.actions import random_action
from minimarl.training.loop import play, seeded

COPIES, ROUNDS = 8, 128  # and four times as many rounds while the rewards have shown too little
MOST_VALUES = 4_000_000  # observed in those rounds; a larger game plays fewer
MOST_KEPT = 2_000_000


class Survey(NamedTuple):
    spec: GameSpec
    reading: Reading
    lineup: Lineup
    notes: list[str]  # what the user should be told


def agent_scales(samples: Array) -> Array:
    """From [sample, feature], or images [sample, channel, height, width]."""
    rows = np.moveaxis(samples, 1, -1).reshape(-1, samples.shape[1])
    return scales_of(rows if len(rows) else np.zeros((1, rows.shape[1])))


def settles(lineup: Lineup) -> bool:
    """Whether more random play would be wasted. Agents with roles have to show that they agree."""
    evidence = lineup.evidence
    if lineup.sure or evidence.episodes.often_opposed().any():
        return True
    if evidence.conflicts(only_clashes=False).any():
        return len(lineup.agents) == 2 and not evidence.episodes.both.any()
    return evidence.enough and (bool(evidence.allies().all()) or not has_roles(lineup.agents))


def survey(make: Callable[[], Any], teams: Any = None, image_size: int | None = None) -> Survey:
    """The same for every seed and every method, so that their runs can be compared."""
    with seeded(0), closing(OutsideGame(make, 1, 0, False, Reading())) as game:
        declared, env = game.spec, game.envs[0]
        agents, own_teams = declared.agents, env.declared("teams")
        if teams is None:
            with suppress(UsageError):  # it may mean something else by the word
                teams = checked_teams(own_teams, agents)
    size = image_size or usual_image_size(len(agents), declared.obs_shape)
    lineup = Lineup.stated(declared, teams)
    lineup.sure = teams is not None or len(agents) == 1

    with seeded(0), closing(OutsideGame(make, COPIES, 0, False, Reading("float64", size))) as game:
        spec, dials = game.spec, game.spec.dials()
        kept: list[tuple[Array, Array]] = []
        rounds = np.clip(MOST_VALUES // (COPIES * math.prod(declared.state_shape)), 4, ROUNDS)
        most = 4 * rounds
        lineup.evidence.begin(COPIES)
        steps = play(game, lambda obs, mask, memory: (random_action(mask, dials), None))
        for played, step in enumerate(steps, 1):
            lineup.evidence.add(step)
            if len(kept) * step.obs.size <= MOST_KEPT:
                kept.append((step.obs, step.alive))
            if played % rounds == 0 and (played == most or settles(lineup)):
                break
        lineup.review()

    with_mask = game.translator.unseen_masks and len(spec.obs_shape) == 1
    reading = Reading("uint8", size, with_mask=with_mask)
    if not game.translator.only_bytes:
        obs, alive = map(np.concatenate, zip(*kept, strict=True))
        scales = [agent_scales(obs[alive[:, agent], agent]) for agent in range(len(agents))]
        reading = Reading("float32", size, scales, with_mask)
    sides = [" × ".join(map(str, each.obs_shape[1:])) for each in (declared, spec)]
    note = f"Images of {sides[0]} are scaled down to {sides[1]}; image_size sets the longer side."
    return Survey(spec, reading, lineup, [note] if sides[0] != sides[1] else [])
