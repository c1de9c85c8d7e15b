from lipcmd_collect.study.folder import Study
from tests.support.processes import cli, cli_json
from tests.support.studies import make_study, record

REHEARSE = ("collect", "--audio", "simulated", "--speed", 50, "--headless", "--participant", "p01")


def current(study):
    return cli_json("status", "--study", study.root)[0]["protocol"]


def test_a_study_remembers_the_protocol_that_was_last_recorded_or_chosen(study):
    for each in (study, make_study(study.root, name="other")):
        cli(*REHEARSE, "--takes", 1, study=each)
        assert current(study) == each.name
    cli("status", study=study)
    cli(*REHEARSE[:-1], "nobody", study=study, status=2)
    assert current(study) == "other"
    assert "Did you mean" in cli("use", "mimi", "--study", study.root, status=2).stderr
    cli("use", "mini", "--study", study.root)
    assert cli_json("use", "--study", study.root) == [{"protocol": "mini"}]


def test_a_rehearsal_does_not_displace_a_protocol_with_real_takes(study):
    record(study)
    study.make_current()
    cli("simulate", "--participants", 1, study=Study(study.root, "demo"))
    assert current(study) == "mini"


def test_a_protocol_that_is_gone_is_forgotten(study):
    study.make_current()
    study.protocol_path.unlink()
    assert current(study) == "lipcmd"
