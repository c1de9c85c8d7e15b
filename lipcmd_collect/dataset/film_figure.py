"""The video's panels of a recording's figure."""

import numpy as np
from matplotlib.axes import Axes

from lipcmd_collect.dataset.filmstrip import Filmstrip

_TILES, _TILE_PIXELS = 9, 96
_OPENING_POINTS = 1200


def draw_film(frames: Axes, opening: Axes, film: Filmstrip, seconds: float) -> None:
    strip = film.strip(seconds, _TILES, _TILES * (_TILE_PIXELS + 1) - 1, _TILE_PIXELS)
    frames.imshow(strip, "gray", aspect="auto", extent=(0, seconds, 0, 1), clim=(0, 255))
    frames.set_box_aspect(1 / _TILES)
    frames.set_yticks([])
    whole = ", or the whole picture if it is not found" if film.faceless else ""
    frames.set_title(f"The mouth at the middle of each tile{whole}", loc="left")
    times = (np.arange(_OPENING_POINTS) + 0.5) * seconds / _OPENING_POINTS
    openings, top = film.openings(seconds, _OPENING_POINTS), 1.1 * film.full_opening
    opening.fill_between(times, openings, color="#2f9e6b", alpha=0.8, linewidth=0)
    opening.vlines(film.times, -0.1 * top, -0.02 * top, "#444", linewidth=0.6)
    opening.set_ylim(-0.1 * top, top)
    opening.set_title("The lips' opening, and a tick for each frame", loc="left")
    opening.set_ylabel("Of the eyes'\ndistance" if film.by_face else "Share of\ndark pixels")
