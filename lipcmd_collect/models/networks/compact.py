"""A small network on the complex baseband signals, whose phase the paper's features drop."""

import torch
from torch import Tensor, nn

_FILTERS = 32
_TAPS = 25  # 125 ms, against the Doppler map's 200.
_REACH_TURNS = 0.2  # A sample: the filters start out spread over 40 Hz each way.
_STRIDE = 4
_MIXES = 4  # Any number of signals is mixed into at most so many, which keeps the model small.
_SPREAD = 2  # Of the first weights' logarithms, so that each mix starts with favourites of its own.
_CHANNELS = (64, 96, 128, 160)
_POWER_FLOOR = 0.05  # Of the input's mean power. Under it the logarithm would mostly show noise.


class Compact(nn.Module):
    """Learned complex filters, then convolutions along time.

    Each filter gives its power, and how far its phase turned since the step before. Neither
    depends on the echo's absolute phase, which half a centimetre of distance would reverse.
    All of a take's signals go through the same filters.
    """

    def __init__(self, shape: tuple[int, ...], words: int) -> None:
        super().__init__()
        offsets = torch.arange(_TAPS) - _TAPS // 2
        turns = torch.linspace(-_REACH_TURNS, _REACH_TURNS, _FILTERS)[:, None] * offsets
        window = torch.hann_window(_TAPS + 2, periodic=False)[1:-1]
        filters = torch.polar(window / window.sum(), 2 * torch.pi * turns)
        self.filters = nn.Parameter(torch.view_as_real(filters).permute(2, 0, 1).contiguous())
        signals = shape[0] // 2
        self.mix = _Mix(signals) if signals > 1 else nn.Identity()
        widths = (3 * _FILTERS * min(signals, _MIXES), *_CHANNELS)
        self.body = nn.Sequential(
            nn.BatchNorm1d(widths[0]),
            *(_ResidualBlock(widths[at], widths[at + 1]) for at in range(len(_CHANNELS))),
        )
        self.last = nn.Sequential(nn.Dropout(0.2), nn.Linear(_CHANNELS[-1], words))

    def forward(self, inputs: Tensor) -> Tensor:
        a, b = self.filters
        weights = torch.cat([torch.stack([a, -b], dim=1), torch.stack([b, a], dim=1)])
        signals = inputs.reshape(-1, 2, inputs.shape[-1])
        bands = nn.functional.conv1d(signals, weights, stride=_STRIDE, padding=_TAPS // 2).float()
        real, imaginary = bands[:, :_FILTERS], bands[:, _FILTERS:]
        x0, y0, x1, y1 = real[..., :-1], imaginary[..., :-1], real[..., 1:], imaginary[..., 1:]
        power = self.mix(real * real + imaginary * imaginary) / _POWER_FLOOR
        scale = _POWER_FLOOR * (1 + (power[..., :-1] + power[..., 1:]) / 2)
        turned = [self.mix(x1 * x0 + y1 * y0) / scale, self.mix(y1 * x0 - x1 * y0) / scale]
        maps = self.body(torch.cat([torch.log(1 + power[..., 1:]), *turned], dim=1))
        logits: Tensor = self.last(maps.mean(dim=-1))
        return logits


class _Mix(nn.Module):
    """A few weighted means over each take's signals, side by side.

    Of powers, these lift a movement out of the noise, and no signal can cancel another.
    """

    def __init__(self, signals: int) -> None:
        super().__init__()
        self.log_weights = nn.Parameter(_SPREAD * torch.randn(min(signals, _MIXES), signals))

    def forward(self, values: Tensor) -> Tensor:
        """From (takes x signals, filters, steps) to (takes, means x filters, steps)."""
        weights = self.log_weights.softmax(dim=1)
        filters, steps = values.shape[1:]
        means = weights @ values.reshape(-1, weights.shape[1], filters * steps)
        return means.reshape(-1, len(weights) * filters, steps)


class _ResidualBlock(nn.Module):
    """It halves the time steps."""

    def __init__(self, channels: int, new_channels: int) -> None:
        super().__init__()
        self.main = nn.Sequential(
            nn.Conv1d(channels, new_channels, 5, stride=2, padding=2, bias=False),
            nn.BatchNorm1d(new_channels),
            nn.ReLU(),
            nn.Conv1d(new_channels, new_channels, 5, padding=2, bias=False),
            nn.BatchNorm1d(new_channels),
        )
        self.skip = nn.Conv1d(channels, new_channels, 1, stride=2)

    def forward(self, maps: Tensor) -> Tensor:
        return torch.relu(self.main(maps) + self.skip(maps))
