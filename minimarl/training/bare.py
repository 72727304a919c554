"""The command line of an exported file: the same loop, with no run folder."""

import io
import sys
import zipfile
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from minimarl.envs.adapter import OutsideGame
from minimarl.envs.outside import find_game, open_env
from minimarl.envs.teams import Lineup
from minimarl.errors import TrainingError, UsageError
from minimarl.settings import Size, checked, configure, convert, describe, literal, parse_flags
from minimarl.training.files import write
from minimarl.training.loop import (
    CURVE,
    SHORTEST_CAP,
    TRAINING,
    build_for,
    check_device,
    episode_returns,
    is_stochastic,
    learn,
    seed_for,
    seeded,
)
from minimarl.training.sizing import shrunk
from minimarl.training.statistics import figure
from minimarl.training.survey import survey


def report(learner: Any, make: Any, lineup: Lineup, seed: int, longest: int) -> str:
    """Each team's return over ten episodes, with the learner in every seat."""
    ways = []
    for sample in (False, True) if is_stochastic(learner) else (False,):
        with seeded(seed), closing(make(10, seed)) as game:
            cap = max(SHORTEST_CAP, game.limit, longest)
            returns, cut = episode_returns(game, partial(learner.act, explore=sample), 10, cap)
        each, teams = returns.mean(0), lineup.teams
        sums = [figure(each[np.isin(lineup.agents, members)].sum()) for members in teams.values()]
        sums = sums if len(teams) == 1 else list(map(" ".join, zip(teams, sums, strict=True)))
        note = f" ({cut} stopped at {cap:,} steps)" * (cut > 0)
        ways.append(f"{', '.join(sums)} [{' '.join(map(figure, each))}]{note}")
    return "; sampled ".join(ways)


def for_any_machine(state: dict[str, Any]) -> bytes:
    """Weights saved from a GPU would open only where there is one."""
    torch.save(state, on_device := io.BytesIO())
    on_device.seek(0)
    torch.save(torch.load(on_device, map_location="cpu"), on_cpu := io.BytesIO())
    return on_cpu.getvalue()


def train_bare(name: str, kind: Any, games: Any, find: Any, game_name: str, given: Any) -> None:
    options, teams = (
        convert("env_options", given.pop("env_options", {}), dict),
        given.pop("teams", None),
    )
    image_size = convert("image_size", given.pop("image_size", None), Size | None)
    save = Path(given.pop("save")).expanduser() if "save" in given else None
    if save and save.exists() and not zipfile.is_zipfile(save):
        raise UsageError(f"{save} exists, and holds no weights. Name another file.")
    if built_in := game_name.lower() in games:
        maker, *words = games[game_name.lower()]  # a class, and its words in TUNED
        make = partial(maker, **checked(options, maker.__init__, "option"))
        spec, of_bytes = make(1, 0).spec, False
        lineup = Lineup.stated(spec, literal(teams))
    else:
        factory, options, words = find(game_name, options, games)
        one = partial(open_env, factory, options)
        spec, reading, lineup, notes = survey(one, literal(teams), image_size)
        state, of_bytes = getattr(kind, "needs_state", False), reading.dtype == "uint8"
        make = partial(OutsideGame, one, with_state=state, reading=reading)
        print(*notes, end="\n" * len(notes))
    on_purpose = "preset" in given or "atari" in words
    config = configure(kind.__init__.__globals__, {name, *words}, given)
    config = replace(
        config, **shrunk(config, spec, of_bytes, vars(config) if on_purpose else given)
    )
    check_device(config.device)

    rounds, seed = -(-config.steps // config.num_envs), seed_for(config.seed, TRAINING, 0)
    with seeded(seed), closing(make(config.num_envs, seed)) as game:
        learner = build_for(kind, game.spec, config, lineup.sides, built_in)
        age, longest = np.zeros(game.copies, int), 0
        lineup.evidence.begin(game.copies)
        for done, (step, _) in zip(range(1, rounds + 1), learn(game, learner), strict=False):
            longest, age = max(longest, ((age + 1) * step.ended).max()), (age + 1) * ~step.ended
            if lineup.observe(step):
                with seeded(0):  # a method that has been adding up the rewards refuses now
                    build_for(kind, game.spec, config, lineup.sides, built_in)
            if done * 10 // rounds > (done - 1) * 10 // rounds:
                returns = report(learner, make, lineup, seed_for(config.seed, CURVE), longest)
                print(f"step {done * game.copies}: return {returns}")
    if save:
        write(save, for_any_machine(learner.state_dict()))


def main(name: str, kind: Any, games: dict[str, Any], find: Any = find_game) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows console has no γ or λ
        sys.stdout.reconfigure(errors="backslashreplace")
    if len(sys.argv) < 2 or {"-h", "--help"} & set(sys.argv):
        print(f"usage: {sys.argv[0]} GAME [--env-options A=1 ...] [--save FILE] [--setting value]")
        return print(describe(kind.__init__.__globals__["Config"]))
    try:
        train_bare(name, kind, games, find, sys.argv[1], parse_flags(sys.argv[2:]))
    except (UsageError, TrainingError, OSError) as error:
        sys.exit(str(error))
