"""Finding a font on this machine that can draw a word, whatever its script."""

import shutil
import subprocess
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache

from PIL import ImageFont, features

Font = ImageFont.FreeTypeFont

SIZE = 96

# Pillow looks for these in the system's font folders. Bold ones first: they survive coarse pixels.
_USUAL = (
    *("DejaVuSans-Bold.ttf", "Verdana Bold.ttf", "verdanab.ttf"),
    *("NotoSansCJK-Regular.ttc", "Arial Unicode.ttf", "Hiragino Sans GB.ttc"),
    *("YuGothM.ttc", "msyh.ttc", "malgun.ttf", "Nirmala.ttf", "Nirmala.ttc", "LeelawUI.ttf"),
)
_NO_SUCH_CHARACTER = "\U0010fffd"


@lru_cache(maxsize=512)
def font_for(text: str) -> Font | None:
    """None if the word cannot be drawn correctly here."""
    if _needs_shaping(text) and not features.check_feature("raqm"):
        return None
    letters = [each for each in set(text) if unicodedata.category(each) not in ("Zs", "Cf")]
    return next((font for font in _candidates(letters) if _covers(font, letters)), None)


def _candidates(letters: list[str]) -> Iterator[Font]:
    yield from filter(None, map(_load, _USUAL))
    if shutil.which("fc-match"):
        pattern = "sans:charset=" + " ".join(f"{ord(letter):x}" for letter in letters)
        found = subprocess.run(
            ["fc-match", "--format=%{file}", pattern], capture_output=True, text=True
        )
        if font := _load(found.stdout):
            yield font
    if isinstance(built_in := ImageFont.load_default(SIZE), Font):
        yield built_in


@cache
def _load(name: str) -> Font | None:
    with suppress(OSError):
        return ImageFont.truetype(name, SIZE)
    return None


def _covers(font: Font, letters: list[str]) -> bool:
    missing = bytes(font.getmask(_NO_SUCH_CHARACTER))
    return all(bytes(font.getmask(letter)) != missing for letter in letters)


def _needs_shaping(text: str) -> bool:
    """Joined, reordered or right-to-left letters come out wrong when drawn one by one."""
    return any(
        unicodedata.bidirectional(letter) in ("R", "AL") or unicodedata.category(letter)[0] == "M"
        for letter in text
    )
