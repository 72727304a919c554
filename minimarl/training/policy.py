"""A trained learner as a function from PettingZoo observations to actions."""

from collections.abc import Mapping
from typing import Any

from minimarl.envs.spaces import Translator
from minimarl.errors import UsageError
from minimarl.interface import Learner, Memory


class Policy:
    """Greedy. It keeps its own memory, so call `reset` whenever the game is reset."""

    def __init__(self, learner: Learner, translator: Translator) -> None:
        self.learner, self.translator = learner, translator
        self.reset()

    def reset(self) -> None:
        self.memory: Memory = None

    def __call__(
        self, observations: Mapping[Any, Any], infos: Mapping[Any, Any] | None = None
    ) -> dict[Any, Any]:
        agents = [agent for agent in observations if agent in self.translator.index]
        if observations and not agents:
            raise UsageError(
                f"This policy plays {list(self.translator.index)}, not {list(observations)}."
            )
        obs, mask = self.translator.blank(1)
        self.translator.fill(obs[0], mask[0], observations, infos or {})
        action, self.memory = self.learner.act(obs, mask, self.memory, explore=False)
        return self.translator.actions(action[0], agents)
