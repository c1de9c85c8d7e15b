"""The review's one screen: filters, the takes, and the chosen one's map."""

from collections.abc import Iterable
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Horizontal, VerticalScroll
from textual.widgets import Footer, Select, Static

from lipcmd_collect.errors import DiskError, LipcmdError
from lipcmd_collect.tui.base import BaseApp
from lipcmd_collect.tui.review.model import Decision, Listed, Shelf, TakeFilter
from lipcmd_collect.tui.review.take_list import TakeList, verdict_of
from lipcmd_collect.tui.widgets.maps import MapView
from lipcmd_collect.tui.widgets.verdicts import DOUBTED, REJECTED, figures_line, spelled


class ReviewApp(BaseApp):
    CSS_PATH = "app.tcss"
    AUTO_FOCUS = "TakeList"
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (120, "wide")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("r,R", "decide('reject')", "Reject"),
        Binding("u,U", "decide('restore')", "Restore"),
        Binding("p,P", "choose('participant')", "Participant"),
        Binding("w,W", "choose('word')", "Word"),
        Binding("f,F", "choose('tag')", "Flag"),
        Binding("escape", "show_all", "All"),
        Binding("q,Q", "quit", "Quit"),
        Binding("ctrl+c", "quit", show=False, priority=True),
    ]

    def __init__(self, shelf: Shelf, wanted: TakeFilter) -> None:
        super().__init__()
        self._shelf = shelf
        self._wanted = wanted
        self._drawn: Listed | None = None

    def compose(self) -> ComposeResult:
        takes, wanted = self._shelf.takes, self._wanted
        with Horizontal(id="filters"):
            yield Static(self._shelf.name, id="name", markup=False)
            yield _filter("participant", "Everyone", (t.participant for t in takes), wanted)
            yield _filter("word", "Every word", (t.word for t in takes), wanted)
            tags = (tag for take in takes for tag in take.tags)
            yield _filter("tag", "Every take", ("rejected in review", *tags), wanted)
        with Container(id="body"):
            yield TakeList()
            with Container(id="take"):
                yield MapView()
                with VerticalScroll(can_focus=False):
                    yield Static(id="about")
        yield Static(id="news")
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self.query_one(TakeList).show(self._wanted.among(self._shelf.takes))

    def on_select_changed(self) -> None:
        wanted = TakeFilter(*(each.selection for each in self.query(Select)))
        if wanted != self._wanted:
            self._wanted = wanted
            self.query_one(TakeList).show(wanted.among(self._shelf.takes))

    def on_descendant_focus(self) -> None:
        """The arrows always move through the takes, unless a filter is open."""
        if isinstance(self.focused, Select) and not self.focused.expanded:
            self.query_one(TakeList).focus()

    def on_take_list_moved(self) -> None:
        takes = self.query_one(TakeList)
        place = f"{takes.cursor + 1:,} of {len(takes.takes):,}"
        takes.border_subtitle = place if takes.takes else "no such takes"
        if takes.chosen is not self._drawn:
            self._draw(takes.chosen)

    def action_choose(self, name: str) -> None:
        self.query_one(f"#{name}", Select).action_show_overlay()

    def action_show_all(self) -> None:
        for each in self.query(Select):
            each.clear()

    def action_decide(self, decision: Decision) -> None:
        takes = self.query_one(TakeList)
        if not takes.chosen:
            return
        try:
            news = Text(self._shelf.decide(takes.chosen, decision))
        except (LipcmdError, OSError) as error:
            news = _explained(error)
        self.query_one("#news", Static).update(news)
        # A take stays in the list though it no longer fits the filters, so a slip can be undone.
        fresh = {take.id: take for take in self._shelf.takes}
        takes.show([fresh[take.id] for take in takes.takes if take.id in fresh], takes.cursor)

    def _draw(self, take: Listed | None) -> None:
        if not (take and self._drawn and take.id == self._drawn.id):
            self.query_one("#news", Static).update("")
        self._drawn = take
        view, lines = self.query_one(MapView), _about(take) if take else []
        view.clear()
        view.border_title = f"±40 Hz over {take.seconds:.1f} s" if take else ""
        try:
            if take:
                view.show(self._shelf.image(take))
        except (LipcmdError, OSError) as error:
            lines.insert(2, _explained(error))
        self.query_one("#about", Static).update(Text("\n").join(filter(None, lines)))


def _filter(name: str, anything: str, values: Iterable[str], wanted: TakeFilter) -> Select[str]:
    chosen: str | None = getattr(wanted, name)
    known = sorted({*values, *filter(None, [chosen])}, key=str.casefold)
    options = [(Text(spelled([each]) if name == "tag" else each), each) for each in known]
    return Select(options, prompt=anything, value=chosen or Select.NULL, id=name, compact=True)


def _about(take: Listed) -> list[Text]:
    title = Text(f"{take.word} #{take.repetition} · {take.participant}", "bold")
    if take.simulated:
        title = Text.assemble(title, "  ", ("SIMULATED", "reverse"))
    return [
        title,
        Text(" ").join(verdict_of(take)),
        *(Text(f"✎ {note}", DOUBTED) for note in take.notes),
        Text(take.verdict.advice),
        Text(figures_line(take.verdict.figures)),
        Text(f"{take.id}\n{take.time[:16].replace('T', ' ')} UTC", "dim"),
    ]


def _explained(error: LipcmdError | OSError) -> Text:
    told = DiskError.of(error) if isinstance(error, OSError) else error
    return Text(f"{told.cause} {told.remedy}", REJECTED)
