import numpy as np
import pytest

from lipcmd_collect.signals.acoustic.checks import check_take
from lipcmd_collect.signals.acoustic.interference import without_other_tones
from lipcmd_collect.signals.acoustic.stimulus import Tones
from tests.signals.acoustic.test_checks import RATE, gesture, heard

OFFSETS_HZ = [[150], [-150], [-150, 150], [-700], [1002.3], [-4500], [411, 420, 447]]
OFFSETS_HZ.append([350 * step for step in range(-10, 5) if step])
beside_other_tones = pytest.mark.parametrize("offsets_hz", OFFSETS_HZ, ids=lambda hz: str(hz[:3]))


def whine(offsets_hz, echo=0.0):
    """Each as strong as the carrier of `take`."""
    return sum(heard(echo=echo, carrier_hz=20000 + hz, level=0.05, noise=0) for hz in offsets_hz)


def take(echo=0.0):
    return heard(echo=echo, level=0.05, noise=5e-4)


def judged(samples):
    return check_take(samples, RATE, Tones())


@beside_other_tones
@pytest.mark.parametrize(
    ("echo", "flags"),
    [
        (0, ("no_movement",)),
        (gesture(0.5, 1.3), ()),
        (gesture(-1, 1), ("starts_early",)),
        (gesture(1, 3), ("ends_late",)),
    ],
    ids=["still", "moving", "early", "late"],
)
def test_other_tones_change_no_verdict_on_a_file(offsets_hz, echo, flags):
    alone = judged(take(echo))
    for others in (whine(offsets_hz), whine(offsets_hz) / 30, whine(offsets_hz, echo)):
        verdict = judged(take(echo) + others)
        assert (verdict.reasons, verdict.flags) == ((), flags)
        assert verdict.figures["margin_db"] == pytest.approx(alone.figures["margin_db"], abs=3)


@beside_other_tones
@pytest.mark.parametrize("others_too", [True, False], ids=["microphone", "speaker"])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda samples: np.delete(samples, slice(40000, 40256)),
        lambda samples: samples * (np.abs(np.arange(len(samples)) - 40000) > 45),
        lambda samples: samples * (np.abs(np.arange(len(samples)) - 40000) > 2000),
    ],
    ids=["drop", "short hole", "long hole"],
)
def test_a_gap_is_caught_whether_or_not_the_other_tones_have_it(offsets_hz, others_too, spoil):
    samples, others = spoil(take(gesture(0.5, 1.3))), whine(offsets_hz)
    others = spoil(others) if others_too else others[: len(samples)]
    assert judged(samples + others).reasons == ("gap",)


@beside_other_tones
def test_other_tones_do_not_pass_for_the_carrier(offsets_hz):
    assert judged(heard(level=0) + whine(offsets_hz)).reasons == ("no_tone",)


def test_a_whine_may_wander():
    wandering = whine([300], lambda time: np.exp(5j * np.sin(2 * np.pi * time)) - 1)
    assert judged(take() + wandering).flags == ("no_movement",)


def test_a_recording_with_no_other_tone_is_left_as_it_is():
    samples = take(gesture(0.1, 1.9, 0.8, 100))
    assert without_other_tones(samples, RATE, 20000) is samples
