import json
import shutil

import numpy as np
import onnx
import pytest
import soundfile
from onnx import TensorProto, helper, numpy_helper

from lipcmd_collect.errors import DataError, UsageError
from lipcmd_collect.models.card import METADATA_KEY, ModelCard, signal_keys
from lipcmd_collect.models.exporting import export_model, features
from lipcmd_collect.models.inputs.kinds import input_of
from lipcmd_collect.models.recognizer import Recognizer
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.study.provenance import Provenance, register_output
from tests.support.exports import run, session_of
from tests.support.processes import cli, cli_json
from tests.support.stored import stored_study
from tests.support.studies import files_in

SWEEP = {"from_hz": 18000, "to_hz": 21000, "period_frames": 576}


@pytest.fixture
def old(tmp_path):
    """A study of format 1, whose model learned from p01 among others."""
    study = stored_study("format-1-model", tmp_path / "study")
    return study, tmp_path / "study" / "models" / "mini-compact-1"


def linear_model(folder, name="compact", known=True, **settings):
    """A model's file with a random linear network, which is quicker made than trained."""
    protocol = Protocol(words=("yes", "no"), repetitions=1, **settings)
    reads = input_of(name, protocol)
    card = ModelCard(
        **signal_keys(protocol, reads.signals),
        model=name,
        words=("yes", "no"),
        dataset="d",
        simulated=False,
        seed=0,
        take=protocol.take,
        features=reads.kind,
        settings=reads.settings,
    )
    size, describe = np.prod(reads.shapes[0]), helper.make_tensor_value_info
    weights = np.float32(np.random.default_rng(0).normal(0, size**-0.5, (size, 2)))
    constants = {"weights": weights, "limit": np.array([known])}
    nodes = [
        helper.make_node("Cast", reads.names[:1], ["floats"], to=TensorProto.FLOAT),
        helper.make_node("Flatten", ["floats"], ["flat"]),
        helper.make_node("MatMul", ["flat", "weights"], ["logits"]),
        helper.make_node("Softmax", ["logits"], ["probabilities"]),
        helper.make_node("Identity", ["limit"], ["known"]),
    ]
    given = [
        describe(each, helper.np_dtype_to_tensor_dtype(np.dtype(part.dtype)), [1, *shape])
        for each, part, shape in zip(reads.names, reads.parts, reads.shapes, strict=True)
    ]
    found = [
        describe("probabilities", TensorProto.FLOAT, [1, 2]),
        describe("known", TensorProto.BOOL, [1]),
    ]
    tensors = [numpy_helper.from_array(values, key) for key, values in constants.items()]
    graph = helper.make_graph(nodes, name, given, found, tensors)
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)])
    model.metadata_props.add(key=METADATA_KEY, value=card.model_dump_json())
    folder.mkdir()
    onnx.save(model, folder / "model.onnx")
    return folder


def test_an_export_answers_as_recognize_does_on_every_test_take(spoken, dataset, compact, tmp_path):
    (line,) = cli_json("export", compact["onnx"], "--out", tmp_path, study=spoken)
    session, recognizer = session_of(line["path"]), Recognizer(compact["onnx"])
    tensors = [*session.get_inputs(), *session.get_outputs()]
    assert [(each.name, each.type, each.shape) for each in tensors] == [
        ("samples", "tensor(float)", [1, 1, "frames"]),
        ("probabilities", "tensor(float)", [1, 8]),
        ("known", "tensor(bool)", [1]),
    ]
    assert json.loads((tmp_path / "model.json").read_bytes())["words"] == [*recognizer.card.words]
    answers = []
    for row in dataset.folds()[0].test:
        held, verdict = recognizer.read(dataset.root / row.path)
        (found,), (known,) = run(session, held["audio"])
        assert found == pytest.approx(recognizer.probabilities(held["audio"]), abs=1e-3)
        assert known == recognizer.answer(held, verdict).known
        answers.append(known)
    assert any(answers)
    for data in files_in(tmp_path).values():
        for private in ("sim01", str(spoken.root), "lipcmd_collect/", "site-packages"):
            assert private.encode() not in data


def test_a_model_of_format_1_is_exported_and_gives_the_answers_that_it_gave_then(old, tmp_path):
    study, model = old
    session = session_of(export_model(model, tmp_path / "out"))
    for then in map(json.loads, (study.root / "recognized.jsonl").read_text().splitlines()):
        found, known = run(session, soundfile.read(study.root / then["path"])[0][None])
        assert (found.max(), known[0]) == (pytest.approx(then["probability"], abs=1e-3), True)


def test_the_stimulus_beside_it_loops_without_a_seam_and_is_heard_but_no_word(tmp_path):
    model = linear_model(tmp_path / "model", sample_rate=48000, sweep=[SWEEP])
    session = session_of(export_model(model, tmp_path / "out", reasons=True))
    loop, rate = soundfile.read(tmp_path / "out" / "stimulus.wav")
    assert rate == json.loads((tmp_path / "out" / "model.json").read_bytes())["sample_rate"]
    assert len(loop) >= rate and len(loop) % SWEEP["period_frames"] == 0
    assert [each[0] for each in run(session, np.tile(loop, 2)[None])[1:]] == [
        False,
        True,
        False,
        True,
    ]


def test_the_limit_of_the_model_is_inside(dataset, tmp_path):
    word = dataset.load(dataset.rows[0])[None]
    for known in (False, True):
        model = linear_model(tmp_path / f"model {known}", "lipreader", known)
        assert run(session_of(export_model(model, tmp_path / str(known))), word)[1] == [known]


def test_a_graph_that_disagrees_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr(features, "_without_drift", lambda echo: echo)
    with pytest.raises(DataError, match="otherwise than `recognize`"):
        export_model(linear_model(tmp_path / "model"), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_video_is_refused_and_a_model_of_both_signals_is_exported_only_when_told_to(tmp_path):
    video = linear_model(tmp_path / "video", "compact-video", signals=["video"])
    both = linear_model(tmp_path / "both", "compact-fused", signals=["audio", "video"])
    with pytest.raises(UsageError, match="compact-video reads video"):
        export_model(video, tmp_path / "out", audio_only=True)
    with pytest.raises(UsageError, match="compact-fused reads video") as refusal:
        export_model(both, tmp_path / "out")
    assert "--signal audio" in refusal.value.one_line
    session = session_of(export_model(both, tmp_path / "out", audio_only=True))
    assert [each.name for each in session.get_inputs()] == ["samples"]


def test_nothing_is_replaced_and_the_same_export_may_be_made_again(old, tmp_path):
    study, model = old
    (theirs := tmp_path / "app").mkdir()
    (theirs / "stimulus.wav").write_text("Someone's own.")
    other = shutil.copytree(model, tmp_path / "other")
    export_model(model, tmp_path / "out")
    before = files_in(tmp_path)
    places = [theirs, theirs / "stimulus.wav", model, other, model.with_name("exported")]
    for out in (*places, study.releases / "mini-v1" / "app", study.recordings / "app"):
        with pytest.raises(UsageError):
            export_model(model, out)
    assert files_in(tmp_path) == before
    first = files_in(tmp_path / "out")
    export_model(model / "model.onnx", tmp_path / "out")
    assert files_in(tmp_path / "out") == first


def test_a_withdrawal_recalls_exports_and_their_model_is_exported_no_more(old, tmp_path):
    study, model = old
    (app := tmp_path / "app").mkdir()
    (app / ".gitignore").touch()
    export_model(model, tmp_path / "out")
    elsewhere = shutil.copytree(model, tmp_path / "elsewhere")  # As by `train --out`.
    register_output(study, elsewhere, "model", Provenance.of_names(study, ["p01"]))
    export_model(elsewhere, app, study=study.root)
    said = cli("participant", "withdraw", "p01", "--yes", study=study).stdout
    assert str(tmp_path / "out") in said and str(app / "model.onnx") in said
    with pytest.raises(UsageError, match="p01 withdrew"):
        export_model(model, tmp_path / "later")
    assert not (tmp_path / "later").exists()


def test_an_export_is_not_taken_for_a_trained_model(tmp_path):
    exported = export_model(linear_model(tmp_path / "model"), tmp_path / "out")
    with pytest.raises(UsageError, match="is an export"):
        Recognizer(exported)
