"""Many small networks, each with its own weights, run as one tensor operation."""

import itertools
import math
from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from minimarl.parts.memory import check_memory

BYTES_PER_WEIGHT = 28  # with its target, two moments, a gradient, and copies of that


class StackedMLP(nn.Module):
    """From [..., network, feature] to [..., network, output]. `sizes` lists every layer's width."""

    def __init__(
        self,
        count: int,
        sizes: Sequence[int],
        normalise: bool = False,
        activation: Callable[[Tensor], Tensor] = F.relu_,
    ) -> None:
        super().__init__()
        self.normalise, self.activation = normalise, activation
        pairs = list(itertools.pairwise(sizes))
        weights = count * sum(n * m for n, m in pairs)
        check_memory(BYTES_PER_WEIGHT * weights, f"{count:,} networks of {sizes[0]:,} inputs")
        self.weights = nn.ParameterList(
            torch.empty(count, n, m).uniform_(-1, 1) / math.sqrt(n) for n, m in pairs
        )
        self.biases = nn.ParameterList(
            torch.empty(count, 1, m).uniform_(-1, 1) / math.sqrt(n) for n, m in pairs
        )
        self.layers = list(zip(self.weights, self.biases, strict=True))
        for last in self.layers[-1]:
            last.data *= 0.1  # policies start near uniform, and values near 0

    def forward(self, x: Tensor) -> Tensor:
        h = x.reshape(-1, *x.shape[-2:]).transpose(0, 1)  # [network, row, feature]
        for index, (weight, bias) in enumerate(self.layers):
            if index:
                h = self.activation(F.layer_norm(h, h.shape[-1:]) if self.normalise else h)
            h = torch.baddbmm(bias, h, weight)
        return h.transpose(0, 1).reshape(*x.shape[:-1], -1)
