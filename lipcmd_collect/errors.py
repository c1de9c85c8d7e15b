"""Everything that a user can be told has gone wrong.

* :class:`LipcmdError`
    * :class:`UsageError`: the call or the instruction is wrong
    * :class:`DataError`: the study or a file is at fault
        * :class:`ProtocolError`
        * :class:`DiskError`
    * :class:`DeviceError`: the end is at fault
    * :class:`LinkError`: the wire is at fault
"""

import errno
from collections.abc import Iterable


class LipcmdError(Exception):
    """What is wrong and where, then what to do about it."""

    exit_status = 1

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause}\n{self.remedy}"


class UsageError(LipcmdError):
    exit_status = 2


class DataError(LipcmdError):
    pass


class ProtocolError(DataError):
    pass


class DiskError(DataError):
    @classmethod
    def of(cls, error: OSError) -> "DiskError":
        """Explain an error of the operating system."""
        place = error.filename2 or error.filename or "the disk"
        return cls(
            f"Cannot use {place}: {(error.strerror or str(error)).lower()}.",
            _DISK_REMEDIES.get(error.errno, "Check the path and the disk, then try again."),
        )


class DeviceError(LipcmdError):
    pass


class LinkError(LipcmdError):
    pass


_DISK_REMEDIES: dict[int | None, str] = {
    errno.ENOSPC: "Free some space on that disk, then try again. Nothing that was saved is lost.",
    errno.EDQUOT: "Free some of your disk quota, then try again. Nothing that was saved is lost.",
    errno.EROFS: "The folder is read-only. Copy the study to a disk that you can write to.",
    errno.EACCES: "Give yourself permission to write there, or close the program that has it open.",
    errno.EPERM: "Give yourself permission to write there, or work in another folder.",
}


def suggest(typed: str, known: Iterable[str]) -> str:
    """Point to the nearest known name, or else list some."""
    from difflib import get_close_matches

    names = {name.casefold(): name for name in known}
    if nearest := get_close_matches(typed.casefold(), names, n=1):
        return f'Did you mean "{names[nearest[0]]}"?'
    listed = list(names.values())
    more = ", ..." if len(listed) > 12 else "."
    return f"Choose from: {', '.join(listed[:12])}{more}" if listed else ""
