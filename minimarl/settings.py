"""Settings, checked in one way whether they come from Python, a command line or papermill."""

import ast
import json
from collections import ChainMap
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Annotated, Any, get_type_hints

import numpy as np
from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from minimarl.errors import UsageError, match

type Fraction = Annotated[float, Field(ge=0, le=1)]
type Rate = Annotated[float, Field(gt=0, le=1)]
type Seed = Annotated[int, Field(ge=0, lt=2**32)]
type Count = Annotated[int, Field(gt=0, le=10**12)]
type Size = Annotated[int, Field(gt=0, le=8192)]
type Sizes = Annotated[tuple[Size, ...], Field(min_length=1), BeforeValidator(np.ravel)]
type Positive = Annotated[float, Field(gt=0)]
type Presets = dict[str, dict[str, Any]]
DICTIONARIES = ("env_options", "grid", "teams")  # as flags, these take NAME=VALUE pairs


def setting(default: Any, help: str) -> Any:
    return field(default=default, metadata={"help": help})


@dataclass(frozen=True)
class Settings:
    steps: Count = setting(200_000, "joint steps to train for, over all copies of the game")
    seed: Seed = setting(0, "decides the weights, the exploration and the game's chance")
    num_envs: Size = setting(32, "copies of the game in play")
    device: str = setting("cpu", "the PyTorch device that holds the networks")


def literal(value: Any) -> Any:
    """The value that a text such as 1e5, 100_000, false or [1,2] stands for."""
    if not isinstance(value, str):
        return value.tolist() if isinstance(value, np.generic) else value
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError):
            return parse(value.strip())
    return {"true": True, "false": False, "none": None}.get(value.strip().lower(), value)


def convert(name: str, value: Any, kind: Any) -> Any:
    """`value` as the annotated type `kind`, or an error that names the setting."""
    try:
        meant = str(value) if kind is str else literal(value)
        result = TypeAdapter(kind, config={"allow_inf_nan": False}).validate_python(meant)
    except ValidationError as error:
        raise UsageError(f"{name}={value!r}: {error.errors()[0]['msg'].lower()}.") from None
    if isinstance(meant, bool) and not isinstance(result, bool):
        raise UsageError(f"{name} needs a number, not {meant}.")
    return result


def checked(given: Mapping[str, Any], owner: Any, kind: str = "setting") -> dict[str, Any]:
    """`given`, with the names and types of a dataclass's fields or a function's keywords."""
    hints = get_type_hints(owner, include_extras=True)
    names = hints if is_dataclass(owner) else owner.__kwdefaults__ or {}
    named = {match(kind, name, names): value for name, value in given.items()}
    return {name: convert(name, value, hints[name]) for name, value in named.items()}


def configure(source: Mapping[str, Any], words: set[str], given: dict[str, Any]) -> Any:
    """The Config of an algorithm's file (`source`): `given`, over a preset or tuned defaults."""
    kind, presets = source["Config"], source.get("PRESETS", {})
    named = ChainMap(*(row for name, row in source.get("NAMES", {}).items() if name in words))
    preset, given = literal(given.pop("preset", None)), dict(named) | checked(given, kind)
    words = words | {name for name, value in given.items() if value is True}
    # A TUNED row applies if each word of its key is the game, the method or a switch that is on.
    rows = source.get("TUNED", {})
    if preset is not None:  # it takes their place; "NAME METHOD" amends it for one method
        preset = match("preset", preset, presets)
        rows = {key: presets[key] for key in presets if key == preset or key.split()[0] == preset}
        words = words | set(preset.split())
    layers = [row for key, row in rows.items() if set(key.split()) <= words]
    return kind(**checked(ChainMap(*reversed(layers)), kind) | given)


def describe(settings: Any) -> str:
    rows = [(each.name.replace("_", "-"), each.default, each.metadata) for each in fields(settings)]
    return "\n".join(f"  --{n:<18}{value!s:<10}{more.get('help', '')}" for n, value, more in rows)


def parse_flags(words: Iterable[str]) -> dict[str, Any]:
    """`--batch-size 64 --recurrent` as {"batch_size": "64", "recurrent": True}."""
    flags: dict[str, list[str]] = {}
    for word in words:
        if word.startswith("--"):
            name, *value = word[2:].split("=", 1)
            name = name.lower().replace("-", "_")
            values = flags[name] = flags.get(name, []) * (name in DICTIONARIES) + value
        elif flags:
            values.append(word)
        else:
            raise UsageError(f"Unexpected {word!r}: settings are given as --name value.")
    return {name: flag_value(name, values) for name, values in flags.items()}


def flag_value(name: str, values: list[str]) -> Any:
    """A bare flag is true, and `--env-options a=1 b=2` is a dictionary."""
    if name in DICTIONARIES and values and all("=" in value for value in values):
        return {key: literal(text) for key, text in (value.split("=", 1) for value in values)}
    if not values and name in ("out", "init", "save"):
        raise UsageError(f"--{name} needs a value.")
    return True if not values else values[0] if len(values) == 1 else values
