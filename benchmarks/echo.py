"""Echo profiles on one thread: their speed beside SciPy, their error, and the distances they give.

Everything is simulated.
"""

import time
import timeit

import numpy as np
from scipy import signal
from threadpoolctl import threadpool_limits

from benchmarks.timing import print_table
from lipcmd_collect import echo_correlation, echo_distances_cm, echo_profile
from tests.support.echoes import ONE_SWEEP, RATE, TWO_SWEEPS, heard, plain_correlation

ROUNDS = 15
PLACES = 100
LAG = 4  # Periods, or 48 ms, as in the pictures.
SEED = 1000  # The tests use none from here on.
FRAMES = TWO_SWEEPS.period_frames
FILTERS = [
    signal.butter(5, each[:2], "bandpass", fs=RATE, output="sos") for each in TWO_SWEEPS.sweeps
]


def with_scipy(samples, periods):
    """The usual way: a filter for each band, then one long correlation, cut into periods."""
    count = samples.shape[1] // FRAMES
    return [
        np.abs(signal.correlate(signal.sosfilt(band, microphone), period))[: count * FRAMES]
        .reshape(count, FRAMES)
        .T
        for microphone in samples
        for band, period in zip(FILTERS, periods, strict=True)
    ]


def speed():
    take, drifting = (
        heard(TWO_SWEEPS, 2.5, moving=(3, 0.03), start=100, clock_ppm=ppm) for ppm in (0, 40)
    )
    periods, seconds = TWO_SWEEPS.period, np.arange(FRAMES) / RATE
    plain = np.array([signal.chirp(seconds, a, FRAMES / RATE, b) for a, b, _ in TWO_SWEEPS.sweeps])
    entries = {
        "SciPy filter and correlation": (lambda: with_scipy(take, periods), ""),
        "80 delays": (lambda: echo_profile(take, periods), "20x"),
        "All 576": (lambda: echo_profile(take, periods, FRAMES), "5x"),
        "80 delays, clocks 40 ppm apart": (lambda: echo_profile(drifting, periods), "20x"),
        "All 576, clocks 40 ppm apart": (lambda: echo_profile(drifting, periods, FRAMES), "5x"),
        "80 delays, sweeps that click": (lambda: echo_profile(take, plain), "20x"),
        "All 576, sweeps that click": (lambda: echo_profile(take, plain, FRAMES), "5x"),
    }
    # In turns, so that a busy moment costs every entry alike.
    turns = [
        [min(timeit.repeat(job, timer=time.process_time, number=1)) for job, _ in entries.values()]
        for _ in range(ROUNDS)
    ]
    taken = np.median(turns, axis=0)
    print_table(
        ("2.5 s, two sweeps by two microphones", "CPU ms", "Ratio", "Target"),
        [
            (name, f"{each * 1000:.2f}", f"{taken[0] / each:.1f}x", target)
            for (name, (_, target)), each in zip(entries.items(), taken, strict=True)
        ],
    )
    worst = max(error(each, period) for each in take for period in (*periods, *plain))
    print(f"Worst error against plain circular correlation: {worst:.0e} of the peak (1e-05).\n")


def error(samples, period):
    expected = plain_correlation(samples, period)
    found = echo_correlation(samples, period, range(FRAMES), align=False).real
    return np.abs(found - expected).max() / expected.max()


def misread_cm(stimulus, cm, gain, moves, seed):
    """On the worst path. A still reflector is the highest peak beyond the direct path's own."""
    rng, delays = np.random.default_rng(seed), range(-10, 320)
    where = {"moving": (cm, gain)} if moves else {"reflectors": ((cm, gain),)}
    start, ppm = int(rng.integers(FRAMES)), rng.uniform(-50, 50)
    samples = heard(stimulus, start=start, seed=seed, clock_ppm=ppm, **where)
    echoes = echo_correlation(samples, stimulus.period, delays)
    distances = echo_distances_cm(RATE, delays)
    from_hz, to_hz, _ = stimulus.sweeps[0]
    beyond = np.array(delays) > 1.2 * RATE / (to_hz - from_hz)
    change = echoes[..., LAG:] - echoes[..., :-LAG]
    strengths = np.abs(change if moves else echoes * beyond[:, None])
    return np.abs(distances[np.square(strengths).sum(axis=3).argmax(axis=2)] - cm).max()


def distances():
    places, rows = np.sort(np.random.default_rng(SEED).uniform(1, 100, PLACES)), []
    for name, stimulus in (("one of 3 kHz", ONE_SWEEP), ("two of 2 kHz", TWO_SWEEPS)):
        for moves, gain in ((True, 0.03), (True, 0.3), (False, 0.3), (False, 0.1)):
            errors = np.array(
                [misread_cm(stimulus, cm, gain, moves, SEED + n) for n, cm in enumerate(places)]
            )
            missed = f"{places[errors > 1].max():.0f} cm" if errors.max() > 1 else "none"
            kind = f"{'moving' if moves else 'still'}, gain {gain}"
            rows.append((name, kind, (errors <= 1).sum(), f"{errors.max():.1f}", missed))
    within = f"Of {PLACES} from 1 to 100 cm, within 1 cm"
    print_table(("Sweeps", "Reflector", within, "Worst, cm", "Furthest miss"), rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        speed()
        distances()
