"""The cue, the checks, the consent and the release follow what a participant is asked to do."""

import json

import pytest

from lipcmd_collect.protocol.model import Slot
from lipcmd_collect.recorder.simulate import simulate
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.study.corrections.reassignment import reassign
from lipcmd_collect.study.participants.enrolment import change_consent, require_consent
from lipcmd_collect.study.store import SessionStore
from lipcmd_collect.study.take_index import read_index
from tests.support.lab import Lab
from tests.support.processes import cli, cli_json
from tests.support.recorder import raw_controller, recorder_on
from tests.support.studies import audio, edit_protocol, make_study, read_csv, record, tone

MODES = '[conditions.quiet]\n[conditions.aloud]\nspeech = "voiced"\n'


def released(study, *options):
    data = study.root / cli_json("split", *options, study=study)[0]["release"] / "data"
    return read_csv(data / "train.csv") + read_csv(data / "test.csv")


@pytest.mark.parametrize(
    ("speech", "word", "cue"),
    [
        ("silent", '"a"', ["Mouth it", "a"]),
        ("whispered", '"a"', ["Whisper it", "a"]),
        ("voiced", '"a"', ["Say it aloud", "a"]),
        ("voiced", '{ text = "a", still = true }', ["Keep still", "(a)"]),
    ],
)
async def test_doing_as_the_cue_says_gives_a_take_with_no_doubt(study, speech, word, cue):
    study = edit_protocol(make_study(study.root, ["a"]), '["a"]', f'[{word}]\nspeech = "{speech}"')
    async with recorder_on(study) as recorder, raw_controller(recorder.url) as controller:
        await controller.send("start", prompt=await controller.open())
        shown = (await controller.phase("speak"))["cue"]
        take = (await controller.hear("take"))["take"]
    assert [shown["title"], shown["word"]] == cue
    assert ("no voice" in shown["detail"]) == (speech == "silent")
    assert (take["flags"], take["counts"], take["ending"]) == ([], True, "time")


@pytest.mark.parametrize(
    ("mode", "found", "flags"),
    [
        ("voiced", (), ("no_voice",)),
        ("voiced", ("no_movement", "voice"), ("no_movement",)),
        ("whispered", ("voice",), ()),
        ("still", ("ends_late",), ("movement",)),
        ("still", ("no_movement", "voice"), ("voice",)),
    ],
)
def test_doing_anything_else_is_flagged(mode, found, flags):
    assert Verdict(flags=found, figures={"voice_db": 0}).in_mode(mode).flags == flags


def test_imported_files_are_judged_by_their_mode_too(tmp_path):
    lab = Lab(tmp_path / "study", repetitions=1)
    lab.protocol.write_text(lab.protocol.read_text() + 'speech = "voiced"')
    lab.bring("p01", spoken=["yes_1"])
    assert [row["flags"] for row in lab.manifest()] == ["", "no_voice"]


def test_spoken_takes_are_published_only_with_consent_that_covers_the_voice(study):
    record(study := make_study(study.root, extra=MODES))
    assert "15 spoken takes of p01" in cli("split", "--keep-flagged", study=study).stdout
    assert {row["speech"] for row in released(study)} == {"silent"}
    assert len(read_csv(study.manifests / "manifest.csv")) == 30
    change_consent(study, "p01", "release", ("voice",))
    assert [row["speech"] for row in released(study)].count("voiced") == 15


def test_a_spoken_take_never_comes_to_pass_for_a_silent_one(study):
    study = make_study(study.root, extra=MODES)
    (take, *_) = record(study, slots=[s for s in study.protocol.slots if s.condition == "aloud"])
    edit_protocol(study, "voiced", "silent")
    assert 'speech was "voiced"' in cli("validate", study=study, status=1).stdout
    edit_protocol(study, "silent", "voiced")
    cli("reassign", take.head.session, "--condition", "quiet", study=study)
    assert {take.record.flags for take in read_index(study, "p01").takes} == {("voice",)}


def test_reassigning_a_session_there_and_back_leaves_its_flags_as_they_were(study):
    study = make_study(study.root, ["a"], extra=MODES)
    study = edit_protocol(study, '["a"]', '["a", { text = "rest", still = true }]')
    with SessionStore(study, "p01", simulated=False) as store:
        for n, (word, flags) in enumerate([("a", ()), ("a", ("voice",)), ("rest", ())], 1):
            verdict = Verdict(flags=flags, figures={"voice_db": 0})
            store.save(Slot(word, "quiet", n), audio(tone(44100, seed=n)), verdict)
    for condition, flags in [("aloud", [("no_voice",), (), ()]), ("quiet", [(), ("voice",), ()])]:
        reassign(study, store.head.session, condition=condition)
        assert [take.record.flags for take in read_index(study, "p01").takes] == flags


async def test_enrolment_asks_about_the_voice_and_a_session_says_if_it_is_not_covered(study):
    study = make_study(study.root, extra=MODES)
    async with recorder_on(study) as recorder, raw_controller(recorder.url) as controller:
        await controller.send("enrol", participant="p02", consent="release", covers=["voice"])
        listing = await controller.hear("people")
        for participant, warnings in [("p01", 1), ("p02", 0)]:
            await controller.send("open", participant=participant)
            state = await controller.hear("state", participant=participant)
            assert len(state["warnings"]) == warnings
    assert listing["covers"] == ["voice"]
    assert "silently mouth words or say words aloud" in listing["consent_text"]
    (consent,) = require_consent(study, "p02").consents
    assert (consent.covers, consent.text) == (("voice",), listing["consent_text"])


def test_a_sentence_has_its_own_length_and_a_rest_class_is_published(study):
    sentence = json.dumps(("Yes, it is long. " * 30)[:500])
    words = f'[{{ text = {sentence}, seconds = 3 }}, {{ text = "rest", still = true }}]'
    simulate(study := edit_protocol(make_study(study.root, ["a"]), '["a"]', words), 1)
    rows = {(len(row["word"]), row["frames"], row["flags"]) for row in released(study)}
    assert rows == {(500, "132300", ""), (4, "44100", "")}
