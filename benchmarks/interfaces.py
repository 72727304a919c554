"""Each algorithm through each interface, on small and large inputs: interfaces.py [NAME ...].

Start-up is a whole process that trains for one step. Speed is over the time that a longer run adds.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import nbformat
from timing import Timed, flags, pin_to_one_core, print_heading, print_row, timed, train

from minimarl.training.export import export

# One name from each algorithm's file, and steps that take it a few seconds on its small input.
STEPS = dict(iql=16_000, vdn=64_000, qmix=48_000, dqn=24_000, rainbow=12_000)
STEPS |= dict(maddpg=32_000, masac=24_000, aorpo=6400, mappo=96_000)
INTERFACES = ("Python", "command line", "papermill", "exported")
BRIEF = dict(evaluations=1, eval_episodes=10, score_episodes=10)
FULL = dict(buffer_size=100_000, steps_per_update=20_000, num_envs=256)

type Input = tuple[str, dict[str, Any]]  # a game, and its options
TEAMS: dict[str, Input] = {
    "small": ("spread", {"N": 3}),
    "large": ("spread", {"N": 12}),
    "outside": ("mpe/simple_spread-v4", {}),
    "long": ("spread", {"max_cycles": 1000}),
}
ALONE: dict[str, Input] = {
    "small": ("lava", {"size": 8}),
    "large": ("lava", {"size": 16}),
    "outside": ("CartPole-v1", {}),
    "long": ("Acrobot-v1", {}),
}


def through(
    interface: str, algorithm: str, game: str, options: dict[str, Any], steps: int
) -> Timed:
    settings = dict(steps=steps, env_options=options)
    code = f"import minimarl; minimarl.train({algorithm!r}, {game!r}, **{settings | BRIEF})"
    if interface == "Python":
        return timed("-c", code)
    if interface == "command line":
        return train(algorithm, game, **settings, **BRIEF)
    with tempfile.TemporaryDirectory() as scratch:
        if interface == "exported":
            return timed(export(algorithm, Path(scratch, "one.py"), game), game, *flags(settings))
        lesson = Path(scratch, "run.ipynb")
        nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)]), lesson)
        return timed("-m", "papermill", lesson, "out.ipynb", "-k", "python3", "-l", "python")


def speed(run: Timed, steps: int, start_up: float) -> str:
    added = run.seconds - start_up
    return f"{round(steps / added, -1):,.0f}" if added > 0.5 else "too quick to tell"


def row(algorithm: str) -> list[str]:
    inputs, steps = ALONE if algorithm == "dqn" else TEAMS, STEPS[algorithm]
    if algorithm == "aorpo":  # with 12 agents, its first models take many minutes to fit
        inputs = inputs | {"large": ("spread", {"N": 5})}
    start = {way: through(way, algorithm, *inputs["small"], 1).seconds for way in INTERFACES}
    cells, peaks = [" / ".join(f"{seconds:.1f}" for seconds in start.values())], []
    for size, count in [("small", steps), ("large", max(steps // 4, 4800))]:
        runs = {way: through(way, algorithm, *inputs[size], count) for way in INTERFACES}
        cells.append(" / ".join(speed(runs[way], count, start[way]) for way in INTERFACES))
        peaks.append(runs["Python"].megabytes)
    for size, count in [("outside", 6400), ("long", 16_000)]:  # a whole long episode in each copy
        game, options = inputs[size]
        first, run = (
            train(algorithm, game, steps=n, env_options=options, num_envs=16, **BRIEF)
            for n in (1, count)
        )
        cells.append(speed(run, count, first.seconds))
    if algorithm != "mappo":  # which has no buffer
        peaks.append(train(algorithm, inputs["small"][0], steps=120_000, **FULL, **BRIEF).megabytes)
    return [*cells, " / ".join(f"{peak:.0f}" for peak in peaks)]


pin_to_one_core()
print(f"Four figures are for {' / '.join(INTERFACES)}.")
print_heading(
    "Method",
    "Start-up, s",
    "Small game, steps/s",
    "Large game, steps/s",
    "Outside game, 16 copies",
    "Long episodes, 16 copies",
    "Peak MB: small / large / full buffer",
)
for name in sys.argv[1:] or STEPS:
    print_row(f"`{name}`", *row(name))
