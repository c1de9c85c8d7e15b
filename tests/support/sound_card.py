"""A virtual sound card: a private PulseAudio server whose microphone hears its speaker."""

import ctypes.util
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

_POSITIONS = (  # In ALSA's order.
    *("front-left", "front-right", "rear-left", "rear-right"),
    *("front-center", "lfe", "side-left", "side-right"),
)


def require_program(program, package):
    if not shutil.which(program):
        pytest.skip(f"needs the system package {package}")


def require_portaudio():
    """On Windows and macOS, sounddevice brings its own."""
    if sys.platform == "linux" and not ctypes.util.find_library("portaudio"):
        pytest.skip("needs the system package libportaudio2")


class VirtualCard:
    """Programs that are given `env` see this card and no other."""

    def __init__(self, rate, channels=2):
        require_program("pulseaudio", "pulseaudio")
        require_program("pactl", "pulseaudio-utils")
        require_portaudio()
        if not any(Path("/usr").glob("lib*/**/alsa-lib/libasound_module_pcm_pulse.so")):
            pytest.skip("needs the system package libasound2-plugins")
        self.rate, self.channels = rate, channels
        self.server = None
        self._home = home = Path(tempfile.mkdtemp(prefix="card"))  # A socket's path must be short.
        (home / "alsa").write_text("pcm.default { type pulse }\nctl.default { type pulse }\n")
        (home / "client").write_text("autospawn = no\nenable-shm = no\n")
        (home / "daemon").write_text(
            f"default-sample-rate = {rate}\nalternate-sample-rate = {rate}\n"
            "resample-method = speex-float-10\n"
        )
        self.env = {
            "ALSA_CONFIG_PATH": str(home / "alsa"),
            "PULSE_CLIENTCONFIG": str(home / "client"),
            "PULSE_COOKIE": str(home / "cookie"),
            "PULSE_RUNTIME_PATH": str(home / "run"),
            "PULSE_SERVER": f"unix:{home}/socket",
        }

    def start(self):
        home = self._home
        positions = ",".join(_POSITIONS[: self.channels]) if self.channels > 1 else "mono"
        modules = (
            f"module-null-sink sink_name=speaker rate={self.rate} format=float32le norewinds=1 "
            f"channels={self.channels} channel_map={positions}",
            # Browsers ignore a sink's monitor, so it is dressed up as a microphone.
            "module-remap-source master=speaker.monitor source_name=microphone",
            f"module-native-protocol-unix socket={home}/socket auth-anonymous=1",
        )
        private = {
            "HOME": str(home),
            "XDG_CONFIG_HOME": str(home),
            "PULSE_CONFIG": str(home / "daemon"),
            "DBUS_SESSION_BUS_ADDRESS": "disabled:",
            "DBUS_SYSTEM_BUS_ADDRESS": "disabled:",
        }
        self.server = subprocess.Popen(
            ["pulseaudio", "-n", "--exit-idle-time=-1", "--use-pid-file=no", "--disable-shm"]
            + [f"--load={module}" for module in modules],
            env={**os.environ, **self.env, **private},
            stderr=subprocess.DEVNULL,
        )
        deadline = time.monotonic() + 20
        while self.run("pactl", "set-default-source", "microphone").returncode:
            assert time.monotonic() < deadline, "PulseAudio did not start"
            time.sleep(0.05)

    def run(self, *command, **more):
        return subprocess.run(command, env={**os.environ, **self.env}, capture_output=True, **more)

    def unplug(self):
        if self.server:
            self.server.kill()
            self.server.wait()

    def remove(self):
        self.unplug()
        shutil.rmtree(self._home, ignore_errors=True)
