"""Labels for words that may be too long for a chart. No two words get the same."""

import unicodedata
from collections.abc import Collection, Iterable
from itertools import pairwise
from os.path import commonprefix
from typing import NamedTuple

from rich.cells import cell_len, chop_cells

# Widths are in terminal cells: a kana takes two, and a vowel mark none.
MAX_LABEL_WIDTH = 28  # Leaves room for a chart beside it on a phone.
_OPENING_WIDTH = 9  # Kept of a sentence that only differs from another further on.
_MAX_LEAD_CHARACTERS = 8  # How far back from a difference the start of its word is looked for.
_MAX_LEVEL_WIDTH = 120  # Of a row of labels. A wider one would not fit a desktop's page.


class ChartLabel(NamedTuple):
    whole: str
    text: str
    number: int | None = None

    @property
    def shortened(self) -> bool:
        return self.text != self.whole


def word_labels(words: Iterable[str]) -> dict[str, ChartLabel]:
    """Numbered by their places, unless all are whole and in ASCII, and so cannot look alike."""
    shared = dict.fromkeys(words, 0)  # How many of its first characters another word has too.
    for pair in pairwise(sorted(shared)):
        for word in pair:
            shared[word] = max(shared[word], len(commonprefix(pair)))  # noqa: RUF071 (not paths)
    texts = {word: _shorten(word, length) for word, length in shared.items()}
    plain = all(text.isascii() for text in texts.values())
    return {
        word: ChartLabel(word, text, None if plain else number)
        for number, (word, text) in enumerate(texts.items())
    }


def name_labels(names: Iterable[str]) -> list[ChartLabel]:
    """Ids and conditions are short by rule, and stay whole."""
    return [ChartLabel(name, name) for name in names]


def fit_level(labels: Collection[ChartLabel]) -> bool:
    """Whether they fit side by side in equal columns, without being turned upright."""
    widest = max(cell_len(f"{each.number or ''} {each.text} ") for each in labels)
    return len(labels) * widest <= _MAX_LEVEL_WIDTH


def _shorten(word: str, shared: int) -> str:
    """Keeps the place where it first differs from the word that is most like it."""
    if cell_len(word) <= MAX_LABEL_WIDTH or cell_len(word[: shared + 2]) < MAX_LABEL_WIDTH:
        return _cut(word, MAX_LABEL_WIDTH)
    start = word.rfind(" ", max(shared - _MAX_LEAD_CHARACTERS, 0), shared) + 1 or shared - 1
    while start > 0 and unicodedata.category(word[start]).startswith("M"):
        start -= 1
    return _cut(word, _OPENING_WIDTH) + _cut(word[start:], MAX_LABEL_WIDTH - _OPENING_WIDTH)


def _cut(text: str, width: int) -> str:
    return text if cell_len(text) <= width else chop_cells(text, width - 1)[0].rstrip() + "…"
