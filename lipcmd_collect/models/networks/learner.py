"""A network with its loss."""

from typing import Any

from torch import Tensor, nn
from torchvision.models.resnet import Bottleneck

from lipcmd_collect.models.networks.arcface import CosineLinear, use_cosines
from lipcmd_collect.models.networks.losses import Outputs, total_loss, word_loss
from lipcmd_collect.models.registry import Network, resolve, spec_of

_BLOCK_CHANNELS = (64, 128, 256, 512)


class Learner(nn.Module):
    """`network` alone recognises; the heads only help it to learn.

    `shape` is that of one take's input.
    """

    def __init__(self, model: Network, shape: Any, words: int, *, arcface: bool = False) -> None:
        super().__init__()
        spec = spec_of(model)
        self.network: nn.Module = resolve(spec.network)(shape, words)
        self._distils, self._arcface = spec.distils, arcface
        students = _BLOCK_CHANNELS[:-1] if "probabilities" in spec.distils else ()
        self.heads = nn.ModuleList(_head(channels, words) for channels in students)
        if arcface:
            use_cosines(self.network, words)

    def forward(self, inputs: Tensor | tuple[Tensor, ...], targets: Tensor) -> Tensor:
        """`targets` holds each take's label, or the share that each word has in it."""
        parts = as_parts(inputs)
        outputs = self.outputs(*parts) if self._distils else Outputs(self.network(*parts), [], [])
        words = (CosineLinear.loss if self._arcface else word_loss)(outputs.logits, targets)
        return total_loss(outputs, words) if self._distils else words

    def outputs(self, inputs: Tensor) -> Outputs:
        """The paper's figure 7."""
        part = self.network.get_submodule
        maps = inputs
        for name in ("conv1", "bn1", "relu", "maxpool"):
            maps = part(name)(maps)
        blocks = [maps := part(f"layer{number}")(maps) for number in (1, 2, 3, 4)]
        return Outputs(
            logits=part("fc")(part("avgpool")(maps).flatten(1)),
            students=[head(block) for head, block in zip(self.heads, blocks, strict=False)],
            blocks=blocks if "attention" in self._distils else [],
        )


def as_parts(inputs: Tensor | tuple[Tensor, ...]) -> list[Tensor]:
    return list(inputs) if isinstance(inputs, tuple) else [inputs]


def is_present(part: Tensor) -> Tensor:
    """For each take. A part whose signal is missing is all zeros."""
    return part.flatten(1).float().abs().amax(dim=1) > 0


def as_floats(part: Tensor) -> Tensor:
    """A batch as networks get it: float32, with a picture's white at 1."""
    return part.float() if part.is_floating_point() else part.float() / 255


def _head(channels: int, words: int) -> nn.Module:
    """An intermediate classifier: a bottleneck up to the last block's channels, then the words."""
    last = _BLOCK_CHANNELS[-1]
    skip = nn.Sequential(nn.Conv2d(channels, last, 1, stride=2, bias=False), nn.BatchNorm2d(last))
    return nn.Sequential(
        Bottleneck(channels, last // Bottleneck.expansion, stride=2, downsample=skip),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(last, words),
    )
