"""`import` and `inspect` on files whose stimulus or channels the protocol may not have."""

import numpy as np
import pytest
import soundfile

from lipcmd_collect.dataset.inspection import inspect
from lipcmd_collect.dataset.validate import validate
from lipcmd_collect.errors import UsageError
from lipcmd_collect.signals.acoustic.identify import identify
from lipcmd_collect.signals.acoustic.stimulus import Sweep, Sweeps, Tones, Waveform
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.importing.importer import import_recordings
from lipcmd_collect.study.importing.options import ImportOptions
from lipcmd_collect.study.importing.pcm import RawFormat
from lipcmd_collect.study.importing.sources import PathOptions
from lipcmd_collect.study.take_index import read_index
from tests.support.processes import cli, cli_json
from tests.support.recordings import heard, random_recording

SWEEP = Sweeps(960, 48000, (Sweep(18000, 21000, 960),))
SWEEP_LINES = "sample_rate = 48000\n[[sweep]]\nfrom_hz = 18000\nto_hz = 21000\nperiod_frames = 960"
COMB = Tones(tuple(range(17200, 22101, 350)))  # With one at 20 kHz.
OPTIONS = ("--pattern", "{word}{}", "--participant", "a", "--consent", "record")


@pytest.fixture
def source(tmp_path):
    (folder := tmp_path / "elsewhere").mkdir()
    return folder


def put(source, samples, rate=48000, name="help.wav", **form):
    soundfile.write(source / name, samples.T, rate, **form)
    return source / name


def pasted(study, lines, name="pasted"):
    text = f'words = ["help"]\nrepetitions = 5\n{lines}\n[take]\nseconds = 1\n'
    (study.protocols / f"{name}.toml").write_text(text)
    return Study(study.root, name)


def run(study, source, **more):
    options = ImportOptions(source, PathOptions("{word}{}", "a"), "record", **more)
    return import_recordings(study, options)


def stored(study):
    (row,) = (found := validate(study)).rows
    assert found.problems == []
    return soundfile.read(study.root / row.path, always_2d=True)[0].T


@pytest.mark.parametrize("seed", [*range(7000, 7006), 1360])  # The last has bands that touch.
def test_the_lines_for_a_simulated_recording_make_import_take_all_of_it(study, source, seed):
    played, samples, rate = random_recording(seed)
    path = put(source, samples, rate)
    (told,) = run(study, source, dry_run=True).described
    assert inspect(source, None, str(path), None, None).sound.holds.lines == told.lines
    if isinstance(played, Waveform):
        put(study.protocols, played.period, rate, "period.wav")
    done = run(study := pasted(study, told.lines), source)
    assert (len(done.added), done.described) == (1, {})
    assert {"gap", "no_movement"}.isdisjoint(done.flags)
    assert np.array_equal(stored(study), soundfile.read(path, always_2d=True)[0].T)


@pytest.mark.parametrize("period", [240, 480, 960])  # Each has a frequency of 20 kHz.
def test_a_sweep_is_never_taken_for_a_tone(study, source, period):
    put(source, heard(Sweeps(period, 48000, (Sweep(18000, 21000, period),))))
    assert "It holds a sweep from" in run(study, source).listing.left_out[0].reason
    assert run(study, source, keep_faulty=True).flags == {"no_tone": 1}


@pytest.mark.parametrize(
    "played",
    [*(Sweeps(n, 48000, (Sweep(18000, 21000, n),)) for n in (480, 961, 1920)), Tones(), COMB],
    ids=str,
)
def test_a_sweep_protocol_takes_no_other_period_and_no_tones(study, source, played):
    put(source, heard(played))
    done = run(pasted(study, SWEEP_LINES), source)
    assert (done.added, type(next(iter(done.described)).heard)) == ([], type(played))


def test_a_guess_at_the_period_does_not_overrule_a_protocol_that_fits(study, source):
    # For a while the device moves so steadily that the period seems two frames shorter.
    moving = heard(SWEEP, clock_ppm=2000, echo_db=-100)[:, :28800]
    still = heard(SWEEP, seconds=3)
    still += np.random.default_rng(0).normal(0, 2e-3, still.shape)
    put(source, samples := np.c_[moving, still])
    assert identify(samples, 48000).period_frames == 958
    done = run(pasted(study, SWEEP_LINES), source)
    assert (len(done.added), done.described) == (1, {})


def test_a_sweep_that_runs_the_other_way_is_pointed_out(study, source):
    put(source, heard(Sweeps(960, 48000, (Sweep(21000, 18000, 960),))))
    (told,) = run(pasted(study, SWEEP_LINES), source).described
    assert told.heard.sweeps[0][:2] == pytest.approx((21000, 18000), abs=100)


def test_other_tones_are_named_once_and_change_no_verdict(study, source):
    for seed in "123":
        put(source, heard(COMB, seed=seed), name=f"help{seed}.wav")
    said = cli("import", source, *OPTIONS, "--dry-run", study=study).stdout
    assert said.count("help1.wav and 2 more hold 15 tones from 17200 to 22100 Hz.") == 1
    (done,) = cli_json("import", source, *OPTIONS, study=study)
    (told,) = done["described"]
    assert (done["imported"], done["flags"], len(told["paths"])) == (3, {}, 3)
    assert told["frequencies_hz"] == list(COMB.frequencies_hz) and told["lines"] in said


def test_a_whine_changes_no_verdict_of_inspect(source):
    path = put(source, heard(Tones(), echo_db=-100, tones=((21000.4, 0.09),)))
    found = inspect(source, None, str(path), None, None)
    assert (found.sound.carrier_hz, found.verdict.flags) == (20000, ("no_movement",))
    assert found.sound.holds.heard == Tones((20000, 21000))


def test_a_file_with_no_header_needs_raw_and_may_be_silent_round_its_sweep(study, source):
    samples = np.pad(heard(SWEEP, seconds=3, microphones=2), ((0, 0), (70000, 200000)))
    samples += np.random.default_rng(0).normal(0, 1e-4, samples.shape)
    path = put(source, samples, name="help.pcm", format="RAW", subtype="PCM_16")
    assert "--raw 48000,1,s16le" in run(study, source).listing.left_out[0].reason
    (found,) = cli_json("inspect", path, "--raw", "48000,2,s16le")
    assert (found["holds"]["period_frames"], found["channels"]) == (960, 2)
    assert 1.45 < found["figures"]["movement_start_seconds"] < 2.5
    study = pasted(study, found["holds"]["lines"])
    (done,) = cli_json("import", source, *OPTIONS, "--raw", "48000,2,s16le", study=study)
    assert "gap" not in done["flags"]
    assert stored(study) == pytest.approx(samples, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("s24le", {"format": "RAW", "subtype": "PCM_24"}),
        ("F32BE", {"format": "RAW", "subtype": "FLOAT", "endian": "BIG"}),
        ("s32le", {"format": "WAV"}),  # Its own header holds.
    ],
)
def test_raw_reads_other_formats(study, source, name, form):
    put(source, samples := heard(Tones(), 44100), 44100, "help.bin", **form)
    run(study, source, raw=RawFormat.parse(f"44100,1,{name}"))
    assert np.abs(stored(study) - samples).max() < 1e-4


@pytest.mark.parametrize("text", ["", "48000", "48000,0,s16le", "48k,1,s16le", "48000,1,s16"])
def test_a_bad_raw_format_is_explained(text):
    with pytest.raises(UsageError, match="48000,2,s16le"):
        RawFormat.parse(text)


def test_eight_channels_are_stored_as_they_are_and_no_other_number_passes(study, source):
    put(source, samples := heard(SWEEP, microphones=8))
    stereo = pasted(study, f"channels = 2\n{SWEEP_LINES}", "stereo")
    assert "protocol with channels = 8" in run(stereo, source).listing.left_out[0].reason
    with pytest.raises(UsageError, match="channels = 1"):
        run(stereo, source, channel=1)
    assert run(pasted(study, SWEEP_LINES), source, dry_run=True).one_channel_of == {8: 1}
    run(study := pasted(study, f"channels = 8\n{SWEEP_LINES}"), source)
    assert np.abs(stored(study) - samples).max() < 1e-4


@pytest.mark.parametrize("left", [0, 1e-4])
def test_a_dead_channel_is_named_and_each_remedy_works(study, source, left):
    samples = heard(SWEEP, microphones=2)
    samples[0] = np.random.default_rng(0).normal(0, left, samples.shape[1])
    path = put(source, samples)
    stereo = pasted(study, f"channels = 2\n{SWEEP_LINES}", "stereo")
    assert "On channel 1" in run(stereo, source).listing.left_out[0].reason
    assert len(run(stereo, source, keep_faulty=True).added) == 1
    run(
        study := pasted(study, inspect(source, None, str(path), None, None).sound.holds.lines),
        source,
    )
    assert [take.record.source.channel for take in read_index(study, "a").takes] == [2]


def test_of_a_sweep_that_starts_low_the_high_part_is_offered(study, source):
    put(source, heard(Sweeps(960, 48000, (Sweep(13000, 19000, 960),))))
    (told,) = run(study, source).described
    assert told.stimulus.sweeps[0] == pytest.approx((15000, 19000, 640), abs=100)
    assert len(run(pasted(study, told.lines), source).added) == 1


def test_a_loop_at_a_rate_that_no_protocol_has_is_still_shown(source):
    path = put(source, np.resize(np.random.default_rng(0).normal(0, 0.1, 333), (1, 25100)), 25100)
    found = inspect(source, None, str(path), None, None)
    assert (found.sound.holds.heard.period_frames, found.sound.holds.lines) == (333, None)
    assert found.verdict.reasons and found.sound.image.size


@pytest.mark.parametrize(
    "played", [Tones((13000,)), Sweeps(7200, 48000, (Sweep(18000, 21000, 7200),))], ids=str
)
def test_no_lines_are_given_that_no_protocol_could_load(study, source, played):
    put(source, heard(played))
    (told,) = run(study, source).described
    assert (told.lines, type(told.heard)) == (None, type(played))
    assert told.advice.startswith("No protocol can take it")


@pytest.mark.parametrize(
    ("fault", "code"),
    [("zero", "silence"), ("noise", "no_tone"), ("dies", "no_tone"), ("copy", "copied_channel")],
)
def test_a_bad_channel_that_is_passed_over_is_named(study, source, fault, code):
    samples = heard(SWEEP, seconds=2.5, microphones=2)
    noise = np.random.default_rng(0).normal(0, 1e-4, samples.shape[1])
    dies = np.r_[samples[1, :55000], noise[55000:]]
    samples[1] = {"zero": 0, "noise": noise, "dies": dies, "copy": samples[0]}[fault]
    found = inspect(source, None, str(put(source, samples)), None, None)
    assert found.sound.channel_faults == {2: code}
    assert found.remarks[0] == "It has 2 channels. Only channel 1 is shown and judged."
    assert run(pasted(study, SWEEP_LINES), source, dry_run=True).unused_faults == {
        found.remarks[1]: ["help.wav"]
    }
    left_out = run(pasted(study, f"channels = 2\n{SWEEP_LINES}"), source).listing.left_out
    assert ["On channel 2" in each.reason for each in left_out] == [True] * (fault != "copy")


def test_no_protocol_is_offered_for_all_channels_if_one_is_dead(study, source):
    path = put(source, heard(Tones(), microphones=3) * np.array([[1], [1], [0]]))
    said = cli("import", source, *OPTIONS, "--dry-run", study=study).stdout
    assert "On channel 3: It is pure silence." in said and "keeps all" not in said
    assert "On channel 3: It is pure silence." in cli("inspect", path).stdout
    (left_out,) = run(pasted(study, "channels = 2"), source).listing.left_out
    assert left_out.reason.endswith("a protocol with channels = 1.")


def test_inspect_only_doubts_a_gap_as_import_does(study, source):
    path = put(source, np.delete(heard(SWEEP, seconds=2), np.s_[80000:80256], axis=1))
    verdict = inspect(source, None, str(path), None, None).verdict
    assert (verdict.reasons, verdict.flags) == ((), ("gap",))
    assert run(pasted(study, SWEEP_LINES), source).flags == {"gap": 1}
