"""`compact-video` and `compact-fused`."""

import shutil

import numpy as np
import pytest
import torch

from lipcmd_collect import open_dataset
from lipcmd_collect.models.inputs.cache import FeatureCache
from lipcmd_collect.models.inputs.kinds import input_of
from lipcmd_collect.models.networks.compact_fused import CompactFused
from lipcmd_collect.models.networks.compact_video import CompactVideo
from lipcmd_collect.models.recognizer import Recognizer
from lipcmd_collect.models.training.augment_compact import augment_both, warp_picture, warp_time
from lipcmd_collect.models.training.checkpoint import Checkpoint
from lipcmd_collect.models.training.distributed import Distributed
from lipcmd_collect.models.training.loop import Callbacks, Classifier, Trainer
from lipcmd_collect.models.training.recipe import TrainOptions
from lipcmd_collect.models.training.runs import TrainJob, train
from lipcmd_collect.progress import no_progress
from lipcmd_collect.recorder.simulate import simulate
from lipcmd_collect.signals.video.inputs import Mouth
from tests.support.footage import BOTH, make_video_study

AUDIO, CLIP = (2, 100), (18, 24, 16)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    root = tmp_path_factory.mktemp("both")
    study = make_video_study(root, BOTH, ("map", "you"), 8, 'view = "mouth"', seconds=1.0)
    simulate(study, 1)
    return open_dataset(root)


@pytest.mark.parametrize("shape", [CLIP, (4, 16, 16), (21, 23, 70)])
def test_neither_light_nor_a_mirror_changes_the_answer(shape):
    network, clips = CompactVideo(shape, 5).eval(), torch.rand(3, *shape)
    light = 0.2 * torch.rand(3, 1, 1, 1)
    for changed in (clips.flip(-1), 0.6 * clips + light):
        torch.testing.assert_close(network(changed), network(clips), atol=1e-4, rtol=0)
    assert not torch.allclose(network(clips.flip(1)), network(clips), atol=1e-4, rtol=0)


def test_still_clips_look_alike_whatever_they_show():
    one, other = CompactVideo(CLIP, 5).eval()(torch.rand(2, 1, *CLIP[1:]).expand(-1, *CLIP))
    torch.testing.assert_close(one, other)


def test_a_blank_clip_has_finite_logits():
    assert CompactVideo(CLIP, 5)(torch.zeros(2, *CLIP)).isfinite().all()


def test_the_weights_for_500_words_are_under_4_mb():
    assert sum(each.nbytes for each in CompactVideo(CLIP, 500).state_dict().values()) < 4e6


@pytest.mark.parametrize("bars", [((24, 24), (0, 0)), ((0, 0), (10, 10))])
def test_black_bars_are_no_part_of_the_input(simulated, bars):
    crops = np.random.default_rng(0).integers(20, 255, (9, 48, 76), np.uint8)
    reads, times = input_of("compact-video", simulated.protocol), np.arange(9) / 15
    barred = np.pad(crops, ((0, 0), *bars), constant_values=2)
    np.testing.assert_array_equal(
        *(reads.extract({"video": Mouth(c, times)}) for c in (crops, barred))
    )


def test_warped_time_never_runs_backwards():
    times = warp_time(torch.arange(12.0).view(1, 12, 1, 1).repeat(2000, 1, 1, 1)).flatten(1)
    assert times.diff().min() > -1e-5
    assert times[:, 6].std() > 0.3


def test_a_warp_keeps_the_picture_upright_and_a_still_clip_still():
    brighter_below = torch.linspace(0, 1, 16)[:, None].expand(200, 4, 16, 28)
    warped = warp_picture(brighter_below)
    assert (warped[:, :, -1] > warped[:, :, 0] + 0.5).all()
    assert (warped == warped[:, :1]).all()


def test_augmentation_leaves_a_missing_signal_missing(simulated):
    audio, video = augment_both((torch.zeros(8, *AUDIO), torch.zeros(8, *CLIP)), simulated.protocol)
    assert not audio.any()
    assert not video.any()


@pytest.mark.parametrize("missing", ["audio", "video"])
def test_a_missing_signal_teaches_its_half_nothing_and_never_hides_the_other(missing):
    network = CompactFused((AUDIO, CLIP), 3)
    parts = {"audio": torch.randn(40, *AUDIO), "video": torch.rand(40, *CLIP)}
    parts[missing].zero_()
    logits = network(**parts)
    logits.square().sum().backward()
    assert not any(each.grad.any() for each in getattr(network, missing).parameters())
    assert (logits != network.last.bias).any(dim=1).all()


def test_a_resumed_training_keeps_muons_momentum(simulated, tmp_path):
    def weights(name, *stops):
        fold, options, stops = simulated.folds()[0], TrainOptions(epochs=6), iter(stops)
        cache = FeatureCache(simulated, fold.train, "small-mouth", no_progress)
        cpu = Distributed(torch.device("cpu"))
        classifier = Classifier("compact-video", simulated.words, cache, cpu)
        recipe = options.recipe("compact-video", len(fold.train))
        trainer = Trainer(classifier, recipe, fold.train, (), Checkpoint(tmp_path / name, 1000))
        trainer.run(Callbacks(wants_to_stop=lambda: next(stops, False)))
        return classifier.weights()

    with pytest.raises(KeyboardInterrupt):
        weights("stopped", False, False, True)
    torch.testing.assert_close(weights("stopped"), weights("whole"), atol=0, rtol=0)


@pytest.fixture(scope="module")
def fused(simulated, tmp_path_factory):
    out, options = tmp_path_factory.mktemp("fused"), TrainOptions(epochs=80)
    job = TrainJob(simulated, simulated.folds()[0], "compact-fused", options, out=out)
    train(job, Distributed(torch.device("cpu")), Callbacks())
    return Recognizer(out, threads=1)


@pytest.mark.parametrize("given", [BOTH, ("audio",), ("video",)])
def test_a_fused_model_names_simulated_words_by_the_files_there(simulated, fused, given, tmp_path):
    right = named = 0
    for n, row in enumerate(simulated.test.rows):
        for name in given:
            source = simulated.root / (row.video.path if name == "video" else row.path)
            path = shutil.copy(source, tmp_path / f"{n}{source.suffix}")
        held, verdict = fused.read(path)
        assert tuple(held) == given
        right += (answer := fused.answer(held, verdict)).candidates[0].word == row.word
        named += answer.word == row.word
    assert right >= 7  # Of 8.
    assert named >= 5  # Each signal alone has a limit of its own.
