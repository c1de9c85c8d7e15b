"""How a release differs from those before it. A former id, which may be a name, is never given."""

from collections.abc import Iterator, Sequence

from lipcmd_collect.dataset.release.layout import ParticipantShare, ReleaseInfo
from lipcmd_collect.dataset.scan import Scan
from lipcmd_collect.study.participants.enrolment import follow_renames
from lipcmd_collect.study.provenance import Provenance
from lipcmd_collect.study.records import Withdrawal


class Changes:
    def __init__(self, found: Scan, info: ReleaseInfo, earlier: Sequence[ReleaseInfo]) -> None:
        self._found, self._info = found, info
        # A release of real takes does not follow on from a rehearsal.
        self.earlier = [each for each in earlier if info.simulated or not each.simulated]
        self._is_first = info.version == "1" or bool(earlier)
        withdrawn = (follow_renames(found.study, id) for id in found.withdrawn)
        tombstones = (tombstone for person in withdrawn for tombstone in person.all(Withdrawal))
        self._erased_copies = [take for tombstone in tombstones for take in tombstone.takes]

    def removed(self) -> dict[str, list[str]]:
        """Whose takes, or which, are gone, with the releases that held them. It never says why."""
        gone: dict[str, list[str]] = {}
        for release in self.earlier:
            for name, share in release.participants.items():
                if what := self._removed_from(release, name, share):
                    gone.setdefault(what, []).append(release.name)
        return dict(sorted(gone.items()))

    def lines(self) -> list[str]:
        """Every removal so far, as a reader may have skipped a version; the rest since the last."""
        if not self.earlier:
            return ["The first release." if self._is_first else "No earlier one is on record."]
        last = self.earlier[-1]
        removals = [
            f"Removed: {what}. Delete their takes from your copies of {', '.join(names)}."
            for what, names in self.removed().items()
        ]
        lines = list(self._since(last))
        if not lines and last.participants.keys() == self._info.participants.keys():
            lines = ["the takes are the same, and their description has changed."]
        return removals + [f"Since {last.name}: {line}" for line in lines]

    def _removed_from(self, release: ReleaseInfo, name: str, share: ParticipantShare) -> str | None:
        """A session is gone if it now belongs to someone who is not published, whoever that is."""
        found, published = self._found, self._info.participants
        person = follow_renames(found.study, name)
        sessions = set(share.sessions) or (
            Provenance.of_names(found.study, [name]).sessions
            | Provenance.of_withdrawn(person).sessions
        )
        owners = {found.owners.get(session) for session in sessions}
        if release.simulated and not (person.withdrawn or any(owners)):
            return None  # A rehearsal that was discarded.
        if name not in published and person.id == name and owners <= {name, None}:
            return name
        gone = {id for id in sessions if found.owners.get(id, person.id) not in published}
        kept = sessions - gone
        copies = [take for take in self._erased_copies if take.partition(".")[0] in kept]
        if gone or copies:
            listed = {"session": gone, "id": copies}.items()
            return "the rows " + " and those ".join(
                f"whose {column} is {', '.join(sorted(ids))}" for column, ids in listed if ids
            )
        return None if sessions or person.id in published else "whoever this release does not list"

    def _since(self, last: ReleaseInfo) -> Iterator[str]:
        info, study = self._info, self._found.study
        before = {follow_renames(study, id).id: share for id, share in last.participants.items()}
        if added := [id for id in info.participants if id not in before]:
            yield f"added {', '.join(added)}."
        for id, now in info.participants.items():
            if id in before and id not in last.participants:
                yield f"{id} is a new id for someone who was there under another."
            elif (was := before.get(id, now)).digest != now.digest:
                yield f"the takes of {id} have changed ({was.takes:,} before, {now.takes:,} now)."
        if last.licence != info.licence:
            yield f"the licence was {last.licence or 'none'}, and is now {info.licence or 'none'}."
        if last.keep_audible != info.keep_audible:
            yield f"the audible band is now {'kept' if info.keep_audible else 'removed'}."
        if last.keep_faces != info.keep_faces:
            yield f"whole frames are now {'published' if info.keep_faces else 'left out'}."
        if last.schemes != info.schemes:
            yield f"the tables of schemes are now: {', '.join(info.schemes) or 'none'}."
        if last.protocol_sha256 not in (None, info.protocol_sha256):
            yield "the protocol has changed."
