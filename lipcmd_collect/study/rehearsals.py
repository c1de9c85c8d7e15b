"""Simulated takes and people: whether they count, and deleting them."""

from lipcmd_collect.files.disk import erase, list_visible
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.journal import journal_paths, session_paths
from lipcmd_collect.study.participants.enrolment import participant_lock, participants
from lipcmd_collect.study.pruning import TableFilter
from lipcmd_collect.study.take_index import read_index


def has_real_takes(study: Study) -> bool:
    people = (each for each in participants(study) if not (each.simulated or each.withdrawn))
    return any(read_index(study, each.id).has_usable(simulated=False) for each in people)


def remember_protocol(study: Study, *, simulated: bool) -> None:
    """Make it the current one. A rehearsal never displaces a protocol that has real takes."""
    others = (
        study.with_protocol(each) for each in study.recorded_protocols() if each != study.name
    )
    if not (simulated and any(map(has_real_takes, others))):
        study.make_current()


def discard_simulated(study: Study) -> int:
    """Delete the protocol's simulated takes, and simulated people who have no others."""
    discarded, people, gone = 0, set(), set()
    for participant in participants(study):
        home, folder = study.recordings / participant.id, study.takes_folder(participant.id)
        index = read_index(study, participant.id)
        sessions = [head.session for head in index.sessions if head.simulated]
        if not (sessions or participant.simulated):
            continue
        with participant_lock(study, participant.id):
            for session in sessions:
                for path in session_paths(folder, session):
                    erase(path)
            if len(sessions) == len(index.sessions) and not (index.damage or index.moves):
                for reviews in journal_paths(folder):
                    erase(reviews)
        discarded += sum(take.head.simulated for take in index.takes)
        if participant.simulated and not any(
            journal_paths(home / name) for name in list_visible(home)
        ):
            erase(home)
            people.add(participant.id)
        gone.update(sessions)
    TableFilter(people, gone).prune(study)
    return discarded
