import json
import pickle
import shutil
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lipcmd_collect import open_dataset, signal_gradient
from lipcmd_collect.devices.simulator.room import Room
from lipcmd_collect.errors import DataError, UsageError
from lipcmd_collect.models.inputs.cache import FeatureCache
from lipcmd_collect.models.inputs.export import export_features
from lipcmd_collect.models.inputs.kinds import INPUT_KINDS, model_input
from lipcmd_collect.models.registry import NETWORKS
from lipcmd_collect.progress import no_progress
from lipcmd_collect.signals.acoustic import inputs
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.acoustic.resample import resample
from lipcmd_collect.signals.acoustic.stimulus import Tones
from tests.support.processes import cli, cli_json
from tests.support.studies import read_csv, record, tone

INPUTS = {"gradient": inputs.gradient_input, "baseband": inputs.baseband_input}
SHAPES = {"gradient": (1, 68, 300), "baseband": (2, 600)}


def read(extract, samples, rate):
    return extract(samples[None], Audio(rate, Tones()))


def echo(offset_hz, seconds=2.5, start=0.8, drift_hz=0):
    """A carrier, and for half a second an echo beside it."""
    time = np.arange(round(seconds * 44100)) / 44100
    burst = np.sin(np.pi * np.clip((time - start) / 0.5, 0, 1)) ** 2
    turns = (20000 + drift_hz) * time
    waves = np.sin(2 * np.pi * turns) + 0.05 * burst * np.sin(
        2 * np.pi * (turns + offset_hz * time)
    )
    return (0.1 * waves).astype(np.float32)


@pytest.mark.parametrize("offset_hz", [-25, 12])
def test_the_frequency_vector_has_485_features_that_find_the_echo(offset_hz):
    vector = read(inputs.frequency_vector, echo(offset_hz), 44100)
    assert vector.shape == (485,)
    (mean, variance, shift_hz), dft, psd = np.split(vector, [3, 244])
    assert (mean, variance) == pytest.approx((dft.mean(), dft.var()))
    assert shift_hz == pytest.approx(offset_hz, abs=0.2)
    assert 10 ** dft[120] == pytest.approx(0.1, rel=0.01)
    offsets_hz = np.linspace(-40, 40, 241)
    for spectrum in (dft, psd):
        assert offsets_hz[np.argmax(spectrum - 99 * (abs(offsets_hz) < 8))] == pytest.approx(
            offset_hz, abs=0.7
        )


@pytest.mark.parametrize("drift_hz", [0, 2])
def test_the_baseband_keeps_the_echos_direction_whatever_the_clocks_do(drift_hz):
    real, imaginary = read(inputs.baseband_input, echo(-10, drift_hz=drift_hz), 44100)
    offsets_hz = np.fft.fftfreq(600, 1 / 200)
    peak = np.argmax(abs(np.fft.fft(real + 1j * imaginary)))
    assert offsets_hz[peak] == pytest.approx(-10, abs=0.5)  # A difference leans to the faster side.


@pytest.mark.parametrize("kind", INPUTS)
def test_inputs_ignore_the_level_and_the_sample_rate(kind, dataset):
    samples = dataset.load(dataset.rows[0])
    usual = read(INPUTS[kind], samples, 44100)
    np.testing.assert_allclose(read(INPUTS[kind], samples / 32, 44100), usual, atol=0.01)
    other = read(INPUTS[kind], resample(samples, 44100, 48000), 48000)
    assert np.corrcoef(usual.ravel(), other.ravel())[0, 1] > 0.95


@pytest.mark.parametrize("kind", INPUTS)
def test_a_word_at_the_start_of_a_long_file_is_not_cropped_away(kind):
    samples = echo(10, seconds=12, start=1.5) + tone(12 * 44100, level=0)
    power = np.square(read(INPUTS[kind], samples, 44100)).reshape(-1, SHAPES[kind][-1]).sum(axis=0)
    assert power.max() > 10 * np.median(power)


@pytest.mark.parametrize("other_hz", [19850, 20150, 20203.7, 21000, 16993])
@pytest.mark.parametrize("model", ["lipreader", "compact", "rf"])
def test_another_tone_changes_an_input_less_than_the_rooms_noise_does(model, other_hz, dataset):
    samples, audio = dataset.load(dataset.rows[0]), dataset.protocol.audio
    whine = 0.09 * np.sin(2 * np.pi * other_hz / 44100 * np.arange(len(samples)))
    noise = Room().noise(len(samples), np.random.default_rng(0))
    alone, beside, noisier = (
        model_input(samples + more, model, audio) for more in (0, whine, noise)
    )
    assert np.std(beside - alone) < np.std(noisier - alone) / 2


@given(frames=st.integers(0, 180_000), level=st.sampled_from([0, 1e-4, 0.9]))
def test_any_length_and_level_give_finite_features_of_one_shape(frames, level):
    samples = tone(frames, level=level) * bool(level)
    shapes = {INPUTS[kind]: SHAPES[kind] for kind in INPUTS} | {inputs.frequency_vector: (485,)}
    for extract, shape in shapes.items():
        values = read(extract, samples, 44100)
        assert (values.shape, values.dtype) == (shape, np.float32)
        assert np.isfinite(values.astype(np.float16)).all()


def test_features_exports_each_takes_gradient_beside_its_label(spoken, dataset):
    (line,) = cli_json("features", study=spoken)
    assert (line["takes"], line["simulated"]) == (160, True)
    folder = spoken.root / "features" / "mini-gradient"
    expected = [signal_gradient(samples, 44100) for samples, _ in dataset]
    np.testing.assert_allclose(np.load(folder / "features.npy"), expected, atol=1e-7)
    assert np.load(folder / "labels.npy").tolist() == [row.label for row in dataset.rows]
    tests = [row["path"] for row in read_csv(folder / "takes.csv") if row["split"] == "test"]
    assert tests == [row.path for row in dataset.test.rows]
    assert json.loads((folder / "features.json").read_bytes())["words"] == dataset.words
    register = [json.loads(each.read_bytes()) for each in spoken.root.glob("manifests/.derived/*")]
    (entry,) = (each for each in register if each["path"].endswith("gradient/features.npy"))
    assert set(entry["made_from"]["sessions"]) == {row.session for row in dataset.rows}


@pytest.mark.parametrize(
    ("model", "kind", "features"),
    [
        ("lipreader", "scaled-gradient", "gradient"),
        ("compact", "baseband", "baseband"),
        ("rf", "frequency", "frequency"),
    ],
)
@pytest.mark.usefixtures("one_blas_thread")
def test_a_modeller_gets_the_input_that_a_model_is_trained_on(
    spoken, dataset, tmp_path, model, kind, features
):
    cli("features", "--kind", kind, "--out", tmp_path, study=spoken)
    exported = np.load(tmp_path / "features.npy")
    transform = partial(model_input, model=model, audio=dataset.protocol.audio)
    loaded = dataset.with_transform(pickle.loads(pickle.dumps(transform)))
    np.testing.assert_array_equal([values for values, _ in loaded], exported)
    trained_on = FeatureCache(dataset, dataset.rows, features, no_progress)[dataset.rows]
    np.testing.assert_array_equal(exported.astype(trained_on.dtype), trained_on)


def test_every_model_has_its_input_and_no_other_name_does():
    assert {spec.features for spec in NETWORKS.values()} <= INPUT_KINDS.keys()
    with pytest.raises(UsageError, match="compact"):
        model_input(tone(44100), "compakt", Audio(44100, Tones()))


def test_a_downloaded_release_is_read_and_left_whole(study, tmp_path):
    record(study)
    release = shutil.move(cli_json("split", study=study)[-1]["release"], tmp_path / "download")
    before = sorted(release.rglob("*"))
    cli("features", ".", "--kind", "frequency", cwd=release)
    assert np.load(tmp_path / "features" / "mini-v1-frequency" / "features.npy").shape == (15, 485)
    assert (
        "inside the release"
        in cli("features", release, "--out", release / "data" / "x", status=2).stderr
    )
    assert sorted(release.rglob("*")) == before


def test_a_failed_export_leaves_no_array_to_be_trusted(study):
    takes = record(study)
    folder, _ = export_features(opened := open_dataset(study.root))
    (study.root / takes[-1].path).write_bytes(b"spoilt")
    with pytest.raises(DataError, match="has changed"):
        export_features(opened)
    assert not list(folder.iterdir())


@pytest.mark.parametrize(("model", "kind"), [("compact", "baseband"), ("vgg16", "gradient")])
@pytest.mark.usefixtures("one_blas_thread")
def test_a_dataset_gives_the_very_input_that_a_model_learns_from(dataset, model, kind):
    few = dataset.subset(dataset.rows[:3])
    cached = FeatureCache(few, few.rows, kind, no_progress)[few.rows]
    given = np.stack([array for array, _ in few.inputs(model)])
    assert np.array_equal(given.astype(np.float16), cached.astype(np.float16))
