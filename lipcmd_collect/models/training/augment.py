"""The paper's three augmentations, noise and trimming, drawn afresh for each take.

A batch is (takes, channels, rows, columns), with time along the columns. The channels of a
take show one movement, so all of them are changed alike.
"""

import torch
from torch import Tensor
from torch.nn import functional

from lipcmd_collect.protocol.signal_settings import SignalSettings
from lipcmd_collect.signals.acoustic.inputs import BASEBAND_HZ
from lipcmd_collect.signals.acoustic.response import demodulator
from lipcmd_collect.signals.acoustic.sound_paths import layout_of

# Shares of the height or the width. The paper gives none.
MAX_CROP = 0.07  # 0.2 s: how much people's reactions to the beep differ.
MAX_SCALE = 0.1
MAX_MASK = 0.07  # Shorter than a syllable, so that the word is still there.
CHANCE = 0.5  # That a take gets noise, and that it is scaled, or masked, along each axis.
MAX_NOISE = 3  # Against the take. With none, `compact` fails when the volume is 3 dB lower.
# In steps of a baseband signal.
_LEAD_STEPS, _TAIL_STEPS = (20, 120), (40, 140)  # Of stillness, which trimming keeps.
_SMOOTHING_STEPS = 8  # Lips are slower than that, and most of the noise is quicker.
_STILL_SHARE = 0.12  # Of a take's highest power: less is taken for stillness.
_FAINT_SHARE = 0.005  # Of a take's movement, at each end.


def augment(batch: Tensor, takes: SignalSettings) -> Tensor:
    audio = takes.audio
    if batch.ndim == 3:  # A signal is a picture of one row, which is neither scaled nor masked.
        band_hz = demodulator(audio.stimulus, audio.rate).points_per_second / 2
        noisy = add_noise(trim(batch), band_hz)
        return augment(noisy.unsqueeze(2), takes).squeeze(2)
    # A Doppler map's rows are speeds, with zero in the middle. An echo profile's are distances,
    # and to scale them about the middle would move the direct path.
    return mask(scale(crop(batch), rows=not layout_of(audio).rows))


def trim(signals: Tensor) -> Tensor:
    """Cut half of the takes close to their movement and centre them, as a stream's words are."""
    takes, width, device = len(signals), signals.shape[-1], signals.device
    ends = _FAINT_SHARE + (1 - 2 * _FAINT_SHARE) * torch.arange(2, device=device)
    first, last = movement_place(signals, ends.expand(takes, 2)).chunk(2, dim=1)
    first = first - torch.randint(*_LEAD_STEPS, (takes, 1), device=device)
    last = last + torch.randint(*_TAIL_STEPS, (takes, 1), device=device)
    steps = torch.arange(width, device=device)
    places = steps + (first + last - width) // 2
    places = torch.where((places >= first) & (places < last), places, -1)
    chosen = torch.rand(takes, 1, device=device) < CHANCE
    return columns_at(signals, torch.where(chosen, places, steps))


def movement_place(signals: Tensor, shares: Tensor) -> Tensor:
    """The columns by which those shares of each take's movement are done: (takes, shares)."""
    slow = functional.avg_pool1d(signals, _SMOOTHING_STEPS).square().sum(dim=1, keepdim=True)
    power = functional.avg_pool1d(slow, 3, 1, 1)
    done = (power - _STILL_SHARE * power.amax(dim=-1, keepdim=True)).clamp(min=0).sqrt().cumsum(-1)
    blocks = (done < shares[..., None] * done[..., -1:]).sum(dim=-1)
    return blocks * _SMOOTHING_STEPS + _SMOOTHING_STEPS // 2


def columns_at(signals: Tensor, places: Tensor) -> Tensor:
    """Each take's own columns. Outside the take there are zeros."""
    inside = places.clamp(0, signals.shape[-1] - 1)[:, None]
    return signals.gather(-1, inside.expand_as(signals)) * (inside == places[:, None])


def add_noise(signals: Tensor, band_hz: float) -> Tensor:
    """More of what a microphone's own noise puts into a baseband input, and then its scale again.

    That is the change of white noise, up to the highest frequency that the response carries.
    """
    takes, steps, device = len(signals), signals.shape[-1], signals.device
    hz = torch.fft.rfftfreq(steps, 1 / BASEBAND_HZ, device=device)
    gains = torch.sin(torch.pi * hz / BASEBAND_HZ) * (hz <= band_hz)
    noise = scaled(torch.fft.irfft(torch.fft.rfft(torch.randn_like(signals)) * gains, steps))
    levels, draws = torch.rand(2, takes, 1, 1, device=device)
    return scaled(signals + MAX_NOISE * levels * (draws < CHANCE) * noise * (signals != 0))


def crop(batch: Tensor) -> Tensor:
    """Drop columns on one side, and add as many zeros on the other."""
    takes, width = len(batch), batch.shape[-1]
    most = round(MAX_CROP * width)
    starts = torch.randint(2 * most + 1, (takes, 1, 1, 1), device=batch.device)
    columns = starts + torch.arange(width, device=batch.device)
    return functional.pad(batch, (most, most)).gather(-1, columns.expand_as(batch))


def scale(batch: Tensor, *, rows: bool = True) -> Tensor:
    """Stretch or squeeze the columns, and the `rows`, about the centre."""
    takes, device = len(batch), batch.device
    changes = MAX_SCALE * (2 * torch.rand(takes, 2, device=device) - 1)
    if not rows:
        changes[:, 1] = 0
    factors = 1 + changes * (torch.rand(takes, 2, device=device) < CHANCE)
    # As `affine_grid` would, but that copies numbers from the host, which no CUDA graph can.
    x, y = ((2 * torch.arange(n, device=device) + 1) / n - 1 for n in batch.shape[:-3:-1])
    grid = torch.stack(torch.meshgrid(x, y, indexing="xy"), dim=-1) * factors[:, None, None]
    return functional.grid_sample(batch, grid, align_corners=False)


def mask(batch: Tensor) -> Tensor:
    """Set one run of rows, and one of columns, to zero."""
    rows, columns = (_kept(len(batch), size, batch.device) for size in batch.shape[-2:])
    return batch * (rows[:, None, :, None] & columns[:, None, None, :])


def scaled(signals: Tensor) -> Tensor:
    """To a mean square of 1."""
    power = signals.square().mean(dim=(1, 2), keepdim=True)
    return signals * power.clamp(min=torch.finfo(power.dtype).tiny).rsqrt()


def _kept(takes: int, size: int, device: torch.device) -> Tensor:
    lengths = torch.randint(round(MAX_MASK * size) + 1, (takes, 1), device=device)
    lengths *= torch.rand(takes, 1, device=device) < CHANCE
    starts = (torch.rand(takes, 1, device=device) * (size - lengths + 1)).long()
    indices = torch.arange(size, device=device)
    return (indices < starts) | (indices >= starts + lengths)
