"""Train on a worker that shares no files with us: the code goes out, and the folder comes back."""

import copy
import io
import pickle
import pkgutil
import shutil
import sys
import tempfile
import threading
import zipfile
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from minimarl.errors import UsageError
from minimarl.training import folder
from minimarl.training.plan import Plan
from minimarl.training.run import Run
from minimarl.training.sources import is_installed
from minimarl.training.train import carry_out
from minimarl.user_code import load_module

ONE_AT_A_TIME = threading.Lock()  # runs in one process would share its random generators
SECONDS_TO_CONNECT = 10


def is_users(name: str, module: Any) -> bool:
    """Neither Python's own, nor installed, nor ours."""
    file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
    if not isinstance(file, str) or module.__name__ != name or not file.endswith(".py"):
        return False
    return not is_installed(name)


def portable(entry: Any) -> Any:
    """A registry's entry that names a user's module gets the factory itself."""
    if isinstance(point := getattr(entry, "entry_point", None), str):
        name = point.split(":")[0]
        if is_users(name, load_module(name)):
            return copy.replace(entry, entry_point=pkgutil.resolve_name(point))
    return entry


@contextmanager
def users_code_by_value() -> Iterator[None]:
    """Send whatever a run uses of the user's modules, which a worker could not import."""
    already = cloudpickle.list_registry_pickle_by_value()
    found = [m for name, m in [*sys.modules.items()] if name not in already and is_users(name, m)]
    for module in found:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in found:
            cloudpickle.unregister_pickle_by_value(module)


def zipped(path: Path | None) -> bytes | None:
    if path is None:
        return None
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for file in path.rglob("[!.]*"):
            archive.write(file, file.relative_to(path))
    return data.getvalue()


def zipped_checkpoint(path: str | Path) -> bytes:
    """Just enough to begin from a run, or from one of its kept checkpoints."""
    run = Run(path)
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.write(run.path / folder.CONFIG, Path(run.path.name, folder.CONFIG))
        archive.write(run.file, Path(run.path.name, folder.CHECKPOINT))
    return data.getvalue()


def unzipped(data: bytes, path: Path) -> Path:
    zipfile.ZipFile(io.BytesIO(data)).extractall(path)
    return path


def train_elsewhere(parcel: bytes, begun: bytes | None, init: bytes | None) -> bytes | None:
    with ONE_AT_A_TIME, tempfile.TemporaryDirectory() as scratch:
        plan, prepare = pickle.loads(parcel)
        prepare()
        path = unzipped(begun, Path(scratch, "begun")) if begun else None
        source = next(unzipped(init, Path(scratch, "init")).iterdir()) if init else None
        return zipped(carry_out(plan, Path(scratch), path, source))


def pack(plan: Plan, prepare: Any) -> bytes:
    try:
        return cloudpickle.dumps((plan, prepare))
    except (pickle.PicklingError, TypeError, NameError) as error:
        raise UsageError(f"{plan.title} cannot be sent to a worker: {error}") from None


def receive(data: bytes, out: Path, begun: Path | None) -> Path:
    draft = unzipped(data, folder.new_draft(out))
    if begun is None:
        return folder.publish(draft, folder.read_record(draft))
    with folder.locked(begun):
        for file in sorted(draft.rglob("*"), key=lambda file: file.name == folder.RESULTS):
            if file.is_file():
                target = begun / file.relative_to(draft)
                target.parent.mkdir(parents=True, exist_ok=True)
                file.replace(target)
    shutil.rmtree(draft)
    return begun


@contextmanager
def dask_executor(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError:
        raise UsageError("--scheduler needs another package: pip install distributed") from None
    try:
        client = Client(address, timeout=SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:
        raise UsageError(f"No Dask scheduler answers at {address}: {error}") from None
    with client:
        yield client.get_executor(pure=False)
