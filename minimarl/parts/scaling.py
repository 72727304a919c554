"""Bring any game's observations and rewards to about unit size."""

import numpy as np
import torch
from torch import Tensor, nn

from minimarl.interface import Array


class Standardise(nn.Module):
    """Running z-scores for [..., agent, *shape]: per agent, and per feature or image channel."""

    def __init__(self, agents: int, shape: tuple[int, ...]) -> None:
        super().__init__()
        size = (agents, shape[0], *[1] * (len(shape) - 1))
        self.count = nn.Buffer(torch.zeros(agents, *[1] * len(shape)))
        self.mean, self.variance = nn.Buffer(torch.zeros(size)), nn.Buffer(torch.ones(size))

    def observe(self, values: Array | Tensor, present: Array | Tensor) -> None:
        x = torch.as_tensor(values, device=self.mean.device).float()
        weight = torch.as_tensor(present, device=x.device).view(-1, *self.count.shape)
        weight = weight / self.count.add_(weight.sum(0)).clamp(min=1) / x[0, 0, 0].numel()
        old = (1 - weight.sum(0) * x[0, 0, 0].numel()).clamp(min=0)  # the share seen before
        shift = (x - self.mean).mul_(weight).sum_to_size(self.mean.shape)
        scatter = (x - self.mean.add_(shift)).square_().mul_(weight).sum_to_size(self.mean.shape)
        self.variance.copy_(old * (self.variance + shift**2) + scatter)

    def forward(self, x: Tensor) -> Tensor:
        spread = self.variance.addcmul(self.mean, self.mean, value=1e-12)  # rounding is no signal
        return (x - self.mean).mul_((spread + 1e-10).rsqrt()).clamp_(-5, 5)


class RewardUnit(nn.Module):
    """What values are measured in: a fixed reward, or else a quarter of the largest seen."""

    def __init__(self, fixed: float | None) -> None:
        super().__init__()
        self.fixed, self.largest = fixed, nn.Buffer(torch.zeros(()))

    def observe(self, reward: Array) -> None:
        self.largest.clamp_(min=float(np.abs(reward).max()))

    @property
    def size(self) -> float:
        return self.fixed or self.largest.item() / 4 or 1.0
