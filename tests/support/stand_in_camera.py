"""Stands in for a system's cameras, in the camera's own process. FFmpeg makes the frames."""

import json
import os

_SITE = """
import json, pathlib, sys, types

def stand_in():
    import av
    folder, real_open = pathlib.Path(__file__).parent, av.open
    state = lambda: json.loads((folder / "cameras.json").read_text())

    def open_camera(address, mode="r", format=None, options=None, **more):
        if format not in ("v4l2", "avfoundation", "dshow"):
            return real_open(address, mode, format=format, options=options, **more)
        (camera,) = [c for c in state()["cameras"] if address.removeprefix("video=") == c["name"]]
        if camera["description"] == "Busy" or options.get("video_size", "320x240") != "320x240":
            raise av.error.OSError(5, "Input/output error")
        with (folder / "opened").open("a") as log:
            print(json.dumps([address, format, options]), file=log)
        source = real_open("testsrc2=s=320x240:r=30,format=yuyv422,realtime", format="lavfi")

        def demux(video):
            for number, packet in enumerate(source.demux(video=video), 1):
                if camera not in state()["cameras"]:
                    raise av.error.OSError(19, "No such device")
                yield packet
                if number % 10 == 0:  # As macOS does whenever no frame is ready.
                    raise av.BlockingIOError(11, "Resource temporarily unavailable")

        return types.SimpleNamespace(demux=demux)

    def enumerate_input_devices(kind):
        return [types.SimpleNamespace(**each) for each in state()["cameras"]]

    av.open, av.enumerate_input_devices = open_camera, enumerate_input_devices
    import lipcmd_collect.devices.camera.selection, lipcmd_collect.devices.clock
    import lipcmd_collect.signals.video.codec
    sys.platform = state()["platform"]

if any("camera.ffmpeg" in each for each in sys.orig_argv):
    stand_in()
"""


class StandInCameras:
    def __init__(self, folder, monkeypatch):
        self.platform, self._folder, self._cameras = "linux", folder, {}
        folder.mkdir()
        (folder / "sitecustomize.py").write_text(_SITE)
        monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
        self._store()

    def plug_in(self, name, address=None, media="video"):
        address = address or f"/dev/video{len(self._cameras)}"
        self._cameras[name] = {"name": address, "description": name, "media_types": [media]}
        self._store()

    def unplug(self, name):
        del self._cameras[name]
        self._store()

    def opened(self):
        """The address, the format and the options of each opening."""
        return list(map(json.loads, (self._folder / "opened").read_text().splitlines()))

    def _store(self):
        state = {"platform": self.platform, "cameras": list(self._cameras.values())}
        (partial := self._folder / "partial").write_text(json.dumps(state))
        partial.replace(self._folder / "cameras.json")
