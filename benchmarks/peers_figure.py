"""Draw docs/time-to-score.png from the times that are recorded in data/peers.json."""

import json
from pathlib import Path
from statistics import median

import matplotlib.pyplot as plt

from minimarl.training.plots import COLOURS

ROOT = Path(__file__).parents[1]

peers = json.loads((ROOT / "data" / "peers.json").read_bytes())
targets = dict.fromkeys(peer["target"] for peer in peers)
figure, panels = plt.subplots(1, len(targets), figsize=(10, 2.6), layout="constrained")
for axes, target in zip(panels, targets, strict=True):
    for peer in (each for each in peers if each["target"] == target):
        seconds = median(peer["seconds"])
        label = f"{seconds:.0f} s" if peer["reached"] else f"not reached\nin {seconds:.0f} s"
        axes.bar_label(axes.barh(peer["name"], seconds, color="0.7"), [label], padding=3)
        for name, ours in peer["set_beside"].items():
            bar = axes.barh(f"minimarl {name}", ours, color=COLOURS[name])
            axes.bar_label(bar, [f"{ours:.1f} s"], padding=3)
    axes.set(title=f"to reach {target} on spread", xlabel="seconds on one core, start-up included")
    axes.margins(x=0.3)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
figure.savefig(ROOT / "docs" / "time-to-score.png", dpi=100)
