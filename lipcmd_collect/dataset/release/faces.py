"""Keeping whole faces out of a release whose crops are a fixed part of the picture."""

from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.errors import DataError, LipcmdError
from lipcmd_collect.names import counted, short_list
from lipcmd_collect.parallel import parallel_map
from lipcmd_collect.progress import ProgressCallback
from lipcmd_collect.signals.video.face_models import load_face_models
from lipcmd_collect.signals.video.mouth_clip import MouthClip
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.take_cache import derived_files


def check_for_faces(
    study: Study, rows: list[Row], covered: Collection[str], progress: ProgressCallback
) -> Iterator[str]:
    """Gives notices, or refuses. `covered` has those whose consent covers `face`."""
    try:
        load_face_models()
    except LipcmdError as error:
        if others := sorted({row.participant for row in rows}.difference(covered)):
            yield (
                "Look at the release's videos before you share it. They show whatever the camera "
                f"saw, and no face could be looked for. {error.cause} These people's consent does "
                f"not cover face: {short_list(others)}"
            )
        return

    seen = parallel_map(partial(_find_face, study.root), rows, "Looking for faces", progress)
    shown = [row for row, face in zip(rows, seen, strict=True) if face == "whole"]
    if barred := [row for row in shown if row.participant not in covered]:
        people = sorted({row.participant for row in barred})
        raise DataError(
            f"Nothing was published: a whole face is seen in the crops of "
            f"{counted(len(barred), 'take')}, and the consent of {', '.join(people)} does not "
            f'cover face. With view = "mouth" or a box, a crop is whatever the camera saw. '
            f"The takes: {short_list([row.id for row in barred])}",
            "Look with `lipcmd-collect review`, and `reject` those takes or their sessions. Or, if "
            "they have agreed: `lipcmd-collect participant consent ID release --covers face`.",
        )
    doubtful = (row for row, face in zip(rows, seen, strict=True) if face == "partly")
    if ids := [row.id for row in doubtful if row.participant not in covered]:
        yield (
            f"Look at the release's videos before you share it. The crops of "
            f"{counted(len(ids), 'take')} may show the eyes of someone whose consent does not "
            f"cover face: {short_list(ids)}"
        )
    if shown:
        yield (
            f"A whole face is seen in the crops of {counted(len(shown), 'take')}, such as "
            f"{shown[0].id}. Their consents cover that."
        )


def _find_face(root: Path, row: Row) -> str | None:
    assert row.video
    return MouthClip.decode(derived_files(root, row.video)).find_face()
