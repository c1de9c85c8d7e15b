"""Which of the manifest's takes may be published."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from lipcmd_collect.dataset.api import Dataset
from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.dataset.scan import Scan
from lipcmd_collect.errors import DataError
from lipcmd_collect.progress import ProgressCallback
from lipcmd_collect.signals.video.video import Video
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.participants.participant import Participant
from lipcmd_collect.study.records import Cover

# The checks may be wrong for a rig that they have not seen, so a larger loss needs a decision.
_MAX_SHARE_LEFT_OUT = 0.2


@dataclass
class Selection:
    rows: list[Row] = field(default_factory=list)
    withheld: set[str] = field(default_factory=set)  # People with no consent to a release.
    left_out: Counter[str] = field(default_factory=Counter)  # By flag.
    spoken: Counter[str] = field(default_factory=Counter)  # Whose consent does not cover voice.
    filmed: Counter[str] = field(default_factory=Counter)  # Whose consent does not cover video.
    faceless: list[Row] = field(default_factory=list)  # No mouth is found in their video.
    notices: list[str] = field(default_factory=list)


def select_for_release(
    found: Scan, *, keep_audible: bool, keep_faces: bool, progress: ProgressCallback
) -> Selection:
    agreed = {each.id: each for each in found.people if each.consent == "release"}
    choice, chosen = found.publishing.metadata.flagged, Selection()
    protocol = found.study.protocol
    heard = protocol.conditions if protocol.has_audio else ()
    spoken = {name for name in heard if protocol.speech_in(name) != "silent"}
    for row in found.rows:
        if not (person := agreed.get(row.participant)):
            chosen.withheld.add(row.participant)
        elif protocol.has_video and not person.may_be_filmed:
            chosen.filmed[row.participant] += 1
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
        lacking = [name for name, n in (("voice", chosen.spoken), ("video", chosen.filmed)) if n]
        included = f", {' and '.join(lacking)} included" if lacking else ""
        needed = ["voice"] if chosen.spoken else []
        needed += ["video"] if protocol.has_video else []
        option = f" --covers {','.join(needed)}" if needed else ""
        raise DataError(
            f"Nobody with takes has agreed to their release{included}.",
            "Split for the lab's own use with --no-release, or record a new consent with "
            f"`lipcmd-collect participant consent ID release{option}`.",
        )
    if choice == "default":
        _require_small_loss(chosen, still=sum(found.still.get(id, 0) for id in agreed))
    people = [agreed[id] for id in sorted({row.participant for row in chosen.rows})]
    if keep_audible:
        _require_cover(people, "voice", "--keep-audible publishes voices")
    if keep_faces:
        _require_cover(people, "face", "--keep-faces publishes whole faces")
    if protocol.has_video and chosen.rows:
        _leave_out_faceless(chosen, found.study, progress)
        if Video.of(protocol).fixed_box and not keep_faces:
            from lipcmd_collect.dataset.release.faces import check_for_faces

            covered = {each.id for each in people if "face" in each.covers}
            chosen.notices += check_for_faces(found.study, chosen.rows, covered, progress)
    return chosen


def _require_cover(people: Iterable[Participant], cover: Cover, reason: str) -> None:
    if lacking := [each for each in people if cover not in each.covers]:
        covers = ",".join([*lacking[0].covers, cover])  # A new consent covers only what it lists.
        raise DataError(
            f"{reason}, and the consent of {', '.join(each.id for each in lacking)} does not "
            "cover that.",
            "Leave it out. If they have agreed: `lipcmd-collect participant consent ID release "
            f"--covers {covers}`.",
        )


def _leave_out_faceless(chosen: Selection, study: Study, progress: ProgressCallback) -> None:
    takes = Dataset.of_study(study, chosen.rows)
    chosen.rows = takes.with_mouths(progress).rows
    kept = {row.id for row in chosen.rows}
    chosen.faceless = [row for row in takes.rows if row.id not in kept]
    if not chosen.rows:
        raise DataError(
            "Nothing was published: no face is seen in any take, so there are no mouth crops.",
            "Look at some with `lipcmd-collect review`. If they show the mouth alone, import them "
            'into a new protocol that has view = "mouth" under [video].',
        )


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
