"""A take's mouth frames over its map, or over the lips' opening if it has no audio."""

from rich.segment import Segment

from lipcmd_collect.dataset.filmstrip import Filmstrip
from lipcmd_collect.tui.widgets.film_lines import opening_lines, strip_lines
from lipcmd_collect.tui.widgets.half_blocks import MARGIN
from lipcmd_collect.tui.widgets.maps import MapView

_STRIP_SHARE, _MAX_STRIP_ROWS = 0.6, 7


class FilmView(MapView):
    film: Filmstrip | None = None
    _seconds = 0.0

    def show_film(self, film: Filmstrip | None, seconds: float = 0) -> None:
        self.film, self._seconds = film, seconds
        self.show(self.images, self.axis)

    def _draw(self, width: int, height: int) -> list[list[Segment]]:
        """The strip's rows are kept for it while it is being made, so the map does not jump."""
        rows, columns = min(round(height * _STRIP_SHARE), _MAX_STRIP_ROWS), width - MARGIN
        if not self.film or columns < 1:
            return [[] for _ in range(rows)] + super()._draw(width, height - rows)
        strip = strip_lines(self.film, self._seconds, columns, rows)
        if self.axis:
            return strip + super()._draw(width, height - rows)
        return strip + opening_lines(self.film, self._seconds, columns, height - rows)
