"""`signals.acoustic.interference` in the graph: other steady tones are found and subtracted."""

import math
from functools import partial

import numpy as np
from numpy.polynomial.legendre import legvander

from lipcmd_collect.models.exporting.arithmetic import (
    Complex,
    double,
    identity,
    inverse,
    matmul,
    median,
    pieces,
    single,
    waves,
)
from lipcmd_collect.models.exporting.graph import (
    Value,
    concatenate,
    constant,
    if_else,
    repeat,
    where,
)
from lipcmd_collect.signals.acoustic import interference
from lipcmd_collect.signals.acoustic.baseband import baseband_hop, demodulate, jumps

Hertz = tuple[float, ...]


def without_other_tones(samples: Value, rate: int, carriers_hz: Hertz) -> Value:
    size = interference.piece_frames(rate)
    window, band, min_levels = interference.search_band(size, rate, carriers_hz)
    last = interference.PIECES - 1

    def spectrum(piece: int) -> Value:
        start = (samples.length() - size) * piece // last
        sizes = abs(_fft(samples[start : start + size] * window, size, band))
        return sizes / math.sqrt(size)

    def stands_out(sizes: Value) -> Value:
        groups = sizes.reshape(-1, neighbours := interference.NEIGHBOUR_BINS)
        noise = groups.smallest(neighbours // 2 + 1, ordered=False)[0].max(-1)
        carrier = sizes[[round(hz * size / rate) - band.start for hz in carriers_hz]].max()
        prominent = groups > interference.MIN_PROMINENCE * noise[:, None]
        return prominent.reshape(-1) & (sizes > min_levels * (carrier + interference.FLOOR))

    def search() -> Value:
        each = [middle if at == last // 2 else spectrum(at) for at in range(last + 1)]
        sizes = median(concatenate([sizes[:, None] for sizes in each], 1))
        before, after = (sizes[np.roll(np.arange(len(min_levels)), by)] for by in (1, -1))
        peaks = (sizes >= before) & (sizes > after) & stands_out(sizes)
        count = peaks.count().at_most(interference.MAX_TONES)
        bins = where(peaks, -sizes, 0).smallest(interference.MAX_TONES)[1][:count] + band.start
        subtract = partial(_subtract, samples, rate, carriers_hz, double(bins) / size)
        return if_else(count > 0, subtract, lambda: samples)

    middle = spectrum(last // 2)
    return if_else(stands_out(middle).count() > 0, search, lambda: samples)


def _fft(samples: Value, size: int, band: slice) -> Complex:
    """In two matrix products, which take a fraction of the time of onnxruntime's own DFT."""
    rows = interference.NEIGHBOUR_BINS
    down, across = np.arange(rows), np.arange(size // rows)
    first = matmul(samples.reshape(rows, -1).T, waves(down, -down / rows)) * waves(
        across, -down / size
    )
    second = waves(np.arange(band.start, band.stop, rows) / -size, across) @ first
    return second.map(lambda part: part.reshape(-1))


def _subtract(samples: Value, rate: int, carriers_hz: Hertz, tones: Value) -> Value:
    """`tones` are in turns a frame."""
    size, length = interference.BLOCK_POINTS * baseband_hop(rate), samples.length()
    hop = interference.HOP_POINTS * baseband_hop(rate)
    others = _design(tones, interference.TONE_DEGREE, size)
    own = _design(double(np.divide(carriers_hz, rate)), interference.CARRIER_DEGREE, size)
    design = concatenate([own, others])
    exact = double(design)
    gram = exact @ exact.T + interference.RIDGE * size * identity(design.length(0))
    solver = single(inverse(gram) @ exact).T
    steps = _steps(size, rate, carriers_hz)
    to_tones, to_misfit = solver[:, own.length(0) :], steps - solver @ (design @ steps)
    taper = np.hanning(size + 2)[1:-1]

    def add_blocks(number: Value, sums: Value) -> Value:
        first = where(number < size // hop, number * hop, length % size)
        blocks = pieces(samples[first:], size)
        misfit = blocks @ to_misfit
        # Scaled, as float32 could not hold the weights of both a loud take and a silent one.
        weight = level / ((misfit * misfit).sum(1)[:, None] + interference.FLOOR)
        weight = weight * weight
        parts = (weight * (blocks @ to_tones)) @ (others * taper), weight * taper
        found = concatenate([part.reshape(1, -1) for part in parts])
        return sums + found.pad(first, length - first - found.length())

    level = (samples * samples).mean().sqrt() * 1e-6 + interference.FLOOR
    offsets = (length % hop > 0).astype(np.int64) + size // hop
    sums = repeat(offsets, add_blocks, constant([[0], [0]]).pad(0, length - 1))
    return samples - sums[0] / sums[1]


def _design(turns: Value, degree: int, size: int) -> Value:
    """(waves, frames): the cosine and the sine of each frequency, times each polynomial."""
    tones = waves(turns, np.arange(size))
    polynomials = legvander(np.linspace(-1, 1, size), degree).T
    return (concatenate([tones.real, tones.imag])[:, None] * polynomials).reshape(-1, size)


def _steps(size: int, rate: int, carriers_hz: Hertz) -> Value:
    """From a block to the jumps of its carriers. That is linear, so impulses tell it."""
    impulses = np.eye(size, dtype=np.float32)
    heard = [demodulate(each, rate, carriers_hz, baseband_hop(rate)) for each in impulses]
    return constant(jumps(np.array(heard)).reshape(size, -1).view(np.float32))
