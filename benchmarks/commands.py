"""The CPU time of each command and Python entry, with each kind of stimulus and with video.

Takes are simulated and 2.5 s long. The four stimuli have two channels at 48 kHz. With video, a
study has a tenth of the takes, and at least 20. `benchmarks.session` times recording.
On Linux, no command's peak memory reads lower than this script's own, which is about 60 MB.
"""

import argparse
import csv
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import lipcmd_collect as api
from benchmarks.timing import print_table, usage_of
from lipcmd_collect.signals.acoustic.stimulus import Tones
from lipcmd_collect.study.folder import Study
from tests.support.processes import COMMAND
from tests.support.stimuli import STIMULI, write_waveform

KINDS = STIMULI | {"video": 'signals = ["video"]\n', "both": 'signals = ["audio", "video"]\n'}
PEOPLE, REPETITIONS = 2, 5
MIN_TAKES = 20
TIMED_ITEMS = 20


def make_study(root, kind, takes):
    words = [f"word{number}" for number in range(takes // (PEOPLE * REPETITIONS))]
    write_waveform(folder := Study.create(root).protocols)
    (folder / "p.toml").write_text(f"words = {words}\nrepetitions = {REPETITIONS}\n{KINDS[kind]}")
    (study := Study(root, "p")).make_current()
    return study


def commands(study, empty, *, models):
    """The name and the arguments of each, once the one before it has run."""
    yield "simulate", ("simulate", "--participants", PEOPLE)
    for name in ("status", "sessions", "manifest", "validate", "report", "split", "features"):
        yield name, (name,)
    yield "split, unchanged", ("split",)
    yield "validate RELEASE", ("validate", "releases/p-v1")
    first, *_ = rows = api.open_dataset(study.root).rows
    yield "inspect TAKE", ("inspect", first.id)
    yield "inspect FILE", ("inspect", "releases/p-v1/data" / first_file(study))
    with (table := study.root / "table.csv").open("w", newline="") as file:
        paths = ("path", "video_path")[: len(first.files)]
        csv.writer(file).writerows(
            [(*paths, "word"), *((*(each.path for each in row.files), row.word) for row in rows)]
        )
    consent = ("--participant", "p1", "--consent", "record", "--covers", "video")
    yield "import", ("import", ".", "--table", table, *consent, "--study", empty.root)
    if models:
        model = "compact" if study.protocol.has_audio else "compact-video"
        yield "train, 1 epoch", ("train", "--model", model, "--epochs", 1, "--out", "model")
        options = ("--participant", "sim02", "--shots", 2, "--epochs", 1)
        yield "finetune, 1 epoch", ("finetune", "--model", "model", *options)
        yield "recognize FILE", ("recognize", first.path, "--model", "model")
        yield "bench, 1 epoch", ("bench", "--models", model, "--epochs", 1)
        if study.protocol.has_audio:
            yield "export", ("export", "model", "--out", "exported")
    yield "reject", ("reject", first.id)
    yield "restore", ("restore", first.id)
    yield "participant list", ("participant", "list")
    yield "participant rename", ("participant", "rename", "sim02", "sim03")
    yield "reassign", ("reassign", first.session, "--participant", "sim03")
    yield "participant withdraw", ("participant", "withdraw", "sim03", "--yes")


def first_file(study):
    data = study.releases / "p-v1/data"
    return min(data.glob("train/*/*")).relative_to(data)


def python_entries(study):
    """CPU milliseconds of one call, or for one item, once the libraries are loaded."""

    def milliseconds(call, count=1):
        call(0)
        began = time.process_time()
        for number in range(count):
            call(number)
        return f"{(time.process_time() - began) / count * 1e3:.2f}"

    yield "open_dataset(STUDY)", milliseconds(lambda _: api.open_dataset(study.root))
    yield "open_dataset(RELEASE)", milliseconds(lambda _: api.open_dataset(study.releases / "p-v1"))
    dataset, views = api.open_dataset(study.root), {}
    yield "folds()", milliseconds(lambda _: dataset.folds())
    if study.protocol.has_audio:
        names = ("echo_profiles", "differential_echo_profiles")
        if isinstance(study.protocol.stimulus, Tones):
            names = ("gradients", "doppler_maps", "phases")
        views |= {f"{name}()": getattr(dataset, name)() for name in names}
        views |= {f'inputs("{name}")': dataset.inputs(name) for name in ("compact", "lipreader")}
    if study.protocol.has_video:
        yield "with_mouths()", milliseconds(lambda _: dataset.with_mouths())
        views['inputs("compact-video")'] = dataset.inputs("compact-video")
    views |= {f'with_signals("{s}")': dataset.with_signals(s) for s in study.protocol.signals}
    for name, view in views.items():
        yield f"{name}[i]", milliseconds(view.__getitem__, TIMED_ITEMS)


def timed_in_python(study):
    return dict(python_entries(study))


def measure(folder, kind, takes, *, models):
    study, empty = (make_study(folder / name, kind, takes) for name in ("study", "empty"))
    of_commands, of_python = {}, {}
    for name, arguments in commands(study, empty, models=models):
        usage = usage_of(*COMMAND, *arguments, cwd=study.root, stderr=subprocess.DEVNULL)
        of_commands[name] = f"{usage.cpu_seconds:.2f} ({usage.megabytes:.0f})"
        if name == "split":
            with ProcessPoolExecutor(1) as pool:  # A command's peak would include this memory.
                of_python = pool.submit(timed_in_python, study).result()
    return of_commands, of_python


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--takes", type=int, nargs="+", default=[MIN_TAKES, 1000])
    parser.add_argument("--models", action="store_true", help="also time the models' commands")
    given, results = parser.parse_args(), {}
    for kind in given.kinds:
        sizes = (max(each // (1 if kind in STIMULI else 10), MIN_TAKES) for each in given.takes)
        for takes in sorted(set(sizes)):
            with tempfile.TemporaryDirectory() as scratch:
                found = measure(Path(scratch), kind, takes, models=given.models)
            results[f"{kind}, {takes:,} takes"] = found
    headings = ("CPU seconds (peak MB)", "CPU milliseconds")
    for heading, columns in zip(headings, zip(*results.values(), strict=True), strict=True):
        names = dict.fromkeys(name for column in columns for name in column)
        rows = ([f"`{name}`", *(column.get(name, "") for column in columns)] for name in names)
        print_table([heading, *results], rows)


if __name__ == "__main__":
    main()
