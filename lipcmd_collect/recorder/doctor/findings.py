"""What `doctor`'s measurements mean, and what to change."""

from collections.abc import Iterator
from typing import NamedTuple

from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.recorder.doctor.measurement import (
    HOLD_SECONDS,
    STEP_DOWN_DB,
    DoctorResult,
    SteadyTone,
)
from lipcmd_collect.signals.acoustic.resample import survives
from lipcmd_collect.signals.verdict import REASONS
from lipcmd_collect.wire import Cue

MAX_GAIN_CHANGE_DB = 3  # More than sitting still changes the level, and than any word does.
MAX_FADE_DB = 6

_ENHANCEMENTS = "Turn off the system's audio enhancements for the microphone and the speaker"
_CARD_SKIPS = "Close other programs. If it goes on, give the device's true rate with --device-rate."
_PHONE_SKIPS = "Close the phone's other apps and tabs, and turn its power saving off."


class Finding(NamedTuple):
    code: str
    cause: str
    remedy: str
    fails: bool = True


def findings(found: DoctorResult, protocol: Protocol) -> list[Finding]:
    """The most severe first. A set-up passes if none of them fails it."""
    broken = [Finding(code, *REASONS[code]) for code in REASONS if code in found.sample_faults]
    if "silence" in found.sample_faults:
        return broken
    return [
        *broken,
        *_of_sweep(found, protocol),
        *(_of_hold(found, found.hold) if found.hold else ()),
    ]


def verdict_cue(found: DoctorResult, said: list[Finding]) -> Cue:
    """For the device's own screen, which has room for the most severe finding."""
    worst = [f"{each.cause} {each.remedy}" for each in said[:1]]
    more = ["The terminal has more findings."] if len(said) > 1 else []
    if any(finding.fails for finding in said):
        return Cue(look="fault", title="Fail", detail="\n".join([*worst, *more]))
    best = f"This phone can record. The best carrier is {found.best_carrier_hz} Hz."
    return Cue(look="done", title="Pass", detail="\n".join([best, *worst]))


def _of_sweep(found: DoctorResult, protocol: Protocol) -> Iterator[Finding]:
    wanted_hz, best_hz = protocol.stimulus.carrier_hz, found.best_carrier_hz
    working = [band.frequency_hz for band in found.bands if band.works]
    if wanted_hz not in working:
        if all(band.frequency_hz != wanted_hz for band in found.bands):
            cause = f"At {found.device.rate} Hz, the device cannot carry {wanted_hz} Hz."
        elif not survives(wanted_hz, found.device.rate, protocol.sample_rate):
            cause = (
                f"The change from the device's {found.device.rate} Hz to the protocol's "
                f"{protocol.sample_rate} Hz takes out most of a tone at {wanted_hz} Hz."
            )
        elif working and max(working) < wanted_hz:
            cause = (
                f"The speaker or the microphone carries nothing of use above {max(working)} Hz, "
                f"and the tone is at {wanted_hz} Hz."
            )
        else:
            cause = f"The tone at {wanted_hz} Hz is too faint against the noise."
        remedy = (
            f"Set frequency_hz = {best_hz} under [tone] in the protocol, before its first take. "
            "Or use another device."
            if best_hz
            else f"Turn the volume up and bring the two closer. {_ENHANCEMENTS}. "
            "Bluetooth cannot carry the tone."
        )
        yield Finding("no_tone", cause, remedy)
    if found.bands and found.round_trip_seconds is None:
        yield Finding("no_beep", *REASONS["no_beep"])


def _of_hold(found: DoctorResult, hold: SteadyTone) -> Iterator[Finding]:
    if hold.dropouts:
        times = "once" if hold.dropouts == 1 else f"{hold.dropouts} times"
        yield Finding(
            "gap",
            f"The audio skipped {times} in {HOLD_SECONDS:g} s at {found.device.rate} Hz.",
            _PHONE_SKIPS if found.device.end == "phone" else _CARD_SKIPS,
        )
    if hold.fade_db > MAX_FADE_DB:
        yield Finding(
            "noise_suppression",
            f"A steady tone fades by {hold.fade_db:.0f} dB: noise suppression or echo "
            "cancellation is at work.",
            f"{_ENHANCEMENTS}.",
        )
    elif max(abs(hold.drift_db), abs(hold.step_error_db)) > MAX_GAIN_CHANGE_DB:
        yield Finding(
            "gain_control",
            f"The level drifts by {abs(hold.drift_db):.0f} dB, and a step down of {STEP_DOWN_DB} "
            f"dB arrives as {STEP_DOWN_DB - hold.step_error_db:.0f}: gain control or a limiter "
            "is at work.",
            f"{_ENHANCEMENTS}, or turn the volume down. Keep still while this runs.",
        )
    if distortion := hold.distortion:
        yield Finding(
            "distortion",
            f"The tone makes an audible sound at {distortion[0]} Hz, of {distortion[1]:.0f} dBFS.",
            "Turn the volume down, or lower level_dbfs under [tone] before the first take.",
            fails=False,
        )
