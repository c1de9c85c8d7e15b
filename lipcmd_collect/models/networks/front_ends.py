"""The visual paper's front ends. Each turns (takes, frames, height, width) into a vector for each
frame, as (takes, frames, `width`), and first crops the middle that its paper reads."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision import models
from torchvision.models.efficientnet import MBConv
from torchvision.ops import Conv2dNormActivation

from lipcmd_collect.models.networks.heads import Summary

Shape = tuple[int, ...]

_SIDE = 96  # Of the pictures that the paper's crops of 88, 90 and 87 are taken from.
_STEM_FRAMES = 5
_STAGES = ((64, 64), (64, 128), (128, 256), (256, 512))


def standardised(clips: Tensor, floor: float = 1e-6) -> Tensor:
    """Each take to a mean of 0 and a variance of 1."""
    clips = clips - clips.mean(dim=(1, 2, 3), keepdim=True)
    return clips * (clips.square().mean(dim=(1, 2, 3), keepdim=True) + floor).rsqrt()


def middle(clips: Tensor, size: Shape) -> Tensor:
    top, left = ((whole - part) // 2 for whole, part in zip(clips.shape[2:], size, strict=True))
    return standardised(clips[:, :, top : top + size[0], left : left + size[1]])


class Convolutions(nn.Module):
    """A 5 x 7 x 7 convolution, then a `trunk` that pools each frame's maps into `width` numbers."""

    def __init__(
        self, shape: Shape, trunk: nn.Module, width: int, channels: int, activation: type[nn.Module]
    ) -> None:
        super().__init__()
        self.width, self._size = width, tuple(round(side * 88 / _SIDE) for side in shape[1:])
        # With one input channel, a 3-D convolution is a 2-D one whose channels are the neighbouring
        # frames. That is much quicker, and leaves the maps laid out as the trunk wants them.
        self.stem = nn.Sequential(
            Conv2dNormActivation(_STEM_FRAMES, channels, 7, 2, activation_layer=activation),
            nn.MaxPool2d(3, 2, 1),
        )
        self.trunk = trunk

    def forward(self, clips: Tensor) -> Tensor:
        frames, reach = clips.shape[1], _STEM_FRAMES // 2
        padded = functional.pad(middle(clips, self._size), (0, 0, 0, 0, reach, reach))
        near = torch.stack([padded[:, at : at + frames] for at in range(_STEM_FRAMES)], dim=-1)
        vectors: Tensor = self.trunk(self.stem(near.flatten(0, 1).permute(0, 3, 1, 2)))
        return vectors.reshape(-1, frames, self.width)


def resnet18(shape: Shape) -> Convolutions:
    whole = models.resnet18()
    trunk = _pooled(whole.layer1, whole.layer2, whole.layer3, whole.layer4)
    return Convolutions(shape, trunk, 512, 64, nn.ReLU)


def wideresnet18(shape: Shape, width: int = 512) -> Convolutions:
    blocks = (_WideBlock(given, new) for old, new in _STAGES for given in (old, new))
    trunk = _pooled(*blocks, nn.BatchNorm2d(512), nn.SiLU())
    if width != 512:
        trunk.append(nn.Linear(512, width))
    return Convolutions(shape, trunk, width, 64, nn.SiLU)


def efficientnet_b0(shape: Shape) -> Convolutions:
    trunk = _pooled(*models.efficientnet_b0().features[1:]).append(nn.Linear(1280, 512))
    # Each residual block starts as the identity. Without that, a short run learns nothing.
    for block in trunk.modules():
        if isinstance(block, MBConv) and block.use_res_connect:
            nn.init.zeros_(block.block[-1][1].weight)
    return Convolutions(shape, trunk, 512, 32, nn.SiLU)


def _pooled(*layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())


class _WideBlock(nn.Module):
    """WideResNet's order of layers, with its dropout. More channels halve the maps."""

    def __init__(self, channels: int, new_channels: int) -> None:
        super().__init__()
        stride = new_channels // channels
        self.main = nn.Sequential(
            nn.BatchNorm2d(channels),
            nn.SiLU(),
            nn.Conv2d(channels, new_channels, 3, stride, 1, bias=False),
            nn.BatchNorm2d(new_channels),
            nn.SiLU(),
            nn.Dropout(0.1),
            nn.Conv2d(new_channels, new_channels, 3, 1, 1, bias=False),
        )
        self.skip = nn.Conv2d(channels, new_channels, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, maps: Tensor) -> Tensor:
        summed: Tensor = self.main(maps) + self.skip(maps)
        return summed


class Patches(nn.Module):
    """A vision transformer over `grid` x `grid` patches of `patch` pixels and `depth` frames."""

    def __init__(
        self, shape: Shape, grid: int, patch: int, depth: int, width: int, layers: int, heads: int
    ) -> None:
        super().__init__()
        sides = tuple(side * patch // _SIDE for side in shape[1:])
        self.width, self.frames = width, shape[0] // depth
        self._size = tuple(grid * side for side in sides)
        self.embedding = nn.Conv3d(
            1, width, (depth, sides[0], sides[1]), (depth, sides[0], sides[1])
        )
        self.summary = Summary(grid * grid, width, layers, heads)

    def forward(self, clips: Tensor) -> Tensor:
        tokens = self.embedding(middle(clips, self._size)[:, None]).flatten(3).permute(0, 2, 3, 1)
        vectors: Tensor = self.summary(tokens.flatten(0, 1))
        return vectors.reshape(-1, self.frames, self.width)
