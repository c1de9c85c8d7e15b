"""The rate to try a sound device at first. A measurement then confirms it, or finds another."""

import re
import subprocess
from functools import cache

_SERVER_DEVICES = ("default", "pulse", "pipewire")
_USUAL_MIXER_RATE = 48000


def likely_rate(name: str, host_api: str, claimed_rate: int) -> int:
    """ALSA's sound servers and mixers all claim 44100 Hz, whatever they run at."""
    if host_api != "ALSA" or "(hw:" in name:
        return claimed_rate
    return (name in _SERVER_DEVICES and _server_rate()) or _USUAL_MIXER_RATE


@cache
def _server_rate() -> int | None:
    """A sound server may resample for seconds with no skip to measure, so it is asked."""
    source, sources = _pactl("get-default-source").strip(), _pactl("list", "short", "sources")
    found = re.search(rf"\t{re.escape(source)}\t.* (44100|48000)Hz", sources)
    return int(found[1]) if found else None


def _pactl(*arguments: str) -> str:
    try:
        done = subprocess.run(["pactl", *arguments], capture_output=True, timeout=2)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.decode(errors="replace")
