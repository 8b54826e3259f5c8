from dataclasses import replace

import cv2
import numpy as np
import pytest
from known_scenes import FLOOR, WALL, Rover, frame_of, mount_of, room

from md2e_core import Masking
from md2e_core.outputs.clouds import CloudSettings, clearing_cloud, coloured_cloud, without_floor
from md2e_core.picture.files import to_uint16
from md2e_core.picture.mounted import moved
from md2e_core.picture.resize import resize_image


def test_flying_pixels_go_while_a_thin_pole_and_a_floor_stay():
    depth, edges = np.full((120, 160), 4.0), np.zeros((120, 160), np.float32)
    depth[:, :40], depth[:, 40:43], depth[:, 100] = 1, (1.2, 2, 3.3), 1
    edges[:, 38:45] = edges[:, 99:102] = 1
    masked = frame_of(depth, 4, edges=edges).masked_depth()
    assert not ((masked > 1.05) & (masked < 3.8)).any()
    assert (masked[:, 400:404] < 1.05).all()
    assert np.isfinite(frame_of(room(), 4).masked_depth()).all()


def test_a_slanted_edge_follows_the_picture_and_a_leg_beside_it_survives():
    rows, columns = np.indices((480, 640))
    truth = np.where(columns < 200 + rows / 5, 1, 4).astype(np.float32)
    rgb = np.dstack([np.where(truth < 2, 40, 200).astype(np.uint8)] * 3)
    blurred = np.exp(cv2.blur(resize_image(np.log(truth), (120, 160)), (3, 3)))
    frame = replace(frame_of(blurred, 4), rgb=rgb)
    assert (np.abs(frame.depth / truth - 1) > 0.05).sum() < 480 / 2
    blurred = np.where(np.arange(160) < 50, 1, 4.0) * np.ones((120, 1))
    blurred[:, 51] = 2.2
    np.testing.assert_allclose(frame_of(blurred, 4).masked_depth()[:, 205:207], 2.2, rtol=0.05)


def test_rep_117_marks():
    depth = np.full((120, 160), 2.0)
    sky, error = np.zeros((120, 160), np.float32), np.full((120, 160), 0.05, np.float32)
    sky[:10], sky[10:20], error[20:30], depth[60:70], depth[100:] = 0.9, 0.3, 1.0, 9, 0.2
    frame = frame_of(depth, sky=sky, error=error)
    column = frame.masked_depth(Masking(min_range=0.5, max_range=5))[[5, 15, 25, 45, 65, 110], 0]
    np.testing.assert_array_equal(column, [np.inf, np.nan, np.nan, 2, np.inf, -np.inf])


def test_millimetres_never_wrap():
    metres = np.array(
        [0.0014, 1.2346, 65.535, 65.536, 70, 131.1, np.inf, -np.inf, np.nan], np.float32
    )
    assert to_uint16(metres).tolist() == [1, 1235, 65535, 0, 0, 0, 0, 0, 0]


def test_cloud_forms(frame):
    def cloud(**settings):
        return coloured_cloud(
            frame.masked_depth(), frame.rgb, frame.camera, CloudSettings(**settings)
        )

    organised, dense, thinned = (
        cloud(organised=True, stride=3),
        cloud(stride=3)[0],
        cloud(stride=3, voxel_size=0.1)[0],
    )
    np.testing.assert_array_equal(organised[..., :3], frame.points()[::3, ::3])
    np.testing.assert_array_equal(organised.view(np.uint8)[..., [14, 13, 12]], frame.rgb[::3, ::3])
    np.testing.assert_array_equal(dense, organised[np.isfinite(organised[..., 2])])
    assert len(thinned) == len(np.unique(np.floor(dense[:, :3] / 0.1), axis=0))
    nothing = np.full((480, 640), np.nan, np.float32)
    assert coloured_cloud(
        nothing, frame.rgb, frame.camera, CloudSettings(voxel_size=0.1)
    ).shape == (1, 0, 4)


def test_clearing_rays_stop_short_and_avoid_the_unknown():
    depth = np.full((120, 160), 4.0)
    sky, error = np.zeros((120, 160), np.float32), np.full((120, 160), 0.05, np.float32)
    sky[:20], error[60:90, 30:61], depth[:, 121] = 1, 1, 1
    frame = frame_of(depth, sky=sky, error=error)
    ends = clearing_cloud(frame, Masking())[0]
    columns, rows = np.rint(frame.camera.project(ends)).astype(int).T
    assert np.isfinite(frame.masked_depth()[rows, columns]).all()
    short = 1 / (1 + frame.error[100, 100])
    np.testing.assert_allclose(ends[abs(columns - 121) > 1, 2], 4 * short, rtol=1e-5)
    np.testing.assert_allclose(ends[abs(columns - 121) == 1, 2], short, rtol=1e-5)


def test_an_anchored_floor_is_cleared_to_its_end_and_left_out_of_the_obstacles():
    rover = Rover()
    rover.look([FLOOR, WALL, ((1, -0.1, 0), (1.2, 0.1, 0.15))], gain=1.6, mount=mount_of())
    frame = rover.frame
    ends = moved(clearing_cloud(frame, Masking())[0], mount_of())
    assert ends[:, 2].min() > -0.001 and (ends[:, 2] < 0.02).mean() > 0.4
    assert np.median(ends[ends[:, 2] > 0.5, 0]) > 0.75 * 5
    obstacles = frame.camera.unproject(without_floor(frame, frame.masked_depth()))
    x, _, z = moved(obstacles[np.isfinite(obstacles[..., 2])], mount_of()).T
    assert z.min() > 0.02 and x.min() == pytest.approx(1, abs=0.03) and x[x < 3].max() < 1.25
