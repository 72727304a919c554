"""PettingZoo's multi-player Atari games, through the usual pipeline (Mnih et al. 2015)."""

from collections.abc import Iterable
from functools import partial
from importlib.util import find_spec
from typing import Annotated, Any, Literal

import numpy as np
import pettingzoo
from pydantic import Field

from minimarl.envs.outside import find_game
from minimarl.errors import UsageError
from minimarl.settings import checked

MODULES = ("multi_agent_ale_py", "ale_py", "supersuit", "pygame")


class RandomStart(pettingzoo.utils.BaseParallelWrapper):
    """Most games ignore their seed, so each episode opens with some frames of random play."""

    def __init__(self, env: Any, most_frames: int) -> None:
        super().__init__(env)
        self.most_frames, self.rng = most_frames, np.random.default_rng()

    def reset(self, seed: int | None = None, options: Any = None) -> Any:
        self.rng = self.rng if seed is None else np.random.default_rng(seed)
        seen, infos = self.env.reset(int(self.rng.integers(1, 2**31)), options)  # 0 means the clock
        for _ in range(self.rng.integers(min(self.most_frames, self.max_cycles // 2) + 1)):
            moves = {agent: self.rng.integers(self.action_space(agent).n) for agent in self.agents}
            seen, *_, infos = self.env.step(moves)
        return seen, infos

    def step(self, actions: Any) -> Any:
        outcome = self.env.step(actions)
        if any(outcome[3].values()):
            self.env.agents = []  # the emulator forgets to, at its time limit
        return outcome


class StickyActions(pettingzoo.utils.BaseParallelWrapper):
    """By its own coin, each player may repeat its last action. SuperSuit's coins all fall alike."""

    def __init__(self, env: Any, chance: float) -> None:
        super().__init__(env)
        self.chance, self.rng = chance, np.random.default_rng()

    def reset(self, seed: int | None = None, options: Any = None) -> Any:
        self.rng = self.rng if seed is None else np.random.default_rng([seed, 1])
        self.last: dict[Any, Any] = {}
        return self.env.reset(seed, options)

    def step(self, actions: Any) -> Any:
        stuck = {agent: old for agent, old in self.last.items() if self.rng.random() < self.chance}
        self.last = {agent: stuck.get(agent, action) for agent, action in actions.items()}
        return self.env.step(self.last)


def pipeline(
    env: Any,
    *,
    obs_type: Literal["grayscale_image", "rgb_image", "ram"] = "grayscale_image",
    frame_size: Annotated[int, Field(ge=8, le=256)] = 84,
    frame_skip: Annotated[int, Field(ge=1, le=60)] = 4,
    random_start: Annotated[int, Field(ge=0, le=100)] = 30,
    sticky: Annotated[float, Field(ge=0, lt=1)] = 0.0,
) -> pettingzoo.ParallelEnv:
    import supersuit

    env = RandomStart(env, random_start)
    if sticky:
        env = StickyActions(env, sticky)
    if obs_type == "ram":
        return supersuit.frame_skip_v0(env, frame_skip)
    env = supersuit.max_observation_v0(env, 2)  # some things are drawn on every other frame
    env = supersuit.frame_skip_v0(env, frame_skip)
    return supersuit.resize_v1(env, frame_size, frame_size)


def make_atari(name: str, /, **options: Any) -> pettingzoo.ParallelEnv:
    """Options that are not the pipeline's go to the game itself."""
    ours = {key: options.pop(key) for key in options.keys() & (pipeline.__kwdefaults__ or {})}
    ours = {"obs_type": "grayscale_image"} | checked(ours, pipeline)
    roms = getattr(find_spec("ale_py"), "submodule_search_locations", [None])[0]
    options = {"auto_rom_install_path": roms, "obs_type": ours["obs_type"]} | options
    # Beneath its turn-taking wrappers the emulator is a parallel game, and much faster.
    return pipeline(pettingzoo.make("aec", name, **options).unwrapped, **ours)


def find_any_game(name: str, options: Any, others: Iterable[str]) -> tuple[Any, Any, set[str]]:
    """As `find_game`, but an Atari game goes through the pipeline."""
    factory, _, _ = found = find_game(name, options, others)
    if ":" in name or not factory.args[-1].startswith("atari/"):
        return found
    if not all(map(find_spec, MODULES)):
        raise UsageError(
            "Atari needs x86-64 Linux or macOS, a C compiler (gcc, or Xcode's tools), and then: "
            "pip install multi-agent-ale-py ale-py supersuit pygame-ce"
        )
    options = {str(key).lower().replace("-", "_"): value for key, value in options.items()}
    return partial(make_atari, factory.args[-1]), options, {"atari", str(options.get("obs_type"))}
