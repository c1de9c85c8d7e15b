"""A recording as a figure, after figures 4 and 5 of the LIPCMD paper."""

import io
import warnings
from pathlib import Path

import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from lipcmd_collect.dataset.inspection import Inspection
from lipcmd_collect.errors import DataError
from lipcmd_collect.files.disk import write_durably
from lipcmd_collect.signals.acoustic.doppler import (
    HALF_BAND_HZ,
    HOPS_PER_SECOND,
    HOPS_PER_WINDOW,
    ROWS,
    doppler_map,
)
from lipcmd_collect.signals.acoustic.image import BRIGHTEST_DB, DARKEST_DB
from lipcmd_collect.study.provenance import Provenance, writing_outputs

_COLUMNS = 1200  # About one for each pixel.
_SPECTRUM_FRAMES = 1024
_FONTS = ("DejaVu Sans", "Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Yu Gothic")


def save_figure(take: Inspection, verdict: str, path: Path) -> None:
    """`verdict` goes under the title. The path ends in .png, .pdf or .svg."""
    if not take.image.size:
        raise DataError("This take has no audio to draw.", "Leave out --save to see its verdict.")
    data = _draw(take, verdict, path.suffix[1:].lower())
    if take.study and take.listed:
        made_from = Provenance.of(
            take.study, [take.listed.take.head.participant], [take.listed.take.id]
        )
        with writing_outputs(take.study, [path], "picture", made_from):
            write_durably(path, data)
    else:
        write_durably(path, data)


def _draw(take: Inspection, verdict: str, kind: str) -> bytes:
    figure = Figure(figsize=(9, 10), dpi=130, layout="constrained")
    wave, spectrum, *bands = figure.subplots(5, sharex=True, height_ratios=(0.7, 1, 1, 1, 1))
    _draw_wave(wave, take)
    _draw_spectrum(spectrum, take)
    _draw_bands(bands, take)
    bands[-1].set(xlabel="Time (s)", xlim=(0, take.seconds))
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


def _draw_wave(axes: Axes, take: Inspection) -> None:
    starts = np.arange(0, len(take.samples), max(len(take.samples) // _COLUMNS, 1))
    lows, highs = (edge.reduceat(take.samples, starts) for edge in (np.minimum, np.maximum))
    axes.fill_between(starts / take.rate, lows, highs, color="#3566d6", linewidth=0)
    title = "(a) Waveform"
    if take.movement:
        axes.axvspan(*take.movement, color="#e75263", alpha=0.25, linewidth=0)
        title += ", with the movement marked"
    axes.set_title(title, loc="left")
    axes.set_ylabel("Of full scale")


def _draw_spectrum(axes: Axes, take: Inspection) -> None:
    window = np.hanning(_SPECTRUM_FRAMES)
    starts = np.linspace(0, len(take.samples) - len(window), _COLUMNS, dtype=int)
    pieces = take.samples[starts[:, None] + np.arange(len(window))] * window
    levels = _dbfs(np.abs(np.fft.rfft(pieces)).T / window.sum())
    extent = (0, take.seconds, 0, take.rate / 2000)
    _show(axes, "(b) Spectrogram", levels, extent, (-120, 0), "dBFS")
    axes.set_ylabel("kHz")


def _draw_bands(bands: list[Axes], take: Inspection) -> None:
    magnitudes = doppler_map(take.samples, take.rate, take.stimulus.carrier_hz)
    levels, gradient = _dbfs(magnitudes), np.diff(magnitudes, prepend=magnitudes[:, :1])
    echo_db = DARKEST_DB + take.image / 255 * (BRIGHTEST_DB - DARKEST_DB)
    first = (HOPS_PER_WINDOW - 1) / 2 / HOPS_PER_SECOND  # A frame belongs to its window's middle.
    lowest = -HALF_BAND_HZ - HALF_BAND_HZ / ROWS  # The edge of row 0.
    extent = (first, first + levels.shape[1] / HOPS_PER_SECOND, lowest, lowest + 2 * HALF_BAND_HZ)
    loudest, reach = float(levels.max()), float(np.percentile(np.abs(gradient), 99.8)) or 1
    title = f"(c) Doppler map, around {take.stimulus.carrier_hz:,} Hz"
    _show(bands[0], title, levels, extent, (loudest + DARKEST_DB, loudest), "dBFS")
    title, limits = "(d) The same, with the tone taken out", (DARKEST_DB, BRIGHTEST_DB)
    _show(bands[1], title, echo_db, extent, limits, "dB against the tone")
    _show(bands[2], "(e) Signal gradient", gradient, extent, (-reach, reach), "", "RdBu_r")
    for axes in bands:
        axes.set_ylabel("Hz from the tone")


def _show(
    axes: Axes,
    title: str,
    values: NDArray[np.floating],
    extent: tuple[float, float, float, float],
    limits: tuple[float, float],
    unit: str,
    colours: str = "magma",
) -> None:
    image = axes.imshow(values, colours, aspect="auto", origin="lower", extent=extent, clim=limits)
    axes.figure.colorbar(image, label=unit, pad=0.01, aspect=12)
    axes.set_title(title, loc="left")


def _dbfs(magnitudes: NDArray[np.floating]) -> NDArray[np.floating]:
    return 20 * np.log10(2 * magnitudes + 1e-10)
