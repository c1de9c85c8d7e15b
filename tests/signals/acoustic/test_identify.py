import numpy as np
import pytest
from scipy.signal import chirp

from lipcmd_collect.signals.acoustic.identify import identify
from lipcmd_collect.signals.acoustic.resample import resample
from lipcmd_collect.signals.acoustic.stimulus import Sweep, Sweeps, Tones, Waveform
from tests.support.recordings import heard, is_same, random_recording
from tests.support.stimuli import WAVEFORM


def noisy(samples, level=1e-4):
    samples = np.atleast_2d(samples)
    return (samples + np.random.default_rng(0).normal(0, level, samples.shape)).astype(np.float32)


def looped(*parts, frames=48000):
    return noisy(0.1 * np.resize(np.concatenate(parts), frames))


def abrupt(from_hz, to_hz, frames, method="linear"):
    """As most labs make it: with no taper."""
    return chirp(np.arange(frames) / 48000, from_hz, frames / 48000, to_hz, method)


def sweep(from_hz, to_hz, period, frames=None):
    return Sweeps(period, 48000, (Sweep(from_hz, to_hz, frames or period),))


@pytest.mark.parametrize("seed", range(5000, 5018))
def test_a_simulated_recording_gives_its_stimulus_away(seed):
    played, samples, rate = random_recording(seed)
    assert is_same(identify(samples, rate), played)


@pytest.mark.parametrize("period", [240, 960, 961, 4799])
def test_the_period_is_exact(period):
    found = identify(looped(abrupt(17000, 21000, period)), 48000)
    assert is_same(found, sweep(17000, 21000, period))


def test_the_silence_after_a_sweep_is_measured():
    (found,) = identify(looped(abrupt(20500, 18000, 1920), np.zeros(1920)), 48000).sweeps
    assert found == pytest.approx((20500, 18000, 1920), abs=50)


def test_a_resampled_loop_gets_the_rate_at_which_its_period_is_whole():
    played = sweep(17000, 20000, 576)
    assert is_same(identify(resample(heard(played), 48000, 44100), 44100), played)


def test_the_period_is_read_where_the_device_keeps_still():
    still = heard(played := sweep(17000, 20000, 1920))
    assert is_same(
        identify(
            np.c_[
                heard(played, clock_ppm=1500)[:, :40000] + heard(played, clock_ppm=-900)[:, :40000],
                still,
            ],
            48000,
        ),
        played,
    )


@pytest.mark.parametrize("played", [Tones((18000,)), sweep(17000, 20000, 961)], ids=str)
def test_a_stimulus_that_fills_little_of_a_recording_is_found(played):
    assert is_same(
        identify(noisy(np.pad(heard(played, seconds=1.5), ((0, 0), (96000, 144000))), 1e-3), 48000),
        played,
    )


@pytest.mark.parametrize("phases", ["equal", "random", "quadratic"])
@pytest.mark.parametrize("lowest_hz", [16000, 16100])
def test_fifteen_tones_of_uneven_level_are_all_found(phases, lowest_hz):
    rng, steps = np.random.default_rng(1), np.arange(15)
    hz, levels = lowest_hz + 350 * steps, 0.02 * 10 ** (rng.uniform(-28, 0, 15) / 20)
    turns = {"equal": 0 * steps, "random": rng.random(15), "quadratic": steps**2 / 30}[phases]
    samples = np.sin(2 * np.pi * (np.outer(np.arange(44100) / 44100, hz) + turns)) @ levels
    assert identify(noisy(samples), 44100) == Tones(tuple(hz))


@pytest.mark.parametrize(
    "period",
    [
        np.r_[abrupt(17000, 21000, 480), abrupt(21000, 17000, 480)],
        abrupt(17000, 21000, 960, "quadratic"),
        WAVEFORM.sum(axis=1),
    ],
    ids=["up and down", "bent", "two codes"],
)
def test_a_loop_that_is_no_linear_sweep_gets_its_period(period):
    found = identify(looped(period), 48000)
    assert (type(found), found.period_frames) == (Waveform, len(period))


@pytest.mark.parametrize("level", [0, 1e-4, 0.2])
@pytest.mark.parametrize("frames", [12000, 150000])
def test_noise_and_a_hum_are_no_stimulus(level, frames):
    assert identify(noisy(level * np.sin(np.arange(frames) / 20), level), 48000) is None


@pytest.mark.parametrize("level", [0.063, 0.016])
@pytest.mark.parametrize("hz", [15625, 19300, 21500])
def test_a_whine_changes_neither_the_period_nor_the_sweep(hz, level):
    whine = level * np.sin(2 * np.pi * hz * np.arange(48000) / 48000)
    found = identify(noisy(looped(abrupt(17000, 20000, 600)) + whine), 48000)
    assert is_same(found, sweep(17000, 20000, 600))


@pytest.mark.parametrize("seed", range(6))
def test_the_noise_of_a_room_is_no_loop(seed):
    spectrum = np.fft.rfft(np.random.default_rng(seed).normal(0, 1e-3, 96000))
    falling = 10 ** (-np.fft.rfftfreq(96000, 1 / 48) * (0.8 + 0.2 * seed) / 20)  # By the kilohertz.
    assert identify(np.fft.irfft(spectrum * falling)[None].astype(np.float32), 48000) is None


@pytest.mark.parametrize(
    ("bands", "period"),
    [
        ([(18000, 19000)], 480),
        ([(18000, 21130)], 500),
        ([(17000, 19000), (19000, 21000)], 600),
        ([(17000, 19000), (19000, 21000)], 1920),
        ([(17000, 19000), (19500, 21500)], 600),
        ([(17000, 19000), (20000, 22000)], 600),
    ],
    ids=str,
)
def test_sweeps_with_no_taper_are_told_from_what_they_spill(bands, period):
    found = identify(looped(sum(abrupt(*band, period) for band in bands)), 48000)
    assert is_same(found, Sweeps(period, 48000, tuple(Sweep(*band, period) for band in bands)))


def test_a_sweep_that_fades_near_half_the_rate_keeps_its_start():
    spectrum = np.fft.rfft(chirp(np.arange(441) / 44100, 18000, 0.01, 22000))
    faded = np.fft.irfft(spectrum * np.interp(np.arange(221), [200, 221], [1, 0.3]), 441)
    (found,) = identify(looped(faded), 44100).sweeps
    assert found == pytest.approx((18000, 22000, 441), abs=100)
