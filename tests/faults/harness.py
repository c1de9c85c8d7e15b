"""Seeded faults at any moment of a running session, and an audit of the study after each.

A killed process loses what it had not handed to the kernel. A power cut, which also loses what
the kernel had not written, is not tried.
"""

import asyncio
import random
import resource
import shutil
from collections import Counter

import soundfile
from websockets.asyncio.server import serve

from lipcmd_collect.dataset.validate import validate
from lipcmd_collect.study.participants.enrolment import enrol
from lipcmd_collect.study.take_index import read_index
from tests.faults.forks import WORDS, Fork, word_in, word_seen_in
from tests.faults.tap import Tap
from tests.support.recorder import until
from tests.support.studies import LOOPBACK, edit_protocol, make_study

KILLS = ("kill_recorder", "kill_controller", "tear_journal", "step_clock_back")
FAULTS = (*KILLS, "cut_link", "fill_disk")
_VIDEO = 'signals = ["audio", "video"]\n[video]\nview = "mouth"\nsize = [96, 96]\n'
_FAULTS_A_STUDY = 20  # The audit reads the whole study, so a long run begins new ones.


class FaultHarness:
    """With a `card`, takes go through PortAudio in real time, and carry no mark of their word."""

    def __init__(self, folder, seed, card=None, *, video=False):
        self.counts = Counter()
        self._folder, self._card, self._video = folder, card, video
        self._rng = random.Random(seed)
        self._recorder = self._controller = None
        self._days_back = 0

    async def run(self, faults):
        for start in range(0, len(faults), _FAULTS_A_STUDY):
            self._study = make_study(
                self._folder / "study", WORDS, 1000, 0.5, LOOPBACK if self._card else ""
            )
            if self._video:
                self._study = edit_protocol(self._study, "[take]", f"{_VIDEO}[take]")
            enrol(self._study, "p01", "release", covers=("video",))
            self._tap, self._heard = Tap(), set()
            async with serve(self._tap.relay, "127.0.0.1", 0) as server:
                self._url = f"ws://127.0.0.1:{server.sockets[0].getsockname()[1]}/"
                try:
                    await self._suffer(faults[start : start + _FAULTS_A_STUDY])
                finally:
                    self._kill_both()
            self._audit()
            self.counts["acknowledged takes"] += len(self._tap.acknowledged)
            shutil.rmtree(self._study.root)
        return self.counts

    async def _suffer(self, faults):
        for fault in faults:
            # Mostly in mid-session; now and then as the programs start.
            await self._go_on(until_a_take=self._rng.random() < 0.85)
            await asyncio.sleep(self._rng.uniform(0, 1 if self._card else 0.06))
            await getattr(self, f"_{fault}")()
            self.counts[fault] += 1
            self._audit()
        await self._go_on(until_a_take=True)  # Nothing has needed repair.

    async def _go_on(self, *, until_a_take):
        study, before = self._study, len(self._tap.acknowledged)
        if not (self._recorder and self._recorder.running):
            self._kill_both()
            audio = ("--audio", "simulated", "--speed", 60)
            self._recorder = recorder = Fork(
                self._folder / "recorder.log",
                *(
                    "recorder",
                    "--study",
                    study.root,
                    "--protocol",
                    study.name,
                    "--port",
                    0,
                    "--json",
                ),
                *(("--device-rate", self._card.rate) if self._card else audio),
                env=self._card.env if self._card else None,
                days_back=self._days_back,
            )
            await until(lambda: recorder.lines() or not recorder.running)
            assert recorder.running, recorder.log.read_text()
            self._tap.recorder_url = recorder.lines()[0]["url"]
        if not (self._controller and self._controller.running):
            arguments = ("controller", self._url, "--participant", "p01", "--headless", "--json")
            self._controller = Fork(self._folder / "controller.log", *arguments)
        if until_a_take:
            await until(
                lambda: len(self._tap.acknowledged) > before or not self._controller.running, 60
            )
            assert self._controller.running, self._controller.log.read_text()

    def _kill_both(self):
        for fork in filter(None, (self._recorder, self._controller)):
            fork.kill()

    async def _kill_recorder(self):
        self._recorder.kill()
        await asyncio.sleep(0.01)  # Acknowledgements on their way still count.

    async def _kill_controller(self):
        self._controller.kill()
        await asyncio.sleep(0.02)

    async def _cut_link(self):
        self._tap.cut()

    async def _tear_journal(self):
        """Leave what a crash in mid-write can: part of a line, or space that was never filled."""
        await self._kill_recorder()
        if journals := sorted(self._study.takes_folder("p01").glob("*.jsonl")):
            line = journals[-1].read_bytes().splitlines()[-1]
            length = self._rng.randrange(1, len(line) + 1) - 1
            with journals[-1].open("ab") as file:
                file.write(self._rng.choice([line[:length], bytes(length)]))

    async def _step_clock_back(self):
        await self._kill_recorder()
        self._days_back += self._rng.randint(1, 30)

    async def _fill_disk(self):
        """A limit on file size fails writes half-way, in the WAV or in the journal."""
        pid, size = self._recorder.process.pid, resource.RLIMIT_FSIZE
        resource.prlimit(pid, size, (self._rng.choice([20_000, 45_000]), resource.RLIM_INFINITY))
        await until(lambda: not self._controller.running, 120)
        assert self._controller.wait() == 1
        assert "Cannot use" in self._controller.log.read_text()
        resource.prlimit(pid, size, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))

    async def _stop_sound_server(self):
        self._card.unplug()
        await asyncio.sleep(self._rng.uniform(0, 2))
        self._card.start()

    def _audit(self):
        study, tap = self._study, self._tap
        assert validate(study).problems == []
        takes = {take.id: take for take in read_index(study, "p01").takes}
        for take_id, told in tap.acknowledged.items():
            assert take_id in takes, f"{take_id} was acknowledged, and is lost"
            take, shown = takes[take_id], tap.shown[told["prompt"]]
            assert (take.path, take.record.status) == (told["path"], told["status"])
            assert take.record.slot == (shown["word"], shown["condition"], shown["repetition"])
        for take in takes.values():
            if take.usable and take.id not in self._heard and not self._card:
                self._heard.add(take.id)
                assert word_in(*soundfile.read(study.root / take.path)) == take.record.word
                if self._video:
                    clip = take.files[1].load(study.root)
                    assert (word_seen_in(clip), clip.seconds) == (take.record.word, 0.5)
