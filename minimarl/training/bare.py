"""The command line of an exported file: the same loop, with no run folder."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import torch

from minimarl.envs.adapter import OutsideGame
from minimarl.envs.outside import find_factory, open_env
from minimarl.errors import TrainingError, UsageError
from minimarl.settings import checked, configure, describe, literal, parse_flags
from minimarl.training.loop import CURVE, TRAINING, build, episode_returns, learn, seed_for, seeded


def train_bare(name: str, kind: Any, games: Any, find: Any, game_name: str, given: Any) -> None:
    options, save = literal(given.pop("env_options", {})), given.pop("save", None)
    outside = None, game_name.lower().split("/")[0], options.get("obs_type")
    maker, *words = games.get(game_name.lower(), outside)  # a class, and the words of its tuning
    if maker:
        make = partial(maker, **checked(options, maker.__init__, "option"))
    else:
        one = partial(open_env, find(game_name, games), options)
        make = partial(OutsideGame, one, with_state=getattr(kind, "needs_state", False))
    config = configure(kind.__init__.__globals__, {name, *words}, given)
    rounds, seed = -(-config.steps // config.num_envs), seed_for(config.seed, TRAINING, 0)
    with seeded(seed):
        learner = build(kind, (game := make(config.num_envs, seed)).spec, config)
        policy = partial(learner.act, explore=False)
        for done, _ in zip(range(1, rounds + 1), learn(game, learner), strict=False):
            if done * 10 // rounds > (done - 1) * 10 // rounds:
                with seeded(test_seed := seed_for(config.seed, CURVE)):
                    returns, cut = episode_returns(make(10, test_seed), policy, 10, cap=2000)
                each, note = returns.mean(0), f" ({cut} stopped at 2,000 steps)" * (cut > 0)
                print(f"step {done * game.copies}: return {each.sum():.2f} {each.round(2)}{note}")
    if save:
        Path(save).parent.mkdir(parents=True, exist_ok=True)
        torch.save(learner.state_dict(), save)


def main(name: str, kind: Any, games: dict[str, Any], find: Any = find_factory) -> None:
    if len(sys.argv) < 2 or {"-h", "--help"} & set(sys.argv):
        print(f"usage: {sys.argv[0]} GAME [--env-options A=1 ...] [--save FILE] [--setting value]")
        return print(describe(kind.__init__.__globals__["Config"]))
    try:
        train_bare(name, kind, games, find, sys.argv[1], parse_flags(sys.argv[2:]))
    except (UsageError, TrainingError) as error:
        sys.exit(str(error))
