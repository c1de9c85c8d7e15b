"""The part of the screen that the participant watches."""

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.widgets import Static

from lipcmd_collect.tui.session.cue import Cue
from lipcmd_collect.tui.widgets.big_word import BigWord
from lipcmd_collect.tui.widgets.maps import Waterfall


class PromptPanel(Vertical):
    cue: Cue | None = None

    def compose(self) -> ComposeResult:
        yield Static(id="banner", markup=False)
        yield BigWord()
        yield Waterfall()
        yield Static(id="detail", markup=False)

    def show(self, cue: Cue) -> None:
        if cue == self.cue:
            return
        self.cue = cue
        self.set_classes([cue.look, "worded" if cue.word else "wordless"])
        self.query_one("#banner", Static).update(cue.title)
        self.query_one("#detail", Static).update(cue.detail)
        self.query_one(BigWord).word = cue.word
