"""Label photographs with a model's depth, sky and ground, as training data for another."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from md2e_core import DepthStream, InputError
from md2e_core.cli import options
from md2e_core.cli.inputs import list_inputs
from md2e_core.data.index_writer import write_index
from md2e_core.data.model_labels import model_labels
from md2e_core.data.sample import Truth
from md2e_core.estimator import ModelSettings
from md2e_core.messages.settings import LensSettings
from md2e_core.picture.files import read_picture
from md2e_core.scale.evidence import StreamSettings
from md2e_core.system.files import require_new
from md2e_core.system.note_tally import NoteTally


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="a picture or a folder of them")
    parser.add_argument("--output", "-o", type=Path, required=True, help="the new folder")
    parser.add_argument(
        "--every", type=options.positive, default=1, metavar="N", help="keep every nth picture"
    )
    options.add_settings(parser, ModelSettings, model="large")
    for group in (LensSettings, StreamSettings):
        options.add_settings(parser, group)


def run(arguments: Namespace) -> int:
    require_new(arguments.output)
    files = [Path(str(item.source)) for item in list_inputs(arguments.inputs)][:: arguments.every]
    fov = options.settings(arguments, LensSettings).horizontal_fov
    stream, notes, failures = DepthStream(options.estimator(arguments)), NoteTally(), []
    stream.settings = options.settings(arguments, StreamSettings)

    def labelled() -> Iterator[tuple[Truth, dict[str, object]]]:
        for file in tqdm(files, "labelling", unit="picture", disable=None):
            try:
                truth, said = model_labels(stream, read_picture(file), fov)
            except InputError as error:
                failures.append(file)
                tqdm.write(f"md2e: {file}: {error}", sys.stderr)
                continue
            notes.add(said)
            if truth:
                yield truth, {"source": "model-labelled"}

    count = write_index(arguments.output.resolve(), labelled())
    notes.say()
    print(f"wrote {arguments.output / 'index.csv'}, with {count} of {len(files)} pictures")
    return int(bool(failures))
