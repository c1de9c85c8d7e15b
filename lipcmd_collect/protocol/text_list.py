"""Reading a list with one word a line, and refusing a line that may be no word."""

import re
from collections.abc import Mapping
from pathlib import Path

from lipcmd_collect.errors import ProtocolError
from lipcmd_collect.files.disk import read_text
from lipcmd_collect.files.table_input import column_name
from lipcmd_collect.names import normalise_text
from lipcmd_collect.protocol.model import MAX_WORD_CHARACTERS

_ID = r"(?P<id>[\w./-]{0,60}[0-9][\w./-]{0,60})"
# What may stand round the words, if it does on every line.
_FORMS = {
    "numbered or bulleted": r"(\(?[0-9]+[.)]|[0-9]+ [-–]|[-*•])\s+(?P<text>.+)",
    'Festival\'s ( id "text" )': r'\(\s*\S+\s+"(?P<text>.*)"\s*\)',
    "an id and a prompt": rf"{_ID} *(\||\t|: |[,;](?=[^\d,;][^,;]*$))\s*(?P<text>[^|\t]+)",
    "a prompt and its (id)": r"(<s> )?(?P<text>.+?)( </s>)? \([A-Za-z][\w-]{0,60}[0-9]\)",
    "in quotes": r'["“](?P<text>[^"“”]+)["”]',
}
# Only a space sets off Kaldi's ids, so they must be like no word: utt01, a_1, 001 or 84-121-0.
_KALDI = rf"{_ID} +(?P<text>.+)"
_KALDI_ID = re.compile(r"([A-Za-z]\S*(\d\d|[_-]\S*\d)\S*|0\d+|\d+[_-]\d+[_-]\d+) ")
_NUMBER_FIRST = re.compile(r"[A-Za-z]*(?P<number>[0-9]{1,9}) ")
_HEADING_WORD = re.compile(
    r"(word|command|phrase|prompt|sentence|label|item|utterance|mot|palabra|palavra)s?|text|"
    r"vocabulary|(word|command|prompt)?_?list|wort|wörter|befehle?|parol[ae]|woord(en)?|слов[оа]|"
    r"単語|单词|單詞|词语|단어"
)
_MARKUP = re.compile(r".*[:：]|#+ ?[^\W\d].*|//.*|([-=_*~] ?){3,}.*|\[.*\]|[\[\]{}]|```.*")
_AS_TOML = "list the words in the protocol itself, as words = [...]"


def read_text_list(path: Path) -> dict[int, str]:
    """The words, by their lines."""
    every = dict(enumerate(read_text(path).splitlines(), start=1))
    lines = {
        number: line.strip()
        for number, line in every.items()
        if normalise_text(line) and not (_is_comment(line) or line.strip() == "#")
    }
    if not lines:
        return {}
    if any(len(line) > 2 * MAX_WORD_CHARACTERS for line in lines.values()):
        return lines  # To be refused as too long.
    first = min(lines)
    if not _is_comment(every.get(first - 1, "")) and _may_be_heading(lines):
        raise ProtocolError(
            f'{path}, line {first}: "{lines[first]:.60}" could be a heading or a word.',
            'If it is a heading, put "# " before it. If it is a word, put a line "# Words" above.',
        )
    for number, line in lines.items():
        if _MARKUP.fullmatch(line):
            raise ProtocolError(
                f'{path}, line {number}: "{line:.60}" looks like a heading or a comment.',
                f'If it is, put "# " before it. If it is a word, {_AS_TOML}.',
            )
    if not (words := _without_form(path, lines)):
        _require_no_ids(path, lines)
    _require_one_column(path, words or lines)
    return words or lines


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("# ")


def _may_be_heading(lines: Mapping[int, str]) -> bool:
    """The first line, by its name, or because it stands apart from all the others."""
    (first, line), *others = lines.items()
    if not others:
        return False
    name = column_name(line)
    longest = max(len(each.split()) for _, each in others[1:] or others)
    is_title = len(line.split()) > longest and any(map(_HEADING_WORD.fullmatch, name.split("_")))
    # A title has one or two lines, and an empty one under it. Groups have more empty lines.
    gaps = [number for number in lines if number + 1 not in lines][:-1]
    alone = gaps[:1] == [first] and len(gaps) < len(others)
    apart = alone or (gaps == [first + 1] and len(line.split()) > longest)
    return bool(_HEADING_WORD.fullmatch(name)) or is_title or apart


def _without_form(path: Path, lines: dict[int, str]) -> dict[int, str] | None:
    is_kaldi = len(lines) > 1 and any(map(_KALDI_ID.match, list(lines.values())[:2]))
    for name, form in (_FORMS | ({"an id and then a prompt": _KALDI} if is_kaldi else {})).items():
        found = {number: re.fullmatch(form, line) for number, line in lines.items()}
        texts = {number: each["text"] for number, each in found.items() if each}
        ids = [each.groupdict().get("id", number) for number, each in found.items() if each]
        if 2 * len(texts) <= len(lines) or len(set(ids)) < len(ids):
            continue
        if odd := [number for number in lines if number not in texts]:
            raise ProtocolError(
                f'{path}, line {odd[0]}: "{lines[odd[0]]:.60}" is not {name}, as most lines are.',
                'Write it like the others, or put "# " before it if it is no word.',
            )
        return {number: text.replace('\\"', '"') for number, text in texts.items()}
    return None


def _require_no_ids(path: Path, lines: Mapping[int, str]) -> None:
    starts = [each for line in lines.values() if (each := _NUMBER_FIRST.match(line))]
    if len(lines) == len({each["number"] for each in starts}) > 1:
        raise ProtocolError(
            f'{path}, line {min(lines)}: "{starts[0][0][:-1]}" could be an id or a part of the '
            "word, and each line starts so.",
            f"If they are ids, put | after each. If not, {_AS_TOML}.",
        )


def _require_one_column(path: Path, lines: Mapping[int, str]) -> None:
    is_table = all(map(_has_columns, lines.values()))
    for number, line in lines.items():
        if is_table or "\t" in line or "|" in line.strip("|"):
            raise ProtocolError(
                f"{path}, line {number} has several words or columns.",
                "Keep one word a line, or give the file a header and a name that ends in .csv.",
            )


def _has_columns(line: str) -> bool:
    """A sentence may hold commas, but it ends with a stop."""
    return bool(re.search("[,;]", line)) and not re.search(r"[.?!。？！]\W*$", line)
