"""What `doctor`'s measurements of the sound mean, and what to change."""

import math
from collections.abc import Iterator

from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.recorder.capture.audio_sensor import RateTooLowError
from lipcmd_collect.recorder.doctor.analysis import has_room, missing_db
from lipcmd_collect.recorder.doctor.carriers import lost_carriers
from lipcmd_collect.recorder.doctor.findings import Finding, of_checks
from lipcmd_collect.recorder.doctor.measurement import (
    HOLD_SECONDS,
    STEP_DOWN_DB,
    DoctorResult,
    SteadyTone,
)
from lipcmd_collect.recorder.doctor.path_findings import path_findings
from lipcmd_collect.signals.acoustic.resample import survives
from lipcmd_collect.signals.verdict import REASONS, Advice, Verdict, by_severity
from lipcmd_collect.wire import Cue

MAX_GAIN_CHANGE_DB = 3  # More than sitting still changes the level, and than any word does.
MAX_FADE_DB = 6

_ENHANCEMENTS = "Turn off the system's audio enhancements for the microphone and the speaker"
_LOUDER = "Turn the volume up, or bring the speaker and the microphone closer"
_CARD_SKIPS = (
    "Close other programs. If it goes on, give the device's true rate with --device-rate, or "
    "leave that option out to have the rate found."
)
_PHONE_SKIPS = "Close the phone's other apps and tabs, and turn its power saving off."


def sound_findings(found: DoctorResult, protocol: Protocol) -> list[Finding]:
    """The most severe first. A set-up passes if none of them fails it."""
    faults = Verdict(by_severity(found.sample_faults), (), dict.fromkeys(found.sample_faults, 1))
    said = [of_checks(faults, code) for code in faults.reasons]
    if "silence" in found.sample_faults:
        return said
    said += [*path_findings(found.paths), *_of_sweep(found, protocol)]
    said += _of_hold(found, found.hold) if found.hold else ()
    if not any(each.fails for each in said):  # Else the checks would say the same again.
        said += (of_checks(found.verdict, code) for code in found.verdict.reasons)
    said += (of_checks(found.verdict, code) for code in found.verdict.flags)
    return sorted(said, key=lambda each: not each.fails)


def verdict_cue(found: DoctorResult, said: list[Finding]) -> Cue:
    """For the device's own screen, which has room for the most severe finding."""
    worst = [f"{each.cause} {each.remedy}" for each in said[:1]]
    more = ["The terminal has more findings."] if len(said) > 1 else []
    if any(finding.fails for finding in said):
        return Cue(look="fault", title="Fail", detail="\n".join([*worst, *more]))
    best = f"This phone can record. The best carrier is {found.best_carrier_hz} Hz."
    return Cue(look="done", title="Pass", detail="\n".join([best, *worst]))


def _of_sweep(found: DoctorResult, protocol: Protocol) -> Iterator[Finding]:
    lost, too_many = lost_carriers(protocol.stimulus, found.paths)
    fails = too_many or not protocol.stimulus.fits(found.device.rate)
    if fails or lost:
        cause, remedy = _why_lost(found, protocol, lost)
        if not fails:
            cause = f"A part of the protocol's band is too faint, at {_listed(lost)} Hz."
        remedy = _remedies(remedy, _other_stimulus(found, protocol))
        yield Finding("no_tone" if fails else "narrow_band", cause, remedy, fails)
    if found.failed_rate:
        yield Finding(
            "other_rate",
            f"The stimulus gets through at {found.device.rate} Hz, but not at the "
            f"{found.failed_rate} Hz at which the device opens by itself.",
            f"Give every session --device-rate {found.device.rate}.",
            fails=False,
        )
    if found.bands and found.round_trip_seconds is None:
        yield Finding("no_beep", *REASONS["no_beep"])


def _why_lost(found: DoctorResult, protocol: Protocol, lost: list[int]) -> Advice:
    """With what would let this very stimulus through, if anything on this device would."""
    stimulus, rate = protocol.stimulus, found.device.rate
    if not stimulus.fits(rate):
        cause = f"At {rate} Hz, the device cannot carry the {stimulus}."
        return Advice(cause, RateTooLowError(found.device, stimulus).remedy)
    if not survives(lost[0], rate, protocol.sample_rate):
        cause = (
            f"The change from the device's {rate} Hz to the protocol's {protocol.sample_rate} Hz "
            f"takes out most of a tone at {_listed(lost)} Hz."
        )
        same_rate = f"Set sample_rate = {rate} in the protocol, before its first take."
        return Advice(cause, same_rate if protocol.tone else "")  # A period is in frames.
    bands = [band for band in found.bands if band.frequency_hz in lost]
    missing = [missing_db(band, found.bands) for band in bands]
    where = "" if stimulus.one_tone_hz else f" at {_listed(lost)} Hz"
    if bands and all(missing):
        most, worst = max(zip(filter(None, missing), bands, strict=True), key=lambda pair: pair[0])
        return Advice(
            f"The {stimulus} is too faint{where}: {worst.tone_dbfs:.0f} dBFS, and "
            f"{worst.margin_db:.0f} dB over the noise.",
            f"{_LOUDER}: {math.ceil(most)} dB more will do.",
        )
    if not any(has_room(band, found.bands) for band in found.bands):
        cause = f"Too little is heard of the {stimulus}: it is faint against the noise."
        return Advice(cause, f"{_LOUDER}. {_ENHANCEMENTS}. Bluetooth cannot carry the stimulus.")
    top_hz = max(band.frequency_hz for band in found.bands if band.works)
    if top_hz < lost[0]:
        cause = (
            f"The speaker or the microphone carries nothing of use above {top_hz} Hz, "
            f"and the protocol has the {stimulus}."
        )
        return Advice(cause, "")
    return Advice(f"The {stimulus} is faint{where}, beside other frequencies.", "")


def _other_stimulus(found: DoctorResult, protocol: Protocol) -> str:
    """Only one with room to spare, which will pass when it is measured again."""
    roomy = {band.frequency_hz for band in found.bands if has_room(band, found.bands)}
    if found.proposal and not protocol.stimulus.one_tone_hz:
        change = f"give the protocol the {found.proposal}, as in the lines proposed"
    elif found.best_carrier_hz in roomy:
        change = f"set frequency_hz = {found.best_carrier_hz} under [tone] in the protocol"
        change += "" if protocol.tone else ", in place of its stimulus"
    else:
        return ""
    return f"{change}, before its first take."


def _remedies(for_this_stimulus: str, other_stimulus: str) -> str:
    if for_this_stimulus:
        return f"{for_this_stimulus} Or {other_stimulus}" if other_stimulus else for_this_stimulus
    return f"Use another device, or {other_stimulus}" if other_stimulus else f"{_LOUDER}."


def _listed(frequencies_hz: list[int]) -> str:
    return ", ".join(map(str, frequencies_hz))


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
            f"A steady sound fades by {hold.fade_db:.0f} dB: noise suppression or echo "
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
            f"The stimulus is audible at {distortion[0]} Hz, with {distortion[1]:.0f} dBFS.",
            "Turn the volume down, or lower the protocol's level_dbfs before the first take.",
            fails=False,
        )
