"""Reading the words of a protocol from a TXT or CSV file."""

import csv
from pathlib import Path

from lipcmd_collect.study.files import read_text


def read_words(path: Path) -> list[dict[str, str]]:
    """A TXT file has one word a line. A CSV file has a header of a word's keys."""
    lines = [line for line in read_text(path).splitlines() if line.strip()]
    if path.suffix.lower() != ".csv":
        return [{"text": line} for line in lines]
    return [{key: cell for key, cell in row.items() if cell} for row in csv.DictReader(lines)]
