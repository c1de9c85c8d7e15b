import shutil

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from lipcmd_collect.dataset.publish import publish
from lipcmd_collect.dataset.release.metadata import Publishing
from lipcmd_collect.dataset.scan import scan
from lipcmd_collect.dataset.validate import validate
from lipcmd_collect.errors import UsageError
from lipcmd_collect.study.corrections.reassignment import reassign
from lipcmd_collect.study.importing.importer import import_recordings
from lipcmd_collect.study.importing.options import ImportOptions
from lipcmd_collect.study.importing.pattern import Pattern
from lipcmd_collect.study.importing.sources import PathOptions
from lipcmd_collect.study.participants.enrolment import enrol, require_consent
from lipcmd_collect.study.take_index import read_index
from lipcmd_collect.study.withdrawal.erasure import withdraw
from tests.support.interrupt import interrupted_copies
from tests.support.processes import cli, cli_json
from tests.support.studies import copy_of, files_in, make_study, merge, record, tone

NUMBERED = "{participant}/{word}_{repetition}.wav"


@pytest.fixture
def source(tmp_path):
    (folder := tmp_path / "elsewhere").mkdir()
    return folder


def put(folder, *names, samples=None, rate=44100, **form):
    for name in names:
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        seed = len(list(folder.rglob("*")))
        sound = tone(15000 + seed, rate, seed=seed) if samples is None else samples
        soundfile.write(path, sound, rate, **form)
    return path


def run(study, folder, pattern=NUMBERED, participant=None, consent="release", aliases=None, **more):
    naming = PathOptions(pattern, participant, aliases=aliases or {})
    return import_recordings(study, ImportOptions(folder, naming, consent, **more))


def keeping_flagged(study):
    return scan(study, Publishing.read(study).with_flagged(drop=None, keep=True))


def slots(done):
    return {path: (id, slot.word, slot.repetition) for path, id, slot in done.added}


def stored(study):
    found = validate(study)
    assert found.problems == []
    return found.rows


def test_it_imports_once_leaves_the_source_alone_and_lists_what_it_left_out(study, source):
    put(source, "a1/help_1.wav", "a1/Good-Bye_02.WAV", "a1/hepl_1.wav", "a1/help_6.wav", "x.wav")
    (source / "a1/._help_1.wav").write_bytes(b"\0\5")
    before, untouched = files_in(source), files_in(study.root)
    command = ("import", source, "--pattern", NUMBERED, "--consent", "record")
    assert "Would import 2 takes" in cli(*command, "--dry-run", study=study).stdout
    assert files_in(study.root) == untouched
    (done,) = cli_json(*command, study=study)
    reasons = {each["path"]: each["reason"] for each in done["left_out"]}
    assert len(reasons) == 4
    assert 'no word "hepl". Did you mean "help"?' in reasons["a1/hepl_1.wav"]
    assert "Raise `repetitions`" in reasons["a1/help_6.wav"]
    rows = stored(study)
    assert [(row.word, row.repetition) for row in rows] == [("help", 1), ("good bye", 2)]
    assert (study.root / rows[0].path).read_bytes() == before["a1/help_1.wav"]
    assert require_consent(study, "a1").consent == "record"
    once = files_in(study.root)
    (again,) = cli_json(*command, study=study)
    assert (again["imported"], again["already"]) == (0, 2)
    assert (files_in(study.root), files_in(source)) == (once, before)


def test_repetitions_from_zero_are_shifted_and_displace_nothing(study, source):
    (own,) = record(study, slots=study.protocol.slots[1:2])
    put(source, "p01/help_0.wav", "p01/help_1.wav", "p01/play_3.wav")
    done = run(study, source)
    assert list(slots(done).values()) == [("p01", "help", 1), ("p01", "play", 4)]
    assert "has a take already" in done.listing.left_out[0].reason
    assert own.path in [row.path for row in stored(study)]


def test_without_repetitions_free_slots_fill_in_natural_order(study, source):
    record(study, slots=study.protocol.slots[1:2])
    put(source, "help/t10.wav", "help/t2.wav", "help/t.wav")
    first = run(study, source, "{word}/{}.wav", "p01")
    assert {p: n for p, (*_, n) in slots(first).items()} == {
        "help/t.wav": 1,
        "help/t2.wav": 3,
        "help/t10.wav": 4,
    }
    (source / "help/t2.wav").rename(source / "help/renamed.wav")
    put(source, "help/a.wav", "help/z.wav")
    second = run(study, source, "{word}/{}.wav", "p01")
    assert (slots(second), second.already) == ({"help/a.wav": ("p01", "help", 5)}, 3)


def test_an_interrupted_import_validates_and_is_finished_by_a_second_run(study, source, tmp_path):
    put(source, *(f"{id}/help/{n}.wav" for id in ("a1", "a2") for n in range(4)))

    def job(copy):
        run(copy, source, "{participant}/{word}/{}.wav")
        return [(row.participant, row.repetition, row.frames) for row in stored(copy)]

    results = set()
    for copy in interrupted_copies(study, tmp_path, job, every=3):
        stored(copy)
        results.add(tuple(job(copy)))
        assert len(list(copy.recordings.rglob("*.wav"))) == 8
    assert results == {tuple(job(study))}


def test_one_channel_is_picked_and_resampled_with_its_level(study, source):
    wave, hiss = tone(24000, 48000), tone(24000, 48000, level=0)
    put(source, "a/help_1.flac", samples=np.c_[hiss, wave], rate=48000, subtype="PCM_24")
    put(source, "a/help_2.wav", samples=np.c_[wave, -wave], rate=48000, subtype="FLOAT")
    run(study, source, "{participant}/{word}_{repetition}.{}")
    assert [take.record.source.channel for take in read_index(study, "a").takes] == [2, 1]
    for row in stored(study):
        samples, rate = soundfile.read(study.root / row.path)
        assert (len(samples), rate) == (22050, 44100)
        assert samples[500:-500].std() == pytest.approx(0.1 / np.sqrt(2), rel=0.05)


@pytest.mark.parametrize(
    ("samples", "rate", "said", "flag"),
    [
        (tone(20000, level=1.2).clip(-1, 1), 44100, "clipped", "clipping"),
        (tone(20000, level=0), 44100, "no tone at 20000 Hz", "no_tone"),
        (tone(20000, frequency_hz=18000), 44100, "one tone at 18000 Hz", "no_tone"),
        (np.zeros(20000), 44100, "silence", None),
        (np.r_[tone(20000), np.nan], 44100, "not numbers", None),
        (tone(20000), 16000, "16000 Hz cannot carry", None),
        (tone(1000), 44100, "shorter than", None),
        (np.zeros(61 * 44100), 44100, "too long", None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_sure_fault_is_left_out_unless_it_is_asked_for(study, source, samples, rate, said, flag):
    put(source, "a/help_1.wav", samples=samples, rate=rate, subtype="FLOAT")
    assert said in run(study, source).listing.left_out[0].reason
    assert not (study.recordings / "a").exists()
    run(study, source, keep_faulty=True)
    assert [row.flags[0] for row in stored(study)] == ([flag] if flag else [])


def test_doubts_are_flags_and_an_opening_silence_is_none(study, source):
    wave = tone(30000)
    put(source, "a/help_1.wav", "a/help_2.wav", samples=np.r_[np.zeros(9000), wave])
    put(source, "a/help_3.wav", samples=np.r_[wave, np.zeros(500), wave])
    run(study, source)
    takes = read_index(study, "a").takes
    ours = [{"gap", "duplicate"}.intersection(take.record.flags) for take in takes]
    assert ours == [set(), {"duplicate"}, {"gap"}]


@pytest.mark.parametrize("form", ["WAV", "WAVEX", "RF64", "W64", "AIFF", "AU", "FLAC"])
def test_a_file_that_was_cut_short_is_never_taken_for_whole(study, source, form):
    put(source, "a/help_1.wav", samples=tone(40000), format=form)
    (source / "a/help_2.wav").write_bytes((source / "a/help_1.wav").read_bytes()[:-5000])
    assert list(slots(run(study, source))) == ["a/help_1.wav"]


def test_a_header_that_is_wrong_about_sizes_loses_no_audio(study, source):
    data = put(source, "a/help_1.wav").read_bytes()
    # The byte rate in bits, a wrong frame size, a pipe's size, and one that counts the header.
    for number, (at, size, value) in enumerate(
        [(28, 4, 44100 * 16), (32, 2, 4), (40, 4, 2**32 - 1), (40, 4, len(data))], start=2
    ):
        wrong = data[:at] + value.to_bytes(size, "little") + data[at + size :]
        (source / f"a/help_{number}.wav").write_bytes(wrong)
    run(study, source)
    takes = read_index(study, "a").takes
    assert [(study.root / take.path).read_bytes() for take in takes] == [data] * 5


def test_names_in_paths_need_an_alias_and_are_never_published(study, source):
    put(source, *(f"Some Name/help_{n}.wav" for n in range(1, 6)))
    assert "--alias" in run(study, source).listing.left_out[0].reason
    run(study, source, aliases={"Some Name": "a1"})
    publish(keeping_flagged(study))
    for folder in (study.releases, study.manifests):
        assert not any(b"Some Name" in data for data in files_in(folder).values())


def test_consent_on_record_is_never_widened_and_a_withdrawal_holds(study, source):
    enrol(study, "narrow", "record")
    enrol(study, "gone", "release")
    withdraw(study, "gone")
    put(source, "p01/help_1.wav", "narrow/help_1.wav", "gone/help_1.wav")
    assert list(slots(run(study, source, consent="record", dry_run=True))) == ["narrow/help_1.wav"]
    done = run(study, source)
    assert (len(done.added), require_consent(study, "narrow").consent) == (2, "record")
    assert "withdrawn" in done.listing.left_out[0].reason


def test_a_reassigned_import_does_not_come_again(study, source):
    put(source, "a/help_1.wav")
    run(study, source)
    reassign(study, stored(study)[0].session, "p01")
    assert run(study, source).added == []


def test_conditions_and_sessions_come_from_the_path(study, source):
    study = make_study(study.root, extra="[conditions.near]\n[conditions.far]")
    put(source, "mon/far/help.wav", "tue/far/help.wav", "tue/near/help.wav")
    with pytest.raises(UsageError, match="Nothing gives the condition"):
        run(study, source, "{}/{}/{word}.wav", "p01")
    run(study, source, "{session}/{condition}/{word}.wav", "p01")
    found = [(row.condition, row.repetition, row.session[:4]) for row in stored(study)]
    assert found == [("far", 1, "s001"), ("far", 2, "s002"), ("near", 1, "s002")]


def test_a_path_that_could_be_either_of_two_words_is_not_guessed(study, source):
    study = make_study(study.root, ["good", "good bye"])
    put(source, "good_bye_12.wav")
    (left,) = run(study, source, "{word}_{}.wav", "p01").listing.left_out
    assert 'could be "good" or "good bye"' in left.reason


@pytest.mark.parametrize("pattern", ["{wrod}.wav", "{word", "*/{word}.wav", "{}.wav", "{word:s}"])
def test_a_bad_pattern_is_explained(pattern):
    with pytest.raises(UsageError):
        Pattern(pattern)


@given(st.text("ab_ é.", min_size=1, max_size=8), st.integers(0, 999), st.text("ab_1", max_size=5))
def test_a_path_made_from_a_pattern_is_read_back(word, repetition, noise):
    meanings = {"word": {word: word}.get, "repetition": lambda n: n if n.isdigit() else None}
    read = Pattern("{}\\{word}/{word}{repetition}.wav").reader(meanings)
    assert read(f"{noise}/{word}/{word}{repetition}.wav") == [
        {"word": word, "repetition": str(repetition)}
    ]


def test_no_file_of_someone_who_withdrew_comes_back_under_another_id(study, source, tmp_path):
    put(source, *(f"a/help_{n}.wav" for n in range(1, 6)), subtype="PCM_24")
    unaware = copy_of(study, tmp_path / "unaware")
    enrol(study, "a", "release")
    merge(study, unaware)
    run(study, source)
    shutil.copy(study.root / stored(study)[0].path, source / "a/play_1.wav")
    shutil.copy(
        min(publish(keeping_flagged(study)).release.rglob("*.wav")), source / "a/play_2.wav"
    )
    withdraw(study, "a")
    withdraw(unaware, "a")
    merge(unaware, study)
    again = run(study, source, aliases={"a": "b"})
    assert ["a, who has withdrawn" in each.reason for each in again.listing.left_out] == [True] * 7
    assert len(run(study, source, aliases={"a": "b"}, new_consent=True).added) == 7


def test_many_sessions_do_not_read_each_other_again(study, source, monkeypatch):
    put(source, *(f"{n}/{word}.wav" for n in range(5) for word in ("help", "play")))
    read = []
    monkeypatch.setattr("lipcmd_collect.study.take_index.read_journal", read.append)
    assert len(run(study, source, "{session}/{word}.wav", "p01").added) == 10
    assert read == []
    monkeypatch.undo()
    assert {row.session[:4] for row in stored(study)} == {f"s00{n}" for n in range(1, 6)}
    assert len(list(study.recordings.rglob("*.closed"))) == 5
