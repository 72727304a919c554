"""Uniformly random legal actions: the floor that every method should rise above."""

from dataclasses import dataclass

from torch import nn

from minimarl.interface import Array, GameSpec, Memory, Transition
from minimarl.parts.actions import random_action
from minimarl.settings import Settings


@dataclass(frozen=True)
class Config(Settings):
    """There is nothing to tune."""


class Uniform(nn.Module):
    def __init__(self, game: GameSpec, config: Config) -> None:
        super().__init__()
        self.dials = game.dials()

    def act(self, obs: Array, mask: Array, memory: Memory, explore: bool) -> tuple[Array, Memory]:
        return random_action(mask, self.dials), None

    def probabilities(self, obs: Array, mask: Array, memory: Memory) -> Array:
        return mask / mask.sum(-1, keepdims=True)

    def learn(self, step: Transition) -> dict[str, float]:
        return {}


if __name__ == "__main__":
    from minimarl.cli import run_file

    run_file(Uniform)
