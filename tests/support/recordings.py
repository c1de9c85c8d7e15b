"""Simulated recordings of random stimuli, as another lab might have made them."""

import numpy as np

from lipcmd_collect.devices.simulator.device import Simulator
from lipcmd_collect.devices.simulator.room import Room
from lipcmd_collect.signals.acoustic.stimulus import Sweep, Sweeps, Tones, Waveform


def heard(stimulus, rate=48000, seconds=1.0, **room):
    """(microphones, frames) in which a word is mouthed."""
    device = Simulator(Room(rate, stimulus.speakers, take_seconds=seconds, **room))
    device.loop(stimulus.loop(rate))
    device.capture(rate // 5)
    device.on_prompt("p01", "help", {})
    device.capture(rate // 6)
    return device.capture(round(seconds * rate)).samples


def _tones(rng, rate, count):
    step = int(rng.choice([s for s in (150, 200, 350, 437, 700) if s * count <= 5400]))
    lowest = int(rng.integers(16000, 21500 - step * (count - 1)))
    lowest -= lowest % int(rng.choice([1, 50, step]))
    return Tones(tuple(range(lowest, lowest + step * count, step)))


def _sweeps(rng, rate, count):
    period = int(np.exp(rng.uniform(np.log(0.01), np.log(0.1))) * rate)
    frames = period if rng.random() < 0.6 else int(period * rng.uniform(0.6, 0.85))
    width, apart = int(rng.integers(1800, 4800 // count)), int(rng.choice([0, 200, 500]))
    lowest, way = int(rng.integers(15500, 16500)), rng.choice([1, 1, -1])
    bands = [(low, low + width)[::way] for low in (lowest, lowest + width + apart)[:count]]
    return Sweeps(period, rate, tuple(Sweep(*band, frames) for band in bands))


def _noise_loop(rng, rate, _):
    period = int(rng.uniform(0.01, 0.1) * rate)
    hz = np.fft.rfftfreq(period, 1 / rate)
    spectrum = ((hz > 17000) & (hz < 21000)) * np.exp(2j * np.pi * rng.random(len(hz)))
    return Waveform(period, rate, np.fft.irfft(spectrum, period).astype("<f4").tobytes())


KINDS = ((_tones, 1), (_tones, 5), (_tones, 15), (_sweeps, 1), (_sweeps, 2), (_noise_loop, 1))


def random_recording(seed):
    """Its stimulus, samples and rate. Seeds go through the kinds in turn."""
    rng = np.random.default_rng(seed)
    rate, (make, count) = int(rng.choice([44100, 48000, 96000])), KINDS[seed % len(KINDS)]
    stimulus = make(rng, rate, count)
    samples = heard(
        stimulus,
        rate,
        microphones=int(rng.choice([1, 2, 3])),
        latency_seconds=rng.uniform(0.02, 0.1),
        gain_db=rng.uniform(-12, -3),
        slope_db_per_khz=rng.uniform(-3, 1),
        clock_ppm=rng.choice([0, rng.uniform(-60, 60)]),
        reflectors=tuple((rng.uniform(5, 60), rng.uniform(0, 0.25)) for _ in range(2)),
        seed=str(seed),
    )
    return stimulus, samples, rate


def is_same(found, played):
    """Tones within 2 Hz, a period to the frame, and a sweep's ends within a tenth of its band."""
    if type(found) is not type(played):
        return False
    if isinstance(played, Tones):
        ours, theirs, within = found.frequencies_hz, played.frequencies_hz, 2
    elif (found.period_frames, found.rate) != (played.period_frames, played.rate):
        return False
    elif isinstance(played, Sweeps):
        ours, theirs = ([sweep[:2] for sweep in each.sweeps] for each in (found, played))
        within = np.ptp(theirs[0]) / 10
    else:
        return True
    return len(ours) == len(theirs) and np.allclose(ours, theirs, rtol=0, atol=within)
