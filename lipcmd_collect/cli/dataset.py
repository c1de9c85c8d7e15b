"""Commands that read a study's takes: from progress to a release."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from lipcmd_collect.cli.options import HERE, JsonOption, ProtocolOption, StudyOption, open_study
from lipcmd_collect.cli.output import count, meter, remark, show, table

if TYPE_CHECKING:
    from lipcmd_collect.dataset.publish import Published
    from lipcmd_collect.dataset.survey import Survey

_MOST_SLOTS_NAMED = 6


def status(
    study: StudyOption = HERE, protocol: ProtocolOption = None, json: JsonOption = False
) -> None:
    """Show how far each participant has come."""
    from lipcmd_collect.dataset.status import status

    opened = open_study(study, protocol)
    standings = status(opened)
    columns = ("filled", "missing", "flagged", "rejected", "sessions")
    totals = {name: sum(getattr(each, name) for each in standings) for name in columns}
    simulated = any(each.simulated for each in standings)
    rows = [
        (s.participant, s.consent or "none", *(getattr(s, name) for name in columns))
        for s in standings
    ]
    title = f"{opened.name}: {count(len(opened.protocol.slots), 'slot')} a participant."
    title += " These takes are simulated." * simulated
    body = table(("participant", "consent", *columns), [*rows, ("all", "", *totals.values())])
    show(
        json,
        {
            "protocol": opened.name,
            "simulated": simulated,
            **totals,
            "participants": list(map(asdict, standings)),
        },
        f"{title}\n{body if rows else 'Nobody is enrolled.'}",
    )


def manifest(
    study: StudyOption = HERE, protocol: ProtocolOption = None, json: JsonOption = False
) -> None:
    """Write the table of each slot's current take."""
    from lipcmd_collect.dataset.manifest import write_rows
    from lipcmd_collect.dataset.survey import survey

    found = survey(open_study(study, protocol))
    found.refuse_problems()
    path = write_rows(found.study, "manifest", found.rows)
    record = {"manifest": path, "takes": len(found.rows), "simulated": found.simulated}
    show(json, record, f"Wrote {_takes(found, len(found.rows))} to {study / path}.")


def validate(
    set_aside: Annotated[
        bool,
        typer.Option("--set-aside", help="Give up damaged takes, so that they are recorded again."),
    ] = False,
    study: StudyOption = HERE,
    protocol: ProtocolOption = None,
    json: JsonOption = False,
) -> None:
    """Check every take's file against its journal."""
    from lipcmd_collect.dataset import validate as checks

    found = checks.validate(open_study(study, protocol), meter)
    if set_aside and (solved := checks.set_aside(found)):
        remark("\n".join(f"Set aside: {problem.path}" for problem in solved))
        found = checks.validate(found.study, meter)
    _show_findings(found, json)
    raise typer.Exit(1 if found.problems else 0)


def split(
    release: Annotated[
        bool, typer.Option(help="Publish a release, or write the tables only.")
    ] = True,
    drop_flagged: Annotated[
        bool, typer.Option("--drop-flagged", help="Leave out doubted takes.")
    ] = False,
    keep_audible: Annotated[
        bool,
        typer.Option("--keep-audible", help="Publish the audible band too, with any voices in it."),
    ] = False,
    study: StudyOption = HERE,
    protocol: ProtocolOption = None,
    json: JsonOption = False,
) -> None:
    """Validate, split into train and test, and publish a release."""
    from lipcmd_collect.dataset.publish import publish
    from lipcmd_collect.dataset.validate import validate

    found = validate(open_study(study, protocol), meter)
    if found.problems:
        _show_findings(found, json)
        remark("Nothing was published: the study is not valid.")
        raise typer.Exit(1)
    done = publish(
        found, release=release, drop_flagged=drop_flagged, keep_audible=keep_audible, meter=meter
    )
    _show_published(found, done, json, drop_flagged=drop_flagged)


def _takes(found: "Survey", number: int) -> str:
    return count(number, "simulated take" if found.simulated else "take")


def _missing(found: "Survey") -> tuple[int, list[str]]:
    missing, lines = found.missing(), []
    several = len(found.study.protocol.conditions) > 1
    for participant, slots in missing.items():
        named = (
            f"{s.word} #{s.repetition}{f' ({s.condition})' * several}"
            for s in slots[:_MOST_SLOTS_NAMED]
        )
        more = ", ..." * (len(slots) > _MOST_SLOTS_NAMED)
        lines.append(f"{participant} lacks {count(len(slots), 'slot')}: {', '.join(named)}{more}")
    return sum(map(len, missing.values())), lines


def _show_findings(found: "Survey", as_json: bool) -> None:
    problems = [{"path": each.path, "message": each.message} for each in found.problems]
    missing, lines = _missing(found)
    lines += (f"{each.path}: {each.message}" for each in found.problems)
    checked = count(len(found.stored), "file")
    verdict = count(len(problems), "problem") if problems else "all whole"
    show(
        as_json,
        {
            "ok": not problems,
            "takes": len(found.rows),
            "files": len(found.stored),
            "missing": missing,
            "problems": problems,
        },
        "\n".join(
            [
                *lines,
                f"{_takes(found, len(found.rows))}, {checked} checked: {verdict}.",
            ]
        ),
    )


def _show_published(
    found: "Survey", done: "Published", as_json: bool, *, drop_flagged: bool
) -> None:
    sides = done.released or done.tables
    flagged = sum(bool(row.flags) for row in found.rows)
    missing, lines = _missing(found)
    fate = "left out" if drop_flagged else "kept; --drop-flagged leaves them out"
    lines.append(f"{count(flagged, 'take')} flagged{f', and {fate}' * bool(flagged)}.")
    if done.withheld:
        lines.append(f"In the tables only, with no consent to release: {', '.join(done.withheld)}.")
    lines.append(
        f"{_takes(found, len(sides.train))} for training and {len(sides.test):,} for testing "
        f"({sides.test_fraction:.1%}).\nTables: {found.study.manifests}"
    )
    if done.release:
        lines.append(
            f"Release: {done.release}{' (nothing has changed since it was made)' * (not done.new)}"
        )
    record = {
        "release": str(done.release.absolute()) if done.release else None,
        "train": len(sides.train),
        "test": len(sides.test),
        "test_fraction": sides.test_fraction,
        "new": done.new,
        "simulated": found.simulated,
        "flagged": flagged,
        "missing": missing,
        "withheld": done.withheld,
    }
    show(as_json, record, "\n".join(lines))


COMMANDS = (status, manifest, validate, split)
