import shutil

import pytest

from lipcmd_collect.errors import DataError, DiskError, ProtocolError
from lipcmd_collect.protocol.model import Slot
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.study.corrections.reviews import review
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.store import SessionStore
from lipcmd_collect.study.take_index import read_index
from tests.support.studies import (
    as_after_a_crash,
    audio,
    copy_of,
    edit_protocol,
    journal_of,
    make_study,
    merge,
    record,
    tone,
)

SLOT = Slot("help", "default", 1)


def one(study, **more):
    return record(study, slots=[SLOT], **more)[0]


def current(study):
    take = read_index(study, "p01").current(simulated=False).get(SLOT)
    return take and take.id


def test_redo_keeps_the_earlier_take_and_wins_even_with_a_flag(study):
    first, redone = one(study), one(study, redo=True, flags=("voice",))
    assert current(study) == redone.id
    assert (study.root / first.path).exists()


def test_a_failed_redo_never_displaces_a_good_take(study):
    first = one(study)
    one(study, redo=True, reasons=("gap",))
    assert current(study) == first.id


def test_the_fewest_flags_win_and_then_the_later_attempt(study):
    one(study, flags=("voice",))
    second = one(study, flags=("voice",))
    one(study, flags=("voice", "ends_late"))
    assert current(study) == second.id


def test_review_rejects_and_restores(study):
    first = one(study)
    review(study, [first], "reject")
    assert current(study) is None
    second = one(study, redo=True)
    assert current(study) == second.id
    review(study, [first], "restore")
    assert current(study) == first.id


def test_a_slot_recorded_on_two_stations_resolves_alike_on_both(study, tmp_path):
    other = Study(shutil.copytree(study.root, tmp_path / "other"), study.name)
    ids = {one(study).id, one(other).id}
    shutil.copytree(other.recordings, study.recordings, dirs_exist_ok=True)
    shutil.copytree(study.recordings, other.recordings, dirs_exist_ok=True)
    assert current(study) == current(other) == max(ids)


def test_a_simulated_take_fills_no_real_slot(study):
    one(study, simulated=True)
    assert current(study) is None


def test_a_torn_last_line_loses_only_itself(study):
    takes = record(study, slots=study.protocol.slots[:3])
    journal = as_after_a_crash(journal_of(study, takes[0]))
    journal.write_bytes(journal.read_bytes()[:-20])
    index = read_index(study, "p01")
    assert ([take.id for take in index.takes], index.damage) == ([t.id for t in takes[:2]], [])


def test_a_backup_taken_during_a_session_cannot_cut_it_short_when_merged_back(study, tmp_path):
    with SessionStore(study, "p01", simulated=False) as store:
        store.save(SLOT, audio(tone(100)), Verdict())
        backup = copy_of(study, tmp_path / "backup")
        store.save(SLOT._replace(repetition=2), audio(tone(100)), Verdict())
    merge(backup, study)
    assert len(read_index(study, "p01").takes) == 2


def test_a_journal_saved_by_notepad_reads_the_same(study):
    journal = as_after_a_crash(journal_of(study, take := one(study)))
    journal.write_bytes(b"\xef\xbb\xbf" + journal.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    index = read_index(study, "p01")
    assert (index.takes, index.damage) == ([take], [])


def test_a_journal_from_a_newer_version_asks_for_an_upgrade(study):
    journal = journal_of(study, one(study))
    journal.write_bytes(journal.read_bytes().replace(b'"format":2', b'"format":3'))
    with pytest.raises(DataError, match="newer version"):
        read_index(study, "p01")


def test_one_recorder_at_a_time_writes_a_participants_folder(study):
    with (
        SessionStore(study, "p01", simulated=False),
        pytest.raises(DataError, match="Another recorder"),
    ):
        SessionStore(Study(study.root, "demo"), "p01", simulated=False)
    assert one(study)


def test_a_session_needs_room(study):
    study = make_study(study.root, seconds=30)
    with (
        SessionStore(study, "p01", simulated=False) as store,
        pytest.raises(DiskError, match="MB free"),
    ):
        store.require_room_for(study.protocol.slots * 10**5)


def test_any_word_gets_a_file_of_its_own(study):
    words = ["con", "a/b", "..", "May", "may", "你好", "さん"]
    takes = record(make_study(study.root, words, repetitions=1))
    assert len({take.path.lower() for take in takes}) == len(words)
    assert all(take.path.isascii() and (study.root / take.path).exists() for take in takes)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"help", "play"', '"play", "help"', 'word number 1 was "help"'),
        ("repetitions = 5", "repetitions = 4", "repetitions was 5"),
        ("[take]", "sample_rate = 48000\n[take]", "sample_rate was 44100"),
        ("[take]", "[tone]\nfrequency_hz = 19000\n[take]", "tone.frequency_hz was 20000"),
        ("[take]", "[split]\nseed = 1\n[take]", "split.seed was 2023"),
        ("[take]", "[conditions.near]\n[take]", 'condition "default" is gone'),
    ],
)
def test_a_change_that_takes_cannot_follow_is_refused(study, old, new, said):
    record(study)
    with pytest.raises(ProtocolError, match=said):
        SessionStore(edit_protocol(study, old, new), "p01", simulated=False)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("repetitions = 5", "repetitions = 6"),
        ('"good bye"', '"good bye", "more"'),
        ('"play"', '{ text = "play", retired = true }'),
    ],
)
def test_a_protocol_may_grow(study, old, new):
    record(study)
    assert one(edit_protocol(study, old, new)).record.attempt == 2


@pytest.mark.parametrize("harmless", [{"simulated": True}, {"reasons": ("no_tone",)}])
def test_rehearsed_and_rejected_takes_do_not_fix_the_tone(study, harmless):
    one(study, **harmless)
    changed = edit_protocol(study, "[take]", "[tone]\nfrequency_hz = 18000\n[take]")
    assert one(changed).head.settings.tone.frequency_hz == 18000
