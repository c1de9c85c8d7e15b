"""A lab's own waveform: reading its file, and checking that it can be played."""

import math
from base64 import b64encode
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from lipcmd_collect.errors import ProtocolError
from lipcmd_collect.names import counted
from lipcmd_collect.protocol.signal_settings import MAX_CHANNELS
from lipcmd_collect.signals.acoustic.stimulus import (
    MAX_PERIOD_SECONDS,
    MIN_HZ,
    Waveform,
    max_frequency_hz,
)
from lipcmd_collect.signals.acoustic.synthesis import spectrum_of
from lipcmd_collect.signals.acoustic.units import Samples

MAX_FILE_SECONDS = 60
_MAX_SHARE_OUTSIDE = 0.01  # Of a speaker's power. A seam leaks less, and that is filtered out.
_SAME_DB = -60  # Between the repeats of a period, which may each have their own dither.


def read_waveform(path: Path) -> tuple[dict[str, Any], int]:
    """The keys of `WaveformSettings`, and the file's rate."""
    try:
        with soundfile.SoundFile(path) as file:
            if not 2 <= file.frames <= MAX_FILE_SECONDS * file.samplerate:
                held = counted(file.frames, "frame")
                raise ProtocolError(f"{path} holds {held}.", "Save one period.")
            if file.channels > MAX_CHANNELS:
                raise ProtocolError(
                    f"{path} has {file.channels} channels.", f"Keep at most {MAX_CHANNELS}."
                )
            samples, rate = file.read(dtype="float32", always_2d=True).T, file.samplerate
    except soundfile.LibsndfileError:
        raise ProtocolError(f"{path} is no sound file.", "Save it as WAV.") from None
    period = _one_period(samples, rate).astype("<f4")
    return {"period_frames": period.shape[1], "samples": b64encode(period.tobytes()).decode()}, rate


def check_waveform(waveform: Waveform) -> None:
    """Raises `ValueError`."""
    frames, rate = waveform.period_frames, waveform.rate
    if len(waveform.data) % (4 * frames) or not 1 <= waveform.speakers <= MAX_CHANNELS:
        raise ValueError("waveform: its samples do not fill its period; name its file instead")
    if frames > (longest := round(MAX_PERIOD_SECONDS * rate)):
        raise ValueError(
            f"waveform: it repeats only every {frames} frames, too slow to follow the lips; save "
            f"whole periods of at most {longest} frames, or list steady tones under [tone]"
        )
    period = np.frombuffer(waveform.data, "<f4").reshape(-1, frames)
    if not np.isfinite(period).all():
        raise ValueError("waveform: it holds samples that are not numbers; save it again")
    hz, amplitudes = spectrum_of(period, rate)
    highest = max_frequency_hz(rate)
    for number, power in enumerate(np.abs(amplitudes) ** 2, 1):
        if not (whole := power[1:].sum()):
            raise ValueError(f"waveform: channel {number} is silent; leave it out")
        for outside, problem in (
            ((hz > 0) & (hz < MIN_HZ), f"is audible, under {MIN_HZ} Hz; move it up"),
            (hz > highest, f"lies over the {highest} Hz that its rate carries; raise the rate"),
        ):
            if (share := power[outside].sum() / whole) > _MAX_SHARE_OUTSIDE:
                raise ValueError(f"waveform: {share:.0%} of channel {number}'s power {problem}")
    if len(tones := waveform.spectrum.occupied().frequencies_hz) == 1:
        raise ValueError(
            f"waveform: it is one steady tone; put [tone] with frequency_hz = {tones[0]:.0f} in "
            "its place"
        )


def _one_period(samples: Samples, rate: int) -> Samples:
    """A file that holds its period several times over has only multiples of that frequency."""
    if not (np.isfinite(samples).all() and samples.any()):
        return samples
    frames = samples.shape[1]
    hz = spectrum_of(samples, rate).occupied(_SAME_DB).frequencies_hz
    repeats = math.gcd(frames, *np.rint(hz * frames / rate).astype(int))
    too_long = frames > MAX_PERIOD_SECONDS * rate
    return samples[:, : frames // repeats] if too_long and repeats < frames else samples
