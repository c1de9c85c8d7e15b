"""`doctor`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import typer

from lipcmd_collect.cli.device_options import DeviceOptions
from lipcmd_collect.cli.options import CommonOptions
from lipcmd_collect.cli.output import notify, table
from lipcmd_collect.errors import DeviceError

if TYPE_CHECKING:
    from lipcmd_collect.protocol.model import Protocol
    from lipcmd_collect.recorder.doctor.camera import CameraDelay
    from lipcmd_collect.recorder.doctor.checkup import Checkup
    from lipcmd_collect.recorder.doctor.findings import Finding
    from lipcmd_collect.recorder.doctor.measurement import DoctorResult
    from lipcmd_collect.wire import Cue

_Report = tuple[dict[str, Any], list[str]]  # For --json, and the paragraphs for people.


def doctor(options: DeviceOptions, common: CommonOptions) -> None:
    """Measure a set-up: its best carrier and widest band, and its camera's picture and delay."""
    from lipcmd_collect.cli.event_loop import run
    from lipcmd_collect.study.folder import bundled_protocol, is_study

    if common.study.is_dir() and not is_study(common.study):
        protocol = bundled_protocol(common.protocol)
        if options.camera and not protocol.has_video:  # There is no file to add that to.
            protocol = protocol.model_copy(update={"signals": (*protocol.signals, "video")})
    else:
        protocol = common.open().protocol
    options.require_use_in(protocol)
    run(_measure(protocol, options, common))


async def _measure(protocol: "Protocol", options: DeviceOptions, common: CommonOptions) -> None:
    from contextlib import nullcontext

    from lipcmd_collect.cli.standalone_device import standalone_device
    from lipcmd_collect.recorder.doctor.checkup import check_up
    from lipcmd_collect.recorder.doctor.findings import Finding

    try:
        async with (
            standalone_device(protocol, options) if protocol.has_audio else nullcontext() as sound
        ):
            camera = options.create_camera(protocol, sound) if protocol.has_video else None
            found = await check_up(protocol, sound, camera, _say)
    except DeviceError as error:
        lost = Finding("device_lost", error.cause, error.remedy)
        common.show({"ok": False, "best_carrier_hz": None, "findings": [lost._asdict()]})
        raise
    heard, of_sound = _of_sound(found, protocol)
    seen, of_camera = _of_camera(found, protocol)
    record = {
        "ok": found.ok,
        "best_carrier_hz": None,
        "simulated": any(device.simulated for device in (sound, camera) if device),
        **heard,
        **seen,
        "findings": [finding._asdict() for finding in found.findings],
    }
    common.show(record, "\n\n".join(filter(None, (*of_sound, *of_camera, _ending(found)))))
    if not found.ok:
        raise typer.Exit(DeviceError.exit_status)


def _say(cue: "Cue") -> None:
    """A word is read at a glance, so each has a shape of its own."""
    if cue.word:
        notify(f"  {'( O )' if cue.look == 'speak' else '-----'}  {cue.word}")
    else:
        notify(f"{cue.title}. {cue.detail}")


def _of_sound(checkup: "Checkup", protocol: "Protocol") -> _Report:
    from lipcmd_collect.protocol.toml_lines import protocol_lines

    if not (found := checkup.sound):
        return {}, []
    lines = found.proposal and protocol_lines(
        found.proposal, protocol.sample_rate, protocol.channels
    )
    record = {
        "best_carrier_hz": found.best_carrier_hz,
        "carrier_hz": protocol.stimulus.one_tone_hz,
        "band_hz": found.band_hz,
        "lines": lines,
        "device": found.device.name,
        "device_rate": found.device.rate,
        "latency_seconds": found.round_trip_seconds and round(found.round_trip_seconds, 4),
        "sweep": [asdict(band) for band in found.bands],
        "paths": [
            {
                "speaker": path.speaker,
                "microphone": path.microphone,
                "works": path.works,
                "sweep": [asdict(band) for band in path.bands],
            }
            for path in found.paths
        ],
        "hold": found.hold and asdict(found.hold),
    }
    return record, [
        _sweep(found, protocol),
        _paths(found) if found.paths[1:] else "",
        _checks(found, checkup.findings),
        _proposal(found, lines) if lines else "",
    ]


def _of_camera(checkup: "Checkup", protocol: "Protocol") -> _Report:
    from lipcmd_collect.recorder.camera_delay import camera_name
    from lipcmd_collect.signals.video.video import Video

    if not (found := checkup.camera):
        return {}, []
    figures, delay = found.verdict.figures, found.delay
    codes = {each.code for each in checkup.findings}
    width = "Box's width" if Video.of(protocol).fixed_box else "Mouth's width"
    record = {
        "name": found.device.name,
        **found.device.details,
        **figures,
        "delay_seconds": delay and delay.seconds,
        "correlation": delay and delay.correlation,
        "kept_delay_seconds": delay and delay.kept_seconds,
    }
    lines = {}
    for name, key, unit, code, fault in (
        ("Frame rate", "video_fps", "a second", "low_frame_rate", "too low"),
        ("Light", "brightness", "of 255", "dark", "too dark"),
        ("Focus", "sharpness", "in sharpness", "blurred", "blurred"),
        (width, "mouth_pixels", "pixels", "small_mouth", "too small"),
    ):
        judged = f"{figures.get(key, 0):g} {unit}: {fault if code in codes else 'good'}"
        lines[name] = judged if key in figures else "not measured"
    if delay:
        lines["Delay"] = _delay(delay)
    return {"camera": record}, [camera_name(found.device), _aligned(lines)]


def _delay(delay: "CameraDelay") -> str:
    if delay.seconds is None:
        return "not measured"
    how = "as given" if delay.status == "given" else f"at a correlation of {delay.correlation}"
    kept = "Sessions will use it" if delay.kept_seconds == delay.seconds else "It is not kept"
    return f"{delay.seconds * 1000:.0f} ms, {how}. {kept}"


def _sweep(found: "DoctorResult", protocol: "Protocol") -> str:
    rows, stimulus = [], protocol.stimulus
    low, high = stimulus.band_hz
    for band in found.bands:
        hz = band.frequency_hz
        notes = {
            "works" if band.works else "unusable": True,
            "best": hz == found.best_carrier_hz,
            "the protocol's": hz in getattr(stimulus, "frequencies_hz", range(low, high + 1)),
        }
        figures = map(round, (band.tone_dbfs, band.noise_dbfs, band.margin_db))
        rows.append((hz, *figures, ", ".join(note for note, holds in notes.items() if holds)))
    title = f'"{found.device.name}" at {found.device.rate} Hz'
    title += ", at the weakest speaker or microphone" if found.paths[1:] else ""
    return f"{title}\n\n{table(('Hz', 'tone dBFS', 'noise dBFS', 'margin dB', ''), rows)}"


def _paths(found: "DoctorResult") -> str:
    rows = []
    for path in found.paths:
        working = [band.frequency_hz for band in path.bands if band.works]
        carried = f"{working[0]} to {working[-1]} Hz" if working else "nothing"
        figures = map(round, (path.loudest.tone_dbfs, path.loudest.margin_db))
        rows.append((path.speaker, path.microphone, *figures, carried))
    return table(("speaker", "microphone", "loudest dBFS", "margin dB", "carries"), rows)


def _proposal(found: "DoctorResult", lines: str) -> str:
    from lipcmd_collect.protocol.toml_lines import WHERE_TO_PASTE

    assert found.band_hz
    return (
        f"The widest usable band is {found.band_hz[0]} to {found.band_hz[1]} Hz.\n"
        f"To use it, paste these lines into a new protocol,\n{WHERE_TO_PASTE}:\n\n{lines.rstrip()}"
    )


def _checks(found: "DoctorResult", said: list["Finding"]) -> str:
    codes, seconds = {finding.code for finding in said}, found.round_trip_seconds
    lines = {"Round trip": "no beep heard" if seconds is None else f"{seconds * 1000:.0f} ms"}
    names = {
        "gap": "Dropouts",
        "gain_control": "Gain control",
        "noise_suppression": "Noise suppression",
        "distortion": "Audible distortion",
    }
    for code, name in names.items():
        lines[name] = "found" if code in codes else "none" if found.hold else "not measured"
    return _aligned(lines)


def _aligned(lines: dict[str, str]) -> str:
    return "\n".join(f"{name:<20}{value}" for name, value in lines.items())


def _ending(found: "Checkup") -> str:
    from textwrap import fill

    verdict = "PASS." if found.ok else "FAIL."
    if found.sound:
        best_hz = found.sound.best_carrier_hz
        verdict += f" The best carrier is {best_hz} Hz." if best_hz else " No carrier works."
    advice = (
        fill(f"{each.cause} {each.remedy}", 78, initial_indent="- ", subsequent_indent="  ")
        for each in found.findings
    )
    return "\n".join([verdict, *advice])
