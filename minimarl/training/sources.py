"""The source text of modules, and of all that they import."""

import ast
import hashlib
import importlib.machinery
import importlib.util
import sys
import sysconfig
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

LIBRARY = Path(__file__).resolve().parents[1]
NUMERICAL = {"numpy", "torch"}  # a new release changes only the rounding, as a new CPU does
LOADED: dict[Path, tuple[object, bytes]] = {}  # each file's module's spec, and the text that it ran


def text_of(file: Path) -> bytes:
    return file.read_bytes().replace(b"\r\n", b"\n")


def digest_of_folder(folder: Path) -> str:
    files = sorted(folder.rglob("*.py")) if folder.is_dir() else [folder]
    return hashlib.sha256(b"\0".join(map(text_of, files))).hexdigest()


LIBRARY_AS_LOADED = digest_of_folder(LIBRARY)


def library_digest(as_loaded: bool) -> str:
    return LIBRARY_AS_LOADED if as_loaded else digest_of_folder(LIBRARY)


def file_of(name: str) -> Path | None:
    """Where a module is, without importing it or its parents."""
    if file := getattr(sys.modules.get(name), "__file__", None):
        return Path(file)
    parent, _, last = name.rpartition(".")
    try:
        spec = importlib.util.find_spec(name) if not parent else None
        if parent and (places := places_of(parent)):
            spec = importlib.machinery.PathFinder.find_spec(last, places)
    except ImportError, ValueError:
        return None
    return Path(spec.origin) if spec and spec.origin and spec.has_location else None


def places_of(package: str) -> list[str]:
    if (file := file_of(package)) is not None:
        return [str(file.parent)] if file.stem == "__init__" else []
    above, _, last = package.rpartition(".")  # a plain folder, with no __init__.py
    return [str(Path(place, last)) for place in (places_of(above) if above else sys.path)]


def is_installed(name: str) -> bool:
    """Python's own, ours, or a package's: nobody's work in progress."""
    if name.split(".")[0] == "minimarl":
        return True
    if name == "__main__" or (file := file_of(name)) is None:
        return name.split(".")[0] in sys.stdlib_module_names
    in_packages = {"site-packages", "dist-packages"} & set(file.parts)
    return bool(in_packages) or file.is_relative_to(sysconfig.get_path("stdlib"))


def registries() -> list[dict[str, Any]]:
    import gymnasium
    import pettingzoo

    return [gymnasium.registry, pettingzoo.parallel_registry, pettingzoo.aec_registry]


def entries_for(name: str) -> list[Any]:
    """The registered games that a text such as `Id` or `module:Id` may mean."""
    found = (each.get(name.rpartition(":")[2]) for each in registries())
    return [entry for entry in found if entry]


def modules_named(text: str) -> set[str]:
    """A text may name code: as `module:NAME`, or as the id of a game that was registered."""
    points = [text, *(entry.entry_point for entry in entries_for(text))]
    homes = {
        p.rpartition(":")[0] if isinstance(p, str) else str(getattr(p, "__module__", ""))
        for p in points
        if p
    }
    return {home for home in homes if all(map(str.isidentifier, home.split(".")))}


def texts_in(tree: ast.AST) -> list[str]:
    constants = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return [each for each in constants if isinstance(each, str)]


def imports_in(tree: ast.AST, package: str | None) -> set[str]:
    """Every name that may be a module, wherever in the text it is imported."""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            above = (package or "").rsplit(".", node.level - 1)[0] if node.level else ""
            base = ".".join(filter(None, [above, node.module]))
            names |= {base, *(f"{base}.{alias.name}" for alias in node.names)}
    return names


def loaded_text(name: str, file: Path) -> bytes:
    """An imported module does not follow its file. So keep the text that was there at first."""
    module = sys.modules.get(name)
    if (source := getattr(module, "__dict__", {}).get("__source__")) is not None:
        return source.replace(b"\r\n", b"\n")
    spec, text = getattr(module, "__spec__", None), text_of(file)
    known, before = LOADED.get(file, (None, text))
    if spec is not None and spec is known:  # a reload makes a new spec
        return before
    cached = Path(getattr(spec, "cached", None) or file)
    stale_cache = cached.exists() and cached.stat().st_mtime < file.stat().st_mtime
    if spec is not None and (stale_cache or (known is None and before != text)):
        text += b"\n# It may have been edited since it was imported."
    LOADED[file] = spec, text
    return text


@lru_cache(maxsize=256)
def mentions_in(text: bytes, package: str | None) -> tuple[set[str], list[str]]:
    try:
        tree = ast.parse(text)
    except SyntaxError:  # it will be reported if it is ever imported
        return set(), []
    return imports_in(tree, package), texts_in(tree)


def digest_of_modules(roots: Iterable[str], as_loaded: bool) -> str:
    """An installed package counts whole, and what it imports in turn is not followed."""
    importlib.invalidate_caches()  # or a file that was only just written may be missed
    found: dict[str, str] = {}
    waiting, seen = set(roots), {"", "__main__"}
    while waiting := waiting - seen:
        seen.add(name := waiting.pop())
        waiting.add(name.rpartition(".")[0])
        file = file_of(name)
        if file is None or not file.is_file():
            continue
        if not is_installed(name):
            text = loaded_text(name, file) if as_loaded else text_of(file)
            found[name] = hashlib.sha256(text).hexdigest()
            package = name if file.stem == "__init__" else name.rpartition(".")[0]
            package = getattr(getattr(sys.modules.get(name), "__spec__", None), "parent", package)
            imports, texts = mentions_in(text if file.suffix == ".py" else b"", package)
            waiting = waiting.union(imports, *map(modules_named, texts))
        elif "." not in name and name not in {"minimarl", *NUMERICAL, *sys.stdlib_module_names}:
            found[name] = digest_of_package(file, as_loaded)
    return hashlib.sha256(repr(sorted(found.values())).encode()).hexdigest()


PACKAGES: dict[Path, str] = {}


def digest_of_package(file: Path, as_loaded: bool) -> str:
    if not as_loaded or file not in PACKAGES:
        now = digest_of_folder(file.parent if file.stem == "__init__" else file)
        PACKAGES.setdefault(file, now)
        return now
    return PACKAGES[file]
