"""The study folder: where everything is."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from lipcmd_collect.errors import DataError, ReleaseBlockedError, UsageError
from lipcmd_collect.files.disk import (
    disk_errors,
    erase,
    list_visible,
    locked,
    make_folder,
    read_text,
    write_durably,
)
from lipcmd_collect.names import name_problem, require_name, suggest
from lipcmd_collect.protocol.loading import read_protocol
from lipcmd_collect.protocol.model import Protocol

DEFAULT_PROTOCOL = "lipcmd"
BUNDLED = (
    "lipcmd",
    "lipcmd-conditions",
    "demo",
    "multitone",
    "fmcw",
    "camera",
    "cuave-digits",
    "ouluvs-phrases",
    "sssd-japanese",
    "webcam-words",
)
_PRIVATE_FOLDERS = ("recordings", "manifests", "releases", "reports", "models", "features")


class Study:
    """A study, seen through one of its protocols. That is chosen and read on first use."""

    def __init__(self, root: Path, protocol_name: str | None = None) -> None:
        self.root = root
        self.protocols = root / "protocols"
        self.recordings = root / "recordings"
        self.releases = root / "releases"
        self.release_history = self.releases / ".history"
        self._current_file = root / "manifests" / ".current-protocol"
        self._asked_name = protocol_name
        if not is_study(root):
            raise UsageError(
                f"{root.absolute()} is not a study: it has no protocols folder.",
                "Give --study DIR, or make a study with `lipcmd-collect init DIR`.",
            )

    @classmethod
    def create(cls, root: Path, protocol_name: str | None = None) -> "Study":
        """Make a study, or complete one. No file that is already there is replaced."""
        with disk_errors(root):
            for folder in ("protocols", "recordings", "manifests", "releases"):
                make_folder(root / folder)
        for name in BUNDLED:
            if not (path := root / "protocols" / f"{name}.toml").exists():
                write_durably(path, (_bundled_folder() / path.name).read_bytes())
        _keep_out_of_git(root / ".gitignore")
        return cls(root, protocol_name)

    @cached_property
    def name(self) -> str:
        """The protocol's name."""
        name = (self._asked_name or self._default_name()).removesuffix(".toml")
        if Path(name).parent.resolve() == self.protocols.resolve():  # As a shell completes it.
            name = Path(name).name
        if name not in (known := self.protocol_names()):
            raise UsageError(
                f'There is no protocol "{name}" in {self.protocols.absolute()}.',
                f"Name another, or give the right --study. {suggest(name, known)}",
            )
        if fault := name_problem(name):
            raise UsageError(f'"{name}" cannot name a protocol.', f"Rename its file. {fault}")
        return name

    @cached_property
    def protocol(self) -> Protocol:
        return read_protocol(self.protocol_path)

    @property
    def protocol_path(self) -> Path:
        return self.protocols / f"{self.name}.toml"

    @property
    def manifests(self) -> Path:
        return self.root / "manifests" / self.name

    def takes_folder(self, participant: str) -> Path:
        return self.recordings / participant / self.name

    def protocol_names(self) -> list[str]:
        return [
            name.removesuffix(".toml")
            for name in list_visible(self.protocols)
            if name.endswith(".toml")
        ]

    def recorded_protocols(self) -> list[str]:
        """The protocols that have takes. A journal is made with its first take."""
        journals = self.recordings.glob("[!.]*/[!.]*/s*.jsonl")
        return sorted({journal.parent.name for journal in journals})

    def release_names(self) -> list[str]:
        """All that is in `releases/` or on record there, with v9 before v10."""
        records = (name for name in list_visible(self.release_history) if name.endswith(".json"))
        names = {*list_visible(self.releases), *(name.removesuffix(".json") for name in records)}
        return sorted(names, key=lambda name: (len(name), name))

    def with_protocol(self, name: str) -> "Study":
        """The same study through a protocol that has takes, even if its file is gone."""
        other = Study(self.root)
        other.name = name
        return other

    def with_takes_of(self, participant: str) -> list["Study"]:
        home = self.recordings / participant
        return [self.with_protocol(name) for name in list_visible(home) if (home / name).is_dir()]

    @contextmanager
    def release_lock(self) -> Iterator[Path]:
        """Keep other releases from being made. Gives the place in which one is built, and then
        clears it, unless it holds a finished release that could not be moved."""
        busy = DataError("A release of this study is being made.", "Wait for it, then try again.")
        with locked(self.root / "manifests" / ".releasing", busy):
            partial, keep = self.release_history / "partial", False
            try:
                yield partial
            except ReleaseBlockedError:
                keep = True
                raise
            finally:
                with suppress(OSError):
                    if not keep:
                        erase(partial)
                    self.release_history.rmdir()  # Only if it is empty.

    def relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def make_current(self) -> None:
        """From now on, this is the protocol of a command that names none."""
        if self._current_name() != self.name:
            write_durably(self._current_file, f"{self.name}\n".encode())

    def _current_name(self) -> str | None:
        name = read_text(self._current_file).strip() if self._current_file.is_file() else None
        return name if name in self.protocol_names() else None

    def _default_name(self) -> str:
        if current := self._current_name():
            return current
        recorded = self.recorded_protocols()
        if len(recorded) > 1:
            raise UsageError(
                f"Several protocols have takes: {', '.join(recorded)}.",
                "Choose one with --protocol, or for good with `lipcmd-collect use NAME`.",
            )
        return recorded[0] if recorded else DEFAULT_PROTOCOL


def is_study(folder: Path) -> bool:
    return (folder / "protocols").is_dir()


def bundled_protocol(name: str | None) -> Protocol:
    name = require_name(name or DEFAULT_PROTOCOL, BUNDLED, "bundled protocol")
    return read_protocol(_bundled_folder() / f"{name}.toml")


def _bundled_folder() -> Path:
    """Inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    return (package if (package / "protocols").is_dir() else package.parent) / "protocols"


def _keep_out_of_git(ignore_file: Path) -> None:
    present = ignore_file.read_bytes() if ignore_file.exists() else b""
    lines = [f"/{name}/*\n".encode() for name in _PRIVATE_FOLDERS]
    if missing := [line for line in lines if line.strip() not in present.splitlines()]:
        reason = b"# Participants' data stays out of git, where a withdrawal could not reach it.\n"
        write_durably(ignore_file, b"".join([present, b"\n" if present else b"", reason, *missing]))
