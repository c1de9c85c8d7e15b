import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from lipcmd_collect.dataset.report.charts import Axis, sample_counts, tone_traces
from lipcmd_collect.dataset.report.labels import MAX_LABEL_WIDTH, word_labels
from lipcmd_collect.dataset.report.page import write_report
from lipcmd_collect.dataset.report.statistics import study_statistics
from lipcmd_collect.dataset.scan import scan
from lipcmd_collect.dataset.split import split_rows
from lipcmd_collect.protocol.model import Slot
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.study.corrections.reviews import review
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.participants.enrolment import enrol
from lipcmd_collect.study.records import UNPROMPTED
from lipcmd_collect.study.store import SessionStore
from lipcmd_collect.study.withdrawal.erasure import withdraw
from tests.support.browser import DESKTOP, PHONE, chromium
from tests.support.chart_labels import HARD_WORDS, SCREENS, label_faults
from tests.support.processes import cli, cli_json
from tests.support.studies import audio, make_study, record, tone

HELP = Slot("help", "default", 1)


def text_of(study):
    write_report(study, path := study.root / "reports" / "report.html")
    return " ".join(re.sub(r"(?s)<style>.*</style>|<[^>]*>", " ", path.read_text("utf-8")).split())


def test_a_whole_participant_gives_the_papers_table_2(study):
    study = Study(study.root, "lipcmd")
    with SessionStore(study, "p01", simulated=False) as store:
        for slot in study.protocol.slots:
            store.save(slot, audio(tone(10)), Verdict())
    rows = sample_counts(study.protocol, study_statistics(study).people)
    assert {row.group: row.everyone for row in rows} == {
        "1 syllable": [600, 150],
        "2 syllables": [360, 90],
        "3 syllables": [240, 60],
        "Confusable words": [144, 36],
        "All words": [1200, 300],
    }


def test_the_counts_are_those_of_the_split_and_the_journals(study):
    enrol(study, "p02", "record")
    takes = record(study)
    review(study, [takes[0]], "reject")
    record(study, "p02", study.protocol.slots[:7], flags=("voice",))
    record(study, "p02", [HELP], reasons=("gap",))
    sides, text = split_rows(scan(study).rows, study.protocol.split), text_of(study)
    assert re.search(rf"All words 3 \S+ \S+ {len(sides.train)} {len(sides.test)} ", text)
    assert "p01 release 14 1 0 1 p02 record 7 8 7 2" in text
    assert "Of 23 takes, current or not: 14 good 7 flagged 2 rejected" in text
    assert "Slots filled 70%" in text
    assert "simulated" not in text


def test_simulated_takes_are_called_so_until_a_real_one_replaces_them(study):
    record(study, simulated=True)
    assert "These takes are simulated" in (text := text_of(study))
    assert "Current takes 15" in text
    record(study, slots=[HELP])
    assert "15 simulated takes from rehearsals left out" in (text := text_of(study))
    assert "Current takes 1 " in text


def test_an_empty_study_says_so_and_the_report_is_registered_for_withdrawal(study):
    (line,) = cli_json("report", study=study)
    path = study.root / "reports" / "mini.html"
    assert line == {"report": str(path), "takes": 0, "simulated": False}
    assert "No takes yet" in path.read_text("utf-8")
    assert list(withdraw(study, "p01").plan.outputs.derived) == [study.root / "reports/mini.html"]
    refused = cli("report", "-o", study.protocol_path, study=study, status=2)
    assert ".html" in refused.stderr


def test_takes_of_any_length_in_several_conditions_and_a_lost_file(study):
    study = make_study(study.root, extra="[conditions.near]\n[conditions.far]\nrepetitions = 2")
    figures = {"tone_dbfs": -200, "movement_start_seconds": 0.1, "movement_end_seconds": 0.5}
    with SessionStore(study, "p01", simulated=False) as store:
        store.save(Slot("help", "near", 1), audio(tone(100)), Verdict(flags=("duplicate",)))
        store.save(Slot("play", "far", 1), audio(tone(20 * 44100)), Verdict(figures=figures))
        lost = store.save(Slot("good bye", "far", 1), audio(tone(44100)), Verdict())
    (study.root / lost.path).unlink()
    text = text_of(study)
    assert "p01 release 3 18" in text
    assert "help play good bye p01 6 6 6 Missing, by condition near far p01 14 4" in text
    assert "first movement to the last median 0.40 s" in text
    assert "The whole take median 1.00 s" in text
    assert text.count("missing or damaged") == 1


def test_a_step_in_the_tone_shows_where_its_session_begins(study):
    record(study, slots=study.protocol.slots[:3], figures={"tone_dbfs": -20})
    record(study, slots=study.protocol.slots[3:4], figures={"tone_dbfs": -40})
    axis, (trace,) = tone_traces(study_statistics(study).people)
    heights = [float(point.split(",")[1]) for point in trace.line.split()]
    assert heights == [axis.down(-20)] * 3 + [axis.down(-40)]
    assert trace.session_starts == [75]


@pytest.mark.parametrize(("low", "high"), [(0, 0), (0, 2.5), (0, 61), (-91, -5), (-21.2, -19.1)])
def test_an_axis_covers_its_values_with_a_few_round_ticks(low, high):
    ticks = Axis.covering(low, high, 5).ticks
    assert ticks[0] <= low <= high <= ticks[-1]
    assert 2 <= len(ticks) <= 8


async def test_in_a_browser_words_stay_text_and_nothing_is_fetched(study):
    words = ['"><script>alert(1)</script>', "<img src=x onerror=alert(1)>", "{{ 7 * 7 }}", "你好"]
    study = make_study(study.root, words, 2)
    record(study, slots=study.protocol.slots[:-1], figures={"tone_dbfs": -20})
    write_report(study, path := study.root / "report.html")
    async with chromium() as browser:
        for viewport, scheme in ((DESKTOP, "light"), (PHONE, "dark")):
            page = await browser.open(path.as_uri(), viewport, color_scheme=scheme)
            assert await page.locator(".cells bdi").all_text_contents() == words
            assert await page.locator("script, link, [href], [src]:not([src^=data])").count() == 0
            assert await page.evaluate("[...document.images].map(i => i.naturalHeight)") == [68] * 4
            assert await page.evaluate("document.documentElement.scrollWidth") <= viewport["width"]
            ground = await page.evaluate("getComputedStyle(document.body).backgroundColor")
            assert (int(re.findall(r"\d+", ground)[0]) < 50) == (scheme == "dark")


@given(st.lists(st.text("ab あ\u0650م", max_size=40), unique=True), st.text("ab あ", max_size=60))
def test_no_two_words_get_the_same_label_and_none_is_too_wide(endings, opening):
    labels = word_labels(f"x{opening}{ending}" for ending in endings).values()
    assert len({(each.number, each.text) for each in labels}) == len(endings)
    assert all(cell_len(each.text) <= MAX_LABEL_WIDTH for each in labels)


def test_a_shortened_sentence_keeps_the_place_where_it_differs():
    texts = [each.text for each in word_labels(HARD_WORDS).values()]
    assert texts[:2] == HARD_WORDS[:2]
    kept = ["today", "tomorrow", "W", "W", "الْجُلُوسِ", "النَّوْمِ", "つけて", "けして"]
    assert all(part in text for part, text in zip(kept, texts[2:], strict=True)), texts


@pytest.mark.parametrize(
    "words", [HARD_WORDS[:2], [*HARD_WORDS, *map("word {}".format, range(45))]]
)
async def test_in_a_browser_labels_differ_and_neither_clip_nor_collide(study, words):
    extra = "".join(f"[conditions.{'far-' * 9}{n}]\n" for n in range(2))
    study = make_study(study.root, words, 1, 0.25, extra)
    figures = {"movement_start_seconds": 0.1, "movement_end_seconds": 0.2}
    record(study, slots=study.protocol.slots[::2], flags=("ends_late",), figures=figures)
    write_report(study, path := study.root / "report.html")
    async with chromium() as browser:
        for screen in SCREENS:
            page = await browser.open(path.as_uri(), screen)
            assert await label_faults(page) == []
        assert (await page.locator(".cells bdi").all_inner_texts())[:2] == words[:2]
        seen = await page.locator("main").inner_text()
        assert all(word in seen for word in study.protocol.labels)


async def test_in_a_browser_the_more_is_missing_the_stronger_is_the_shade(study):
    slots = study.protocol.slots
    record(study, slots=slots[:4] + slots[5:7])
    write_report(study, path := study.root / "report.html")
    colours = "cells => cells.map(cell => getComputedStyle(cell).backgroundColor)"
    async with chromium() as browser:
        for scheme in ("light", "dark"):
            page = await browser.open(path.as_uri(), color_scheme=scheme)
            cells = page.locator(".cells td[title]")
            assert await cells.all_inner_texts() == ["1", "3", "5"]
            shades = await cells.evaluate_all(colours)
            one, three, five = (sum(map(float, re.findall(r"[\d.]+", c))) for c in shades)
            assert one > three > five if scheme == "light" else one < three < five


async def test_in_a_browser_flagged_words_are_named_with_their_flags_and_people(study):
    enrol(study, "p02", "record")
    slots = study.protocol.slots
    record(study, slots=slots[:1], flags=("voice",))
    record(study, slots=slots[1:5])
    record(study, "p02", slots[5:7], flags=("ends_late",))
    record(study, "p02", slots[10:11], flags=("starts_early",))
    review(study, record(study, "p02", slots[11:12], flags=("voice",)), "reject")
    record(study, "p02", slots[12:13], reasons=("no_tone",))
    write_report(study, path := study.root / "report.html")
    async with chromium() as browser:
        page = await browser.open(path.as_uri())
        rows = await page.locator(".flagged tbody tr").all_inner_texts()
        assert [" ".join(row.split()) for row in rows] == [
            "play 2 of 2 ends late 2 p02 2",
            "help 1 of 5 voice 1 p01 1",
            "good bye 1 of 1 starts early 1 p02 1",
        ]
        assert "`" not in await page.locator("main").inner_text()


def test_a_take_in_which_nothing_moved_is_empty_until_it_is_overruled(study):
    takes = record(study, slots=study.protocol.slots[:2], flags=("no_movement",))
    assert "0 good 0 flagged 2 empty 0 rejected" in (text := text_of(study))
    assert "help 0 of 0 2 no movement&nbsp;2 p01&nbsp;2" in text
    assert "Current takes 0" in text
    review(study, takes, "restore")
    assert "2 good 0 flagged 0 rejected" in (text := text_of(study))
    assert "no movement" not in text


def test_a_take_that_was_corrected_in_recognize_is_not_called_empty(study):
    record(study, slots=[HELP, HELP._replace(repetition=UNPROMPTED)])
    assert "1 good 0 flagged 0 rejected" in text_of(study)


def test_a_take_that_was_redone_is_rejected_for_that_cause_and_its_slot_is_open(study):
    review(study, record(study, slots=[HELP]), "redo")
    assert "0 good 0 flagged 1 rejected" in (text := text_of(study))
    assert "redo 1 A person asked to record it again." in text
    assert "Current takes 0" in text


def test_a_flag_that_the_speech_mode_expects_is_no_fault(study):
    study = make_study(study.root, extra='[conditions.aloud]\nspeech = "voiced"')
    record(study, slots=study.protocol.slots[:1], flags=("voice",))
    record(study, slots=study.protocol.slots[5:6], flags=("no_voice",))
    assert "1 good 1 flagged 0 rejected" in (text := text_of(study))
    assert "Participants play 1 of 1 no voice&nbsp;1 p01&nbsp;1 Training" in text
    assert "Say it aloud" in text
    assert "Make no sound" not in text
