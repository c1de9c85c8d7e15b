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
    windows,
)
from lipcmd_collect.models.exporting.graph import (
    Value,
    arange,
    concatenate,
    constant,
    if_else,
    op,
    where,
)
from lipcmd_collect.models.exporting.response import jumps, read
from lipcmd_collect.signals.acoustic import interference
from lipcmd_collect.signals.acoustic.baseband import baseband_hop
from lipcmd_collect.signals.acoustic.response import Demodulator

_LEVEL_SHARE = 1e-6


def without_other_tones(samples: Value, rate: int, carriers_hz: tuple[float, ...]) -> Value:
    size = interference.piece_frames(rate)
    window, band, min_levels = interference.search_band(size, rate, carriers_hz)
    last = interference.PIECES - 1
    fine = Demodulator(rate, carriers_hz, baseband_hop(rate), 2, periodic=False)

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
        subtract = partial(_subtract, samples, fine, double(bins) / size)
        return if_else(count > 0, subtract, lambda: samples)

    middle = spectrum(last // 2)
    return if_else(stands_out(middle).count() > 0, search, lambda: samples)


def _fft(samples: Value, size: int, band: slice) -> Complex:
    """In two matrix products, which take a fraction of the time of onnxruntime's own DFT."""
    rows = interference.NEIGHBOUR_BINS
    down, across = np.arange(rows), np.arange(size // rows)
    first = matmul(samples.reshape(rows, -1).T, waves(down, -down / rows))
    first = first * waves(across, -down / size)
    second = waves(np.arange(band.start, band.stop, rows) / -size, across) @ first
    return second.map(lambda part: part.reshape(-1))


def _subtract(samples: Value, reader: Demodulator, tones: Value) -> Value:
    """`tones` are in turns a frame."""
    size, length = interference.BLOCK_POINTS * reader.hop, samples.length()
    own = _design(double(np.divide(reader.hz, reader.rate)), interference.CARRIER_DEGREE, size)
    others = _design(tones, interference.TONE_DEGREE, size)
    design, taper = concatenate([own, others]), constant(np.hanning(size + 2)[1:-1])
    exact = double(design)
    # onnxruntime 1.20 would fuse a product and a transpose into an operator that lacks float64.
    gram = op("Einsum", exact, exact, equation="ik,jk->ij")
    gram = gram + interference.RIDGE * size * identity(design.length(0))
    solver = single(inverse(gram) @ exact).T
    design_jumps = _block_jumps(design.reshape(-1), reader, size)
    # Weights are relative, and float32 could not hold those of both loud and faint takes.
    level = (samples * samples).mean().sqrt() * _LEVEL_SHARE + interference.FLOOR

    def weighted_sums(first: int | Value, hop: int) -> list[Value]:
        """Of the tones and of their weights, over a block at every `hop` frames from `first`."""
        hops, overlap = pieces(samples[first:], hop), size // hop
        count = hops.length(0) - (overlap - 1)
        parts = [hops[at : count + at] @ solver[at * hop :][:hop] for at in range(overlap)]
        fit = op("Sum", *parts)
        misfit = _block_jumps(samples[first:], reader, hop) - fit @ design_jumps
        weight = level / ((misfit * misfit).sum(1)[None] + interference.FLOOR)
        weight = weight * weight
        sums, near = [], windows(hops.length(0) + overlap - 1, overlap)
        for sizes, shapes in (weight * fit.T[own.length(0) :], others * taper), (weight, taper):
            # Each hop lies in so many blocks, in the last part of the earliest.
            blocks = sizes.pad(overlap - 1, overlap - 1).T[near].reshape(hops.length(0), -1)
            shapes = op("Transpose", shapes.reshape(-1, overlap, hop), perm=[1, 0, 2])
            total = (blocks @ shapes[np.arange(overlap)[::-1]].reshape(-1, hop)).reshape(-1)
            sums.append(total.pad(first, length - first - total.length()))
        return sums

    hop = interference.HOP_POINTS * reader.hop
    found, weights = weighted_sums(0, hop)
    last, last_weights = weighted_sums(length % size, size)
    new = single(length % hop > 0)  # Else the blocks that end with the take are among the others.
    return samples - (found + new * last) / (weights + new * last_weights)


def _block_jumps(samples: Value, reader: Demodulator, hop: int) -> Value:
    """(blocks, values): the `jumps` within a block at every `hop`, in phase with its start."""
    steps, every = jumps(read(samples, reader)), hop // reader.hop
    places = windows(steps.length(), interference.BLOCK_POINTS - interference.EDGE_POINTS, every)
    turns = waves(np.multiply(reader.hz, hop / reader.rate), arange(places.length(0)))
    within = (steps[:, places] * turns[..., None]).stacked()
    return op("Transpose", within, perm=[2, 0, 1, 3]).reshape(places.length(0), -1)


def _design(turns: Value, degree: int, size: int) -> Value:
    """(waves, frames): the cosine and the sine of each frequency, times each polynomial."""
    tones = waves(turns, np.arange(size))
    polynomials = legvander(np.linspace(-1, 1, size), degree).T
    return (concatenate([tones.real, tones.imag])[:, None] * polynomials).reshape(-1, size)
