"""Measure depth against ground truth, with no scale alignment."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from md2e_core.cli import options
from md2e_core.system.files import require_new


def add_arguments(parser: ArgumentParser) -> None:
    options.add_source(parser)
    parser.add_argument(
        "--output", "-o", type=Path, help="a new folder for the full report, as Markdown and JSON"
    )
    parser.add_argument("--calibrated", action="store_true", help="give the true intrinsics")
    options.add_estimator(parser)


def run(arguments: Namespace) -> None:
    from md2e_core.data.readers import list_samples
    from md2e_core.evaluation.report import source_table, write_report
    from md2e_core.evaluation.scoring import score_samples

    if arguments.output:
        require_new(arguments.output)
    samples, estimator = list_samples(options.source(arguments)), options.estimator(arguments)
    scores = score_samples(estimator, samples, arguments.calibrated)
    print(source_table(scores))
    if len(scores) < len(samples):
        print(f"{len(samples) - len(scores)} of {len(samples)} frames could not be measured")
    if arguments.output:
        write_report(arguments.output.resolve(), estimator, scores, arguments.calibrated)
        print(f"wrote {arguments.output / 'report.md'}")
