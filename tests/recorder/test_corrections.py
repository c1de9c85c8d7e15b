"""Redos, takes of another word and takes in which nothing moved, from the wire to the disk."""

import errno
from contextlib import asynccontextmanager
from unittest.mock import Mock

import pytest

from lipcmd_collect.dataset.validate import validate
from lipcmd_collect.study.store import SessionStore
from lipcmd_collect.study.take_index import read_index
from tests.support.processes import cli, cli_json
from tests.support.recorder import raw_controller, recorder_on, simulator
from tests.support.studies import edit_protocol, make_study, record

EMPTY_CHAIR = ["no_movement"] * 8


@asynccontextmanager
async def session_of(study, **options):
    device = simulator(study, **options)
    async with recorder_on(study, device) as recorder, raw_controller(recorder.url) as controller:
        await controller.open()
        yield controller


def current(study):
    return [take.id for take in read_index(study, "p01").current(simulated=True).values()]


async def test_a_redo_in_a_pause_is_on_the_disk_at_once_and_only_restore_takes_it_back(study):
    async with session_of(study) as controller:
        fluffed, good = await controller.takes(2)
        await controller.send("pause")
        await controller.phase("paused")
        await controller.send("redo", slot=fluffed)
        state = await controller.phase("paused")
        assert [take["redone"] for take in state["recent"]] == [True, False]
        assert (state["progress"]["filled"], current(study)) == (1, [good["id"]])
    async with session_of(study) as controller:
        assert controller.state["prompt"]["word"] == fluffed["word"]
    session = good["id"].partition(".")[0]
    for command in ("reject", "restore"):
        cli(command, session, study=study)
    assert current(study) == [good["id"]]
    cli("restore", fluffed["id"], study=study)
    assert current(study) == [fluffed["id"], good["id"]]


async def test_a_redo_disowns_the_take_being_spoken_and_the_doubted_one_before_it(study):
    async with session_of(study, speed=5, faults=["starts_early"]) as controller:
        await controller.takes(1)
        await controller.send("start", prompt=controller.state["prompt"])
        await controller.phase("speak")
        await controller.send("redo")
        await controller.send("close")
        await controller.phase("idle")
    assert (len(read_index(study, "p01").takes), current(study)) == (2, [])


async def test_a_redo_that_cannot_be_saved_is_held_like_a_take(study, monkeypatch):
    async with session_of(study) as controller:
        await controller.takes(1)
        with monkeypatch.context() as full:
            full.setattr(SessionStore, "decide", Mock(side_effect=OSError(errno.ENOSPC, "Full")))
            await controller.send("redo")
            assert "not saved yet" in (await controller.phase("paused"))["pause"]["message"]
        await controller.send("close")
        await controller.phase("idle")
    assert current(study) == []


async def test_a_take_of_another_word_fills_that_words_slot_and_opens_its_own(study):
    async with session_of(study) as controller:
        (wrong,) = await controller.takes(1)
        said = controller.state["prompt"]["word"]
        await controller.send("relabel", take=wrong["id"], word="no such word")
        assert "no word" in (await controller.hear("error"))["cause"]
        await controller.send("relabel", take=wrong["id"], word=said)
        right = (await controller.hear("take"))["take"]
        assert (await controller.phase("prompt"))["prompt"]["word"] == wrong["word"]
        await controller.send("restore", take=wrong["id"])
        await controller.hear("error", code="refused")
        await controller.takes(14)
        assert controller.state["phase"] == "done"
    found = validate(study)
    assert (len(found.rows), found.problems, found.notices) == (15, [], [])
    assert (right["word"], right["start"]) == (said, wrong["start"])
    assert (study.root / right["path"]).read_bytes() == (study.root / wrong["path"]).read_bytes()
    cli("restore", wrong["id"], study=study)
    assert (right["id"] in current(study), len(current(study))) == (False, 14)


async def test_a_take_of_a_word_with_no_open_slot_is_disowned_and_that_is_said(study):
    async with session_of(make_study(study.root, repetitions=1)) as controller:
        first, second = await controller.takes(2)
        await controller.send("relabel", take=second["id"], word=first["word"])
        assert "no open slot" in (await controller.hear("error"))["cause"]
    assert current(study) == [first["id"]]


async def test_an_empty_chair_fills_no_slot_and_pauses_after_eight_takes(study):
    async with session_of(study, faults=EMPTY_CHAIR) as controller:
        takes = await controller.takes(8)
        assert {(take["status"], take["counts"]) for take in takes} == {("accepted", False)}
        assert "Nothing moved in 8 takes" in controller.state["pause"]["cause"]
        assert (controller.state["progress"]["filled"], current(study)) == (0, [])
    assert "nothing moved in the takes: 4 slots" in cli("status", study=study).stdout
    assert "movement = false" in cli("split", study=study, status=1).stderr
    assert len(cli_json("review", "--flag", "still", study=study)) == 8
    assert len(current(edit_protocol(study, "[take]", "[checks]\nmovement = false\n[take]"))) == 4


async def test_the_experimenter_can_overrule_the_check_for_the_rest_of_the_session(study):
    async with session_of(study, faults=EMPTY_CHAIR * 3) as controller:
        await controller.takes(8)
        await controller.send("overrule")
        state = await controller.phase("prompt")
        assert (state["progress"]["filled"], len(state["warnings"])) == (4, 1)
        await controller.takes(11)
        assert controller.state["phase"] == "done"
    (done,) = cli_json("split", study=study)
    assert (done["left_out"], "seemed to move: 15 takes" in done["notices"][0]) == ({}, True)
    assert len(current(study)) == 15


async def test_a_protocol_can_switch_the_check_off(study):
    study = make_study(study.root, repetitions=3, extra="[checks]\nmovement = false")
    async with session_of(study, faults=EMPTY_CHAIR * 2) as controller:
        await controller.takes(9)
        assert controller.state["phase"] == "done"


@pytest.mark.parametrize(("still", "status"), [(2, 0), (4, 1)])
def test_split_stops_if_stillness_has_kept_over_a_fifth_of_the_slots_open(study, still, status):
    slots = sorted(study.protocol.slots, key=lambda slot: slot.repetition)
    record(study, slots=slots[:still], flags=("no_movement",))
    record(study, slots=slots[still:])
    done = cli("split", study=study, status=status)
    assert f"{still} slots" in done.stdout + done.stderr
