import re

import pytest

from lipcmd_collect.dataset.report.charts import Axis, sample_counts, tone_traces
from lipcmd_collect.dataset.report.page import write_report
from lipcmd_collect.dataset.report.statistics import study_statistics
from lipcmd_collect.dataset.scan import scan
from lipcmd_collect.dataset.split import split_rows
from lipcmd_collect.protocol.model import Slot
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.study.corrections.reviews import review
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.participants.enrolment import enrol
from lipcmd_collect.study.store import SessionStore
from lipcmd_collect.study.withdrawal.erasure import withdraw
from tests.support.browser import DESKTOP, PHONE, chromium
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
    assert "Of 23 takes, current or not: 14 good 7 doubted 2 rejected" in text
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
