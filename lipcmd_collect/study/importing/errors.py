"""Why a file is left out."""

from lipcmd_collect.errors import DataError

COPY_AGAIN = "Copy it again from where it was made."
OPEN_AS_RAW = "Open it as raw data in a sound editor, and save it anew."


class UnusableFileError(DataError):
    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)


class TooLongError(UnusableFileError):
    pass


class NoSoundTrackError(UnusableFileError):
    pass


class IncompleteFileError(UnusableFileError):
    def __init__(self, cause: str = "It is cut short: its header promises more than it holds."):
        super().__init__(
            cause, f"{COPY_AGAIN} To keep just what it holds, save it anew in a sound editor."
        )
