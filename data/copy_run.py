"""Copy a run's curve and results into data/: python data/copy_run.py RUN NAME."""

import shutil
import sys
from pathlib import Path

import minimarl

run, target = minimarl.load(sys.argv[1]), Path(__file__).parent / sys.argv[2]
target.mkdir(exist_ok=True)
for name in ("config.json", "metrics.csv", "results.json"):
    shutil.copy(run.path / name, target)
if run.record.env == "lava":
    minimarl.generalisation(run).to_csv(target / "generalisation.csv")
