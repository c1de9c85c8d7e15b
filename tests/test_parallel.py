import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import psutil
import pytest
import soundfile
from threadpoolctl import threadpool_limits

from lipcmd_collect import open_dataset, parallel
from lipcmd_collect.dataset.publish import InvalidStudyError, publish
from lipcmd_collect.dataset.release.validate import validate_release
from lipcmd_collect.dataset.scan import scan
from lipcmd_collect.dataset.validate import validate
from lipcmd_collect.errors import DataError, LipcmdError, UsageError
from lipcmd_collect.models.inputs.export import export_features
from lipcmd_collect.parallel import CORES_VARIABLE, parallel_map, parallel_steps, usable_cores
from lipcmd_collect.progress import no_progress
from lipcmd_collect.recorder.simulate import simulate
from tests.support import workers
from tests.support.importing import bring, reasons
from tests.support.studies import copy_of, files_in, make_study, record, tone

# With no `if __name__ == "__main__"`.
SCRIPT = """
import signal, sys
from lipcmd_collect.parallel import parallel_steps
from tests.support import workers
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
print("begun", flush=True)
work, paths = getattr(workers, sys.argv[1]), sys.argv[2:]
parallel_steps(work, paths, lambda pid: (sys.stdout.write(f"{pid}\\n"), sys.stdout.flush()), 100)
"""


@pytest.fixture(autouse=True)
def three_cores(monkeypatch):
    monkeypatch.setenv(CORES_VARIABLE, "3")


def mapped(work, items):
    return parallel_map(work, items, "", no_progress)


def test_a_short_job_starts_no_process(monkeypatch):
    monkeypatch.setenv(CORES_VARIABLE, "64")
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: pytest.fail("It started one."))
    for size in (0, 1, 2, 63, 1000):
        assert mapped(str, range(size)) == [str(item) for item in range(size)]


def test_a_long_job_moves_to_workers_and_keeps_its_order(tmp_path):
    before = set(psutil.Process().children())
    work = partial(workers.slow_until_moved, os.getpid(), tmp_path)
    items, pids = zip(*mapped(work, range(10_000)), strict=True)
    assert items == tuple(range(10_000))
    assert pids[0] == os.getpid()
    assert len(set(pids)) > 1
    assert set(psutil.Process().children()) <= before


def once(item):
    yield item


@pytest.mark.parametrize("obstacle", ["a lambda", "no interpreter", "no module"])
def test_work_that_cannot_move_is_done_in_threads(obstacle, monkeypatch):
    work, done = once, []
    if obstacle == "a lambda":
        work = lambda item: once(item)  # noqa: E731
    elif obstacle == "no interpreter":
        monkeypatch.setattr(sys, "executable", None)
    else:  # As for what a notebook defines.
        monkeypatch.setattr(once, "__module__", "__main__")
        monkeypatch.setattr(sys.modules["__main__"], "once", once, raising=False)
    parallel_steps(work, range(20), done.append, cpu_seconds=100)
    assert sorted(done) == list(range(20))


@pytest.mark.parametrize("moved", [False, True])
def test_the_first_error_is_raised_as_it_is(moved, monkeypatch):
    if moved:
        workers.require_workers(monkeypatch)
    with pytest.raises(DataError) as raised:
        mapped(workers.fail, [0] * 100 + list(range(1, 100)))
    assert str(raised.value) == "1 is wrong.\nPut it right."


def test_a_worker_that_dies_or_cannot_send_its_error_says_so(monkeypatch):
    workers.require_workers(monkeypatch)
    with pytest.raises(LipcmdError, match=f"{CORES_VARIABLE}=1"):
        mapped(workers.fail, [0, "die"])
    with pytest.raises(RuntimeError, match="cannot be unpickled"):
        mapped(workers.fail, [0, "awkward"])


@pytest.fixture
def script(tmp_path):
    """Starts it, and gives it with its two workers once both are at work."""
    started = []

    def start(work):
        (path := tmp_path / "script.py").write_text(SCRIPT)
        process = subprocess.Popen(
            [sys.executable, path, work, tmp_path / "a", tmp_path / "b"],
            env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])},
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        started.append(process)
        assert process.stdout.readline() == b"begun\n"
        pids = set()
        while len(pids) < 2:
            pids.add(int(process.stdout.readline()))
        assert process.pid not in pids
        return process, [psutil.Process(pid) for pid in pids]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_ctrl_c_lets_each_worker_clean_up_before_the_script_ends(script, tmp_path):
    process, children = script("endless")
    os.killpg(process.pid, signal.SIGINT)
    assert b"begun" not in process.communicate(timeout=60)[0]
    assert (tmp_path / "a").exists() and (tmp_path / "b").exists()
    assert all(map(has_ended, children))


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGINT])
def test_no_worker_outlives_a_kill_or_a_second_ctrl_c(script, sent):
    process, children = script("stuck")
    deadline = time.monotonic() + 60
    while process.poll() is None or not all(map(has_ended, children)):
        assert time.monotonic() < deadline
        process.send_signal(sent)
        time.sleep(0.1)


def test_the_cores_are_those_that_are_allowed(monkeypatch, tmp_path):
    assert usable_cores() == 3
    for wrong in ("0", "all", "-1", "2.5"):
        monkeypatch.setenv(CORES_VARIABLE, wrong)
        with pytest.raises(UsageError, match="no number of cores"):
            usable_cores()
    monkeypatch.delenv(CORES_VARIABLE)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(12), raising=False)
    monkeypatch.setattr(parallel, "_CPU_QUOTA", quota := tmp_path / "cpu.max")
    for text, cores in (("max 100000", 12), ("250000 100000", 3), ("6400000 100000", 12)):
        quota.write_text(text)
        assert usable_cores() == cores


def test_workers_write_the_same_release_and_features_as_threads(study, tmp_path, monkeypatch):
    def outputs(study):
        release = publish(scan(study)).release
        assert not validate_release(release).problems
        dataset = open_dataset(study.root, study.name).with_transform(lambda samples: samples)
        folders = [export_features(dataset, kind)[0] for kind in ("gradient", "baseband")]
        return files_in(release), [(each / "features.npy").read_bytes() for each in folders]

    record(study)
    with threadpool_limits(1, "blas"):  # As the commands set it. With more, sums round otherwise.
        expected = outputs(copy_of(study, tmp_path / "in-threads"))
    workers.require_workers(monkeypatch)
    same = [ours == theirs for ours, theirs in zip(outputs(study), expected, strict=True)]
    assert same == [True, True]  # pytest would take minutes to show how the bytes differ.


def test_a_take_that_a_worker_finds_damaged_stops_the_release(study, monkeypatch):
    record(study)
    (path := next(study.recordings.rglob("*.wav"))).write_bytes(b"")
    workers.require_workers(monkeypatch)
    with pytest.raises(InvalidStudyError) as raised:
        publish(scan(study))
    assert [each.path for each in raised.value.found.problems] == [study.relative(path)]
    assert not list(study.releases.rglob("*.wav"))


def test_workers_simulate_every_person(tmp_path, monkeypatch):
    study = make_study(tmp_path / "study")
    with monkeypatch.context() as patch:
        workers.require_workers(patch)
        assert simulate(study, 2) >= 30
    found = validate(study)
    assert (len(found.rows), found.problems) == (30, [])


def test_workers_import_and_refuse_the_same_files_as_threads(tmp_path, monkeypatch):
    def imported(name):
        study = make_study(tmp_path / name)
        done = bring(study, source, "{participant}/{word}_{repetition}.wav", covers=())
        return [(row.slot, row.sha256, row.flags) for row in validate(study).rows], reasons(done)

    (source := tmp_path / "source").joinpath("p01").mkdir(parents=True)
    for number, (hz, level) in enumerate([(20000, 0.1), (20000, 0.2), (18000, 0.1), (20000, 2)], 1):
        soundfile.write(source / f"p01/help_{number}.wav", tone(48000, 48000, hz, level), 48000)
    takes, refused = imported("in-threads")
    assert (len(takes), len(refused)) == (2, 2)
    workers.require_workers(monkeypatch)
    assert imported("in-workers") == (takes, refused)
