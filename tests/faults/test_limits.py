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
        (words(100_000), "5000"),
        (words(5000) + "repetitions = 1000", "200,000"),
        (words(1) + f"repetitions = {10**18}", "1000"),
        (words(1) + "[take]\nseconds = 1e9", "30"),
        (words(1) + "".join(f"[conditions.c{n}]\n" for n in range(50_000)), "limit"),
        (f"words = ['{'a' * 1_000_000}']", "100 characters"),
        ("words = " + "[" * 500_000, "TOML"),
        (words(1) + "a" + ".a" * 100_000 + " = 1", "mini.toml"),
    ],
    ids=["words", "slots", "repetitions", "seconds", "conditions", "word", "nesting", "dotted key"],
)
def test_a_protocol(study, text, said):
    study.protocol_path.write_text(text)
    assert said in refused(study, "status")


def test_a_file_that_people_write(study, tmp_path):
    assert "MB" in refused(study, "participant", "import", inflate(tmp_path / "roster.csv"))
    (many := tmp_path / "many.csv").write_text(
        "id,consent\n" + "".join(f"q{n},record\n" for n in range(100_000))
    )
    assert "2,000" in refused(study, "participant", "import", many)
    inflate(study.protocol_path)
    assert "MB" in refused(study, "status")


@pytest.mark.parametrize("kind", ["take", "journal", "closing copy", "enrolment"])
def test_a_stored_file(study, kind):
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


def test_a_file_in_a_release(study):
    record(study)
    cli("split", study=study)
    release = study.releases / "mini-v1"
    for path in (
        next(release.rglob("*.wav")),
        release / "data/train.csv",
        release / "manifest-sha256.txt",
    ):
        assert inflate(path).name in refused(study, "validate", release)


def test_a_recording(study, tmp_path):
    (folder := tmp_path / "old").mkdir()
    hours = inflate(folder / "help.wav", wav.header(44100, HUGE_BYTES // 2 - 100))
    assert "60" in refused(study, "inspect", hours)
    options = ("--pattern", "{word}.wav", "--participant", "p01", "--consent", "release")
    assert "60" in refused(study, "import", folder, *options)
