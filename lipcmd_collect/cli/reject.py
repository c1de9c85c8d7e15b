"""`reject` and `restore`."""

from typing import TYPE_CHECKING, Annotated

from lipcmd_collect.cli.options import CommonOptions, argument

if TYPE_CHECKING:
    from lipcmd_collect.study.take import Take

TakesArgument = Annotated[
    list[str], argument("TAKE...", "A take's id or path, or a whole session's id.")
]


def reject(takes: TakesArgument, common: CommonOptions) -> None:
    """Reject takes. Their files stay, and can be restored."""
    from lipcmd_collect.study.corrections.reviews import find_takes, review

    found = find_takes(study := common.open(), *takes)
    _show(found, review(study, found, "reject"), "reject", common)


def restore(takes: TakesArgument, common: CommonOptions) -> None:
    """Make takes their slots' current ones again."""
    from lipcmd_collect.study.corrections.reviews import review, takes_to_restore

    found = takes_to_restore(study := common.open(), *takes)
    _show(found, review(study, found, "restore"), "restore", common)


def _show(
    takes: list["Take"], currents: list["Take | None"], action: str, common: CommonOptions
) -> None:
    verb = "Rejected" if action == "reject" else "Restored"
    for take, current in zip(takes, currents, strict=True):
        who, slot = take.head.participant, take.record.slot
        outcome = f"{current.id} is current" if current else "the slot is back on the schedule"
        common.show(
            {
                "take": take.id,
                "path": take.path,
                "action": action,
                "current": current and current.id,
            },
            f"{verb} {take.id} ({who}, {slot.word} #{slot.repetition}); {outcome}.",
        )
