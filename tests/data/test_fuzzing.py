"""Whatever is done to a file or a message, our parsers read it or refuse it in a sentence."""

import re
import shutil
from contextlib import suppress

import numpy as np
import pytest
from known_scenes import CAMERA, Told, room
from PIL import ExifTags, Image
from recordings import OPTICAL, OST_YAML, header, link, write_tf, write_video

from md2e_core import InputError
from md2e_core.bag.camera import RecordedCamera
from md2e_core.bag.reading import open_bag
from md2e_core.bag.writing import BagWriter, new_bag
from md2e_core.cli.video import video_frames
from md2e_core.data.readers import Source, list_samples
from md2e_core.data.readers.decode import read_depth, read_units
from md2e_core.data.sample import Sample, Truth
from md2e_core.messages.calibration_file import read_calibration
from md2e_core.messages.camera_info import decode_camera
from md2e_core.messages.outputs import camera_fields, cloud_fields, image_fields, scan_fields
from md2e_core.messages.settings import Settings
from md2e_core.picture.files import read_picture
from md2e_core.picture.lens_tags import read_tags, tagged_camera
from md2e_core.train.recipe import read_recipe

ROUNDS = 150
WORDS = b"nan inf -inf -1 0 1e999 1e-320 [] {} [[1]] ~ true &a *a ' : - , ; 2020-13-45 .. /".split()
WORDS += [b'"', b"\0", b"\n", b"\t", b"\xff", b"9" * 5000, b"[" * 520, b"", b"!!set x", b"? [a]"]
NUMBERS = [
    bytes.fromhex(n)
    for n in ("00000000", "01000000", "ffffffff", "ffffff7f", "0000807f", "0000f07f")
]
RGB = np.random.default_rng(0).integers(0, 255, (24, 32, 3), np.uint8)


def mutants(data, rounds=1.0, text=False):
    for seed in range(round(rounds * ROUNDS)):
        rng, mutant = np.random.default_rng(seed), bytearray(data)
        for _ in range(rng.integers(1, 4)):
            at, kind = rng.integers(len(mutant) + 1), rng.random()
            if text and kind < 0.8 and (words := list(re.finditer(rb"[\w.]+", bytes(mutant)))):
                span = slice(*words[rng.integers(len(words))].span())
                mutant[span] = WORDS[rng.integers(len(WORDS))]
            elif kind < 0.45:
                mutant[at - at % 4 : at - at % 4 + 4] = NUMBERS[rng.integers(len(NUMBERS))]
            elif kind < 0.95:
                mutant[at : at + 1] = rng.bytes(1)
            else:
                del mutant[at:]
        yield bytes(mutant)


def fuzz(file, read, **options):
    read(file)
    for mutant in mutants(file.read_bytes(), **options):
        file.write_bytes(mutant)
        with suppress(InputError):
            read(file)


def test_calibration_files(tmp_path):
    (file := tmp_path / "ost.yaml").write_text(OST_YAML + "binning_x: 1\nroi: {width: 0}\n")
    fuzz(file, lambda file: decode_camera(read_calibration(file), 640, 480), text=True)


def test_recipes(tmp_path):
    (tmp_path / "base.yaml").write_text("steps: 5\nloss: {depth: 1}\n")
    text = "extends: base.yaml\ndata: [{path: a, zoom: [1, 2]}]\nloss: {edge: 2}\nseed: 1\n"
    (file := tmp_path / "recipe.yaml").write_text(text)
    fuzz(file, read_recipe, text=True)


@pytest.mark.parametrize(
    ("kind", "name", "text"),
    [
        (
            "index",
            "index.csv",
            "image,depth,depth_scale,fx,fy,cx,cy,dense,sky_value\na.png,d.png,9,30,30,16,12,1,7\n",
        ),
        ("tum", "rgb.txt", "# colour\n1.00 a.png\n2.00 a.png\n"),
    ],
    ids=["index", "tum"],
)
def test_lists_of_frames(tmp_path, kind, name, text):
    Image.fromarray(RGB).save(tmp_path / "a.png")
    Image.fromarray(RGB[..., 0].astype(np.uint16)).save(tmp_path / "d.png")
    (tmp_path / "depth.txt").write_text("1.00 d.png\n2.00 d.png\n")
    (tmp_path / name).write_text(text)
    source = Source(format=kind, path=tmp_path)
    fuzz(tmp_path / name, lambda _: [each.load() for each in list_samples(source)], text=True)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".heic"])
def test_photographs_and_their_tags(tmp_path, suffix):
    exif, tag = Image.Exif(), ExifTags.Base
    exif[tag.Orientation] = 6
    exif.get_ifd(ExifTags.IFD.Exif).update(
        {tag.FocalLength: 5.0, tag.FocalPlaneXResolution: 150.0, tag.ExifImageWidth: 32}
        | {tag.ExifImageHeight: 24, tag.FocalPlaneResolutionUnit: 2}
    )
    Image.fromarray(RGB // 64).save(file := tmp_path / f"a{suffix}", exif=exif.tobytes())
    fuzz(file, lambda file: (tagged_camera(read_tags(file), 24, 32), read_picture(file)))


@pytest.mark.parametrize("suffix", [".png", ".tif", ".npy", ".npz"])
def test_depth_files(tmp_path, suffix):
    file, units = tmp_path / f"d{suffix}", np.full((6, 8), 1500, np.uint16)
    if suffix == ".npz":
        np.savez_compressed(file, depth=units)
    else:
        np.save(file, units) if suffix == ".npy" else Image.fromarray(units).save(file)
    fuzz(file, lambda file: Sample("", "", "", lambda: Truth(RGB, read_depth(file, 1000))).load())


@pytest.mark.parametrize(("name", "codec"), [("a.avi", "mjpeg"), ("a.mp4", "h264")])
def test_videos(tmp_path, name, codec):
    fuzz(write_video(tmp_path / name, [RGB // 16] * 3, codec), lambda f: list(video_frames(f)))


def robot_bag(path, storage, rgb=RGB):
    with BagWriter(path, storage) as writer:
        mount = link(0, "base_footprint", "optical", (0, 0, 1), OPTICAL)
        write_tf(writer, "/tf_static", 0, mount)
        write_tf(writer, "/tf", 1, link(5, "odom", "base_footprint"))
        writer.add("/camera_info", "CameraInfo", 2, header(5), camera_fields(CAMERA))
        ranges = scan_fields(np.full(8, 3, np.float32), 9) | {"angle_min": 0.0}
        writer.add("/scan", "LaserScan", 3, header(5, "base_footprint"), ranges)
        points = np.float32([[[0, 0, 4], [1, 0, 4]]])
        writer.add("/points", "PointCloud2", 3, header(5), cloud_fields(points, True))
        echo = {"radiation_type": 0, "field_of_view": 0.2, "min_range": 0, "max_range": 9}
        writer.add("/range", "Range", 3, header(5, "base_footprint"), echo | {"range": 4})
        writer.add("/image", "Image", 4, header(5), image_fields(rgb, "rgb8"))
    return path


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
@pytest.mark.parametrize("part", ["in.*", "metadata.yaml"])
def test_bags(tmp_path, storage, part):
    def copied(_):
        with open_bag(tmp_path / "in") as bag, new_bag(tmp_path / "out", storage) as writer:
            copies = writer.copy_connections(bag)
            for connection, time, data in bag.messages():
                writer.write(copies[id(connection)], time, data)
        shutil.rmtree(tmp_path / "out")

    [file] = robot_bag(tmp_path / "in", storage).glob(part)
    fuzz(file, copied, rounds=0.2, text=part != "in.*")


@pytest.mark.parametrize(
    "topic", ["/tf_static", "/tf", "/camera_info", "/scan", "/points", "/range"]
)
def test_messages_beside_an_image(tmp_path, photo, topic):
    estimator = Told().told(room(), ground=(room() < 5).astype(np.float32))
    with open_bag(robot_bag(tmp_path / "in", "mcap", photo[::4, ::4])) as bag:
        recorded = {c.topic: (data, c.msgtype) for c, _, data in bag.messages()}
        for mutant in mutants(recorded[topic][0], rounds=0.3):
            camera = RecordedCamera(bag, estimator, "/image", None, ["/scan", "/points", "/range"])
            for name in sorted(camera.topics):
                data, kind = recorded[name]
                with suppress(InputError):
                    camera.hear(name, bag.deserialize(mutant if name == topic else data, kind))
            outputs = camera.pipeline(bag.deserialize(*recorded["/image"]), Settings()).outputs
            assert (outputs.frame.depth > 0).all() and np.isfinite(outputs.frame.depth).all()


def test_a_small_file_of_a_huge_size_is_refused(tmp_path):
    Image.new("1", (12000, 12000)).save(tmp_path / "d.png")
    with pytest.raises(InputError, match="over the limit"):
        read_units(tmp_path / "d.png")
