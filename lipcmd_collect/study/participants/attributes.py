"""What may be kept as a participant's attribute: nothing on who they are, or on their consent."""

import re
from collections.abc import Collection

from lipcmd_collect.errors import UsageError
from lipcmd_collect.files.table_input import cell_value, column_name
from lipcmd_collect.names import is_text, normalise_text
from lipcmd_collect.protocol.model import Attributes

# A longer number may be a student number, a telephone number or a date.
_MEASURE = re.compile(r"-?[0-9]{1,3}(\.[0-9]+)?")
_ABOUT_CONSENT = re.compile(
    "consen[ts]|agree|permi[st]|releas|publi[cs]|withdr|refus|declin|authori[sz]|autori[sz]|gdpr"
    "|(^|_)(shar(e|ed|ing)|opt(ed)?_?(in|out)|accord|onam|r[ıi]za|izin)(_|$)|einwillig|einverst"
    "|zustimm|freigabe|(ö|oe)ffentlich|toestemm|samty[ck]|suostum|zgod[ay]|s[oú]u?hlas|beleegyez"
    "|persetujuan|συγκατ|συναίν|соглас|згод|הסכמ|موافق|رضایت|同意|承諾|公開|公开|동의"
)
_REFUSAL = re.compile(
    r"withdr[ae]w|refus|declin|revok|opt(ed|s)?_?out|(record(ing)?|internal|lab)(_use)?_only"
    r"|(^|_)(no|not|never|don_t|dont|without)_(\w{0,20}_)?(consen|releas|publi[cs]|shar(e|ing))"
    r"|(^|_)(private|confidential)$"
)
# Headings under which a no, or a yes, may be a refusal.
_ALLOWS = re.compile(r"(^|_)(signed|approv|allow|ok(ay)?(_|$)|open_data|distribut|includ)")
_FORBIDS = re.compile(r"(^|_)(exclu|privat|confidential|embargo|internal|restrict)")
_NAMES_A_PERSON = re.compile(
    r"(^|_)((first|last|full|sur|fore|nick|user)?names?|initials|e_?mail|mail|address"
    r"|(tele)?phone_(number|no)|tel|birth(day|date)?|dob|born|signature|notes?|comments?|remarks?)"
    r"(_|$)|^(telephone|phone|mobile|contact)$"
)
# A short roster repeats no value, so these are known by their headings.
_USUAL = re.compile(
    r"(^|_)(age|sex|gender|languages?|accent|dialect|hand|handedness|glasses|lenses|beard|hair"
    r"|braces|height|weight|group|device|model)(_|$)"
)


def is_about_consent(column: str) -> bool:
    return bool(_ABOUT_CONSENT.search(column))


def may_be_refusal(column: str, cell: str) -> bool:
    """Of a cell outside the column of consent, such as a note."""
    answer = {"n": False, "y": True, "x": True}.get(cell.casefold(), cell_value(cell))
    if answer in (True, False):
        return bool((_FORBIDS if answer else _ALLOWS).search(column))
    return bool(_REFUSAL.search(column_name(cell)))


def is_attribute(column: str, cells: Collection[str]) -> bool:
    """Whether a column describes people, and does not tell them apart. `cells` has one a person.

    In any language, names and addresses differ from person to person, and attributes recur.
    """
    values = [value for value in map(cell_value, cells) if value is not None]
    texts = (str(each).casefold() for each in values if not isinstance(each, bool))
    kinds = {text for text in texts if not _MEASURE.fullmatch(text)}
    recur = len(kinds) <= len(values) / 2
    return not _NAMES_A_PERSON.search(column) and (recur or bool(_USUAL.search(column)))


def require_attribute(key: str) -> str:
    if is_about_consent(key) or key == "covers":
        raise UsageError(
            f'"{key}" is about consent, so it cannot be an attribute.',
            "Give what they agreed to as their consent, and what it covers.",
        )
    if _NAMES_A_PERSON.search(key):
        raise UsageError(f'"{key}" could say who the participant is.', "Keep it outside the study.")
    return key


def typed_attributes(pairs: list[str]) -> Attributes:
    """From the command line's KEY=VALUE."""
    cells = {}
    for pair in pairs:
        heading, _, value = pair.partition("=")
        if not ((key := column_name(heading)) and value.strip() and is_text(pair)):
            raise UsageError(f'"{pair}" is not an attribute.', "Write KEY=VALUE, such as age=31.")
        cells[require_attribute(key)] = normalise_text(value)
    return attributes_of(cells)


def attributes_of(cells: dict[str, str]) -> Attributes:
    return {key: value for key, cell in cells.items() if (value := cell_value(cell)) is not None}
