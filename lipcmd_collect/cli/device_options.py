"""The options that choose a device, and how other devices reach it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from lipcmd_collect.cli.options import flag, option
from lipcmd_collect.cli.output import notify
from lipcmd_collect.errors import UsageError

if TYPE_CHECKING:
    from lipcmd_collect.devices.base import AudioDevice, Device, VideoDevice
    from lipcmd_collect.devices.channels import ChannelMap
    from lipcmd_collect.protocol.model import Protocol
    from lipcmd_collect.recorder.server.lan import Lan

DEFAULT_PORT = 8765

AddressOption = Annotated[
    str | None, option("HOST", "With --lan: this machine, as the links should name it.")
]
CertificateOption = Annotated[
    Path | None, option("PEM", "With --lan: your own certificate.", exists=True, dir_okay=False)
]
KeyOption = Annotated[
    Path | None, option("PEM", "Its key, if in another file.", exists=True, dir_okay=False)
]


@dataclass(frozen=True)
class DeviceOptions:
    audio: Annotated[
        str | None,
        option(
            "DEVICE", "A name from `devices`, `phone` or `simulated`. Default: the system's device."
        ),
    ] = None
    input: Annotated[str | None, option("NAME", "The microphone, if not --audio's.")] = None
    output: Annotated[str | None, option("NAME", "The speaker, if not --audio's.")] = None
    input_channel: Annotated[
        list[int] | None,
        option("N", "The first microphone's channel, from 1; or repeat it to name each.", min=1),
    ] = None
    output_channel: Annotated[
        list[int] | None,
        option(
            "N",
            "A channel to play on; repeat it for more. Default: 1, or 1, 2, ... for a stimulus "
            "of several speakers.",
            min=1,
        ),
    ] = None
    device_rate: Annotated[
        int | None, option("HZ", "The rate at which the device really runs.", min=8000, max=384000)
    ] = None
    exclusive: Annotated[
        bool, flag("--exclusive", "Windows: bypass the system's mixer and enhancements.")
    ] = False
    camera: Annotated[
        str | None,
        option(
            "NAME",
            "For a protocol with video: a name from `devices`, a video file or `simulated`. "
            "Default: the only camera.",
        ),
    ] = None
    camera_delay: Annotated[
        float | None,
        option(
            "MS",
            "How much later the picture comes than the sound. Default: what `doctor` measured.",
            min=-1000,
            max=1000,
        ),
    ] = None
    speed: Annotated[float, option("X", "Run the simulator X times as fast.", min=0.1)] = 1
    lan: Annotated[bool, flag("--lan", "Let phones and other machines connect, over TLS.")] = False
    port: Annotated[
        int | None,
        option(
            "N",
            f"0 picks a free port. Default: {DEFAULT_PORT}, if anything is to connect.",
            min=0,
            max=65535,
        ),
    ] = None
    address: AddressOption = None
    certificate: CertificateOption = None
    key: KeyOption = None

    @property
    def phone(self) -> bool:
        return (self.audio or "").lower() == "phone"

    @property
    def simulated_camera(self) -> bool:
        return _simulated(self.camera or self.audio)

    @property
    def known_port(self) -> int:
        """Browsers remember permissions by port, and firewalls and `adb reverse` name it."""
        return DEFAULT_PORT if self.port is None else self.port

    def network(self) -> "Lan | None":
        if self.key and not self.certificate:
            raise UsageError("--key belongs to a certificate.", "Add --certificate, or drop --key.")
        if self.lan:
            from lipcmd_collect.recorder.server.lan import find_lan

            return find_lan(self.address, self.certificate, self.key)
        if self.address or self.certificate:
            raise UsageError("--address and --certificate are for the network.", "Add --lan.")
        return None

    def create_all(self, protocol: "Protocol") -> dict[str, "Device[Any]"]:
        """A device for each of the protocol's signals."""
        self.require_use_in(protocol)
        sound = self.create(protocol) if protocol.has_audio else None
        camera = self.create_camera(protocol, sound) if protocol.has_video else None
        return {name: each for name, each in (("audio", sound), ("video", camera)) if each}

    def require_use_in(self, protocol: "Protocol") -> None:
        """Refuse the options of a signal that it does not record."""
        if self.camera and not protocol.has_video:
            raise UsageError(
                "The protocol records no video, so --camera has no use.",
                'Drop it, or put signals = ["audio", "video"] at the top of the protocol.',
            )
        named = self.input or self.output or not (self.audio is None or _simulated(self.audio))
        if named and not protocol.has_audio:
            raise UsageError(
                "The protocol records only video, so it uses no sound device.",
                "Drop --audio, --input and --output.",
            )
        if self.audio and self.camera and not (_simulated(self.camera) or protocol.has_audio):
            raise UsageError(
                "The protocol records only video, so --audio simulated makes no rehearsal of it: "
                "that camera's takes would count as real.",
                "Drop --camera to rehearse, or drop --audio to record.",
            )
        if self.camera_delay is not None and not (protocol.has_audio and protocol.has_video):
            raise UsageError(
                "--camera-delay lines video up with audio, and the protocol records only one.",
                "Drop it.",
            )

    def create_camera(self, protocol: "Protocol", sound: "AudioDevice | None") -> "VideoDevice":
        camera = self._camera(protocol, sound)
        if (delay_ms := self.camera_delay) is not None:
            if 0 < abs(delay_ms) < 1:
                raise UsageError(
                    f"--camera-delay is in milliseconds, and {delay_ms:g} is no likely delay.",
                    "For 0.12 s, give --camera-delay 120.",
                )
            camera.delay_seconds = delay_ms / 1000
        return camera

    def _camera(self, protocol: "Protocol", sound: "AudioDevice | None") -> "VideoDevice":
        from lipcmd_collect.devices.camera.device import Camera
        from lipcmd_collect.devices.camera.selection import CameraOptions
        from lipcmd_collect.devices.simulator.camera import SimulatedCamera
        from lipcmd_collect.devices.simulator.device import Simulator
        from lipcmd_collect.names import random_id
        from lipcmd_collect.signals.video.video import Video

        video = Video.of(protocol)
        if self.simulated_camera:
            scene = sound.scene if isinstance(sound, Simulator) else None
            return SimulatedCamera(video, scene, speed=self.speed, seed=random_id())
        if self.speed != 1:
            raise UsageError(
                "Only the simulator can be sped up.", "Give --camera simulated, or drop --speed."
            )
        return Camera(CameraOptions.of(self.camera, video))

    def create(self, protocol: "Protocol") -> "AudioDevice":
        from lipcmd_collect.devices.channels import ChannelMap
        from lipcmd_collect.devices.simulator.device import Simulator
        from lipcmd_collect.devices.simulator.room import Room
        from lipcmd_collect.devices.soundcard.device import SoundCard
        from lipcmd_collect.devices.soundcard.selection import SoundCardOptions
        from lipcmd_collect.names import random_id

        channels = ChannelMap.from_options(
            protocol, self.input_channel or (), self.output_channel or ()
        )
        if _simulated(self.audio):
            room = Room.for_protocol(protocol, random_id(), self.device_rate)
            return Simulator(replace(room, speakers=len(channels.outputs)), self.speed)
        if self.speed != 1:
            raise UsageError(
                "Only the simulator can be sped up.", "Add --audio simulated, or drop --speed."
            )
        if self.phone:
            return self._phone(channels)
        return SoundCard(
            SoundCardOptions(
                input=self.input or self.audio,
                output=self.output or self.audio,
                rate=self.device_rate,
                channels=channels,
                exclusive=self.exclusive,
            )
        )

    def _phone(self, channels: "ChannelMap") -> "AudioDevice":
        from lipcmd_collect.devices.phone.device import Phone
        from lipcmd_collect.protocol.signal_settings import MAX_CHANNELS

        if self.input or self.output:
            raise UsageError(
                "A phone uses its own speaker and microphone.", "Drop --input and --output."
            )
        for direction in ("input", "output"):
            if shortage := channels.shortage(direction, MAX_CHANNELS, "At best, a phone"):
                raise UsageError(*shortage)
        if self.device_rate:
            notify("A phone runs at its own rate, so --device-rate is not used.")
        return Phone(channels)


def _simulated(name: str | None) -> bool:
    return (name or "").lower() == "simulated"
