"""The study folder: where everything is."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from lipcmd_collect.errors import UsageError, suggest
from lipcmd_collect.files.disk import disk_errors, list_visible, make_folder, write_durably
from lipcmd_collect.names import name_problem
from lipcmd_collect.protocol.loading import read_protocol
from lipcmd_collect.protocol.model import Protocol

DEFAULT_PROTOCOL = "lipcmd"
BUNDLED = ("lipcmd", "lipcmd-conditions", "demo", "cuave-digits", "ouluvs-phrases", "sssd-japanese")
_PRIVATE_FOLDERS = ("recordings", "manifests", "releases", "reports", "models", "features")


class Study:
    """A study, seen through one of its protocols. That is chosen and read on first use."""

    def __init__(self, root: Path, protocol_name: str | None = None) -> None:
        self.root = root
        self.protocols = root / "protocols"
        self.recordings = root / "recordings"
        self.releases = root / "releases"
        self._asked_name = protocol_name
        if not self.protocols.is_dir():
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
                f'There is no protocol "{name}" in {self.protocols}.',
                f"Name one with --protocol. {suggest(name, known)}",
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

    def with_takes_of(self, participant: str) -> Iterator["Study"]:
        """The study through each protocol that they have takes of, even if its file is gone."""
        for name in list_visible(home := self.recordings / participant):
            if (home / name).is_dir():
                other = Study(self.root)
                other.name = name
                yield other

    def relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def _default_name(self) -> str:
        recorded = self.recorded_protocols()
        if len(recorded) > 1:
            raise UsageError(
                f"Several protocols have takes: {', '.join(recorded)}.",
                "Choose one with --protocol.",
            )
        return recorded[0] if recorded else DEFAULT_PROTOCOL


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
