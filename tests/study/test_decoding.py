"""Sound files as apps and scripts really write them."""

import io
import shutil
import struct
import subprocess

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from lipcmd_collect.study.importing.decoding import open_sound, read_sound
from lipcmd_collect.study.importing.errors import UnusableFileError
from lipcmd_collect.study.importing.pcm import RawFormat
from tests.support.media import write_sound, write_video
from tests.support.studies import tone

RATE, FRAMES = 44100, 22050
PCM = np.rint(tone(FRAMES) * 32768).astype("<i2")
DATA = PCM.tobytes()
N = len(DATA)


def chunk(name, body):
    return name + struct.pack("<I", len(body)) + body + bytes(len(body) % 2)


LIST = chunk(b"LIST", b"INFO" + chunk(b"ISFT", b"An app\0"))
TAILS = [
    b"",
    LIST,
    chunk(b"bext", bytes(range(255))) + LIST,
    chunk(b"own1", b"abc")[:-1],
    b"ID3\3\0\0\0\0\0\x0aTIT2\0\0\0\0\0\0",
    b"TAGtitle".ljust(128, b"\0"),
]


def wav(data=DATA, size=None, whole=None, tail=b"", kind=1, bits=16, align=None, byte_rate=None):
    align = bits // 8 if align is None else align
    byte_rate = RATE * align if byte_rate is None else byte_rate
    body = b"WAVE" + chunk(b"fmt ", struct.pack("<HHIIHH", kind, 1, RATE, byte_rate, align, bits))
    body += b"data" + struct.pack("<I", len(data) if size is None else size) + data + tail
    return b"RIFF" + struct.pack("<I", len(body) if whole is None else whole) + body


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sounds")

    def read(content, name="a.wav", raw=None):
        (folder / name).write_bytes(content)
        return read_sound(folder / name, raw).channels * 32768

    return read


@pytest.mark.parametrize("tail", TAILS, ids=range(len(TAILS)))
def test_wrong_sizes_lose_no_sound_and_make_none_of_metadata(read, tail):
    for size in (N, 0, 4096, N // 2, N - 44, N + 36, N + 44, N + len(tail), 0x7FFFF000, 2**32 - 1):
        for whole in (None, 0, 36, min(size + 36, 2**32 - 1)):
            assert np.array_equal(read(wav(size=size, whole=whole, tail=tail)), [PCM]), (
                size,
                whole,
            )


@pytest.mark.parametrize("tail", [bytes(4000), b'{"by": "an app"}', LIST[:-3], b"\0"])
def test_stray_bytes_after_a_right_size_are_not_sound(read, tail):
    assert np.array_equal(read(wav(whole=N + 36, tail=tail)), [PCM])


def three_bytes(values):
    return (values.astype("<i4") << 8).view("u1").reshape(-1, 4)[:, :3].tobytes()


WRITTEN = {
    "header written twice": wav(wav(size=0), size=0),
    "size in bits": wav(size=8 * N),
    "no alignment or byte rate": wav(align=0, byte_rate=0),
    "no bits": wav(bits=0, align=2),
    "alignment of stereo": wav(align=4),
    "24 bits, aligned wrongly": wav(three_bytes(PCM), bits=24, align=4, byte_rate=3 * RATE),
    "24 bits in 32": wav((PCM.astype("<i4") << 16).tobytes(), bits=24, align=4),
    "24 bits as ALSA pads them": wav(((PCM.astype("<i4") << 8) + 1).tobytes(), bits=24, align=4),
    "unscaled floats": wav(PCM.astype("<f4").tobytes(), kind=3, bits=32),
    "unscaled doubles": wav((PCM * 65536.0).tobytes(), kind=3, bits=64),
    "unscaled 32-bit integers": wav(PCM.astype("<i4").tobytes(), bits=32),
    "unscaled 64-bit integers": wav(PCM.astype("<i8").tobytes(), bits=64),
    "64-bit integers": wav((PCM.astype("<i8") << 48).tobytes(), bits=64),
    "floats called integers": wav((PCM / 32768).astype("<f4").tobytes(), bits=32),
}


@pytest.mark.parametrize("name", WRITTEN)
def test_a_wrong_format_in_the_header_changes_no_sample(read, name):
    assert np.allclose(read(WRITTEN[name]), [PCM], atol=0.01)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.sampled_from([("WAV", "BIG"), ("WAV", "FILE"), ("WAVEX", "FILE"), ("RF64", "FILE")]),
    st.sampled_from(["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"]),
    st.integers(1, 3),
    st.sampled_from([0.002, 0.1, 0.99]),
)
def test_an_unfinished_header_reads_as_libsndfile_reads_the_finished_one(
    read, form, subtype, channels, level
):
    samples = level * np.random.default_rng(channels).uniform(-1, 1, (FRAMES, channels))
    soundfile.write(file := io.BytesIO(), samples, RATE, subtype, form[1], form[0])
    right = soundfile.read(io.BytesIO(data := file.getvalue()), dtype="f4", always_2d=True)[0].T
    at, size = (20, 24) if form[0] == "RF64" else (data.index(b"data") + 4, 4)
    for content in (data, data[:at] + bytes(size) + data[at + size :]):
        assert np.array_equal(read(content), right * 32768)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.integers(0, 43), st.binary(min_size=1, max_size=4), st.sampled_from([13, 30, 44, None]))
def test_any_damage_to_a_header_gives_samples_or_a_cause(read, at, damage, length):
    content = wav(tail=LIST)
    try:
        assert read((content[:at] + damage + content[at + len(damage) :])[:length]).size
    except UnusableFileError as error:
        assert error.cause.startswith("It")


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (wav()[:30000], "cut short: its header promises 0.500 s, and it holds 0.340 s"),
        (wav()[:30], "cut short before its first sample"),
        (wav() + wav(), "several recordings joined"),
        (wav(tail=chunk(b"data", DATA)), "several recordings joined"),
        (wav(tail=np.random.default_rng(0).bytes(20000)), "may or may not be sound"),
        (b"", "empty"),
        (DATA, "--raw"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_cut_short_or_ambiguous_is_refused_with_its_cause(read, content, said):
    with pytest.raises(UnusableFileError) as refusal:
        read(content)
    assert said in refusal.value.one_line


@pytest.mark.skipif(not shutil.which("sox"), reason="needs sox")
@pytest.mark.parametrize(
    ("content", "frames"),
    [(wav()[:30044], 15000), (wav(tail=np.random.default_rng(0).bytes(20000)), FRAMES)],
    ids=["cut short", "ambiguous"],
)
def test_saving_a_refused_file_anew_keeps_what_the_remedy_says(tmp_path, content, frames):
    (old := tmp_path / "old.wav").write_bytes(content)
    subprocess.run(["sox", "-V0", old, new := tmp_path / "new.wav"], check=True)
    assert np.array_equal(read_sound(new).channels * 32768, [PCM[:frames]])


@pytest.mark.parametrize("endian", ["BIG", "LITTLE"])
@pytest.mark.parametrize(
    ("form", "name", "at"), [("AIFF", b"SSND", 4), ("CAF", b"data", 8), ("AU", b"", 8)]
)
def test_an_old_size_in_another_format_loses_no_sound(read, form, name, at, endian):
    soundfile.write(file := io.BytesIO(), PCM, RATE, "PCM_16", endian, form)
    at += (data := file.getvalue()).index(name)
    for size in (8, 20000):
        stated = size.to_bytes(4, endian.lower() if form == "AU" else "big")
        assert np.array_equal(read(data[:at] + stated + data[at + 4 :]), [PCM])
    assert np.array_equal(read(data), [PCM])


def test_a_header_overrules_both_raw_and_the_name(read):
    raw = RawFormat.parse("44100,1,s16be")
    assert np.array_equal(read(PCM.astype(">i2").tobytes(), "a.wav", raw), [PCM])
    assert np.array_equal(read(wav(), "a.raw", raw), [PCM])


@pytest.mark.parametrize(
    ("form", "codec"),
    [
        ("ipod", "alac"),
        ("mov", "pcm_s16le"),
        ("matroska", "flac"),
        ("flac", "flac"),
    ],
)
def test_a_lossless_container_is_read_whole_under_any_name(tmp_path, form, codec):
    path = write_sound(tmp_path / "a.wav", PCM, form, codec)
    with open_sound(path) as sound:
        assert np.array_equal(np.hstack([*sound.blocks(5000)]) * 32768, [PCM])
        assert not sound.lossy_codec


def test_a_flac_file_with_no_stated_length_is_read_whole(tmp_path, read):
    data = write_sound(tmp_path / "a", PCM, "flac", "flac").read_bytes()
    assert np.array_equal(read(data[:22] + bytes(4) + data[26:]), [PCM])


@pytest.mark.parametrize(
    ("form", "codec", "options"),
    [("ipod", "alac", {}), ("ipod", "alac", {"movflags": "faststart"}), ("matroska", "flac", {})],
)
def test_a_container_that_is_cut_short_is_never_taken_for_whole(
    tmp_path, read, form, codec, options
):
    data = write_sound(tmp_path / "a", np.tile(PCM, 4), form, codec, options).read_bytes()
    for share in (0.5, 0.62, 0.9):
        with pytest.raises(UnusableFileError, match="cut short"):
            read(data[: round(share * len(data))])


def test_without_pictures_to_go_by_no_sound_before_the_first_is_dropped(tmp_path):
    path = write_video(tmp_path / "a.mkv", 2, times=[0.2, 0.24], sound=[(tone(24000, 48000), 0)])
    with open_sound(path, by_pictures=False) as sound:
        assert sound.read(0, 48000).shape == (1, 24000)
