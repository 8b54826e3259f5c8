import zipfile

import numpy as np
import pytest
import trimesh
from PIL import Image

from md2e_core import Camera, InputError
from md2e_core.cli import main
from md2e_core.data.readers import Source, list_samples
from md2e_core.data.render.frames import OPTICAL_TO_WORLD, rendered_frames
from md2e_core.data.render.library import Library
from md2e_core.data.render.meshes import bounds
from md2e_core.data.render.scene import Scene
from md2e_core.data.render.shading import Renderer

SDF = """<sdf><model name="crate"><link name="a"><visual name="b"><geometry><mesh>
<uri>model://crate/meshes/crate.obj</uri><scale>1 2 0.5</scale></mesh></geometry></visual>
</link></model></sdf>"""
WORLD = """<sdf><world name="w"><include><uri>model://crate</uri><pose>9 0 0 0 0 1.5708</pose>
</include><include><uri>model://absent</uri></include></world></sdf>"""
CATALOGUE = "model#1=/a/a.obj\nwidth#1=50\ndepth#1=30\nheight#1=180\ncategory#1=Characters\n"
POSTER = """mtllib poster.mtl\nusemtl m\nv -1 0 0\nv 1 0 0\nv 1 0 2\nv -1 0 2
vt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\nf 1/1 2/2 3/3 4/4\n"""


@pytest.fixture
def models(tmp_path):
    cube = trimesh.creation.box().export(file_type="obj")
    (meshes := tmp_path / "models/crate/meshes").mkdir(parents=True)
    (meshes / "crate.obj").write_text(cube)
    (meshes.parent / "model.sdf").write_text(SDF)
    (tmp_path / "models/a.world").write_text(WORLD)
    (tmp_path / "models/broken.world").write_text("<sdf")
    with zipfile.ZipFile(tmp_path / "models/people.sh3f", "w") as archive:
        archive.writestr("PluginFurnitureCatalog.properties", CATALOGUE)
        archive.writestr("a/a.obj", cube)
    return tmp_path / "models"


def test_models_keep_their_true_size(models, caplog):
    meshes = Library(models).meshes
    sizes = {
        kind: np.ptp(bounds(mesh), axis=0).round(3).tolist() for kind, [mesh] in meshes.items()
    }
    expected = {"furniture": [1, 2, 0.5], "world": [2, 1, 0.5], "person": [0.5, 0.3, 1.8]}
    assert sizes == {kind: pytest.approx(size) for kind, size in expected.items()}
    assert bounds(meshes["world"][0]).mean(0) == pytest.approx((9, 0, 0), abs=1e-5)
    assert "broken.world" in caplog.text
    with pytest.raises(InputError, match="no usable"):
        Library(models / "absent")


def test_a_texture_lies_the_right_way_up(tmp_path):
    (tmp_path / "poster.obj").write_text(POSTER)
    (tmp_path / "poster.mtl").write_text("newmtl m\nmap_Kd poster.png\n")
    corners = np.uint8([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [0, 0, 255]]])
    Image.fromarray(corners.repeat(32, 0).repeat(32, 1)).save(tmp_path / "poster.png")
    scene = Scene(np.random.default_rng(0), Library(tmp_path))
    scene.mesh(scene.model("furniture"))
    rgb, depth, _ = Renderer(scene).render(
        Camera.from_fov(64, 64, 50), np.array([0, -2, 1]), OPTICAL_TO_WORLD
    )
    assert rgb[16::32, 16::32].argmax(2).tolist() == [[0, 1], [2, 2]]
    np.testing.assert_allclose(depth, 2, rtol=1e-5)


def test_the_command_takes_models_and_photographs(models, tmp_path, photo):
    Image.fromarray(photo).save(tmp_path / "a.jpg")
    given = ["--models", str(models), "--photographs", str(tmp_path), "--size", "64x48"]
    assert main(["render", "-o", str(tmp_path / "out"), "--frames", "5", *given]) == 0
    assert len(list_samples(Source(path=tmp_path / "out"))) == 5


def test_rendering_is_seeded_and_exact(rendered):
    frames = list(rendered_frames(77, 12, 320, 240))
    for (made, _, height), sample in zip(frames, list_samples(Source(path=rendered)), strict=True):
        rgb, depth, camera, ground = sample.load()
        near = np.isinf(made.depth) | (made.depth < 60)
        np.testing.assert_allclose(depth[near], made.depth[near], atol=0.002)
        np.testing.assert_array_equal(ground, made.ground)
        assert sample.dense and camera.fx == pytest.approx(made.camera.fx, abs=1e-3)
        assert np.abs(rgb.astype(int) - made.rgb).mean() < 4
        ranges = np.linalg.norm(camera.unproject(depth)[ground == 1], axis=1)
        assert np.nanmin(ranges, initial=np.inf) > height - 0.15
    assert np.isinf(frames[5].truth.depth).any() and np.isfinite(frames[0].truth.depth).all()
    assert min(frame.height for frame in frames) < 0.3
