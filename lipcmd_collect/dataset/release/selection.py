"""Which of the manifest's takes may be published."""

from collections import Counter
from dataclasses import dataclass, field

from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.dataset.scan import Scan
from lipcmd_collect.errors import DataError
from lipcmd_collect.study.participants.participant import Participant

# The checks may be wrong for a rig that they have not seen, so a larger loss needs a decision.
_MAX_SHARE_LEFT_OUT = 0.2


@dataclass
class Selection:
    rows: list[Row] = field(default_factory=list)
    withheld: set[str] = field(default_factory=set)  # People with no consent to a release.
    left_out: Counter[str] = field(default_factory=Counter)  # By flag.
    spoken: Counter[str] = field(default_factory=Counter)  # Whose consent does not cover voice.


def select_for_release(found: Scan, *, keep_audible: bool) -> Selection:
    agreed = {each.id: each for each in found.people if each.consent == "release"}
    choice, chosen = found.publishing.metadata.flagged, Selection()
    protocol = found.study.protocol
    spoken = {name for name in protocol.conditions if protocol.speech_in(name) != "silent"}
    for row in found.rows:
        if not (person := agreed.get(row.participant)):
            chosen.withheld.add(row.participant)
        elif row.condition in spoken and "voice" not in person.covers:
            chosen.spoken[row.participant] += 1
        elif (doubts := found.doubts.get(row.id)) and (
            flag := _barring_flag(
                doubts - {"voice"} if row.condition in spoken else doubts,
                person,
                keep=choice == "keep",
            )
        ):
            chosen.left_out[flag] += 1
        else:
            chosen.rows.append(row)
    if not (chosen.rows or chosen.left_out):
        voice, option = (", voice included", " --covers voice") if chosen.spoken else ("", "")
        raise DataError(
            f"Nobody with takes has agreed to their release{voice}.",
            "Split for the lab's own use with --no-release, or record a new consent with "
            f"`lipcmd-collect participant consent ID release{option}`.",
        )
    if choice == "default":
        _require_small_loss(chosen, still=sum(found.still.get(id, 0) for id in agreed))
    people = (agreed[id] for id in sorted({row.participant for row in chosen.rows}))
    if keep_audible and (silent := [each.id for each in people if "voice" not in each.covers]):
        raise DataError(
            f"--keep-audible publishes voices, and the consent of {', '.join(silent)} does not "
            "cover that.",
            "Leave it out. If they have agreed: `lipcmd-collect participant consent ID release "
            "--covers voice`.",
        )
    return chosen


def _barring_flag(doubts: set[str], person: Participant, *, keep: bool) -> str | None:
    # Speech survives the high-pass filter, in the carrier's side bands.
    if "voice" in doubts and not (keep and "voice" in person.covers):
        return "voice"
    return "no_movement" if "no_movement" in doubts and not keep else None


def _require_small_loss(chosen: Selection, still: int) -> None:
    """`still` slots are open, because nothing moved in their sessions' takes."""
    left_out = chosen.left_out + Counter(no_movement=still)
    lost = left_out.total()
    if lost <= _MAX_SHARE_LEFT_OUT * (lost + len(chosen.rows)):
        return
    flags = " and ".join(f"{n:,} flagged {flag}" for flag, n in left_out.most_common())
    remedies = [
        "Look at some with `lipcmd-collect review`. Then do one of these:",
        "  --drop-flagged leaves out every flagged take.",
        "  --keep-flagged publishes them, but a voice only with consent that covers it "
        "(`participant consent ID release --covers voice`), and no still take of a session.",
    ]
    if left_out["no_movement"]:
        remedies.append(
            "  If the lips did move, `restore` those takes, or put `movement = false` under "
            "[checks] in the protocol."
        )
    raise DataError(
        f"Nothing was published: the checks would leave out {lost:,} of "
        f"{lost + len(chosen.rows):,} takes, which is over a fifth: {flags}.",
        "\n".join(remedies),
    )
