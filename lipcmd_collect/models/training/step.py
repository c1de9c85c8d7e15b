"""One step of training: put outliers in a batch, augment and mix its takes, and move the weights.

Nothing in it is copied from the host or depends on a tensor's value, so a GPU can replay it.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from lipcmd_collect.models.inputs.kinds import one_or_all
from lipcmd_collect.models.networks.arcface import last_layer
from lipcmd_collect.models.networks.learner import Learner, as_floats, as_parts
from lipcmd_collect.models.registry import NetworkSpec, resolve
from lipcmd_collect.models.training.distributed import Distributed
from lipcmd_collect.models.training.muon import MuonAdamW
from lipcmd_collect.models.training.outliers import echo_outliers
from lipcmd_collect.models.training.recipe import Recipe
from lipcmd_collect.protocol.signal_settings import SignalSettings

# Of a batch of `baseband`, so many takes give way to outliers, in which every word has the same
# share (Hendrycks et al., 2019). The papers' networks keep their recipes, and clips gain nothing.
OUTLIER_SHARE = 3 / 16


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
        self.mix, self.loss = (torch.zeros((), device=group.device) for _ in range(2))
        self.rate = torch.zeros((), device=group.device if group.is_cuda else "cpu")
        self.optimiser = MuonAdamW(
            learner.parameters(),
            _hidden_weights(learner, words) if recipe.muon else (),
            weight_decay=recipe.weight_decay,
            fused=group.device.type in ("cpu", "cuda"),
            capturable=group.is_cuda,
        )
        self._model: Callable[..., Tensor] = group.wrap(learner)
        self._slowed: Callable[[str], None] | None = None  # Set until a compiled model has run.
        self._learner = learner
        self._outlier_share = OUTLIER_SHARE if spec.features == "baseband" else 0

    def compile(self, slowed: Callable[[str], None]) -> None:
        """In the next step. If that fails, `slowed` is told why, and the step goes on."""
        self._slowed = slowed

    def __call__(self, labels: Tensor, *parts: Tensor) -> None:
        recipe, words = self._recipe, self._words
        inputs = [as_floats(each) for each in parts]
        shares = (labels[:, None] == torch.arange(words, device=labels.device)).float()
        if count := int(self._outlier_share * len(labels)):
            inputs = [torch.cat([echo_outliers(inputs[0], labels, count), inputs[0][count:]])]
            shares[:count].fill_(1 / words)
        inputs = as_parts(self._augment(one_or_all(inputs), self._takes))
        if recipe.mixup:
            shares, *inputs = (each.roll(1, 0).lerp(each, self.mix) for each in (shares, *inputs))
        shares = shares * (1 - recipe.label_smoothing) + recipe.label_smoothing / words
        self.optimiser.param_groups[0]["lr"] = self.rate
        if slowed := self._slowed:
            self._slowed = None
            try:
                self._model = torch.compile(self._learner, dynamic=False)
                return self._learn(tuple(inputs), shares)
            except Exception as error:  # Its errors have no base class of their own.
                self._model = self._learner
                slowed(f"The network runs without compiling: {error}".partition("\n")[0])
        return self._learn(tuple(inputs), shares)

    def _learn(self, inputs: tuple[Tensor, ...], shares: Tensor) -> None:
        self.optimiser.zero_grad()
        with self._group.autocast():
            loss = self._model(inputs, shares)
        loss.backward()  # type: ignore[no-untyped-call]
        self.optimiser.step()
        self.loss += loss.detach()


def _hidden_weights(learner: Learner, words: int) -> list[Tensor]:
    _, last = last_layer(learner.network, words)
    layers = (each for each in learner.modules() if each is not last)
    return [each.weight for each in layers if isinstance(each, nn.Conv1d | nn.Conv2d | nn.Linear)]
