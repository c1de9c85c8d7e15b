"""The words that a participant agrees to."""

from lipcmd_collect.files.disk import read_text
from lipcmd_collect.study.folder import Study

DEFAULT_TEXT = """\
You will silently mouth words while a speaker plays a very high tone and a microphone records its \
echo. Most adults cannot hear the tone, but some young people and pets can. If it bothers you, say \
so and we will stop.

The microphone also picks up ordinary sound during each take. Nothing is stored between takes. \
Your takes are kept under a code, not your name.

You may agree to "record", for this lab's own use, or to "release", which lets the lab publish \
your takes, normally with audible sound removed. You may stop or withdraw at any time, and your \
takes will be erased. Copies that others have already downloaded may be beyond recall."""


def consent_text(study: Study) -> str:
    """The study's own `consent.txt`, if its ethics board has supplied one."""
    path = study.root / "consent.txt"
    return read_text(path).strip() if path.exists() else DEFAULT_TEXT
