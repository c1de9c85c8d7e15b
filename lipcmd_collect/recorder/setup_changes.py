"""How today's set-up differs from the one that a participant last recorded on."""

from collections.abc import Iterable

from lipcmd_collect.study.records import DeviceInfo, Setup
from lipcmd_collect.study.take import Take

LEVEL_CHANGE_DB = 6  # Sitting down again moves the tone by less; a step of the volume, by more.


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
    return (
        f"The tone is {abs(change):.0f} dB {'louder' if change > 0 else 'fainter'} than last "
        "session. Check the volume and the microphone's place.",
    )


def _named(device: DeviceInfo) -> str:
    speaker = device.details.get("output", device.name)
    return f'"{device.name}"' + (f' with "{speaker}"' if speaker != device.name else "")
