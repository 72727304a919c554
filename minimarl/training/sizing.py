"""Defaults shrink with a game's size, never with the machine's, so a run is the same anywhere."""

import math
from collections.abc import Collection
from typing import Any

from minimarl.interface import GameSpec
from minimarl.parts.memory import check_memory

MOST_IN_PLAY = 1_000_000  # observed values, over all copies of the game
MOST_IN_ROUND = 40_000_000  # values that the networks are shown in a round of on-policy play
MOST_IN_BATCH = 8_000_000  # the same for one update from a buffer
MOST_BUFFER_BYTES = 1_000_000_000
BYTES_PER_INPUT = 16  # a float, with its standardised copy and what the networks make of it


def costs(config: Any, game: GameSpec, of_bytes: bool) -> list[tuple[str, int, int, int]]:
    """Settings that cost memory: each with its values apiece, their limit, and a value's bytes."""
    has, joint = vars(config), len(game.agents) * math.prod(game.obs_shape)
    shown = joint * (len(game.agents) if has.get("centralised") else 1)
    rows = [("num_envs", joint, MOST_IN_PLAY, BYTES_PER_INPUT)]
    if "round_length" in has:
        rows.append(("num_envs", shown * has["round_length"], MOST_IN_ROUND, BYTES_PER_INPUT))
    if "batch_size" in has:
        of_single_steps = "n_steps" in has  # and not of pieces of everyone's episode
        one = 2 * has.get("frames", 1) * math.prod(game.obs_shape)
        piece = one if of_single_steps else shown * (has.get("window", 1) + 1)
        rows.append(("batch_size", piece, MOST_IN_BATCH, BYTES_PER_INPUT))
    if "buffer_size" in has:  # a buffer checks its own memory, as only it knows what it shares
        rows.append(("buffer_size", joint * (1 if of_bytes else 4), MOST_BUFFER_BYTES, 0))
    return rows


def shrunk(config: Any, game: GameSpec, of_bytes: bool, fixed: Collection[str]) -> dict[str, int]:
    """Smaller values for settings that are not `fixed`. What still cannot fit is refused."""
    smaller: dict[str, int] = {}
    rows = costs(config, game, of_bytes)
    for name, apiece, most, _ in rows:
        fitting = max(1, most // apiece)
        if name not in fixed and fitting < smaller.get(name, getattr(config, name)):
            smaller[name] = fitting
    values = vars(config) | smaller
    needs = [(values[name] * apiece * size, name) for name, apiece, _, size in rows]
    worst = max(needs)[1]
    check_memory(sum(need for need, _ in needs), f"On this game, {worst}={values[worst]:,}")
    return smaller
