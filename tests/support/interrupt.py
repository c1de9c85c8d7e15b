"""Stopping a job at each of its changes to the disk in turn."""

import os
from itertools import count

import pytest

from tests.support.studies import copy_of


class Interrupted(BaseException):
    pass


def interrupted_copies(study, folder, job, every=1):
    """Copies of the study, in each of which `job` was stopped a little later."""
    for limit in count(0, every):
        copy, steps = copy_of(study, folder / f"stopped-{limit}"), count()

        def counted(call, steps=steps, limit=limit):
            def step(*arguments, **more):
                if next(steps) >= limit:
                    raise Interrupted
                return call(*arguments, **more)

            return step

        with pytest.MonkeyPatch.context() as patch:
            for name in ("replace", "unlink", "rmdir", "fsync"):
                patch.setattr(os, name, counted(getattr(os, name)))
            try:
                job(copy)
            except Interrupted:
                pass
            else:
                assert limit, "The job changed nothing."
                return
        yield copy
