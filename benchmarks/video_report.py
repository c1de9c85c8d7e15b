"""How `report` and `inspect` grow with video: python -m benchmarks.video_report

Every take is the same simulated clip, of 2.5 s at 640 x 480.
"""

import resource
import tempfile
from pathlib import Path

from benchmarks.timing import measured, print_table
from lipcmd_collect.signals.base import Track
from lipcmd_collect.signals.video.video import Video
from lipcmd_collect.study.participants.enrolment import enrol
from lipcmd_collect.study.store import EncodedTrack, SessionStore, UnsavedTake
from tests.support.footage import VIDEO, clip_of, filmed, make_video_study
from tests.support.processes import COMMAND

PEOPLE, WORDS = 3, [f"word{number}" for number in range(10)]


def cost(*arguments):
    def used():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = used()
    measured(*COMMAND, *arguments)
    return f"{used() - before:.1f} s of CPU"


def row(root, repetitions, clip):
    study = make_video_study(root, VIDEO, WORDS, repetitions, seconds=2.5)
    track, verdict = EncodedTrack.of(Video(), Track(clip)), Video().check(clip, ())
    (source := root / "clip.mp4").write_bytes(clip.data)
    for number in range(PEOPLE):
        enrol(study, who := f"p{number}", "record", covers=("video",))
        store = SessionStore(study, who, simulated=True)
        takes = [UnsavedTake(slot, {"video": track}, verdict) for slot in study.protocol.slots]
        store.folder.mkdir(parents=True, exist_ok=True)
        store.save_all(takes, lambda files: [path.hardlink_to(source) for path, _ in files])
        store.close()
    report = cost("report", "--study", root, "--protocol", study.name)
    return f"{PEOPLE * len(takes):,}", report, cost("inspect", source)


def main():
    clip = clip_of(filmed(seconds=2.5, size=(640, 480)))
    with tempfile.TemporaryDirectory() as folder:
        rows = [row(Path(folder) / str(each), each, clip) for each in (2, 200)]
    print_table(("Takes", "`report`", "`inspect` of one"), rows)


if __name__ == "__main__":
    main()
