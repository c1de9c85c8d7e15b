"""The features and pictures of simulated studies, for each kind of stimulus."""

import json
import pickle

import numpy as np
import pytest

from lipcmd_collect import LipcmdError, echo_profile, open_dataset, signal_gradient
from lipcmd_collect.dataset.figure import save_figure
from lipcmd_collect.dataset.inspection import inspect
from lipcmd_collect.dataset.report.page import write_report
from lipcmd_collect.models.inputs.export import export_features
from lipcmd_collect.recorder.simulate import simulate
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.acoustic.features import Features
from lipcmd_collect.tui.inspection import print_inspection
from tests.support.echoes import ONE_SWEEP, RATE, heard
from tests.support.processes import cli, cli_json
from tests.support.stimuli import STIMULI, study_with


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    made = {
        kind: study_with(tmp_path_factory.mktemp(kind), kind, repetitions=1) for kind in STIMULI
    }
    for study in made.values():
        simulate(study, 1)
    return made


def opened(study):
    return open_dataset(study.root, study.name)


@pytest.mark.parametrize(
    ("stimulus", "method", "kind", "axes"),
    [
        ("tone", "gradients", "gradient", {"doppler_shift": 68, "time": 300}),
        ("tones", "gradients", "gradient", {"tone": 5, "doppler_shift": 68, "time": 300}),
        ("tones", "doppler_maps", "doppler", {"tone": 5, "doppler_shift": 68, "time": 300}),
        ("tones", "phases", "phase", {"tone": 5, "time": 300}),
        ("sweeps", "echo_profiles", "echo-profile", {"speaker": 2, "distance": 80, "time": 250}),
        (
            "waveform",
            "differential_echo_profiles",
            "differential-echo-profile",
            {"speaker": 2, "distance": 80, "time": 300},
        ),
    ],
)
def test_an_export_holds_the_datasets_features_and_names_its_axes(
    studies, stimulus, method, kind, axes
):
    dataset = opened(studies[stimulus])
    items = pickle.loads(pickle.dumps(getattr(dataset, method)()))
    folder, shape = export_features(dataset, kind)
    assert shape == (2, 2, *axes.values())
    assert np.array_equal(np.load(folder / "features.npy"), [values for values, _ in items])
    named = json.loads((folder / "features.json").read_text())["axes"]
    assert [each["name"] for each in named] == ["take", "microphone", *axes]
    assert [len(each["values"]) for each in named[1:-1]] == list(shape[1:-1])
    assert named[-1]["step"] * shape[-1] == pytest.approx(3)


@pytest.mark.parametrize("stimulus", ["tones", "sweeps"])
@pytest.mark.parametrize("kind", ["scaled-gradient", "baseband", "frequency"])
def test_an_export_of_a_models_input_names_each_entry(studies, stimulus, kind):
    folder, shape = export_features(opened(studies[stimulus]), kind)
    _, *named = json.loads((folder / "features.json").read_text())["axes"]
    for axis, size in zip(named, shape[1:], strict=True):
        assert size == (len(set(axis["values"])) if "values" in axis else round(3 / axis["step"]))


def test_a_datasets_features_are_those_of_its_samples(studies):
    sweeps, tones = opened(studies["sweeps"]), opened(studies["tones"])
    samples, _ = sweeps[0]
    assert samples.shape == (2, RATE)
    profile, padded = echo_profile(samples, sweeps.period, 20), sweeps.echo_profiles(20)[0][0]
    assert np.array_equal(padded[..., 83:166], profile)
    assert (padded[..., :83] == profile[..., :1]).all()
    gradient = signal_gradient(tones[0][0], RATE, tones.tones_hz)
    assert np.array_equal(tones.gradients()[0][0], gradient)


@pytest.mark.parametrize("kind", ["echo-profile", "differential-echo-profile"])
def test_a_long_take_keeps_its_movement_at_one_time_on_every_microphone(kind):
    still = heard(ONE_SWEEP, 3.6)
    samples = np.hstack([still, heard(ONE_SWEEP, 1.2, moving=(4, 0.3))])
    samples[1] = np.hstack([heard(ONE_SWEEP, 1.2, moving=(4, 0.05)), still])[1]
    first, second = Features(kind, Audio(RATE, ONE_SWEEP, 2))(samples)
    assert first.shape == (80, 250)
    assert np.ptp(first[20]) > 0.02 > 2 * np.ptp(second[20])


def test_the_default_kind_suits_the_stimulus_and_a_wrong_one_names_the_right(studies):
    options = ("--protocol", "sweeps")
    (line,) = cli_json("features", *options, study=studies["sweeps"])
    assert line["kind"] == "differential-echo-profile"
    refused = cli("features", "--kind", "phase", *options, study=studies["sweeps"], status=2)
    assert "echo-profile" in refused.stderr
    with pytest.raises(LipcmdError, match=r"gradients\(\)"):
        opened(studies["tones"]).echo_profiles()


@pytest.mark.parametrize(
    ("kind", "label", "panel"),
    [("tones", "+40 Hz", "Phase of each tone"), ("sweeps", "20 cm", "Differential echo profile")],
)
def test_inspect_and_the_report_show_each_microphone_with_its_axis(
    studies, tmp_path, capsys, kind, label, panel
):
    study = studies[kind]
    found = inspect(study.root, kind, opened(study).rows[0].id, None, None)
    print_inspection(found)
    shown = capsys.readouterr().out
    assert (shown.count("Microphone"), shown.count(label)) == (2, 2)
    save_figure(found, "good", figure := tmp_path / "take.svg")
    assert figure.read_text("utf-8").count(panel) == 2
    write_report(study, report := tmp_path / "report.html")
    page = report.read_text("utf-8")
    assert (page.count("mic 2"), page.count(label)) == (2, 4)
    assert str(study.protocol.stimulus) in page
