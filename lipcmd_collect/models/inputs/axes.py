"""What each axis of the models' inputs is, for an export."""

from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.acoustic.doppler import HOPS_PER_SECOND
from lipcmd_collect.signals.acoustic.echo import echo_distances_cm
from lipcmd_collect.signals.acoustic.features import (
    AxisFacts,
    distance_axis,
    doppler_axis,
    time_axis,
)
from lipcmd_collect.signals.acoustic.inputs import BASEBAND_HZ, BINS
from lipcmd_collect.signals.acoustic.response import demodulator
from lipcmd_collect.signals.acoustic.sound_paths import layout_of


def gradient_axes(audio: Audio) -> list[AxisFacts]:
    rows = layout_of(audio).rows
    return [
        {"name": "path", "values": _paths(audio)},
        distance_axis(audio.rate, rows) if rows else doppler_axis(),
        time_axis(HOPS_PER_SECOND),
    ]


def baseband_axes(audio: Audio) -> list[AxisFacts]:
    _, rows, taps = layout_of(audio)
    places = [f", {cm:.1f} cm" if rows else "" for cm in echo_distances_cm(audio.rate, taps)]
    names = [
        f"{path}{place}, {part}"
        for path in _paths(audio)
        for place in places
        for part in ("real", "imaginary")
    ]
    return [{"name": "signal", "values": names}, time_axis(BASEBAND_HZ)]


def frequency_axes(audio: Audio) -> list[AxisFacts]:
    spectra = [f"log {name} {n}" for name in ("DFT", "PSD") for n in range(1, BINS + 1)]
    names = ["mean of the log DFT", "variance of the log DFT", "Doppler shift", *spectra]
    return [{"name": "feature", "values": names}]


def _paths(audio: Audio) -> list[str]:
    (paths, rows, _), hz = layout_of(audio), demodulator(audio.stimulus, audio.rate).hz
    return [
        f"microphone {microphone + 1}, " + (f"speaker {at + 1}" if rows else f"{hz[at]:.0f} Hz")
        for microphone, at in paths
    ]
