"""The terms under which a release may be used. The publisher chooses them; none is assumed."""

from typing import NamedTuple

from lipcmd_collect.names import name_matcher

NONE = "none"
OWN = "own"

_CC = "https://creativecommons.org/licenses/{}/4.0/"
# By SPDX id: the name that Hugging Face knows, and the licence's own address.
_KNOWN = {
    **{
        f"CC-{kind.upper()}-4.0": (f"cc-{kind}-4.0", _CC.format(kind))
        for kind in ("by", "by-sa", "by-nc", "by-nc-sa", "by-nd", "by-nc-nd")
    },
    "CC0-1.0": ("cc0-1.0", "https://creativecommons.org/publicdomain/zero/1.0/"),
    "ODC-By-1.0": ("odc-by", "https://opendatacommons.org/licenses/by/1-0/"),
    "ODbL-1.0": ("odbl", "https://opendatacommons.org/licenses/odbl/1-0/"),
    "PDDL-1.0": ("pddl", "https://opendatacommons.org/licenses/pddl/1-0/"),
    "CDLA-Permissive-2.0": ("cdla-permissive-2.0", "https://cdla.dev/permissive-2-0/"),
    "Apache-2.0": ("apache-2.0", "https://www.apache.org/licenses/LICENSE-2.0"),
    "MIT": ("mit", "https://opensource.org/license/mit"),
}
CHOICES = (*_KNOWN, OWN, NONE)


class Licence(NamedTuple):
    name: str
    hub_name: str
    address: str  # On the web, or within the release.
    text: str


def choice_named(typed: str) -> str | None:
    """Spaces and letter case do not matter. A missing version is never guessed."""
    return name_matcher(CHOICES)(typed)


def known_licence(choice: str) -> Licence:
    hub_name, address = _KNOWN[choice]
    return Licence(
        choice, hub_name, address, f"This dataset is licensed under {choice}:\n{address}"
    )


def own_licence(text: str) -> Licence:
    return Licence("the publisher's own terms", "other", "LICENSE.txt", text)
