"""`reassign`."""

from dataclasses import asdict
from typing import Annotated

from lipcmd_collect.cli.options import CommonOptions, argument, option
from lipcmd_collect.names import counted


def reassign(
    common: CommonOptions,
    session: Annotated[str, argument("SESSION", "Its id, or any take's id or path.")],
    participant: Annotated[str | None, option("ID", "Who was really recorded.")] = None,
    condition: Annotated[str | None, option("NAME", "The set-up that was really used.")] = None,
    was: Annotated[str | None, option("NAME", "Change only this condition's takes.")] = None,
) -> None:
    """Move a session to the right participant or condition."""
    from lipcmd_collect.study.corrections.reassignment import reassign

    done = reassign(common.open(), session, participant, condition, was)
    moved = done.moved
    said = [
        f"{counted(moved.takes, 'take')} moved. The session is now {done.session} of "
        f"{done.participant}, whose consent is {done.consent or 'withdrawn'}."
    ]
    if moved.renumbered:
        said.append(f"{moved.renumbered:,} took a free repetition, as their own was filled.")
    if moved.spare:
        said.append(
            f"{moved.spare:,} found no free repetition, so they are kept as spare takes. "
            "`restore` makes one current."
        )
    if moved.reviews:
        said.append(f"Applied {counted(moved.reviews, 'review')} from another station.")
    if done.releases:
        said.append(f"These releases may hold it as it was: {', '.join(done.releases)}.")
    record = done._asdict() | asdict(moved)
    del record["moved"]
    common.show(record, "\n".join(said))
