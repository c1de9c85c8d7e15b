import os
import subprocess
import tomllib
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest

from lipcmd_collect.devices.simulator.device import Simulator
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.protocol.toml_lines import protocol_lines
from lipcmd_collect.recorder.capture.capture import Capture
from lipcmd_collect.recorder.doctor.measurement import measure
from lipcmd_collect.recorder.doctor.sound_findings import sound_findings
from lipcmd_collect.study.folder import bundled_protocol
from tests.support.faulty_devices import ProcessedSimulator, WrongRateSimulator
from tests.support.processes import cli, cli_json
from tests.support.sound_card import require_program
from tests.support.stimuli import STIMULI, study_with

PROTOCOL = Protocol(words=["a"])


async def checkup(device, protocol=PROTOCOL):
    found = await measure(device, protocol)
    return found, {finding.code: finding for finding in sound_findings(found, protocol)}


def levelled(samples, _):
    return samples * min(0.1 / (samples.std() + 1e-9), 10)


def suppressed(samples, seconds):
    return samples * np.interp(seconds, [0.5, 1.5], [1, 0.1])


def overdriven(samples, _):
    return np.tanh(4 * samples) / 4  # Its third harmonic folds back into the audible band.


@pytest.mark.parametrize("latency_seconds", [0.02, 0.4])
async def test_a_good_device_passes_with_its_true_figures(latency_seconds):
    found, said = await checkup(ProcessedSimulator(rate=48000, latency_seconds=latency_seconds))
    assert (said, found.best_carrier_hz) == ({}, 20000)
    assert found.round_trip_seconds == pytest.approx(latency_seconds, abs=1e-3)
    assert [band.frequency_hz for band in found.bands] == list(range(17000, 21501, 500))
    for band in found.bands[:-2]:  # The resampler weakens those above.
        assert band.tone_dbfs == pytest.approx(-1 - band.frequency_hz / 1000, abs=0.3)
        assert band.noise_dbfs == pytest.approx(-78, abs=3.5)


async def test_a_device_that_stops_at_18_khz_fails_and_gets_a_carrier_that_works():
    found, said = await checkup(ProcessedSimulator(cutoff_hz=18000))
    assert (list(said), found.best_carrier_hz) == (["no_tone"], 18000)
    assert "above 18000 Hz" in said["no_tone"].cause
    assert "frequency_hz = 18000" in said["no_tone"].remedy
    pasted = protocol_of(protocol_lines(found.proposal, 44100, 1))
    assert pasted.stimulus.band_hz == (17000, 18000)
    assert (await checkup(ProcessedSimulator(speed=50, cutoff_hz=18000), pasted))[1] == {}


@pytest.mark.parametrize(
    "device",
    [
        lambda: ProcessedSimulator(rate=48000),
        lambda: ProcessedSimulator(rate=48000, slope_db_per_khz=4),
        lambda: WrongRateSimulator(every_seconds=2),
    ],
    ids=["48 kHz", "loudest at the top", "48 kHz, claiming 44.1"],
)
async def test_a_carrier_that_the_resampler_takes_out_fails_and_the_remedy_works(device):
    found, said = await checkup(device(), Protocol(words=["a"], tone={"frequency_hz": 21500}))
    assert list(said) == ["no_tone"]
    assert "48000 Hz to the protocol's 44100 Hz" in said["no_tone"].cause
    assert f"frequency_hz = {found.best_carrier_hz}" in said["no_tone"].remedy
    mended = Protocol(words=["a"], tone={"frequency_hz": found.best_carrier_hz})
    assert (await checkup(device(), mended))[1] == {}
    for band in found.bands[-3:]:
        session = Simulator(replace(device().room, rate=48000), speed=10)
        protocol = Protocol(words=["a"], tone={"frequency_hz": band.frequency_hz})
        stored = (await Capture(session, protocol).prepare()).verdict.figures["tone_dbfs"]
        assert band.tone_dbfs == pytest.approx(stored, abs=1)


async def test_the_highest_carrier_works_on_a_device_at_the_protocols_rate():
    protocol = Protocol(words=["a"], tone={"frequency_hz": 21500})
    found, said = await checkup(ProcessedSimulator(), protocol)
    assert (said, found.best_carrier_hz) == ({}, 21500)


@pytest.mark.parametrize(
    "tones_hz", [[20150], [19300], [19000], [17140], [3000], [20350, *range(15450, 19700, 350)]]
)
@pytest.mark.parametrize("true_rate", [44100, 48000])
async def test_other_tones_change_no_finding(tones_hz, true_rate):
    tones = tuple((hz, 0.05) for hz in tones_hz)
    found, said = await checkup(WrongRateSimulator(true_rate, gain_db=-14, tones=tones))
    assert (said, found.best_carrier_hz, found.device.rate) == ({}, 20000, true_rate)


@pytest.mark.parametrize(
    ("process", "code"),
    [
        (levelled, "gain_control"),
        (suppressed, "noise_suppression"),
        (lambda samples, _: 0 * samples, "silence"),
        (lambda samples, _: np.clip(20 * samples, -1, 1), "clipping"),
        (lambda samples, seconds: np.where(seconds == 0, np.nan, samples), "non_finite"),
        (lambda samples, seconds: samples * (seconds % 0.7 < 0.69), "gap"),
    ],
)
async def test_a_device_that_spoils_the_tone_fails_with_the_cause(process, code):
    _, said = await checkup(ProcessedSimulator(process))
    assert next(iter(said)) == code and said[code].fails


@pytest.mark.parametrize(("end", "advised"), [("card", True), ("phone", False)])
async def test_only_a_device_that_takes_a_rate_is_advised_to_give_one(end, advised):
    found, _ = await checkup(ProcessedSimulator(lambda samples, at: samples * (at % 0.7 < 0.69)))
    found.device = found.device.model_copy(update={"end": end})
    gap = sound_findings(found, PROTOCOL)[0]
    assert (gap.code, "--device-rate" in gap.remedy) == ("gap", advised)


async def test_audible_distortion_is_named_but_does_not_fail():
    found, said = await checkup(
        ProcessedSimulator(overdriven, rate=48000, gain_db=-7, slope_db_per_khz=0)
    )
    assert [(each.code, each.fails) for each in said.values()] == [("distortion", False)]
    assert found.hold.distortion[0] == 3 * 20000 - 48000


async def test_a_muted_speaker_has_no_carrier():
    found, said = await checkup(ProcessedSimulator(gain_db=-150))
    assert (list(said), found.best_carrier_hz) == (["no_tone", "no_beep"], None)


@pytest.mark.parametrize("every_seconds", [0.05, 0.5, 2])
async def test_the_true_rate_is_found_however_seldom_a_wrong_one_skips(every_seconds):
    found, said = await checkup(WrongRateSimulator(every_seconds=every_seconds))
    assert (found.device.rate, said) == (48000, {})


def protocol_of(lines):
    return Protocol(words=["a"], **tomllib.loads(lines))


def stereo(gains=((1, 0), (0, 1)), outputs=((1, 0), (0, 1)), **room):
    """Two speakers and two microphones, each pair mixed by a matrix."""
    noise = np.random.default_rng(0).normal
    device = ProcessedSimulator(
        lambda samples, _: np.dot(gains, samples) + noise(0, 1e-5, samples.shape),
        **{"rate": 48000, "speakers": 2, "microphones": 2, "speed": 50} | room,
    )
    loop = device.loop
    device.loop = lambda rows: loop(
        None if rows is None else np.dot(outputs, np.broadcast_to(rows, (2, rows.shape[1])))
    )
    return device


@pytest.mark.parametrize("kind", STIMULI)
async def test_every_path_is_measured_and_each_kind_of_stimulus_passes(tmp_path, kind):
    found, said = await checkup(stereo(), study_with(tmp_path, kind).protocol)
    assert said == {}
    levels = {(each.speaker, each.microphone): each.bands[0].tone_dbfs for each in found.paths}
    true = {(1, 1): -18, (1, 2): -20.6, (2, 1): -20.6, (2, 2): -19.7}
    assert levels == pytest.approx(true, abs=0.3)
    assert found.hold.carrier_hz == (20000 if kind == "tone" else None)


@pytest.mark.parametrize(
    ("device", "code", "named", "fails"),
    [
        ({"gains": ((0, 0), (0, 1))}, "dead_microphone", "Microphone 1", True),
        ({"gains": ((1, 0), (0, 0.08))}, "weak_microphone", "Microphone 2", False),
        ({"gains": ((1, 0), (0, 0.001))}, "weak_microphone", "Microphone 2", True),
        ({"gains": ((1, 0), (0.7, 0))}, "copied_channel", "Channels 1 and 2", False),
        ({"gains": ((1, 0), (0, 20))}, "clipping", "Channel 2", True),
        ({"outputs": ((1, 0), (0, 0))}, "dead_speaker", "Speaker 2", True),
        (
            {"outputs": ((0.1, 0), (0, 1)), "noise_dbfs_per_hz": -110},
            "weak_speaker",
            "Speaker 1",
            False,
        ),
        ({"outputs": ((0.5, 0.5), (0, 0))}, "copied_speaker", "Speakers 1 and 2", False),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_faulty_microphone_or_speaker_is_named(device, code, named, fails):
    _, said = await checkup(stereo(**device), protocol_of(STIMULI["sweeps"]))
    first, *others = said.values()
    assert (first.code, first.fails, first.cause[: len(named)]) == (code, fails, named)
    assert code == "clipping" or not others


@pytest.mark.parametrize("kind", ["tones", "sweeps"])
@pytest.mark.parametrize(
    ("room", "top_hz"),
    [
        ({"cutoff_hz": 19100}, 19000),
        ({"gain_db": -34, "slope_db_per_khz": -6}, pytest.approx(18400, abs=500)),
    ],
    ids=["cut off", "faint"],
)
async def test_the_lines_for_the_widest_band_load_and_pass(kind, room, top_hz):
    found, said = await checkup(stereo(**room), protocol := protocol_of(STIMULI[kind]))
    assert said["no_tone"].fails and found.band_hz[0] == 17000 and found.band_hz[1] == top_hz
    pasted = protocol_of(protocol_lines(found.proposal, 48000, 2))
    assert pasted.stimulus.speakers == protocol.stimulus.speakers
    assert (await checkup(stereo(**room, seed="again"), pasted))[1] == {}


async def test_a_sweep_that_loses_only_its_top_passes_with_a_warning():
    protocol = bundled_protocol("fmcw")
    _, said = await checkup(ProcessedSimulator(rate=48000, cutoff_hz=20800), protocol)
    assert [(each.code, each.fails) for each in said.values()] == [("narrow_band", False)]


@pytest.mark.parametrize("name", ["fmcw", "multitone"])
@pytest.mark.parametrize(
    ("process", "code"),
    [
        (levelled, "gain_control"),
        (suppressed, "noise_suppression"),
        (lambda samples, seconds: samples * (seconds % 0.7 < 0.69), "gap"),
    ],
)
async def test_any_stimulus_shows_what_spoils_it(name, process, code):
    _, said = await checkup(ProcessedSimulator(process, 50), bundled_protocol(name))
    assert next(iter(said)) == code


def test_a_stereo_loopback_passes_and_its_crossed_paths_are_named(tmp_path, sound_card):
    study = study_with(tmp_path / "study", "sweeps")
    (said,) = cli_json("doctor", "--protocol", "sweeps", study=study, env=sound_card(48000).env)
    assert [path["works"] for path in said["paths"]] == [True, False, False, True]
    assert [each["code"] for each in said["findings"]] == ["dead_path"] * 2
    assert protocol_of(said["lines"]).stimulus.band_hz == tuple(said["band_hz"])


def test_it_needs_no_study_and_leaves_nothing_behind(tmp_path):
    said = cli("doctor", "--audio", "simulated", "--speed", 20, "--study", tmp_path).stdout
    assert said.endswith("PASS. The best carrier is 20000 Hz.\n")
    assert list(tmp_path.iterdir()) == []


def test_a_missing_device_still_ends_with_the_json_object(study, sound_card):
    (card := sound_card(48000)).unplug()
    (said,) = cli_json("doctor", study=study, env=card.env, status=1)
    assert (said["ok"], said["best_carrier_hz"]) == (False, None)


@pytest.mark.parametrize("rate", [44100, 48000])
def test_a_virtual_card_passes_at_its_true_rate(study, sound_card, rate):
    (said,) = cli_json("doctor", study=study, env=sound_card(rate).env)
    assert (said["ok"], said["best_carrier_hz"], said["device_rate"]) == (True, 20000, rate)


def test_a_virtual_card_that_is_low_passed_at_18_khz_fails(study, sound_card):
    require_program("sox", "sox")
    card = sound_card(48000)
    card.run("pactl", "load-module", "module-null-sink", "sink_name=unfiltered", "norewinds=1")
    card.run("pactl", "set-default-sink", "unfiltered")
    pulse = "--format=float32le --rate=48000 --channels=2"
    raw = "-t f32 -r 48000 -c 2 -"
    with ExitStack() as stack:
        audio = None
        for command in (
            f"parec -d unfiltered.monitor {pulse} --latency-msec=20",
            f"sox {raw} {raw} sinc -t 400 -18000",
            f"pacat -d speaker {pulse} --latency-msec=300",
        ):
            process = subprocess.Popen(
                command.split(), stdin=audio, stdout=subprocess.PIPE, env=os.environ | card.env
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            audio = process.stdout
        (said,) = cli_json("doctor", study=study, env=card.env, status=1)
    assert (said["ok"], said["best_carrier_hz"]) == (False, 17500)
    assert said["findings"][0]["code"] == "no_tone"
