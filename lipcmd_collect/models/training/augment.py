"""The paper's three augmentations, drawn afresh for each take of a batch, on the batch's device.

A batch is (takes, channels, rows, columns), with time along the columns. The channels of a
take show one movement, so all of them are changed alike.
"""

import torch
from torch import Tensor
from torch.nn import functional

# Shares of the height or the width. The paper gives none.
MAX_CROP = 0.07  # 0.2 s: how much people's reactions to the beep differ.
MAX_SCALE = 0.1
MAX_MASK = 0.07  # Shorter than a syllable, so that the word is still there.
CHANCE = 0.5  # That a take is scaled, or masked, along each axis.


def augment(batch: Tensor, *, echo_profiles: bool = False) -> Tensor:
    if batch.ndim == 3:  # A signal is a picture of one row, which is neither scaled nor masked.
        return augment(batch.unsqueeze(2)).squeeze(2)
    # A Doppler map's rows are speeds, with zero in the middle. An echo profile's are distances,
    # and to scale them about the middle would move the direct path.
    return mask(scale(crop(batch), rows=not echo_profiles))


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
    affine = functional.pad(torch.diag_embed(factors), (0, 1))
    grid = functional.affine_grid(affine, list(batch.shape), align_corners=False)
    return functional.grid_sample(batch, grid, align_corners=False)


def mask(batch: Tensor) -> Tensor:
    """Set one run of rows, and one of columns, to zero."""
    rows, columns = (_kept(len(batch), size, batch.device) for size in batch.shape[-2:])
    return batch * (rows[:, None, :, None] & columns[:, None, None, :])


def _kept(takes: int, size: int, device: torch.device) -> Tensor:
    lengths = torch.randint(round(MAX_MASK * size) + 1, (takes, 1), device=device)
    lengths *= torch.rand(takes, 1, device=device) < CHANCE
    starts = (torch.rand(takes, 1, device=device) * (size - lengths + 1)).long()
    indices = torch.arange(size, device=device)
    return (indices < starts) | (indices >= starts + lengths)
