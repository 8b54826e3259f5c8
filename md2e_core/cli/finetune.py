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
    options.add_model(parser)


def run(arguments: Namespace) -> None:
    from md2e_core.train.finetune import finetune

    errors = finetune(options.source(arguments), arguments.output, arguments.model, arguments.steps)
    print(
        table(
            ["Held-back start", *SHOWN.values()],
            ([when, *map(figures.get, SHOWN)] for when, figures in errors.items()),
        )
    )
    if errors["after"]["abs_rel"] >= errors["before"]["abs_rel"]:
        print("The new model is no better: check the depth's units and its registration to colour.")
    print(f"Use it with model:={(arguments.output / 'model').resolve()}")
