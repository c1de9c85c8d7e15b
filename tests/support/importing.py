"""Importing into small studies."""

from lipcmd_collect.dataset.validate import validate
from lipcmd_collect.study.importing.importer import import_recordings
from lipcmd_collect.study.importing.options import ImportOptions
from lipcmd_collect.study.importing.sources import PathOptions
from tests.support.footage import VIDEO, make_video_study


def filming(root, signals=VIDEO, view="mouth"):
    return make_video_study(root, signals, repetitions=6, video=f'view = "{view}"')


def bring(study, folder, naming, consent="record", covers=("video",), **more):
    """`naming` is a pattern, or `PathOptions`."""
    naming = PathOptions(naming) if isinstance(naming, str) else naming
    return import_recordings(study, ImportOptions(folder, naming, consent, covers=covers, **more))


def reasons(done):
    """By the table's line, or else by the path."""
    return {line or path: reason for path, reason, line in done.listing.left_out}


def clips(study):
    found = validate(study)
    assert found.problems == []
    return [row.files[-1].load(study.root) for row in found.rows]
