import random
from collections import Counter
from unittest import mock

import pytest

from lipcmd_collect.dataset import duplicates, scan
from lipcmd_collect.dataset.release import selection
from lipcmd_collect.study import sides
from lipcmd_collect.study.participants.participant import Participant
from lipcmd_collect.study.records import Consent
from lipcmd_collect.study.withdrawal import outputs, plan
from tests.privacy.stations import STEPS, Stations

SEEDS = range(10)


def run(folder, seeds=SEEDS):
    done = Counter()
    for seed in seeds:
        with mock.patch("os.urandom", random.Random(seed).randbytes):  # The study's own ids.
            stations = Stations(folder / str(seed), seed)
            for _ in range(45):
                stations.step()
        done += stations.done
    return done


def test_no_order_of_events_breaks_a_promise(tmp_path):
    done = run(tmp_path)
    assert all(done[step] >= 3 for step in STEPS), done


def most_public(person):
    return sorted(person.all(Consent), key=lambda each: each.level == "release")[-1:]


def no_models(*arguments):
    found = outputs.find_outputs(*arguments)
    found.models.clear()
    return found


@pytest.mark.parametrize(
    ("owner", "name", "fault", "broken"),
    [
        (Participant, "consents", property(most_public), "without consent"),
        (selection, "_barring_flag", lambda *_, **__: None, "without consent"),
        (scan, "find_duplicates", lambda *_: duplicates.Duplicates(), "on both sides"),
        (sides.StoredSides, "of", lambda *_: None, "changed side"),
        (plan, "_add_imported", lambda *_: None, "remains unlisted|remedy does not work"),
        (plan, "find_outputs", no_models, "remains unlisted"),
    ],
)
def test_it_notices_a_planted_fault(tmp_path, monkeypatch, owner, name, fault, broken):
    monkeypatch.setattr(owner, name, fault)
    with pytest.raises(AssertionError, match=broken):
        run(tmp_path)
