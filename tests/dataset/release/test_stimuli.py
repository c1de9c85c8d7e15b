"""Each stimulus in stereo, from a device to a release in the tools that others load it with."""

import asyncio
import re

import numpy as np
import pytest
import soundfile

from lipcmd_collect import open_dataset
from lipcmd_collect.dataset.publish import publish
from lipcmd_collect.dataset.release.validate import validate_release
from lipcmd_collect.dataset.scan import scan
from lipcmd_collect.recorder.simulate import simulate
from lipcmd_collect.study.participants.enrolment import enrol
from tests.support.browser import chromium
from tests.support.processes import next_json
from tests.support.stimuli import STIMULI, study_with
from tests.support.studies import LOOPBACK, NO_PRACTICE, edit_protocol

HALF_FOR_TESTING = "[split]\ntest_fraction = 0.5\n"


def two_takes(root, kind, extra=""):
    return study_with(root, kind, ["help"], 2, seconds=0.5, extra=HALF_FOR_TESTING + extra)


def published(study):
    release = publish(scan(study)).release
    assert validate_release(release).problems == []
    return release / "data"


def loaded(data, channels):
    """Each take's samples and its start in the loop, on which every loader must agree."""
    import datasets
    import lhotse

    streamed, takes = datasets.load_dataset(str(data), streaming=True), []
    assert sorted(streamed) == ["test", "train"]
    for side, rows in streamed.items():
        # As Arrow, because decoding needs torchcodec and FFmpeg.
        (row,) = (each for batch in rows.with_format("arrow") for each in batch.to_pylist())
        recordings, supervisions = (
            lhotse.load_manifest(data / f"{kind}_{side}.jsonl.gz")
            for kind in ("recordings", "supervisions")
        )
        recordings = recordings.with_path_prefix(data)
        lhotse.validate_recordings_and_supervisions(recordings, supervisions, read_data=True)
        (cut,) = lhotse.CutSet.from_manifests(recordings, supervisions)
        samples, start = cut.load_audio(), cut.supervisions[0].loop_start_seconds
        assert samples.shape == (channels, 24000)
        assert np.array_equal(samples, soundfile.read(row["audio"]["path"])[0].T)
        ours = getattr(open_dataset(data), side)
        assert np.array_equal(samples, ours[0][0])
        assert start == row["loop_start_seconds"] == ours.rows[0].loop_start_seconds
        takes.append((samples, start))
    return takes


@pytest.mark.parametrize(
    ("device", "kind", "rate"),
    [
        ("card", "tones", 44100),
        ("card", "sweeps", 48000),
        ("card", "waveform", 48000),
        ("phone", "tones", 48000),
        ("phone", "sweeps", 48000),
        ("phone", "waveform", 48000),
    ],
)
async def test_each_speakers_stimulus_reaches_its_own_channel_of_a_release(
    tmp_path, processes, sound_card, offline, device, kind, rate
):
    study, card = two_takes(tmp_path / "study", kind, LOOPBACK + NO_PRACTICE), sound_card(rate)
    enrol(study, "p01", "release")
    both = ("--output-channel", 1, "--output-channel", 2) if kind == "tones" else ()
    phone = ("--audio", "phone", "--port", 0) if device == "phone" else ()
    session = ("collect", "--headless", "--participant", "p01", "--json", *both, *phone)
    collect = processes.start(*session, study=study, env=card.env)
    if phone:
        async with chromium(card) as browser:
            await browser.phone(next_json(collect)["phone_url"])
            said = await asyncio.to_thread(collect.communicate)
    else:
        said = collect.communicate()
    assert collect.returncode == 0, said
    period = np.load((data := published(study)) / "stimulus.npy")
    for samples, start in loaded(data, channels=2):
        played = period.take(round(start * 48000) + np.arange(24000), axis=1, mode="wrap")
        # A resampler shifts it by part of a frame, which turns its phase but keeps its envelope.
        heard, played = (np.fft.rfft(each[:, 480:-480]) for each in (samples, played))
        match = np.abs((heard * played.conj()).sum(axis=1)) / (np.abs(played) ** 2).sum(axis=1)
        assert match == pytest.approx([1, 1], abs=0.05)


@pytest.mark.parametrize(
    ("kind", "method"),
    [
        ("tones", "5 steady tones at once, at 17,200 Hz, 17,900 Hz"),
        ("sweeps", "Speaker 2 sweeps from 19,200 to 21,200 Hz."),
        ("waveform", "2 speakers each repeat a waveform of the publisher's own every 480 frames"),
    ],
)
def test_a_release_of_eight_microphones_says_what_it_holds(
    tmp_path, offline, monkeypatch, kind, method
):
    import mlcroissant

    study = edit_protocol(two_takes(tmp_path, kind), "channels = 2", "channels = 8")
    simulate(study, 1)
    data = published(study)
    starts = [start for _, start in loaded(data, channels=8)]
    croissant = mlcroissant.Dataset(data / "croissant.json")
    listed = [take["takes/loop_start_seconds"] for take in croissant.records("takes")]
    assert sorted(listed) == pytest.approx(sorted(starts))
    assert "8 microphones" in str(croissant.metadata.description)
    assert open_dataset(data).protocol.stimulus == study.protocol.stimulus
    assert len(list(data.rglob("*.wav"))) == 2
    card = (data / "README.md").read_text("utf-8")
    assert method in card and "8-channel 16-bit" in card and "Do not mix down" in card
    assert "lies between {:,} and {:,} Hz".format(*study.protocol.stimulus.band_hz) in card
    monkeypatch.chdir(data)
    example = re.search(r"lipcmd_collect\.(open_dataset.*)", card)[1]
    assert len(eval(example)[0][0]) == 8


def test_a_take_that_was_mixed_down_or_a_changed_stimulus_is_named(tmp_path):
    simulate(study := two_takes(tmp_path, "sweeps"), 1)
    take = next((data := published(study)).glob("train/*/*.wav"))
    soundfile.write(take, soundfile.read(take)[0].mean(axis=1), 48000)
    np.save(data / "stimulus.npy", np.zeros((2, 576), "<f4"))
    found = {each.path: each.message for each in validate_release(data).problems}
    assert "not 2 of 16 bits" in found.pop("data/train/000/000001.wav")
    assert list(found) == ["data/stimulus.npy"]


@pytest.mark.parametrize("kind", STIMULI)
def test_the_fades_of_a_released_take_are_no_gap_at_any_length(kind, tmp_path):
    simulate(study := two_takes(tmp_path, kind), 1)
    dataset, audio = open_dataset(study.root, kind), study.protocol.audio
    for cut in range(1, 600, 67):
        released = audio.decode(audio.sanitise(audio.encode(dataset[0][0][:, :-cut])))
        assert audio.check(released, ()).reasons == ()
    released[:, 4800:4920] = 0
    assert audio.check(released, ()).reasons == ("gap",)
