"""A study that is used only as a researcher uses one: through its commands and its files."""

import shutil
import zlib
from pathlib import Path

import numpy as np
import soundfile

from tests.support.processes import cli, cli_json
from tests.support.studies import read_csv

RATE = 44100


def mouthed(name, *, moving=True, voice=False, seconds=1.0):
    """A simulated echo, which is the same for the same name."""
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    time = np.arange(round(seconds * RATE)) / RATE
    during = np.clip((time / seconds - 0.3) / 0.4, 0, 1)
    bump = np.sin(np.pi * during) ** 2
    carrier = 2 * np.pi * 20000 * time
    samples = 0.1 * np.sin(carrier) + 0.02 * np.sin(carrier + moving * rng.uniform(3, 5) * bump)
    if voice:
        samples += bump * sum(0.03 / n * np.sin(2 * np.pi * 130 * n * time) for n in range(1, 9))
    return samples + rng.normal(0, 1e-4, len(time))


class Lab:
    def __init__(self, root, words=("yes", "no"), repetitions=5):
        self.root, self.words, self.repetitions = Path(root), words, repetitions
        (self.root / "protocols").mkdir(parents=True, exist_ok=True)
        self.protocol = self.root / "protocols/mini.toml"
        self.protocol.write_text(f"words = {list(words)}\nrepetitions = {repetitions}\n")

    def run(self, *arguments, status=0):
        """All that the command printed."""
        done = cli(*arguments, "--study", self.root, "--protocol", "mini", status=status)
        return done.stdout + done.stderr

    def json(self, *arguments, **more):
        return cli_json(*arguments, "--study", self.root, "--protocol", "mini", **more)[-1]

    def files(self, folder, still=(), spoken=()):
        """A folder with a file for each slot. `still` and `spoken` hold names such as yes_1."""
        (path := self.root.parent / "originals" / folder).mkdir(parents=True, exist_ok=True)
        for name in (f"{w}_{n + 1}" for w in self.words for n in range(self.repetitions)):
            samples = mouthed(folder + name, moving=name not in still, voice=name in spoken)
            soundfile.write(path / f"{name}.wav", samples, RATE)
        return path

    def bring(self, participant, folder=None, *options, consent="release", **kinds):
        folder = folder or self.files(participant, **kinds)
        pattern = ("--pattern", "{word}_{repetition}.{}", "--participant", participant)
        return self.json("import", folder, *pattern, "--consent", consent, *options)

    def split(self, *options):
        """The rows of the release, each with its side."""
        data = Path(self.json("split", *options)["release"]) / "data"
        return [r | {"side": s} for s in ("train", "test") for r in read_csv(data / f"{s}.csv")]

    def manifest(self):
        self.run("manifest")
        return read_csv(self.root / "manifests/mini/manifest.csv")

    def session(self, participant):
        return next(r["session"] for r in self.manifest() if r["participant"] == participant)

    def release_text(self, number):
        data = self.root / f"releases/mini-v{number}/data"
        return "".join(p.read_text("utf-8", "replace") for p in data.glob("*.*"))

    def publishing(self, text):
        (self.root / "publishing").mkdir(exist_ok=True)
        (self.root / "publishing/mini.toml").write_text(text)

    def copy(self, name):
        root = shutil.copytree(self.root, self.root.parent / name)
        return Lab(root, self.words, self.repetitions)

    def merge(self, other):
        shutil.copytree(other.root / "recordings", self.root / "recordings", dirs_exist_ok=True)
