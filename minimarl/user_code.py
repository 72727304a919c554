"""Load a game or an algorithm from a user's own module or file."""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from minimarl.errors import UsageError, match


def load_module(name: str) -> ModuleType:
    """A file is read anew each time, so edits count. It sees its neighbours, as a script does."""
    path = Path(name).expanduser().resolve()
    if (folder := str(path.parent)) not in sys.path:
        sys.path.append(folder)
    try:
        if path.suffix != ".py":
            return importlib.import_module(name)
        module = sys.modules[f"user_{path.stem}"] = ModuleType(f"user_{path.stem}")
        module.__file__ = str(path)
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except (OSError, ImportError, SyntaxError) as error:
        raise UsageError(f"Cannot load {name}; is it there, or installed? {error}") from error
    return module


def find_function(name: str) -> Callable[..., Any]:
    where, _, function = name.rpartition(":")
    if name.endswith(".py"):
        raise UsageError(f"Say which function or class makes the game: {name}:NAME")
    names = vars(load_module(where))
    return names[function if function in names else match(f"name in {where}:", function, names)]
