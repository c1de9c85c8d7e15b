"""`compact` and `compact-video` under one last layer."""

import torch
from torch import Tensor, nn

from lipcmd_collect.models.networks.compact import Compact
from lipcmd_collect.models.networks.compact_video import CompactVideo
from lipcmd_collect.models.networks.learner import is_present

_HIDDEN_SHARE = 0.3  # Of training takes, for each signal. No take loses both.


class CompactFused(nn.Module):
    """A signal that is missing, which is all zeros, adds nothing to the logits.

    Training hides one signal of many takes, so that each learns to name the word alone.
    """

    def __init__(self, shapes: tuple[tuple[int, ...], tuple[int, ...]], words: int) -> None:
        super().__init__()
        self.audio, self.video = Compact(shapes[0], words), CompactVideo(shapes[1], words)
        width = sum(each.last.pop(-1).weight.shape[1] for each in (self.audio, self.video))  # type: ignore[index, misc]
        self.last = nn.Linear(width, words)

    def forward(self, audio: Tensor, video: Tensor) -> Tensor:
        heard, seen = (is_present(each)[:, None] for each in (audio, video))
        if self.training:
            draws = torch.rand(heard.shape, device=audio.device)
            both = heard & seen
            heard = heard & ~(both & (draws < _HIDDEN_SHARE))
            seen = seen & ~(both & (draws > 1 - _HIDDEN_SHARE))
        features = torch.cat([self.audio(audio) * heard, self.video(video) * seen], dim=1)
        logits: Tensor = self.last(features)
        return logits
