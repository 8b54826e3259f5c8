"""Photographs as phones and cameras save them."""

import numpy as np
import pytest
from PIL import ExifTags, Image
from recordings import OST_YAML
from test_commands import md2e

from md2e_core import Camera
from md2e_core.picture.files import read_picture
from md2e_core.picture.lens_tags import read_tags, tagged_camera

Tag = ExifTags.Base
PANORAMA = b'<rdf:Description GPano:ProjectionType="equirectangular"/>'


def tagged(path, rgb, tags, orientation=1, **options):
    exif = Image.Exif()
    exif[Tag.Orientation] = orientation
    exif.get_ifd(ExifTags.IFD.Exif).update({Tag[name]: value for name, value in tags.items()})
    Image.fromarray(rgb).save(path, exif=exif.tobytes(), **options)
    return path


def cloud(path):
    body = path.read_bytes().partition(b"end_header\n")[2]
    return np.frombuffer(body, [("xyz", "<f4", 3), ("rgb", "u1", 3)])["xyz"]


@pytest.mark.parametrize("suffix", [".jpg", ".heic"])
def test_a_sideways_photograph_is_upright_and_has_its_lens(tmp_path, photo, suffix):
    file = tagged(tmp_path / f"a{suffix}", np.rot90(photo), {"FocalLengthIn35mmFilm": 54}, 6)
    assert abs(read_picture(file).astype(int) - photo).mean() < 8
    assert md2e("infer", file, "-o", tmp_path, "--ply") == 0
    x, _, z = cloud(tmp_path / "a.ply").T
    assert 320 / abs(x / z).max() == pytest.approx(54 / 43.27 * 800, rel=0.02)


SENSOR = {"FocalLength": 5.0, "FocalPlaneXResolution": 200.0, "FocalPlaneResolutionUnit": 4}


@pytest.mark.parametrize(
    ("tags", "focal", "note"),
    [
        ({}, None, ""),
        ({"FocalLengthIn35mmFilm": 0}, None, ""),
        (SENSOR | {"ExifImageWidth": 1280, "ExifImageHeight": 960}, 500, ""),
        (SENSOR | {"ExifImageWidth": 1280, "ExifImageHeight": 720}, None, "cropped"),
        ({"FocalLengthIn35mmFilm": 65535}, None, "implausible"),
    ],
)
def test_tags_are_believed_only_if_they_fit(tmp_path, photo, tags, focal, note):
    camera, notes = tagged_camera(read_tags(tagged(tmp_path / "a.jpg", photo, tags)), 640, 480)
    assert (camera and round(camera.fx)) == focal and note in "".join(notes)


def test_a_panorama_is_refused_by_name(tmp_path, photo, capsys):
    assert md2e("infer", tagged(tmp_path / "a.jpg", photo, {}, xmp=PANORAMA), "-o", tmp_path) == 1
    assert "equirectangular" in capsys.readouterr().err and not list(tmp_path.glob("*.npy"))


def test_a_calibration_file_undistorts(tmp_path, photo, estimator, capsys):
    (file := tmp_path / "ost.yaml").write_text(OST_YAML)
    picture = tagged(tmp_path / "a.png", photo, {"FocalLengthIn35mmFilm": 20})
    assert md2e("infer", picture, "-o", tmp_path, "--camera", file) == 0
    lens = Camera(640, 480, 995, 995, 311.2, 245.3, (-0.1, 1e-5, 0, 0, 0))
    np.testing.assert_array_equal(
        read_picture(tmp_path / "a.color.png"), estimator(photo, lens).rgb
    )
    file.write_text(OST_YAML.replace("camera_matrix", "matrix"))
    assert md2e("infer", picture, "-o", tmp_path, "--camera", file) == 1
    assert "it has no camera_matrix" in capsys.readouterr().err


def test_a_large_photograph_gives_a_cloud_of_a_sensible_size(tmp_path, photo):
    file = tagged(tmp_path / "a.jpg", photo.repeat(6, 0).repeat(6, 1), {})
    assert md2e("infer", file, "-o", tmp_path, "--ply") == 0
    assert 20_000 < len(cloud(tmp_path / "a.ply")) < 500_000
