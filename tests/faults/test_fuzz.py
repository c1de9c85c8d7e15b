"""Whatever arrives on the wire or lies in a journal, the answer is a message and never a crash."""

import asyncio
import json
import zlib

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lipcmd_collect.dataset.status import status
from lipcmd_collect.dataset.validate import set_aside, validate
from lipcmd_collect.errors import LipcmdError
from lipcmd_collect.study.journal import read_journal
from tests.support.recorder import raw_controller, recorder_on
from tests.support.studies import journal_of, record

SHARED_STUDY = settings(
    max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture]
)

scalars = st.one_of(
    st.sampled_from(
        [None, True, -1, 0, 10**30, 1e308, "", "p01", "../p01", "help", "record", "\ud800"]
    ),
    st.integers(),
    st.floats(),
    st.text(max_size=20),
)
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=5), inner),
    max_leaves=5,
)

INSTRUCTIONS = {
    "enrol": ("participant", "consent"),
    "open": ("participant", "condition", "guided"),
    "start": ("prompt", "hands_free"),
    "skip": ("prompt",),
    "redo": ("slot",),
    "note": ("take", "text"),
    **dict.fromkeys(["stop", "pause", "resume", "close", "control"], ("version",)),
}
slots = st.fixed_dictionaries(
    {
        "word": st.just("help") | scalars,
        "condition": st.just("default"),
        "repetition": st.integers(-1, 2),
        "id": scalars,
    }
)
instructions = st.one_of(
    st.fixed_dictionaries(
        {"type": st.just(name)}, optional=dict.fromkeys(keys, scalars | slots | values)
    )
    for name, keys in INSTRUCTIONS.items()
)


@settings(SHARED_STUDY, max_examples=12)
@given(st.lists(instructions.map(json.dumps) | st.text() | st.binary(), min_size=40, max_size=60))
def test_no_message_keeps_the_recorder_from_the_next_take(study, messages):
    async def talk():
        async with recorder_on(study) as recorder, raw_controller(recorder.url) as controller:
            await controller.open()
            for message in messages:
                await controller.socket.send(message)
            await controller.send("close")
            await controller.send("note", take="last", text="last")
            while "No session" not in (await controller.hear("error", instruction="note"))["cause"]:
                pass
            await controller.open()
            return await controller.take()

    assert asyncio.run(talk())["status"] == "accepted"
    assert validate(study).problems == []


@st.composite
def spoiled(draw, journal):
    """The journal with some bytes replaced; or with one value, under a checksum that is right."""
    if draw(st.booleans()):
        at = draw(st.integers(0, len(journal)))
        return False, (
            journal[:at] + draw(st.binary(max_size=8)) + journal[at + draw(st.integers(0, 300)) :]
        )
    records = [json.loads(line) for line in journal.splitlines()]
    for each in records:
        del each["crc"]
    holder = draw(st.sampled_from([*records, records[0]["settings"]]))
    key = draw(st.sampled_from(sorted(holder)))
    alike = {int: st.integers(-1, 10**6), str: st.sampled_from(["", "play", "p02", "../x"])}
    holder[key] = draw(alike.get(type(holder[key]), values) if draw(st.integers(0, 3)) else values)
    bodies = (json.dumps(each).encode().removesuffix(b"}") for each in records)
    return True, b"".join(b'%s,"crc":"%08x"}\n' % (body, zlib.crc32(body)) for body in bodies)


def readable_entries(path):
    try:
        return read_journal(path).entries
    except LipcmdError:
        return []


def test_a_spoiled_journal_is_explained_and_never_relabels_a_take(study):
    takes = record(study, slots=study.protocol.slots[::4])
    path, labels = journal_of(study, takes[0]), {t.path: t.record.slot for t in takes}

    parsed = []

    @SHARED_STUDY
    @given(spoiled(path.read_bytes()))
    def check(case):
        checksums_right, journal = case
        path.write_bytes(journal)
        parsed.append(checksums_right and len(readable_entries(path)) == len(takes))
        for decisions in path.parent.glob("review-*"):
            decisions.unlink()
        try:
            status(study)
            set_aside(validate(study))
            found = validate(study)
        except LipcmdError as error:
            assert "newer version" in error.cause
            return
        for row in () if found.problems else found.rows:
            # Whoever can write a checksum can change a repetition, but no word goes unnoticed.
            assert row.word == labels[row.path].word
            assert checksums_right or row.slot == labels[row.path]

    check()
    assert sum(parsed) >= 30, "Too few changed records were parsed for this to show anything."
