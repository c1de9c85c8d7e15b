"""Checking that a protocol still fits the takes that were made with it."""

from lipcmd_collect.errors import ProtocolError
from lipcmd_collect.protocol.compatibility import ProtocolSnapshot
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.journal import journal_paths, read_head
from lipcmd_collect.study.participants.enrolment import participants
from lipcmd_collect.study.records import SessionHead
from lipcmd_collect.study.take_index import TakeIndex, read_index


def incompatibilities(protocol: Protocol, index: TakeIndex, *, simulated: bool) -> list[str]:
    """Each way in which the protocol now contradicts one participant's usable takes."""
    now = ProtocolSnapshot.of(protocol)
    suspects = {
        head.session
        for head in index.sessions
        if head.simulated == simulated and head.settings != now
    }
    takes = (take for take in index.takes if take.head.session in suspects and take.usable)
    found = (now.conflicts(t.head.settings, t.record.slot, t.record.label) for t in takes)
    return list(dict.fromkeys(change for changes in found for change in changes))


def incompatibility_error(study: Study, changes: list[str], *, simulated: bool) -> ProtocolError:
    remedy = (
        "Those takes are simulated: delete them with `lipcmd-collect simulate --discard`."
        if simulated
        else "Change it back. Words may be added at the end or marked `retired = true`, and "
        "repetitions may rise; for anything else, copy the protocol under a new name."
    )
    more = f"; and {len(changes) - 3} more" if len(changes) > 3 else ""
    return ProtocolError(
        f"{study.protocol_path} no longer fits its takes: {'; '.join(changes[:3])}{more}.", remedy
    )


def require_compatible(study: Study, *, simulated: bool) -> None:
    """Check before adding takes. Only the heads are read, unless one of them differs."""
    now = ProtocolSnapshot.of(study.protocol)
    for participant in (each for each in participants(study) if not each.withdrawn):
        heads = map(read_head, journal_paths(study.takes_folder(participant.id)))
        if any(isinstance(head, SessionHead) and head.settings != now for head in heads):
            index = read_index(study, participant.id)
            if changes := incompatibilities(study.protocol, index, simulated=simulated):
                raise incompatibility_error(study, changes, simulated=simulated)
