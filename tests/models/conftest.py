import pytest
from threadpoolctl import threadpool_limits

from lipcmd_collect import open_dataset
from lipcmd_collect.recorder.simulate import simulate
from tests.support.processes import cli_json
from tests.support.studies import make_study

WORDS = [
    '{ text = "send", syllables = 1, confusable_with = "set" }',
    '{ text = "set", syllables = 1 }',
    '{ text = "help", syllables = 1 }',
    '{ text = "up", syllables = 1 }',
    '{ text = "music", syllables = 2 }',
    '{ text = "<b>你好", syllables = 2 }',
    '{ text = "camera", syllables = 3 }',
    '{ text = "november", syllables = 3 }',
]


@pytest.fixture(scope="session")
def spoken(tmp_path_factory):
    """Eight words, ten times, by two simulated people: 64 takes to train on and 96 to test."""
    study = make_study(
        tmp_path_factory.mktemp("spoken"), ["x"], 10, 2.5, "[split]\ntest_fraction = 0.6"
    )
    text = study.protocol_path.read_text("utf-8").replace('"x"', ", ".join(WORDS))
    study.protocol_path.write_text(text, "utf-8")
    simulate(study, 2)
    return study


@pytest.fixture(scope="session")
def dataset(spoken):
    return open_dataset(spoken.root)


@pytest.fixture(scope="session")
def compact(spoken):
    """What `train` said of the study's compact model, which knows only sim01."""
    (line,) = cli_json("train", "--model", "compact", "--participant", "sim01", study=spoken)
    return line


@pytest.fixture
def one_blas_thread():
    """As the commands compute features. More threads round differently."""
    with threadpool_limits(1, "blas"):
        yield
