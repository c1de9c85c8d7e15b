from collections import Counter

import pytest

from lipcmd_collect.errors import DataError, UsageError
from lipcmd_collect.protocol.loading import read_protocol
from lipcmd_collect.study.folder import BUNDLED, Study
from tests.support.studies import make_study, record


def read(tmp_path, text):
    (path := tmp_path / "mine.toml").write_text(text, "utf-8")
    return read_protocol(path)


@pytest.mark.parametrize(
    ("name", "words", "repetitions"),
    [
        ("lipcmd", 50, 30),
        ("lipcmd-conditions", 50, 6),
        ("demo", 4, 5),
        ("multitone", 4, 5),
        ("fmcw", 4, 5),
        ("camera", 4, 5),
        ("cuave-digits", 10, 5),
        ("ouluvs-phrases", 10, 5),
        ("sssd-japanese", 25, 10),
        ("webcam-words", 10, 10),
    ],
)
def test_the_bundled_protocols_load(tmp_path, name, words, repetitions):
    assert name in BUNDLED
    protocol = Study.create(tmp_path, name).protocol
    assert (len(protocol.words), protocol.repetitions) == (words, repetitions)


def test_lipcmd_has_the_papers_shape(tmp_path):
    protocol = Study.create(tmp_path).protocol
    assert Counter(word.syllables for word in protocol.words) == {1: 25, 2: 15, 3: 10}
    assert [protocol.labels[word] + 1 for word in ("send", "stop", "up")] == [18, 22, 24]
    assert sum(word.stand_in for word in protocol.words) == 34
    confusable = {word.text for word in protocol.words if word.confusable_with}
    assert confusable == {"send", "set", "line", "nine", "play", "may"}


def test_the_papers_experiments_each_change_one_thing(tmp_path):
    protocol = Study.create(tmp_path, "lipcmd-conditions").protocol
    assert protocol.words == Study(tmp_path, "lipcmd").protocol.words
    reference, *others = (each.attributes for each in protocol.conditions.values())
    changed = [[key for key in reference if each[key] != reference[key]] for each in others]
    assert Counter(key for (key,) in changed) == {
        "distance_cm": 5,
        "angle_degrees": 8,
        "walking": 1,
        "device": 1,
        "place": 2,
        "day": 4,
    }


def test_only_the_words_are_required(tmp_path):
    protocol = read(tmp_path, '\ufeffwords = [" good   bye ", "cafe\u0301"]')
    assert protocol.active_words == ["good bye", "café"]
    assert (protocol.repetitions, protocol.sample_rate, protocol.take_frames) == (30, 44100, 110250)
    assert (protocol.tone.frequency_hz, protocol.tone.level_dbfs) == (20000, -12)
    assert (protocol.split.test_fraction, protocol.split.seed) == (0.2, 2023)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('words = ["a"]\nrepetitons = 3', 'repetitons: unknown key. Did you mean "repetitions"'),
        (
            'words = ["a"]\n[tone]\nfrequency = 1',
            'tone.frequency: unknown key. Did you mean "frequency_hz"',
        ),
        ('words = ["a"]\n[tone]\nrepetitions = 1', "belongs above the first"),
        ('words = ["a"]\nseconds = 1', "belongs under [take]"),
        ('words = ["a"]\nrepetitions = 0', "repetitions: should be greater"),
        ('words = ["a"]\n[tone]\nlevel_dbfs = 0', "tone.level_dbfs"),
        ('words = ["a"]\n[tone]\nfrequency_hz = 23000', "tone.frequency_hz"),
        ('words = ["a"]\n[take]\nseconds = nan', "take.seconds"),
        ('words = ["a"]\n[split]\ntest_fraction = 0.3333333', "test_fraction"),
        ('words = ["a"]\n[conditions."a/b"]', "cannot name a condition"),
        ('words = ["café", "cafe\u0301"]', "listed 2 times"),
        ('words = ["a", ""]', "words[2]"),
        ('words = ["a\\u001b[2J"]', "control character"),
        ('words = "a"', "words: should be a list"),
        ("words = []", "at least one word"),
        ("repetitions = 3", "words: missing"),
        ("words = [“a”]", "line 1"),
        ("words = " + "[" * 5000, "not valid TOML"),
        ('words_file = "none.txt"', "none.txt"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_protocol_is_explained_by_file_and_key(tmp_path, text, said):
    with pytest.raises(DataError) as refusal:
        read(tmp_path, text)
    assert "mine.toml" in refusal.value.cause
    assert said in refusal.value.cause


def test_words_may_come_from_a_file(tmp_path):
    (tmp_path / "words.csv").write_text("text,syllables\nno,1\nnull,\n")
    words = read(tmp_path, 'words_file = "words.csv"').words
    assert [(word.text, word.syllables) for word in words] == [("no", 1), ("null", None)]


def test_the_default_protocol_is_the_one_with_takes(study):
    assert Study(study.root).name == "lipcmd"
    record(study, slots=study.protocol.slots[:1])
    assert Study(study.root).name == "mini"
    record(make_study(study.root, name="other"))
    with pytest.raises(UsageError, match="mini, other"):
        _ = Study(study.root).name


def test_init_replaces_nothing(tmp_path):
    (tmp_path / ".gitignore").write_text("mine")
    Study.create(tmp_path, "demo").protocol_path.write_text("edited")
    assert Study.create(tmp_path, "demo").protocol_path.read_text() == "edited"
    ignored = (tmp_path / ".gitignore").read_text().splitlines()
    assert (ignored[0], ignored.count("/recordings/*")) == ("mine", 1)


def test_a_protocol_may_be_named_by_its_path(study):
    assert Study(study.root, str(study.protocol_path)).name == "mini"
