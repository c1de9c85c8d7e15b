"""A release that was moved away from its study, in the tools that others will load it with."""

import io
import shutil
import subprocess
import sys
from collections import Counter

import bagit
import numpy as np
import pytest
import soundfile

from lipcmd_collect import open_dataset
from lipcmd_collect.dataset.publish import publish
from lipcmd_collect.dataset.release.metadata import Publishing
from lipcmd_collect.dataset.scan import scan
from lipcmd_collect.errors import DataError, UsageError
from lipcmd_collect.files.table_output import read_table
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.participants.enrolment import enrol
from lipcmd_collect.study.store import SessionStore
from tests.support.studies import audio, cover_voices, make_study, read_csv, record, tone

WORDS = ["train", "test", "no", "null", "你好", "=1+1", "'tis", "2024-05-01"]
PEOPLE = ["007", "dev", "test"]
CONDITIONS = '[conditions.val]\n[conditions.eval]\nattributes = { "näher dran" = true, cm = 2.5 }\n'


def publish_and_move(folder, people):
    study = make_study(folder / "study", WORDS, extra=CONDITIONS, name="test")
    for number, id in enumerate(people):
        enrol(study, id, "release")
        with SessionStore(study, id, simulated=False) as store:
            for n, slot in enumerate(study.protocol.slots):
                verdict = Verdict(flags=("starts_early", "ends_late") if n == number == 0 else ())
                store.save(slot, audio(tone(9001 + 37 * n, seed=1000 * number + n)), verdict)
    Publishing.read(study).with_licence("CC-BY-4.0").store()
    schemes = ["paper+validation", "conditions-from-eval", *["participants"] * (len(people) > 1)]
    made = publish(scan(study), schemes=schemes).release
    (shelf := folder / "dev" / "my données").mkdir(parents=True)
    moved = made.rename(shelf / made.name)
    shutil.rmtree(study.root)
    return moved


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return publish_and_move(tmp_path_factory.mktemp("loaders"), PEOPLE)


def expected(release, side):
    """Each take's word, participant and length, by its path."""
    return {
        row["path"]: (WORDS[int(row["label"])], row["participant"], int(row["frames"]))
        for row in read_csv(release / "data" / f"{side}.csv")
    }


def test_bagit(release):
    bagit.Bag(str(release)).validate()
    assert [len(expected(release, side)) for side in ("train", "test")] == [192, 48]


@pytest.mark.parametrize("way", ["audio folder", "path", "bag's path", "inside"])
def test_datasets(release, offline, monkeypatch, way):
    import datasets

    data = release / "data"
    monkeypatch.chdir(data)
    given = {
        "audio folder": {"path": "audiofolder", "data_dir": str(data)},
        "path": {"path": str(data)},
        "bag's path": {"path": str(release)},
        "inside": {"path": "audiofolder", "data_dir": "."},
    }
    loaded = datasets.load_dataset(**given[way], streaming=True)
    assert sorted(loaded) == ["test", "train"]
    for side, takes in loaded.items():
        assert isinstance(takes.features["audio"], datasets.Audio)
        assert takes.features["audio"].sampling_rate is None  # Or it would resample.
        # As Arrow, because decoding needs torchcodec and FFmpeg.
        rows = [row for batch in takes.with_format("arrow") for row in batch.to_pylist()]
        files = (row["audio"]["path"] for row in rows)
        assert {
            "/".join(file.replace("\\", "/").split("/")[-3:]): (
                row["word"],
                row["participant"],
                soundfile.info(file).frames,
            )
            for file, row in zip(files, rows, strict=True)
        } == expected(release, side)


def test_lhotse(release, offline):
    import lhotse

    for side in ("train", "test"):
        recordings, supervisions = (
            lhotse.load_manifest(release / "data" / f"{kind}_{side}.jsonl.gz")
            for kind in ("recordings", "supervisions")
        )
        paths = [recording.sources[0].source for recording in recordings]
        recordings = recordings.with_path_prefix(release / "data")
        lhotse.validate_recordings_and_supervisions(recordings, supervisions, read_data=True)
        cuts = lhotse.CutSet.from_manifests(recordings, supervisions)
        assert {
            path: (cut.supervisions[0].text, cut.supervisions[0].speaker, cut.load_audio().shape[1])
            for path, cut in zip(paths, cuts, strict=True)
        } == expected(release, side)
        assert all(WORDS[each.label] == each.text for each in supervisions)


def croissant_takes(release):
    import mlcroissant

    dataset = mlcroissant.Dataset(release / "data/croissant.json")
    return dataset.metadata, [
        {key.removeprefix("takes/"): v.decode() if isinstance(v, bytes) else v for key, v in items}
        for items in map(dict.items, dataset.records("takes"))
    ]


def test_mlcroissant(release, offline):
    metadata, takes = croissant_takes(release)
    assert metadata.license == ["https://creativecommons.org/licenses/by/4.0/"]
    for side in ("train", "test"):
        assert {
            take["path"]: (take["word"], take["participant"], take["frames"])
            for take in takes
            if take["split"] == side
        } == expected(release, side)


def test_mlcroissant_gives_each_takes_audio_with_its_labels(release, offline):
    import mlcroissant

    dataset = mlcroissant.Dataset(release / "data/croissant.json")
    found, files = {"train": {}, "test": {}}, {}
    for take in dataset.records("audio"):
        split, path, word, who = (
            take[f"audio/{key}"].decode() for key in ("split", "path", "word", "participant")
        )
        files[path] = take["audio/audio"]
        assert files[path] == (release / "data" / path).read_bytes()
        assert WORDS[take["audio/label"]] == word
        found[split][path] = word, who, soundfile.info(io.BytesIO(files[path])).frames
    assert found == {side: expected(release, side) for side in found}
    streamed = dataset.records("audio_stream")
    assert {t["audio_stream/path"].decode(): t["audio_stream/audio"] for t in streamed} == files


def test_the_date_is_the_publishers_or_else_the_month_of_the_newest_take(study, offline):
    def date():
        return croissant_takes(publish(scan(study)).release)[0].date_published.date().isoformat()

    record(study)
    month = max(each.time for each in scan(study).measured.values())[:7]
    assert date().startswith(month)
    (study.root / "publishing").mkdir(exist_ok=True)
    (study.root / "publishing/mini.toml").write_text("date = 2031-05-17")
    assert date() == "2031-05-17"


def test_ids_that_are_all_digits_stay_text(tmp_path, offline):
    _, takes = croissant_takes(publish_and_move(tmp_path, ["007"]))
    assert {take["participant"] for take in takes} == {"007"}


def test_a_release_with_no_licence_says_so_to_mlcroissant(study, offline):
    record(study)
    metadata, takes = croissant_takes(publish(scan(study)).release)
    assert (metadata.license, len(takes)) == (None, 15)
    assert "No licence is granted" in str(metadata.description)


def test_open_dataset_reads_a_release_by_either_folder(release):
    dataset = open_dataset(str(release))
    assert dataset.rows == open_dataset(release / "data", "test").rows
    assert (dataset.name, dataset.study_root, dataset.words) == ("test-v1", None, WORDS)
    assert (dataset.sample_rate, dataset.carrier_hz, dataset.simulated) == (44100, 20000, False)
    assert dataset.protocol.conditions["eval"].attributes == {"näher dran": True, "cm": 2.5}
    assert ("starts_early", "ends_late") in {row.flags for row in dataset.rows}
    for side, part in {"train": dataset.train, "test": dataset.test}.items():
        assert {
            row.path: (dataset.words[label], row.participant, len(samples))
            for row, (samples, label) in zip(part.rows, part, strict=True)
        } == expected(release, side)
        assert all(row.word == WORDS[row.label] for row in part.rows)
    samples = dataset.load(row := dataset.rows[-1])
    assert samples.dtype == np.float32
    assert np.array_equal(samples, soundfile.read(dataset.root / row.path)[0])


def test_open_dataset_reads_a_study_and_refuses_what_is_wrong(study, tmp_path):
    takes = record(study)
    release = publish(scan(study)).release
    assert open_dataset(release).study_root == study.root
    assert open_dataset(release).protocol.model_dump() == study.protocol.model_dump()
    dataset = open_dataset(study.root)
    assert (dataset.name, len(dataset), dataset.rows[0].path) == ("mini", 15, takes[0].path)
    (study.root / takes[0].path).write_bytes((study.root / takes[1].path).read_bytes())
    with pytest.raises(DataError, match="has changed"):
        dataset[0]
    with pytest.raises(UsageError, match="neither a study nor a release"):
        open_dataset(tmp_path)
    with pytest.raises(UsageError, match='not of "demo"'):
        open_dataset(release, "demo")


def test_pytorch_batches_takes_of_mixed_lengths_in_spawned_workers(release):
    from torch.utils.data import DataLoader

    test = open_dataset(release).test.gradients()
    batches = list(
        DataLoader(test, 16, shuffle=True, num_workers=2, multiprocessing_context="spawn")
    )
    assert [tuple(inputs.shape) for inputs, _ in batches] == [(16, 68, 300)] * 3
    labels = Counter(label for _, labels in batches for label in labels.tolist())
    assert labels == dict.fromkeys(range(len(WORDS)), 6)


def test_the_api_loads_neither_torch_nor_an_audio_library(release):
    script = (
        "import sys, lipcmd_collect; lipcmd_collect.open_dataset(sys.argv[1]).gradients()[0];"
        "print({'torch', 'sounddevice', 'soundfile', 'textual'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, release]).strip() == b"set()"


def test_datasets_never_serves_one_release_from_the_cache_of_another(study, offline, tmp_path):
    import datasets

    record(study)
    cover_voices(study)
    folders = [publish(scan(study), keep_audible=keep).release for keep in (False, True)]
    folders.append(shutil.copytree(folders[0], tmp_path / "moved" / folders[0].name))
    for way in (
        lambda data: {"path": data},
        lambda data: {"path": "audiofolder", "data_dir": data},
    ):
        builders = (datasets.load_dataset_builder(**way(str(each / "data"))) for each in folders)
        assert len({builder.cache_dir for builder in builders}) == 3


def test_a_word_lists_own_columns_reach_every_table_as_text(study, offline):
    import datasets
    import lhotse

    (study.protocols / "w.csv").write_text(
        "Word;IPA;発音;Label;audio\nyes;jɛs;イエス;007;a\nno;=nəʊ;;;\n", "utf-8"
    )
    study.protocol_path.write_text('words_file = "w.csv"\nrepetitions = 5\ntake.seconds = 0.25')
    record(study := Study(study.root, study.name))
    data = (release := publish(scan(study)).release) / "data"
    columns = ("ipa", "発音", "label_of_word", "audio_of_word")
    streamed = datasets.load_dataset(str(data), streaming=True)["test"].with_format("arrow")
    for rows in (
        read_table(study.manifests / "manifest.csv"),
        read_table(data / "train.csv"),
        (row for batch in streamed for row in batch.to_pylist()),
        (each.custom for each in lhotse.load_manifest(data / "supervisions_test.jsonl.gz")),
        croissant_takes(release)[1],
    ):
        found = {tuple(row[name] for name in columns) for row in rows}
        assert found == {("jɛs", "イエス", "007", "a"), ("=nəʊ", "", "", "")}
    assert open_dataset(release).protocol == study.protocol
