"""What lies behind ALSA's sound servers and mixers, which claim 44100 Hz and dozens of channels."""

import os
import re
import subprocess
from functools import cache
from typing import NamedTuple

from lipcmd_collect.devices.channels import Direction
from lipcmd_collect.devices.soundcard.selection import USUAL_RATES

_SERVER_DEVICES = ("default", "pulse", "pipewire")


class _Format(NamedTuple):
    channels: int
    rate: int


def likely_rate(name: str, host_api: str, claimed_rate: int) -> int:
    """The rate to try first. A measurement then confirms it, or finds another.

    A sound server may resample for seconds with no skip to measure, so it is asked.
    """
    if host_api != "ALSA" or "(hw:" in name:
        return claimed_rate
    found = _server_format("source") if name in _SERVER_DEVICES else None
    return found.rate if found and found.rate in USUAL_RATES else USUAL_RATES[0]


def server_channels(name: str, host_api: str, direction: Direction) -> int | None:
    """How many the server's own device has. For any other number, it copies or mixes them."""
    if host_api != "ALSA" or name not in _SERVER_DEVICES:
        return None
    found = _server_format("source" if direction == "input" else "sink")
    return found.channels if found else None


@cache
def _server_format(kind: str) -> _Format | None:
    name = os.environ.get(f"PULSE_{kind.upper()}") or _pactl(f"get-default-{kind}").strip()
    listing = _pactl("list", "short", f"{kind}s")
    found = re.search(rf"\t{re.escape(name)}\t.* (\d+)ch (\d+)Hz", listing)
    return _Format(int(found[1]), int(found[2])) if found else None


def _pactl(*arguments: str) -> str:
    try:
        done = subprocess.run(
            ["pactl", *arguments], capture_output=True, timeout=2, env=os.environ | {"LC_ALL": "C"}
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.decode(errors="replace")
