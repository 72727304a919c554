"""Runs that are resumed from half way, beside the same runs unbroken."""

import shutil
import tempfile

import minimarl

with tempfile.TemporaryDirectory() as out:
    for game, steps in [("spread", 640_000), ("checkers", None)]:
        runs = minimarl.sweep("vdn", game, steps=steps, keep_checkpoints=True, out=out, quiet=True)
        for run in runs:
            kept = sorted((run.path / "checkpoints").iterdir())
            shutil.copy(kept[len(kept) // 2 - 1], run.path / "checkpoint.pt")
        resumed = minimarl.sweep(
            "vdn", game, steps=steps, keep_checkpoints=True, out=out, quiet=True
        )
        for name, each in [("unbroken", runs), ("resumed", resumed)]:
            print(game, name, [round(run.results["score"], 1) for run in each])
