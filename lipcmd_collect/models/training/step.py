"""One step of training: augment a batch, mix its takes, and move the weights.

Nothing in it is copied from the host or depends on a tensor's value, so a GPU can replay it.
"""

import torch
from torch import Tensor, nn

from lipcmd_collect.models.inputs.kinds import one_or_all
from lipcmd_collect.models.networks.learner import Learner, as_floats
from lipcmd_collect.models.registry import NetworkSpec, resolve
from lipcmd_collect.models.training.distributed import Distributed
from lipcmd_collect.models.training.recipe import Recipe
from lipcmd_collect.protocol.signal_settings import SignalSettings


class TrainingStep:
    """Fill `rate` and `mix`, and call it with a batch's labels and each part of its input."""

    def __init__(
        self,
        learner: Learner,
        spec: NetworkSpec,
        recipe: Recipe,
        takes: SignalSettings,
        words: int,
        group: Distributed,
    ) -> None:
        self._augment, self._takes = resolve(spec.augmentation), takes
        self._recipe, self._group, self._words = recipe, group, words
        # `mix` is each take's share in MixUp. `loss` is a sum: to read each would stall a GPU.
        self.rate, self.mix, self.loss = (torch.zeros((), device=group.device) for _ in range(3))
        self.optimiser = torch.optim.AdamW(
            learner.parameters(), weight_decay=recipe.weight_decay, fused=True
        )
        self.model: nn.Module = group.wrap(learner)

    def __call__(self, labels: Tensor, *parts: Tensor) -> None:
        recipe, words = self._recipe, self._words
        batch = self._augment(one_or_all([as_floats(each) for each in parts]), self._takes)
        inputs = list(batch) if isinstance(batch, tuple) else [batch]
        shares = (labels[:, None] == torch.arange(words, device=labels.device)).float()
        if recipe.mixup:
            shares, *inputs = (each.roll(1, 0).lerp(each, self.mix) for each in (shares, *inputs))
        shares = shares * (1 - recipe.label_smoothing) + recipe.label_smoothing / words
        self.optimiser.param_groups[0]["lr"] = self.rate
        self.optimiser.zero_grad()
        with self._group.autocast():
            loss = self.model(tuple(inputs), shares)
        loss.backward()
        self.optimiser.step()
        self.loss += loss.detach()
