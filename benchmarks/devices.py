"""Each method's steps a second on one core, and on this machine's GPU: devices.py [NAME ...].

Speed is between a run's first and last evaluation, which leaves out start-up and warm-up.
"""

import sys
import tempfile
from typing import Any

import torch
from timing import pin_to_one_core, print_heading, print_row

import minimarl

BRIEF = dict(evaluations=2, eval_episodes=1, score_episodes=1, quiet=True)
PAPER: dict[str, Any] = dict(preset="reference")
CASES: list[tuple[str, str, int, dict[str, Any]]] = [  # a method, a game, steps and settings
    ("iql", "spread", 16_000, {}),
    ("vdn", "spread", 64_000, {}),
    ("qmix", "spread", 48_000, {}),
    ("dqn", "lava", 24_000, {}),
    ("rainbow", "catch", 12_000, {}),
    ("maddpg", "spread", 32_000, {}),
    ("masac", "spread", 24_000, {}),
    ("aorpo", "spread", 12_800, {}),
    ("mappo", "spread", 128_000, {}),
    ("mappo", "spread", 25_600, dict(env_options={"N": 12})),
    ("masac", "spread", 18_000, PAPER),
    ("dqn", "lava", 800, PAPER | dict(warmup=200)),
    ("rainbow", "atari/boxing-v2", 400, PAPER | dict(warmup=100, env_options={"max_cycles": 400})),
]


def speed(method: str, game: str, steps: int, settings: dict[str, Any], device: str) -> float:
    with tempfile.TemporaryDirectory() as out:
        run = minimarl.train(method, game, steps=steps, device=device, out=out, **settings, **BRIEF)
    step, seconds = run.history["step"], run.history["seconds"]
    return (step[-1] - step[0]) / (seconds[-1] - seconds[0])


gpu = torch.accelerator.current_accelerator(check_available=True)
if gpu is None:
    sys.exit("PyTorch finds no GPU on this machine.")
pin_to_one_core()
print_heading("Method", "Game", "Settings", "CPU, steps/s", f"{gpu}, steps/s")
for case in CASES:
    method, game, _, settings = case
    if method in sys.argv[1:] or not sys.argv[1:]:
        speeds = [f"{speed(*case, device):,.0f}" for device in ("cpu", str(gpu))]
        print_row(f"`{method}`", f"`{game}`", settings or "", *speeds)
