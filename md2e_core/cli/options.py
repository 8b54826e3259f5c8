"""Options that several commands share."""

import re
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from md2e_core.errors import InputError
from md2e_core.estimator import DepthEstimator, ModelSettings
from md2e_core.messages.ranging import SENSORS
from md2e_core.picture.files import check_size
from md2e_core.system.strict import S, Strict, choices

if TYPE_CHECKING:
    from md2e_core.data.readers import Source


def size(text: str) -> tuple[int, int]:
    """WIDTHxHEIGHT."""
    if not (match := re.fullmatch(r"(\d+) ?[xX×] ?(\d+)", text.strip())):
        raise ArgumentTypeError(f"{text!r} is not a size such as 640x480")
    try:
        check_size(int(match[1]), int(match[2]))
    except InputError as error:
        raise ArgumentTypeError(str(error)) from error
    return int(match[1]), int(match[2])


def positive(text: str) -> int:
    if int(text) < 1:
        raise ArgumentTypeError("it must be at least 1")
    return int(text)


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument("--model", help=ModelSettings.model_fields["model"].description)


def add_estimator(parser: ArgumentParser) -> None:
    add_settings(parser, ModelSettings)


def estimator(arguments: Namespace) -> DepthEstimator:
    return DepthEstimator(**settings(arguments, ModelSettings).model_dump())


def add_settings(
    parser: ArgumentParser, group: type[Strict], *only: str, **defaults: object
) -> None:
    """One option for each of the group's fields, or for those named."""
    for name in only or group.model_fields:
        field = group.model_fields[name]
        flag, default = f"--{name.replace('_', '-')}", defaults.get(name, field.default)
        text = f"{field.description} Default: {default}." if default != "" else field.description
        if field.annotation is bool:
            parser.add_argument(flag, action=BooleanOptionalAction, default=default, help=text)
        elif isinstance(default, str):
            parser.add_argument(flag, choices=choices(field) or None, default=default, help=text)
        else:
            parser.add_argument(flag, type=type(default), default=default, metavar="N", help=text)


def settings(arguments: Namespace, group: type[S]) -> S:
    return group.checked({k: v for k, v in vars(arguments).items() if k in group.model_fields})


def add_recorded_camera(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--camera-info",
        metavar="TOPIC",
        help="default: the one beside the image; `none` ignores it",
    )
    parser.add_argument(
        "--anchor",
        action="append",
        default=[],
        metavar="TOPIC",
        help=f"what to anchor depth to, of the types {', '.join(SENSORS)}",
    )


def add_source(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data", type=Path, help="a bag, an index.csv or its folder, or a data set's folder"
    )
    parser.add_argument("--format", help="see docs/datasets.md (default: by what the path holds)")
    parser.add_argument(
        "--units-per-metre",
        type=float,
        dest="depth_scale",
        metavar="N",
        help="of stored depth, where the format does not say",
    )
    parser.add_argument("--image-topic", help="of a bag that has several")
    parser.add_argument("--depth-topic", help="of a bag that has several")
    parser.add_argument(
        "--only", nargs="+", default=(), metavar="SOURCE", help="keep these sources"
    )
    parser.add_argument("--split", type=Path, help="a text file that names the frames to keep")
    parser.add_argument(
        "--every", type=positive, default=1, metavar="N", help="keep every nth frame"
    )


def source(arguments: Namespace) -> "Source":
    from md2e_core.data.readers import Source, guess_format

    shared = {name: value for name, value in vars(arguments).items() if name in Source.model_fields}
    return Source.checked(
        shared
        | {"path": arguments.data, "format": arguments.format or guess_format(arguments.data)}
    )
