"""The LIPCMD paper's networks: torchvision's, fitted to its gradient matrices."""

import torch
from torch import nn
from torchvision import models

# Of ResNet18's batch normalisations. The attention loss grows with its fourth power, and from the
# usual 1 it runs away in the first epochs, before any word is learned. This validated best.
_FIRST_GAIN = 0.5


def alexnet(shape: tuple[int, ...], words: int) -> nn.Module:
    return _adapt_layers(models.alexnet(num_classes=words), shape).apply(_he_initialisation)


def vgg16(shape: tuple[int, ...], words: int) -> nn.Module:
    return _adapt_layers(models.vgg16_bn(num_classes=words), shape)


def resnet18(shape: tuple[int, ...], words: int) -> nn.Module:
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
