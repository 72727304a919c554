"""A trained learner as a function from PettingZoo observations to actions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from minimarl.envs.translator import Translator
from minimarl.errors import UsageError
from minimarl.interface import Array, Learner, Memory
from minimarl.settings import convert
from minimarl.training.loop import is_stochastic

type ByAgent = Mapping[Any, Any]


@dataclass
class Player:
    """What all the policies of one run have in common."""

    learner: Learner
    translator: Translator
    sample: bool  # as the run was scored
    needs_masks: bool  # the game keeps them in a method, which a policy cannot reach
    made: int = 0  # policies so far
    handed_on: tuple[int, Memory, list[Any]] = (0, None, [])  # by which policy, and for whom


class Policy:
    """It keeps its own memory, so call `reset` whenever the game is reset.

    `run.policy(observations)` in a loop makes a new policy for each step. So one that is dropped
    after a single use hands its memory on to those that were made after it.
    """

    def __init__(self, player: Player) -> None:
        self.player, self.learner, self.translator = player, player.learner, player.translator
        self.number = player.made = player.made + 1
        self.memory: Memory = None
        self.uses, self.agents = 0, list[Any]()

    def __del__(self) -> None:
        if self.uses == 1:
            self.player.handed_on = self.number, self.memory, self.agents

    def reset(self) -> None:
        self.memory, self.uses = None, self.uses + 1

    def recall(self, agents: list[Any]) -> Memory:
        giver, memory, played = self.player.handed_on
        if self.uses or giver > self.number:
            return self.memory
        if memory is not None and memory.size and agents and not set(agents) & set(played):
            raise UsageError(
                "These agents have memories, and each `run.policy` is a new policy. "
                "Keep one in a variable for each group of agents: first = run.policy"
            )
        return memory

    def arrays(self, observations: ByAgent, infos: ByAgent) -> tuple[list[Any], Array, Array]:
        agents = [agent for agent in observations if agent in self.translator.index]
        if observations and not agents:
            raise UsageError(
                f"This policy plays {list(self.translator.index)}, not {list(observations)}."
            )
        masked = ("action_mask" in (infos.get(agent) or {}) for agent in agents)
        if self.player.needs_masks and agents and not any(masked):
            raise UsageError(
                "This game's masks come from action_masks(). Play it through minimarl.make_env, "
                'or put each into infos[agent]["action_mask"], and pass the infos.'
            )
        obs, mask = self.translator.blank(1)
        self.translator.fill(obs[0], mask[0], observations, infos)
        return agents, obs, mask

    def __call__(
        self, observations: ByAgent, infos: ByAgent | None = None, sample: bool | None = None
    ) -> dict[Any, Any]:
        """Without `sample`, it plays as the run was scored."""
        agents, obs, mask = self.arrays(observations, infos or {})
        sample = self.player.sample if sample is None else convert("sample", sample, bool)
        explore = sample and is_stochastic(self.learner)
        action, self.memory = self.learner.act(obs, mask, self.recall(agents), explore=explore)
        self.uses, self.agents = self.uses + 1, agents
        return self.translator.actions(action[0], agents)

    def probabilities(
        self, observations: ByAgent, infos: ByAgent | None = None
    ) -> dict[Any, Array]:
        """The chance of each action, if it were to sample now. Its memory does not move on."""
        agents, obs, mask = self.arrays(observations, infos or {})
        played = {agent: self.translator.action_spaces[agent].space for agent in agents}
        for agent, space in played.items():
            if not isinstance(space, spaces.Discrete):
                raise UsageError(f"probabilities needs Discrete actions; {agent!r} has {space}.")
        if hasattr(self.learner, "probabilities"):
            chances = self.learner.probabilities(obs, mask, self.recall(agents))
        else:
            action, _ = self.learner.act(obs, mask, self.recall(agents), explore=False)
            chances = np.arange(mask.shape[-1]) == action[..., None]
        own = {a: chances[0, self.translator.index[a], 0, : played[a].n] for a in agents}
        return {agent: p / p.sum(dtype=float) for agent, p in own.items()}
