"""Printing for people."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from lipcmd_collect.names import printable


def has_terminal() -> bool:
    """Textual draws on standard error, and on Windows on standard output."""
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr))


def notify(text: str) -> None:
    """For the person at the terminal, whatever standard output is for."""
    print(printable(text), file=sys.stderr, flush=True)


def notify_next(steps: Mapping[str, str], study: Path = Path()) -> None:
    """Commands to run next, with what each is for."""
    where = "" if study == Path() else f' --study "{study}"'
    width = max(map(len, steps))
    commands = (f"  lipcmd-collect {name:{width}}{where}  # {why}" for name, why in steps.items())
    notify(lines("Next:", *commands))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns, with numbers to the right."""
    rows = list(rows)
    numeric = [any(isinstance(row[at], int) for row in rows) for at in range(len(headings))]
    cells = [
        [f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row]
        for row in (headings, *rows)
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            cell.rjust(width) if right else cell.ljust(width)
            for cell, width, right in zip(row, widths, numeric, strict=True)
        ).rstrip()
        for row in cells
    )


@contextmanager
def progress_bar(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """A progress bar, where there is a terminal to draw it on."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(title, total=total)
        yield lambda done: bar.advance(task, done)


def lines(*parts: object) -> str:
    """Those that are not empty, false or None."""
    return "\n".join(str(part) for part in parts if part)
