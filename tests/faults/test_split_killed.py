import random
import time

import bagit
import pytest

from lipcmd_collect.dataset.publish import publish
from lipcmd_collect.dataset.validate import validate
from tests.support.interrupt import interrupted_copies
from tests.support.studies import copy_of, files_in, record


def release_of(study):
    return publish(validate(study)).release


def assert_whole_or_absent_and_then_the_same(copy, expected):
    for release in copy.releases.glob("mini-*"):
        bagit.Bag(str(release)).validate()
    assert files_in(release_of(copy)) == expected
    assert len(list(copy.releases.rglob("*.wav"))) == 15


@pytest.fixture
def expected(study, tmp_path):
    record(study)
    return files_in(release_of(copy_of(study, tmp_path / "undisturbed")))


def test_a_split_stopped_at_any_write_leaves_no_half_release(study, tmp_path, expected):
    for copy in interrupted_copies(study, tmp_path, release_of, every=2):
        assert_whole_or_absent_and_then_the_same(copy, expected)


def test_a_split_that_is_killed_leaves_no_half_release(study, tmp_path, expected, processes):
    rng = random.Random(0)
    for number in range(6):
        copy = copy_of(study, tmp_path / f"killed-{number}")
        split = processes.start("split", study=copy)
        while split.poll() is None and not any(copy.releases.rglob("*.wav")):
            pass
        time.sleep(rng.uniform(0, 0.03))
        split.kill()
        split.wait()
        assert_whole_or_absent_and_then_the_same(copy, expected)
