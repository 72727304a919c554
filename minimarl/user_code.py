"""Load a game or an algorithm from a user's own module or file."""

import importlib
import inspect
import re
import sys
import zlib
from annotationlib import Format
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from minimarl.errors import UsageError, explain


def see_neighbours(path: Path, text: bytes) -> str:
    """Let a file import what lies beside it, and the package that it is in; return that's name."""
    package: list[str] = []
    for folder in path.parents:
        if not (folder / "__init__.py").is_file():
            break
        package.insert(0, folder.name)
    named = re.findall(rb"^\s*(?:from|import) +(\w+)", text, re.MULTILINE)
    above = [each.parent for each in path.parents if each.name.encode() in named]
    for folder in (path.parent, path.parents[len(package)], *above[:1]):
        if str(folder) not in sys.path:
            sys.path.append(str(folder))
    return ".".join(package)


def load_module(name: str) -> ModuleType:
    """A file is read anew each time, so edits count. It sees its neighbours, as a script does."""
    path = Path(name).expanduser().resolve()
    try:
        if path.suffix != ".py":
            if str(Path.cwd()) not in sys.path:
                sys.path.append(str(Path.cwd()))
            return importlib.import_module(name)
        text = path.read_bytes()
        unique = f"user_{path.stem}_{zlib.crc32(bytes(path)):x}"
        module = sys.modules[unique] = ModuleType(unique)
        module.__file__ = str(path)
        if package := see_neighbours(path, text):  # for its relative imports
            module.__spec__ = ModuleSpec(f"{package}.{path.stem}", None)
        vars(module)["__source__"] = text  # as it was run, whatever becomes of the file
        exec(compile(text, path, "exec"), vars(module))
    except (OSError, ImportError) as error:
        reason = explain(error)
        raise UsageError(f"Cannot load {name}; is it there, or installed? {reason}") from error
    except Exception as error:
        raise UsageError(f"Cannot load {name}: {explain(error)}") from error
    return module


def from_anywhere(name: str) -> str:
    """`file.py` or `file.py:NAME`, with the file's whole path."""
    file, suffix, rest = name.rpartition(".py")
    if not suffix or rest[:1] not in ("", ":"):
        return name
    return Path(file + suffix).expanduser().resolve().as_posix() + rest


def accepts(function: Callable[..., Any], keyword: str) -> bool:
    # Annotations stay text, as they may name what only a type checker imports.
    parameters = inspect.signature(function, annotation_format=Format.STRING).parameters.values()
    return any(each.name == keyword or each.kind is each.VAR_KEYWORD for each in parameters)
