"""Render procedural scenes with exact depth, sky and intrinsics, in the index.csv form."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from md2e_core.cli import options
from md2e_core.errors import InputError
from md2e_core.picture.files import check_size

MAX_PIXELS = 3840 * 2160


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--output", "-o", type=Path, required=True, help="the new folder")
    parser.add_argument("--frames", type=options.positive, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--size", type=options.size, default=(512, 384), metavar="WxH")


def run(arguments: Namespace) -> None:
    from md2e_core.data.render.frames import write_frames

    if arguments.seed < 0:
        raise InputError("--seed must not be negative")
    width, height = arguments.size
    check_size(width, height, MAX_PIXELS)
    write_frames(arguments.output.resolve(), arguments.seed, arguments.frames, width, height)
    print(f"wrote {arguments.output / 'index.csv'}")
