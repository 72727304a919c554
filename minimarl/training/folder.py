"""The run folder. Each file is replaced in one move, so a kill at any moment leaves it readable."""

import ast
import io
import itertools
import json
import platform
import re
import uuid
import zipfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from filelock import FileLock, Timeout
from pydantic import BaseModel, ConfigDict, ValidationError

from minimarl import __version__
from minimarl.envs.reading import Reading
from minimarl.envs.teams import Lineup
from minimarl.errors import UsageError
from minimarl.interface import GameSpec
from minimarl.settings import literal
from minimarl.training.files import write, write_csv, write_json
from minimarl.training.plan import Plan

FORMAT = 2
LITERAL = "$python"
CONFIG, METRICS, RESULTS, CHECKPOINT = "config.json", "metrics.csv", "results.json", "checkpoint.pt"
SPARE_METRICS, INTERRUPTED = "metrics-latest.csv", ".interrupted"


class Record(BaseModel):
    """The contents of config.json."""

    model_config = ConfigDict(extra="forbid")

    format: int
    algorithm: str
    env: str
    env_options: dict[str, Any]
    settings: dict[str, Any]
    own_code: dict[str, str]  # fingerprints of the user's own "algorithm" and "env"
    init: str | None  # the run whose weights this one began with
    versions: dict[str, str]
    library: str | None = None  # a fingerprint of minimarl, and of a registered game
    shrunk: dict[str, int] = {}  # settings that were lowered for the game's size, as they had been

    @property
    def options(self) -> dict[str, Any]:
        return {name: from_json(value) for name, value in self.env_options.items()}

    def identity(self, ignoring: Collection[str] = ()) -> str:
        """All that the run came from, as it was asked for."""
        asked = {k: v for k, v in (self.settings | self.shrunk).items() if k not in ignoring}
        rest = self.model_dump(exclude={"versions", "shrunk", "format"})
        return json.dumps(rest | {"settings": asked}, sort_keys=True)

    @classmethod
    def of(cls, plan: Plan, init: str | None = None) -> Self:
        algorithm, game, digests = plan.algorithm, plan.game, dict(plan.digests)
        library = digests.pop("library")
        options = {name: to_json(name, value) for name, value in game.options.items()}
        settings = json.loads(json.dumps(plan.settings, default=str))
        packages = {name: version(name) for name in ("torch", "numpy", "pettingzoo", "gymnasium")}
        return cls(
            format=FORMAT,
            algorithm=algorithm.name,
            env=game.name,
            env_options=options,
            settings=settings,
            own_code=digests,
            library=library,
            shrunk=plan.asked,
            init=init,
            versions={"minimarl": __version__, "python": platform.python_version(), **packages},
        )


def to_json(name: str, value: Any) -> Any:
    """A game's option, in a form that comes back the same: JSON would turn a tuple into a list."""
    value = value.item() if isinstance(value, np.generic) else value
    with suppress(TypeError, ValueError):
        if repr(json.loads(json.dumps(value))) == repr(value):
            return value
    with suppress(ValueError, SyntaxError):
        ast.literal_eval(repr(value))
        return {LITERAL: repr(value)}
    raise UsageError(
        f"env_options are saved with the run, and {name}={value!r:.40} is no plain value. "
        "Pass it inside a function: `lambda: MyGame(...)`."
    )


def from_json(value: Any) -> Any:
    return literal(value[LITERAL]) if isinstance(value, dict) and LITERAL in value else value


def write_metrics(folder: Path, history: list[dict[str, float]]) -> Path:
    """On Windows a spreadsheet locks the file that it shows. The history then goes beside it."""
    try:
        write_csv(folder / METRICS, history)
    except PermissionError:
        with suppress(PermissionError):  # the checkpoint has it all, too
            write_csv(folder / SPARE_METRICS, history)
        return folder / SPARE_METRICS
    with suppress(OSError):
        (folder / SPARE_METRICS).unlink()
    return folder / METRICS


def saved_reading(reading: Reading) -> dict[str, Any]:
    return vars(reading) | {"scales": [*map(torch.from_numpy, reading.scales or [])]}


def restored_reading(saved: Mapping[str, Any]) -> Reading:
    return Reading(**{**saved, "scales": [each.numpy() for each in saved["scales"]]})


def from_format_1(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """It read games as they declared themselves, was scored greedily, and knew no teams."""
    return checkpoint | {
        "reading": saved_reading(Reading(as_declared=True)),
        "lineup": Lineup.stated(GameSpec(**checkpoint["game"])).saved(),
        "samples": {},
        "longest": 0,
    }


def write_checkpoint(path: Path, checkpoint: Mapping[str, Any]) -> None:
    data = io.BytesIO()
    torch.save({"format": FORMAT, **checkpoint}, data)
    write(path, data.getvalue())


def new_draft(out: Path) -> Path:
    """A hidden folder, in which a run is put together before anyone can see it."""
    draft = out / f".{uuid.uuid4().hex}.partial"
    try:
        draft.mkdir(parents=True)
    except OSError as error:
        raise UsageError(
            f"Cannot make a run folder in out={str(out)!r}: {error.strerror}."
        ) from None
    return draft


def publish(draft: Path, record: Record) -> Path:
    """Make a draft appear whole, under a name that no other run has."""
    words = (
        record.algorithm,
        record.env.replace("\\", "/").split("/")[-1],
        f"seed{record.settings['seed']}",
    )
    name = "_".join(
        re.sub(r"[^\w-]+", "-", word.replace(".py", "")).strip("-")[:60] for word in words
    )
    write_json(draft / CONFIG, record.model_dump())
    for number in itertools.count(1):
        path = draft.with_name(name if number == 1 else f"{name}_{number}")
        try:
            return draft.rename(path)
        except OSError:
            if not path.exists():
                raise
    raise AssertionError


def create(out: Path, record: Record, checkpoint: Mapping[str, Any]) -> Path:
    write_checkpoint((draft := new_draft(out)) / CHECKPOINT, checkpoint)
    return publish(draft, record)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(path / ".lock", timeout=0))
        except Timeout:
            raise UsageError(f"{path} is being trained by another process.") from None
        yield


def check_format(path: Path, contents: Any) -> None:
    found = contents.get("format") if isinstance(contents, dict) else None
    if not isinstance(found, int):
        raise UsageError(f"{path} was not written by minimarl: it has no format number.")
    if found > FORMAT:
        raise UsageError(
            f"{path} has format {found}, newer than this minimarl's {FORMAT}. "
            "Upgrade minimarl to open it."
        )


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        raise UsageError(f"{path.parent} is not a run folder: it has no {path.name}.") from None
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read {path}: {error}") from None


def read_record(folder: Path) -> Record:
    contents = read_json(folder / CONFIG)
    check_format(folder / CONFIG, contents)
    try:
        return Record.model_validate(contents)
    except ValidationError as error:
        first = error.errors()[0]
        raise UsageError(
            f"{folder / CONFIG}: {first['loc'][0]!r}: {first['msg'].lower()}."
        ) from None


def read_checkpoint(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise UsageError(f"There is no checkpoint at {path}.")
    try:
        data = path.read_bytes()  # once: a run in progress may replace the file
        if zipfile.ZipFile(io.BytesIO(data)).testzip() is not None:  # torch skips the checksums
            raise zipfile.BadZipFile
        contents = torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    except Exception as error:
        raise UsageError(f"{path} is damaged, cut short, or holds more than weights.") from error
    check_format(path, contents)
    return from_format_1(contents) if contents["format"] == 1 else contents


def runs_in(folder: Path) -> list[Path]:
    """The run folders at or below a folder. Hidden ones are drafts."""
    found = [path.parent for path in folder.rglob(CHECKPOINT) if path.with_name(CONFIG).is_file()]
    return sorted(
        run
        for run in found
        if not any(part.startswith(".") for part in run.relative_to(folder).parts)
    )
