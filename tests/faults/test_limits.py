"""Input past each limit in docs/limits.md, with a cap on the command's memory and CPU time."""

import sys

import pytest

from lipcmd_collect.signals.acoustic import wav
from tests.support.processes import cli
from tests.support.sound_card import require_program
from tests.support.studies import journal_of, record

if sys.platform != "linux":
    pytest.skip("the caps need Linux's prlimit", allow_module_level=True)

HUGE_BYTES = 4 << 30  # As a hole in a file, which takes no disk.


def capped(study, *arguments, status=0):
    require_program("prlimit", "util-linux")
    caps = ("prlimit", f"--data={1 << 30}", "--cpu=15")
    return cli(*arguments, study=study, prefix=caps, status=status)


def refused(study, *arguments):
    done = capped(study, *arguments, status=1)
    said = done.stdout + done.stderr
    assert len(said) < 5000
    return said


def inflate(path, head=b""):
    with path.open("ab") as file:
        file.write(head)
        file.truncate(HUGE_BYTES)
    return path


def words(number):
    return f"words = {[f'w{n}' for n in range(number)]}\n"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (words(100_000), "at most 5000 items"),
        (words(5000) + "repetitions = 1000", "200,000"),
        (
            words(1) + f"repetitions = {10**18}",
            "repetitions: should be less than or equal to 1000,",
        ),
        (words(1) + "[take]\nseconds = 1e9", "take.seconds: should be less than or equal to 30,"),
        (
            words(1) + "".join(f"[conditions.c{n}]\n" for n in range(50_000)),
            "over the limit of 200,000",
        ),
        (f"words = ['{'a' * 1_000_000}']", "500 characters"),
        ("words = " + "[" * 500_000, "not valid TOML"),
        (words(1) + "a" + ".a" * 100_000 + " = 1", "a key of over 32 parts"),
    ],
    ids=["words", "slots", "repetitions", "seconds", "conditions", "word", "nesting", "dotted key"],
)
def test_an_oversized_protocol_is_refused(study, text, said):
    study.protocol_path.write_text(text)
    assert said in refused(study, "status")


def test_an_oversized_file_that_people_write_is_refused(study, tmp_path):
    assert "over the limit of 2 MB" in refused(
        study, "participant", "import", inflate(tmp_path / "roster.csv")
    )
    (many := tmp_path / "many.csv").write_text(
        "id,consent\n" + "".join(f"q{n},record\n" for n in range(100_000))
    )
    assert "from 1 to 2,000" in refused(study, "participant", "import", many)
    inflate(study.protocol_path)
    assert "over the limit of 2 MB" in refused(study, "status")


@pytest.mark.parametrize("kind", ["take", "journal", "closing copy", "enrolment"])
def test_an_oversized_stored_file_is_refused(study, kind):
    take = record(study)[0]
    path = {
        "take": study.root / take.path,
        "journal": journal_of(study, take),
        "closing copy": journal_of(study, take).with_suffix(".closed"),
        "enrolment": next((study.recordings / "p01").glob("enrolment-*")),
    }[kind]
    inflate(path)
    if kind == "closing copy":  # The journal itself is whole.
        capped(study, "validate")
    else:
        assert path.name in refused(study, "validate")


def test_an_oversized_file_in_a_release_is_refused(study):
    record(study)
    cli("split", study=study)
    release = study.releases / "mini-v1"
    for path in (
        next(release.rglob("*.wav")),
        release / "data/train.csv",
        release / "manifest-sha256.txt",
    ):
        assert inflate(path).name in refused(study, "validate", release)


def test_an_oversized_recording_is_refused(study, tmp_path):
    (folder := tmp_path / "old").mkdir()
    hours = inflate(folder / "help.wav", wav.header(44100, HUGE_BYTES // 2 - 100))
    assert "at most 600 s" in refused(study, "inspect", hours)
    options = ("--pattern", "{word}.wav", "--participant", "p01", "--consent", "release")
    assert "at most 60 s" in refused(study, "import", folder, *options)
