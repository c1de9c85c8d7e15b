"""An answer of `recognize`, as JSON and as text."""

from collections.abc import Sequence

from lipcmd_collect.models.continuous.segment import StreamResult
from lipcmd_collect.models.recognizer import Answer, Recognizer
from lipcmd_collect.signals.verdict import Verdict

RecordAndText = tuple[dict[str, object], str]


def describe_utterance(recognizer: Recognizer, result: StreamResult) -> RecordAndText:
    start, end, answer, verdict, signals = result
    record, text = describe(recognizer, answer, verdict, signals)
    return record | {"start_seconds": start, "end_seconds": end}, f"{start:.1f}-{end:.1f} s  {text}"


def describe(
    recognizer: Recognizer,
    answer: Answer,
    verdict: Verdict,
    read: Sequence[str] | None = None,
) -> RecordAndText:
    """`read` has the signals that the answer rests on."""
    record: dict[str, object] = {
        "word": None,
        "probability": None,
        "top": [each._asdict() for each in answer.candidates],
        "reasons": verdict.reasons,
        "flags": verdict.flags,
        "simulated": recognizer.card.simulated,
    }
    remarks = f"  [{', '.join(verdict.flags)}]" if verdict.flags else ""
    if read is not None and len(recognizer.card.signals) > 1:
        record["signals"] = list(read)
        remarks += f"  [{read[0]} alone]" if len(read) == 1 else ""
    if not answer.candidates:
        why = verdict.advice_on("no_movement") if verdict.imported else verdict.advice
        return record, f"no word. {why}{remarks}"
    best, *others = answer.candidates
    if not answer.known:
        return record, f"no word. It is none of the model's words; {best.word} is nearest.{remarks}"
    runners_up = ", ".join(f"{each.word} {each.probability:.0%}" for each in others)
    return record | best._asdict(), f"{best.word} {best.probability:.0%}  ({runners_up}){remarks}"
