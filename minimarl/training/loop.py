"""The one loop, which trains, evaluates and records every method."""

import random
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from minimarl.envs.teams import Teams
from minimarl.errors import UsageError
from minimarl.interface import Array, Game, GameSpec, Learner, Memory, Transition

TRAINING, CURVE, SCORE, REPLAY = range(4)  # what a seed is for
SHORTEST_CAP = 2000  # steps after which evaluation stops an episode that is not known to be longer
type Actor = Callable[[Array, Array, Memory], tuple[Array, Memory]]


def play(game: Game, act: Actor, cap: float = np.inf) -> Iterator[Transition]:
    """Step every copy for ever, restarting each when its episode ends or reaches `cap` steps."""
    view, memory, age = game.reset(np.ones(game.copies, bool)), None, np.zeros(game.copies, int)
    while True:
        action, next_memory = act(view.obs, view.mask, memory)
        after, reward, terminated, truncated = game.step(action)
        step = Transition(*view, *after, reward, terminated, truncated, action, memory)
        if (cut_off := view.alive & ~(after.alive | terminated)).any():  # it still bootstraps
            step = step._replace(next_alive=after.alive | cut_off, cut_off=cut_off.any(-1))
        yield step
        view, memory, age = after, next_memory, age + 1
        if (ended := step.ended | (age >= cap)).any():
            view, age[ended] = game.reset(ended), 0
            memory = None if memory is None else memory * ~ended[:, None, None]


def check_device(device: str) -> None:
    """This also starts CUDA, whose generators `seeded` finds only from then on."""
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0].split(". ")[0]
        raise UsageError(f"device={device!r} is not available here ({reason}). Use cpu.") from None


def build(kind: Callable[..., Any], game: GameSpec, config: Any) -> Learner:
    np.empty(30_000_000, np.uint8)  # once it has freed this, glibc reuses smaller blocks too
    if config.device.startswith("mps"):  # it draws the first weights from its own generator
        torch.mps.manual_seed(torch.initial_seed())
    with torch.device(config.device):
        return kind(game, config)


def build_for(kind: Any, game: GameSpec, config: Any, sides: Teams, built_in: bool) -> Learner:
    """A method that adds up rewards refuses several sides. Say which, and how to overrule them."""
    try:
        return build(kind, replace(game, opposed=len(sides) > 1), config)
    except UsageError as error:
        if built_in or "opposed" not in str(error):
            raise
        raise UsageError(
            f"{error} This game's sides are {', '.join(sides)}. If they are one team all the same, "
            f"say so: teams={{'all': {list(game.agents)}}}, or --teams all={','.join(game.agents)}"
        ) from None


def is_stochastic(learner: Learner) -> bool:
    return getattr(learner, "stochastic", False)


def learn(game: Game, learner: Learner) -> Iterator[tuple[Transition, dict[str, float]]]:
    for step in play(game, partial(learner.act, explore=True)):  # for as long as anyone listens
        yield step, learner.learn(step)


def episode_returns(game: Game, act: Actor, episodes: int, cap: int) -> tuple[Array, int]:
    """Returns [episode, agent], and how many episodes reached the cap unfinished."""
    returns, capped = np.zeros((episodes, len(game.spec.agents))), 0
    episode, age = np.arange(game.copies), np.zeros(game.copies, int)
    steps = play(game, act, cap)
    while (counts := episode < episodes).any():  # a fixed share each: no favour for short ones
        step, age = next(steps), age + 1
        returns[episode[counts]] += step.reward[counts]
        over = step.ended | (age >= cap)
        capped += int((counts & over & ~step.ended).sum())
        episode, age = episode + over * game.copies, age * ~over
    return returns, capped


def seed_for(seed: int, *purpose: int) -> int:
    """A seed of its own for each use, so that no two runs or uses share one."""
    return int(np.random.SeedSequence([seed, *purpose]).generate_state(1)[0] >> 1)


@contextmanager
def seeded(seed: int, threads: int = 1) -> Iterator[None]:
    """Seed the global generators, which users' games may draw on too; then put them back."""
    with ExitStack() as afterwards:
        afterwards.callback(random.setstate, random.getstate())
        afterwards.callback(np.random.set_state, np.random.get_state())
        afterwards.callback(torch.set_num_threads, torch.get_num_threads())
        random.seed(seed)
        np.random.seed(seed)
        for generator in (torch.default_generator, *torch.cuda.default_generators):
            afterwards.callback(generator.set_state, generator.get_state())
            generator.manual_seed(seed)
        if torch.cuda.is_initialized() and not torch.are_deterministic_algorithms_enabled():
            afterwards.callback(torch.use_deterministic_algorithms, False)
            torch.use_deterministic_algorithms(True, warn_only=True)  # or sums come in any order
        torch.set_num_threads(threads)  # small networks are fastest on one
        yield
