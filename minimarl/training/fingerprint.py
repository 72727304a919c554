"""Tell one version of a user's own game or algorithm from another, in any process."""

import hashlib
import inspect
import pickle
import re
from collections.abc import Iterator
from functools import partial
from types import CodeType, ModuleType
from typing import Any


def fingerprint(thing: Any) -> str:
    """A digest of a function or class, and of what it uses from its module or a notebook."""
    homes = {"__main__", getattr(getattr(thing, "func", thing), "__module__", "")}
    return hashlib.sha256("\n".join(describe(thing, homes, {})).encode()).hexdigest()[:16]


def names_in(code: CodeType) -> list[str]:
    inner = [each for each in code.co_consts if isinstance(each, CodeType)]
    return [*code.co_names, *(name for each in inner for name in names_in(each))]


def describe(thing: Any, homes: set[str], seen: dict[int, Any]) -> Iterator[str]:
    parts: list[Any] = []
    if inspect.isclass(thing) or inspect.isfunction(thing):
        yield thing.__qualname__
        if thing.__module__ not in homes or id(thing) in seen:
            return
        seen[id(thing)] = thing
        if inspect.isclass(thing):
            own = {
                name: each
                for name, each in vars(thing).items()
                if name == "__init__" or not re.match("__|_abc", name)
            }
            parts = [thing.__bases__, own]
        else:
            used = dict(inspect.getclosurevars(thing).nonlocals) | {
                name: thing.__globals__.get(name) for name in names_in(thing.__code__)
            }
            parts = [thing.__code__, thing.__defaults__, thing.__kwdefaults__, used]
    elif isinstance(thing, CodeType):
        parts = [thing.co_code, thing.co_names, thing.co_consts]
    elif isinstance(thing, partial):
        parts = [thing.func, thing.args, thing.keywords]
    elif isinstance(thing, property):
        parts = [thing.fget]
    elif hasattr(thing, "__wrapped__") and not isinstance(thing, ModuleType):
        parts = [thing.__wrapped__]
    elif isinstance(thing, list | tuple | dict):
        parts = list(thing.items() if isinstance(thing, dict) else thing)
    elif isinstance(thing, set | frozenset):
        parts = sorted(thing, key=repr)
    elif isinstance(thing, ModuleType):
        yield thing.__name__
    else:
        try:
            yield hashlib.sha256(pickle.dumps(thing)).hexdigest()
        except Exception:  # a lock or an open file: its kind is all that can be compared
            yield type(thing).__name__
    for part in parts:
        yield from describe(part, homes, seen)
