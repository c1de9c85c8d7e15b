"""What differs between people and takes: pace, framing and light. Drawn afresh for each clip.

A batch is (takes, frames, height, width), from 0 for black to 1 for white.
"""

import torch
from torch import Tensor
from torch.nn import functional

from lipcmd_collect.models.training.augment import augment
from lipcmd_collect.protocol.signal_settings import SignalSettings

MAX_TIME_SHIFT = 0.1  # Of the clip's length: at each end, and in the middle.
MAX_SHIFT = 0.1  # Of the picture's side.
MAX_LOG_SCALE = 0.2  # Of the width and the height, each by itself.
MAX_TURN = 0.1  # Radians.
MAX_LOG_GAMMA = 0.5
SHADING = 0.15  # The standard deviation of the light's logarithm, over the picture.
UNWARPED_SHARE = 0.15  # Every warp blurs, and the clips that a model is asked about are sharp.
_BLACK = 0.02  # Added, so that black has a logarithm.


def warp_and_relight(clips: Tensor, takes: SignalSettings) -> Tensor:
    kept = torch.rand(len(clips), 1, 1, 1, device=clips.device) < UNWARPED_SHARE
    return relight(torch.where(kept, clips, warp_picture(warp_time(clips))))


def augment_both(batch: tuple[Tensor, Tensor], takes: SignalSettings) -> tuple[Tensor, Tensor]:
    """A missing signal stays zeros."""
    audio, video = batch
    return augment(audio, takes), warp_and_relight(video, takes) * video.amax(
        (1, 2, 3), True
    ).sign()


def warp_time(clips: Tensor) -> Tensor:
    """Move both ends, and change the pace between them smoothly. Time never runs backwards."""
    frames = torch.arange(clips.shape[1], device=clips.device)
    at = frames / (len(frames) - 1)
    bends = torch.stack([1 - at, at, torch.sin(torch.pi * at), torch.sin(2 * torch.pi * at) / 2])
    places = (at + MAX_TIME_SHIFT * _uniform(clips, len(bends)) @ bends).clamp(0, 1)
    shares = (1 - (places[..., None] * (len(frames) - 1) - frames).abs()).clamp(min=0)
    return (shares @ clips.flatten(2)).view_as(clips)


def warp_picture(clips: Tensor) -> Tensor:
    """Shift, stretch and turn all of a clip's frames alike, and mirror half of the clips."""
    wide, high, turn, right, down, side = _uniform(clips, 6).unbind(1)
    across = torch.stack([(MAX_LOG_SCALE * wide).exp(), -MAX_TURN * turn, 2 * MAX_SHIFT * right])
    along = torch.stack([MAX_TURN * turn, (MAX_LOG_SCALE * high).exp(), 2 * MAX_SHIFT * down])
    affine = torch.stack([torch.where(side < 0, -across, across), along]).permute(2, 0, 1)
    x, y = ((2 * torch.arange(n, device=clips.device) + 1) / n - 1 for n in clips.shape[:1:-1])
    x, y = torch.meshgrid(x, y, indexing="xy")
    grid = torch.stack([x, y, torch.ones_like(x)], dim=-1).flatten(0, 1) @ affine.mT
    grid = grid.reshape(-1, *x.shape, 2)
    return functional.grid_sample(clips, grid, padding_mode="border", align_corners=False)


def relight(clips: Tensor) -> Tensor:
    """Another gamma, and light that falls unevenly."""
    gamma = (MAX_LOG_GAMMA * _uniform(clips, 1, 1, 1)).exp()
    coarse = SHADING * torch.randn(len(clips), 1, 3, 3, device=clips.device)
    light = functional.interpolate(coarse, clips.shape[2:], mode="bilinear", align_corners=True)
    return ((clips + _BLACK).log() * gamma + light).exp()


def _uniform(clips: Tensor, *shape: int) -> Tensor:
    """From -1 to 1, for each clip."""
    return 2 * torch.rand(len(clips), *shape, device=clips.device) - 1
