"""Where the time goes on Boxing with Rainbow's reference preset, and what a second core gives."""

import itertools
import os
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np
from timing import pin_to_one_core

from minimarl.envs.choice import GameChoice
from minimarl.training.algorithm import AlgorithmChoice
from minimarl.training.loop import build, learn, seeded
from minimarl.training.plan import Plan

BOXING, STEPS, WARMUP = GameChoice("atari/boxing-v2"), 300, 100
spent: Counter[str] = Counter()


def watch(owner: Any, method: str, part: str) -> None:
    plain: Callable[..., Any] = getattr(owner, method)

    def timed(*args: Any, **keywords: Any) -> Any:
        began, result = time.perf_counter(), plain(*args, **keywords)
        spent[part] += time.perf_counter() - began
        return result

    setattr(owner, method, timed)


def stepping(obs_type: str) -> float:
    with closing(GameChoice("atari/boxing-v2", {"obs_type": obs_type}).batch(16, 0)) as game:
        game.reset(np.ones(16, bool))
        began = time.perf_counter()
        for action in np.random.default_rng(0).integers(18, size=(150, 16, 2, 1)):
            game.step(action)
        return 16 * 150 / (time.perf_counter() - began)


for _ in range(2):
    speeds = ", ".join(f"{kind} {stepping(kind):,.0f}" for kind in ("ram", "grayscale_image"))
    print(f"16 copies on {len(os.sched_getaffinity(0))} cores, steps/s: {speeds}")
    pin_to_one_core()

plan = Plan(AlgorithmChoice("rainbow"), BOXING, {"preset": "reference", "warmup": WARMUP})
with seeded(0):
    game: Any = BOXING.batch(1, 0)
    learner: Any = build(plan.algorithm.learner, game.spec, plan.config)
    steps = learn(game, learner)
    list(itertools.islice(steps, WARMUP))
    watch(game.own.envs[0].unwrapped, "step", "emulator")
    watch(game.own.envs[0], "step", "preprocessing")
    for method in ("add", "sample", "prioritise"):
        watch(learner.replay, method, "replay")
    for owner, method in [(learner, "chances"), (learner, "loss"), (learner.optimiser, "minimise")]:
        watch(owner, method, "network")
    began = time.perf_counter()
    list(itertools.islice(steps, STEPS))
    total = time.perf_counter() - began
spent["preprocessing"] -= spent["emulator"]
spent["glue"] = total - sum(spent.values())
print(f"{STEPS / total:.0f} steps/s:", ", ".join(f"{k} {v / total:.1%}" for k, v in spent.items()))
