"""Running `lipcmd-collect` as users do."""

import json
import os
import subprocess
import sys

from tests.support.sound_card import require_program

COMMAND = (sys.executable, "-m", "lipcmd_collect")


def _options(study):
    return ["--study", str(study.root), "--protocol", study.name] if study else []


def cli(*arguments, study=None, env=None, status=0, prefix=(), **more):
    """Run a command to its end, and check its exit status."""
    done = subprocess.run(
        [*prefix, *COMMAND, *map(str, arguments), *_options(study)],
        env={**os.environ, **(env or {})},
        capture_output=True,
        encoding="utf-8",
        stdin=subprocess.DEVNULL,
        timeout=200,
        **more,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stdout + done.stderr
    return done


def cli_json(*arguments, **more):
    return [json.loads(line) for line in cli(*arguments, "--json", **more).stdout.splitlines()]


class Processes:
    def __init__(self):
        self._started = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.kill()
            process.communicate()

    def start(self, *arguments, study=None, env=None, prefix=()):
        process = subprocess.Popen(
            [*prefix, *COMMAND, *map(str, arguments), *_options(study)],
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )
        self._started.append(process)
        return process

    def recorder(self, study, *arguments, port=0, **more):
        """A running recorder, with its first line as `hello` and its address as `url`."""
        process = self.start("recorder", "--port", port, "--json", *arguments, study=study, **more)
        process.hello = next_json(process)
        process.url = process.hello["url"]
        return process


def next_json(process):
    line = process.stdout.readline()
    assert line, process.communicate()[1]
    return json.loads(line)


def as_a_user():
    """What to put before a command, so that even root cannot write where it has no right to."""
    if os.geteuid() != 0:
        return ()
    require_program("setpriv", "util-linux")
    return ("setpriv", "--bounding-set=-dac_override", "--inh-caps=-all")
