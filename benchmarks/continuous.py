"""`recognize --continuous` on a simulated person who talks, fidgets and keeps still.

python -m benchmarks.continuous                  trains `compact` on 20 words, then an hour
python -m benchmarks.continuous --model PATH     a model that has learned from sim01
python -m benchmarks.continuous --live 120       also so many seconds on the virtual card

Simulated streams test the code. They say nothing about real lips.
"""

import argparse
import json
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.soak import usage
from benchmarks.timing import measured, print_table
from lipcmd_collect.models.recognizer import Recognizer
from lipcmd_collect.recorder.simulate import simulate
from tests.support.processes import COMMAND, Processes, cli_json
from tests.support.sound_card import VirtualCard
from tests.support.streams import blocks_of, room_noise, talk, write_echo
from tests.support.studies import make_study

WORDS = (
    "add", "back", "call", "close", "go", "help", "home", "mute", "next", "pause", "play", "run",
    "send", "scroll", "music", "camera", "volume", "answer", "message", "november",
)  # fmt: skip
UNKNOWN = (
    "autumn", "basket", "bottle", "button", "carpet", "cloud", "corner", "dinner", "dragon",
    "feather", "finger", "flower", "friend", "grass", "honey", "insect", "ladle", "lemon",
    "market", "monkey", "number", "ocean", "paper", "pillow", "planet", "potato", "river", "salt",
    "school", "shadow", "silver", "stone", "summer", "teacher", "thunder", "tomato", "water",
    "whistle", "wind", "world",
)  # fmt: skip
BLOCK_FRAMES = 1024  # As a sound card gives them.


def trained(folder):
    simulate(study := make_study(folder / "study", WORDS, 30, 2.5), 3)
    return cli_json("train", "--model", "compact", study=study)[0]["path"]


def acts_of(card, seconds, seed):
    return talk(seconds, "sim01", card.words, UNKNOWN, seed=seed, take_seconds=card.take.seconds)


def record(path, card, seconds, seed):
    with soundfile.SoundFile(path, "w", card.sample_rate, card.channels, "PCM_16") as file:
        for block in blocks_of(card.protocol, acts_of(card, seconds, seed), seconds, seed):
            file.write(block.T)


def listen(recognizer, path):
    """Each result, with the time in the stream at which it is there, and the CPU's seconds."""
    heard, fed_at, rate = 0, 0, recognizer.card.sample_rate

    def blocks():
        nonlocal heard, fed_at
        for part in soundfile.blocks(path, 100 * BLOCK_FRAMES, dtype="float32", always_2d=True):
            for start in range(0, len(part), BLOCK_FRAMES):
                block = part[start : start + BLOCK_FRAMES].T
                heard, fed_at = heard + block.shape[1], time.process_time()
                yield block

    began = time.process_time()
    found = [
        (
            each.start_seconds,
            each.end_seconds,
            each.word,
            heard / rate + time.process_time() - fed_at,
        )
        for each in recognizer.stream(blocks())
    ]
    return found, time.process_time() - began


def score(acts, found):
    """The rows of a table, and each right answer's delay. A word must be named once, and right."""
    counts, false, delays, left = Counter(), Counter(), [], set(found)
    for act in acts:
        met = [each for each in found if each[0] < act.end_seconds and act.start_seconds < each[1]]
        named = [word for _, _, word, _ in met if word]
        left.difference_update(met)
        counts.update(
            {act.kind: 1, (act.kind, "found"): bool(met), (act.kind, "named"): bool(named)}
        )
        if act.kind == "fidget":
            false.update([act.name] * len(named))
        elif named == [act.name]:
            delays.append(met[-1][3] - act.end_seconds)
    false.update("stillness" for each in left if each[2])
    words, unknown = counts["word"], counts["unknown"]

    def share(count, total):
        return f"{count} of {total} ({count / max(total, 1):.1%})"

    return [
        ("Known words found", share(counts["word", "found"], words)),
        ("Known words found and named rightly", share(len(delays), words)),
        ("Known words named wrongly", share(counts["word", "named"] - len(delays), words)),
        ("Unknown words named", share(counts["unknown", "named"], unknown)),
        (
            f"False words, from stillness and {counts['fidget']} fidgets",
            f"{false.total()} {dict(false)}",
        ),
        ("Lines in stillness, with or without a word", len(left)),
    ], delays


def spread(delays):
    median, high, most = np.quantile(delays, [0.5, 0.99, 1])
    return f"median {median:.2f} s, 99th percentile {high:.2f} s, longest {most:.2f} s"


def offline(model, folder, minutes, seed):
    recognizer, seconds = Recognizer(model, threads=1), 60 * minutes
    record(path := folder / "stream.wav", card := recognizer.card, seconds, seed)
    found, cpu_seconds = listen(recognizer, path)
    rows, delays = score(acts_of(card, seconds, seed), found)
    # The first seconds are searched for a baseline, which a live set-up check gives beforehand.
    rows += [
        ("From the lips stopping to the word, but for the first", spread(delays[1:])),
        ("Share of one core", f"{cpu_seconds / seconds:.2%}"),
    ]
    record(short := folder / "short.wav", card, seconds / 12, seed)
    for each, length in ((short, minutes / 12), (path, minutes)):
        took, megabytes = measured(*COMMAND, "recognize", "--continuous", each, "--model", model)
        rows.append((f"The command, on {length:g} minutes", f"{took:.1f} s, {megabytes:.0f} MB"))
    return rows


def live(model, folder, seconds, seed):
    """Through PortAudio. The delay is by the blocks' times, so it may lack the driver's own."""
    card, sound = Recognizer(model).card, VirtualCard(48000)
    write_echo(folder / "echo.wav", card.protocol, acts := [*acts_of(card, seconds, seed)], seconds)
    with ExitStack() as stack:
        stack.callback(sound.remove)
        sound.start()
        stack.enter_context(room_noise(sound, folder / "noise.wav", seconds + 60))
        options = "--continuous", "--json", "--device-rate", 48000, "--model", model
        process = stack.enter_context(Processes()).start("recognize", *options, env=sound.env)
        next(line for line in process.stderr if line.startswith("Mouth words"))
        began, before, lines = time.monotonic(), usage(process.pid), []
        reader = threading.Thread(
            target=lambda: lines.extend((json.loads(e), time.monotonic()) for e in process.stdout)
        )
        reader.start()
        sound.run("paplay", folder / "echo.wav")
        (megabytes, cpu_seconds), took = usage(process.pid) - before, time.monotonic() - began
        process.terminate()
        reader.join()
    late = lines[0][0]["start_seconds"] - acts[0].start_seconds  # The playing began so much later.
    found = [
        (e["start_seconds"] - late, e["end_seconds"] - late, e["word"], when - began - late)
        for e, when in lines
    ]
    rows, delays = score(acts, found)
    return [
        *rows,
        ("From the lips stopping to the line", spread(delays)),
        ("Share of one core, with the sound card's process", f"{cpu_seconds / took:.2%}"),
        ("Growth of memory", f"{megabytes:.0f} MB"),
    ]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--model")
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--live", type=float, metavar="SECONDS")
    parser.add_argument("--seed", default="report")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        model = given.model or trained(Path(scratch))
        if given.minutes:
            rows = offline(model, Path(scratch), given.minutes, given.seed)
            print_table((f"{given.minutes:g} simulated minutes", "Result"), rows)
        if given.live:
            rows = live(model, Path(scratch), given.live, given.seed)
            print_table((f"{given.live:g} s on the virtual card", "Result"), rows)


if __name__ == "__main__":
    main()
