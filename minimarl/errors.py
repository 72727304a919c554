"""The errors that a user can act on. The command line prints them without a traceback."""

import difflib
from collections.abc import Iterable


class UsageError(ValueError):
    """A name, setting, file or pairing of method and game that cannot work."""


class TrainingError(RuntimeError):
    """A game or a learner misbehaved while it ran."""


def match(kind: str, name: object, known: Iterable[str]) -> str:
    """The known spelling of `name`, whatever its letter case; else an error with the nearest."""
    names, typed = {each.lower(): each for each in known}, str(name).strip().lower()
    if typed in names:
        return names[typed]
    nearest = [names[each] for each in difflib.get_close_matches(typed, names, n=1, cutoff=0.5)]
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Known: {[*names.values()][:40]}."
    raise UsageError(f"Unknown {kind} {name!r}. {hint}")
