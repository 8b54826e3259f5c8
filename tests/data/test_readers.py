"""Each reader, on small files written in its data set's format."""

import json
import pickle
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose
from PIL import Image

from md2e_core.data.readers.cityscapes import read_cityscapes
from md2e_core.data.readers.ddad import read_ddad
from md2e_core.data.readers.diode import read_diode
from md2e_core.data.readers.eth3d import read_eth3d
from md2e_core.data.readers.hypersim import read_hypersim
from md2e_core.data.readers.ibims import read_ibims
from md2e_core.data.readers.kitti import read_kitti
from md2e_core.data.readers.nyu import read_nyu
from md2e_core.data.readers.pairs import read_pairs
from md2e_core.data.readers.source import Source
from md2e_core.data.readers.tum import read_tum
from md2e_core.data.readers.vkitti2 import read_vkitti2
from md2e_core.errors import InputError

SHAPE = (24, 32)
RGB = np.full((*SHAPE, 3), (200, 100, 50), np.uint8)


def plane(*values, dtype=np.uint16):
    """The top row starts with the values, and the last of them fills the rest."""
    array = np.full(SHAPE, values[-1], dtype)
    array[0, : len(values)] = values
    return array


def write(path, content=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content)
    elif isinstance(content, bytes):
        path.write_bytes(content)
    elif path.suffix == ".npy":
        np.save(path, content)
    elif path.suffix == ".npz":
        np.savez_compressed(path, depth=content)
    elif path.suffix == ".hdf5":
        with h5py.File(path, "w") as file:
            file["dataset"] = content
    else:
        Image.fromarray(content).save(path)


def listed(reader, path, **keys):
    """Through pickle, as samples reach a loader's workers."""
    return pickle.loads(pickle.dumps(list(reader(path, Source(**keys)))))


def labels(sample):
    return sample.name, sample.source, sample.scene, sample.dense


def check(sample, depths, lens):
    rgb, depth, camera, _ = sample.load()
    assert (rgb.dtype, depth.dtype, depth.shape) == (np.uint8, np.float32, SHAPE)
    assert_allclose(rgb, RGB, atol=2)
    assert_allclose(depth[0, : len(depths)], depths, rtol=1e-5)
    found = camera and (camera.fx, camera.fy, camera.cx, camera.cy)
    assert found == (lens and pytest.approx(lens, abs=1e-3))


NYU_LENS = (25.943, 25.973, 15.804, 12.212)  # The published one, at a twentieth of the size.


@pytest.mark.parametrize("given", ["", "nyu_depth_v2_labeled.mat"])
def test_nyu_labelled_file(tmp_path, given):
    with h5py.File(tmp_path / "nyu_depth_v2_labeled.mat", "w", userblock_size=512) as file:
        file["images"] = np.stack([RGB.T * 0, RGB.T])
        file["rawDepths"] = np.stack([plane(1, dtype="f4").T, plane(0, 2.5, 3, dtype="f4").T])
        file["depths"] = np.full((2, 32, 24), 9, "f4")
        cells = file.create_dataset("scenes", (1, 2), h5py.ref_dtype)
        for i, scene in enumerate(["kitchen_0004", "office_0003"]):
            letters = np.array([[ord(letter)] for letter in scene], np.uint16)
            cells[0, i] = file.create_dataset(f"#refs#/{i}", data=letters).ref
    first, second = listed(read_nyu, tmp_path / given)
    assert labels(first) == ("nyu/0001", "nyu", "kitchen_0004", False)
    assert labels(second) == ("nyu/0002", "nyu", "office_0003", False)
    check(second, [nan, 2.5, 3], NYU_LENS)


def test_nyu_names_a_mat_file_of_another_kind(tmp_path):
    write(tmp_path / "splits.mat", "MATLAB 5.0 MAT-file")
    with pytest.raises(InputError, match=r"splits\.mat is not in the expected form"):
        listed(read_nyu, tmp_path / "splits.mat")


def test_nyu_extracted(tmp_path):
    write(tmp_path / "test/bathroom/rgb_00045.jpg", RGB)
    write(tmp_path / "test/bathroom/sync_depth_00045.png", plane(0, 1234))
    (sample,) = listed(read_nyu, tmp_path)
    assert labels(sample) == ("test/bathroom/rgb_00045.jpg", "nyu", "bathroom", False)
    check(sample, [nan, 1.234], NYU_LENS)


def test_a_cropped_copy_has_no_camera(tmp_path):
    write(tmp_path / "rgb_1.jpg", RGB[:, :30])
    write(tmp_path / "sync_depth_1.png", plane(1000)[:, :30])
    assert listed(read_nyu, tmp_path)[0].load().camera is None


def test_kitti(tmp_path, caplog):
    drive = "2011_09_26_drive_0002_sync"
    raw = f"raw/2011_09_26/{drive}"
    for camera in ("02", "03"):
        write(tmp_path / raw / f"image_{camera}/data/0000000000.png")
        write(tmp_path / raw / f"image_{camera}/data/0000000005.png", RGB)
        tail = f"image_{camera}/0000000005.png"
        write(tmp_path / "val" / drive / "proj_depth/groundtruth" / tail, plane(0, 2688))
        write(tmp_path / "val" / drive / "proj_depth/velodyne_raw" / tail, plane(1))
    write(tmp_path / "train/2011_09_28_drive_0001_sync/proj_depth/groundtruth" / tail)
    write(
        tmp_path / "raw/2011_09_26/calib_cam_to_cam.txt",
        "calib_time: 09-Jan-2012 13:57:47\nK_02: 9 0 9 0 9 9 0 0 1\n"
        "P_rect_02: 2.1e+01 0 15 4.4 0 22 11 0.2 0 0 1 0.002\n"
        "P_rect_03: 23 0 14 -33 0 24 10 2.1 0 0 1 0.002\n",
    )
    left, right = listed(read_kitti, tmp_path)
    assert labels(left) == (f"{raw}/image_02/data/0000000005.png", "kitti", drive, False)
    check(left, [nan, 10.5], (21, 22, 15, 11))
    check(right, [nan, 10.5], (23, 24, 14, 10))
    assert "left out 1 depth files" in caplog.text


@pytest.mark.parametrize("folder", ["", "vkitti_2.0.3_{}"])
def test_vkitti2(tmp_path, folder):
    rgb, depth, text = (Path(folder.format(p), "Scene01/fog") for p in ("rgb", "depth", "textgt"))
    image = rgb / "frames/rgb/Camera_1/rgb_00007.jpg"
    write(tmp_path / image, RGB)
    write(tmp_path / depth / "frames/depth/Camera_1/depth_00007.png", plane(65535, 65534, 1250))
    write(
        tmp_path / text / "intrinsic.txt",
        "frame cameraID K[0,0] K[1,1] K[0,2] K[1,2]\n7 0 9 9 9 9\n7 1 20 21 15.5 11\n",
    )
    (sample,) = listed(read_vkitti2, tmp_path)
    assert labels(sample) == (image.as_posix(), "vkitti2", "Scene01", True)
    check(sample, [inf, 655.34, 12.5], (20, 21, 15.5, 11))


HYPERSIM = "ai_001_001/images/scene_cam_00"


def test_hypersim_turns_distance_into_z(tmp_path):
    distance = np.full(SHAPE, 4, np.float16)
    distance[0, 1] = nan
    write(tmp_path / f"{HYPERSIM}_geometry_hdf5/frame.0000.depth_meters.hdf5", distance)
    image = f"{HYPERSIM}_final_preview/frame.0000.tonemap.jpg"
    write(tmp_path / image, RGB)
    (sample,) = listed(read_hypersim, tmp_path)
    assert labels(sample) == (image, "hypersim", "ai_001_001", True)
    # The corner's ray is (-15.5, -11.5, 27.7128).
    check(sample, [3.28241, nan], (27.713, 27.713, 15.5, 11.5))


def test_hypersim_prefers_linear_colour_and_exposes_for_surfaces(tmp_path):
    linear, distance = np.full((*SHAPE, 3), 5, np.float16), np.ones(SHAPE, np.float16)
    linear[0, :3] = np.array([0, 1.25, inf])[:, None]
    linear[12:], distance[12:] = 900, nan
    write(tmp_path / f"{HYPERSIM}_geometry_hdf5/frame.0000.depth_meters.hdf5", distance)
    write(tmp_path / f"{HYPERSIM}_final_hdf5/frame.0000.color.hdf5", linear)
    write(tmp_path / f"{HYPERSIM}_final_preview/frame.0000.tonemap.jpg", RGB)
    (sample,) = listed(read_hypersim, tmp_path)
    assert sample.load().rgb[0, :4, 0].tolist() == [0, 109, 255, 204]


@pytest.mark.parametrize("tilt", [0, 0.2])
def test_hypersim_scene_camera(tmp_path, tilt):
    cos, sin = np.cos(tilt), np.sin(tilt)
    shifted = np.array([[0.8, 0, 0.1], [0, 0.6, 0.2], [0, 0, -1]])
    matrix = 1.1 * np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]]) @ shifted
    columns = ",".join(f"M_cam_from_uv_{i}{j}" for i in range(3) for j in range(3))
    write(
        tmp_path / "metadata_camera_parameters.csv",
        f"scene_name,settings_output_img_height,settings_output_img_width,{columns}\n"
        f"ai_001_001,768.0,1024.0,{','.join(map(str, matrix.flat))}\n",
    )
    write(tmp_path / f"{HYPERSIM}_geometry_hdf5/frame.0000.depth_meters.hdf5", plane(4, dtype="f2"))
    write(tmp_path / f"{HYPERSIM}_final_preview/frame.0000.tonemap.jpg", RGB)
    # The corner's ray is (-13.5, -15.5, 20).
    check(listed(read_hypersim, tmp_path / "ai_001_001")[0], [2.78947], (20, 20, 13.5, 15.5))


def test_diode(tmp_path):
    inside = "val/indoors/scene_00019/scan_00183/00019_00183_indoors_000_010"
    outside = "val/outdoor/scene_00022/scan_00193/00022_00193_outdoor_000_000"
    for view in (inside, outside):
        write(tmp_path / f"{view}.png", RGB)
        write(tmp_path / f"{view}_depth.npy", plane(7, 3.25, dtype="f4")[..., None])
        write(tmp_path / f"{view}_depth_mask.npy", plane(0, 1, dtype="f4"))
    first, second = listed(read_diode, tmp_path)
    assert labels(first) == (f"{inside}.png", "diode_indoor", "scene_00019", False)
    assert labels(second) == (f"{outside}.png", "diode_outdoor", "scene_00022", False)
    check(first, [nan, 3.25], (27.713, 28.971, 15.516, 11.516))
    assert [s.source for s in listed(read_diode, tmp_path / "val/outdoor")] == ["diode_outdoor"]


def test_ibims(tmp_path):
    raw = tmp_path / "ibims1_core_raw"
    write(raw / "rgb/office_04.png", RGB)
    write(raw / "depth/office_04.png", plane(9, 9, 65535, 13107))
    write(raw / "mask_invalid/office_04.png", plane(0, 1, dtype=bool))
    write(raw / "mask_transp/office_04.png", plane(255, 0, 255, dtype=np.uint8))
    write(raw / "calib/office_04.txt", "28.5,28.25,15,12\n")
    (sample,) = listed(read_ibims, tmp_path)
    assert labels(sample) == ("ibims1_core_raw/rgb/office_04.png", "ibims", "office", False)
    check(sample, [nan, nan, 50, 10], (28.5, 28.25, 15, 12))


def test_eth3d(tmp_path):
    image = "pipes/images/dslr_images/DSC_0634.JPG"
    depth = tmp_path / "pipes/ground_truth_depth/dslr_images/DSC_0634.JPG"
    write(tmp_path / image, RGB)
    write(depth, plane(inf, 1.5, 6, dtype="<f4").tobytes())
    write(
        tmp_path / "pipes/dslr_calibration_jpg/cameras.txt",
        "# Camera list\n0 THIN_PRISM_FISHEYE 32 24 9 9 9 9 0.2 0.2 0 0 -0.1 0.4 0 0\n"
        "1 THIN_PRISM_FISHEYE 32 24 18 19 16 12 0.2 0.2 0 0 -0.1 0.4 0 0\n",
    )
    write(
        tmp_path / "pipes/dslr_calibration_jpg/images.txt",
        "# Image list\n2 1 0 0 0 0 0 0 0 dslr_images/DSC_0635.JPG\n\n"
        "1 1 0 0 0 0 0 0 1 dslr_images/DSC_0634.JPG\n3.5 4.5 -1 6.5 7.5 12\n",
    )
    (sample,) = listed(read_eth3d, tmp_path)
    assert labels(sample) == (image, "eth3d", "pipes", False)
    check(sample, [nan, 1.5, 6], (18, 19, 15.5, 11.5))
    write(depth, bytes(40))
    with pytest.raises(InputError, match="not 32x24 bare float32"):
        sample.load()


def test_ddad(tmp_path):
    image = "000150/rgb/CAMERA_05/15616458249936530.png"
    depth = tmp_path / "000150/depth/lidar/CAMERA_05/15616458249936530.npz"
    write(tmp_path / image, RGB)
    write(depth, plane(0, 212.5, dtype="f8"))
    lenses = [{"fx": f, "fy": f + 1, "cx": 15, "cy": 11, "skew": 0} for f in (0, 40, 20)]
    calibration = {"names": ["LIDAR", "CAMERA_01", "CAMERA_05"], "intrinsics": lenses}
    write(tmp_path / "000150/calibration/64b9.json", json.dumps(calibration))
    (sample,) = listed(read_ddad, tmp_path)
    assert labels(sample) == (image, "ddad", "000150", False)
    check(sample, [nan, 212.5], (20, 21, 15, 11))
    write(depth, depth.read_bytes()[:50])
    with pytest.raises(InputError, match="npz is not in the expected form"):
        sample.load()


def test_ddad_as_png_needs_its_units(tmp_path):
    write(tmp_path / "000150/rgb/CAMERA_01/1.png", RGB)
    write(tmp_path / "000150/depth/CAMERA_01/1.png", plane(640))
    with pytest.raises(InputError, match="set depth_scale"):
        listed(read_ddad, tmp_path)
    check(listed(read_ddad, tmp_path, depth_scale=256)[0], [2.5], None)


def test_cityscapes(tmp_path):
    frame = "train/aachen/aachen_000001_000019"
    image = f"leftImg8bit/{frame}_leftImg8bit.png"
    write(tmp_path / image, RGB)
    write(tmp_path / f"disparity/{frame}_disparity.png", plane(0, 1, 513))
    with pytest.raises(InputError, match=r"no aachen_000001_000019_camera\.json"):
        listed(read_cityscapes, tmp_path)
    camera = {"extrinsic": {"baseline": 0.2}, "intrinsic": {"fx": 40, "fy": 41, "u0": 17, "v0": 12}}
    write(tmp_path / f"camera/{frame}_camera.json", json.dumps(camera))
    (sample,) = listed(read_cityscapes, tmp_path)
    assert labels(sample) == (image, "cityscapes", "aachen", False)
    check(sample, [nan, inf, 4], (40, 41, 17, 12))


@pytest.mark.parametrize(
    ("scene", "lens"),
    [("rgbd_dataset_freiburg2_xyz", (26.045, 26.05, 15.78, 12.01)), ("my_own", None)],
)
def test_tum_pairs_nearest_stamps_once(tmp_path, scene, lens):
    streams = {"rgb": ["000", "033", "045", "200"], "depth": ["015", "036", "010", "230"]}
    for kind, stamps in streams.items():
        lines = ["# timestamp filename"]
        for stamp in stamps:
            content = RGB if kind == "rgb" else plane(0, 500 * (int(stamp) % 100))
            write(tmp_path / scene / kind / f"{stamp}.png", content)
            lines.append(f"1305031102.{stamp} {kind}/{stamp}.png")
        write(tmp_path / scene / f"{kind}.txt", "\n".join(lines))
    first, second = listed(read_tum, tmp_path)
    assert labels(first) == (f"{scene}/rgb/000.png", "tum", scene, False)
    assert second.name == f"{scene}/rgb/033.png"
    check(first, [nan, 1], lens)
    check(second, [nan, 3.6], lens)


@pytest.mark.parametrize("folder", ["rgb", "images"])
def test_pairs_in_natural_order_without_opening_them(tmp_path, folder):
    root = tmp_path / "depth/lab"
    for stem in ("f10", "f2", "f1", "._f1"):
        write(root / folder / f"{stem}.JPG")
        write(root / "depth" / f"{stem}.png")
    write(root / folder / "f3.jpg")
    samples = listed(read_pairs, root, depth_scale=1000)
    assert [labels(s) for s in samples] == [
        (f"{folder}/f{n}.JPG", "pairs", "lab", False) for n in (1, 2, 10)
    ]


@pytest.mark.parametrize(
    ("suffix", "stored", "scale"),
    [
        (".png", plane(0, 1500), 1000),
        (".npy", plane(inf, 1.5, dtype="f4"), 1),
        (".tiff", plane(-1, 150, dtype="f4"), 100),
    ],
)
def test_pairs_units(tmp_path, suffix, stored, scale):
    write(tmp_path / "rgb/a.png", RGB)
    write(tmp_path / f"depth/a{suffix}", stored)
    check(listed(read_pairs, tmp_path, depth_scale=scale)[0], [nan, 1.5], None)
    with pytest.raises(InputError, match="set depth_scale"):
        listed(read_pairs, tmp_path)


def test_pairs_follow_links_from_a_relative_path(tmp_path, monkeypatch):
    write(tmp_path / "disk/rgb/a.png", RGB)
    write(tmp_path / "disk/depth/a.png", plane(2))
    (tmp_path / "set").mkdir()
    (tmp_path / "set/hall").symlink_to(tmp_path / "disk")
    monkeypatch.chdir(tmp_path / "set")
    (sample,) = listed(read_pairs, Path(), depth_scale=1)
    assert labels(sample) == ("hall/rgb/a.png", "pairs", "set/hall", False)
    check(sample, [2], None)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["rgb/a.png", "depth/a_depth.png"], "1 pictures and 1 depth files, and none pair up"),
        (["rgb/a.png", "depth/a.png", "depth/a.npy"], "are one frame"),
    ],
)
def test_pairs_that_cannot_be_matched(tmp_path, files, message):
    for file in files:
        write(tmp_path / file)
    with pytest.raises(InputError, match=message):
        listed(read_pairs, tmp_path, depth_scale=1)


def test_eight_bit_depth_is_refused(tmp_path):
    write(tmp_path / "rgb/a.png", RGB)
    write(tmp_path / "depth/a.png", plane(9, dtype=np.uint8))
    with pytest.raises(InputError, match="8 bits a pixel"):
        listed(read_pairs, tmp_path, depth_scale=1)[0].load()
