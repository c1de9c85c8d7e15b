"""One thing that `doctor` found, with what to change."""

from typing import NamedTuple

from lipcmd_collect.signals.verdict import Verdict


class Finding(NamedTuple):
    code: str
    cause: str
    remedy: str
    fails: bool = True


def of_checks(verdict: Verdict, code: str) -> Finding:
    cause, _, remedy = verdict.advice_on(code).partition(". ")
    return Finding(code, f"{cause}.", remedy, fails=code in verdict.reasons)
