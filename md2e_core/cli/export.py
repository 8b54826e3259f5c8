"""Write a model folder that needs no network, and optionally a plain ONNX file."""

import shutil
from argparse import ArgumentParser, Namespace
from pathlib import Path

from md2e_core.cli import options
from md2e_core.model.folder import ENCODER, SPEC, ModelFolder
from md2e_core.picture.resize import network_shape
from md2e_core.system.files import atomic, require_new, sha256


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--output", "-o", type=Path, required=True, help="the new folder")
    parser.add_argument(
        "--onnx",
        type=options.size,
        metavar="WxH",
        help="also write md2e.onnx, in FP32 with its weights, for pictures of this size",
    )
    options.add_model(parser)


def run(arguments: Namespace) -> None:
    model = ModelFolder(arguments.model)
    require_new(arguments.output)
    files = {name: model.path / name for name in model.spec.sha256} | {
        ENCODER: model.encoder_file()
    }
    with atomic(arguments.output.resolve()) as folder:
        folder.mkdir()
        for name, file in files.items():
            shutil.copyfile(file, folder / name)
        spec = model.spec.model_copy(
            update={"sha256": {name: sha256(file) for name, file in files.items()}}
        )
        (folder / SPEC).write_text(spec.model_dump_json(indent=2) + "\n", encoding="utf-8")
        if arguments.onnx:
            from md2e_core.backends.graph import network_graph

            shape = network_shape(arguments.onnx[::-1], spec.tokens["default"])
            (folder / "md2e.onnx").write_bytes(network_graph(model, shape).serialize())
            print(f"md2e.onnx takes uint8 RGB (1, {shape[0]}, {shape[1]}, 3)")
    print(f"wrote {arguments.output}")
