"""How a verdict looks, wherever it is shown. Its sign says as much as its colour."""

from collections.abc import Iterable, Sequence

from rich.text import Text

GOOD, FLAGGED, REJECTED = "#56d364", "#e3b341", "#ff7b72"


def spelled(codes: Iterable[str]) -> str:
    return ", ".join(codes).replace("_", " ")


def verdict_parts(reasons: Sequence[str], flags: Sequence[str], good: str) -> tuple[Text, Text]:
    """The sign and the words."""
    if reasons:
        sign, words, style = "✖", f"rejected: {spelled((*reasons, *flags))}", REJECTED
    elif flags:
        sign, words, style = "?", f"flagged: {spelled(flags)}", FLAGGED
    else:
        sign, words, style = "✔", good, GOOD
    return Text(sign, style), Text(words, style)


def figures_line(figures: dict[str, float]) -> str:
    wordings = {
        "tone_dbfs": "level {tone_dbfs:.0f} dBFS",
        "movement_db": "movement {movement_db:.0f} dB",
        "movement_end_seconds": "{movement_start_seconds:.1f}–{movement_end_seconds:.1f} s",
        "video_fps": "{video_fps:.0f} fps",
        "mouth_pixels": "mouth {mouth_pixels:.0f} px",
    }
    return " · ".join(text.format_map(figures) for key, text in wordings.items() if key in figures)
