"""Names that become folders and files on every operating system."""

import re
import secrets
import unicodedata

NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}"
NAME_RULE = "Use up to 40 of the letters A-Z, digits, - and _, starting with a letter or digit."
_WINDOWS_DEVICES = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)


def name_problem(name: str) -> str | None:
    """Why `name` cannot name a folder, if it cannot."""
    if not re.fullmatch(NAME_PATTERN, name):
        return NAME_RULE
    if _WINDOWS_DEVICES.fullmatch(name):
        return "Windows keeps that name for a device. Choose another."
    return None


def is_text(typed: str) -> bool:
    """A shell in another encoding gives bytes that no record can hold."""
    return not re.search("[\ud800-\udfff]", typed)


def slug(text: str) -> str:
    """A hint of a word, for people who browse the files. It never identifies anything."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    return "-".join(re.findall(r"[a-z0-9]+", plain))[:24].strip("-") or "word"


def random_id() -> str:
    """Keeps the files of two stations apart when their folders are merged."""
    return secrets.token_hex(5)
