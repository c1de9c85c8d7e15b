"""LipReader's loss: equations 1 to 8 of the paper. Teachers are detached, so only students learn.

All of it is worked out in float32, whatever precision the network ran in.
"""

from contextlib import AbstractContextManager, nullcontext
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

TEMPERATURE = 3
ALPHA = 0.1
LAMBDA = 1e-6


class Outputs(NamedTuple):
    logits: Tensor  # Of the last classifier.
    students: list[Tensor]  # The logits of the intermediate classifiers.
    blocks: list[Tensor]  # Each ResBlock's feature maps, from the first.


def in_float32(device: torch.device) -> AbstractContextManager[Any]:
    """For a part of a network that bfloat16 does not suit."""
    lowered = torch.amp.is_autocast_available(device.type)
    return torch.autocast(device.type, enabled=False) if lowered else nullcontext()


def probability_loss(student: Tensor, teacher: Tensor) -> Tensor:
    """Equations 1 and 2, from logits."""
    student, teacher = (
        functional.log_softmax(logits.float() / TEMPERATURE, dim=1)
        for logits in (student, teacher.detach())
    )
    return functional.kl_div(student, teacher, reduction="batchmean", log_target=True)


def attention_map(block: Tensor) -> Tensor:
    """Equation 3."""
    return block.float().square().sum(dim=1, keepdim=True)


def attention_loss(student: Tensor, teacher: Tensor) -> Tensor:
    """Equation 4, from attention maps."""
    enlarged = functional.interpolate(teacher.detach(), student.shape[-2:], mode="bilinear")
    return functional.mse_loss(student, enlarged)


def word_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Equation 5."""
    return functional.cross_entropy(logits.float(), targets)


def total_loss(outputs: Outputs, words: Tensor) -> Tensor:
    """Equations 6 to 8, from the word loss. An ablation gives no students, or no blocks."""
    probabilities = sum(probability_loss(each, outputs.logits) for each in outputs.students)
    attention = sum(attention_loss(*pair) for pair in pairwise(map(attention_map, outputs.blocks)))
    return (1 - ALPHA) * words + ALPHA * probabilities + LAMBDA * attention
