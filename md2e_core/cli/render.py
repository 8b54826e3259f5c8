"""Render procedural scenes with exact depth, sky, ground and intrinsics, in the index.csv form."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from md2e_core.cli import options
from md2e_core.errors import InputError
from md2e_core.picture.files import check_size
from md2e_core.system.files import require_new

MAX_PIXELS = 3840 * 2160


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--output", "-o", type=Path, required=True, help="the new folder")
    parser.add_argument("--frames", type=options.positive, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--size", type=options.size, default=(512, 384), metavar="WxH")
    parser.add_argument(
        "--models", type=Path, help="a folder of Gazebo models and worlds, .sh3f, .obj or .glb"
    )
    parser.add_argument("--photographs", type=Path, help="a folder of pictures, for textures")
    parser.add_argument("--places", nargs="+", metavar="KIND", help="only these, such as room")


def run(arguments: Namespace) -> None:
    from md2e_core.data.render.frames import write_frames
    from md2e_core.data.render.library import Library
    from md2e_core.data.render.places import BY_NAME, PLACES

    if arguments.seed < 0:
        raise InputError("--seed must not be negative")
    if unknown := set(arguments.places or ()) - BY_NAME.keys():
        raise InputError(f"there is no place {min(unknown)!r}: choose from {', '.join(BY_NAME)}")
    places = [BY_NAME[name] for name in arguments.places] if arguments.places else PLACES
    width, height = arguments.size
    check_size(width, height, MAX_PIXELS)
    require_new(output := arguments.output.resolve())
    library = Library(arguments.models, arguments.photographs)
    write_frames(output, arguments.seed, arguments.frames, width, height, library, places)
    print(f"wrote {arguments.output / 'index.csv'}")
