"""Gradient steps, target networks and schedules.

SOAP (arXiv:2409.11321) keeps running sums of G Gᵀ and Gᵀ G for a matrix's gradient G, and runs Adam
on Lᵀ G R, where L and R are their eigenvectors. Departures from the paper: the sums are of
unclipped gradients; L and R are found whole, at the start and then less often for larger matrices;
Adam's second moment turns with them; very thin or large matrices are left to plain Adam.

Counters and moments are "extra state": a resumed run takes them up, a new run from old weights
leaves them behind. Adam is called as a function, as its class spends a second importing a compiler.
"""

import copy
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam


def eigenvectors(spread: Tensor) -> Tensor:
    scaled = (spread / spread.max()).nan_to_num()  # LAPACK can fail on tiny or blank matrices
    steady = scaled.cpu() + 1e-6 * torch.eye(len(scaled), device="cpu")  # MPS has no eigh
    return torch.linalg.eigh(steady).eigenvectors.to(spread.device)


class Axes:  # for SOAP (Vyas et al. 2024): directions in which a matrix's gradients vary apart
    def __init__(self, rows: int, columns: int) -> None:
        self.left, self.right = torch.eye(rows), torch.eye(columns)
        self.row_spread, self.column_spread = 0 * self.left, 0 * self.right

    def into(self, grad: Tensor, mean: Tensor, square: Tensor, count: int) -> Tensor:
        """The gradient along these axes. Now and then they turn, and Adam's moments with them."""
        self.row_spread.addmm_(grad, grad.T, beta=0.99)
        self.column_spread.addmm_(grad.T, grad, beta=0.99)
        if count % max(20, max(grad.shape) // 2) == 1 or count in (4, 9):
            left, right = eigenvectors(self.row_spread), eigenvectors(self.column_spread)
            a, b = left.T @ self.left, self.right.T @ right  # from the old axes to the new
            mean[:], square[:] = a @ mean @ b, a**2 @ square @ b**2
            self.left, self.right = left, right
        return self.left.T @ grad @ self.right


class Optimiser(nn.Module):
    """Adam with a clipped gradient. With `soap`, each small matrix moves along its own `Axes`."""

    def __init__(
        self, weights: Iterable[Tensor], clip: float | None, soap: bool = False, eps: float = 1e-8
    ) -> None:
        super().__init__()
        self.weights, self.clip, self.eps = list(weights), clip or torch.inf, eps
        self.means, self.squares = ([torch.zeros_like(w) for w in self.weights] for _ in range(2))
        self.counts = [w.new_zeros(()) for w in self.weights]
        sides = enumerate(w.shape for w in self.weights if soap)
        self.axes = {i: Axes(*n) for i, n in sides if len(n) == 2 and min(n) > 3 and max(n) <= 320}

    def minimise(self, loss: Tensor, lr: float) -> None:
        found = torch.autograd.grad(loss, self.weights, materialize_grads=True)
        with torch.no_grad():  # the fused kernel ignores strides
            self.apply_gradients([grad.contiguous() for grad in found], lr)

    def apply_gradients(self, grads: list[Tensor], lr: float) -> None:
        excess = (torch.cat([grad.view(-1) for grad in grads]).norm() / self.clip).clamp(min=1)
        moved = [torch.zeros_like(w) if i in self.axes else w for i, w in enumerate(self.weights)]
        for i, axes in self.axes.items():
            grads[i] = axes.into(grads[i], self.means[i], self.squares[i], int(self.counts[i]))
        clipped = [grad / excess for grad in grads]  # on MPS, Adam ignores its own grad_scale
        adam(moved, clipped, self.means, self.squares, [], self.counts, fused=True,
             lr=lr, beta1=0.9, beta2=0.99, eps=self.eps, weight_decay=0,
             amsgrad=False, maximize=False)  # fmt: skip
        for i, axes in self.axes.items():
            self.weights[i].addmm_(axes.left @ moved[i], axes.right.T)

    def get_extra_state(self) -> list[Tensor]:
        turned = [matrix for axes in self.axes.values() for matrix in vars(axes).values()]
        return self.means + self.squares + self.counts + turned

    def set_extra_state(self, state: list[Tensor]) -> None:
        for own, saved in zip(self.get_extra_state(), state, strict=True):
            own.copy_(saved)


class Target(nn.Module):  # a copy of a network that lags behind it
    def __init__(self, online: nn.Module) -> None:
        super().__init__()
        shared: Any = {id(b): b for b in online.buffers()}  # both must scale their inputs alike
        self.network = copy.deepcopy(online, shared).requires_grad_(False)
        self.pairs = list(zip(self.network.parameters(), online.parameters(), strict=True))

    def forward(self, *inputs: Tensor) -> Any:
        return self.network(*inputs)

    def follow(self, tau: float) -> None:
        for behind, ahead in self.pairs:
            behind.lerp_(ahead.detach(), tau)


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
