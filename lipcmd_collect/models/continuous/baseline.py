"""Finding a baseline in a stream, where nobody was asked to keep still."""

from typing import NamedTuple

import numpy as np

from lipcmd_collect.models.take_files import why_unreadable
from lipcmd_collect.recorder.capture.setup_check import LISTEN_SECONDS
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.acoustic.baseband import magnitude
from lipcmd_collect.signals.acoustic.checks import Baseline, check_baseline
from lipcmd_collect.signals.acoustic.response import level_response
from lipcmd_collect.signals.acoustic.units import Samples
from lipcmd_collect.signals.verdict import Verdict

ABSENT = 0.1  # Of the stimulus's usual amplitude. A hand can weaken it, but only for a moment.
FADE_SECONDS = 0.1  # Left out where the stimulus comes or goes.


class FoundBaseline(NamedTuple):
    baseline: Baseline
    arrival_seconds: float  # From when the stimulus is there.


class NoBaseline(NamedTuple):
    samples: Samples
    verdict: Verdict

    def energy(self) -> float:
        return float(np.square(self.samples).sum())

    def cause(self, audio: Audio, lossy_codec: str = "") -> str:
        """It takes a while, as it looks for any other stimulus."""
        cause = why_unreadable(self.samples, audio.rate, audio.stimulus, self.verdict, lossy_codec)
        return cause or Verdict(self.verdict.reasons, imported=True).advice


def find_baseline(samples: Samples, audio: Audio) -> FoundBaseline | NoBaseline:
    """That of the calmest moment which would pass a set-up check."""
    length = min(round(LISTEN_SECONDS * audio.rate), samples.shape[1])
    found, failed = [], []
    for start in range(0, samples.shape[1] - length + 1, length // 4):
        part = samples[:, start : start + length]
        verdict, baseline = check_baseline(part, audio.rate, audio.stimulus)
        if baseline:
            found.append((start, baseline, part, verdict))
        else:
            failed.append(NoBaseline(part, verdict))
    if not found:
        return max(failed, key=NoBaseline.energy)._replace(samples=samples)
    _, baseline, part, verdict = min(found, key=lambda each: each[1].detector_rest_db)
    if why_unreadable(part, audio.rate, audio.stimulus, verdict):  # It is part of another stimulus.
        return NoBaseline(part, verdict)
    heard = found[0][0]
    reader, response = level_response(samples[0, : heard + length], audio.rate, audio.stimulus)
    sizes, before = magnitude(response), int(heard / audio.rate * reader.points_per_second)
    absent = np.flatnonzero(sizes[: before + 1] < ABSENT * np.median(sizes[before:])).tolist()
    arrival = (absent[-1] + 1) / reader.points_per_second + FADE_SECONDS if absent else 0
    return FoundBaseline(baseline, arrival)
