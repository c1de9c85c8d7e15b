"""The video papers' augmentations. A batch is (takes, frames, height, width).

All the frames of a take are changed alike.
"""

import torch
from torch import Tensor
from torchvision import tv_tensors
from torchvision.transforms import v2

from lipcmd_collect.protocol.signal_settings import SignalSettings

MAX_SHIFT = 4 / 96  # Of a side.


def unchanged(batch: Tensor, takes: SignalSettings) -> Tensor:
    return batch


def shift_and_flip(batch: Tensor, takes: SignalSettings) -> Tensor:
    """The networks crop the middle, so a shift makes that a random crop. Half are mirrored.

    torchvision's own would draw one crop for the whole batch, and on the host.
    """
    rows, columns = (_shifted(len(batch), side, batch.device) for side in batch.shape[2:])
    mirrored = torch.rand(len(batch), 1, device=batch.device) < 0.5
    columns = torch.where(mirrored, columns.flip(1), columns)
    batch = batch.gather(2, rows[:, None, :, None].expand_as(batch))
    return batch.gather(3, columns[:, None, None, :].expand_as(batch))


def rand_augment(batch: Tensor, operations: int) -> Tensor:
    """Of bytes. It chooses its operations on the host, so it runs before the step."""
    change = v2.RandAugment(operations, interpolation=v2.InterpolationMode.BILINEAR)
    return torch.stack([change(tv_tensors.Video(clip[:, None]))[:, 0] for clip in batch])


def _shifted(takes: int, side: int, device: torch.device) -> Tensor:
    most = round(MAX_SHIFT * side)
    shifts = torch.randint(-most, most + 1, (takes, 1), device=device)
    return (shifts + torch.arange(side, device=device)).clamp(0, side - 1)
