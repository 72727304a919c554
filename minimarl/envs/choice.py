"""A user's choice of game, however it was named."""

import copy
import importlib
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from minimarl.envs.catalogue import GAMES
from minimarl.envs.reading import Reading
from minimarl.errors import UsageError
from minimarl.interface import Game
from minimarl.settings import checked, convert, literal
from minimarl.user_code import accepts, from_anywhere

if TYPE_CHECKING:
    from pettingzoo import ParallelEnv

type GameName = str | Path | Callable[..., Any]


class GameChoice:
    """Checks a name and its options, then makes the game in either form.

    PettingZoo and Gymnasium are imported only when needed, which spares built-in games the wait.
    """

    def __init__(self, game: GameName, options: Mapping[str, Any] | str | None = None) -> None:
        self.options: dict[str, Any] = convert("env_options", literal(options) or {}, dict)
        self.built_in, self.own, self.reading = False, True, Reading()
        self.whole_name = from_anywhere(str(game)) if isinstance(game, str | Path) else None
        self.words: set[str] = set()  # what a row of an algorithm's TUNED may be keyed by
        self.factory: Callable[..., Any]
        if callable(game):
            self.factory = game
            self.name = getattr(getattr(game, "func", game), "__name__", type(game).__name__)
        elif not isinstance(game, str | Path):
            raise UsageError(
                f"A game is named by a text, or by a function that makes it, not by {game!r}. "
                "Training needs many copies: pass `lambda: MyGame(...)`, or the class itself."
            )
        elif (name := str(game).strip().lower()) in GAMES:
            module, kind = GAMES[name].where.split(":")
            maker = getattr(importlib.import_module(f"minimarl.envs.{module}"), kind)
            self.options = checked(self.options, maker.__init__, f"{name} option")
            self.name, self.factory, self.built_in, self.own = name, maker, True, False
            self.words = {name, GAMES[name].family, "built-in"}
        else:
            from minimarl.envs.atari import find_any_game

            self.factory, self.options, self.words = find_any_game(str(game), self.options, GAMES)
            self.own = ":" in str(game)
            self.name = str(game) if self.own else self.factory.args[-1]

    @property
    def atari(self) -> bool:
        return "atari" in self.words

    def read_as(self, reading: Reading) -> Self:
        other = copy.copy(self)
        other.reading = reading
        return other

    def batch(self, copies: int, seed: int, render: bool = False, with_state: bool = False) -> Game:
        """Without `with_state`, an outside game's observations stand in for its state()."""
        if self.built_in:
            return self.factory(copies, seed, **self.options)
        from minimarl.envs.adapter import OutsideGame
        from minimarl.envs.outside import open_env
        from minimarl.envs.split import SplitGame

        options = self.options
        if render and accepts(self.factory, "render_mode"):
            options = options | {"render_mode": "rgb_array"}
        kind = SplitGame if self.atari else OutsideGame
        return kind(
            partial(open_env, self.factory, options), copies, seed, with_state, self.reading
        )

    def check_copies_are_apart(self) -> None:
        from minimarl.envs.outside import open_env

        with (
            closing(open_env(self.factory, self.options)) as a,
            closing(open_env(self.factory, self.options)) as b,
        ):
            first, second = a.unwrapped, b.unwrapped
        if first is second:
            raise UsageError(
                "The game's factory gives the same object each time, and training needs many "
                "copies. Make a new one in each call: `lambda: MyGame(...)`."
            )

    def env(self) -> ParallelEnv:
        from minimarl.envs.outside import open_env
        from minimarl.envs.view import BuiltInEnv

        if self.built_in:
            return BuiltInEnv(self.name, self.factory(1, None, **self.options))
        return open_env(self.factory, self.options)


# Unquoted, a name that is not imported would hide the signature from a notebook's help.
def make_env(game: GameName, /, **options: Any) -> "ParallelEnv":  # noqa: UP037
    """A PettingZoo ParallelEnv for any game that `train` accepts, with its options as keywords."""
    if str(game).strip().lower() in GAMES and options.get("render_mode", "") in ("rgb_array", None):
        del options["render_mode"]  # built-in games always render that way
    return GameChoice(game, options).env()
