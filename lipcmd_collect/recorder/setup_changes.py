"""Noticing a change of set-up: within a session, and since a participant's last one."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from lipcmd_collect.errors import DeviceError
from lipcmd_collect.recorder.camera_delay import camera_name
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.study.records import DeviceInfo, Setup
from lipcmd_collect.study.take import Take

LEVEL_CHANGE_DB = 6  # Sitting down again moves the level by less; a step of the volume, by more.

_Figures = dict[str, float]


class _LevelChange(NamedTuple):
    db: float
    channel: str  # Its number, if it is the only one that has changed.

    def __str__(self) -> str:
        where = f" on channel {self.channel}" if self.channel else ""
        return (
            f"The stimulus{where} is {abs(self.db):.0f} dB {'louder' if self.db > 0 else 'fainter'}"
        )


class SetupMonitor:
    """Each change stops the session once. Going on accepts it, and so does changing it back."""

    def __init__(self) -> None:
        self._devices: dict[int, list[DeviceInfo]] = defaultdict(list)  # By the signal's place.
        self._levels: dict[str | None, list[_Figures]] = defaultdict(list)  # By condition.
        self._level: _Figures = {}  # At the latest set-up check.

    def check_setup(self, setup: Setup, condition: str | None) -> DeviceError | None:
        self._level, levels = setup.figures, self._levels[condition]
        error = self._check_devices(setup)
        changes = [_level_change(level, self._level) for level in levels]
        if all(changes):
            error = error or (_level_step(changes[-1]) if changes and changes[-1] else None)
            levels.append(self._level)
        return error

    def check_take(self, verdict: Verdict, condition: str | None) -> DeviceError | None:
        if not (verdict.accepted and (change := _level_change(self._level, verdict.figures))):
            return None
        self._levels[condition].append(verdict.figures)
        return _level_step(change)

    def _check_devices(self, setup: Setup) -> DeviceError | None:
        causes = []
        for place, device in enumerate(setup.devices):
            if _identity(device) in map(_identity, known := self._devices[place]):
                continue
            if known:
                was, now = _named(known[-1]), _named(device)
                change = f"another {now}" if was == now else f"{now}, and it was {was}"
                causes.append(f"The {_kind(device)} has changed: this is {change}.")
            known.append(device)
        remedy = "Put the other one back, or go on if this one is meant."
        return DeviceError(" ".join(causes), remedy) if causes else None


def setup_warnings(earlier: Iterable[Take], now: Setup, condition: str | None) -> tuple[str, ...]:
    """Warnings for the experimenter. Another condition may well use another set-up."""
    prompted = (take for take in earlier if not take.is_unprompted)
    real = [take for take in prompted if take.setup and take.usable and not take.head.simulated]
    alike = [take for take in real if take.record.condition == condition]
    latest = max(
        alike or real, key=lambda take: (take.head.session, take.record.number), default=None
    )
    if latest is None or (last := latest.setup) is None:
        return ()
    warnings = [
        f"The {_kind(device)} has changed: {_named(device)}, and {_named(was)} last session. "
        "Use the same one if you can."
        for was, device in zip(last.devices, now.devices, strict=False)
        if _named(was) != _named(device)
    ]
    comparable = alike and _named(last.device) == _named(now.device)
    if comparable and (change := _level_change(last.figures, now.figures)):
        warnings.append(f"{change} than last session. Check the volume and the microphone's place.")
    return tuple(warnings)


def _level_step(change: _LevelChange) -> DeviceError:
    return DeviceError(
        f"{change} than earlier in this session.",
        "Check the volume, the microphone's place, and that the system has not switched to "
        "another microphone. Then go on.",
    )


def _level_change(was: _Figures, now: _Figures) -> _LevelChange | None:
    """The largest on any channel, if it is large enough to count."""
    keys = [key for key in now if key.startswith("tone_dbfs") and key in was]
    changes = [_LevelChange(now[key] - was[key], key.partition(".")[2]) for key in keys]
    if not (large := [each for each in changes if abs(each.db) >= LEVEL_CHANGE_DB]):
        return None
    named = [each for each in large if each.channel]
    largest = max(large, key=lambda each: abs(each.db))
    return named[0] if len(named) == 1 else largest._replace(channel="")


def _kind(device: DeviceInfo) -> str:
    return "camera" if "width" in device.details else "device"


def _identity(device: DeviceInfo) -> tuple[object, ...]:
    """`page` tells two phones of one model apart."""
    return _named(device), *map(device.details.get, ("microphone", "page"))


def _named(device: DeviceInfo) -> str:
    if _kind(device) == "camera":
        return camera_name(device)
    speaker = device.details.get("output", device.name)
    return f'"{device.name}"' + (f' with "{speaker}"' if speaker != device.name else "")
