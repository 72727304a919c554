"""From action values [..., head, choice] to actions [..., head], and back."""

import numpy as np
import torch
from torch import Tensor

from minimarl.interface import Array


def greedy(q: Tensor, mask: Tensor) -> Tensor:
    return torch.where(mask, q, -torch.inf).max(-1).indices


def pick(q: Tensor, action: Tensor) -> Tensor:
    return q.gather(-1, action[..., None]).sum((-2, -1))  # an action's value: the sum over heads


def epsilon_greedy(q: Tensor, mask: Array, epsilon: float | Tensor) -> Array:
    """Each agent tosses its own coin, and with chance ε draws uniformly from its legal actions."""
    if torch.is_tensor(epsilon) or epsilon > 0:
        q = torch.where(torch.rand(*q.shape[:-2], 1, 1) < epsilon, torch.rand(q.shape), q)
    return greedy(q, torch.from_numpy(mask)).numpy()


def epsilon_greedy_chances(q: Tensor, mask: Array, epsilon: float) -> Array:
    best = np.arange(mask.shape[-1]) == epsilon_greedy(q, mask, 0.0)[..., None]
    return (1 - epsilon) * best + epsilon * mask / mask.sum(-1, keepdims=True)


def random_action(mask: Array, continuous: Array | bool) -> Array:
    """`continuous` says which heads are numbers: all, none, or each [agent, head]."""
    noise = torch.rand(mask.shape)
    choice = greedy(noise, torch.from_numpy(mask)).numpy()
    if not np.any(continuous):
        return choice
    return np.where(continuous, 2 * noise[..., 0].numpy() - 1, choice.astype(np.float32))
