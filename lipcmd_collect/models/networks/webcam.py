"""The four networks of Cherif (2025). The paper names their kinds of layer, and no sizes."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn

from lipcmd_collect.models.networks.front_ends import Shape, standardised
from lipcmd_collect.models.networks.heads import Lstm

_CHANNELS = (1, 16, 32, 64)
_DROPOUT = 0.5


def resblock3d(shape: Shape, words: int) -> nn.Module:
    def stage(given: int, new: int) -> nn.Module:
        return _Residual(given, new) if given > 1 else _convolution(given, new, normalised=True)

    front = _Stages(shape, stage)
    return _joined(front, nn.Flatten(), shape[0] * front.width, words)


def conv3d_lstm(shape: Shape, words: int) -> nn.Module:
    return _with_lstm(_Stages(shape, _convolution), words)


def conv2d_lstm(shape: Shape, words: int) -> nn.Module:
    """A kernel that is one frame deep is Keras's TimeDistributed Conv2D."""
    return _with_lstm(_Stages(shape, lambda given, new: _convolution(given, new, frames=1)), words)


def conv3d_attention_lstm(shape: Shape, words: int) -> nn.Module:
    front = _Stages(shape, lambda given, new: _convolution(given, new, normalised=True))
    return _with_lstm(front, words, attention=True)


class _Stages(nn.Module):
    """Three stages, each of which halves the picture. It gives each frame's maps as one vector."""

    def __init__(self, shape: Shape, stage: Callable[[int, int], nn.Module]) -> None:
        super().__init__()
        self.stages = nn.Sequential()
        for given, new in pairwise(_CHANNELS):
            self.stages.extend([stage(given, new), nn.MaxPool3d((1, 2, 2)), nn.ReLU()])
        shrunk = 2 ** (len(_CHANNELS) - 1)
        self.width = _CHANNELS[-1] * (shape[1] // shrunk) * (shape[2] // shrunk)

    def forward(self, clips: Tensor) -> Tensor:
        maps: Tensor = self.stages(standardised(clips)[:, None])
        return maps.permute(0, 2, 3, 4, 1).flatten(2)


class _Residual(nn.Module):
    def __init__(self, channels: int, new_channels: int) -> None:
        super().__init__()
        self.main = nn.Sequential(
            _convolution(channels, new_channels, normalised=True),
            nn.ReLU(),
            _convolution(new_channels, new_channels, normalised=True),
        )
        self.skip = nn.Conv3d(channels, new_channels, 1)

    def forward(self, maps: Tensor) -> Tensor:
        return torch.add(self.main(maps), self.skip(maps))


def _convolution(given: int, new: int, frames: int = 3, *, normalised: bool = False) -> nn.Module:
    layer = nn.Conv3d(given, new, (frames, 3, 3), padding=(frames // 2, 1, 1), bias=not normalised)
    return nn.Sequential(layer, nn.BatchNorm3d(new)) if normalised else layer


def _with_lstm(front: _Stages, words: int, *, attention: bool = False) -> nn.Module:
    return _joined(front, Lstm(front.width, attention=attention), Lstm.width, words)


def _joined(front: nn.Module, head: nn.Module, width: int, words: int) -> nn.Module:
    return nn.Sequential(front, head, nn.Dropout(_DROPOUT), nn.Linear(width, words))
