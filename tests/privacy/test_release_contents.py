import numpy as np
import pytest
import soundfile

from tests.support.lab import RATE, mouthed
from tests.support.studies import files_in, read_csv


def flags(rows):
    return sorted(f"{row['participant']} {row['flags']}" for row in rows if row["flags"])


@pytest.fixture
def flagged(lab):
    lab.bring("p01", still=["yes_1"], spoken=["no_2"])
    lab.bring("p02", spoken=["no_3"])
    assert flags(lab.manifest()) == ["p01 no_movement", "p01 voice", "p02 voice"]
    return lab


def test_only_attributes_that_the_publisher_lists_are_published(lab):
    rows = "".join(f"p0{n},release,laryngectomy,left\n" for n in range(5))
    (roster := lab.root / "roster.csv").write_text(f"participant,consent,diagnosis,hand\n{rows}")
    lab.run("participant", "import", roster)
    for n in range(5):
        lab.bring(f"p0{n}")
    lab.split()
    assert "laryngectomy" not in lab.release_text(1)
    lab.publishing('attributes = ["Hand", "hnad"]')
    assert 'nobody has the attribute "hnad"' in lab.run("split")
    assert "| hand | left | 5-9 |" in lab.release_text(2)
    assert "laryngectomy" not in lab.release_text(2)


def test_voices_and_stillness_stay_out_unless_kept_and_covered(flagged):
    assert flags(flagged.split()) == []
    assert flagged.json("split")["left_out"] == {"voice": 2, "no_movement": 1}
    assert "2 takes flagged voice" in flagged.run("split")
    assert flags(flagged.split("--keep-flagged")) == ["p01 no_movement"]
    flagged.run("participant", "consent", "p02", "release", "--covers", "voice")
    assert flags(flagged.split()) == ["p01 no_movement", "p02 voice"]
    assert flags(flagged.split("--no-keep-flagged")) == []
    assert len(flagged.manifest()) == 20


def test_a_person_or_the_protocol_overrules_no_movement_and_nothing_overrules_a_voice(flagged):
    other = flagged.copy("other")
    flagged.run("restore", *(row["path"] for row in flagged.manifest() if row["flags"]))
    assert flags(flagged.split()) == ["p01 no_movement"]
    other.protocol.write_text(other.protocol.read_text() + "[checks]\nmovement = false\n")
    assert flags(other.split("--drop-flagged")) == ["p01 no_movement"]


def test_a_voice_is_heard_in_a_faulty_file_that_is_kept(lab):
    folder = lab.files("p01")
    samples = mouthed("skips", voice=True)
    soundfile.write(folder / "no_1.wav", np.r_[samples[:9000], np.zeros(500), samples[9000:]], RATE)
    lab.bring("p01", folder)
    assert (flags(lab.manifest()), len(lab.split())) == (["p01 gap voice"], 9)


def test_the_audible_band_needs_everyones_consent(pair):
    pair.run("participant", "consent", "p02", "release")
    assert "consent of p01, p02 does not cover" in pair.run("split", "--keep-audible", status=1)


@pytest.mark.parametrize(("remedy", "takes"), [("--keep-flagged", 10), ("--drop-flagged", 7)])
def test_losing_over_a_fifth_needs_a_decision(lab, remedy, takes):
    lab.bring("p01", still=["yes_1", "yes_2", "no_1"])
    said = lab.run("split", status=1)
    assert all(part in said for part in ("3 of 10", remedy, "movement = false"))
    assert not list(lab.root.glob("releases/mini*"))
    assert len(lab.split(remedy)) == len(lab.split()) == takes


def test_dropping_flagged_takes_is_kept_and_followed(flagged):
    assert len(flagged.split("--drop-flagged")) == 17
    assert len(flagged.split()) == len(flagged.manifest()) == 17
    assert flagged.json("features")["takes"] == 17
    assert read_csv(flagged.root / "manifests/mini/missing.csv") == []
    flagged.split("--no-drop-flagged")
    assert flagged.json("features")["takes"] == 20


def test_a_refused_split_changes_no_choice(pair, tmp_path):
    (terms := tmp_path / "terms.txt").write_text("First terms.")
    pair.split("--licence", terms)
    before = files_in(pair.root / "publishing")
    terms.write_text("Other terms.")
    for licence in ("MIT", terms):
        pair.run("split", "--licence", licence, "--drop-flagged", "--scheme", "sessions", status=1)
        assert files_in(pair.root / "publishing") == before


@pytest.mark.parametrize("then", [None, ("withdraw", "p01", "--yes"), ("consent", "p01", "record")])
def test_a_former_id_is_in_no_later_release(lab, then):
    lab.bring("Some-Name")
    lab.bring("p02")
    session = lab.session("Some-Name")
    first = lab.run("split")
    lab.run("participant", "rename", "Some-Name", "p01")
    if then:
        lab.run("participant", *then)
    assert "become public" not in lab.run("split")
    assert "Some-Name" not in (text := lab.release_text(2))
    assert (
        (f"Removed: the rows whose session is {session}." in text)
        == ("Removed" in text)
        == bool(then)
    )
    assert "p01" not in text or not then
    assert "become public with the release: Some-Name, p02" in first


def test_a_session_that_was_someone_elses_is_listed_as_removed(pair):
    pair.split()
    pair.run("participant", "add", "p03", "--consent", "record")
    pair.run("reassign", session := pair.session("p01"), "--participant", "p03")
    pair.split()
    assert f"whose session is {session}" in pair.release_text(2)
    assert "p03" not in pair.release_text(2)


def test_rehearsals_leave_no_trace_in_a_release(lab):
    lab.run("simulate", "--participants", 1)
    lab.split()
    lab.run("simulate", "--discard")
    lab.bring("p01")
    assert "become public" in lab.run("split")
    assert not any(trace in lab.release_text(2) for trace in ("sim01", "mini-v1"))
