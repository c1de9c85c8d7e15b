"""A stimulus as lines to paste into a protocol."""

from typing import Any

import tomlkit

from lipcmd_collect.signals.acoustic.stimulus import Stimulus, Sweeps, Tones

WHERE_TO_PASTE = "above its first [table], in place of its rate, channels and stimulus"
WAVEFORM_FILE = "period.wav"


def protocol_keys(stimulus: Stimulus, rate: int, channels: int) -> dict[str, Any]:
    """A waveform's file is only named."""
    keys: dict[str, Any] = {"sample_rate": rate, "channels": channels}
    level = {} if stimulus.level_dbfs == Tones().level_dbfs else {"level_dbfs": stimulus.level_dbfs}
    if isinstance(stimulus, Tones):
        hz = stimulus.frequencies_hz
        return keys | {"tone": {"frequency_hz": hz[0] if len(hz) == 1 else list(hz), **level}}
    if not isinstance(stimulus, Sweeps):
        return keys | {"waveform": {"file": WAVEFORM_FILE, **level}}
    period = stimulus.period_frames
    return keys | {
        "sweep": [
            {"from_hz": each.from_hz, "to_hz": each.to_hz, "period_frames": period}
            | ({"sweep_frames": each.frames} if each.frames < period else {})
            | level
            for each in stimulus.sweeps
        ]
    }


def protocol_lines(stimulus: Stimulus, rate: int, channels: int) -> str:
    return tomlkit.dumps(protocol_keys(stimulus, rate, channels))
