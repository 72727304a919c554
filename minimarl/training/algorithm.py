"""A user's choice of algorithm: a built-in name, a file, or a class."""

import importlib
import inspect
import sys
from dataclasses import fields, is_dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from minimarl.algorithms import ALGORITHMS
from minimarl.errors import UsageError, match
from minimarl.user_code import from_anywhere, load_module

SETTINGS = ("Config", "NAMES", "PRESETS", "TUNED")
LIBRARY = Path(__file__).resolve().parents[1] / "algorithms"


def is_learner(thing: object) -> bool:
    return inspect.isclass(thing) and hasattr(thing, "act") and hasattr(thing, "learn")


def learner_in(module: ModuleType) -> type:
    found = {
        each
        for each in vars(module).values()
        if is_learner(each) and each.__module__ == module.__name__
    }
    if len(found) != 1:
        raise UsageError(
            f"{module.__file__} must define one class with act and learn; it has {len(found)}."
        )
    return found.pop()


def built_in_name(learner: type) -> str | None:
    """The name of one of the library's own classes, even where its file runs as a script."""
    file = Path(getattr(sys.modules.get(learner.__module__), "__file__", None) or "").resolve()
    names = [name for name, (stem, _) in ALGORITHMS.items() if file == LIBRARY / f"{stem}.py"]
    return file.stem if file.stem in names else next(iter(names), None)


def own_settings(kind: Any, inherited: dict[str, Any]) -> dict[str, Any]:
    """Those in a class's own file. A notebook may use the same names for other things."""
    has_init = "__init__" in vars(kind)
    module = vars(sys.modules.get(kind.__module__, object))
    names = getattr(kind.__init__, "__globals__", {}) if has_init else module
    tables = {name: names[name] for name in SETTINGS[1:] if isinstance(names.get(name), dict)}
    own = {k: v for k, v in tables.items() if all(isinstance(row, dict) for row in v.values())}
    if is_dataclass(config := names.get("Config")):
        needed = getattr(inherited.get("Config"), "__dataclass_fields__", {}).keys()
        extends = needed <= config.__dataclass_fields__.keys()
        if has_init or (extends and config.__module__ == kind.__module__):
            own["Config"] = config
    return own


def settings_of(learner: type) -> dict[str, Any]:
    """A subclass keeps whichever of them its own file does not have."""
    source: dict[str, Any] = {}
    for kind in reversed(learner.__mro__):
        own = own_settings(kind, source)
        if "Config" in own and {"Config", "TUNED"} <= source.keys():
            # Where its Config has a new default, that beats what was tuned for its parent.
            old = {each.name: each.default for each in fields(source["Config"])}
            kept = {f.name for f in fields(own["Config"]) if f.default == old.get(f.name)}
            rows = source["TUNED"].items()
            source["TUNED"] = {key: {k: row[k] for k in row if k in kept} for key, row in rows}
        source |= own
    return source


class AlgorithmChoice:
    """The learner's class, and its file's `Config`, `PRESETS` and `TUNED` (in `source`)."""

    def __init__(self, algorithm: str | Path | type) -> None:
        self.own = True
        if inspect.isclass(algorithm):
            algorithm = built_in_name(algorithm) or algorithm
        self.learner: Any
        if inspect.isclass(algorithm):
            if not is_learner(algorithm):
                raise UsageError(f"{algorithm.__name__} is no algorithm: it needs act and learn.")
            self.learner, self.name = algorithm, algorithm.__name__
        elif str(algorithm).endswith(".py"):
            self.learner = learner_in(load_module(str(algorithm)))
            self.name = Path(str(algorithm)).name
        else:
            self.name, self.own = match("algorithm", algorithm, ALGORITHMS), False
            module = importlib.import_module(f"minimarl.algorithms.{ALGORITHMS[self.name][0]}")
            self.learner = learner_in(module)
        self.source = settings_of(self.learner)
        self.whole_name = None if inspect.isclass(algorithm) else from_anywhere(str(algorithm))
        if "Config" not in self.source:
            raise UsageError(f"{self.name} needs a dataclass named Config beside its class.")


type AlgorithmName = str | Path | type | AlgorithmChoice


def choose(algorithm: AlgorithmName) -> AlgorithmChoice:
    return algorithm if isinstance(algorithm, AlgorithmChoice) else AlgorithmChoice(algorithm)
