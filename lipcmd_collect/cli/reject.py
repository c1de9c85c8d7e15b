"""`reject` and `restore`."""

from typing import TYPE_CHECKING, Annotated

from lipcmd_collect.cli.options import CommonOptions, argument

if TYPE_CHECKING:
    from lipcmd_collect.study.records import Action

TakesArgument = Annotated[
    list[str], argument("TAKE...", "A take's id or path, or a whole session's id.")
]


def reject(takes: TakesArgument, common: CommonOptions) -> None:
    """Reject takes. Their files stay, and can be restored."""
    _review(takes, "reject", common)


def restore(takes: TakesArgument, common: CommonOptions) -> None:
    """Use takes again that were rejected, redone or replaced."""
    _review(takes, "restore", common)


def _review(references: list[str], action: "Action", common: CommonOptions) -> None:
    from lipcmd_collect.study.corrections.reviews import current_takes, review, takes_to_review

    takes = takes_to_review(study := common.open(), action, *references)
    review(study, takes, action)
    verb = "Rejected" if action == "reject" else "Restored"
    for take, current in zip(takes, current_takes(study, takes), strict=True):
        who, slot = take.head.participant, take.record.slot
        outcome = f"{current.id} is current" if current else "the slot is back on the schedule"
        outcome = "it has no slot, and is only for `finetune`" if take.is_unprompted else outcome
        common.show(
            {
                "take": take.id,
                "path": take.path,
                "action": action,
                "current": current and current.id,
            },
            f"{verb} {take.id} ({who}, {slot.word} #{slot.repetition}); {outcome}.",
        )
