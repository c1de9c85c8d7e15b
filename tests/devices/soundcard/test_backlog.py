"""A sound server keeps the backlog of a stall. The blocks' times must not show it."""

from tests.support.backlog import beep_time, opened_card, stall


async def test_a_stall_does_not_make_later_blocks_times_late(sound_card, monkeypatch):
    for name, value in sound_card(48000).env.items():
        monkeypatch.setenv(name, value)
    async with opened_card() as card:
        await stall(card, 1)
        sent, captured, arrived = await beep_time(card)
    assert arrived - captured > 0.5  # There is a backlog,
    assert 0 < captured - sent < 0.5  # and the beep's time is that of the way out alone.
