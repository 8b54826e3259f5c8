"""Bags as recorders leave them, and names as people choose them."""

import os
import sqlite3

import numpy as np
import pytest
from PIL import Image
from recordings import STORE, header, make, write_rgbd
from test_bag import added, contents, convert

from md2e_core.bag.writing import BagWriter
from md2e_core.data.readers import Source, guess_format, list_samples
from md2e_core.messages.outputs import image_fields


@pytest.fixture
def truths(photo, frame):
    return [(photo[::2, ::2], frame.depth[::2, ::2], frame.camera.resized(320, 240))] * 4


@pytest.mark.parametrize("name", ["run#2", "50%25", "what?", os.fsdecode(b"caf\xe9"), "x" * 250])
def test_any_name_gets_a_whole_bag(tmp_path, truths, name):
    source = write_rgbd(tmp_path / "in", truths[:1], "sqlite3").rename(tmp_path / f"{name}1")
    assert convert(source, tmp_path / name) == 0
    assert len(added(tmp_path / name, "points")) == 1 and len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("storage", ["sqlite3", "mcap"])
def test_a_folder_with_no_metadata_is_read(tmp_path, truths, storage):
    whole = contents(source := write_rgbd(tmp_path / "in", truths, storage))
    (source / "metadata.yaml").unlink()
    assert contents(source) == whole and guess_format(source) == "bag"


@pytest.mark.parametrize("storage", ["sqlite3", "mcap"])
@pytest.mark.parametrize("damage", ["cut", "zeroed"])
def test_a_damaged_bag_gets_one_sentence(tmp_path, truths, storage, damage, capsys):
    [file] = write_rgbd(tmp_path / "in", truths, storage).glob("in.*")
    data = file.read_bytes()
    third = len(data) // 3
    file.write_bytes(data[:third] + (bytes(third) + data[2 * third :]) * (damage == "zeroed"))
    assert convert(tmp_path / "in", tmp_path / "out") == 1
    assert capsys.readouterr().err.splitlines()[-1].startswith(f"md2e: {tmp_path}/in")
    assert [each.name for each in tmp_path.iterdir()] == ["in"]


def test_a_recorders_unmerged_log_is_named(tmp_path, truths, capsys):
    database = sqlite3.connect(write_rgbd(tmp_path / "in", truths, "sqlite3") / "in.db3")
    database.executescript("PRAGMA journal_mode = WAL; UPDATE messages SET timestamp = 1")
    assert convert(tmp_path / "in", tmp_path / "out") == 1
    assert "wal_checkpoint" in capsys.readouterr().err
    database.close()


def test_a_services_events_are_copied(tmp_path, photo):
    definition = "service_msgs/ServiceEventInfo info\nstd_srvs/Empty_Request[<=1] request\n---"
    with BagWriter(tmp_path / "in", "mcap") as writer:
        kind = "std_srvs/srv/Empty_Event"
        events = writer.add_connection("/go/_service_event", kind, msgdef=definition, rihs01="x")
        writer.write(events, 0, b"\0\1\0\0event")
        writer.add("/image", "Image", 1, header(1), image_fields(photo, "rgb8"))
    assert convert(tmp_path / "in", tmp_path / "out") == 0
    assert contents(tmp_path / "out")[:2] == contents(tmp_path / "in")


def test_compressed_depth_is_data(tmp_path, photo):
    Image.fromarray(np.full((480, 640), 1500, np.uint16)).save(tmp_path / "d.png")
    data = np.frombuffer(bytes(12) + (tmp_path / "d.png").read_bytes(), np.uint8)
    depth = make("sensor_msgs/CompressedImage", header(1), "16UC1; compressedDepth", data)
    with BagWriter(tmp_path / "in", "mcap") as writer:
        writer.add("/image", "Image", 1, header(1), image_fields(photo, "rgb8"))
        topic = writer.add_connection("/d/compressedDepth", depth.__msgtype__, typestore=STORE)
        writer.write(topic, 2, STORE.serialize_cdr(depth, depth.__msgtype__))
    [sample] = list_samples(Source(format="bag", path=tmp_path / "in"))
    assert (sample.load().depth == 1.5).all()
