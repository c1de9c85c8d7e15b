"""An import never publishes more than whoever runs it states that people agreed to."""

from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.study.importing.options import ImportOptions
from lipcmd_collect.study.participants.participant import Participant

_COVER_NAMES = {"voice": "their voice", "face": "their whole face"}
CONSENT_TEXT = "Given elsewhere, for recordings made there. Whoever imported them stated its level."


def wider_consent(person: Participant, stated: ImportOptions, protocol: Protocol) -> str | None:
    """Why their files are left out, if their consent on record would publish more of them."""
    if person.consent == "release" and stated.consent == "record":
        return (
            f"{person.id} has consented to release, so these would be published. Narrow "
            f"that with `participant consent {person.id} record`, or use another id."
        )
    wider = set(person.covers).difference(stated.covers)
    for cover, held in (("voice", protocol.has_audio), ("face", protocol.has_video)):
        if person.consent == "release" and held and cover in wider:
            return (
                f"The consent of {person.id} covers {_COVER_NAMES[cover]}, so it could be "
                "published. If that holds for these files too, add --covers "
                f"{','.join([*stated.covers, cover])}. If not, use another id."
            )
    return None
