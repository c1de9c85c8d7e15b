"""A small network on a few small frames of the mouth, which a laptop trains in a few minutes."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from lipcmd_collect.models.networks.front_ends import standardised

_CHANNELS = (1, 32, 64, 128)  # Of each frame. Every convolution halves its sides.
_WIDTH = 128
_DILATIONS = (1, 2, 4)
_FLOOR = 1e-5  # Of the variance: less than one grey level is not amplified.


class CompactVideo(nn.Module):
    """Convolutions within each frame, then along time. It reads clips of any size.

    Once trained, it reads each clip and its mirror image, and averages the two.
    """

    def __init__(self, shape: tuple[int, ...], words: int) -> None:
        super().__init__()
        self.frames = nn.Sequential(*map(_halving, _CHANNELS, _CHANNELS[1:]))
        self.body = nn.Sequential(
            _StepLayer(_CHANNELS[-1]), *(_TemporalBlock(each) for each in _DILATIONS)
        )
        self.last = nn.Sequential(nn.Dropout(0.2), nn.Linear(_WIDTH, words))

    def forward(self, clips: Tensor) -> Tensor:
        features = self._features(clips)
        if not self.training:
            features = (features + self._features(clips.flip(-1))) / 2
        logits: Tensor = self.last(features)
        return logits

    def _features(self, clips: Tensor) -> Tensor:
        # Not each frame by itself, as a frame grows darker when the mouth opens.
        pictures = standardised(clips, _FLOOR).flatten(0, 1)[:, None]
        steps = self.frames(pictures).mean(dim=(2, 3)).unflatten(0, (-1, clips.shape[1]))
        # What all of a clip's frames share is mostly the person's looks.
        features: Tensor = self.body(steps - steps.mean(dim=1, keepdim=True)).mean(dim=1)
        return features


def _halving(channels: int, new_channels: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(channels, new_channels, 3, stride=2, padding=1, bias=False),
        nn.BatchNorm2d(new_channels),
        nn.ReLU(inplace=True),
    )


class _StepLayer(nn.Module):
    """One layer on each step of (takes, steps, channels)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.linear, self.norm = nn.Linear(channels, _WIDTH, bias=False), nn.BatchNorm1d(_WIDTH)

    def forward(self, steps: Tensor) -> Tensor:
        outputs = torch.relu(self.norm(self.linear(steps.flatten(0, 1))))
        return outputs.view(-1, steps.shape[1], _WIDTH)


class _TemporalBlock(nn.Module):
    """A residual convolution over three steps, as one matrix product."""

    def __init__(self, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.layer = _StepLayer(3 * _WIDTH)

    def forward(self, steps: Tensor) -> Tensor:
        padded = functional.pad(steps, (0, 0, self.dilation, self.dilation))
        before, after = padded[:, : steps.shape[1]], padded[:, 2 * self.dilation :]
        change: Tensor = self.layer(torch.cat([before, steps, after], dim=-1))
        return steps + change
