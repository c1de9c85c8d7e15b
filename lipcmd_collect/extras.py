"""Saying how to get the libraries that the core install leaves out."""

import json
import math
import platform
import shlex
import subprocess
import sys
from importlib import metadata
from importlib.util import find_spec
from typing import Literal
from urllib.parse import urlsplit
from urllib.request import url2pathname

from lipcmd_collect.errors import UsageError

Extra = Literal["recognize", "models", "video"]

_MODULES: dict[Extra, tuple[str, ...]] = {
    "recognize": ("onnxruntime",),
    "models": ("torch", "torchvision", "sklearn", "safetensors", "onnx", "onnxscript"),
    "video": ("av",),
}
_MIN_MACOS = 14  # For the newest builds of PyAV and ONNX Runtime.
_MIN_MACOS_FOR_ONNX = 13
_NOTES = {"recognize": ', a small part of the extra "models" that has no PyTorch'}


def require_extra(extra: Extra, needed_by: str) -> None:
    if all(map(find_spec, _MODULES[extra])):
        return
    if obstacle := _obstacle_on_mac(extra):
        raise UsageError(f"{needed_by} needs {obstacle[0]}.", obstacle[1])
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    install = join(
        [sys.executable, "-m", "pip", "install", "--prefer-binary", *_requirement(extra)]
    )
    part = _NOTES.get(extra, "")
    raise UsageError(
        f'{needed_by} needs the optional extra "{extra}"{part}.', f"Install it with: {install}"
    )


def _obstacle_on_mac(extra: Extra) -> tuple[str, str] | None:
    """A library that has no build for this Mac, and what to do."""
    if not (version := platform.mac_ver()[0]):
        return None
    # A Python that was built for macOS 10 sees every later version as 10.16.
    macos = math.inf if version == "10.16" else int(version.partition(".")[0])
    intel, old = platform.machine() == "x86_64", macos < _MIN_MACOS
    if extra == "models" and intel:
        return (
            "PyTorch, which is no longer built for Intel Macs",
            "Copy the study to another computer for this step. If this Mac has Apple silicon, "
            "install again with a Python that is built for it.",
        )
    update = f"Update to macOS {_MIN_MACOS} or later, or use another computer."
    if extra == "video":
        return ("PyAV, which is not built for this macOS", update) if old and not intel else None
    if macos < _MIN_MACOS_FOR_ONNX:
        return "ONNX Runtime, which is not built for this macOS", update
    if (intel or old) and sys.version_info >= (3, 14):
        return (
            "ONNX Runtime, which on this Mac is built only for Python 3.11 to 3.13",
            "Install again, with one of those.",
        )
    return None


def _requirement(extra: Extra) -> list[str]:
    """The project is not on PyPI, so name the folder, wheel or commit that was installed."""
    try:
        origin = json.loads(
            metadata.distribution("lipcmd-collect").read_text("direct_url.json") or "{}"
        )
    except metadata.PackageNotFoundError:
        origin = {}
    if vcs := origin.get("vcs_info"):
        return [f"lipcmd-collect[{extra}] @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"]
    url = urlsplit(origin.get("url", ""))
    path = url2pathname(url.path) if url.scheme == "file" else "PATH/TO/lipcmd-collect"
    options = ["--editable"] if origin.get("dir_info", {}).get("editable") else []
    return [*options, f"{path}[{extra}]"]
