"""The networks. Each turns a batch of inputs into one logit for each word."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torchvision import models
from torchvision.models.resnet import Bottleneck

from lipcmd_collect.models.networks.compact import Compact
from lipcmd_collect.models.networks.losses import Outputs, total_loss

_BLOCK_CHANNELS = (64, 128, 256, 512)
# Of ResNet18's batch normalisations. The attention loss grows with its fourth power, and from the
# usual 1 it runs away in the first epochs, before any word is learned.
_FIRST_GAIN = 0.3


class Distillation(NamedTuple):
    probabilities: bool = False
    attention: bool = False


_DISTILLATIONS = {
    "lipreader": Distillation(probabilities=True, attention=True),
    "lipreader-no-pd": Distillation(attention=True),
    "lipreader-no-am": Distillation(probabilities=True),
}


class Learner(nn.Module):
    """A network with its loss. `network` alone recognises; the heads only help it to learn.

    `shape` is that of one take's input.
    """

    def __init__(self, name: str, shape: tuple[int, ...], words: int) -> None:
        super().__init__()
        self.network = _network(name, shape, words)
        self.distillation = _DISTILLATIONS.get(name, Distillation())
        students = _BLOCK_CHANNELS[:-1] if self.distillation.probabilities else ()
        self.heads = nn.ModuleList(_head(channels, words) for channels in students)

    def forward(self, inputs: Tensor, labels: Tensor) -> Tensor:
        if not any(self.distillation):
            return nn.functional.cross_entropy(self.network(inputs).float(), labels)
        return total_loss(self.outputs(inputs), labels)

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
            blocks=blocks if self.distillation.attention else [],
        )


def _network(name: str, shape: tuple[int, ...], words: int) -> nn.Module:
    if name == "compact":
        return Compact(shape, words)
    if name == "alexnet":
        return _adapt_layers(models.alexnet(num_classes=words), shape).apply(_he_initialisation)
    if name == "vgg16":
        return _adapt_layers(models.vgg16_bn(num_classes=words), shape)
    resnet: nn.Module = models.resnet18(num_classes=words)
    resnet.conv1 = _with_channels(resnet.get_submodule("conv1"), shape[0])
    for layer in resnet.modules():
        if isinstance(layer, nn.BatchNorm2d):
            nn.init.constant_(layer.weight, _FIRST_GAIN)
    return resnet


def _with_channels(first: nn.Module, channels: int) -> nn.Conv2d:
    assert isinstance(first, nn.Conv2d)
    shape = (first.kernel_size, first.stride, first.padding)
    return nn.Conv2d(channels, first.out_channels, *shape, bias=first.bias is not None)  # type: ignore[arg-type]


def _adapt_layers(network: "models.AlexNet | models.VGG", shape: tuple[int, ...]) -> nn.Module:
    """Fit both ends to our matrix, whose last map torchvision would stretch to a photograph's."""
    network.features[0] = _with_channels(network.features[0], shape[0])
    network.avgpool = nn.Identity()
    with torch.no_grad():
        width = network.features.eval()(torch.zeros(1, *shape)).numel()
    place = next(at for at, layer in enumerate(network.classifier) if isinstance(layer, nn.Linear))
    network.classifier[place] = nn.Linear(width, network.classifier[place].out_features)
    fitted: nn.Module = network.train()
    return fitted


def _he_initialisation(layer: nn.Module) -> None:
    """He's initialisation: AlexNet has no batch normalisation, and is slow to start without."""
    if isinstance(layer, nn.Conv2d):
        nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")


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
