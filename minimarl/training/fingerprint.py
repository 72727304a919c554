"""Tell one version of a game, an algorithm or this library from another, by its source text.

A module counts whole, with the modules that it imports. In a notebook or a script, which also
holds the experiment itself, only the definitions and values that are used count.
"""

import ast
import hashlib
import importlib.util
import inspect
import linecache
import marshal
import pickle
import pkgutil
import random
import symtable
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import MISSING, dataclass, field, fields
from functools import cached_property, partial
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numpy as np

from minimarl.training.sources import (
    digest_of_folder,
    digest_of_modules,
    entries_for,
    imports_in,
    is_installed,
    library_digest,
    modules_named,
    texts_in,
)

GENERATORS = random.Random, np.random.Generator, np.random.RandomState  # use changes their state
FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda


def digest(texts: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()[:16]


@dataclass
class Origin:
    """What a thing is made of. It can be sent to a worker, which has the files but no notebook."""

    texts: list[str] = field(default_factory=list)
    modules: set[str] = field(default_factory=set)

    def digest(self, as_loaded: bool) -> str:
        """With its modules as this process has loaded them, or as a new process would."""
        return digest([*self.texts, digest_of_modules(self.modules, as_loaded)])


def origin_of(*things: Any) -> Origin:
    first = getattr(things[0], "func", things[0])
    walk = Walk({"__main__", getattr(first, "__module__", "")})
    walk.visit(things)
    return walk.origin


def library_origin(as_loaded: bool) -> str:
    """minimarl's own text, with whatever a notebook or a script has put in place of its code."""
    ours = [module for name, module in [*sys.modules.items()] if name.startswith("minimarl.")]
    members = [each for module in ours for each in vars(module).values()] if as_loaded else []
    classes = [each for each in members if isinstance(each, type)]
    members += [each for kind in classes for each in vars(kind).values()]
    patches = {f for f in members if inspect.isfunction(f) and f.__module__ == "__main__"}
    return digest([library_digest(as_loaded), *sorted(origin_of(f).digest(True) for f in patches)])


def definition_of(function: Any) -> tuple[str, ast.AST] | None:
    """A function's own text and tree. `inspect` would give a lambda's whole statement."""
    code: CodeType = function.__code__
    if source := function.__globals__.get("__source__"):
        text = importlib.util.decode_source(source)
    else:
        text = "".join(linecache.getlines(code.co_filename, function.__globals__))
    try:
        tree = ast.parse(text := text or "".join(inspect.findsource(code)[0]))
    except OSError, SyntaxError:
        return None
    places = [(line, column) for line, _, column, end in code.co_positions() if line and end]
    found = []
    for node in ast.walk(tree):
        if isinstance(node, FUNCTIONS) and getattr(node, "name", "<lambda>") == code.co_name:
            first = min(each.lineno for each in (node, *getattr(node, "decorator_list", [])))
            start, end = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
            holds = not isinstance(node, ast.Lambda) or all(start <= p <= end for p in places)
            if first == code.co_firstlineno and holds:
                found.append(node)
    if not found:
        return None
    return ast.get_source_segment(text, found[-1]) or "", found[-1]


def globals_in(table: symtable.SymbolTable) -> set[str]:
    own = {s.get_name() for s in table.get_symbols() if s.is_global() and s.is_referenced()}
    return own.union(*map(globals_in, table.get_children()))


class Walk:
    """Follows what a thing uses. Outside its `homes`, it only notes the module."""

    def __init__(self, homes: set[str]) -> None:
        self.homes, self.origin = homes, Origin()
        self.seen: dict[int, Any] = {}
        self.names: set[str] = set()

    def visit(self, thing: Any) -> None:
        texts = self.origin.texts
        if isinstance(thing, ModuleType):
            texts.append(thing.__name__)
            self.origin.modules.add(thing.__name__)
        elif isinstance(thing, GENERATORS):
            texts.append(type(thing).__name__)
        elif id(thing) in self.seen:
            texts.append("as before")
        elif (parts := self.parts_of(thing)) is not None:
            for part in parts:
                self.visit(part)
        elif isinstance(thing, str | int | float | Path | None):
            texts.append(repr(thing))
            self.follow_name(thing)
        else:
            try:
                texts.append(hashlib.sha256(pickle.dumps(thing, 5)).hexdigest())
            except Exception:  # a lock or an open file: its kind is all that can be compared
                texts.append(type(thing).__name__)

    def follow_name(self, name: Any) -> None:
        """A text may name more code: a registered game, `module:NAME` or `file.py:NAME`."""
        if not isinstance(name, str) or name in self.names:
            return
        self.names.add(name)
        file = name.rpartition(":")[0]
        if file.endswith(".py") and Path(file).is_file():
            self.origin.texts.append(digest_of_folder(Path(file)))
        self.origin.modules |= modules_named(name)
        for entry in entries_for(name):
            self.visit([getattr(entry, each.name) for each in fields(entry)])
            with suppress(Exception):  # making the game will say what is wrong
                self.visit(pkgutil.resolve_name(entry.entry_point))

    def is_home(self, module: str) -> bool:
        self.origin.modules.add(module)
        return module in self.homes and not is_installed(module)

    def parts_of(self, thing: Any) -> Iterable[Any] | None:
        """What a thing is made of, or None if it is to be taken whole."""
        if inspect.isclass(thing) or inspect.isfunction(thing):
            self.seen[id(thing)] = thing
            at_home = self.is_home(thing.__module__)
            if inspect.isfunction(thing):
                return [thing.__qualname__, *self.function_parts(thing, at_home)]
            return [thing.__qualname__, *(self.class_parts(thing) if at_home else [])]
        if isinstance(thing, partial):
            return [thing.func, thing.args, thing.keywords]
        if inspect.ismethod(thing):
            return [thing.__func__, thing.__self__]
        if isinstance(thing, list | dict):
            self.seen[id(thing)] = thing
        if isinstance(thing, list | tuple | dict):
            return [len(thing), *(thing.items() if isinstance(thing, dict) else thing)]
        if isinstance(thing, set | frozenset):
            return sorted(thing, key=repr)
        if isinstance(thing, property | cached_property):
            return [thing.fget if isinstance(thing, property) else thing.func]
        if hasattr(thing, "__wrapped__"):
            return [thing.__wrapped__]
        if self.is_home(type(thing).__module__):
            self.seen[id(thing)] = thing
            return [type(thing), object.__getstate__(thing)]
        return None

    def class_parts(self, kind: type) -> list[Any]:
        """Special methods with no source, such as a dataclass's, follow from the rest."""
        parts: list[Any] = [kind.__bases__]
        for name, member in sorted(vars(kind).items()):
            written = inspect.isfunction(member) and member.__code__.co_name == name
            if not name.startswith(("__", "_abc")) or (written and not generated(member)):
                parts += [name, member]
        for each in getattr(kind, "__dataclass_fields__", {}).values():
            parts += [
                value for value in (each.default, each.default_factory) if value is not MISSING
            ]
        return parts

    def function_parts(self, function: Any, at_home: bool) -> list[Any]:
        """One that another function made holds that one's arguments, wherever it is from."""
        held = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # it has no value yet
                held.append(cell.cell_contents)
        if not at_home:
            return held if "<locals>" in function.__qualname__ else []
        if (definition := definition_of(function)) is None:  # typed where no text is kept
            text, names = marshal.dumps(function.__code__, 2).hex(), set(function.__code__.co_names)
        else:
            text, node = definition
            names = globals_in(symtable.symtable(ast.unparse(node), "", "exec"))
            self.origin.modules |= imports_in(node, None)
            for each in texts_in(node):
                self.follow_name(each)
        names = names - set(function.__code__.co_freevars)
        used = [(name, function.__globals__.get(name)) for name in sorted(names)]
        return [text, function.__defaults__, function.__kwdefaults__, held, used]


def generated(function: Any) -> bool:
    return function.__code__.co_filename == "<string>" and definition_of(function) is None
