"""From any way of naming an outside game to a PettingZoo ParallelEnv."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import gymnasium
import pettingzoo

from minimarl.envs.from_gymnasium import FromGymnasium
from minimarl.envs.tidy import Tidy
from minimarl.errors import UsageError, explain, match
from minimarl.user_code import accepts, load_module

REGISTRARS = {"mpe/": "mpe2", "minigrid": "minigrid", "babyai": "minigrid", "ale/": "ale_py"}


def registered() -> dict[str, Any]:
    """A factory for each id. Gymnasium's own checker objects to a list of rewards."""
    zoo = {id: partial(pettingzoo.make, "aec", id) for id in pettingzoo.aec_registry}
    zoo |= {id: partial(pettingzoo.make, "parallel", id) for id in pettingzoo.parallel_registry}
    make = partial(gymnasium.make, disable_env_checker=True)
    return zoo | {id: partial(make, id) for id in gymnasium.registry}


def find_game(name: str, options: Any, others: Iterable[str]) -> tuple[Any, Any, set[str]]:
    """From an id, `module:NAME` or `file.py:NAME` to a factory, options and TUNED's words."""
    if name.endswith(".py"):
        raise UsageError(f"Say which function or class makes the game: {name}:NAME")
    where, _, last = name.rpartition(":")
    if where:  # importing it may register the name, as with Gymnasium's `module:Id`
        names = {**vars(load_module(where))}
        known = registered() | names
        chosen = last if last in known else match(f"name in {where}:", last, known)
        return known[chosen], options, set()
    for start, package in REGISTRARS.items():
        if name.strip().lower().startswith(start):
            load_module(package)
    zoo = registered()
    return zoo[match("game", name, [*others, *zoo])], options, set()


def allow_options(game: Any) -> None:
    """Wrappers pass `options` to reset, whether or not the game beneath them takes any."""
    if not accepts(reset := game.reset, "seed"):
        raise UsageError(
            "The game's reset() has the old form. Write reset(self, seed=None, options=None), "
            "and return (observations, infos)."
        )
    if not accepts(reset, "options"):
        game.reset = lambda seed=None, options=None: reset(seed=seed)


def open_env(factory: Callable[..., Any], options: dict[str, Any]) -> Tidy:
    try:
        return Tidy(as_parallel(factory(**options)))
    except UsageError:
        raise
    except Exception as error:
        reason = explain(error)
        raise UsageError(f"The game could not be made with options {options}: {reason}") from error


def as_parallel(env: Any) -> pettingzoo.ParallelEnv:
    if not isinstance(env, gymnasium.Env | pettingzoo.AECEnv | pettingzoo.ParallelEnv):
        if any(kind.__module__.split(".")[0] == "gym" for kind in type(env).__mro__):
            raise UsageError("This game is for the old gym package. Subclass gymnasium.Env.")
        raise UsageError(f"{env!r} is no Gymnasium game, nor a PettingZoo one.")
    allow_options(env.unwrapped)
    if isinstance(env, gymnasium.Env):
        return FromGymnasium(env)
    if not callable(env.observation_space) or not callable(env.action_space):
        raise UsageError(
            "A PettingZoo game's spaces are methods: observation_space(self, agent) and "
            "action_space(self, agent)."
        )
    if isinstance(env, pettingzoo.AECEnv):
        if not env.metadata.get("is_parallelizable"):
            raise UsageError("All must act at once; this is turn-based (not is_parallelizable).")
        return pettingzoo.utils.aec_to_parallel(env)
    return env
