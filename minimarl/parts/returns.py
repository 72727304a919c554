"""Targets that look more than one step ahead."""

import torch
from torch import Tensor


def lambda_return(r: Tensor, next_v: Tensor, valid: Tensor, gamma: float, lam: float) -> Tensor:
    """y[t] = r[t] + γ ((1 − λ) next_v[t] + λ y[t+1]), with λ = 0 at the last valid step."""
    y, carry = r + gamma * next_v, gamma * lam * valid[1:]
    for t in reversed(range(len(carry)) if lam else ()):
        y[t] += carry[t] * (y[t + 1] - next_v[t])
    return y


def masked_mean(values: Tensor, valid: Tensor) -> Tensor:
    return torch.where(valid, values, 0).sum() / valid.sum().clamp(min=1)
