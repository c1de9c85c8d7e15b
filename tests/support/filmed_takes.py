"""Filmed takes, put into a study without a recorder."""

import zlib

import numpy as np

from lipcmd_collect.signals.base import Track
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.signals.video.picture import Picture
from lipcmd_collect.study.participants.enrolment import enrol
from lipcmd_collect.study.records import DeviceInfo, Setup
from lipcmd_collect.study.store import SessionStore
from tests.support.footage import clip_of, filmed
from tests.support.studies import tone

SECONDS = 0.3


def film(
    study, who="p01", covers=("video",), faceless=(), view="face", simulated=False, camera=None
):
    """Enrol a person, and fill their slots. `faceless` has the places of takes that show a wall."""
    enrol(study, who, "release", covers=covers, simulated=simulated)
    with SessionStore(study, who, simulated=simulated) as store:
        if camera:
            card = DeviceInfo(end="card", name="Annas card", rate=44100)
            store.setup = Setup(device=card, more_devices={"video": camera})
        for n, slot in enumerate(study.protocol.slots):
            frames = filmed(slot.word, SECONDS, who, seed=n, view=view)
            if n in faceless:
                wall = Picture.of_grey(np.full((240, 320), 100 + n, np.uint8))
                frames = [frame._replace(picture=wall) for frame in frames]
            samples = tone(round(SECONDS * 44100), seed=zlib.crc32(f"{who}{n}".encode()))
            tracks = {"audio": Track(samples[None]), "video": Track(clip_of(frames))}
            store.save(slot, {name: tracks[name] for name in study.protocol.signals}, Verdict())
    return study
