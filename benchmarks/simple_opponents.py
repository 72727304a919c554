"""Random play and each constant action, scored as a run was: simple_opponents.py RUN [EPISODES]."""

import sys
from typing import Any

import numpy as np

import minimarl
from minimarl.envs.choice import GameChoice
from minimarl.interface import Array
from minimarl.parts.actions import random_action
from minimarl.training.evaluation import evaluate


class Simple:
    def __init__(self, constant: int | None) -> None:
        self.constant = constant

    def act(self, obs: Array, mask: Array, memory: None, explore: bool) -> tuple[Array, None]:
        action = random_action(mask, continuous=False)
        return action if self.constant is None else np.full_like(action, self.constant), None


run, episodes = minimarl.load(sys.argv[1]), int((sys.argv[2:] or [10])[0])
game = GameChoice(run.record.env, run.record.options | {"obs_type": "ram"})  # they never look
as_scored = dict(
    scoring="seats", teams=run.teams, sample=False, episode_cap=run.tracking.episode_cap
)
print(f"the run: {run.score:.2f}, 95% interval {np.round(run.results['interval'], 2)}")
for constant in (None, *range(run.spec.heads[0][0])):
    player: Any = Simple(constant)
    result = evaluate(player, game, episodes, 0, **as_scored)
    print("random" if constant is None else f"always {constant}", result, flush=True)
