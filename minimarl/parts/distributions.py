"""Distributions over actions that a gradient can pass through.

To a critic an action is a tensor [..., head, choice]: one-hot if discrete, and one number for each
head if continuous.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Self, override

import torch
import torch.nn.functional as F
from torch import Tensor

from minimarl.interface import Array

ILLEGAL = -1e4  # a logit whose chance is exactly 0, and whose products stay finite


class Choices:
    """A categorical distribution for each head."""

    def __init__(self, logits: Tensor, mask: Tensor) -> None:
        self.raw, self.mask = logits, mask
        self.logits = torch.where(mask, logits, ILLEGAL)

    @cached_property
    def log_p(self) -> Tensor:
        return log_softmax(self.logits)

    def most_likely(self) -> Tensor:
        return one_hot(self.logits)

    def draw(self) -> Tensor:
        """A one-hot sample that has the gradient of its Gumbel-softmax (Jang et al. 2017)."""
        uniform = torch.rand(self.logits.shape).to(self.logits.device).clamp_(min=1e-9)
        noisy = self.logits - uniform.log_().neg_().log_()
        if not noisy.requires_grad:
            return one_hot(noisy)
        soft = log_softmax(noisy).exp()
        return one_hot(noisy) + (soft - soft.detach())

    def as_played(self, action: Tensor) -> Array:
        return action.max(-1).indices.cpu().numpy()

    def entropy(self) -> Tensor:
        """Exact, and summed over heads."""
        return -(self.log_p.exp() * self.log_p).sum((-2, -1))

    def draw_with_entropy(self) -> tuple[Tensor, Tensor]:
        return self.draw(), self.entropy()

    def largest_entropy(self, share: float) -> Tensor:
        """That share of the entropy of uniform play over the legal choices."""
        return share * self.mask.sum(-1).clamp(min=1).log().sum(-1)

    def log_prob(self, action: Tensor) -> Tensor:
        return (self.log_p * action).sum((-2, -1))

    def match(self, action: Tensor) -> Tensor:
        """Whether the likeliest choice was the one made; a head counts by its size squared."""
        weight = self.mask.sum(-1) ** 2
        weight = weight * (weight > 1) + 1e-6  # a head with one choice is no test
        return ((self.most_likely() * action).sum(-1) * weight).sum(-1) / weight.sum(-1)

    def variety(self, valid: Tensor | None = None) -> Tensor:
        """The entropy of each agent's mean distribution over the `valid` [time, batch, agent]."""
        p = self.log_p.exp()
        weight = torch.ones_like(p) if valid is None else valid[..., None, None]
        mean = (p * weight).sum((0, 1)) / weight.sum((0, 1)).clamp(min=1)
        return -(mean * (mean + 1e-8).log()).sum((-2, -1))


class ExactChoices(Choices):
    """For a critic that is linear in the action, the chances' own gradient has no bias at all."""

    @override
    def draw(self) -> Tensor:
        chances = self.log_p.exp()
        return super().draw().detach() + (chances - chances.detach())


class Dials:
    """A Gaussian for each head, squashed into [-1, 1] by tanh."""

    def __init__(self, mean: Tensor, log_std: Tensor, real: Tensor) -> None:
        self.raw, self.log_std, self.real = mean, log_std, real  # real: false on padding

    @classmethod
    def learned(cls, output: Tensor, real: Tensor) -> Self:
        """From a network's two numbers for each head. The std lies between 0.01 and 1.6."""
        mean, spread = output.split(1, -1)
        return cls(mean, 2.5 * (spread + 0.7).tanh() - 2, real)

    def most_likely(self) -> Tensor:
        return self.raw.tanh() * self.real

    def as_played(self, action: Tensor) -> Array:
        return action[..., 0].cpu().numpy()

    def entropy(self) -> Tensor:
        return self.draw_with_entropy()[1]

    def draw(self) -> Tensor:
        return self.draw_with_entropy()[0]

    def draw_with_entropy(self) -> tuple[Tensor, Tensor]:
        """The Gaussian's entropy is exact; what tanh takes from it is read off the sample."""
        u = self.raw + self.log_std.exp() * torch.randn(self.raw.shape).to(self.raw.device)
        squeeze = 2 * (math.log(2) - u - F.softplus(-2 * u))  # log(1 − tanh²)
        entropy = self.log_std + math.log(2 * math.pi * math.e) / 2 + squeeze
        return u.tanh() * self.real, (entropy * self.real).sum((-2, -1))

    def largest_entropy(self, share: float) -> Tensor:
        """The entropy of uniform play over that share of each head's range."""
        return math.log(2 * share) * self.real.sum((-2, -1))

    def log_prob(self, action: Tensor) -> Tensor:
        """Up to terms that do not depend on this distribution."""
        z = (action.clamp(-0.9999, 0.9999).atanh() - self.raw) / self.log_std.exp()
        return ((-(z**2) / 2 - self.log_std) * self.real).sum((-2, -1))

    def match(self, action: Tensor) -> Tensor:
        """1 less the mean miss, as a share of the range."""
        miss = ((self.most_likely() - action).abs() * self.real).sum((-2, -1))
        return 1 - miss / (2 * self.real.sum((-2, -1)))

    def variety(self, valid: Tensor | None = None) -> Tensor:
        return self.raw.new_zeros(())


class Mixed:
    """Choices in some heads and dials in the others. An action is [..., head, 1], as played."""

    def __init__(self, output: Tensor, mask: Tensor, is_dial: Tensor) -> None:
        self.choices = Choices(output, mask)  # a dial has one choice, which tells nothing
        self.dials = Dials.learned(output[..., :2], is_dial)
        self.variety, self.as_played = self.choices.variety, self.dials.as_played

    def most_likely(self) -> Tensor:
        return self.choices.most_likely().argmax(-1, keepdim=True) + self.dials.most_likely()

    def draw(self) -> Tensor:
        return self.choices.draw().argmax(-1, keepdim=True) + self.dials.draw()

    def entropy(self) -> Tensor:
        return self.choices.entropy() + self.dials.entropy()

    def log_prob(self, action: Tensor) -> Tensor:
        chosen = (action * ~self.dials.real).long().expand_as(self.choices.log_p[..., :1])
        return self.choices.log_p.gather(-1, chosen).sum((-2, -1)) + self.dials.log_prob(action)


def real_heads(heads: Sequence[Sequence[int]]) -> Tensor:
    """[agent, head, 1], false where an agent's heads are padded."""
    counts = torch.tensor([len(own) for own in heads])
    return (torch.arange(int(counts.max())) < counts[:, None])[..., None]


def as_vectors(action: Tensor, choices: int) -> Tensor:
    """From a game's actions [..., head] to a critic's [..., head, choice]."""
    return action[..., None] if action.is_floating_point() else F.one_hot(action, choices).float()


def one_hot(scores: Tensor) -> Tensor:
    return torch.zeros_like(scores).scatter_(-1, scores.max(-1, keepdim=True).indices, 1.0)


def log_softmax(logits: Tensor) -> Tensor:
    """PyTorch's is several times faster along a first axis than along a short last one."""
    return logits.movedim(-1, 0).log_softmax(0).movedim(0, -1)
