import shutil

import pytest

from lipcmd_collect.errors import DataError, UsageError
from lipcmd_collect.study.participants.attributes import typed_attributes
from lipcmd_collect.study.participants.enrolment import (
    change_consent,
    enrol,
    participants,
    require_consent,
)
from lipcmd_collect.study.provenance import Provenance, register_output
from lipcmd_collect.study.records import Consent
from tests.support.studies import make_study


@pytest.mark.parametrize(
    "id", ["p01", "P01", "con", "a/b", "..", "", "-x", "=1", "é", "p02\n", "x" * 41]
)
def test_an_id_that_cannot_be_its_own_folder_everywhere_is_refused(study, id):
    with pytest.raises(UsageError):
        enrol(study, id, "record")
    assert [each.id for each in participants(study)] == ["p01"]


def test_consent_keeps_the_text_that_was_shown_and_only_accumulates(study):
    (study.root / "consent.txt").write_text("Our board's words.")
    change_consent(study, "p01", "record")
    person = require_consent(study, "p01")
    assert person.consent == "record"
    first, second = person.all(Consent)
    assert (first.level, person.consents) == ("release", [second])
    assert "young people and pets" in first.text
    assert second.text == "Our board's words."


def test_two_people_with_one_id_are_never_taken_for_one(study, tmp_path):
    enrol(other := make_study(tmp_path / "other"), "p01", "release")
    shutil.copytree(other.recordings, study.recordings, dirs_exist_ok=True)
    with pytest.raises(DataError, match="2 enrolments share the id p01"):
        require_consent(study, "p01")


def test_nobody_is_recorded_without_consent(study):
    next((study.recordings / "p01").glob("consent-*")).unlink()
    with pytest.raises(DataError, match="no consent"):
        require_consent(study, "p01")
    with pytest.raises(UsageError, match='Did you mean "p01"'):
        require_consent(study, "P01")


def test_bytes_that_are_no_text_are_refused_before_anything_is_stored(study):
    with pytest.raises(UsageError, match="not an attribute"):
        typed_attributes(["language=fran\udce7ais"])
    with pytest.raises(UsageError, match="not valid text"):
        register_output(study, study.root / "\udce7.html", "report", Provenance())
