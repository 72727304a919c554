"""Store a tiny run of every method in today's format: python tests/store_runs.py.

Between them the runs use most settings that shape a network or an optimiser. A run that any
format has is left alone, since it stands for what users have on disk. A near tie between two
actions falls differently on another CPU, so test a new run with ATEN_CPU_CAPABILITY=default too.
"""

import gzip
import json
import shutil
import tempfile
from pathlib import Path
from unittest.mock import patch

import games
import odd_games
import torch
from interrupts import train_until
from torch import nn

import minimarl
from minimarl.algorithms.rainbow import Rainbow
from minimarl.training.folder import FORMAT

STORED = Path(__file__).parent / "stored_runs"
EPISODES = "episodes.json.gz"


class OwnEncoder(Rainbow):
    """A user's own algorithm, written as docs/rainbow.md shows."""

    def encoder(self, shape):
        return nn.Sequential(nn.Conv2d(shape[0], 2, 3), nn.ReLU(), nn.Flatten())


OWN = [games.Duel, games.LockedRoom, OwnEncoder, odd_games.Hunt, odd_games.Pot, odd_games.Pedals]
OWN_CODE = {each.__name__: each for each in OWN}

BRIEF = dict(steps=8192, num_envs=16, evaluations=4, eval_episodes=2, score_episodes=20)
REPLAY = BRIEF | dict(warmup=128, batch_size=32, steps_per_update=16, buffer_size=2048, lr=0.01)
VALUE = REPLAY | dict(hidden=(8, 8))
PLAIN = VALUE | dict(normalise=False)
GRID = VALUE | dict(env_options={"size": 5, "density": (0.1, 0.2)}, features=8, window=3)
RAINBOW = REPLAY | dict(width=8)
ATARI = RAINBOW | dict(steps=2048, num_envs=2, lr=1e-3, score_episodes=1, episode_cap=30)
OPPONENTS = VALUE | dict(opponent_hidden=(8,))
MODEL = OPPONENTS | dict(model_hidden=(8,), members=2, rollouts=16, most_epochs=1, epoch_updates=5)
PPO = BRIEF | dict(hidden=(8, 8), round_length=8, epochs=4, minibatches=2, lr=0.01)
REFERENCE = dict(preset="reference", target_every=10)
RAM = dict(env_options={"obs_type": "ram"})
PAIR = dict(env_options={"N": 2})
CONTINUOUS = dict(env_options={"N": 2, "continuous_actions": True})

RECIPES = {  # a run whose name ends in "unfinished" is interrupted half way
    "random": ("random", "spread", BRIEF),
    "dqn-cartpole-unfinished": ("dqn", "CartPole-v1", VALUE),
    "dqn-flatten": ("dqn", "lava", GRID | dict(optimiser="rmsprop", lr=1e-3, hidden=(16,))),
    "dqn-attention-unfinished": ("dqn", "lava", GRID | dict(preset="generalise", block=4)),
    "dqn-plain": ("dqn", "CartPole-v1", PLAIN | dict(optimiser="sgd", dueling=False)),
    "iql-opposed": ("iql", games.Duel, VALUE),
    "iql-own-game-unfinished": ("iql", games.LockedRoom, VALUE),
    "iql-images": ("iql", "catch", VALUE | dict(share=False)),
    "vdn-recurrent-unfinished": ("vdn", "switch4", VALUE | dict(recurrent=True)),
    "vdn-reference": ("vdn", "predator-prey", VALUE | REFERENCE),
    "vdn-several-heads": ("vdn", "schedule", VALUE),
    "qmix-outside-unfinished": ("qmix", "mpe/simple_spread-v4", VALUE | PAIR),
    "qmix-reference": ("qmix", "predator-prey", VALUE | REFERENCE | dict(mixer_width=4)),
    "rainbow-images-unfinished": (
        "rainbow",
        "catch",
        RAINBOW | dict(frames=2, soap=True, indication="inversion"),
    ),
    "rainbow-own-encoder": (OwnEncoder, "catch", RAINBOW | dict(indication="geometric")),
    "rainbow-reference": ("rainbow", games.Duel, RAINBOW | REFERENCE),
    "rainbow-atari-ram": ("rainbow", "atari/boxing-v2", ATARI | RAM | dict(soap=False)),
    "rainbow-atari-unfinished": (
        "rainbow",
        "atari/boxing-v2",
        ATARI | dict(filters=(4, 8, 16), env_options={"frame_size": 36}),
    ),
    "ddpg-continuous": ("ddpg", "Pendulum-v1", VALUE),
    "maddpg-unfinished": ("maddpg", "predator-prey", VALUE),
    "maddpg-continuous": ("maddpg", "spread", PLAIN | CONTINUOUS),
    "maddpg-om": ("maddpg-om", "speaker-listener", OPPONENTS),
    "sac": ("sac", "predator-prey", VALUE),
    "masac-continuous-unfinished": ("masac", "spread", VALUE | CONTINUOUS),
    "masac-om-unfinished": ("masac-om", "schedule", OPPONENTS),
    "aordpg-continuous": ("aordpg", "spread", MODEL | CONTINUOUS),
    "aorpo-unfinished": ("aorpo", "spread", MODEL | PAIR | dict(seed=1)),
    "ippo-images": ("ippo", "catch", PPO | dict(soap=False, value_norm=False)),
    "mappo-recurrent-unfinished": ("mappo", "spread", PPO | PAIR | dict(recurrent=True)),
    "mappo-continuous": ("mappo", "spread", PPO | CONTINUOUS),
    "mappo-several-heads": ("mappo", "schedule", PPO),
    "mappo-teams-sampled": ("mappo", odd_games.Hunt, PPO | dict(steps=2048)),
    "iql-in-doubt": ("iql", odd_games.Pot, VALUE | dict(steps=2048)),
    "ippo-mixed-and-tamed": ("ippo", odd_games.Pedals, PPO | dict(steps=2048)),
}  # fmt: skip


def load(path):
    """Open a run, and pass it its own game or algorithm again if it has one."""
    record = minimarl.load(path).record
    own = {role: OWN_CODE[getattr(record, role)] for role in record.own_code}
    return minimarl.load(path, **own)


def random_episodes(env, steps=100):
    """Random legal play, which sees more of a game than a barely trained policy does."""
    episodes = []
    for seed, agent in enumerate(env.possible_agents):
        env.action_space(agent).seed(seed)
    while sum(map(len, episodes)) < steps:
        observations, infos = env.reset(seed=len(episodes) + 1)
        episodes.append([])
        while env.agents and len(episodes[-1]) < steps:
            moment, actions = {}, {}
            for agent in env.agents:
                seen = env.observation_space(agent).to_jsonable([observations[agent]])
                moment[agent] = {"seen": seen}
                mask = infos[agent].get("action_mask")
                if mask is not None:
                    moment[agent]["mask"] = mask.tolist()
                actions[agent] = env.action_space(agent).sample(mask)
            episodes[-1].append(moment)
            observations, _, _, _, infos = env.step(actions)
    return episodes


def actions_played(run, episodes):
    """What the run's policy does at each moment of these episodes, as one list for each agent."""
    env, policy = run.game.env(), run.policy
    played = {agent: [] for agent in env.possible_agents}
    torch.manual_seed(0)  # for `random`
    for episode in episodes:
        policy.reset()
        for moment in episode:
            observations, infos = {}, {}
            for agent, view in moment.items():
                (observations[agent],) = env.observation_space(agent).from_jsonable(view["seen"])
                infos[agent] = {"action_mask": view["mask"]} if "mask" in view else {}
            for agent, action in policy(observations, infos).items():
                played[agent] += env.action_space(agent).to_jsonable([action])
    return played


def train(name, out):
    algorithm, game, settings = RECIPES[name]
    if name.endswith("unfinished"):
        return train_until(settings["steps"] // 2, algorithm, game, out, **settings)
    return minimarl.train(algorithm, game, out=out, **settings).path


def store_episodes(path):
    run = load(path)
    episodes = random_episodes(run.game.env())
    contents = {"episodes": episodes, "actions": actions_played(run, episodes)}
    (path / EPISODES).write_bytes(gzip.compress(json.dumps(contents).encode()))


if __name__ == "__main__":
    for name in RECIPES:
        path = next(STORED.glob(f"*/{name}"), STORED / f"format-{FORMAT}" / name)
        if not path.exists():
            # TensorBoard would put this machine's name into that of its file.
            with tempfile.TemporaryDirectory() as out, patch("socket.gethostname", lambda: "host"):
                shutil.copytree(train(name, Path(out)), path)
        if not (path / EPISODES).exists():
            store_episodes(path)
