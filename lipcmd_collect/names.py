"""Names: those that become folders and files, and matching those that people type."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence

from lipcmd_collect.errors import UsageError

NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}"
NAME_RULE = "Use up to 40 of the letters A-Z, digits, - and _, starting with a letter or digit."
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u2060\ufeff\u00ad"))  # Come along with pasted text.
_MAX_NAMES_LISTED = 12
_WINDOWS_DEVICES = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)


def name_problem(name: str) -> str | None:
    """Why `name` cannot name a folder, if it cannot."""
    if not re.fullmatch(NAME_PATTERN, name):
        return NAME_RULE
    if _WINDOWS_DEVICES.fullmatch(name):
        return "Windows keeps that name for a device. Choose another."
    return None


def is_text(typed: str) -> bool:
    """False for the undecodable bytes that a shell in another encoding can pass."""
    return not re.search("[\ud800-\udfff]", typed)


def slug(text: str) -> str:
    """A hint of a word, for people who browse the files. It never identifies anything."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    return "-".join(re.findall(r"[a-z0-9]+", plain))[:24].strip("-") or "word"


def random_id() -> str:
    """Keeps the files of two stations apart when their folders are merged."""
    return os.urandom(5).hex()


def normalise_text(text: str) -> str:
    """The one spelling of a word, however its spaces and accents were typed."""
    return unicodedata.normalize("NFC", " ".join(text.translate(_INVISIBLE).split()))


def name_matcher(known: Iterable[str]) -> Callable[[str], str | None]:
    """Finds the known name that was meant. Case, and `_` or `-` for a space, do not matter."""
    exact = set(known)
    counts = Counter(map(_loose, exact))
    near = {_loose(name): name for name in exact if counts[_loose(name)] == 1}
    return lambda typed: typed if typed in exact else near.get(_loose(typed))


def require_name(typed: str, known: Collection[str], what: str) -> str:
    """The known name that was meant. `what` completes the sentence "There is no ..."."""
    if name := name_matcher(known)(typed):
        return name
    raise UsageError(f'There is no {what} "{typed}".', suggest(typed, known) or "Leave it out.")


def suggest(typed: str, known: Iterable[str]) -> str:
    """Point to the nearest known name, or else list some."""
    from difflib import get_close_matches

    names = {name.casefold(): name for name in known}
    if nearest := get_close_matches(typed.casefold(), names, n=1):
        return f'Did you mean "{names[nearest[0]]}"?'
    return f"Choose from: {short_list(list(names.values()))}" if names else ""


def short_list(names: Sequence[str]) -> str:
    """The first few, as the end of a sentence."""
    return ", ".join(names[:_MAX_NAMES_LISTED]) + (", ..." if names[_MAX_NAMES_LISTED:] else ".")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def takes_text(number: int, simulated: bool) -> str:
    return counted(number, "simulated take" if simulated else "take")


def _loose(name: str) -> str:
    return re.sub(r"[\s_–-]+", " ", normalise_text(name).casefold())


def printable(text: str) -> str:
    """Names of files and devices must not be able to steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)
