"""Writing the report: one file that needs no network and runs no script."""

from collections import Counter
from datetime import date
from functools import partial
from pathlib import Path

from lipcmd_collect import __version__
from lipcmd_collect.dataset.report import charts
from lipcmd_collect.dataset.report.labels import word_labels
from lipcmd_collect.dataset.report.statistics import StudyStatistics, study_statistics
from lipcmd_collect.dataset.report.templates import load_template
from lipcmd_collect.files.disk import write_durably
from lipcmd_collect.signals.acoustic.image import BRIGHTEST_DB, COLOURS, DARKEST_DB, row_axis
from lipcmd_collect.signals.verdict import FILE_ADVICE, session_advice
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.provenance import Provenance, writing_outputs

MAX_WORDS_DRAWN = 200  # More could not be read. The tables count every word.
_REVIEW_ADVICE = {
    "review": "A person rejected it afterwards.",
    "redo": "A person asked to record it again.",
}


def write_report(study: Study, path: Path) -> StudyStatistics:
    found = study_statistics(study)
    page = load_template(Path(__file__).with_name("page.html")).render(_contents(study, found))
    sessions = (each.permanent_id for each in found.sessions)
    made_from = Provenance.of(study, (each.id for each in found.people), sessions)
    with writing_outputs(study, [path], "report", made_from):
        write_durably(path, page.encode())
    return found


def _contents(study: Study, found: StudyStatistics) -> dict[str, object]:
    protocol, sessions = study.protocol, found.sessions
    words = protocol.active_words[:MAX_WORDS_DRAWN]
    slots_per_word = sum(map(protocol.repetitions_in, protocol.conditions))
    lengths_vary = len({length for each in found.lengths.values() for length in each}) > 1
    movements = charts.box_plot(found.movements, words)
    recorded = {cause for session in sessions if not session.imported for cause in session.causes}
    advice = session_advice(beep=protocol.has_audio)
    prompted = {cause: str(advice[cause]) for cause in recorded & advice.keys()}
    return {
        "name": study.name,
        "protocol": protocol,
        "statistics": found,
        "words": words,
        "labels": word_labels([*protocol.labels, *found.lengths, *found.flagged]),
        "sessions": sessions,
        "slots_per_word": slots_per_word,
        "slots_by_word": dict.fromkeys(words, slots_per_word),
        "slots_by_condition": Counter(slot.condition for slot in protocol.slots),
        "filled": sum(person.by_word.total() for person in found.people),
        "seconds": sum(map(sum, found.lengths.values())),
        "outcomes": sum((session.outcomes for session in sessions), Counter[str]()),
        "causes": sum((session.causes for session in sessions), Counter[str]()),
        "advice": FILE_ADVICE | prompted | _REVIEW_ADVICE,
        "tones": charts.tone_traces(found.people),
        "movements": movements,
        "lengths": charts.box_plot(found.lengths, words) if lengths_vary or not movements else None,
        "sample_counts": charts.sample_counts(protocol, found.people),
        "map_data_urls": partial(charts.map_data_urls, study),
        "film_chart": charts.film_chart,
        "row_axis": row_axis(protocol.stimulus),
        "one_tone": len(set(protocol.stimulus.band_hz)) == 1,
        "scale": (DARKEST_DB, BRIGHTEST_DB, [f"#{rgb.tobytes().hex()}" for rgb in COLOURS[::17]]),
        "made": f"{date.today()} by lipcmd-collect {__version__}",
    }
