"""Everything that a user can be told has gone wrong.

* :class:`LipcmdError`
    * :class:`UsageError`: the call or the instruction is wrong
    * :class:`DataError`: the study or a file is at fault
        * :class:`ProtocolError`
        * :class:`DiskError`
            * :class:`ReleaseBlockedError`
    * :class:`DeviceError`: a device is at fault
    * :class:`LinkError`: the wire is at fault
"""

import errno
import os
import sys


class LipcmdError(Exception):
    """What is wrong and where, then what to do about it."""

    exit_status = 1

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause}\n{self.remedy}"

    def __reduce__(self) -> tuple[object, ...]:
        """So that every subclass can leave a worker process, whatever its own arguments."""
        return type(self).__new__, (type(self), *self.args), self.__dict__

    @property
    def one_line(self) -> str:
        return f"{self.cause} {self.remedy}".strip()


class UsageError(LipcmdError):
    exit_status = 2


class DataError(LipcmdError):
    pass


class ProtocolError(DataError):
    pass


class DiskError(DataError):
    pass


class ReleaseBlockedError(DiskError):
    """A release is built, but cannot be put in its place yet. What was built is kept."""


class DeviceError(LipcmdError):
    pass


class LinkError(LipcmdError):
    pass


_MAX_WINDOWS_FOLDER_CHARACTERS = 247  # A file's path may have 12 more.
_DISK_REMEDIES: dict[int | None, str] = {
    errno.ENOSPC: "Free some space on that disk, then try again. Nothing that was saved is lost.",
    errno.EDQUOT: "Free some of your disk quota, then try again. Nothing that was saved is lost.",
    errno.EROFS: "The folder is read-only. Copy the study to a disk that you can write to.",
    errno.EACCES: "Give yourself permission to write there, or close the program that has it open.",
    errno.EPERM: "Give yourself permission to write there, or work in another folder.",
}


def explain(error: LipcmdError | OSError, path: object = None) -> LipcmdError:
    """Our error for one of the operating system's. `path` is the one that the user knows."""
    if isinstance(error, LipcmdError):
        return error
    place = path or error.filename2 or error.filename or "the disk"
    if _is_too_long(error):
        return DiskError(
            f"Cannot use {place}: the path is too long for this system.",
            "Use a shorter name, or move the study nearer to the top of its drive.",
        )
    return DiskError(
        f"Cannot use {place}: {(error.strerror or str(error)).lower()}.",
        _DISK_REMEDIES.get(error.errno, "Check the path and the disk, then try again."),
    )


def _is_too_long(error: OSError) -> bool:
    """Unless long paths are switched on, Windows says that such a file does not exist."""
    names = (name for name in (error.filename, error.filename2) if isinstance(name, str))
    over_limit = sys.platform == "win32" and any(
        len(os.path.abspath(name)) > _MAX_WINDOWS_FOLDER_CHARACTERS  # noqa: PTH100
        for name in names
    )
    return error.errno == errno.ENAMETOOLONG or (error.errno == errno.ENOENT and over_limit)
