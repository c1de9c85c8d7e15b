"""`bench`."""

from typing import Annotated

from lipcmd_collect.cli.model_options import (
    SIMULATED,
    DataOptions,
    LearningOptions,
    NetworkOptions,
    OutOption,
    SchemeOption,
)
from lipcmd_collect.cli.options import CommonOptions, flag, option
from lipcmd_collect.cli.output import lines, notify, progress_bar
from lipcmd_collect.errors import UsageError
from lipcmd_collect.names import short_list


def bench(
    common: CommonOptions,
    source: DataOptions,
    learning: LearningOptions,
    network: NetworkOptions,
    models: Annotated[
        str,
        option(
            "LIST",
            "With commas: dt, rf, lr, knn, svm, alexnet, vgg16, resnet18, lipreader, "
            "lipreader-no-pd, lipreader-no-am, compact.",
        ),
    ] = "all",
    scheme: SchemeOption = "paper",
    fold: Annotated[list[str] | None, option("NAME", "Only this fold; repeat it for more.")] = None,
    shots: Annotated[
        str, option("LIST", "Takes a word to adapt with, where a fold has any.")
    ] = "6",
    shuffle_labels: Annotated[
        bool, flag("--shuffle-labels", "A control: every model should fall to chance.")
    ] = False,
    out: OutOption = None,
) -> None:
    """Score the paper's models, and write its tables."""
    from lipcmd_collect.extras import require_extra
    from lipcmd_collect.models import paths
    from lipcmd_collect.models.benchmark.report import (
        JSON_FILE,
        PAGE_FILE,
        facts_of,
        run_with_report,
    )
    from lipcmd_collect.models.benchmark.results import BenchResult
    from lipcmd_collect.models.benchmark.runner import Benchmark
    from lipcmd_collect.models.registry import models_named
    from lipcmd_collect.models.selection import folds_named

    require_extra("models", "`bench`")
    names, counts, dataset = models_named(models), _numbers(shots), source.open(common)
    folds = folds_named(dataset.folds(scheme), fold or ())
    running = Benchmark(
        dataset,
        folds,
        network.added_to(learning.options(), dataset),
        counts,
        shuffle_labels,
        learning.device,
        progress_bar,
    )
    reports, stem = paths.output_dir(dataset, "reports"), f"{dataset.name}-bench"
    folder = paths.outside_release(dataset, out) if out else paths.new_folder(reports, stem)
    facts = facts_of(running, scheme) | {"report": str(folder.absolute() / PAGE_FILE)}
    fold_width = 0 if folds[0].name == "paper" else max(5, *(len(each.name) for each in folds))

    def line(model: str, features: str, fold: str, shots: object, score: object) -> str:
        middle = f"{fold:<{fold_width}}  {shots:>5}  " if fold_width else ""
        return f"{model:<15}  {features:<14}  {middle}{score!s:>25}"

    common.show(None, line("model", "features", "fold", "shots", "accuracy (95% interval)"))
    where = f"Report: {folder / PAGE_FILE}, and {JSON_FILE} beside it"
    ending = lines(f"Chance is {facts['chance']:.1%}.", dataset.simulated and SIMULATED, where)
    shown: list[BenchResult] = []

    def show(each: BenchResult) -> None:
        shown.append(each)
        text = line(each.model, each.features, each.fold, each.shots, each.score)
        common.show(each.summary() | facts, text)

    try:
        run_with_report(running, names, scheme, folder, show)
    except KeyboardInterrupt:
        if shown:
            left = [f"{name} ({reads})" for name, reads in running.unfinished(names, shown)]
            notify(lines(bool(left) and f"Not finished: {short_list(left)}", ending))
        raise
    notify(ending)


def _numbers(typed: str) -> list[int]:
    parts = typed.replace(",", " ").split()
    if not all(part.isdecimal() and len(part) < 5 for part in parts):
        raise UsageError(f'--shots "{typed}" is not a list of counts.', "Give one such as 1,3,6.")
    return list(map(int, parts))
