import os

import pytest
from hypothesis import settings

from lipcmd_collect.study.participants.enrolment import enrol
from tests.support.processes import Processes
from tests.support.sound_card import VirtualCard
from tests.support.studies import make_study

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
os.environ["WAKEPY_FAKE_SUCCESS"] = "1"  # The tests leave the desktop's power settings alone.
os.environ.setdefault("LIPCMD_COLLECT_CORES", "1")  # No stand-in would reach a worker process.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # The other cores are running tests too.


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_a_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_a_skip_in_ci((yield))


def _fail_a_skip_in_ci(report):
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"A skip is a failure in CI: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Where the certificate is kept, in place of the user's own folder."""
    folder = tmp_path_factory.mktemp("home") / "lipcmd-collect"
    monkeypatch.setenv("LIPCMD_COLLECT_HOME", str(folder))
    return folder


@pytest.fixture
def study(tmp_path):
    """Three words, five repetitions, short takes, and p01 enrolled."""
    made = make_study(tmp_path / "study")
    enrol(made, "p01", "release")
    return made


@pytest.fixture
def processes():
    """Starts commands in the background, and ends those that outlive the test."""
    with Processes() as started:
        yield started


@pytest.fixture
def sound_card():
    """Makes virtual sound cards: `sound_card(48000)`."""
    cards = []

    def plug_in(rate, channels=2):
        cards.append(card := VirtualCard(rate, channels))
        card.start()
        return card

    yield plug_in
    for card in cards:
        card.remove()
