"""`doctor`."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import typer

from lipcmd_collect.cli.device_options import DeviceOptions
from lipcmd_collect.cli.options import CommonOptions
from lipcmd_collect.cli.output import notify, table
from lipcmd_collect.errors import DeviceError

if TYPE_CHECKING:
    from lipcmd_collect.protocol.model import Protocol
    from lipcmd_collect.recorder.doctor.findings import Finding
    from lipcmd_collect.recorder.doctor.measurement import DoctorResult


def doctor(audio: DeviceOptions, common: CommonOptions) -> None:
    """Measure a set-up, and find its best carrier and its widest band."""
    from lipcmd_collect.cli.event_loop import run
    from lipcmd_collect.study.folder import bundled_protocol, is_study

    outside = common.study.is_dir() and not is_study(common.study)
    run(
        _measure(
            bundled_protocol(common.protocol) if outside else common.open().protocol, audio, common
        )
    )


async def _measure(protocol: "Protocol", audio: DeviceOptions, common: CommonOptions) -> None:
    from lipcmd_collect.cli.event_loop import standalone_device
    from lipcmd_collect.protocol.toml_lines import protocol_lines
    from lipcmd_collect.recorder.doctor.carriers import one_tone_hz
    from lipcmd_collect.recorder.doctor.findings import Finding, findings, verdict_cue
    from lipcmd_collect.recorder.doctor.measurement import measure

    try:
        async with standalone_device(protocol, audio) as device:
            notify("Keep still and quiet for ten seconds or more. Some people hear these tones.")
            found = await measure(device, protocol)
            said = findings(found, protocol)
            device.show(verdict_cue(found, said))
    except DeviceError as error:
        lost = Finding("device_lost", error.cause, error.remedy)
        common.show({"ok": False, "best_carrier_hz": None, "findings": [lost._asdict()]})
        raise
    ok = not any(finding.fails for finding in said)
    lines = found.proposal and protocol_lines(
        found.proposal, protocol.sample_rate, protocol.channels
    )
    record = {
        "ok": ok,
        "best_carrier_hz": found.best_carrier_hz,
        "carrier_hz": one_tone_hz(protocol.stimulus),
        "band_hz": found.band_hz,
        "lines": lines,
        "device": found.device.name,
        "device_rate": found.device.rate,
        "simulated": device.simulated,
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
        "findings": [finding._asdict() for finding in said],
    }
    parts = (
        _sweep(found, protocol),
        _paths(found) if found.paths[1:] else "",
        _checks(found, said),
        _proposal(found, lines) if lines else "",
        _ending(found, said),
    )
    common.show(record, "\n\n".join(filter(None, parts)))
    if not ok:
        raise typer.Exit(DeviceError.exit_status)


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
    return "\n".join(f"{name:<20}{value}" for name, value in lines.items())


def _ending(found: "DoctorResult", said: list["Finding"]) -> str:
    from textwrap import fill

    word = "FAIL" if any(finding.fails for finding in said) else "PASS"
    best_hz = found.best_carrier_hz
    best = f"The best carrier is {best_hz} Hz." if best_hz else "No carrier works."
    advice = (
        fill(f"{each.cause} {each.remedy}", 78, initial_indent="- ", subsequent_indent="  ")
        for each in said
    )
    return "\n".join([f"{word}. {best}", *advice])
