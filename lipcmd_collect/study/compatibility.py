"""Changes to a protocol that its takes cannot follow."""

from collections.abc import Iterator

from lipcmd_collect.errors import ProtocolError
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.journal import read_head
from lipcmd_collect.study.participants.enrolment import participants
from lipcmd_collect.study.records import ProtocolSnapshot, SessionHead
from lipcmd_collect.study.take_index import Take, TakeIndex, journal_paths, read_index

_FIXED = (
    "sample_rate",
    "tone.frequency_hz",
    "tone.level_dbfs",
    "split.test_fraction",
    "split.seed",
)


def settings_of(protocol: Protocol) -> ProtocolSnapshot:
    return ProtocolSnapshot(
        words=tuple(protocol.labels),
        repetitions={name: protocol.repetitions_in(name) for name in protocol.conditions},
        attributes={name: each.attributes for name, each in protocol.conditions.items()},
        sample_rate=protocol.sample_rate,
        take_seconds=protocol.take.seconds,
        tone=protocol.tone,
        split=protocol.split,
    )


def incompatibilities(protocol: Protocol, index: TakeIndex, *, simulated: bool) -> list[str]:
    """Each way in which the protocol now contradicts the ledger's usable takes."""
    now = settings_of(protocol)
    suspects = {
        head.session
        for head in index.sessions
        if head.simulated == simulated and head.settings != now
    }
    takes = (take for take in index.takes if take.head.session in suspects and take.usable)
    return list(dict.fromkeys(change for take in takes for change in _changes(now, take)))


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
    now = settings_of(study.protocol)
    for participant in (each for each in participants(study) if not each.withdrawn):
        heads = map(read_head, journal_paths(study.takes_folder(participant.id)))
        if any(isinstance(head, SessionHead) and head.settings != now for head in heads):
            index = read_index(study, participant.id)
            if changes := incompatibilities(study.protocol, index, simulated=simulated):
                raise incompatibility_error(study, changes, simulated=simulated)


def _changes(now: ProtocolSnapshot, take: Take) -> Iterator[str]:
    then, record = take.head.settings, take.record
    for key in _FIXED:
        if (was := _value(then, key)) != (new := _value(now, key)):
            yield f"{key} was {was}, and is now {new}"
    if now.words[record.label : record.label + 1] != (record.word,):
        yield f'word number {record.label + 1} was "{record.word}"'
    if (name := record.condition) not in now.repetitions:
        yield f'the condition "{name}" is gone'
        return
    if record.repetition > now.repetitions[name]:
        yield f"repetitions was {then.repetitions.get(name)}, and is now {now.repetitions[name]}"
    for key, value in then.attributes.get(name, {}).items():
        if now.attributes[name].get(key) != value:
            yield f"conditions.{name}.attributes.{key} was {value}"


def _value(settings: ProtocolSnapshot, key: str) -> object:
    table, _, name = key.rpartition(".")
    return getattr(getattr(settings, table) if table else settings, name)
