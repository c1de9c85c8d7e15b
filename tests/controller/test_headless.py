import asyncio
import signal
import sys
from contextlib import suppress
from urllib.parse import urlsplit

import pytest

from lipcmd_collect import wire
from lipcmd_collect.controller.client import Client, Disconnected
from lipcmd_collect.controller.headless import HeadlessController, Notice
from lipcmd_collect.dataset.validate import validate
from lipcmd_collect.errors import DeviceError, LinkError
from lipcmd_collect.study.participants.enrolment import enrol
from lipcmd_collect.study.take_index import read_index
from tests.support.processes import cli, cli_json, next_json
from tests.support.recorder import raw_controller, recorder_on, simulator, until

HEADLESS = ("--participant", "p01", "--headless")
SIMULATED = ("--audio", "simulated", "--speed", 50)


async def news_of(url, takes=None):
    async with Client(url) as client:
        return [news async for news in HeadlessController("p01", None, takes).run(client)]


def test_takes_counts_attempts_and_a_second_run_finishes(study, processes):
    url = processes.recorder(study, *SIMULATED).url
    first = cli_json("controller", url, *HEADLESS, "--takes", 4)
    assert len(first) == 4
    assert (
        first[0].items()
        >= {"event": "take", "status": "accepted", "flags": [], "reasons": []}.items()
    )
    rest = cli_json("controller", url, *HEADLESS)
    assert {take["path"] for take in first + rest} == {row.path for row in validate(study).rows}
    assert len(rest) == 11
    assert cli_json("controller", url, *HEADLESS) == []


async def test_three_faults_in_a_row_end_it_with_the_cause(study):
    async with recorder_on(study, simulator(study, faults=["non_finite"] * 3)) as recorder:
        with pytest.raises(DeviceError, match="broken samples"):
            await news_of(recorder.url)


async def test_it_never_takes_over_from_a_controller_in_charge(study):
    async with recorder_on(study) as recorder, raw_controller(recorder.url):
        with pytest.raises(LinkError, match="Another controller"):
            await news_of(recorder.url)


async def test_a_link_that_keeps_breaking_loses_no_acknowledgement(study):
    async def forward(reader, writer, budget):
        with suppress(OSError):
            while budget > 0 and (data := await reader.read(500)):
                writer.write(data)
                budget -= len(data)
        writer.close()

    async def flaky(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(
            forward(reader, far_writer, 10**9), forward(far_reader, writer, 30_000)
        )

    async with (
        recorder_on(study) as recorder,
        await asyncio.start_server(flaky, "127.0.0.1") as relay,
    ):
        port = urlsplit(recorder.url).port
        news = await news_of(
            recorder.url.replace(f":{port}", f":{relay.sockets[0].getsockname()[1]}")
        )
    assert any(isinstance(each, Disconnected) for each in news)
    reported = [each.path for each in news if isinstance(each, wire.TakeResult)]
    assert reported == [take.path for take in read_index(study, "p01").takes]
    assert len(validate(study).rows) == 15


@pytest.mark.parametrize("ending", ["kill", "terminate"])
def test_it_carries_on_with_a_recorder_that_was_restarted(study, processes, ending):
    env = {"LIPCMD_COLLECT_TOKEN": "the lab's own token"}
    recorder = processes.recorder(study, "--audio", "simulated", "--speed", 10, env=env)
    controller = processes.start("controller", recorder.url, *HEADLESS, "--json")
    next_json(controller)
    getattr(recorder, ending)()
    recorder.wait()
    processes.recorder(study, *SIMULATED, env=env, port=urlsplit(recorder.url).port)
    assert "Reconnecting" in controller.communicate()[1]
    assert (controller.returncode, len(validate(study).rows)) == (0, 15)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl-C to one process")
def test_ctrl_c_ends_collect_quietly(study, processes):
    collect = processes.start(
        "collect", *HEADLESS, "--audio", "simulated", "--speed", 5, "--json", study=study
    )
    next_json(collect)
    collect.send_signal(signal.SIGINT)
    assert (collect.communicate()[1], collect.returncode) == ("", 130)
    assert validate(study).problems == []


def test_an_unknown_participant_or_condition_is_a_wrong_call(study):
    collect = ("collect", *SIMULATED, "--headless")
    assert "--participant" in cli(*collect, study=study, status=2).stderr
    assert "participant add" in cli(*collect, "--participant", "p09", study=study, status=2).stderr
    assert (
        "no condition" in cli(*collect, *HEADLESS, "--condition", "x", study=study, status=2).stderr
    )


async def test_a_warning_is_told_once(study):
    async with recorder_on(study) as recorder:
        describe = recorder._describe
        recorder._describe = lambda: describe().model_copy(update={"warnings": ("It moved.",)})
        news = await news_of(recorder.url, takes=3)
    assert [each for each in news if isinstance(each, Notice)] == [Notice("Warning: It moved.")]


async def test_a_pause_on_the_participants_page_holds_until_they_go_on(study):
    async with (
        recorder_on(study, simulator(study, speed=10)) as recorder,
        raw_controller(recorder.url.replace("/?", "/screen?")) as page,
    ):
        running = asyncio.create_task(news_of(recorder.url, takes=4))
        await page.hear("take")
        await page.send("pause")
        await page.phase("paused")
        await asyncio.sleep(0.3)
        assert recorder.state.phase == "paused"
        await page.send("resume")
        assert sum(isinstance(each, wire.TakeResult) for each in await running) == 4


@pytest.mark.parametrize("order", [{"type": "close"}, {"type": "open", "participant": "p02"}])
async def test_it_never_reopens_a_session_that_the_page_has_ended(study, order):
    enrol(study, "p02", "record")
    async with (
        recorder_on(study, simulator(study, speed=10)) as recorder,
        raw_controller(recorder.url.replace("/?", "/screen?")) as page,
    ):
        running = asyncio.create_task(news_of(recorder.url))
        await page.hear("take")
        await page.send(**order)
        with pytest.raises(LinkError, match="ended from another"):
            await running
        await until(lambda: recorder.state.participant == order.get("participant"))
    assert len(read_index(study, "p01").sessions) == 1
    assert read_index(study, "p02").takes == []


def test_a_recorder_of_another_protocol_is_a_wrong_call(study, processes):
    controller = ("controller", processes.recorder(study, *SIMULATED).url, *HEADLESS, "--takes", 1)
    assert 'records "mini"' in cli(*controller, "--protocol", "lipcmd", status=2).stderr
    assert len(cli_json(*controller, study=study)) == len(read_index(study, "p01").takes) == 1


async def test_an_empty_chair_ends_it_with_the_cause(study):
    async with recorder_on(study, simulator(study, faults=["no_movement"] * 8)) as recorder:
        with pytest.raises(DeviceError, match="Nothing moved in 8 takes") as stop:
            await news_of(recorder.url)
    assert (stop.value.exit_status, validate(study).rows) == (1, [])
