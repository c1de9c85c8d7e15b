import numpy as np
import pytest
from scipy.signal import chirp, hilbert

from lipcmd_collect import (
    LipcmdError,
    differential_echo_profile,
    echo_correlation,
    echo_distances_cm,
    echo_profile,
    linear_sweep,
)
from tests.support.echoes import ONE_SWEEP, RATE, TWO_SWEEPS, heard, plain_correlation
from tests.support.stimuli import WAVEFORM

SWEEP = linear_sweep(18000, 21000, 576, RATE)
DIRECT = 10  # The row of delay 0.
PERIODS = {
    "a protocol's sweep": SWEEP,
    "a falling sweep with a pause": linear_sweep(21000, 17000, 961, RATE, sweep_frames=700),
    "a sweep that clicks": chirp(np.arange(600) / RATE, 17000, 600 / RATE, 20000),
    "a code": WAVEFORM[:, 0],
    "noise at every frequency": np.random.default_rng(0).normal(0.1, 0.1, 128),
}


@pytest.mark.parametrize("period", PERIODS.values(), ids=PERIODS)
def test_it_is_the_plain_circular_correlation_and_its_envelope(period):
    noise = np.random.default_rng(1).normal(0, 0.01, 20 * len(period) + 7)
    samples = 0.5 * np.roll(np.resize(period, len(noise)), 33) + noise
    plain = plain_correlation(samples, period)
    for delays in (range(len(period)), range(20, 100), range(50, -50, -3)):
        found = echo_correlation(samples, period, delays, align=False)
        assert np.abs(found.real - plain[delays]).max() < 1e-5 * plain.max()
        profile = echo_profile(samples, period, delays, align=False)
        assert np.abs(profile - np.abs(hilbert(plain, axis=0))[delays]).max() < 1e-5 * plain.max()


def test_with_one_clock_aligning_only_renumbers_the_delays():
    samples = heard(ONE_SWEEP, 2.5, moving=(4, 0.03), start=123)[0]
    plain = plain_correlation(samples, SWEEP)
    direct = np.abs(hilbert(plain, axis=0)).mean(axis=1).argmax()
    expected = np.roll(plain, DIRECT - direct, axis=0)[:80]
    assert np.abs(echo_correlation(samples, SWEEP).real - expected).max() < 1e-5 * plain.max()


@pytest.mark.parametrize("start", [0, 5, 288, 570])
@pytest.mark.parametrize("clock_ppm", [0, 3, -120])
def test_the_direct_path_keeps_its_delay_wherever_a_take_starts_and_under_drift(start, clock_ppm):
    samples = heard(TWO_SWEEPS, 3, moving=(4, 0.03), start=start, clock_ppm=clock_ppm)
    profile = echo_profile(samples, TWO_SWEEPS.period)
    assert profile.shape == (2, 2, 80, 250)
    assert np.abs(profile.argmax(axis=2) - DIRECT).max() <= 1


def test_silence_for_most_of_a_recording_does_not_hide_its_drift():
    samples = np.pad(heard(ONE_SWEEP, 2, clock_ppm=100)[0], (250 * 576, 0))
    peaks = echo_profile(samples, SWEEP).argmax(axis=0)[250:]
    assert np.abs(peaks - DIRECT).max() <= 1


def test_a_short_burst_in_a_long_silence_is_still_aligned():
    samples = np.pad(heard(ONE_SWEEP, 0.12, start=200)[0], (20 * 576, 400 * 576))
    assert abs(echo_profile(samples, SWEEP)[:, 25].argmax() - DIRECT) <= 1


def test_an_echo_that_is_louder_than_the_direct_path_is_not_taken_for_it():
    profile = echo_profile(heard(ONE_SWEEP, reflectors=((20, 1.3),))[0], SWEEP).mean(axis=1)
    assert echo_distances_cm(RATE)[profile.argmax()] == pytest.approx(20, abs=1)


@pytest.mark.parametrize("cm", [2, 7.5, 15, 24])
@pytest.mark.parametrize("stimulus", [ONE_SWEEP, TWO_SWEEPS])
def test_a_moving_reflector_is_read_within_a_centimetre_on_every_path(stimulus, cm):
    samples = heard(stimulus, moving=(cm, 0.05), start=77, clock_ppm=20)
    change = np.abs(np.diff(echo_correlation(samples, stimulus.period, 100))) ** 2
    assert echo_distances_cm(RATE, 100)[change.sum(axis=3).argmax(axis=2)] == pytest.approx(
        cm, abs=1
    )


@pytest.mark.parametrize("cm", [30, 41.3, 90])
def test_a_far_still_reflector_is_read_within_a_centimetre_and_leaves_no_differential(cm):
    samples, delays = heard(ONE_SWEEP, reflectors=((cm, 0.3),), start=301)[1], range(40, 300)
    profile = echo_profile(samples, SWEEP, delays)
    assert echo_distances_cm(RATE, delays)[profile.argmax(axis=0)] == pytest.approx(cm, abs=1)
    assert np.abs(differential_echo_profile(samples, SWEEP, delays)).max() < 0.1 * profile.max()


def test_the_result_has_the_axes_that_its_arguments_have():
    samples, periods = heard(TWO_SWEEPS, 0.12), TWO_SWEEPS.period
    whole = echo_profile(samples, periods)
    assert (whole.dtype, whole.shape) == (np.float32, (2, 2, 80, 10))
    assert np.allclose(echo_profile(samples[1], periods[0].tolist()), whole[1, 0])
    assert np.array_equal(differential_echo_profile(samples, periods), np.diff(whole))
    assert echo_profile([samples] * 3, periods[0], 5).shape == (3, 2, 5, 10)
    assert echo_profile(samples[:, :500], periods).shape == (2, 2, 80, 0)
    assert not echo_profile(np.zeros(5000), SWEEP).any()


def test_a_value_is_the_paths_gain_whatever_the_samples_type():
    period = (SWEEP * 32768).astype(np.int16)
    assert echo_profile(np.tile(period // 2, 4), period)[DIRECT] == pytest.approx(0.5, abs=1e-3)
    assert echo_profile(np.tile(period // 2, 4), SWEEP)[DIRECT] == pytest.approx(0.5, abs=1e-3)


@pytest.mark.parametrize(
    ("mistake", "said"),
    [
        (lambda: echo_profile(np.zeros(2000), 48000), "one period as it was played"),
        (lambda: echo_profile(np.zeros(2000), (18000, 21000)), "linear_sweep"),
        (lambda: echo_profile(np.zeros(2000), "sweep.wav"), "one period as it was played"),
        (lambda: echo_profile(np.zeros(2000), [SWEEP, SWEEP[1:]]), "one period as it was played"),
        (lambda: echo_profile(np.zeros(2000), 48000, SWEEP), "one period as it was played"),
        (lambda: echo_profile(np.zeros(2000), WAVEFORM), r"period\.T"),
        (lambda: echo_profile(np.zeros((2000, 2)), SWEEP), r"samples\.T"),
        (lambda: echo_profile(SWEEP, np.tile(SWEEP, 500)), "one period, not the whole"),
        (lambda: echo_profile(np.zeros(2000), [SWEEP, 0 * SWEEP]), "silent"),
        (lambda: echo_profile(np.r_[np.zeros(900), np.nan, SWEEP], SWEEP), "NaN"),
        (lambda: echo_profile(np.r_[np.zeros(900), np.inf, SWEEP], SWEEP), "infinities"),
        (lambda: echo_profile(np.zeros(2000), SWEEP, 0), "range of frames"),
        (lambda: echo_profile(np.zeros(2000), SWEEP, (0, 80)), "range of frames"),
        (lambda: echo_profile(np.zeros(2000), SWEEP, 48000), "repeat after 576"),
        (lambda: echo_distances_cm(range(80)), "no sample rate"),
        (lambda: linear_sweep(18000, 24500, 576, RATE), "23500 Hz or lower"),
        (lambda: linear_sweep(18, 21, 576, RATE), "narrow"),
        (lambda: linear_sweep(18000, 21000, 0.012, RATE), "whole number"),
    ],
)
def test_a_mistake_in_the_arguments_is_named(mistake, said):
    with pytest.raises(LipcmdError, match=said):
        mistake()
