"""Which models a benchmark runs: those that were named, or those that suit the machine."""

import re
from pathlib import Path

from lipcmd_collect.errors import UsageError
from lipcmd_collect.models.inputs.kinds import can_read, input_of
from lipcmd_collect.models.registry import CLASSIFIERS, NETWORKS, TITLES, model_named
from lipcmd_collect.names import require_name
from lipcmd_collect.protocol.model import Protocol

_USER_MODEL = re.compile(r".*?\.py:[^\s,]+", re.IGNORECASE | re.DOTALL)
_SEPARATORS = re.compile(r"^[\s,]*|[\s,]+")
_PLAIN = "resnet18"
_SMALL = (*CLASSIFIERS, "compact", "compact-video", "compact-fused")


def models_listed(typed: str, protocol: Protocol) -> list[str]:
    """With commas or spaces. `all` is every built-in model that can read the protocol's signals.

    `FILE.py:NAME` stays as it was typed, and its path may hold spaces and commas.
    """
    names = []
    for text in _USER_MODEL.findall(typed):
        start = _path_start(text)
        names += [*_built_in(text[:start], protocol), text[start:]]
    names += _built_in(_USER_MODEL.sub("", typed), protocol)
    return list(dict.fromkeys(names)) or [model_named("", TITLES)]


def default_models(protocol: Protocol, *, gpu: bool) -> list[str]:
    """On a CPU, each of the papers' networks would take hours."""
    readable = _built_in("all", protocol)
    return readable if gpu else [name for name in readable if name in _SMALL]


def network_for_input(typed: str | None, protocol: Protocol) -> str:
    """The built-in network whose input, augmentation and method a user's model gets."""
    if typed is None:
        return _PLAIN if protocol.has_audio else "compact-video"
    readers = {spec.features: name for name, spec in reversed(NETWORKS.items())}
    readers[NETWORKS[_PLAIN].features] = _PLAIN
    name = require_name(typed, [*readers, *NETWORKS], "input")
    input_of(name := readers.get(name, name), protocol)
    return name


def _built_in(text: str, protocol: Protocol) -> list[str]:
    names = []
    for name in text.replace(",", " ").split():
        if name.lower().rstrip(":").endswith(".py"):
            raise UsageError(
                f'"{name}" does not say which model in that file.',
                f"Add the name of its class or function, as in {name.rstrip(':')}:Net.",
            )
        if name.lower() == "all":
            names += [each for each in TITLES if can_read(each, protocol)]
        else:
            names.append(model_named(name, TITLES))
            input_of(names[-1], protocol)
    return names


def _path_start(text: str) -> int:
    """Of the longest path that names a file; or else after the built-in models' names."""
    starts, file = [each.end() for each in _SEPARATORS.finditer(text)], text.rpartition(":")[0]
    for start in starts:
        if Path(file[start:]).expanduser().is_file():
            return start
    first_words = {start: re.split(r"[\s,]", text[start:])[0].lower() for start in starts}
    return next(start for start, word in first_words.items() if word not in (*TITLES, "all"))
