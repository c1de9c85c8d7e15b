"""Temporal heads. Each turns sequences, as (takes, steps, width), into a vector for each take."""

import torch
from torch import Tensor, nn
from torchvision.models.vision_transformer import Encoder

from lipcmd_collect.models.networks.losses import in_float32

_KERNELS = (3, 5, 7)
_BRANCH_CHANNELS = 256
_BLOCKS = 4
_DROPOUT = 0.2


class MultiScaleTcn(nn.Module):
    """MS-TCN (Martinez et al., 2020): residual blocks whose dilation doubles, then the mean."""

    width = len(_KERNELS) * _BRANCH_CHANNELS

    def __init__(self, given: int) -> None:
        super().__init__()
        widths = (given, *[self.width] * (_BLOCKS - 1))
        self.blocks = nn.ModuleList(
            nn.Sequential(_MultiScale(width, 2**at), _MultiScale(self.width, 2**at))
            for at, width in enumerate(widths)
        )
        self.skips = nn.ModuleList(nn.Conv2d(width, self.width, 1) for width in widths)

    def forward(self, sequence: Tensor) -> Tensor:
        # As a picture of one row, it already has its channels last, as convolutions like them.
        maps = sequence[:, None].permute(0, 3, 1, 2)
        for block, skip in zip(self.blocks, self.skips, strict=True):
            maps = torch.relu(block(maps) + skip(maps))
        return maps.mean(dim=(2, 3))


class _MultiScale(nn.Module):
    def __init__(self, channels: int, dilation: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            nn.Conv2d(
                *(channels, _BRANCH_CHANNELS, (1, size)),
                padding=(0, dilation * (size // 2)),
                dilation=(1, dilation),
                bias=False,
            )
            for size in _KERNELS
        )
        self.rest = nn.Sequential(
            nn.BatchNorm2d(MultiScaleTcn.width), nn.ReLU(), nn.Dropout(_DROPOUT)
        )

    def forward(self, maps: Tensor) -> Tensor:
        joined: Tensor = self.rest(torch.cat([branch(maps) for branch in self.branches], dim=1))
        return joined


class Summary(nn.Module):
    """torchvision's ViT encoder, which gives its class token. The steps are patches or frames."""

    def __init__(self, steps: int, width: int, layers: int, heads: int) -> None:
        super().__init__()
        self.width, self.token = width, nn.Parameter(torch.zeros(1, 1, width))
        self.encoder = Encoder(steps + 1, layers, heads, width, 4 * width, 0, 0)

    def forward(self, sequence: Tensor) -> Tensor:
        token = self.token.expand(sequence.shape[0], -1, -1)
        encoded: Tensor = self.encoder(torch.cat([token, sequence], dim=1))
        return encoded[:, 0]


class Lstm(nn.Module):
    """Its last output; or with `attention`, a mean of them all, weighted by additive attention."""

    width = 128

    def __init__(self, given: int, *, attention: bool = False) -> None:
        super().__init__()
        self.lstm = nn.LSTM(given, self.width, batch_first=True)
        # As in Keras, it starts by remembering. The second quarter of the biases is that gate's.
        nn.init.ones_(self.lstm.get_parameter("bias_ih_l0")[self.width : 2 * self.width])
        layers = nn.Linear(self.width, self.width), nn.Tanh(), nn.Linear(self.width, 1, bias=False)
        self.scores = nn.Sequential(*layers) if attention else None

    def forward(self, sequence: Tensor) -> Tensor:
        with in_float32(sequence.device):  # Not every device has an LSTM in bfloat16.
            outputs: Tensor = self.lstm(sequence.float())[0]
        if self.scores is None:
            return outputs[:, -1]
        return (outputs * torch.softmax(self.scores(outputs), dim=1)).sum(dim=1)
