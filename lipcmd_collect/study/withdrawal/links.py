"""Files that were moved to another disk and linked back."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from lipcmd_collect.files.disk import is_link

# A session's folder or journal, a journal of decisions, a take's file, or a participant's record.
_OUR_NAME = re.compile(
    r"(s[0-9]+|review)-[0-9a-f]+(\.jsonl|\.closed)?|[0-9]{5,}_[a-z0-9_-]+\.\w+|[a-z]+-[0-9a-f-]+\.json"
)


@dataclass
class Links:
    """Each link, with what it leads to."""

    ours: dict[Path, Path] = field(default_factory=dict)
    others: dict[Path, Path] = field(default_factory=dict)  # The lab's, which may hold anything.
    broken: set[Path] = field(default_factory=set)  # Of ours. Their disk may not be connected.

    def add(
        self, paths: Iterable[Path], protocols: Iterable[str] = (), *, ours: bool = False
    ) -> None:
        """Look in and under `paths`. With `ours`, all that is there was made by this tool."""
        names, pending = set(protocols), list(paths)
        while pending:
            path = pending.pop()
            if is_link(path):
                target = Path(os.path.realpath(path))
                known = ours or path.name in names or _OUR_NAME.fullmatch(path.name)
                # One that leads to a folder above it would take that whole folder with it.
                if not known or path.parent.resolve().is_relative_to(target):
                    self.others[path] = target
                    continue
                if target in self.ours.values() and target.is_dir():
                    continue
                self.ours[path] = target
                self.broken.update([] if target.exists() else [path])
            if path.is_dir():
                pending += path.iterdir()
