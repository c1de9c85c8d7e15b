import json

import pytest

from lipcmd_collect.study.participants.consent import consent_text
from tests.support.processes import cli_json
from tests.support.stimuli import study_with


def people(lab):
    return {p["participant"]: p for p in cli_json("participant", "list", "--study", lab.root)}


def roster(lab, text, *options, status=0):
    (path := lab.root / "roster.csv").write_text(text, "utf-8")
    return lab.run("participant", "import", path, "--consent", "release", *options, status=status)


def test_a_fork_gives_the_more_private_answer_until_it_is_settled(pair):
    other = pair.copy("other")
    pair.run("participant", "consent", "p01", "record")
    pair.run("participant", "consent", "p01", "release")
    other.run("participant", "consent", "p01", "record")
    pair.merge(other)
    assert {row["participant"] for row in pair.split()} == {"p02"}
    assert "changed the consent of p01" in pair.run("validate")
    pair.run("participant", "consent", "p01", "release")
    pair.merge(other)
    assert {row["participant"] for row in pair.split()} == {"p01", "p02"}
    assert "consent" not in pair.run("validate")


def test_a_fork_covers_only_what_both_cover(pair):
    other = pair.copy("other")
    pair.run("participant", "consent", "p01", "release", "--covers", "Voice, video")
    other.run("participant", "consent", "p01", "release", "--covers", "video,face")
    pair.merge(other)
    assert people(pair)["p01"]["covers"] == ["video"]


@pytest.mark.parametrize(
    ("later", "holds"),
    [(["2 record", "3 release"], "release"), (["2 record", "3 release", "2 record"], "record")],
)
def test_consents_of_format_1_fork_where_a_serial_is_used_twice(pair, later, holds):
    (first,) = (pair.root / "recordings/p01").glob("consent-*.json")
    stored = json.loads(first.read_text()) | {"format": 1}
    stored = {key: stored[key] for key in stored if key not in ("covers", "supersedes")}
    first.write_text(json.dumps(stored))
    for mark, (serial, level) in enumerate(map(str.split, later)):
        text = json.dumps(stored | {"serial": int(serial), "level": level})
        first.with_name(f"consent-{serial}-{mark}.json").write_text(text)
    assert (people(pair)["p01"]["consent"], people(pair)["p01"]["covers"]) == (holds, [])


@pytest.mark.parametrize("heading", ["Consent level", "Einwilligung", "同意", "Stufe"])
def test_a_column_of_consents_is_used_under_any_heading(lab, heading):
    roster(lab, f"Participant,{heading},Age\np01,Record,30\np02,release,31\np03,,40\n")
    found = people(lab).values()
    assert [each["consent"] for each in found] == ["record", "release", "release"]
    assert {key for each in found for key in each["attributes"]} == {"age"}


@pytest.mark.parametrize(
    "text",
    [
        "participant,consent to release\np01,no\np02,yes",
        "participant,consent\np01,no\np02,release",
        "participant;Veröffentlichung\np01;nein\np02;ja",
        "participant,consent,OK to share\np01,release,no\np02,release,yes",
        "participant,withdrawn\np01,x\np02,",
    ],
)
def test_what_may_be_a_refusal_enrols_nobody_and_is_not_to_be_written_over(lab, text):
    said = roster(lab, text, status=1)
    assert people(lab) == {}
    assert not any('"record"' in line or ": record" in line for line in said.split("\n")[:1])


def test_a_typed_attribute_cannot_be_about_consent(lab):
    add = ("participant", "add", "p01", "--consent", "release")
    assert "about consent" in lab.run(*add, "--attribute", "may_publish=no", status=2)


def test_nobody_agrees_to_an_empty_text(lab):
    (lab.root / "consent.txt").write_text("\ufeff \n\u200b\n", "utf-8")
    assert "is empty" in lab.run("participant", "add", "p01", "--consent", "release", status=1)
    assert people(lab) == {}


def test_each_way_of_enrolling_says_what_is_covered(lab):
    lab.run("participant", "add", "p01", "--consent", "release", "--covers", "voice")
    roster(lab, "participant,Covers\np02,Video; face\np03,\n")
    lab.bring("p04", None, "--covers", "voice")
    covers = [each["covers"] for each in people(lab).values()]
    assert covers == [["voice"], ["video", "face"], [], ["voice"]]
    assert "voice, video, face" in lab.run(
        "participant", "consent", "p01", "release", "--covers", "x", status=2
    )
    assert "--covers face" in roster(lab, "participant,covers\np03,face\n", status=1)
    assert "no longer covers voice" in lab.run("participant", "consent", "p01", "release")


def test_an_import_never_borrows_the_cover_of_another_consent(lab):
    lab.run("participant", "add", "p01", "--consent", "release", "--covers", "voice")
    options = ("--pattern", "{word}_{repetition}.wav", "--participant", "p01")
    said = lab.run("import", lab.files("p01"), *options, "--consent", "release", status=1)
    assert "add --covers voice" in said


def test_the_built_in_text_says_what_is_recorded_and_published(lab):
    def text_of(id, *options):
        lab.run("participant", "add", id, "--consent", "release", *options)
        (path,) = (lab.root / "recordings" / id).glob("consent-*.json")
        return json.loads(path.read_text())["text"]

    assert "Most adults cannot hear" in text_of("p01")
    lab.protocol.write_text(lab.protocol.read_text() + "[tone]\nfrequency_hz = 15000\n")
    assert "Most adults cannot hear" not in (low := text_of("p02"))
    assert "Audible sound is removed" in low
    assert "under that code, with your voice. You may" in text_of("p03", "--covers", "voice")


@pytest.mark.parametrize(
    ("kind", "played"),
    [
        ("tone", "a speaker plays a very high tone"),
        ("tones", "a speaker plays 5 very high tones at once"),
        ("sweeps", "2 speakers each play a very high chirp many times a second"),
        ("waveform", "2 speakers each play a very high sound"),
    ],
)
def test_the_built_in_text_says_what_plays_and_how_many_microphones_listen(tmp_path, kind, played):
    text = consent_text(study_with(tmp_path, kind))
    assert f"while {played} and 2 microphones record the echo" in text
    assert "The microphones also pick up ordinary sound" in text
    assert ("You may hear" in text) == (kind != "tone")  # The others start under 18 kHz.


def test_a_roster_keeps_what_describes_people_in_any_language(lab):
    lines = (
        f"p0{n},{name},{20260000 + n},{'yes' if n % 2 else 'no'},{20 + n},"
        f"{'links' if n else 'rechts'},R{n}"
        for n, name in enumerate(["Vn", "Wn", "Xn", "Yn"])
    )
    text = "\n".join(
        ["participant,Vorname,student id,contact lenses,Alter,Händigkeit,Raum", *lines]
    )
    assert "vorname, student_id, raum" in roster(lab, text)
    assert list(people(lab)["p01"]["attributes"]) == ["contact_lenses", "alter", "händigkeit"]
    roster(lab, text, "--attribute", "Raum")
    assert people(lab)["p01"]["attributes"]["raum"] == "R1"
