"""Adapt a model to your own robot, from bags of its camera and TF, or from data with depth."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from md2e_core.cli import options
from md2e_core.data.labelling import Labelling
from md2e_core.errors import InputError
from md2e_core.evaluation.tables import table
from md2e_core.messages.settings import CameraSettings, LensSettings
from md2e_core.scale.evidence import StreamSettings

SHOWN = {"frames": "Frames", "abs_rel": "AbsRel", "rmse": "RMSE (m)", "delta1": "δ1"}
STREAM = ("rotation", "camera_height")


def add_arguments(parser: ArgumentParser) -> None:
    options.add_source(parser)
    parser.add_argument("more", nargs="*", type=Path, metavar="BAG", help="of the same camera")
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
    depth = parser.add_mutually_exclusive_group()
    depth.add_argument(
        "--trust-depth", action="store_true", help="train even on depth that looks wrong"
    )
    depth.add_argument(
        "--ignore-depth", action="store_true", help="label a bag as if it had no depth"
    )
    options.add_settings(parser, Labelling, "teacher", "label_rate")
    options.add_recorded_camera(parser)
    options.add_settings(parser, CameraSettings)
    options.add_settings(parser, LensSettings)
    options.add_settings(parser, StreamSettings, *STREAM)


def _labelling(arguments: Namespace) -> Labelling:
    return Labelling.checked(
        {
            "bags": list(dict.fromkeys(p.resolve() for p in (arguments.data, *arguments.more))),
            "anchors": arguments.anchor,
            "camera": options.settings(arguments, CameraSettings),
            "lens": options.settings(arguments, LensSettings),
            "stream": {name: getattr(arguments, name) for name in STREAM},
        }
        | {name: value for name, value in vars(arguments).items() if name in Labelling.model_fields}
    )


def run(arguments: Namespace) -> None:
    from md2e_core.data.readers.bag import has_depth
    from md2e_core.train.finetune import finetune, finetune_without_depth, is_better

    source, output = options.source(arguments), arguments.output
    common = output, arguments.model, arguments.steps
    paths = [source.path, *arguments.more]
    if source.format != "bag" and (arguments.more or arguments.ignore_depth):
        raise InputError(f"{source.path} is not a bag, and only bags can be labelled or combined")
    # Each bag is opened, so that a wrong name is found before the others are labelled.
    with_depth = [path for path in paths if source.format != "bag" or has_depth(path)]
    if arguments.ignore_depth or not (with_depth or source.depth_topic):
        outcomes = finetune_without_depth(_labelling(arguments), *common)
    elif arguments.more:
        raise InputError("depth is taken from one bag only: give one, or add --ignore-depth")
    else:
        outcomes = finetune(source, *common, arguments.trust_depth)
    rows = (
        [against, when, *map(figures.get, SHOWN)]
        for against, *both in outcomes
        for when, figures in zip(("before", "after"), both, strict=True)
    )
    print(table(["Held-back start, against", "Model", *SHOWN.values()], rows))
    if is_better(outcomes):
        print(f"Use it with model:={(output / 'model').resolve()}")
    else:
        print(f"{output / 'model'} is no better than the model it began with: keep to that one.")
