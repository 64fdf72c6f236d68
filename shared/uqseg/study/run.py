"""`uqseg compare`: from labelled scans to one report on every method."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from .. import __version__
from ..configs import Request
from ..console import log
from ..data.cases import SPLITS
from ..errors import UqsegError
from ..files import as_path, check_writable
from ..launch import refuse_torchrun
from ..options import as_flag, one_of
from ..results.case_files import SIMULATED_NOTE
from .blocks import Section, Table
from .examples import ExampleView
from .models import StudyModels
from .plan import Entry, Workflows
from .report import REPORT, write_report
from .result import Result
from .scoring import Scorer


def run_study(
    *,
    bundle: str,
    bundle_root: Any,
    dataset_dir: Any,
    model_dir: Any,
    output_dir: Any,
    request: Request,
    entries: Sequence[Entry],
    example_view: ExampleView,
    paper_section: Callable[[Sequence[Result], bool], Section],
    published: Any,
) -> None:
    """
    Args:
        paper_section: the paper's own tables and figures, from the results and whether to show its numbers too.
    """
    folder = as_path(output_dir)
    if all(entry.ablation for entry in entries):
        raise UqsegError("--method names nothing to compare. Name some methods, or all.")
    refuse_torchrun("A comparison")
    check_writable(folder, "--output_dir")
    workflows = Workflows(as_path(bundle_root), as_path(dataset_dir), request)
    scorer = Scorer(workflows, folder / "cache", example_view)
    with _each_line_once():
        models = StudyModels(workflows, as_path(model_dir), bundle, entries)
        split = _check_evaluation(scorer, entries[0])
        if not models.check().patients.get(split, True):
            raise UqsegError(f"No patient is in the {split} split. Raise --{split}_share, or choose another --split.")
        trained = {entry.name: models.ensure(entry) for entry in entries}
        by_name: dict[str, Result] = {}
        for model in {model.folder: model for model in trained.values()}.values():
            users = [entry for entry in entries if trained[entry.name].folder == model.folder]
            by_name |= {result.name: result for result in scorer.score(model, users)}

    results = [_without(by_name[entry.name], scorer.failed) for entry in entries]
    paper = paper_section(results, as_flag(published))
    settings = {"preset": ", ".join(path.stem for path in request.overlays) or "none", "uqseg": __version__}
    settings |= {key: value for key, value in request.options.items() if not key.endswith(("_dir", "_file"))}
    findings = write_report(folder, results, paper, failed=scorer.failed, settings=settings)

    for block in [*findings.filled, *(paper.filled if as_flag(published) else [])]:
        if isinstance(block, Table):
            log.info(f"\n{block.as_text()}")
    if results[0].model.simulated:
        log.info(f"\n{SIMULATED_NOTE}.")
    log.info(f"\nReport: {folder / REPORT}")
    if scorer.failed:
        raise UqsegError(f"{next(iter(scorer.failed.values()))} ({len(scorer.failed)} failed; see {folder / REPORT})")


def _check_evaluation(scorer: Scorer, entry: Entry) -> str:
    """Refuse bad options of evaluation before any training, and return the split to score."""
    part = scorer.open(entry).parser.get_parsed_content
    part("check_options")
    return one_of("split", part("split"), ("all", *SPLITS))


def _without(result: Result, failed: Mapping[str, str]) -> Result:
    return replace(result, cases=[case for case in result.cases if case["case"] not in failed])


@contextmanager
def _each_line_once() -> Iterator[None]:
    """Every workflow that a study runs would say the same about the data."""
    said: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        message = record.getMessage()
        new = message not in said
        said.add(message)
        return new

    log.addFilter(is_new)
    try:
        yield
    finally:
        log.removeFilter(is_new)
