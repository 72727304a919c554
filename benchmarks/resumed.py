"""Runs that are resumed from half way, beside the same runs unbroken."""

import shutil
import tempfile
from functools import partial

import minimarl

with tempfile.TemporaryDirectory() as out:
    sweep = partial(minimarl.sweep, "vdn", "spread", steps=256_000, keep_checkpoints=True, out=out)
    unbroken = sweep()
    for run in unbroken:
        kept = sorted((run.path / "checkpoints").iterdir())
        shutil.copy(kept[len(kept) // 2 - 1], run.path / "checkpoint.pt")
    for name, runs in [("unbroken", unbroken), ("resumed", sweep())]:
        print(name, [round(run.results["score"], 1) for run in runs])
