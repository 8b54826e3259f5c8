"""Adapt a model to your own robot, from a bag or a folder with depth."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from md2e_core.cli import options
from md2e_core.evaluation.tables import table

SHOWN = {"frames": "Frames", "abs_rel": "AbsRel", "rmse": "RMSE (m)", "delta1": "δ1"}


def add_arguments(parser: ArgumentParser) -> None:
    options.add_source(parser)
    parser.add_argument(
        "--output",
        "-o",
        type=Path,
        required=True,
        help="the run's folder; the result is OUTPUT/model",
    )
    parser.add_argument(
        "--steps",
        type=options.positive,
        help="of two frames each (default: one a frame, 120 to 1200)",
    )
    parser.add_argument(
        "--trust-depth", action="store_true", help="train even on depth that looks wrong"
    )
    options.add_model(parser)


def run(arguments: Namespace) -> None:
    from md2e_core.train.finetune import finetune

    source, output = options.source(arguments), arguments.output
    outcome = finetune(source, output, arguments.model, arguments.steps, arguments.trust_depth)
    rows = ([when, *map(figures.get, SHOWN)] for when, figures in outcome._asdict().items())
    print(table(["Held-back start", *SHOWN.values()], rows))
    if outcome.better:
        print(f"Use it with model:={(output / 'model').resolve()}")
    else:
        print(f"{output / 'model'} is no better than the model it began with: keep to that one.")
