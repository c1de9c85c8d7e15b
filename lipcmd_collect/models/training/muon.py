"""Muon (Jordan et al., 2024): momentum whose step is made orthogonal, for hidden layers' weights.

PyTorch's own takes no convolutions, and computes in bfloat16, which many CPUs lack.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

RATE_RATIO = 10 / 3  # To AdamW's.
_MOMENTUM = 0.95
_ITERATIONS = 5
_QUINTIC = (3.4445, -4.7750, 2.0315)  # It moves every singular value to about 1.


class MuonAdamW(torch.optim.AdamW):
    """Muon moves the `hidden` weights, and AdamW the others. They share a schedule and a decay."""

    def __init__(self, weights: Any, hidden: Sequence[Tensor] = (), **options: Any) -> None:
        super().__init__(weights, **options)
        self._hidden = hidden

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        rate = group["lr"] * RATE_RATIO
        for weight in self._hidden:
            gradient, weight.grad = weight.grad, None  # AdamW passes over a weight that has none.
            assert gradient is not None
            if not (state := self.state[weight]):  # AdamW loads no state without a "step".
                state.update(step=weight.new_zeros(()), momentum=torch.zeros_like(weight))
            ahead = gradient.lerp(state["momentum"].lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM)
            change = orthogonal(ahead.flatten(1)).reshape(weight.shape)
            weight.mul_(1 - rate * group["weight_decay"]).sub_(rate * change)
        super().step()


def orthogonal(matrix: Tensor) -> Tensor:
    """By Newton and Schulz's iteration. Each row comes out about 1 long."""
    rows, columns = matrix.shape
    if rows > columns:
        scaled: Tensor = orthogonal(matrix.T).T * (rows / columns) ** 0.5
        return scaled
    a, b, c = _QUINTIC
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
