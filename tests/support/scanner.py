"""A stand-in for a virus scanner on Windows. Its seconds pass only while the product sleeps."""

import errno
import os
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import psutil

from lipcmd_collect.files import disk


class Scanner:
    """Each path that it `holds` is held for `seconds`, from the first try to move or delete it."""

    def __init__(self, monkeypatch, seconds, holds=lambda path: True):
        self.seconds, self.now, self.refusals = seconds, 0, 0
        self._holds, self._since = holds, defaultdict(lambda: self.now)
        monkeypatch.setattr(disk, "sys", SimpleNamespace(platform="win32"))
        monkeypatch.setattr(disk, "time", SimpleNamespace(sleep=self._sleep))
        for name in ("replace", "rename", "unlink", "rmdir"):
            monkeypatch.setattr(os, name, self._unless_held(getattr(os, name)))

    def _sleep(self, seconds):
        self.now += seconds

    def _unless_held(self, step):
        def guarded(path, *more, **options):
            assert not any(map(_is_open_here, (path, *more))), "Windows would never allow this"
            # shutil.rmtree names its files relative to their folder. Those are left alone.
            if os.path.isabs(path) and os.path.lexists(path) and self._holds(str(path)):  # noqa: PTH117
                if self.now < self._since[str(path)] + self.seconds:
                    self.refusals += 1
                    raise PermissionError(errno.EACCES, "Access is denied", str(path))
                del self._since[str(path)]
            return step(path, *more, **options)

        return guarded


def _is_open_here(path):
    files = (Path(each.path) for each in psutil.Process().open_files())
    return Path(path).is_absolute() and any(file.is_relative_to(path) for file in files)
