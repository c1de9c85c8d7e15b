import gzip
import re

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from lipcmd_collect.dataset.publish import publish
from lipcmd_collect.dataset.release.aggregate import aggregate
from lipcmd_collect.dataset.release.metadata import Publishing
from lipcmd_collect.dataset.scan import scan
from lipcmd_collect.errors import DataError
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.study.participants.enrolment import change_consent, enrol
from lipcmd_collect.study.records import DeviceInfo, Setup
from lipcmd_collect.study.store import SessionStore
from tests.support.processes import cli, cli_json
from tests.support.studies import (
    audio,
    cover_voices,
    files_in,
    make_study,
    publishing_file,
    record,
    tone,
    write_publishing,
)


def card(study, **options):
    return (publish(scan(study), **options).release / "data/README.md").read_text("utf-8")


def front_matter(text):
    return yaml.safe_load(text.split("---\n")[1])


def test_the_card_warns_first_and_is_made_from_the_takes(study):
    record(
        study, slots=study.protocol.slots[:2], flags=("ends_late",), figures={"tone_dbfs": -30.0}
    )
    record(study, slots=study.protocol.slots[2:], figures={"tone_dbfs": -20.0})
    text = card(study)
    assert text.split("---\n", 2)[2].startswith("\n> **Do not resample.**")
    assert "simulated" not in text
    for line in (
        "| p01 | 2 | 12 | 3 | 2 |",
        "| 2 | good bye | 4 | 1 |",
        "| ends\\_late | 2 |",
        "| Tone (dBFS) | 15 | -30.0 | -20.0 | -20.0 |",
        "- The first release.",
    ):
        assert line in text.splitlines()
    cover_voices(study)
    assert "The audible band is kept" in card(study, keep_audible=True)


def test_a_simulated_release_says_so(study):
    record(study, simulated=True)
    assert "**These takes are simulated.**" in card(study)


def test_no_licence_is_assumed_and_a_chosen_one_is_kept(study):
    record(study)
    assert "No licence is granted" in cli("split", study=study).stdout
    assert "license" not in front_matter(card(study))
    for name in ("README.md", "croissant.json", "LICENSE.txt"):
        text = (study.releases / "mini-v1/data" / name).read_text("utf-8")
        assert "No licence is granted" in text and "--licence" in text
    assert cli_json("split", "--license", "cc by-nc 4.0", study=study)[-1]["new"]
    record(study, slots=study.protocol.slots[:1], redo=True)
    assert cli_json("split", study=study)[-1]["licence"] == "CC-BY-NC-4.0"
    assert front_matter(card(study))["license"] == "cc-by-nc-4.0"
    assert "Did you mean" in cli("split", "--licence", "CC-BY", study=study, status=2).stderr
    assert cli_json("split", "--licence", "none", study=study)[-1]["licence"] is None


def test_a_publishers_own_terms_travel_with_the_release(study, tmp_path):
    record(study)
    for number in (1, 2):
        (terms := tmp_path / "terms.txt").write_text(f"Research only. Clause {number}.")
        Publishing.read(study).with_licence(str(terms)).store()
        terms.unlink()
        assert front_matter(card(study))["license"] == "other"
        assert f"Clause {number}" in (
            study.releases / f"mini-v{number}/data/LICENSE.txt"
        ).read_text("utf-8")


@pytest.mark.parametrize("line", ["", 'license = "MIT"\n', "  licence='MIT'  # Ours.\n"])
def test_choosing_a_licence_keeps_the_rest_of_the_file(study, line):
    rest = "# Keep me.\ncitation = '''@misc{a,\n  license = {MIT},\n}'''\n"
    write_publishing(study, rest + line)
    Publishing.read(study).with_licence("CC0-1.0").store()
    assert Publishing.read(study).metadata.licence == "CC0-1.0"
    assert rest in publishing_file(study).read_text("utf-8")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('autors = ["A"]', 'Did you mean "authors"'),
        ('authors = "A"', "authors: should be a list"),
        ("title = Lips", "not valid TOML"),
        ("a." * 40 + "a = 1", "over 32 parts"),
        ('licence = "GPL"', "not a licence"),
    ],
)
def test_a_mistake_in_the_publishers_file_is_named(study, text, said):
    record(study)
    write_publishing(study, text)
    with pytest.raises(DataError, match=rf"(?s)mini\.toml.*{said}"):
        card(study)


def test_users_text_stays_text(study):
    words = ["a|b", "<script>x</script>", "[a](b)", "*no*", "`x`", "&amp;", "{{ 1 }}"]
    record(study := make_study(study.root, words))
    write_publishing(study, 'title = "no: <b>你好</b>\\n---"\ncitation = "```\\n<i>"')
    text = card(study)
    assert front_matter(text)["pretty_name"] == "no: <b>你好</b> ---"
    tokens = MarkdownIt().enable("table").parse(text.split("---\n", 2)[2])
    inline = [token.children for token in tokens if token.children]
    assert {parts[0].content for parts in inline if len(parts) == 1} >= set(words)
    assert not any("html" in part.type for parts in (tokens, *inline) for part in parts)


def test_nothing_private_is_in_any_file(study):
    for number in range(2, 8):
        secrets = {"email": f"secret{number}@example.org", "notes": "secret", "age": 20 + number}
        enrol(study, id := f"p0{number}", "release", {"hand": "right", **secrets})
        with SessionStore(study, id, simulated=False) as store:
            device = DeviceInfo(
                end="phone", name="secret's phone", rate=48000, details={"h": "secret"}
            )
            store.setup = Setup(device=device)
            for n, slot in enumerate(study.protocol.slots):
                take = store.save(slot, audio(tone(9000, seed=100 * number + n)), Verdict())
                store.note(take.id, "A secret.")
    write_publishing(study, 'attributes = ["Hand", "age"]')
    study.protocol_path.write_text(
        f"{study.protocol_path.read_text('utf-8')}# A secret.\n", "utf-8"
    )
    release = publish(scan(study), schemes=["participants"]).release
    for name, data in files_in(release).items():
        if not name.endswith(".wav"):
            text = (gzip.decompress(data) if name.endswith(".gz") else data).decode(
                errors="replace"
            )
            assert not re.search(r"secret|email|recordings/|\d\d:\d\d|\d{4}-\d\d-\d\d", text), name
            assert study.root.parent.name not in text
            assert ("| hand | right | 5-9 |" in text) == ("right" in text) == name.endswith(".md")
    assert "| a phone's browser at 48000 Hz | 90 |" in card(study, schemes=["participants"])


def test_attributes_are_shown_in_large_groups_only():
    ages = [21, 22, 22, 24, "24", 25, 27, 28, 28, 29, 29, 61]
    people = [{"age": age, "sex": "F" if n % 2 else "f ", "id": n**4} for n, age in enumerate(ages)]
    people[0] |= {"sex": "m", "beard": True}
    shown = aggregate(people, ["age", "sex", "beard"])
    assert shown["age"] == [("20 to under 25", "5-9"), ("25 to under 30", "5-9")]
    assert shown["sex"] == [("f", "10-14")]
    assert "beard" not in shown
    assert (
        aggregate(people[:-1], ["sex"])["sex"] == shown["sex"]
    )  # So no difference tells of the last.


VALUES = st.one_of(st.text(max_size=3), st.booleans(), st.integers(), st.floats())


@given(st.lists(VALUES, max_size=4), st.lists(VALUES, max_size=30))
def test_no_group_is_smaller_than_five(few, many):
    assert aggregate([{"a": value} for value in few], ["a"]) == {}
    groups = aggregate([{"a": value} for value in many], ["a"]).get("a", [])
    least = [int(size.partition("-")[0]) for _, size in groups]
    assert all(each >= 5 for each in least) and sum(least) <= len(many)


def test_the_next_releases_list_a_removal_but_never_someone_unpublished(study):
    for id, consent in {"p02": "release", "p03": "release", "p04": "record"}.items():
        enrol(study, id, consent)
        record(study, id)
    record(study)
    card(study)
    for id in ("p02", "p04"):
        cli("participant", "withdraw", id, "--yes", study=study)
    change_consent(study, "p03", "record")
    assert cli_json("split", study=study)[-1]["removed"] == {"p02": ["mini-v1"], "p03": ["mini-v1"]}
    enrol(study, "p05", "release")
    record(study, "p05")
    record(study, slots=study.protocol.slots[:1], redo=True)
    text = card(study)
    assert text.partition("## Changes\n\n")[2].splitlines() == [
        "- Removed: p02. Delete their takes from your copies of mini-v1.",
        "- Removed: p03. Delete their takes from your copies of mini-v1.",
        "- Since mini-v2: added p05.",
        "- Since mini-v2: the takes of p01 have changed (15 before, 15 now).",
    ]
    assert "p04" not in text
