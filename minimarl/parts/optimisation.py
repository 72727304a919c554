"""Gradient steps, target networks and schedules.

Counters and moments are "extra state": a resumed run takes them up, a new run from old weights
leaves them behind.
"""

import copy
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam


class Optimiser(nn.Module):
    """Adam with a clipped gradient. torch.optim.Adam would spend a second importing a compiler."""

    def __init__(self, weights: Iterable[Tensor], clip: float | None, eps: float = 1e-8) -> None:
        super().__init__()
        self.weights, self.clip, self.eps = list(weights), clip or torch.inf, eps
        self.means, self.squares = ([torch.zeros_like(w) for w in self.weights] for _ in range(2))
        self.counts = [w.new_zeros(()) for w in self.weights]

    def minimise(self, loss: Tensor, lr: float) -> None:
        found = torch.autograd.grad(loss, self.weights, materialize_grads=True)
        with torch.no_grad():  # the fused kernel ignores strides
            self.apply_gradients([grad.contiguous() for grad in found], lr)

    def apply_gradients(self, grads: list[Tensor], lr: float) -> None:
        excess = (torch.cat([grad.view(-1) for grad in grads]).norm() / self.clip).clamp(min=1)
        adam(self.weights, grads, self.means, self.squares, [], self.counts, fused=True,
             grad_scale=excess, lr=lr, beta1=0.9, beta2=0.99, eps=self.eps, weight_decay=0,
             amsgrad=False, maximize=False)  # fmt: skip

    def get_extra_state(self) -> list[Tensor]:
        return self.means + self.squares + self.counts

    def set_extra_state(self, state: list[Tensor]) -> None:
        for own, saved in zip(self.get_extra_state(), state, strict=True):
            own.copy_(saved)


class Target(nn.Module):  # a copy of a network that lags behind it
    def __init__(self, online: nn.Module) -> None:
        super().__init__()
        self.network, self.ahead = copy.deepcopy(online).requires_grad_(False), online.state_dict()
        self.own = {k: v for k, v in self.network.state_dict().items() if v.is_floating_point()}

    def forward(self, *inputs: Tensor) -> Any:
        return self.network(*inputs)

    def follow(self, tau: float) -> None:
        for name, weight in self.own.items():
            weight.lerp_(self.ahead[name], tau)


class Clock(nn.Module):
    """Counts steps and updates, and reads schedules off the share of the run that has passed."""

    def __init__(self, total: int, steps_per_update: int) -> None:
        super().__init__()
        self.total, self.period, self.steps, self.updates = total, steps_per_update, 0, 0

    def tick(self, steps: int, ready: bool) -> range:
        """Let steps pass, and number the updates that fall due in them."""
        due = ((self.steps + steps) // self.period - self.steps // self.period) * ready
        self.steps, self.updates = self.steps + steps, self.updates + due
        return range(self.updates - due + 1, self.updates + 1)

    def ramp(self, start: float, end: float, share: float = 1.0) -> float:
        """Go from start to end in a straight line over a share of the run, then stay."""
        return start + (end - start) * min(1.0, self.steps / (share * self.total))

    def get_extra_state(self) -> Any:
        return self.steps, self.updates

    def set_extra_state(self, state: Any) -> None:
        self.steps, self.updates = state
