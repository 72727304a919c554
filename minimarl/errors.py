"""The errors that a user can act on. The command line prints them without a traceback."""

import difflib
import sysconfig
import traceback
from collections.abc import Iterable


class UsageError(ValueError):
    """A name, setting, file or pairing of method and game that cannot work."""


class TrainingError(RuntimeError):
    """A game or a learner misbehaved while it ran."""


class GameFault(ValueError):
    """A game contradicts itself, and the message says how."""


def explain(error: BaseException) -> str:
    """An error in one line, with the last place that it passed in the user's own code."""
    if isinstance(error, GameFault):
        return " ".join(str(error).split())
    places = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals is not globals() and not is_ours(frame.f_globals.get("__name__", ""))
    ]
    installed = ("<frozen", *(sysconfig.get_path(kind) for kind in ("stdlib", "purelib")))
    own = [place for place in places if not place[0].startswith(installed)]
    text = " ".join(f"{type(error).__name__}: {error}".split())
    return text + "".join(f" ({file}, line {line})" for file, line in (own or places)[-1:])


def is_ours(module: str) -> bool:
    return module.split(".")[0] in ("minimarl", "importlib", "contextlib")


def match(kind: str, name: object, known: Iterable[str]) -> str:
    """The known spelling of `name`, whatever its letter case; else an error with the nearest."""
    names, typed = {each.lower(): each for each in known}, str(name).strip().lower()
    if typed in names:
        return names[typed]
    nearest = [names[each] for each in difflib.get_close_matches(typed, names, n=1, cutoff=0.5)]
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Known: {[*names.values()][:40]}."
    raise UsageError(f"Unknown {kind} {name!r}. {hint}")
