"""Noticing a change of set-up: within a session, and since a participant's last one."""

from collections import defaultdict
from collections.abc import Iterable

from lipcmd_collect.errors import DeviceError
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.study.records import DeviceInfo, Setup
from lipcmd_collect.study.take import Take

LEVEL_CHANGE_DB = 6  # Sitting down again moves the level by less; a step of the volume, by more.


class SetupMonitor:
    """Each change stops the session once. Going on accepts it, and so does changing it back."""

    def __init__(self) -> None:
        self._devices: list[DeviceInfo] = []
        self._levels: dict[str | None, list[float]] = defaultdict(list)  # By condition.
        self._level = 0.0  # At the latest set-up check.

    def check_setup(self, setup: Setup, condition: str | None) -> DeviceError | None:
        self._level, levels = setup.figures["tone_dbfs"], self._levels[condition]
        error = self._check_device(setup.device)
        if all(abs(self._level - level) >= LEVEL_CHANGE_DB for level in levels):
            error = error or (_level_step(self._level - levels[-1]) if levels else None)
            levels.append(self._level)
        return error

    def check_take(self, verdict: Verdict, condition: str | None) -> DeviceError | None:
        level = verdict.figures.get("tone_dbfs", self._level)
        if not verdict.accepted or abs(level - self._level) < LEVEL_CHANGE_DB:
            return None
        self._levels[condition].append(level)
        return _level_step(level - self._level)

    def _check_device(self, device: DeviceInfo) -> DeviceError | None:
        if _identity(device) in map(_identity, self._devices):
            return None
        self._devices.append(device)
        if len(self._devices) == 1:
            return None
        was, now = map(_named, self._devices[-2:])
        return DeviceError(
            f"The device has changed: this is {'another ' if was == now else ''}{now}"
            + ("." if was == now else f", and it was {was}."),
            "Put the other one back, or go on if this one is meant.",
        )


def setup_warnings(earlier: Iterable[Take], now: Setup, condition: str | None) -> tuple[str, ...]:
    """Warnings for the experimenter. Another condition may well use another set-up."""
    real = [take for take in earlier if take.setup and take.usable and not take.head.simulated]
    alike = [take for take in real if take.record.condition == condition]
    latest = max(
        alike or real, key=lambda take: (take.head.session, take.record.number), default=None
    )
    if latest is None or (last := latest.setup) is None:
        return ()
    if _named(last.device) != _named(now.device):
        return (
            f"The device has changed: {_named(now.device)}, and {_named(last.device)} last "
            "session. Use the same one if you can.",
        )
    level = now.figures["tone_dbfs"]
    change = level - last.figures.get("tone_dbfs", level)
    if not alike or abs(change) < LEVEL_CHANGE_DB:
        return ()
    return (f"{_changed(change)} than last session. Check the volume and the microphone's place.",)


def _level_step(change_db: float) -> DeviceError:
    return DeviceError(
        f"{_changed(change_db)} than earlier in this session.",
        "Check the volume, the microphone's place, and that the system has not switched to "
        "another microphone. Then go on.",
    )


def _changed(change_db: float) -> str:
    return f"The stimulus is {abs(change_db):.0f} dB {'louder' if change_db > 0 else 'fainter'}"


def _identity(device: DeviceInfo) -> tuple[object, ...]:
    """`page` tells two phones of one model apart."""
    return device.name, *map(device.details.get, ("output", "microphone", "page"))


def _named(device: DeviceInfo) -> str:
    speaker = device.details.get("output", device.name)
    return f'"{device.name}"' + (f' with "{speaker}"' if speaker != device.name else "")
