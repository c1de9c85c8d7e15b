"""`bench`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from lipcmd_collect.cli.model_options import (
    SCHEMES_HELP,
    SIMULATED,
    DataOptions,
    LearningOptions,
    NetworkOptions,
    OutOption,
)
from lipcmd_collect.cli.options import CommonOptions, flag, option
from lipcmd_collect.cli.output import lines, notify, progress_bar, table
from lipcmd_collect.errors import UsageError
from lipcmd_collect.names import counted, short_list, takes_text

if TYPE_CHECKING:
    from lipcmd_collect.models.benchmark.results import BenchResult
    from lipcmd_collect.models.benchmark.runner import Benchmark
    from lipcmd_collect.models.benchmark.tables import ResultTables

_MAX_SEEDS = 100

ModelsOption = Annotated[
    str | None,
    option(
        "LIST",
        "With commas: built-in models such as rf, lipreader and compact, or all of them, or your "
        "own as FILE.py:NAME. Default: those that suit this machine.",
    ),
]
InputOption = Annotated[
    str | None,
    option(
        "NAME",
        "What your own model reads, such as baseband or mouth; or a built-in network to be like.",
        "--input",
    ),
]
PredictionsOption = Annotated[
    list[Path] | None,
    option("FILE", "Score a table with the columns id and prediction; repeat it for more."),
]
ShotsOption = Annotated[
    str | None, option("LIST", "Takes of each word to adapt with. Default: 6, but none with +all.")
]
SeedsOption = Annotated[
    str | None, option("LIST", "Repeat the training: with these seeds, or this many times.")
]


def bench(
    common: CommonOptions,
    source: DataOptions,
    learning: LearningOptions,
    network: NetworkOptions,
    models: ModelsOption = None,
    user_input: InputOption = None,
    predictions: PredictionsOption = None,
    scheme: Annotated[str, option("S", f"{SCHEMES_HELP}. Here also 5-fold, or any k.")] = "paper",
    fold: Annotated[list[str] | None, option("NAME", "Only this fold; repeat it for more.")] = None,
    shots: ShotsOption = None,
    seeds: SeedsOption = None,
    shuffle_labels: Annotated[
        bool, flag("--shuffle-labels", "A control: every model should fall to chance.")
    ] = False,
    dry_run: Annotated[
        bool, flag("--dry-run", "Only say how long it would take, and write the folds' table.")
    ] = False,
    out: OutOption = None,
) -> None:
    """Score and compare models, ours or yours, and write a paper's tables."""
    from lipcmd_collect.dataset.schemes import holds_out, scheme_named
    from lipcmd_collect.extras import require_extra
    from lipcmd_collect.models import paths
    from lipcmd_collect.models.benchmark import plan, report
    from lipcmd_collect.models.benchmark.model_list import models_listed

    if trains := models is not None or not predictions:
        require_extra("models", "`bench`")
    out = out and paths.require_out_folder(out)
    if dry_run and out and (out / report.JSON_FILE).exists():
        raise UsageError(
            f"{out} holds a report, and --dry-run would replace its folds.", "Give another --out."
        )
    dataset = source.open(common)
    scheme = scheme_named(scheme, dataset.protocol, k_fold=True)
    names = [] if models is None else models_listed(models, dataset.protocol)
    counts = plan.default_shots(scheme) if trains else []
    running = replace(
        plan.plan_folds(
            dataset, scheme, fold or (), _numbers("--shots", shots) if shots else counts
        ),
        options=network.added_to(learning.options(), dataset),
        seeds=_seeds(seeds, learning.seed),
        shuffle_labels=shuffle_labels,
        device=learning.device,
        progress=progress_bar,
    )
    if shots and any(running.shots) and not holds_out(scheme):
        running.notes.append(
            f"--shots is not used: {scheme} holds out no person, session or condition to adapt "
            "to. For that, choose a --scheme such as participants."
        )
    given = plan.given_results(running, predictions or (), notify)
    running = plan.with_user_networks(running, names, user_input)
    read = "the study's current takes" if dataset.root == dataset.study_root else "the release"
    takes, folds = takes_text(len(dataset), dataset.simulated), counted(len(running.folds), "fold")
    notify(
        lines(f"Reading {read}: {dataset.name}, {takes}. Scheme {scheme}, {folds}.", *running.notes)
    )
    if trains and (dry_run or not names):
        names = names or _default_models(running)
        _notify_duration(running, names)
    reports, stem = paths.output_dir(dataset, "reports"), f"{dataset.name}-bench"
    folder = out or paths.new_folder(reports, stem)
    if dry_run:
        report.write_folds(running, folder)
        path = folder / report.FOLDS_FILE
        common.show({"models": names, "folds": str(path.absolute())}, f"Folds: {path}")
    else:
        _run(common, running, names, scheme, folder, given)


def _default_models(running: "Benchmark") -> list[str]:
    from lipcmd_collect.models.benchmark.model_list import default_models, models_listed
    from lipcmd_collect.models.training.distributed import single_process

    protocol, device = running.dataset.protocol, single_process(running.device, "bench").device.type
    names = default_models(protocol, gpu=device != "cpu")
    more = len(models_listed("all", protocol)) - len(names)
    others = f" `--models all` adds {more} that are slow there." if more else ""
    notify(f"Models for this {device.upper()}: {', '.join(names)}.{others}")
    return names


def _notify_duration(running: "Benchmark", names: Sequence[str]) -> None:
    from lipcmd_collect.models.benchmark.estimate import duration_text, estimate_seconds

    seconds = estimate_seconds(running, names)
    notify(f"It should take {duration_text(seconds)}. Ctrl-C keeps the results so far.")


def _run(
    common: CommonOptions,
    running: "Benchmark",
    names: Sequence[str],
    scheme: str,
    folder: Path,
    given: Sequence["BenchResult"],
) -> None:
    from lipcmd_collect.models.benchmark.report import PAGE_FILE, facts_of, run_with_report

    facts = facts_of(running, scheme) | {"report": str(folder.absolute() / PAGE_FILE)}
    widths = {
        "model": max(15, *map(len, [*names, *(each.model for each in given)])),
        "features": 14,
    }
    if running.folds[0].name != "paper":
        widths |= {"fold": max(5, *(len(each.name) for each in running.folds)), "shots": 5}
    if len(running.seeds) > 1 or len({each.seed for each in given}) > 1:
        widths["seed"] = 4
    shown: list[BenchResult] = []
    said = len(running.notes)

    def line(cells: dict[str, object], score: object) -> str:
        return "  ".join(
            [*(f"{cells[n]!s:<{width}}" for n, width in widths.items()), f"{score!s:>25}"]
        )

    def show(each: "BenchResult") -> None:
        shown.append(each)
        seed = "mean" if each.by_seed else "" if each.seed is None else each.seed
        spread = "" if each.sd is None else f"  SD {each.sd:.1%}"
        text = line(each._asdict() | {"seed": seed}, each.score) + spread
        common.show(facts | each.summary(), text)

    def end(tables: "ResultTables") -> None:
        left = [f"{name} ({reads})" for name, reads in running.unfinished(names, shown)]
        notify(
            lines(
                _comparisons_text(tables),
                *running.notes[said:],
                bool(left) and f"Not finished: {short_list(left)}",
                f"Chance is {facts['chance']:.1%}.",
                running.dataset.simulated and SIMULATED,
                f"Report: {folder / PAGE_FILE}, with JSON, CSV and LaTeX beside it",
            )
        )

    common.show(None, line({name: name for name in widths}, "accuracy (95% interval)"))
    run_with_report(running, names, scheme, folder, show, given, end)


def _comparisons_text(tables: "ResultTables") -> str:
    from lipcmd_collect.models.benchmark.comparison import p_text

    if not (pairs := tables.against_best):
        return ""
    rows = (
        (
            *(tables.title(pair.other), f"{100 * pair.difference:5.1f}"),
            *(pair.wins, pair.ties, pair.losses, p_text(pair.p), p_text(pair.p_holm)),
        )
        for pair in pairs
    )
    headings = ("against", "points", "wins", "ties", "losses", "p", "Holm's p")
    rank = "scores highest" if pairs[0].difference else "shares the best score"
    best = f"{tables.title(pairs[0].better)} {rank}. {pairs[0].method}"
    return f"\n{best}\n{table(headings, rows)}\n"


def _seeds(typed: str | None, first: int) -> list[int]:
    """One number is a count, since one seed is `--seed`."""
    numbers = _numbers("--seeds", "1" if typed is None else typed)
    if len(numbers) == 1:
        numbers = list(range(first, min(first + numbers[0], first + _MAX_SEEDS + 1, 2**32)))
    if not 0 < len(seeds := list(dict.fromkeys(numbers))) <= _MAX_SEEDS:
        raise UsageError(
            f"--seeds must ask for 1 to {_MAX_SEEDS} runs.",
            "Give a count such as 3, or a list: 0,1,2.",
        )
    return seeds


def _numbers(name: str, typed: str) -> list[int]:
    parts = typed.replace(",", " ").split()
    if not all(part.isdecimal() and len(part) < 10 for part in parts):
        raise UsageError(f'{name} "{typed}" is not a list of counts.', "Give one such as 1,3,6.")
    return list(map(int, parts))
