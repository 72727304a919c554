"""TensorBoard events, always; Weights & Biases on request."""

import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from torch.utils.tensorboard import SummaryWriter

from minimarl.errors import UsageError
from minimarl.training.files import naming
from minimarl.training.folder import Record


def import_wandb() -> ModuleType:
    try:
        from wandb import init  # noqa: F401 (a folder named wandb would import, too)
    except ImportError:
        raise UsageError(
            "wandb=True needs a package that is not installed: pip install wandb"
        ) from None
    return sys.modules["wandb"]


class Dashboards:
    def __init__(self, folder: Path, record: Record, step: int, wandb: bool) -> None:
        self.remote: Any = None
        if wandb:
            project = os.environ.get("WANDB_PROJECT", "minimarl")
            earlier = sorted(folder.glob("wandb/*/run-*.wandb"))  # a resumed run goes on in its own
            self.remote = import_wandb().init(
                project=project,
                id=earlier[-1].stem.removeprefix("run-") if earlier else None,
                resume="allow" if earlier else None,
                name=folder.name,
                dir=folder.resolve(),  # its service may have begun in another folder
                config=record.model_dump(),
                reinit="create_new",
            )
        # Events after the checkpoint that a run resumes from are void.
        self.files = folder / "events.out.tfevents.*"
        with naming(self.files):
            self.events = SummaryWriter(str(folder), purge_step=step + 1 if step else None)

    def log(self, row: dict[str, float]) -> None:
        with naming(self.files):
            for name, value in row.items():
                if name != "step":
                    self.events.add_scalar(name, value, row["step"])
            self.events.flush()
        if self.remote:
            self.remote.log(dict(row), step=int(row["step"]))

    def close(self) -> None:
        with naming(self.files):
            self.events.close()
        if self.remote:
            self.remote.finish()
