"""A recording as a figure, after figures 4 and 5 of the LIPCMD paper."""

import io
import math
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from string import ascii_lowercase
from typing import NamedTuple, TypeVar

import numpy as np
from matplotlib import colormaps, font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from lipcmd_collect.dataset.film_figure import draw_film
from lipcmd_collect.dataset.inspection import Inspection
from lipcmd_collect.dataset.sound_inspection import SoundInspection
from lipcmd_collect.errors import DataError
from lipcmd_collect.files.disk import write_durably
from lipcmd_collect.signals.acoustic.doppler import (
    HOPS_PER_SECOND,
    HOPS_PER_WINDOW,
    ROWS,
    doppler_map,
)
from lipcmd_collect.signals.acoustic.echo import echo_profile
from lipcmd_collect.signals.acoustic.image import (
    BRIGHTEST_DB,
    DARKEST_DB,
    ByteImage,
    drawn_delays,
    has_distances,
    row_axis,
)
from lipcmd_collect.signals.acoustic.phase import PHASE_LAG_SECONDS, tone_phase
from lipcmd_collect.signals.acoustic.response import demodulator
from lipcmd_collect.signals.acoustic.stimulus import Periodic, Stimulus
from lipcmd_collect.signals.acoustic.units import Samples
from lipcmd_collect.study.provenance import writing_outputs

_COLUMNS = 1200  # About one for each pixel.
_SPECTRUM_FRAMES = 1024
_FONTS = ("DejaVu Sans", "Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Yu Gothic")
_MAX_ACROSS = 4  # Microphones side by side.
_PANEL_INCHES = 2.05
_MAP_PANEL = 3
_FILM_HEIGHTS = (0.6, 0.6)
_TITLE_INCHES = 1.2
_MAX_LABELS = 8  # Of tones or speakers, on one panel.
_PROFILE_DB = 50  # Shown of an echo profile, from its peak down.
_MAP_LAG_SECONDS = (HOPS_PER_WINDOW - 1) / 2 / HOPS_PER_SECOND  # To a window's middle.
_LABEL_BOX = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1.5}

_Item = TypeVar("_Item")


class _Strips(NamedTuple):
    """A map for each tone or speaker, to be drawn one above the other."""

    values: NDArray[np.floating]  # (strips, rows, columns)
    names: Sequence[str]
    first_seconds: float = _MAP_LAG_SECONDS
    per_second: float = HOPS_PER_SECOND


def save_figure(take: Inspection, verdict: str, path: Path) -> None:
    """`verdict` goes under the title. The path ends in .png, .pdf or .svg."""
    if not (take.film or (take.sound and take.sound.image.size)):
        missing = " ".join(take.remarks) or "This take has no audio to draw."
        raise DataError(missing, "Leave out --save to see its verdict.")
    data = _draw(take, verdict, path.suffix[1:].lower())
    if take.owner:
        with writing_outputs(take.owner.study, [path], "picture", take.owner.made_from):
            write_durably(path, data)
    else:
        write_durably(path, data)


def _draw(take: Inspection, verdict: str, kind: str) -> bytes:
    sound, film = take.sound, take.film
    count = len(sound.samples) if sound else 1
    across = math.ceil(count / (down := math.ceil(count / _MAX_ACROSS)))
    heights = list(_panel_heights(sound)) if sound else []
    at = min(_MAP_PANEL, len(heights))  # The video's panels stand right over the map.
    heights[at:at] = _FILM_HEIGHTS if film else ()
    inches = down * _PANEL_INCHES * sum(heights) + (0 if sound else _TITLE_INCHES)
    figure = Figure(
        figsize=(9 if count == 1 else 7 * across, inches), dpi=130, layout="constrained"
    )
    for number, part in enumerate(figure.subfigures(down, across, squeeze=False).ravel()[:count]):
        panels = list(part.subplots(len(heights), sharex=True, height_ratios=heights))
        rest = panels[:at] + panels[at + len(_FILM_HEIGHTS) :] if film else panels
        if film:
            frames, opening = (at + 1, at) if sound else (at, at + 1)
            draw_film(panels[frames], panels[opening], film, take.seconds)
        if sound:
            _draw_microphone(rest, sound.samples[number], sound.image[number], sound)
        for letter, axes in zip(ascii_lowercase, panels, strict=False):
            axes.set_title(f"({letter}) {axes.get_title('left')}", loc="left")
        panels[-1].set(xlabel="Time (s)", xlim=(0, take.seconds))
        if count > 1:
            part.suptitle(f"Microphone {number + 1}", fontweight="bold")
    installed = set(font_manager.get_font_names())
    figure.suptitle(
        f"{take.title}\nVerdict: {verdict}",
        parse_math=False,
        fontfamily=[name for name in _FONTS if name in installed],
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(buffer := io.BytesIO(), format=kind)
    return buffer.getvalue()


def _panel_heights(take: SoundInspection) -> tuple[float, ...]:
    if has_distances(take.stimulus):
        strips = take.stimulus.speakers**0.6
        return 0.7, 1, strips, 1, strips
    strips = min(len(_tones_hz(take)), _MAX_LABELS) ** 0.4
    return 0.7, 1, strips, 1, strips, 0.8


def _tones_hz(take: SoundInspection) -> tuple[float, ...]:
    return demodulator(take.stimulus, take.rate).hz


def _draw_microphone(
    panels: Sequence[Axes], samples: Samples, image: ByteImage, take: SoundInspection
) -> None:
    wave, spectrum, whole, moving, change, *phase = panels
    _draw_wave(wave, samples, take)
    _draw_spectrum(spectrum, samples, take)
    if has_distances(stimulus := take.stimulus):
        _draw_echoes(whole, change, samples, stimulus)
        title, against = "What moves, in size or in phase", "stimulus"
    else:
        _draw_doppler(whole, change, samples, take)
        _draw_phase(phase[0], samples, take)
        title, against = "Doppler map, with the tone taken out", "tone"
        if _tones_hz(take)[1:]:
            title, against = "The maps together, with the tones taken out", "tones"
    echo_db = _Strips(DARKEST_DB + image[None] / 255 * (BRIGHTEST_DB - DARKEST_DB), [""])
    _show(
        moving, title, echo_db, stimulus, (DARKEST_DB, BRIGHTEST_DB), f"dB against\nthe {against}"
    )


def _draw_wave(axes: Axes, samples: Samples, take: SoundInspection) -> None:
    starts = np.arange(0, len(samples), max(len(samples) // _COLUMNS, 1))
    lows, highs = (edge.reduceat(samples, starts) for edge in (np.minimum, np.maximum))
    axes.fill_between(starts / take.rate, lows, highs, color="#3566d6", linewidth=0)
    title = "Waveform"
    if take.movement:
        axes.axvspan(*take.movement, color="#e75263", alpha=0.25, linewidth=0)
        title += ", with the movement marked"
    axes.set_title(title, loc="left")
    axes.set_ylabel("Of full scale")


def _draw_spectrum(axes: Axes, samples: Samples, take: SoundInspection) -> None:
    window = np.hanning(_SPECTRUM_FRAMES)
    starts = np.linspace(0, len(samples) - len(window), _COLUMNS, dtype=int)
    pieces = samples[starts[:, None] + np.arange(len(window))] * window
    levels = _decibels(2 * np.abs(np.fft.rfft(pieces)).T / window.sum())
    _draw_image(axes, levels, (0, take.seconds, 0, take.rate / 2000), (-120, 0), "dBFS")
    axes.set_title("Spectrogram", loc="left")
    axes.set_ylabel("kHz")


def _draw_doppler(whole: Axes, change: Axes, samples: Samples, take: SoundInspection) -> None:
    magnitudes = doppler_map(samples, take.rate, tones := _tones_hz(take))
    maps = _Strips(_decibels(2 * magnitudes), [f"{hz:,.0f}" for hz in tones])
    around = "each tone" if maps.names[1:] else f"{maps.names[0]} Hz"
    limits = ((loudest := float(maps.values.max())) + DARKEST_DB, loudest)
    _show(whole, f"Doppler map, around {around}", maps, take.stimulus, limits, "dBFS")
    _show_change(change, "Signal gradient", maps._replace(values=magnitudes), take.stimulus)


def _draw_phase(axes: Axes, samples: Samples, take: SoundInspection) -> None:
    phases = tone_phase(samples, take.rate, tones := _tones_hz(take))
    seconds = PHASE_LAG_SECONDS + np.arange(phases.shape[1]) / HOPS_PER_SECOND
    axes.set_prop_cycle(color=colormaps["viridis"](np.linspace(0.2, 0.9, len(phases))))
    lines = axes.plot(seconds, phases.T, linewidth=1)
    if len(lines) > 1:
        named = _some(zip(lines, tones, strict=True))
        axes.legend(
            [line for line, _ in named],
            [f"{hz:,.0f}" for _, hz in named],
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            fontsize="x-small",
            frameon=False,
            handlelength=1,
            labelspacing=0.2,
        ).set_in_layout(False)
    axes.set_title("Phase of each tone" if len(lines) > 1 else "Phase", loc="left")
    axes.set_ylabel("Radians")


def _draw_echoes(whole: Axes, change: Axes, samples: Samples, stimulus: Periodic) -> None:
    gains = echo_profile(samples, stimulus.period, drawn_delays(stimulus))
    names = [f"Speaker {number}" for number in range(1, len(gains) + 1)]
    profiles = _Strips(gains, names, 0, stimulus.rate / stimulus.period_frames)
    levels = profiles._replace(values=_decibels(gains))
    limits = ((loudest := float(levels.values.max())) - _PROFILE_DB, loudest)
    _show(whole, "Echo profile", levels, stimulus, limits, "Gain (dB)")
    _show_change(change, "Differential echo profile", profiles, stimulus)


def _show_change(axes: Axes, title: str, strips: _Strips, stimulus: Stimulus) -> None:
    change = np.diff(strips.values, prepend=strips.values[..., :1])
    # Not the very peak: a stimulus that sets in would dwarf any movement.
    reach = float(np.percentile(np.abs(change).max(axis=(0, 1)), 97)) or 1
    _show(axes, title, strips._replace(values=change), stimulus, (-reach, reach), "", "RdBu_r")


def _show(
    axes: Axes,
    title: str,
    strips: _Strips,
    stimulus: Stimulus,
    limits: tuple[float, float],
    unit: str,
    colours: str = "magma",
) -> None:
    axis, (count, _, columns) = row_axis(stimulus), strips.values.shape
    span = axis.high - axis.low
    lowest = axis.low - span / ROWS / 2  # The edge of row 0.
    last = strips.first_seconds + columns / strips.per_second
    extent = (strips.first_seconds, last, lowest, lowest + count * span)
    _draw_image(axes, strips.values.reshape(-1, columns), extent, limits, unit, colours)
    axes.set_title(title, loc="left")
    axes.set_ylabel("Hz from the tone" if axis.unit == "Hz" else "Distance (cm)")
    if count == 1:
        return
    axes.hlines(lowest + span * np.arange(1, count), *extent[:2], "#888", linewidth=0.8)
    if axis.unit == "Hz":
        axes.set_yticks(
            *zip(*_some(zip(span * np.arange(count), strips.names, strict=True)), strict=True)
        )
        axes.set_ylabel(f"Hz, each ±{axis.high:g}")
        return
    ticks = [cm for cm in axis.ticks(4) if cm < axis.high + axis.low / 2]
    axes.set_yticks(np.add.outer(span * np.arange(count), ticks).ravel(), ticks * count)
    for number, name in enumerate(strips.names, 1):
        place = 0.99, number / count - 0.02
        axes.text(*place, name, transform=axes.transAxes, ha="right", va="top", bbox=_LABEL_BOX)


def _draw_image(
    axes: Axes,
    values: NDArray[np.floating],
    extent: tuple[float, float, float, float],
    limits: tuple[float, float],
    unit: str,
    colours: str = "magma",
) -> None:
    image = axes.imshow(values, colours, aspect="auto", origin="lower", extent=extent, clim=limits)
    axes.figure.colorbar(image, label=unit, pad=0.01, aspect=12)


def _some(items: Iterable[_Item]) -> list[_Item]:
    """As many as can be labelled."""
    return (listed := list(items))[:: math.ceil(len(listed) / _MAX_LABELS)]


def _decibels(amplitudes: NDArray[np.floating]) -> NDArray[np.floating]:
    return 20 * np.log10(amplitudes + 1e-10)
