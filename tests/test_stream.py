import pickle

import numpy as np
import pytest
from known_scenes import landmarks

from md2e_core import Camera, DepthStream, InputError
from md2e_core.picture.upright import turn_matrix, turned, turned_camera, upright_turn


def test_the_field_of_view_settles_and_holds(estimator, photo):
    stream = DepthStream(estimator)
    focals = [stream.step(np.roll(photo, n, 1), n / 30).camera.fx for n in range(34)]
    assert len(set(focals[:10])) > 1 and len(set(focals[-5:])) == 1


@pytest.mark.parametrize("event", ["backwards", "gap", "size", "cut"])
def test_a_break_in_the_stream_resets_it(estimator, photo, frame, event):
    stream = DepthStream(estimator)
    points = landmarks(1.4 * frame.depth, camera=frame.camera)
    assert np.median(
        stream.step(photo, 10, anchor_points=points).depth / frame.depth
    ) == pytest.approx(1.4, abs=0.03)
    stamp = {"backwards": 1, "gap": 13}.get(event, 10.03)
    rgb = {"size": photo[::2, ::2], "cut": photo[::-1]}.get(event, photo)
    after, alone = stream.step(rgb, stamp), estimator(rgb)
    np.testing.assert_array_equal(after.depth, alone.depth)
    assert after.camera == alone.camera


@pytest.mark.parametrize("rotation", [90, 180, 270])
@pytest.mark.parametrize("told_by", ["setting", "up"])
def test_a_turned_camera_gives_the_upright_result(estimator, photo, rotation, told_by):
    camera = Camera(640, 480, 990, 1000, 311, 245)
    upright = DepthStream(estimator, camera_height=1.1).step(photo, 0, camera)
    stream = DepthStream(
        estimator, camera_height=1.1, rotation=rotation if told_by == "setting" else "auto"
    )
    up = np.array([0.1, -1, -0.3]) @ turn_matrix(rotation) if told_by == "up" else None
    frame = stream.step(turned(photo, -rotation), 0, turned_camera(camera, -rotation), up=up)
    assert frame.rotation == rotation and stream.anchor_status["floor"].state == "active"
    assert np.abs(turned(frame.depth, rotation) / upright.depth - 1).mean() < 0.01
    points = turned(frame.points(), rotation) @ turn_matrix(rotation).T
    assert np.nanmedian(np.abs(points - upright.points())) < 0.02


def test_the_turn_holds_on_a_border_and_when_looking_down():
    assert [upright_turn(np.array([-0.74, -0.67, 0]), last) for last in (0, 90, 270)] == [0, 90, 90]
    assert upright_turn(np.array([0.1, 0.1, -0.99]), 90) == 90


def test_a_frame_carries_its_notes(estimator, photo, frame):
    assert frame.notes == ()
    stream = DepthStream(estimator)
    noted = stream.step(photo, 0, Camera.from_fov(640, 480, 1.05), np.empty((0, 3)))
    assert [note.kind for note in noted.notes] == ["conflict", "anchor anchor_points"]
    assert "radians" in noted.notes[0] and "no point in view" in noted.notes[1]
    assert pickle.loads(pickle.dumps(noted.notes[0])).kind == "conflict"
    assert "covered" in stream.step(0 * photo, 1).notes[0]


def test_settings_and_points_are_checked(estimator, photo, frame):
    np.testing.assert_allclose(
        DepthStream(estimator, depth_scale=2).step(photo, 0).depth, 2 * frame.depth, rtol=1e-5
    )
    with pytest.raises(InputError, match="camera_height"):
        DepthStream(estimator, camera_height=-1)
    with pytest.raises(InputError, match=r"\(N, 3\)"):
        DepthStream(estimator).step(photo, 0, anchor_points=np.ones((3, 9)))
