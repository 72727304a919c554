"""Layers that explore by the noise in their weights (Fortunato et al. 2018)."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class NoisyLinear(nn.Module):
    """W = μ + σ ⊙ f(e_out) f(e_in)ᵀ, with one draw of e for each call."""

    def __init__(self, inputs: int, outputs: int, sigma: float, bound: float) -> None:
        super().__init__()
        shapes, self.can_shake = [(outputs, inputs), (outputs,)], sigma > 0
        self.weight, self.bias = (
            nn.Parameter(torch.empty(s).uniform_(-bound, bound)) for s in shapes
        )
        if self.can_shake:
            size = sigma / math.sqrt(inputs)
            self.weight_sigma, self.bias_sigma = (nn.Parameter(torch.full(s, size)) for s in shapes)

    def forward(self, x: Tensor, noisy: bool) -> Tensor:
        if not (noisy and self.can_shake):
            return F.linear(x, self.weight, self.bias)
        e = torch.randn(sum(self.weight.shape)).to(x.device)
        e_out, e_in = (e.sign() * e.abs().sqrt()).split(list(self.weight.shape))
        weight = self.weight.addcmul(self.weight_sigma, e_out[:, None] * e_in)
        return F.linear(x, weight, self.bias.addcmul(self.bias_sigma, e_out))


class NoisyMLP(nn.Module):
    """`sizes` lists every layer's width. The last layer's mean weights start at 0."""

    def __init__(self, sizes: Sequence[int], sigma: float, normalise: bool) -> None:
        super().__init__()
        self.normalise, bounds = normalise, [math.sqrt(3 / size) for size in sizes[:-2]] + [0]
        self.layers = nn.ModuleList(
            NoisyLinear(sizes[i], sizes[i + 1], sigma, bound) for i, bound in enumerate(bounds)
        )

    def forward(self, x: Tensor, noisy: bool) -> Tensor:
        for index, layer in enumerate(self.layers):
            if index:
                x = F.relu(F.layer_norm(x, x.shape[-1:]) if self.normalise else x)
            x = layer(x, noisy)
        return x
