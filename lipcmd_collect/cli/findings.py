"""Printing what `status`, `validate` and `split` found."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

from lipcmd_collect.cli.output import count, show, table

if TYPE_CHECKING:
    from lipcmd_collect.dataset.publish import SplitResult
    from lipcmd_collect.dataset.release.validate import ReleaseValidation
    from lipcmd_collect.dataset.scan import Scan
    from lipcmd_collect.dataset.split import TrainTest
    from lipcmd_collect.dataset.status import ParticipantStatus
    from lipcmd_collect.study.folder import Study


def takes(number: int, simulated: bool) -> str:
    return count(number, "simulated take" if simulated else "take")


def show_status(study: "Study", statuses: Sequence["ParticipantStatus"], as_json: bool) -> None:
    columns = ("filled", "missing", "flagged", "rejected", "sessions")
    totals = {name: sum(getattr(each, name) for each in statuses) for name in columns}
    simulated = any(each.simulated for each in statuses)
    rows = [
        (s.participant, s.consent or "none", *(getattr(s, name) for name in columns))
        for s in statuses
    ]
    title = f"{study.name}: {count(len(study.protocol.slots), 'slot')} a participant."
    title += " These takes are simulated." * simulated
    body = table(("participant", "consent", *columns), [*rows, ("all", "", *totals.values())])
    show(
        as_json,
        {
            "protocol": study.name,
            "simulated": simulated,
            **totals,
            "participants": list(map(asdict, statuses)),
        },
        "\n".join([title, body, *_by_condition(study, statuses)])
        if rows
        else f"{title}\nNobody is enrolled.",
    )


def _by_condition(study: "Study", statuses: Sequence["ParticipantStatus"]) -> Iterator[str]:
    protocol = study.protocol
    for name in protocol.conditions if len(protocol.conditions) > 1 else ():
        wanted = len(protocol.active_words) * protocol.repetitions_in(name) * len(statuses)
        yield f"{name}: {sum(each.conditions[name] for each in statuses):,} of {wanted:,}"


def show_survey(found: "Scan", as_json: bool) -> None:
    missing, lines = _missing(found)
    _show_checked(found, len(found.stored), missing, lines, as_json)


def show_release(checked: "ReleaseValidation", as_json: bool) -> None:
    _show_checked(checked, checked.files, checked.missing, [f"Release {checked.name}"], as_json)
    if checked.problems and not as_json:
        show(False, {}, "Download or copy it again. A release is never repaired in place.")


def _show_checked(
    found: "Scan | ReleaseValidation", files: int, missing: int, lines: list[str], as_json: bool
) -> None:
    record = {
        "ok": not found.problems,
        "takes": len(found.rows),
        "files": files,
        "missing": missing,
        "notices": found.notices,
        "problems": [{"path": each.path, "message": each.message} for each in found.problems],
    }
    faults = (f"{each.path}: {each.message}" for each in found.problems)
    held = takes(len(found.rows), any(row.simulated for row in found.rows))
    verdict = count(len(found.problems), "problem") if found.problems else "all whole"
    summary = f"{held}, {count(files, 'file')} checked: {verdict}."
    show(as_json, record, "\n".join([*lines, *found.notices, *faults, summary]))


def show_published(
    found: "Scan", done: "SplitResult", as_json: bool, *, drop_flagged: bool
) -> None:
    sides = done.released or done.tables
    flagged = sum(bool(row.flags) for row in found.rows)
    missing, lines = _missing(found)
    fate = "left out" if drop_flagged else "kept; --drop-flagged leaves them out"
    lines.append(f"{count(flagged, 'take')} flagged{f', and {fate}' * bool(flagged)}.")
    notices = [*found.notices, *_cautions(done, sides)]
    lines += _scheme_lines(done, sides)
    lines.append(
        f"{takes(len(sides.train), found.simulated)} for training and {len(sides.test):,} for "
        f"testing ({sides.test_fraction:.1%}).\nTables: {found.study.manifests}"
    )
    record = {
        "release": str(done.release.absolute()) if done.release else None,
        "train": len(sides.train),
        "test": len(sides.test),
        "test_fraction": sides.test_fraction,
        "new": done.new,
        "licence": done.licence,
        "schemes": {
            name: [{"fold": fold.name, **fold.counts} for fold in folds]
            for name, folds in done.schemes.items()
        },
        "simulated": found.simulated,
        "flagged": flagged,
        "missing": missing,
        "withheld": done.withheld,
        "removed": done.removed,
        "notices": notices,
    }
    show(as_json, record, "\n".join([*lines, *notices, *_release_lines(done)]))


def _cautions(done: "SplitResult", sides: "TrainTest") -> Iterator[str]:
    if twins := sides.twins:
        yield (
            f"Test takes with the very bytes of a training take: {twins:,}. They flatter any "
            "model; --drop-flagged leaves out those that an import flagged as duplicates."
        )
    if done.release and not done.licence:
        yield (
            "No licence is granted, so others may not use the release. Choose one with "
            "--licence ID, such as CC-BY-4.0; it is kept for later releases."
        )


def _scheme_lines(done: "SplitResult", sides: "TrainTest") -> Iterator[str]:
    from lipcmd_collect.dataset.schemes import without_a_fold

    for name, folds in done.schemes.items():
        parts = [part for part in folds[0].counts if any(fold.counts[part] for fold in folds)]
        rows = [(fold.name, *(fold.counts[part] for part in parts)) for fold in folds]
        yield f"\nschemes/{name}.csv\n{table(('fold', *parts), rows)}"
        if names := without_a_fold(sides.train, name, folds):
            yield f"No fold for {', '.join(names)}: there is no test take yet."
    if done.schemes:
        yield ""


def _release_lines(done: "SplitResult") -> Iterator[str]:
    if not done.release:
        return
    if done.withheld:
        yield f"In the tables only, with no consent to release: {', '.join(done.withheld)}."
    for participant, names in done.removed.items():
        yield f"Listed as removed: {participant}, who was in {', '.join(names)}."
    if done.licence:
        yield f"Licence: {done.licence}"
    yield f"Release: {done.release}{' (nothing has changed since it was made)' * (not done.new)}"


def _missing(found: "Scan") -> tuple[int, list[str]]:
    missing, named = found.missing(), found.study.protocol.name_slots
    lines = [
        f"{id} lacks {count(len(each), 'slot')}: {named(each)}" for id, each in missing.items()
    ]
    return sum(map(len, missing.values())), lines
