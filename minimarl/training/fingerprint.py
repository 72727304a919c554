"""Tell one version of a user's own game or algorithm from another, in any process."""

import dis
import hashlib
import inspect
import pickle
import random
from collections.abc import Iterator
from functools import cached_property, partial
from types import CodeType, ModuleType
from typing import Any

import numpy as np

GENERATORS = random.Random, np.random.Generator, np.random.RandomState  # use changes their state


def fingerprint(thing: Any) -> str:
    """A digest of a function or class, and of what it uses from its module or a notebook."""
    homes = {"__main__", getattr(getattr(thing, "func", thing), "__module__", "")}
    return hashlib.sha256("\n".join(describe(thing, homes, {})).encode()).hexdigest()[:16]


def globals_in(code: CodeType) -> list[str]:
    inner = [each for each in code.co_consts if isinstance(each, CodeType)]
    loads = [
        each for each in dis.get_instructions(code) if each.opname in ("LOAD_GLOBAL", "LOAD_NAME")
    ]
    return [
        *(each.argval for each in loads),
        *(name for each in inner for name in globals_in(each)),
    ]


def parts_of(thing: Any, homes: set[str]) -> list[Any] | None:
    """What a thing is made of, or None if it is to be taken whole."""
    if inspect.isclass(thing):
        # Annotations are a function that sees line numbers, and that a sweep's worker is not sent.
        members = sorted(item for item in vars(thing).items() if item[0] != "__annotate_func__")
        own = [
            (name, each)
            for name, each in members
            if not name.startswith(("__", "_abc")) or inspect.isfunction(each)
        ]
        return [thing.__bases__, own]
    if inspect.isfunction(thing):
        used = [thing.__globals__.get(name) for name in globals_in(thing.__code__)]
        closed = dict(inspect.getclosurevars(thing).nonlocals)
        return [thing.__code__, thing.__defaults__, thing.__kwdefaults__, used, closed]
    if isinstance(thing, CodeType):
        return [thing.co_code, thing.co_names, thing.co_consts]
    if isinstance(thing, partial):
        return [thing.func, thing.args, thing.keywords]
    if isinstance(thing, list | tuple | dict):
        return list(thing.items() if isinstance(thing, dict) else thing)
    if isinstance(thing, set | frozenset):
        return sorted(thing, key=repr)
    if isinstance(thing, property | cached_property):
        return [thing.fget if isinstance(thing, property) else thing.func]
    if hasattr(thing, "__wrapped__"):
        return [thing.__wrapped__]
    return (
        [type(thing), getattr(thing, "__dict__", {})] if type(thing).__module__ in homes else None
    )


def describe(thing: Any, homes: set[str], seen: dict[int, Any]) -> Iterator[str]:
    is_code = inspect.isclass(thing) or inspect.isfunction(thing)
    if is_code:
        yield thing.__qualname__
    if isinstance(thing, (ModuleType, *GENERATORS)):
        yield getattr(thing, "__name__", type(thing).__name__)
    elif id(thing) in seen or (is_code and thing.__module__ not in homes):
        return
    elif (parts := parts_of(thing, homes)) is not None:
        if is_code or type(thing).__module__ in homes:  # these may refer back to themselves
            seen[id(thing)] = thing
        for part in parts:
            yield from describe(part, homes, seen)
    else:
        try:
            yield hashlib.sha256(pickle.dumps(thing)).hexdigest()
        except Exception:  # a lock or an open file: its kind is all that can be compared
            yield type(thing).__name__
