"""Results are whole or absent, and never take the place of the user's own files."""

import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import av
import numpy as np
import pytest
from PIL import Image
from recordings import write_rgbd, write_video
from test_commands import md2e

from md2e_core.system.files import UNFINISHED, workspace

MD2E = [sys.executable, "-m", "md2e_core.cli"]


def shown(folder):
    """What a user would find there."""
    names = (str(file.relative_to(folder)) for file in folder.rglob("*") if file.is_file())
    return sorted(name for name in names if not name.startswith(".") and "/." not in name)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, photo, frame):
    folder = tmp_path_factory.mktemp("inputs")
    Image.fromarray(photo).save(folder / "a.png")
    write_video(folder / "drive.avi", [photo[::2, ::2]] * 8)
    for storage in ("mcap", "sqlite3"):
        write_rgbd(folder / storage, [(photo, frame.depth, frame.camera)] * 3, storage)
    return folder


COMMANDS = {
    "picture": ["infer", "a.png", "--ply"],
    "video": ["infer", "drive.avi"],
    "mcap": ["bag", "mcap"],
    "sqlite3": ["bag", "sqlite3"],
    "export": ["export"],
    "evaluate": ["evaluate", "mcap"],
    "label": ["label", "a.png", "--model", "small"],
    "render": ["render", "--frames", "2", "--size", "320x240"],
}


@contextmanager
def room_for(size):
    """No file may grow past this, which fails a write part way as a full disk does."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_full_disk_gets_one_sentence_and_leaves_nothing(
    inputs, name, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(inputs)
    with room_for(200_000 if name in ("mcap", "sqlite3", "video") else 5000):
        assert md2e(*COMMANDS[name], "-o", tmp_path / "out") == 1
    [said] = [line for line in capsys.readouterr().err.splitlines() if "md2e:" in line]
    assert said.startswith(f"md2e: {tmp_path}/out") and UNFINISHED not in said
    assert not shown(tmp_path) and not list(tmp_path.rglob(f"*{UNFINISHED}"))


def test_a_full_disk_at_a_checkpoint_gets_one_sentence(rendered, tmp_path, capsys):
    with room_for(20_000_000):  # The starting model's copy fits.
        assert md2e("finetune", rendered, "-o", tmp_path, "--steps", 1, "--trust-depth") == 1
    assert f"md2e: {tmp_path}" in capsys.readouterr().err
    assert not {"model", "checkpoint.safetensors"} & {each.name for each in tmp_path.iterdir()}


@pytest.mark.parametrize("name", ["video", "sqlite3"])
def test_a_second_run_is_refused_and_a_killed_one_leaves_nothing(
    inputs, name, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(inputs)
    command = [*COMMANDS[name], "-o", str(tmp_path / "out")]
    victim = subprocess.Popen([*MD2E, *command])
    try:
        while victim.poll() is None and not {".npy", ".db3"} & {
            file.suffix for file in tmp_path.rglob("*")
        }:
            time.sleep(0.002)
        victim.send_signal(signal.SIGSTOP)  # So that it cannot finish meanwhile.
        assert md2e(*command) == 1 and "another run" in capsys.readouterr().err
    finally:
        victim.kill()
        victim.wait()
    assert not shown(tmp_path)
    assert md2e(*command) == 0 and len(shown(tmp_path)) == {"video": 9, "sqlite3": 2}[name]
    assert not list(tmp_path.rglob(f"*{UNFINISHED}"))


def test_only_what_md2e_wrote_is_replaced(inputs, tmp_path, capsys):
    (theirs := tmp_path / "a.depth.png").write_bytes(b"a sensor's")
    assert md2e("infer", inputs / "a.png", "-o", tmp_path, "--png") == 1
    assert "is in the way" in capsys.readouterr().err and shown(tmp_path) == ["a.depth.png"]
    for options in (["--ply"], []):
        assert md2e("infer", inputs / "a.png", "-o", tmp_path, *options) == 0
    assert shown(tmp_path) == ["a.depth.npy", "a.depth.png", "a.preview.png"]
    (edited := tmp_path / "a.preview.png").write_bytes(b"retouched")
    assert md2e("infer", inputs / "a.png", "-o", tmp_path) == 1
    assert (theirs.read_bytes(), edited.read_bytes()) == (b"a sensor's", b"retouched")
    with workspace(tmp_path / "a.depth.npy"):
        assert md2e("infer", inputs / "a.png", "-o", tmp_path) == 1
    assert "another run" in capsys.readouterr().err


def test_two_videos_of_one_name_are_never_mixed(inputs, tmp_path):
    for count in (5, 2):
        assert md2e("infer", inputs / "drive.avi", "-o", tmp_path, "--max-frames", count) == 0
    assert shown(tmp_path / "drive") == ["000000.depth.npy", "000001.depth.npy", "preview.mp4"]
    with av.open(tmp_path / "drive/preview.mp4") as movie:
        assert len(list(movie.decode())) == 2


def test_a_cut_video_under_a_latin_1_name_is_read_and_named(inputs, tmp_path, capfd):
    stem, whole = os.fsdecode(b"caf\xe9"), (inputs / "drive.avi").read_bytes()
    (tmp_path / f"{stem}.avi").write_bytes(whole[: len(whole) * 6 // 10])
    command = [*MD2E, "infer", tmp_path / f"{stem}.avi", "-o", tmp_path / "out"]
    assert subprocess.run(command).returncode == 1
    assert "of 8 frames could be read" in capfd.readouterr().err
    assert np.isfinite(np.load(tmp_path / f"out/{stem}.incomplete/000000.depth.npy")).all()
    assert not (tmp_path / "out" / stem).exists()


def test_the_version_and_a_user_with_no_home(inputs, tmp_path):
    assert subprocess.check_output([*MD2E, "--version"], text=True).startswith("md2e ")
    bare = {key: value for key, value in os.environ.items() if key != "HOME"}
    subprocess.run([*MD2E, "infer", inputs / "a.png", "-o", tmp_path], env=bare, check=True)
