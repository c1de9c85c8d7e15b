import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lipcmd_collect.signals.acoustic.checks import check_baseline, check_take
from lipcmd_collect.signals.acoustic.stimulus import Tones
from tests.support.injected_faults import CLEAN, KINDS, OTHER_TONES, clean_take, spoiled_take

RATE = 44100


def heard(seconds=2.0, echo=0.0, carrier_hz=20000, level=0.1, noise=1e-3, rate=RATE, seed=0):
    """A tone, times 1 + `echo`, which may be a function of time."""
    time = np.arange(round(seconds * rate)) / rate
    change = echo(time) if callable(echo) else echo
    wave = level * ((1 + change) * np.exp(2j * np.pi * carrier_hz * time)).real
    return (wave + np.random.default_rng(seed).normal(0, noise, len(time))).astype(np.float32)


def gesture(start, end, size=0.05, doppler_hz=12, ramp=0.05):
    def echo(time):
        rise = np.clip(np.minimum(time - start, end - time) / ramp, 0, 1)
        return size * np.sin(np.pi / 2 * rise) ** 2 * np.exp(2j * np.pi * doppler_hz * time)

    return echo


def live(samples, still=None, carrier_hz=20000):
    _, baseline = check_baseline(
        heard(0.8, seed=9) if still is None else still, RATE, Tones((carrier_hz,))
    )
    return check_take(samples, RATE, Tones((carrier_hz,)), (), baseline)


in_any_room = pytest.mark.parametrize(
    "others", [None, *OTHER_TONES.values()], ids=["alone", *OTHER_TONES]
)


@in_any_room
@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.spoil.__name__)
def test_a_fault_over_its_limit_is_caught_on_any_device(kind, others):
    rng = np.random.default_rng(3)
    takes = [spoiled_take(kind, rng, kind.limit, others) for _ in range(8)]
    caught = [found for size, found in takes if size >= kind.limit]
    assert caught and all(caught)


@in_any_room
@pytest.mark.parametrize("name", CLEAN)
def test_a_clean_take_passes_on_any_device(name, others):
    rng = np.random.default_rng(3)
    assert [clean_take(name, rng, others).advice for _ in range(12)] == [""] * 12


def test_the_figures_are_the_true_ones():
    figures = live(heard(echo=gesture(0.5, 1.3))).figures
    assert figures["tone_dbfs"] == pytest.approx(-20, abs=0.1)
    noise_dbfs = 10 * np.log10(2 * 1e-3**2 * 80 / (RATE / 2))
    assert figures["margin_db"] == pytest.approx(-20 - noise_dbfs, abs=0.5)
    assert figures["movement_start_seconds"] == pytest.approx(0.5, abs=0.04)
    assert figures["movement_end_seconds"] == pytest.approx(1.3, abs=0.04)
    assert figures["rest_db"] + figures["movement_db"] == pytest.approx(-27, abs=1)


@pytest.mark.parametrize("offset_hz", [0, 0.03, -4])
@pytest.mark.parametrize("noise", [0, 1e-3])
def test_a_steady_tone_is_no_movement_even_from_another_clock(offset_hz, noise):
    still, take = (heard(s, carrier_hz=20000 + offset_hz, noise=noise) for s in (0.8, 2))
    verdict = live(take, still)
    assert (verdict.reasons, verdict.flags) == ((), ("no_movement",))


def test_a_gesture_that_is_weaker_than_another_devices_stillness_is_seen():
    faint = {"level": 0.003, "noise": 5e-5}  # A side band of -55 dB at rest, and -46 moving.
    take = heard(echo=gesture(0.5, 1.3, size=0.005), **faint)
    assert live(take, heard(0.8, **faint, seed=9)).flags == ()


def test_a_faint_fast_gesture_in_a_file_that_opens_with_an_overshoot_is_found():
    faint = {"level": 0.003, "noise": 7e-5, "rate": 48000, "carrier_hz": 19000}
    waking = np.repeat(np.float32([0, 1.7, 1]), [9600, 19200, 115200])
    still = check_take(heard(3, **faint) * waking, 48000, Tones((19000,)))
    assert (still.reasons, still.flags) == ((), ("no_movement",))
    moving = check_take(
        heard(3, gesture(1.5, 2, 0.005, 32), **faint) * waking, 48000, Tones((19000,))
    )
    assert moving.advice == ""
    assert moving.figures["movement_start_seconds"] == pytest.approx(1.5, abs=0.15)


def test_a_participants_own_tremor_is_no_movement():
    def tremor(time):
        return 0.03 * np.sin(2 * np.pi * 8 * time)

    take = heard(echo=tremor)
    assert live(take, heard(0.8, tremor, seed=9)).flags == ("no_movement",)
    assert "no_movement" not in check_take(take, RATE, Tones((20000,))).flags


@pytest.mark.parametrize("ramp", [1e-6, 0.05])
def test_movement_from_180_ms_after_the_beep_is_not_early(ramp):
    assert live(heard(echo=gesture(0.06, 1, ramp=ramp))).advice == ""


@pytest.mark.parametrize("doppler_hz", [2, 30, 250])
def test_a_fast_or_strong_echo_is_no_gap(doppler_hz):
    assert live(heard(echo=gesture(0.5, 1.5, 0.8, doppler_hz))).reasons == ()


def test_a_tone_that_fades_out_and_back_is_a_gap():
    assert live(heard(echo=gesture(0.5, 0.8, -1, 0))).reasons == ("gap",)


@pytest.mark.parametrize(("zeros", "ramp"), [(0, 0.03), (0, 0.3), (0.2, 1e-6), (0.2, 0.05)])
def test_only_a_file_made_elsewhere_may_ramp_in_and_out(zeros, ramp):
    samples = heard(3, gesture(1, 2)) * np.abs(
        gesture(zeros, 3, 1, 0, ramp)(np.arange(3 * RATE) / RATE)
    )
    samples = samples.astype(np.float32)
    assert check_take(samples, RATE, Tones((20000,))).advice == ""
    assert live(samples).advice != ""


@pytest.mark.parametrize("other_hz", [19000, 19900, 19960, 21002])
def test_another_carrier_is_no_tone(other_hz):
    assert check_take(heard(carrier_hz=other_hz), RATE, Tones((20000,))).reasons == ("no_tone",)


@given(
    st.sampled_from([44100, 48000, 96000, 192000]),
    st.floats(0, 0.6),
    st.sampled_from([0, 1e-6, 0.1]),
    st.sampled_from([0, 1e-3]),
)
def test_any_length_gets_a_verdict_with_finite_figures(rate, seconds, level, noise):
    verdict = check_take(heard(seconds, level=level, noise=noise, rate=rate), rate, Tones((20000,)))
    assert np.isfinite(list(verdict.figures.values())).all()
    assert verdict.accepted == (level == 0.1) or seconds < 0.06
