"""The optimiser, with a choice of rule and a clip on each element of the gradient."""

from collections.abc import Iterable
from typing import Literal, override

from torch import Tensor
from torch.optim.rmsprop import rmsprop
from torch.optim.sgd import sgd

from minimarl.parts.optimisation import Optimiser

type Rule = Literal["adam", "rmsprop", "sgd"]


class ChosenOptimiser(Optimiser):
    def __init__(
        self, weights: Iterable[Tensor], rule: Rule, clip: float | None, eps: float
    ) -> None:
        super().__init__(weights, None, eps=eps)
        self.rule, self.element_clip = rule, clip

    @override
    def apply_gradients(self, grads: list[Tensor], lr: float) -> None:
        if bound := self.element_clip:
            grads = [grad.clamp(-bound, bound) for grad in grads]
        if self.rule == "adam":
            super().apply_gradients(grads, lr)
        elif self.rule == "rmsprop":
            rmsprop(self.weights, grads, self.squares, [], [], self.counts, lr=lr, alpha=0.99,
                    eps=self.eps, weight_decay=0, momentum=0, centered=False)  # fmt: skip
        else:
            sgd(self.weights, grads, [*self.means], lr=lr, momentum=0.9, dampening=0,
                weight_decay=0, nesterov=False, maximize=False)  # fmt: skip
