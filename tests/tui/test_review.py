"""The review's screen, on a real study."""

from contextlib import asynccontextmanager

import pytest

from lipcmd_collect.dataset.review import StudyReview
from lipcmd_collect.dataset.validate import validate
from lipcmd_collect.protocol.model import Slot
from lipcmd_collect.recorder.simulate import simulate
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.study.corrections.reviews import review
from lipcmd_collect.study.participants.enrolment import enrol
from lipcmd_collect.study.store import SessionStore
from lipcmd_collect.study.take_index import read_index
from lipcmd_collect.tui.review.app import ReviewApp
from tests.support.processes import cli, cli_json
from tests.support.stimuli import study_with
from tests.support.studies import make_study, record
from tests.support.textual_driver import AppDriver

HELP, PLAY = Slot("help", "default", 1), Slot("play", "default", 1)


@asynccontextmanager
async def reviewing(study, participant=None, word=None, flag=None, size=(80, 24)):
    takes = StudyReview(study)
    async with ReviewApp(takes, takes.filter(participant, word, flag)).run_test(size=size) as pilot:
        yield AppDriver(pilot)


def current(study):
    return {take.id for take in read_index(study, "p01").current(simulated=False).values()}


async def test_a_rejection_frees_the_slot_and_can_be_undone_in_place(study):
    (good,) = record(study, slots=[HELP])
    (doubted,) = record(study, slots=[PLAY], flags=("voice",))
    async with reviewing(study, flag="current") as driver:
        await driver.press("down")
        await driver.sees("A voice was heard")
        assert driver.app.query_one("MapView").image.shape == (68, 81)
        await driver.press("r")
        await driver.sees("Its slot is back on the schedule")
        assert current(study) == {good.id}
        await driver.press("r")
        await driver.sees("is already rejected in review")
        await driver.press("u")
        await driver.sees("Restored play #1")
    assert current(study) == {good.id, doubted.id}


async def test_restoring_a_replaced_take_makes_it_current(study):
    (first,) = record(study, slots=[HELP])
    record(study, slots=[HELP], redo=True)
    async with reviewing(study) as driver:
        await driver.sees("replaced")
        await driver.press("u")
        await driver.sees("Restored")
        assert current(study) == {first.id}
        await driver.press("r")
        await driver.sees("Another take fills its slot")


@pytest.mark.parametrize("size", [(80, 24), (160, 45)])
async def test_filters_combine_and_words_and_notes_stay_text(study, size):
    study = make_study(study.root, ["[b]x[/]", "[/oops", "prqu"], 2)
    enrol(study, "p02", "record")
    record(study)
    with SessionStore(study, "p02", simulated=False) as store:
        take = store.save(Slot("[/oops", "default", 1), {}, Verdict(("no_beep",)))
        store.note(take.id, "[red]a cough\x1b[2J")
    async with reviewing(study, size=size) as driver:
        await driver.sees("1 of 7")
        await driver.sees("[b]x[/] #1")
        await driver.press("w", *"prqu", "enter", "down")
        await driver.sees("2 of 2")
        await driver.press("p", *"p02", "enter")
        await driver.sees("no such takes")
        await driver.press("r", "end", "escape")
        await driver.sees("1 of 7")
        await driver.press("f", *"noted", "enter")
        await driver.sees(r"[red]a cough\x1b[2J")
        await driver.sees("has no audio")
        await driver.press("u")
        await driver.sees("The checks rejected [/oops #1")
    assert len(current(study)) == 6


async def test_a_participant_who_is_being_recorded_is_left_alone(study):
    (take,) = record(study, slots=[HELP])
    with SessionStore(study, "p01", simulated=False):
        async with reviewing(study) as driver:
            await driver.press("r")
            await driver.sees("Another recorder or command is writing")
    assert current(study) == {take.id}


async def test_a_damaged_take_cannot_be_restored(study):
    take, _ = record(study, slots=[HELP, PLAY])
    (study.root / take.path).write_bytes(b"RIFF")
    review(study, [take], "set_aside")
    async with reviewing(study, size=(160, 40)) as driver:
        await driver.sees("set aside")
        await driver.sees("has changed since")
        await driver.press("u")
        await driver.sees("from a backup first")
    assert take.id not in current(study)
    assert not validate(study).problems


def test_with_no_terminal_the_takes_are_listed(study):
    record(study, slots=[HELP])
    (take,) = record(study, slots=[Slot("good bye", "default", 2)], flags=("no_movement",))
    (line,) = cli_json("review", "--flag", "No movement", "--word", "Good  Bye", study=study)
    assert (line["path"], line["flags"], line["fate"]) == (take.path, ["no_movement"], "still")
    assert take.id in cli("review", "--participant", "P01", study=study).stdout
    assert 'Did you mean "voice"' in cli("review", "--flag", "vioce", study=study, status=2).stderr


@pytest.mark.parametrize(("kind", "label"), [("tones", "+40 Hz"), ("waveform", "20 cm")])
async def test_the_chosen_microphone_is_shown_from_take_to_take(tmp_path, kind, label):
    simulate(study := study_with(tmp_path, kind, repetitions=1), 1)
    async with reviewing(study) as driver:
        await driver.sees("mic 1/2")
        await driver.sees(label)
        await driver.press("2", "down", "8")
        await driver.sees("2 of 2")
        await driver.sees("mic 2/2")
        view = driver.app.query_one("MapView")
        assert (view.image == view.images[1]).all()


@pytest.mark.parametrize("name", ["flagged", "doubted"])
def test_flagged_takes_are_listed_by_that_name_and_by_its_former_one(study, name):
    record(study, slots=[Slot("help", "default", 1)])
    (flagged,) = record(study, slots=[PLAY], flags=("voice",))
    assert [line["id"] for line in cli_json("review", "--flag", name, study=study)] == [flagged.id]
