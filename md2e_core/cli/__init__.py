"""The `md2e` command. Each subcommand is one file, with `add_arguments` and `run`."""

import argparse
import io
import logging
import sys
from collections.abc import Callable, Sequence
from importlib import import_module, metadata

from tqdm import tqdm

from md2e_core.errors import Md2eError
from md2e_core.system.memory import reuse_large_buffers

COMMANDS = (
    "infer",
    "bag",
    "prepare",
    "export",
    "doctor",
    "benchmark",
    "evaluate",
    "finetune",
    "render",
    "label",
)
TRAINING_MODULES = {
    "torch",
    "timm",
    "tensorboard",
    "embreex",
    "h5py",
    "scipy",
    "onnxscript",
    "trimesh",
}


def guarded(run: Callable[[], int | None], reuse_buffers: bool = True) -> int:
    """The exit status of `run`, with what a user can put right said in one line."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("md2e").setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A file's name may be in any encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    if reuse_buffers:
        reuse_large_buffers()
    try:
        return run() or 0
    except (Md2eError, OSError) as error:
        text = str(error)
        if isinstance(error, OSError) and error.filename:
            text = f"{error.filename}: {error.strerror}"
        tqdm.write(f"md2e: {text}", sys.stderr)  # Clear of a progress bar that is still open.
    except MemoryError:
        print("md2e: there is not enough memory for this", file=sys.stderr)
    except ModuleNotFoundError as error:
        if error.name not in TRAINING_MODULES:
            raise
        print(
            f"md2e: this needs {error.name}: install md2e_ros again as you did, with its `train` "
            "extra, such as `pip install 'PATH[train]'`",
            file=sys.stderr,
        )
    except KeyboardInterrupt:
        return 130
    return 1


def _version() -> str:
    installed = next(iter(metadata.distributions(name="md2e_ros")), None)
    return installed.version if installed else "(not installed)"


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("md2e", description="Metric depth from one camera.")
    parser.add_argument("--version", action="version", version=f"md2e {_version()}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f"{__name__}.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        # The benchmark stands for the library, whose users keep their own allocator settings.
        command.set_defaults(run=module.run, reuse_buffers=name != "benchmark")
    arguments = parser.parse_args(argv)
    return guarded(lambda: arguments.run(arguments), arguments.reuse_buffers)
