"""Final scores at default settings: python benchmarks/scores.py FOLDER [ROW ...].

The runs stay in FOLDER, and running this again does only what is missing.
"""

import sys
from typing import Any, get_args

import minimarl
from minimarl.parts.indication import Indication
from minimarl.training.lava_protocol import routes

FIVE, THREE = range(5), range(3)
CENTRALISED = ["maddpg", "masac", "maddpg-om", "masac-om"]
ROWS: dict[str, dict[str, Any]] = {
    "checkers": dict(algorithms="vdn", envs="checkers", seeds=FIVE),
    "checkers-recurrent": dict(algorithms="vdn", envs="checkers", seeds=FIVE, recurrent=True),
    "switch2": dict(algorithms="iql", envs="switch2", seeds=FIVE, env_options={"full_view": True}),
    "switch4": dict(algorithms="vdn", envs="switch4", seeds=FIVE, recurrent=True),
    "two-step": dict(algorithms=["vdn", "qmix"], envs="two-step", seeds=FIVE, epsilon_end=1),
    "spread": dict(algorithms=["vdn", "qmix"], envs="spread", seeds=FIVE),
    "mpe2": dict(algorithms="vdn", envs="mpe/simple_spread-v4", seeds=THREE, steps=150_000),
    "cartpole": dict(algorithms="iql", envs="CartPole-v1", seeds=THREE),
    "centralised": dict(
        algorithms=CENTRALISED, envs=["spread", "speaker-listener", "schedule"], seeds=THREE
    ),
    "independent": dict(algorithms=["ddpg", "sac"], envs="spread", seeds=THREE),
    "lava": dict(algorithms="dqn", envs="lava", seeds=THREE),
    "dqn-outside": dict(
        algorithms="dqn", envs=["CartPole-v1", "MiniGrid-Empty-8x8-v0"], seeds=THREE
    ),
    "indications": dict(
        algorithms="rainbow", envs="catch", seeds=THREE, grid={"indication": get_args(Indication)}
    ),
    "boxing": dict(
        algorithms="rainbow", envs="atari/boxing-v2", seeds=THREE, env_options={"obs_type": "ram"}
    ),
    "ppo": dict(algorithms=["mappo", "ippo"], envs=["spread", "speaker-listener"], seeds=THREE),
    "ppo-long": dict(algorithms="mappo", envs="spread", seeds=THREE, preset="long"),
    "continuous": dict(
        algorithms=["maddpg", "masac"],
        envs="spread",
        seeds=THREE,
        env_options={"continuous_actions": True},
    ),
}

folder, *names = sys.argv[1:]
runs = [run for name in names or ROWS for run in minimarl.sweep(**ROWS[name], out=folder)]
print(minimarl.scores(runs))
for run in runs:
    if run.record.env == "lava":
        print(run, routes(run))
