"""ArcFace (Deng et al., 2019): each word is a direction, which its takes must keep close to."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from lipcmd_collect.errors import UsageError
from lipcmd_collect.models.networks.losses import in_float32

SCALE = 30
MARGIN = 0.5  # Radians.
_EDGE = 1e-6  # At a cosine of ±1 the sine's gradient is infinite.


class CosineLinear(nn.Linear):
    """Its logits are the cosines between the input and each word's weights, scaled."""

    def forward(self, input: Tensor) -> Tensor:
        with in_float32(input.device):
            return SCALE * functional.normalize(input.float()) @ functional.normalize(self.weight).T

    @staticmethod
    def loss(logits: Tensor, shares: Tensor) -> Tensor:
        """Each word that has a share in a take is scored with the margin on that word alone."""
        cosines = (logits / SCALE).clamp(_EDGE - 1, 1 - _EDGE)
        further = cosines * math.cos(MARGIN) - (1 - cosines.square()).sqrt() * math.sin(MARGIN)
        # Past half a turn the cosine would rise again.
        past = cosines < -math.cos(MARGIN)
        own = SCALE * torch.where(past, cosines - 1 + math.cos(MARGIN), further)
        alone = torch.eye(logits.shape[1], device=logits.device) > 0
        totals = torch.where(alone, own[:, None], logits[:, None]).logsumexp(dim=2)
        return (shares * (totals - own)).sum(dim=1).mean()


def use_cosines(network: nn.Module, words: int) -> None:
    name, last = last_layer(network, words)
    network.set_submodule(name, CosineLinear(last.in_features, words, bias=False))


def last_layer(network: nn.Module, words: int) -> tuple[str, nn.Linear]:
    """The one that gives the logits, with its name."""
    for name, layer in reversed(list(network.named_modules())):
        if name and isinstance(layer, nn.Linear) and layer.out_features == words:
            return name, layer
    raise UsageError(
        "This network does not end in a linear layer with an output for each word.",
        "Leave out --arcface and --pretrained, which replace that layer.",
    )
