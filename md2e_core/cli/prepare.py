"""Download, build and self-check, so that the next start is quick and needs no network."""

from argparse import ArgumentParser, Namespace

from md2e_core.backends.cache import forget_rejections
from md2e_core.backends.compiled import built
from md2e_core.backends.protocol import Target
from md2e_core.backends.self_check import check_picture
from md2e_core.cli import options
from md2e_core.errors import BackendError
from md2e_core.picture.resize import network_shape


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--size",
        nargs="+",
        type=options.size,
        default=[(640, 480)],
        metavar="WxH",
        help="the cameras' picture sizes, once upright (default: 640x480)",
    )
    parser.add_argument("--retry", action="store_true", help="build again what failed before")
    options.add_estimator(parser)


def run(arguments: Namespace) -> None:
    if arguments.retry:
        forget_rejections()
    estimator = options.estimator(arguments)
    for width, height in arguments.size:
        picture = height, width
        estimator(check_picture(picture))
        if estimator.backend == "tensorrt":
            shape = network_shape(picture, estimator.model.spec.tokens[arguments.setting])
            try:
                built(estimator.model, Target("tensorrt", estimator.precision, shape, picture))
            except BackendError as error:
                print(f"{width}x{height} will be resized on the CPU: {error}")
        print(
            f"{width}x{height} is ready on {estimator.backend} {estimator.precision}, and "
            "passed its self-check"
        )
