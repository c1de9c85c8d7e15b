"""Movements that are no word, made from a batch of takes, so that they suit any recordings.

As in `augment`, nothing here reads a tensor's value or copies from the host.
"""

import torch
from torch import Tensor
from torch.nn import functional

from lipcmd_collect.models.training.augment import columns_at, movement_place, scaled

_MIDDLE = (0.3, 0.7)  # Of a take's movement: where it is cut.
_MAX_SWINGS = 7
_LOG_SWING_STEPS = (2.7, 4.8)  # From 75 ms to 0.6 s.
_LOG_SWING_RADIANS = (-0.3, 2.3)  # At 20 kHz, from 1 mm to 14 mm.
_MAX_NOISE = 0.7
_STOPS = 5  # Of a clip that is played to and fro.


def echo_outliers(batch: Tensor, labels: Tensor, count: int) -> Tensor:
    """Of the first takes: played backwards, or spliced or overlaid with one of the last.

    A complex signal may also move the other way, be the echo of one swinging thing, or be noise.
    """
    takes, others = batch[:count].flatten(1, -2), batch[-count:].flatten(1, -2)
    # Two takes of one word would make that word again.
    same = (labels[:count] == labels[-count:])[:, None, None]
    others = torch.where(same, others.flip(-1), others)
    cut, other_cut = (movement_place(each, _uniform(takes, *_MIDDLE)) for each in (takes, others))
    steps = torch.arange(takes.shape[-1], device=takes.device)
    others = columns_at(others, steps - cut + other_cut)
    kinds = [takes.flip(-1), torch.where((steps < cut)[:, None], takes, others), takes + others]
    if batch.ndim == 3:
        signs = 1 - 2 * (torch.arange(takes.shape[1], device=takes.device) % 2)
        swings = _swings(takes)
        stillness = torch.randn_like(takes).diff(prepend=takes[..., :1] * 0) * (takes != 0)
        kinds += [takes * signs[:, None], swings, swings, stillness]
    return scaled(_one_of(kinds)).view_as(batch[:count])


def clip_outliers(clips: Tensor) -> Tensor:
    """Played backwards, from the middle round to it, or to and fro at random."""
    takes, frames = clips.shape[:2]
    stops = torch.rand(takes, 1, _STOPS, device=clips.device) * frames
    order = functional.interpolate(stops, frames, mode="linear", align_corners=True)[:, 0].long()
    wandering = clips[
        torch.arange(takes, device=clips.device)[:, None], order.clamp(max=frames - 1)
    ]
    return _one_of([clips.flip(1), clips.roll(frames // 2, 1), wandering])


def _swings(takes: Tensor) -> Tensor:
    """The change of one reflector's echo, which moves from rest through random places to rest."""
    count, channels, width = takes.shape
    device = takes.device
    numbers = torch.arange(_MAX_SWINGS, device=device)
    swings = torch.randint(2, _MAX_SWINGS + 1, (count, 1), device=device)
    paces, places = torch.randn(2, count, _MAX_SWINGS, device=device)
    lengths = (_uniform(takes, *_LOG_SWING_STEPS) + paces / 4).exp() * (numbers < swings)
    ends = lengths.cumsum(dim=1) + (width - lengths.sum(dim=1, keepdim=True)) / 2
    places = places * _uniform(takes, *_LOG_SWING_RADIANS).exp() * (numbers < swings - 1)
    left = (ends[..., None] - torch.arange(-1, width, device=device)) / (lengths[..., None] + 1)
    done = torch.cos(torch.pi / 2 * left.clamp(0, 1)).square()
    phases = (places - places.roll(1, 1))[:, None] @ done
    phases = phases + 2 * torch.pi * torch.rand(count, channels // 2, 1, device=device)
    echo = torch.stack([phases.cos(), phases.sin()], dim=2).flatten(1, 2).diff()
    noise = _uniform(takes, 0, _MAX_NOISE)[..., None] * torch.randn_like(takes)
    return scaled(echo * takes.std(dim=-1, keepdim=True)) + noise


def _one_of(kinds: list[Tensor]) -> Tensor:
    takes, device = len(kinds[0]), kinds[0].device
    chosen = torch.randint(len(kinds), (takes,), device=device)
    return torch.stack(kinds)[chosen, torch.arange(takes, device=device)]


def _uniform(takes: Tensor, low: float, high: float) -> Tensor:
    return low + (high - low) * torch.rand(len(takes), 1, device=takes.device)
