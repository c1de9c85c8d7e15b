"""The review's one screen: filters, the takes, and the chosen one's map."""

import asyncio
from collections.abc import Iterable
from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Horizontal, VerticalScroll
from textual.widgets import Footer, Select, Static

from lipcmd_collect.dataset.filmstrip import take_filmstrip
from lipcmd_collect.dataset.review import Decision, ListedTake, StudyReview, TakeFilter, take_image
from lipcmd_collect.errors import LipcmdError, explain
from lipcmd_collect.names import printable
from lipcmd_collect.signals.acoustic.image import row_axis
from lipcmd_collect.tui.base import BaseApp
from lipcmd_collect.tui.review.film_view import FilmView
from lipcmd_collect.tui.review.take_list import TakeList, verdict_of
from lipcmd_collect.tui.widgets.maps import MICROPHONE_KEYS, MapView
from lipcmd_collect.tui.widgets.verdicts import FLAGGED, REJECTED, figures_line, spelled

_SETTLE_SECONDS = 0.1  # No video is decoded for a take that the cursor only passes.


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
        *MICROPHONE_KEYS,
    ]

    def __init__(self, review: StudyReview, wanted: TakeFilter) -> None:
        super().__init__()
        self._review = review
        self._filter = wanted
        self._drawn: ListedTake | None = None

    def compose(self) -> ComposeResult:
        takes, wanted = self._review.takes, self._filter
        with Horizontal(id="filters"):
            yield Static(self._review.study.name, id="name", markup=False)
            yield _select(
                "participant", "Everyone", (t.take.head.participant for t in takes), wanted
            )
            yield _select("word", "Every word", (t.take.record.word for t in takes), wanted)
            tags = (tag for take in takes for tag in take.tags)
            yield _select("tag", "Every take", ("rejected in review", *tags), wanted)
        filmed = self._review.study.protocol.has_video
        with Container(id="body", classes="filmed" if filmed else ""):
            yield TakeList()
            with Container(id="take"):
                yield FilmView() if filmed else MapView()
                with VerticalScroll(can_focus=False):
                    yield Static(id="about")
        yield Static(id="outcome")
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self.query_one(TakeList).show(self._filter.among(self._review.takes))

    def on_select_changed(self) -> None:
        wanted = TakeFilter(*(each.selection for each in self.query(Select)))
        if wanted != self._filter:
            self._filter = wanted
            self.query_one(TakeList).show(wanted.among(self._review.takes))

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

    def action_microphone(self, microphone: int) -> None:
        if microphone < len((view := self.query_one(MapView)).images):
            view.choose(microphone)

    def action_show_all(self) -> None:
        for each in self.query(Select):
            each.clear()

    def action_decide(self, decision: Decision) -> None:
        takes = self.query_one(TakeList)
        if not takes.chosen:
            return
        try:
            outcome = Text(self._review.decide(takes.chosen, decision))
        except (LipcmdError, OSError) as error:
            outcome = _explained(error)
        self.query_one("#outcome", Static).update(outcome)
        # A take stays in the list though it no longer fits the filters, so a slip can be undone.
        fresh = {each.key: each for each in self._review.takes}
        takes.show([fresh[each.key] for each in takes.takes if each.key in fresh], takes.cursor)

    def _draw(self, take: ListedTake | None) -> None:
        if not (take and self._drawn and take.key == self._drawn.key):
            self.query_one("#outcome", Static).update("")
        self._drawn = take
        view, lines = self.query_one(MapView), _about(take) if take else []
        protocol = self._review.study.protocol
        keys = f" · keys 1-{protocol.channels}" if protocol.channels > 1 else ""
        view.caption = f"{take.take.seconds:.1f} s{keys}" if take else ""
        view.clear()
        try:
            if take and protocol.has_audio:
                axis = row_axis(take.take.head.settings.stimulus)
                view.show(take_image(self._review.study, take.take), axis)
        except (LipcmdError, OSError) as error:
            lines.insert(2, _explained(error))
        self._describe(lines)
        if isinstance(view, FilmView):
            view.show_film(None)
            self._draw_film(view, take, lines)

    @work(exclusive=True)
    async def _draw_film(self, view: FilmView, take: ListedTake | None, lines: list[Text]) -> None:
        """Finding the mouth takes a moment, for which the keys must not wait."""
        if not take:
            return
        await asyncio.sleep(_SETTLE_SECONDS)
        try:
            film = await asyncio.to_thread(take_filmstrip, take.take)
            view.show_film(film, take.take.seconds)
            remark = Text(film.note, FLAGGED)
        except (LipcmdError, OSError) as error:
            remark = _explained(error)
        self._describe([*lines[:2], remark, *lines[2:]])

    def _describe(self, lines: list[Text]) -> None:
        self.query_one("#about", Static).update(Text("\n").join(filter(None, lines)))


def _select(name: str, anything: str, values: Iterable[str], wanted: TakeFilter) -> Select[str]:
    chosen: str | None = getattr(wanted, name)
    known = sorted({*values, *filter(None, [chosen])}, key=str.casefold)
    options = [(Text(spelled([each]) if name == "tag" else each), each) for each in known]
    return Select(options, prompt=anything, value=chosen or Select.NULL, id=name, compact=True)


def _about(listed: ListedTake) -> list[Text]:
    take, record = listed.take, listed.take.record
    title = Text(f"{record.word} #{record.repetition} · {take.head.participant}", "bold")
    if take.head.simulated:
        title = Text.assemble(title, "  ", ("SIMULATED", "reverse"))
    return [
        title,
        Text(" ").join(verdict_of(listed)),
        *(Text(f"✎ {printable(note.text)}", FLAGGED) for note in take.notes),
        Text(take.verdict.advice),
        Text(figures_line(record.figures)),
        Text(f"{take.id}\n{record.time[:16].replace('T', ' ')} UTC", "dim"),
    ]


def _explained(error: LipcmdError | OSError) -> Text:
    return Text(explain(error).one_line, REJECTED)
