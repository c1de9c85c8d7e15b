"""The word, large enough to read from across a desk."""

from rich.text import Text
from textual.reactive import reactive
from textual.widget import Widget

from lipcmd_collect.tui.widgets.block_letters import big_lines

_PLAIN_COLUMNS = 72  # Longer lines are hard to follow.


class BigWord(Widget):
    word = reactive("")

    def render(self) -> Text:
        width, height = self.content_size
        lines = big_lines(self.word, width, height) if self.word else []
        plain = Text(self.word).wrap(self.app.console, min(width, _PLAIN_COLUMNS))
        margin = "\n" * ((height - len(lines or plain) + 1) // 2)
        if not lines:
            text = "\n".join(line.plain.strip() for line in plain)
            return Text(margin + text, "bold", justify="center")
        drawn = Text(margin + "\n".join(line.center(width) for line in lines), no_wrap=True)
        # Many terminals leave a line between rows of full blocks, but none between backgrounds.
        drawn.highlight_regex("█+", f"on {self.styles.color.hex}")
        return drawn
