"""Each test reads what `import` advises, does just that, and gets its take."""

import re
import shutil

import numpy as np
import pytest
import soundfile

from lipcmd_collect.dataset.sound_inspection import inspect_sound
from lipcmd_collect.errors import UsageError
from lipcmd_collect.study.corrections.reviews import review
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.importing.importer import import_recordings
from lipcmd_collect.study.importing.options import ImportOptions
from lipcmd_collect.study.importing.pcm import RawFormat
from lipcmd_collect.study.importing.sources import PathOptions
from lipcmd_collect.study.participants.enrolment import change_consent, enrol
from lipcmd_collect.study.take_index import read_index
from lipcmd_collect.study.withdrawal.erasure import withdraw
from tests.support.media import write_sound
from tests.support.studies import make_study, tone

PATTERN = "{participant}/{word}_{repetition}.wav"
SOUND = tone(44100)
NOISE = np.random.default_rng(1).normal(0, 0.003, 44100)


class Attempt:
    def __init__(self, study, folder):
        self.study, self.folder = study, folder

    def put(self, samples=SOUND, name="a/help_1.wav", rate=44100, **form):
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, samples, rate, **form)
        return path

    def run(self, rows=None, aliases=None, context=0, consent="record", **more):
        if table := self.folder.with_suffix(".csv") if rows else None:
            table.write_text("\n".join(["participant,path,word,start,end", *rows]))
        paths = PathOptions(None if rows else PATTERN, None, None, aliases or {}, table, context)
        study = Study(self.study.root, self.study.name)
        return import_recordings(study, ImportOptions(self.folder, paths, consent, **more))

    def reason(self, *rows, **options):
        (left_out,) = self.run(rows, dry_run=True, **options).listing.left_out
        return left_out.reason

    def works(self, *rows, **options):
        done = self.run(rows, **options)
        return done.takes and not done.listing.left_out


@pytest.fixture
def it(study, tmp_path):
    return Attempt(study, tmp_path / "elsewhere")


@pytest.mark.parametrize(
    ("samples", "said"),
    [
        (0.01 * tone(44100, frequency_hz=20001) + NOISE, "20000 Hz is too faint against the noise"),
        (0.01 * SOUND + NOISE + 0.1 * tone(44100, frequency_hz=19000), "too faint"),
        (0.001 * SOUND, "too faint, at under -75 dBFS"),
        (np.r_[SOUND[:15000], np.zeros(29100)] + NOISE / 100, "only in part"),
        (NOISE, "no tone at 20000 Hz"),
        ((12 * SOUND).clip(-1, 1), "clipped"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_keep_faulty_brings_in_each_file_whose_reason_names_it(it, samples, said):
    it.put(samples, subtype="FLOAT")
    assert re.search(f"{said}.*--keep-faulty", reason := it.reason()), reason
    assert "20001" not in reason
    assert it.works(keep_faulty=True)


def test_no_protocol_is_proposed_for_a_tone_that_is_too_faint_and_a_louder_one_comes_in(it):
    other = tone(44100, frequency_hz=18000)
    holds = inspect_sound(it.put(0.01 * other + NOISE), None, None, None).holds
    assert ("too faint" in holds.summary, holds.lines) == (True, None)
    assert "louder" in holds.advice
    it.put(other + NOISE)
    (described,) = it.run().described
    it.study.protocol_path.write_text(f'words = ["help"]\n{described.lines}')
    assert it.works()


@pytest.mark.parametrize(
    ("form", "codec", "name"),
    [
        ("webm", "libopus", "Opus"),
        ("ipod", "aac", "AAC"),
        ("adts", "aac", "AAC"),
        ("mp3", "mp3", "MP3"),
    ],
)
def test_a_codec_that_removed_the_tone_is_named_and_a_lossless_one_comes_in(it, form, codec, name):
    pcm = np.rint(32768 * (tone(48000, 48000, level=0.01) + np.resize(NOISE, 48000))).astype("i2")
    path = write_sound(it.folder / "a/help_1.wav", pcm, form, codec, rate=48000, bit_rate=32000)
    assert re.search(f"its codec, {name}, .* Apple Lossless", it.reason())
    assert name in inspect_sound(path, None, None, None).notes[0]
    write_sound(path, pcm, "ipod", "alac", rate=48000)
    assert it.works()


def test_without_the_extra_an_m4a_names_it_and_a_wav_needs_none(it, monkeypatch):
    write_sound(it.folder / "a/help_1.wav", (SOUND * 32768).astype("i2"), "ipod", "alac")
    it.put(name="a/help_2.wav")
    monkeypatch.setattr("lipcmd_collect.extras.find_spec", lambda _: None)
    assert 'extra "video"' in it.reason()


def test_raw_as_it_is_printed(it):
    it.put(tone(48000, 48000), rate=48000, format="RAW", subtype="PCM_16")
    assert it.works(raw=RawFormat.parse(re.search(r"as in --raw (\S+)\.", it.reason())[1]))


def test_alias_as_it_is_printed(it):
    it.put(name="Some Name/help_1.wav")
    assert it.works(aliases=dict([re.search('--alias "(.+)=(.+)"', it.reason()).groups()]))


def test_alias_for_ids_that_differ_only_in_case(it):
    it.put(name="1.wav"), it.put(-SOUND, "2.wav")
    rows = ["a,1.wav,help", "A,2.wav,help"]
    assert "--alias" in it.reason(*rows)
    assert it.works(*rows, aliases={"A": "b"})


def test_raising_the_repetitions_and_adding_a_word(it):
    it.put(name="a/jump_9.wav")
    assert list(it.run().listing.unknown_words) == ["jump"]
    make_study(it.study.root, ["help", "jump"])
    assert "Raise `repetitions`" in it.reason()
    it.study.protocol_path.write_text('words = ["help", "jump"]\nrepetitions = 9')
    assert it.works()


def test_rejecting_the_take_that_fills_the_slot_or_overlaps(it):
    it.put()
    assert it.works()
    it.put(-SOUND)
    assert "`reject` that one" in it.reason()
    review(it.study, read_index(it.study, "a").takes[:1], "reject")
    assert it.works()
    row = "a,a/help_1.wav,play,0,0.5"
    assert "`reject` that take" in it.reason(row)
    review(it.study, read_index(it.study, "a").takes[1:], "reject")
    assert it.works(row)


def test_more_context_for_a_short_stretch_and_less_for_an_overlap(it):
    it.put()
    rows = ["a,a/help_1.wav,help,0.1,0.3", "a,a/help_1.wav,play,0.6,0.8"]
    assert "--context" in it.reason(rows[0])
    assert "less --context" in it.reason(*rows, context=0.2)
    assert it.works(*rows, context=0.1)


def test_a_table_for_a_file_that_is_too_long(it):
    it.put(np.tile(SOUND, 61))
    assert "--table" in it.reason()
    assert it.works("a,a/help_1.wav,help,60,61")


def test_the_channels_that_it_names(it):
    it.study.protocol_path.write_text('words = ["help"]\nchannels = 3')
    it.put(np.c_[SOUND, tone(44100, seed=5, level=0.05)])
    line = re.search(r"a protocol with (channels = \d)", it.reason())[1]
    it.study.protocol_path.write_text(f'words = ["help"]\n{line}')
    assert it.works()


def test_one_good_channel_alone(it):
    it.study.protocol_path.write_text('words = ["help"]\nchannels = 2')
    it.put(np.c_[(12 * SOUND).clip(-1, 1), SOUND])
    assert "--channel N and channels = 1" in it.reason()
    with pytest.raises(UsageError, match="channels = 1"):
        it.run(channel=2)
    it.study.protocol_path.write_text('words = ["help"]\nchannels = 1')
    assert it.works(channel=2)


def test_narrowing_a_consent_or_stating_what_it_covers(it):
    enrol(it.study, "a", "release", covers=("voice",))
    it.put()
    covers = re.search(r"--covers (\S+)\.", it.reason(consent="release"))[1].split(",")
    assert it.works(consent="release", covers=tuple(covers), dry_run=True)
    assert "`participant consent a record`" in it.reason()
    change_consent(it.study, "a", "record")
    assert it.works()


def test_new_consent_after_a_withdrawal(it):
    it.put()
    assert it.works()
    withdraw(it.study, "a")
    shutil.move(it.folder / "a", it.folder / "b")
    assert "--new-consent" in it.reason()
    assert it.works(new_consent=True)
