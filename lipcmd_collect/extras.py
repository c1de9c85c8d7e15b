"""Saying how to get the libraries that the core install leaves out."""

import json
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
_NOTES = {"recognize": ', a small part of the extra "models" that has no PyTorch'}


def require_extra(extra: Extra, needed_by: str) -> None:
    if all(map(find_spec, _MODULES[extra])):
        return
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    install = join([sys.executable, "-m", "pip", "install", *_requirement(extra)])
    part = _NOTES.get(extra, "")
    raise UsageError(
        f'{needed_by} needs the optional extra "{extra}"{part}.', f"Install it with: {install}"
    )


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
