"""How a release differs from those before it."""

from collections.abc import Iterator, Sequence

from lipcmd_collect.dataset.release.layout import ReleaseInfo


def removed(info: ReleaseInfo, earlier: Sequence[ReleaseInfo]) -> dict[str, list[str]]:
    """Each participant who is gone, with the releases that held them.

    Only those who were once published are named, and never why they are gone.
    """
    gone: dict[str, list[str]] = {}
    for release in earlier:
        for participant in release.participants.keys() - info.participants.keys():
            gone.setdefault(participant, []).append(release.name)
    return dict(sorted(gone.items()))


def changes(info: ReleaseInfo, earlier: Sequence[ReleaseInfo]) -> list[str]:
    """Every removal so far, as a reader may have skipped a version; the rest since the last."""
    if not earlier:
        return ["The first release." if info.version == "1" else "No earlier one is on record."]
    last = earlier[-1]
    removals = [
        f"Removed: {participant}. Delete their takes from your copies of {', '.join(names)}."
        for participant, names in removed(info, earlier).items()
    ]
    lines = list(_since(last, info))
    if not lines and last.participants == info.participants:
        lines = ["the takes are the same, and their description has changed."]
    return removals + [f"Since {last.name}: {line}" for line in lines]


def _since(last: ReleaseInfo, info: ReleaseInfo) -> Iterator[str]:
    if added := [id for id in info.participants if id not in last.participants]:
        yield f"added {', '.join(added)}."
    for id, now in info.participants.items():
        if (was := last.participants.get(id, now)) != now:
            yield f"the takes of {id} have changed ({was.takes:,} before, {now.takes:,} now)."
    if last.licence != info.licence:
        yield f"the licence was {last.licence or 'none'}, and is now {info.licence or 'none'}."
    if last.keep_audible != info.keep_audible:
        yield f"the audible band is now {'kept' if info.keep_audible else 'removed'}."
    if last.schemes != info.schemes:
        yield f"the tables of schemes are now: {', '.join(info.schemes) or 'none'}."
    if last.protocol_sha256 not in (None, info.protocol_sha256):
        yield "the protocol has changed."
