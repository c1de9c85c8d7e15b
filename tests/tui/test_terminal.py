"""The commands that prompt, when their terminal or their reader goes."""

import pytest

from lipcmd_collect.dataset.validate import validate
from tests.support.processes import next_json
from tests.support.studies import NO_PRACTICE, make_study
from tests.support.terminal import Terminal


def closed_sessions(study):
    return len(list(study.takes_folder("p01").glob("*.closed")))


@pytest.mark.parametrize("hangs_up", [True, False])
def test_a_terminal_that_closes_ends_collect_and_its_session(study, hangs_up):
    study.protocol_path.write_text(
        study.protocol_path.read_text() + "[session]\npractice_takes = 0"
    )
    options = ("--study", study.root, "--protocol", study.name, "--participant", "p01")
    simulated = ("--audio", "simulated", "--hands-free")
    with Terminal("collect", *options, *simulated, hangs_up=hangs_up) as terminal:
        terminal.sees("Saved")
        terminal.close()
        terminal.process.wait(12)
    assert (closed_sessions(study), validate(study).problems) == (1, [])
    assert len(validate(study).rows) < 15


def test_a_reader_that_goes_ends_a_headless_session_quietly(study, processes):
    options = ("--participant", "p01", "--headless", "--audio", "simulated", "--speed", 5)
    collect = processes.start("collect", *options, "--json", study=study)
    next_json(collect)
    collect.stdout.close()
    assert (collect.stderr.read(), collect.wait()) == ("", 1)
    assert (closed_sessions(study), validate(study).problems) == (1, [])


def test_quitting_the_demos_session_goes_on_to_its_release(tmp_path):
    with Terminal("demo", "--study", tmp_path) as terminal:
        terminal.sees("MOUTH IT")
        terminal.type("q")
        terminal.sees("demo-v1")
    assert "Traceback" not in terminal.shown


def test_quitting_says_what_was_done_and_what_to_do_next(study):
    study = make_study(study.root, extra=NO_PRACTICE)
    options = ("--study", study.root, "--protocol", study.name, "--participant", "p01")
    with Terminal(
        "collect", *options, "--audio", "simulated", "--hands-free", "--takes", 1
    ) as terminal:
        terminal.sees("# publish")
    assert "p01: 1 simulated take saved. 1 of 15 slots are filled." in terminal.shown
    assert "run the same command again" in terminal.shown
